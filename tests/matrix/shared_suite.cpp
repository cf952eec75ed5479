#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>
#include <cstddef>
#include <map>
#include <mutex>
#include <numeric>
#include <string>
#include <utility>
#include <vector>

#include <gtest/gtest.h>

#include "matrix/subject.hpp"
#include "support/dice.hpp"
#include "support/mode.hpp"
#include "support/threads.hpp"
#include "support/timed.hpp"

namespace arcline::test {
namespace {

class EveryPolicy : public ::testing::TestWithParam<subject> {};

TEST_P(EveryPolicy, AnyThreadRemovesAnElementFromTheSublistThatItWasPutOn) {
  constexpr std::size_t count = 200;
  const auto list = GetParam().make_multilist(count);
  on_threads(4, [&](int thread) {
    for (auto element = static_cast<std::size_t>(thread); element < count; element += 4) {
      list->insert(element);
    }
  });
  on_threads(4, [&](int thread) {
    dice random(thread);
    for (int step = 0; step < 2'000; ++step) {
      const auto element = static_cast<std::size_t>(random.below(count));
      if (list->remove(element)) list->insert(element);
      ASSERT_TRUE(list->requeue_an_old_one());
    }
  });
  std::vector<std::size_t> expected(count);
  std::iota(expected.begin(), expected.end(), 0U);
  std::vector<std::size_t> contents = list->contents();
  std::ranges::sort(contents);
  EXPECT_EQ(contents, expected);
}

/// The listener keeps the model exact, so every lookup has one right answer.
TEST_P(EveryPolicy, OneThreadAgreesWithAModel) {
  constexpr std::size_t capacity = 40;
  std::map<int, int> versions;
  std::array<any_handle, 12> pins;
  const auto cache = GetParam().make_cache(
      {.capacity = capacity,
       .sublists = 5,
       .on_removal = [&](int key, const record& value, removal_cause cause) {
         EXPECT_EQ(versions.at(key), value.version);
         versions.erase(key);
         const auto holds_it = [&](const any_handle& pin) { return pin.get() == &value; };
         EXPECT_TRUE(cause != removal_cause::evicted || std::ranges::none_of(pins, holds_it));
       }});

  dice random(1);
  for (int step = 1; step <= 4'000; ++step) {
    const int key = random.below(1 + random.below(150));
    const bool present = versions.contains(key);
    const std::size_t size_after_adding = std::min(capacity, versions.size() + (present ? 0 : 1));
    const int choice = random.below(100);
    if (choice < 50) {
      const any_handle found = choice < 40 ? cache->get(key) : cache->peek(key);
      ASSERT_EQ(found ? found->version : 0, present ? versions.at(key) : 0);
      if (choice % 4 == 0) pins.at(static_cast<std::size_t>(step) % pins.size()) = found;
    } else if (choice < 94) {
      const record value{key, step};
      const bool overwrite = choice < 70;
      const any_handle stored =
          overwrite ? cache->put(value) : cache->get_or_load(key, [&](int) { return value; });
      settle(*cache);
      ASSERT_EQ(stored->version, present && !overwrite ? versions.at(key) : step);
      versions[key] = stored->version;
      ASSERT_EQ(cache->size(), size_after_adding);
    } else if (step % 30 != 0) {
      ASSERT_EQ(cache->erase(key), present);
      settle(*cache);
    } else {
      cache->clear();
      settle(*cache);
    }
    ASSERT_EQ(cache->size(), versions.size());
    if (step % 50 == 0) {
      ASSERT_TRUE(cache->audit());
    }
  }
  EXPECT_GT(cache->stats().evictions, 100U);
  pins = {};
}

TEST_P(EveryPolicy, ThreadsRefreshAndNeverSeeAnExpiredValue) {
  manual_clock clock;
  const auto cache = GetParam().make_cache({.capacity = 24,
                                            .sublists = 40,
                                            .expire_after_write = std::chrono::seconds(8),
                                            .refresh_after = std::chrono::seconds(2),
                                            .clock = clock.reader()});
  for (int second = 0; second < 24; second += second % 10 == 3 ? 7 : 1) {
    on_threads(3, [&](int thread) {
      dice random((3 * second) + thread);
      for (int step = 0; step < 20; ++step) {
        const int key = random.below(30);
        const any_handle found = cache->get_or_load(key, [&](int) { return record{key, second}; });
        ASSERT_TRUE(found->key == key && found->version > second - 8);
      }
    });
    clock.advance(std::chrono::seconds(second % 10 == 3 ? 7 : 1));
  }
  EXPECT_GT(cache->stats().refreshes, 0U);
  clock.advance(std::chrono::seconds(1));
  cache->reclaim();
  EXPECT_EQ(cache->size(), 0U);
  EXPECT_TRUE(cache->audit());
}

/// Each key has a source of truth that only moves forward. A writer changes it and then the
/// cache, so whoever reads the source first must not then get an older version from the cache.
TEST_P(EveryPolicy, ManyThreadsNeverSeeAStaleOrForeignValue) {
  constexpr int key_count = 64;
  struct source {
    std::mutex writing;
    std::atomic<int> latest{0};
    std::atomic<int> visible{0};
  };
  std::vector<source> sources(key_count);
  std::atomic<std::uint64_t> evictions_heard{0};
  const auto cache =
      GetParam().make_cache({.capacity = 24,
                             .sublists = 3,
                             .on_removal =
                                 [&](int /*key*/, const record& /*value*/, removal_cause cause) {
                                   if (cause == removal_cause::evicted) ++evictions_heard;
                                 },
                             .overflow_shift = 2,
                             .backlog_limit = 64});

  on_threads(5, [&](int thread) {
    dice random(thread);
    std::array<any_handle, 3> pins;
    for (int step = 0; step < 4'000; ++step) {
      const int key = random.below(1 + random.below(key_count));
      source& truth = sources[static_cast<std::size_t>(key)];
      const int choice = random.below(1'000);
      if (choice < 800) {
        const int oldest_allowed = truth.visible;
        const any_handle found =
            choice < 300 ? cache->get(key)
                         : cache->get_or_load(key, [&](int) { return record{key, truth.latest}; });
        ASSERT_TRUE(found || choice < 300);
        ASSERT_TRUE(!found || (found->key == key && found->version >= oldest_allowed));
        if (choice % 8 == 0) pins.at(static_cast<std::size_t>(step) % pins.size()) = found;
      } else if (choice < 993) {
        const std::lock_guard lock(truth.writing);
        const int version = ++truth.latest;
        if (choice < 900) {
          cache->put({key, version});
        } else if (choice < 980) {
          cache->erase(key);
        } else if (choice < 990) {
          cache->erase_if([&](int each) { return each == key; });
        } else {
          cache->clear();
        }
        truth.visible = version;
      } else if (choice < 995) {
        cache->flush();
      } else {
        cache->set_capacity(static_cast<std::size_t>(random.below(48)));
      }
    }
  });

  EXPECT_TRUE(cache->audit());
  EXPECT_GT(cache->stats().hits, 1'000U);
  cache->set_capacity(0);
  EXPECT_EQ(cache->size(), 0U);
  settle(*cache);
  EXPECT_EQ(cache->stats().evictions, evictions_heard);
}

TEST_P(EveryPolicy, ThreadsShareFewBuffersAndManyBlocks) {
  const auto memory = GetParam().make_memory({.buffers = 3, .buffer_size = 64, .sublists = 5});
  on_threads(5, [&](int thread) {
    const auto mark = static_cast<std::byte>(thread + 1);
    const auto is_marked = [&](const any_block& block) { return *block == mark; };
    std::vector<any_block> blocks;
    for (int step = 0; step < 500; ++step) {
      const any_block buffer = memory->acquire();
      *buffer = mark;
      *blocks.emplace_back(memory->allocate()) = mark;
      if (step % 100 == 99) {
        memory->trim();
        ASSERT_TRUE(std::ranges::all_of(blocks, is_marked));
        blocks.clear();
      }
      ASSERT_TRUE(is_marked(buffer));
    }
  });
  memory->trim();
  EXPECT_EQ(memory->resident_bytes(), 0U);
  EXPECT_EQ(memory->buffers_in_use(), 0U);
}

TEST_P(EveryPolicy, EachRequestOfManyThreadsCompletesOnce) {
  constexpr std::size_t each = 500;
  std::vector<std::atomic<int>> calls(4 * each);
  auto queue = GetParam().make_queue();
  on_threads(4, [&](int thread) {
    for (auto number = static_cast<std::size_t>(thread); number < calls.size(); number += 4) {
      queue->submit(io_classes.at(number / 8 % 5), number, [&, number](io_result result) {
        calls[number] += static_cast<int>(result.bytes);
      });
      ASSERT_TRUE(number % 101 != 0 || !queue->sync());
    }
  });
  queue.reset();
  EXPECT_TRUE(std::ranges::all_of(calls, [](const auto& count) { return count == 1; }));
}

INSTANTIATE_TEST_SUITE_P(, EveryPolicy, ::testing::ValuesIn(subjects()), [](const auto& each) {
  std::string name = each.param.name;
  std::ranges::replace(name, '/', '_');
  return name;
});

}  // namespace
}  // namespace arcline::test
