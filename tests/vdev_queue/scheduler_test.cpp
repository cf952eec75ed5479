// The rules by themselves: no thread, no device.

#include <algorithm>
#include <array>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <optional>
#include <span>
#include <vector>

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <arcline/vdev_queue/dirty_budget.hpp>
#include <arcline/vdev_queue/scheduler.hpp>

namespace arcline::test {
namespace {

using namespace std::chrono_literals;
using enum io_class;
using ::testing::ElementsAre;
using ::testing::IsEmpty;

TEST(DirtyRules, TheRampIsUpstreams) {
  const detail::dirty_rules rules({.limit = 1'000});
  EXPECT_EQ(rules.writes_allowed(299, 2, 10), 2U);
  EXPECT_EQ(rules.writes_allowed(337, 2, 10), 2U);
  EXPECT_EQ(rules.writes_allowed(338, 2, 10), 3U);
  EXPECT_EQ(rules.writes_allowed(450, 1, 10), 5U);  // The limits of 2013.
  EXPECT_EQ(rules.writes_allowed(450, 2, 10), 6U);
  EXPECT_EQ(rules.writes_allowed(599, 2, 10), 9U);
  EXPECT_EQ(rules.writes_allowed(600, 2, 10), 10U);
}

TEST(DirtyRules, TheDelayIsUpstreams) {
  const detail::dirty_rules rules({.limit = 1'000'000});
  EXPECT_EQ(rules.delay(600'000), 0ns);
  EXPECT_EQ(rules.delay(700'000), 166'667ns);
  EXPECT_EQ(rules.delay(800'000), 500us);
  EXPECT_EQ(rules.delay(900'000), 1'500us);
  EXPECT_EQ(rules.delay(999'999), 100ms);
  EXPECT_EQ(rules.delay(2'000'000), 100ms);
}

/// Issues until nothing more may go, from classes that always have work.
std::vector<io_class> issue_all(detail::class_picker& picker, std::vector<io_class> ready) {
  std::vector<io_class> issued;
  const auto is_ready = [&](io_class kind) { return std::ranges::count(ready, kind) != 0; };
  while (const std::optional<io_class> next = picker.pick(is_ready, 4)) {
    picker.issued(*next);
    issued.push_back(*next);
  }
  return issued;
}

TEST(ClassPicker, MinimumsComeFirstInRotationAndThenMaximumsByPriority) {
  detail::class_picker picker({.sync_read = {2, 3}, .sync_write = {1, 1}, .max_active = 10});
  EXPECT_THAT(issue_all(picker, {io_classes.begin(), io_classes.end()}),
              ElementsAre(sync_read, sync_write, async_read, async_write, scrub, sync_read,
                          async_write, sync_read, async_read, async_read));
  picker.completed(sync_write);
  picker.completed(async_read);
  picker.completed(async_read);
  EXPECT_THAT(issue_all(picker, {async_write}), ElementsAre(async_write, async_write));
}

TEST(ClassPicker, AtDepthOneEveryClassTakesItsTurn) {
  detail::class_picker picker({.max_active = 1});
  for (std::size_t turn = 0; turn < 15; ++turn) {
    const io_class expected = io_classes.at(turn % 5);
    ASSERT_THAT(issue_all(picker, {io_classes.begin(), io_classes.end()}), ElementsAre(expected));
    picker.completed(expected);
  }
}

TEST(ClassPicker, ScrubRisesToItsMaximumOnlyAfterTheDeviceHasBeenIdle) {
  detail::class_picker picker({});
  for (int completed = 0; completed < 5; ++completed) {
    ASSERT_THAT(issue_all(picker, {scrub}), ElementsAre(scrub));
    picker.completed(scrub);
  }
  EXPECT_THAT(issue_all(picker, {scrub}), ElementsAre(scrub, scrub, scrub));
}

TEST(ClassPicker, BesideOtherIoScrubLivesOnCredit) {
  detail::class_picker picker({});
  const auto scrubs_until_stopped = [&] {
    int count = 0;
    for (; count < 100 && !issue_all(picker, {scrub}).empty(); ++count) picker.completed(scrub);
    return count;
  };
  picker.issued(sync_read);
  picker.issued(sync_read);
  EXPECT_EQ(scrubs_until_stopped(), 1);
  picker.completed(sync_read);
  EXPECT_EQ(scrubs_until_stopped(), 5);
  picker.completed(sync_read);
  EXPECT_EQ(scrubs_until_stopped(), 100);
}

/// A scheduler that issues one request at a time, with offsets and sizes in bytes.
class bench {
 public:
  explicit bench(const vdev_options& options = {.merge_limit = 100, .read_gap_limit = 10})
      : scheduler_(options) {}

  void add(io_class kind, std::uint64_t offset, std::size_t size = 1, std::size_t file = 0) {
    detail::io_job& job = jobs_.emplace_back();
    job.file = &files_.at(file);
    job.offset = offset;
    job.bytes = std::span(bytes_).first(size);
    job.kind = kind;
    job.submitted = now;
    job.use = 1;
    scheduler_.add(job);
  }

  bool try_issue(detail::merged_jobs& into) {
    const std::optional<io_class> kind = scheduler_.next_class(now, 10);
    if (kind) scheduler_.issue(*kind, into, now);
    return kind.has_value();
  }

  void issue(detail::merged_jobs& into) { ASSERT_TRUE(try_issue(into)); }

  /// The offsets of the next request's members.
  std::vector<std::uint64_t> next() {
    std::vector<std::uint64_t> offsets;
    detail::merged_jobs merged;
    if (!try_issue(merged)) return offsets;
    while (const auto* const each = pop_front(merged.members)) offsets.push_back(each->offset);
    scheduler_.finish(merged);
    return offsets;
  }

  std::vector<std::uint64_t> next_firsts(int count) {
    std::vector<std::uint64_t> firsts;
    for (; count > 0; --count) firsts.push_back(next().at(0));
    return firsts;
  }

  io_time now;

 private:
  std::array<std::byte, 1'000> bytes_{};
  std::array<device_file, 2> files_{device_file(), device_file()};
  std::deque<detail::io_job> jobs_;
  detail::io_scheduler scheduler_;
};

TEST(Scheduler, SyncClassesGoInOrderOfArrivalAndTheRestSweepOneWay) {
  for (const io_class kind : io_classes) {
    bench queue;
    queue.add(kind, 500);
    EXPECT_THAT(queue.next(), ElementsAre(500));
    for (const std::uint64_t offset : {900U, 100U, 700U, 300U}) queue.add(kind, offset);
    if (kind == sync_read || kind == sync_write) {
      EXPECT_THAT(queue.next_firsts(4), ElementsAre(900, 100, 700, 300));
    } else {
      EXPECT_THAT(queue.next_firsts(4), ElementsAre(700, 900, 100, 300));
    }
    EXPECT_THAT(queue.next(), IsEmpty());
  }
}

TEST(Scheduler, AStreamAheadOfTheSweepDoesNotStarveARequestBehindIt) {
  bench queue;
  queue.add(async_write, 1'000);
  queue.next();
  queue.add(async_write, 0);
  int passed_over = 0;
  for (std::uint64_t ahead = 2'000; passed_over < 1'000; ahead += 1'000, ++passed_over) {
    queue.add(async_write, ahead);
    if (queue.next().at(0) == 0) break;
    queue.now += 10ms;
  }
  EXPECT_EQ(passed_over, 50);
}

TEST(Scheduler, ABacklogThatIsAllOverdueIsStillMostlySwept) {
  bench queue;
  for (std::uint64_t number = 0; number < 1'000; ++number) {
    queue.add(async_write, 10 * (number * 377 % 1'000));
  }
  queue.now += 1h;
  const std::vector<std::uint64_t> order = queue.next_firsts(170);
  int backwards = 0;
  for (std::size_t at = 1; at < order.size(); ++at) backwards += order[at] < order[at - 1] ? 1 : 0;
  EXPECT_LE(backwards, 10);
}

TEST(Scheduler, AMergeGrowsDownAndThenUpWithinTheLimitGapsIncluded) {
  bench queue;
  queue.add(sync_read, 200, 30);
  queue.add(sync_read, 160, 30);
  queue.add(sync_read, 230, 30);
  queue.add(sync_read, 260, 1);
  queue.add(sync_read, 119, 30);  // One byte too far from its neighbour.
  queue.add(sync_read, 300, 500);
  EXPECT_THAT(queue.next(), ElementsAre(160, 200, 230));
  EXPECT_THAT(queue.next_firsts(3), ElementsAre(260, 119, 300));
}

TEST(Scheduler, NothingMergesAcrossAGapInWritesAnOverlapAFileOrAClass) {
  bench queue;
  queue.add(sync_write, 0, 10);
  queue.add(sync_write, 11, 10);
  queue.add(sync_write, 20, 10);
  queue.add(sync_write, 30, 10, 1);
  queue.add(async_write, 30, 10);
  for (int request = 0; request < 5; ++request) EXPECT_EQ(queue.next().size(), 1U);
}

TEST(Scheduler, RequestsThatAreOnlySlowDoNotStopTheirClass) {
  bench queue;
  std::array<detail::merged_jobs, 2> stuck;
  for (const io_class kind : {sync_write, sync_read}) {
    queue.add(kind, 0);
    queue.issue(stuck.at(kind == sync_write ? 0 : 1));
    queue.now += 400ms;
  }
  int delayed = 0;
  for (int read = 0; read < 500; ++read, queue.now += 10ms) {
    queue.add(sync_read, 0);
    delayed += queue.next().empty() ? 1 : 0;
    while (!queue.next().empty()) {
    }
  }
  EXPECT_LE(delayed, 7) << "one pause, of an eighth of max_age";
}

TEST(Scheduler, AMergeHasABoundedNumberOfMembers) {
  bench queue({.merge_limit = 10'000});
  for (std::uint64_t offset = 0; offset < 600; ++offset) queue.add(async_read, 2 * offset);
  EXPECT_EQ(queue.next().size(), 512U);
  EXPECT_EQ(queue.next().size(), 88U);
}

}  // namespace
}  // namespace arcline::test
