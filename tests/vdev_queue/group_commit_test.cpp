// Syncs that are shared, and syncs with a callback.

#include <atomic>
#include <cstddef>
#include <functional>
#include <memory>
#include <stdexcept>
#include <system_error>
#include <thread>
#include <vector>

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <arcline/vdev_queue.hpp>

#include "support/threads.hpp"
#include "vdev_queue/support.hpp"

namespace arcline::test {
namespace {

using enum io_class;

ARCLINE_SUITE_FOR_BOTH_INTAKES(GroupCommit);

/// Each sync lasts until it is allowed to end.
struct gated_device : null_device {
  std::error_code sync(file& /*written*/) noexcept {
    const int number = ++begun;
    yield_until([&] { return allowed >= number; });
    return number == failing ? std::make_error_code(std::errc::io_error) : std::error_code();
  }

  std::atomic<int> begun = 0;
  std::atomic<int> allowed = 0;
  int failing = 0;
};

TYPED_TEST(GroupCommit, SixteenThreadsThatWroteDuringOneSyncShareTheNextAndItsError) {
  gated_device disk;
  disk.failing = 2;
  vdev_queue<gated_device, TypeParam> queue(disk, {.merge_limit = 0});
  const aligned_bytes bytes(block);
  queue.write(0, bytes.all());
  std::jthread first([&] { EXPECT_FALSE(queue.sync()); });
  yield_until([&] { return disk.begun == 1; });
  const std::jthread opener([&] {
    yield_until([&] { return queue.stats().requests == 17; });
    disk.allowed = 1;
    first.join();
    disk.allowed = 100;
  });
  on_threads(16, [&](int thread) {
    queue.write(thread, bytes.all());
    EXPECT_EQ(thread % 2 == 0 ? queue.sync() : queue.sync(disk.default_file()),
              std::errc::io_error);
  });
  EXPECT_EQ(disk.begun, 2);
  EXPECT_EQ(queue.stats().syncs, 2U);
}

TYPED_TEST(GroupCommit, ASyncThatIsUnderWayServesEveryWriteThatEndedBeforeIt) {
  gated_device disk;
  vdev_queue<gated_device, TypeParam> queue(disk);
  const aligned_bytes bytes(block);
  std::atomic<int> calls = 0;
  const auto count = [&](std::error_code error) { calls += error ? 1'000 : 1; };
  queue.write(0, bytes.all());
  queue.sync(count);
  yield_until([&] { return disk.begun == 1; });
  for (int more = 0; more < 20; ++more) queue.sync(disk.default_file(), count);
  queue.write(0, bytes.all());  // None of those is for this one.
  EXPECT_EQ(calls, 0);
  disk.allowed = 100;
  queue.drain();
  EXPECT_EQ(calls, 21);
  EXPECT_EQ(disk.begun, 1);

  for (int again = 0; again < 2; ++again) EXPECT_FALSE(queue.sync());
  EXPECT_EQ(disk.begun, 2) << "the last had nothing new";
}

TYPED_TEST(GroupCommit, AFileThatAnotherQueueHasSyncedIsSkipped) {
  simulated_disk disk;
  simulated_queue<TypeParam> first(disk);
  simulated_queue<TypeParam> second(disk);
  const aligned_bytes bytes(block);
  first.write(0, bytes.all());
  second.write(block, bytes.all());
  EXPECT_FALSE(first.sync());
  EXPECT_FALSE(second.sync());
  EXPECT_EQ(first.stats().syncs + second.stats().syncs, 1U);
}

TYPED_TEST(GroupCommit, ACallbackIsCalledOnceItsWritesAreDurableEvenThoseHeldBack) {
  simulated_disk disk;
  simulated_queue<TypeParam> queue(disk);
  const aligned_bytes source(8 * block);
  fill_with_pattern(source.all());
  int calls = 0;
  queue.submit_together([&] {
    for (std::size_t number = 0; number < 8; ++number) {
      queue.submit_write(number * block, source.block_at(number), async_write, ignore);
    }
    queue.sync([&, move_only = std::make_unique<int>(1)](std::error_code error) {
      EXPECT_FALSE(error);
      EXPECT_EQ(queue.sync(), io_errc::in_callback);
      disk.cut_power();
      calls += *move_only;
    });
  });
  EXPECT_EQ(calls, 0);
  queue.drain();
  EXPECT_EQ(calls, 1);
  const aligned_bytes into(8 * block);
  EXPECT_EQ(queue.read(0, into.all()), io_result{8 * block});
  EXPECT_TRUE(has_pattern(into.all()));
}

TYPED_TEST(GroupCommit, ACallbackGetsItsFilesErrorAndWhatItThrowsIsCounted) {
  simulated_disk disk;
  const auto sound = disk.create_file();
  simulated_queue<TypeParam> queue(disk);
  const aligned_bytes bytes(block);
  queue.write(0, bytes.all());
  disk.cut_power();
  std::vector<std::error_code> errors;
  const auto note = [&](std::error_code error) {
    errors.push_back(error);
    throw std::runtime_error("callback");
  };
  queue.sync(disk.default_file(), note);
  queue.sync(sound, note);
  queue.sync(note);
  EXPECT_THAT(errors,
              ::testing::ElementsAre(std::errc::io_error, std::error_code(), std::errc::io_error));
  EXPECT_EQ(queue.stats().callback_errors, 3U);
  EXPECT_THROW(queue.sync(nullptr, note), std::invalid_argument);
}

TYPED_TEST(GroupCommit, AFileThatIsForgottenAfterASyncWasAskedForIsStillSynced) {
  simulated_disk disk;
  const auto other = disk.create_file();
  simulated_queue<TypeParam> queue(disk);
  const aligned_bytes bytes(block);
  queue.write(0, bytes.all());
  queue.submit_write({other, 0}, bytes.all(), async_write, ignore);
  queue.sync([](std::error_code error) { EXPECT_FALSE(error); });
  queue.forget(disk.default_file());
  queue.drain();
  disk.cut_power();
  EXPECT_EQ(disk.size(*disk.default_file()), block);
}

TYPED_TEST(GroupCommit, EachOfManyThatWaitCoversItsOwnWriteAndFewReachTheDisk) {
  simulated_disk disk;
  const std::vector files{disk.default_file(), disk.create_file()};
  simulated_queue<TypeParam> queue(disk, {.merge_limit = 0});
  std::vector<int> stages(300);  // 1 once it is written, and 2 once it is durable.
  disk.set_script([&](const disk_command& command) {
    if (command.operation == disk_operation::write) stages.at(command.offset) = 1;
    for (std::size_t number = 0; number < stages.size(); ++number) {
      const bool is_synced =
          command.operation == disk_operation::sync && command.file == files[number % 2].get();
      if (is_synced && stages[number] == 1) stages[number] = 2;
    }
    return disk_fault{};
  });
  const aligned_bytes byte(1);
  int calls = 0;
  for (std::size_t number = stages.size(); number-- > 0;) {
    const auto check = [&, number](std::error_code) { calls += stages[number] == 2 ? 1 : 0; };
    queue.submit_write({files[number % 2], number}, byte.all(),
                       number % 5 == 0 ? sync_write : async_write, ignore);
    number % 3 == 0 ? queue.sync(check) : queue.sync(files[number % 2], check);
    if (number % 7 == 0) disk.step();
  }
  queue.drain();
  EXPECT_EQ(calls, 300);
  EXPECT_LT(queue.stats().syncs, 40U);
}

TYPED_TEST(GroupCommit, ManyThatWaitForOneFileHoldUpNoOtherAndAtTheBoundMayBeRefused) {
  struct slow_default_file : gated_device {
    std::error_code sync(file& written) noexcept {
      return &written == default_file().get() ? gated_device::sync(written) : std::error_code();
    }
  } disk;
  vdev_queue<slow_default_file, TypeParam> queue(disk, {.max_queued_requests = 30});
  const auto other = std::make_shared<device_file>();
  const aligned_bytes bytes(block);
  std::atomic<int> calls = 0;
  const auto count = [&](std::error_code) { ++calls; };
  queue.write(0, bytes.all());
  queue.write({other, 0}, bytes.all());
  for (int more = 0; more < 29; ++more) queue.sync(disk.default_file(), count);
  queue.sync(other, count);
  yield_until([&] { return calls == 1 && queue.stats().outstanding == 29; });

  EXPECT_TRUE(queue.sync(count, when_full::refuse));
  EXPECT_FALSE(queue.sync(count, when_full::refuse));
  disk.allowed = 1;
  queue.drain();
  EXPECT_EQ(calls, 31);
}

TYPED_TEST(GroupCommit, AfterAPowerCutAReopenedFileCommitsAgainUnderANewQueue) {
  simulated_disk disk;
  const aligned_bytes bytes(block);
  for (const bool is_reported : {true, false}) {
    {
      simulated_queue<TypeParam> queue(disk);
      queue.write(0, bytes.all());
      disk.cut_power();
      EXPECT_TRUE(!is_reported || queue.sync());
    }
    disk.reopen(*disk.default_file());
    simulated_queue<TypeParam> queue(disk);
    queue.write(0, bytes.all());
    EXPECT_FALSE(queue.sync());
  }
}

TYPED_TEST(GroupCommit, CallbacksCanCommitInAChainAndTheDestructorWaitsForIt) {
  const scratch_directory scratch;
  file_device disk(scratch.path / "log", open_mode::create);
  const aligned_bytes record(block);
  int commits = 0;
  std::function<void()> commit;
  {
    vdev_queue<file_device, TypeParam> queue(disk);
    commit = [&] {
      queue.submit_write(0, record.all(), sync_write, ignore);
      queue.sync([&](std::error_code error) {
        if (!error && ++commits < 10) commit();
      });
    };
    commit();
  }
  EXPECT_EQ(commits, 10);
}

}  // namespace
}  // namespace arcline::test
