// The hand-over between the bypass and the scheduler, split requests, and shared syncs.

#include <array>
#include <atomic>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <system_error>
#include <thread>
#include <vector>

#include <gtest/gtest.h>

#include <arcline/vdev_queue.hpp>

#include "schedules/explorer.hpp"
#include "support/dice.hpp"
#include "support/threads.hpp"
#include "vdev_queue/manual_device.hpp"

namespace arcline::test {
namespace {

/// Finishes requests at once or on a thread of its own, and keeps track of what it was given. An
/// offset is the number of a request.
class watchful_device {
 public:
  using file = device_file;

  watchful_device(bool at_once, int most_in_flight)
      : inner_(at_once), most_in_flight_(most_in_flight) {}

  [[nodiscard]] std::shared_ptr<file> default_file() const { return inner_.default_file(); }

  void start(device_request& request) noexcept {
    expect(++in_flight_ <= most_in_flight_, "the limits hold");
    auto& passed = *std::make_unique<passed_on>().release();
    static_cast<device_request&>(passed) = request;
    passed.device = this;
    passed.outer = &request;
    passed.on_finish = &end;
    inner_.start(passed);
  }

  std::error_code sync(file& /*written*/) noexcept {
    expect(++syncing_ == 1, "syncs of a file take turns");
    durable = ended.load();
    --syncing_;
    return {};
  }

  std::atomic<std::uint64_t> ended = 0;  ///< These two have a bit for each request.
  std::atomic<std::uint64_t> durable = 0;

 private:
  struct passed_on : device_request {
    watchful_device* device = nullptr;
    device_request* outer = nullptr;
  };

  static void end(device_request& request) noexcept {
    const std::unique_ptr<passed_on> passed(static_cast<passed_on*>(&request));
    passed->device->ended |= std::uint64_t{1} << (passed->outer->offset % 64);
    --passed->device->in_flight_;
    passed->outer->result = passed->result;
    passed->outer->finish();
  }

