// The cache's protocols.

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>
#include <utility>

#include <gtest/gtest.h>

#include <arcline/cache.hpp>

#include "schedules/caches.hpp"
#include "schedules/explorer.hpp"
#include "support/audit.hpp"
#include "support/forms.hpp"
#include "support/random_calls.hpp"
#include "support/threads.hpp"

namespace arcline::test {
namespace {

ARCLINE_SUITE_FOR_BOTH_FORMS(CacheSchedules);

TYPED_TEST(CacheSchedules, APinAgainstEviction) {
  EXPECT_TRUE(holds_in_every_schedule([](int seed) {
    record_cache<TypeParam> cache(options_for(2, seed));
    // With its slots full, a thread pins by count.
    std::array<typename record_cache<TypeParam>::handle, 8> slot_fillers;
    cache.put(0, record{0});
    on_threads(3, [&](int thread) {
      if (thread == 1 && seed % 3 == 0) {
        for (auto& filler : slot_fillers) filler = cache.put(-1, record{-1});
      }
      for (int step = 0; step < 4; ++step) {
        if (thread == 0) {
          cache.put(step + 1, record{step + 1});
        } else if (const auto pin = thread == 1 ? cache.get(step) : cache.peek(step)) {
          const bool is_found = cache.contains(step);
          expect(pin.cached(), "a pinned entry is not evicted");
          expect(is_found, "a pinned entry is found");
          expect(pin->key == step);
          if (cache.stats().evict_skip > 0) reached_the_race();
        }
      }
    });
    slot_fillers = {};
    audit(cache);
    cache.set_capacity(0);
    expect(cache.empty(), "no entry stays pinned or parked");
  }));
}

/// The inlined lookup of such a key looks at the slots that have no tag.
TYPED_TEST(CacheSchedules, ALookupAgainstThePublishingOfAKeyWhoseHashEndsInZero) {
  EXPECT_TRUE(holds_in_every_schedule([](int seed) {
    record_cache<TypeParam> cache(options_for(4, seed));
    int key = 0;
    while ((inside::engine(cache).mixed_hash(key) & 0xffU) != 0) --key;
    cache.put(1, record{1});
    on_threads(2, [&](int thread) {
      if (thread == 0) cache.put(key, record{key});
      if (thread == 1) expect(cache.contains(1));  // A thread's first hit is not the inlined one.
      for (int step = 0; thread == 1 && step < 20; ++step) {
        const auto pin = cache.peek(key);
        if (pin && cache.size() == 1) reached_the_race();
        expect(!pin || cache.contains(key), "what one lookup has found, the next finds too");
      }
    });
  }));
}

TYPED_TEST(CacheSchedules, APinAgainstDestruction) {
  EXPECT_TRUE(holds_in_every_schedule([](int seed) {
    record_cache<TypeParam> cache(options_for(4, seed));
    cache.put(0, record{0});
    on_threads(3, [&](int thread) {
      for (int step = 1; step <= 4; ++step) {
        if (thread == 0) {
          cache.put(0, record{0, step});
          cache.put(step, record{step});  // It takes the memory that has just been freed.
          cache.erase(step);
          continue;
        }
        const auto pin = cache.get(0);
        expect(pin && pin->key == 0, "a key that is only replaced is never missing");
        const int version = pin->version;
        if (!pin.cached()) reached_the_race();
        expect(cache.peek(0)->version >= version && pin->version == version);
      }
    });
    audit(cache);
  }));
}

TYPED_TEST(CacheSchedules, ReleasesAgainstATrim) {
  EXPECT_TRUE(holds_in_every_schedule([](int seed) {
    record_cache<TypeParam> cache(options_for(4, seed));
    std::array<typename record_cache<TypeParam>::handle, 8> pins;
    pins[0] = cache.put(0, record{0});
    pins[1] = cache.put(1, record{1});
    for (auto& pin : std::span(pins).subspan(2)) pin = cache.get(1);
    // That leaves two pins in slots, and one by count.
    for (auto& pin : std::span(pins).subspan(2, 5)) pin.reset();
    if (seed % 3 != 0) cache.set_capacity(0);
    on_threads(3, [&](int thread) {
      if (thread == 0) cache.set_capacity(0);
      if (cache.size() == 1) reached_the_race();
      (thread == 2 ? pins.back() : pins.at(static_cast<std::size_t>(thread))).reset();
    });
    if (seed % 4 == 0) yield_until([&] { return cache.empty(); });
    expect(cache.empty(), "the excess goes as its handles do");
  }));
}

TYPED_TEST(CacheSchedules, ALookupAgainstTheGrowthOfTheIndex) {
  EXPECT_TRUE(holds_in_every_schedule([](int seed) {
    record_cache<TypeParam> cache(options_for(100, seed));
    const auto& index = inside::index(cache);
    for (int key = 0; key < 3; ++key) cache.put(key, record{key});
    std::atomic<bool> is_growing = true;
    on_threads(3, [&](int thread) {
      for (int key = 3; thread == 0 && key < 16; ++key) cache.put(key, record{key});
      if (thread == 0) is_growing = false;
      for (int step = 0; is_growing && step < 60; ++step) {
        const std::size_t buckets = index.bucket_count();
        expect(cache.contains(step % 3), "a key that stays is always found");
        if (index.bucket_count() != buckets) reached_the_race();
      }
    });
    audit(cache);
  }));
}

TYPED_TEST(CacheSchedules, ALookupAndAWriteAgainstTheShrinkingOfTheIndex) {
  EXPECT_TRUE(holds_in_every_schedule([](int seed) {
    record_cache<TypeParam> cache(options_for(4, seed));
    auto& index = inside::index(cache);
    for (int key = 0; key < 4; ++key) cache.put(key, record{key});
    for (int step = 0; step < 3; ++step) index.resize_towards(42);
    std::atomic<bool> is_resizing = true;
    on_threads(3, [&](int thread) {
      // Down, up and down again, so that a delayed thread may find the shape as it left it.
      for (int step = 0; thread == 0 && step < 3; ++step) index.resize_towards(step == 1 ? 42 : 0);
      if (thread == 0) is_resizing = false;
      for (int step = 0; is_resizing && step < 40; ++step) {
        const std::size_t buckets = index.bucket_count();
        if (thread == 2 && step % 4 == 0) cache.put(step / 4 % 4, record{step / 4 % 4});
        expect(cache.contains(step % 4), "a key that stays is always found");
        if (index.bucket_count() < buckets) reached_the_race();
      }
    });
    expect(cache.size() == 4 && cache.stats().evictions == 0, "a write finds its key's old value");
    audit(cache);
  }));
}

TYPED_TEST(CacheSchedules, ShrinksAgainstEachOther) {
  EXPECT_TRUE(holds_in_every_schedule([](int seed) {
    record_cache<TypeParam> cache(options_for(8, seed));
    for (int key = 0; key < 8; ++key) cache.put(key, record{key});
    on_threads(3, [&](int thread) {
      if (cache.capacity() == 4 && cache.size() > 4) reached_the_race();
      thread < 2 ? cache.set_capacity(4) : cache.reclaim();
    });
    expect(cache.size() == 4, "the excess is evicted once");
    audit(cache);
  }));
}

TYPED_TEST(CacheSchedules, AnErasureAgainstASweep) {
  EXPECT_TRUE(holds_in_every_schedule([](int seed) {
    typename TypeParam::template cache_of<int, witness> cache({.capacity = 100, .hash_seed = seed});
    std::atomic<bool> is_destroyed = false;
    cache.emplace(0, 0, [&] { is_destroyed = true; });
    on_threads(2, [&](int thread) {
      for (int step = 0; thread == 1 && step < 4; ++step) {
        if (cache.empty() && !is_destroyed) reached_the_race();
        inside::entries(cache).destroy_retired();
      }
      if (thread == 0) {
        expect(cache.erase(0) && is_destroyed, "the erasing call destroys the value");
      }
    });
  }));
}

TYPED_TEST(CacheSchedules, APutAgainstAClear) {
  EXPECT_TRUE(holds_in_every_schedule([](int seed) {
    auto options = options_for(3, seed);
    options.overflow_shift = 8;
    record_cache<TypeParam> cache(std::move(options));
    for (int key = 0; key < 3; ++key) cache.put(key, record{key});
    on_threads(3, [&](int thread) {
      if (thread == 0) return seed % 2 == 0 ? cache.clear() : cache.flush();
      if (!cache.contains(2) && cache.weight() == 3) reached_the_race();
      cache.put(2 + thread, record{2 + thread});
    });
    expect(cache.stats().rejections == 0, "only pins can leave a value without room");
    audit(cache);
  }));
}

TYPED_TEST(CacheSchedules, ALookupAgainstMovesWithinAChain) {
  EXPECT_TRUE(holds_in_every_schedule([](int seed) {
    record_cache<TypeParam> cache(options_for(100, seed));
    for (int key = 1'000; key < 1'008; ++key) cache.put(key, record{key});
    on_threads(3, [&](int thread) {
      // An erasure fills its gap from the overflow bucket, where the other two keys are.
      for (int step = 0; step < 2; ++step) {
        const std::size_t size = cache.size();
        if (thread == 0) cache.erase(1'000 + step);
        expect(cache.contains(1'006 + (thread % 2)), "a key that stays is always found");
        if (thread != 0 && cache.size() != size) reached_the_race();
      }
    });
    audit(cache);
  }));
}

TYPED_TEST(CacheSchedules, ALoadAgainstAWrite) {
  EXPECT_TRUE(holds_in_every_schedule([](int seed) {
    record_cache<TypeParam> cache(options_for(4, seed));
    const std::array<std::function<void()>, 5> invalidations{
        [&] { cache.erase(0); }, [&] { cache.clear(); }, [&] { cache.put(0, record{0, 1}); },
        [&] { cache.erase_if([](int key) { return key == 0; }); },
        [&] { cache.erase_if([](int, const record& value) { return value.version == 0; }); }};
    std::atomic<int> source = 0;
    const auto load = [&] { return cache.get_or_load(0, [&](int) { return record{0, source}; }); };
    on_threads(3, [&](int thread) {
      if (thread == 0) {
        source = 1;
        invalidations.at(static_cast<std::size_t>(seed % 5))();
      }
      const auto loaded = load();
      expect(thread != 0 || loaded->version == 1, "a write wins over a load");
      if (!loaded.cached()) reached_the_race();
    });
    expect(load()->version == 1, "a stale load is not cached");
    audit(cache);
  }));
}

TYPED_TEST(CacheSchedules, AFlushAgainstEvictionAndAPin) {
  EXPECT_TRUE(holds_in_every_schedule([](int seed) {
    record_cache<TypeParam> cache(options_for(3, seed));
    // The lookups would pin, for a moment, any other entry with their tag.
    if (tag_in(cache, 2) == tag_in(cache, 0) || tag_in(cache, 2) == tag_in(cache, 1)) return;
    for (int key = 0; key < 3; ++key) cache.put(key, record{key});
    on_threads(3, [&](int thread) {
      if (thread == 0) {
        cache.flush();
        expect(!cache.contains(0) && !cache.contains(1), "what has no pin is flushed");
      } else if (thread == 1) {
        for (int key = 3; key < 7; ++key) cache.put(key, record{key});
      } else if (const auto pin = cache.get(2)) {
        expect(cache.contains(2) && pin.cached(), "a pinned entry is not flushed");
      }
    });
    if (cache.stats().mutex_miss > 0) reached_the_race();
    audit(cache);
  }));
}

TYPED_TEST(CacheSchedules, MissesShareOneLoad) {
  EXPECT_TRUE(holds_in_every_schedule([](int seed) {
    record_cache<TypeParam> cache(options_for(4, seed));
    std::atomic<int> loads = 0;
    on_threads(3, [&](int /*thread*/) {
      expect(cache.get_or_load(0, [&](int) { return record{0, ++loads}; })->version == 1);
    });
    if (cache.stats().misses == 3) reached_the_race();
  }));
}

TYPED_TEST(CacheSchedules, RandomCallsHaveAHistoryThatSomeOrderExplains) {
  EXPECT_TRUE(holds_in_every_schedule([](int seed) {
    std::atomic<std::uint64_t> evictions_heard = 0;
    auto options = options_for(2, seed);
    options.on_removal = [&](int, const record&, removal_cause cause) {
      if (cause == removal_cause::evicted) ++evictions_heard;
    };
    history log(3);
    if (seed % 3 == 0) use_deadlines(options, log, 12);
    record_cache<TypeParam> cache(std::move(options));
    on_threads(3, [&](int thread) {
      random_caller caller(cache, log, 3, thread, seed);
      for (int step = 0; step < 8; ++step) caller.call();
    });
    const auto fault = log.fault();
    expect(!fault, fault.value_or(""));
    if (cache.stats().hits > 5) reached_the_race();
    cache.reclaim();
    audit(cache);
    expect(cache.size() <= cache.capacity(), "no excess is left");
    expect(evictions_heard == cache.stats().evictions, "each eviction is heard once");
  }));
}

}  // namespace
}  // namespace arcline::test
