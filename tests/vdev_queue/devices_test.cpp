// One suite for every device, in both forms.

#include <array>
#include <atomic>
#include <cerrno>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <system_error>
#include <tuple>
#include <vector>

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <arcline/vdev_queue.hpp>

#include "support/dice.hpp"
#include "support/threads.hpp"
#include "vdev_queue/any_device.hpp"
#include "vdev_queue/support.hpp"

namespace arcline::test {
namespace {

using enum io_class;
using ::testing::Each;

/// A queue over the device under test, in the form under test.
class EveryDevice : public ::testing::TestWithParam<std::tuple<device_kind, bool>> {
 protected:
  template <class Test>
  void with_queue(const vdev_options& options, Test test) {
    if (std::get<bool>(GetParam())) {
      vdev_queue<any_device, single_lock_policy> queue(disk, options);
      test(queue);
    } else {
      vdev_queue<any_device> queue(disk, options);
      test(queue);
    }
  }

  scratch_directory scratch;
  any_device disk{std::get<device_kind>(GetParam()), scratch.path};
};

TEST_P(EveryDevice, WhatIsWrittenIsReadBackAndAReadPastTheEndIsShort) {
  with_queue({}, [&](auto& queue) {
    const aligned_bytes source(300 * block);
    const aligned_bytes into(301 * block);
    fill_with_pattern(source.all());
    EXPECT_EQ(queue.read(0, into.all()), io_result{0});
    EXPECT_EQ(queue.write(0, source.all()), io_result{300 * block});
    EXPECT_FALSE(queue.sync());
    EXPECT_EQ(queue.read(0, into.all()), io_result{300 * block});
    EXPECT_TRUE(has_pattern(into.all().first(300 * block)));
    EXPECT_EQ(queue.read(0, {}), io_result{0});

    std::vector<io_result> results(20);
    for (std::size_t number = 0; number < 20; ++number) {
      queue.submit_read((281 + (2 * number)) * block,
                        into.all().subspan(2 * number * block, 2 * block), scrub,
                        [&, number](io_result result) { results[number] = result; });
    }
    queue.drain();
    EXPECT_THAT(std::span(results).first(9), Each(io_result{2 * block}));
    EXPECT_EQ(results[9], io_result{block});
    EXPECT_THAT(std::span(results).subspan(10), Each(io_result{0}));
    EXPECT_TRUE(has_pattern(into.all().first(19 * block), 281 * block));
  });
}

TEST_P(EveryDevice, ABadRequestGetsAnErrorThatSaysWhy) {
  with_queue({}, [&](auto& queue) {
    const aligned_bytes bytes(2 * block);
    EXPECT_EQ(queue.read(0, bytes.all(), async_write).error, io_errc::wrong_class);
    EXPECT_EQ(queue.read(0, bytes.all(), io_class{9}).error, io_errc::wrong_class);
    EXPECT_EQ(queue.read(INT64_MAX - block + 1, bytes.all()).error, std::errc::value_too_large);
    EXPECT_EQ(queue.read(UINT64_MAX, bytes.all()).error, io_errc::out_of_range);
    if (disk.default_file()->traits().offset_alignment > 1) {
      EXPECT_EQ(queue.read(1, bytes.block_at(0)).error, io_errc::misaligned);
      EXPECT_EQ(queue.read(0, bytes.all().first(100)).error, std::errc::invalid_argument);
      EXPECT_THAT(queue.read(0, bytes.all().subspan(1, block)).error.message(),
                  ::testing::HasSubstr("not aligned for direct I/O"));
    }
    EXPECT_FALSE(queue.sync());
    EXPECT_EQ(queue.write(0, bytes.all(), scrub).error, io_errc::wrong_class);
    EXPECT_EQ(queue.sync(), io_errc::wrong_class) << "that write was lost";
    EXPECT_EQ(queue.stats().device_requests, 0U);
  });
}

TEST_P(EveryDevice, ManyThreadsUseEveryClassOnTwoFiles) {
  constexpr std::size_t blocks_each = 64;
  const std::vector files{disk.default_file(), disk.another_file()};
  const aligned_bytes source(4 * blocks_each * block);
  fill_with_pattern(source.all());
  with_queue({.max_queued_requests = 48}, [&](auto& queue) {
    std::atomic<std::size_t> verified = 0;
    const aligned_bytes into(source.all().size());
    on_threads(4, [&](int thread) {
      dice random(thread);
      for (std::size_t step = 0; step < blocks_each; ++step) {
        const std::size_t number = (static_cast<std::size_t>(thread) * blocks_each) + step;
        const auto& file = files[number / 8 % 2];
        const io_class reading = std::array{sync_read, async_read, scrub}.at(number % 3);
        const auto read_back = [&, number, reading](io_result written) {
          EXPECT_EQ(written, io_result{block});
          queue.promote(queue.submit_read(
              {file, number * block}, into.block_at(number), reading, [&, number](io_result got) {
                if (got.bytes == block && has_pattern(into.block_at(number), number * block))
                  ++verified;
              }));
        };
        if (random.below(8) == 0) {
          read_back(queue.write({file, number * block}, source.block_at(number)));
        } else {
          queue.submit_write({file, number * block}, source.block_at(number),
                             random.below(4) == 0 ? sync_write : async_write, read_back);
        }
        if (step % 40 == 39) {
          EXPECT_FALSE(queue.sync(file));
        }
      }
    });
    queue.drain();
    EXPECT_EQ(verified, 4 * blocks_each);
    const vdev_stats stats = queue.stats();
    EXPECT_EQ(stats.requests, 8 * blocks_each);
    EXPECT_EQ(stats.device_requests + stats.merged, stats.requests);
    EXPECT_EQ(stats.outstanding + stats.active + stats.dirty_bytes + stats.errors, 0U);
  });
}

TEST_P(EveryDevice, UnderFaultsEachRequestCompletesOnceAndNoWriteIsFalselyDone) {
  constexpr std::size_t count = 400;
  const aligned_bytes source(count * block);
  fill_with_pattern(source.all());
  // Some blocks are bad for good; and any transfer may be cut short.
  const auto error_at = [](std::uint64_t number) {
    if (number % 41 == 7) return EIO;
    return number % 53 == 9 ? ENOSPC : 0;
  };
  disk.inject(error_at);
  with_queue({}, [&](auto& queue) {
    std::vector<std::atomic<int>> calls(count);
    const auto expect_its_own_result = [&](std::size_t number) {
      return [&, number](io_result result) {
        ++calls[number];
        EXPECT_EQ(result.error.value(), error_at(number)) << number;
        EXPECT_EQ(result.bytes, result.error ? 0 : block) << number;
      };
    };
    disk.stall();
    on_threads(2, [&](int thread) {
      for (auto number = static_cast<std::size_t>(thread); number < count; number += 2) {
        queue.submit_write(number * block, source.block_at(number), async_write,
                           expect_its_own_result(number));
      }
    });
    disk.resume();
    EXPECT_TRUE(queue.sync());

    const aligned_bytes into(count * block);
    disk.stall();
    for (std::size_t number = 0; number < count; ++number) {
      // Some bad blocks then lie in gaps.
      if (number % 2 == 0 || error_at(number) == 0) {
        queue.submit_read(number * block, into.block_at(number), async_read,
                          expect_its_own_result(number));
      } else {
        ++calls[number];
      }
    }
    disk.resume();
    queue.drain();
    for (std::size_t number = 0; number < count; ++number) {
      ASSERT_EQ(calls[number], 2);
      ASSERT_TRUE(error_at(number) != 0 || has_pattern(into.block_at(number), number * block));
    }
    EXPECT_GT(queue.stats().merged, 0U);
  });
}

TEST_P(EveryDevice, FourThreadsThatFloodItWithAdjacentWritesHaveThemMerged) {
  constexpr std::size_t count = 8'192;
  const aligned_bytes source(block);
  with_queue({}, [&](auto& queue) {
    std::atomic<std::uint64_t> next = 0;
    // Where the device's threads run as often as the writers, there would be no flood.
    disk.stall();
    on_threads(4, [&](int /*thread*/) {
      for (std::uint64_t number = 0; (number = next++) < count;) {
        queue.submit_write(number * block, source.all(), async_write, ignore);
        if (number == 5 * count / 8) disk.resume();
      }
    });
    queue.drain();
    EXPECT_EQ(queue.stats().bytes, count * block);
    EXPECT_LE(2 * queue.stats().device_requests, count);
    RecordProperty("writes_per_device_request",
                   std::to_string(count / queue.stats().device_requests));
  });
}

TEST_P(EveryDevice, AQueueMayBeDestroyedAsItsLastCallbackReturns) {
  const aligned_bytes into(block);
  for (int round = 0; round < 100; ++round) {
    std::atomic<int> calls = 0;
    with_queue({}, [&](auto& queue) {
      for (int request = 0; request < 3; ++request) {
        queue.submit_read(0, into.all(), sync_read, [&](io_result) { ++calls; });
      }
    });
    ASSERT_EQ(calls, 3);
  }
}

INSTANTIATE_TEST_SUITE_P(, EveryDevice,
                         ::testing::Combine(::testing::ValuesIn(device_kinds), ::testing::Bool()),
                         [](const auto& each) {
                           return std::string(std::get<device_kind>(each.param).name) +
                                  (std::get<bool>(each.param) ? "_single_lock" : "_multilist");
                         });

}  // namespace
}  // namespace arcline::test