  manual_device inner_;
  int most_in_flight_;
  std::atomic<int> in_flight_ = 0;
  std::atomic<int> syncing_ = 0;
  std::jthread completer_{[this](const std::stop_token& stop) {
    for (detail::backoff waiting; !stop.stop_requested(); waiting.pause()) inner_.finish_all();
  }};
};

using watched_schedule = vdev_queue<watchful_device>;
constexpr std::array<std::byte, 1> one_byte{};

constexpr std::uint64_t bit_of(int request) {
  return std::uint64_t{1} << static_cast<unsigned>(request);
}

TEST(QueueSchedules, TheLimitsHoldAndEachRequestCompletesOnceAsPermitsAreRecalled) {
  EXPECT_TRUE(holds_in_every_schedule([](int seed) {
    watchful_device disk(seed % 2 == 0, 2);
    std::array<std::atomic<int>, 12> calls{};
    // With a short max_age the permits are also recalled and lent again by age.
    const std::chrono::nanoseconds age(seed % 3 == 0 ? 300 : 1'000'000'000);
    auto queue = std::make_unique<watched_schedule>(disk, vdev_options{.sync_read = {1, 1},
                                                                       .sync_write = {2, 2},
                                                                       .max_active = 2,
                                                                       .merge_limit = 0,
                                                                       .max_age = age,
                                                                       .max_queued_requests = 16,
                                                                       .sublists = 2});
    queue->write(63, one_byte);
    on_threads(3, [&](int thread) {
      static std::array<std::byte, 1> into;
      dice random((seed * 3) + thread);
      for (int number = 4 * thread; number < (4 * thread) + 4; ++number) {
        const auto count = [&, number](io_result) { ++calls.at(static_cast<std::size_t>(number)); };
        if (random.below(2) == 0) {
          queue->submit_read(number, into, io_class::sync_read, count);
        } else {
          queue->submit_write(number, one_byte, io_class::sync_write, count);
        }
      }
    });
    if (const vdev_stats stats = queue->stats();
        stats.bypassed > 1 && stats.bypassed + 4 < stats.requests)
      reached_the_race();
    queue.reset();
    for (const std::atomic<int>& count : calls) expect(count == 1);
  }));
}

TEST(QueueSchedules, AThreadsRequestNeverPassesOneThatItLeftInTheInbox) {
  EXPECT_TRUE(holds_in_every_schedule([](int seed) {
    watchful_device disk(seed % 2 == 0, 2);
    watched_schedule queue(
        disk, {.sync_read = {1, 1}, .sync_write = {1, 1}, .merge_limit = 0, .sublists = 2});
    queue.write(63, one_byte);
    on_threads(2, [&](int thread) {
      for (int number = 0; number < 4; ++number) {
        if (thread == 0) {
          queue.promote({});  // It keeps the scheduler busy, and leaves the bypass open.
          continue;
        }
        // A new file's write goes to the scheduler, and the others may bypass it.
        const auto file = number % 2 == 0 ? std::make_shared<device_file>() : disk.default_file();
        queue.submit_write({file, number}, one_byte, io_class::sync_write,
                           [&, number, file](io_result) {
                             const std::uint64_t earlier = bit_of(number) - 1;
                             expect((disk.ended & earlier) == earlier, "first in, first out");
                           });
      }
    });
    queue.drain();
    if (queue.stats().bypassed > 0) reached_the_race();
  }));
}

TEST(QueueSchedules, WhatASyncReportsIsDurableWhicheverWayItWentAndWhoeverSynced) {
  EXPECT_TRUE(holds_in_every_schedule([](int seed) {
    watchful_device disk(seed % 2 == 0, 2);
    std::atomic<int> reports = 0;
    auto queue = std::make_unique<watched_schedule>(
        disk, vdev_options{.sync_write = {2, 2}, .merge_limit = 0, .sublists = 2});
    queue->write(63, one_byte);
    on_threads(3, [&](int thread) {
      for (const int number : {thread, thread + 3}) {
        const auto check = [&, number](std::error_code error) {
          expect(!error && (disk.durable & bit_of(number)) != 0, "a sync covers earlier writes");
          ++reports;
        };
        queue->submit_write(number, one_byte, io_class::sync_write, [](io_result) {});
        if (thread == 0 && seed % 4 < 2) {
          queue->sync(check);
        } else {
          check(queue->sync());
        }
      }
    });
    if (queue->stats().bypassed > 0 && queue->stats().syncs < 4) reached_the_race();
    queue.reset();
    expect(reports == 6);
  }));
}

TEST(QueueSchedules, WhoeverEndsTheLastPieceCallsBackAndTheQueueOutlivesTheOthers) {
  EXPECT_TRUE(holds_in_every_schedule([](int /*seed*/) {
    static std::array<std::byte, 40'000> bytes;
    manual_device disk;
    const auto complete = [&](const std::stop_token& stop) {
      for (detail::backoff waiting; !stop.stop_requested(); waiting.pause()) disk.finish_all();
    };
    const std::jthread one(complete);
    const std::jthread other(complete);
    std::atomic<int> calls = 0;
    auto queue = std::make_unique<vdev_queue<manual_device>>(
        disk, vdev_options{.sublists = 2, .latency_goal = std::chrono::seconds(1)});
    auto storage = std::make_unique<vdev_queue<manual_device>::request>();
    auto* const place = storage.get();
    const auto done = [&](io_result result) {
      expect(result == io_result{bytes.size()} && ++calls == 1);
      storage.reset();
    };
    queue->submit_write(0, bytes, io_class::async_write, done, {.storage = place});
    if (queue->stats().active == 2) reached_the_race();
    queue.reset();
    expect(calls == 1);
  }));
}

TEST(QueueSchedules, TheBoundHoldsBetweenTheStripesAndTheSharedCount) {
  EXPECT_TRUE(holds_in_every_schedule([](int /*seed*/) {
    constexpr int bound = 16;
    detail::admission line;
    line.set_bounds(bound, SIZE_MAX);
    std::atomic<int> inside = 0;
    std::array<std::vector<detail::admission::count*>, 3> entries;
    on_threads(3, [&](int thread) {
      while (auto* const entered = line.try_enter(1)) {
        expect(++inside <= bound);
        entries.at(static_cast<std::size_t>(thread)).push_back(entered);
      }
    });
    if (!entries[0].empty() && !entries[1].empty()) reached_the_race();
    on_threads(3, [&](int thread) {
      for (auto* const each : entries.at(static_cast<std::size_t>(thread))) {
        --inside;
        line.leave(*each, 1, 1);
      }
      line.wait_until_idle();
      expect(inside == 0);
    });
  }));
}

}  // namespace
}  // namespace arcline::test
