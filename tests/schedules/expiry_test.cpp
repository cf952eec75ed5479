// The protocols of deadlines, refreshes, continuations and `compute`.

#include <array>
#include <atomic>
#include <chrono>
#include <cstddef>
#include <functional>
#include <optional>
#include <thread>
#include <utility>

#include <gtest/gtest.h>

#include <arcline/cache.hpp>

#include "schedules/caches.hpp"
#include "support/forms.hpp"
#include "support/threads.hpp"
#include "support/timed.hpp"

namespace arcline::test {
namespace {

using namespace std::chrono_literals;

ARCLINE_SUITE_FOR_BOTH_FORMS(ExpirySchedules);

cache_options<int, record> on_clock(const manual_clock& clock, std::size_t capacity, int seed) {
  auto options = options_for(capacity, seed);
  options.clock = clock.reader();
  return options;
}

TYPED_TEST(ExpirySchedules, TimersAgainstWritesAndEviction) {
  EXPECT_TRUE(holds_in_every_schedule([](int seed) {
    manual_clock clock;
    std::atomic<int> heard = 0;
    auto options = on_clock(clock, 2, seed);
    options.expire_after_write = 1s;
    options.on_removal = [&](int, const record&, removal_cause) { ++heard; };
    record_cache<TypeParam> cache(std::move(options));
    on_threads(3, [&](int thread) {
      for (int step = 0; step < 3; ++step) {
        if (thread == 0) clock.advance(1s);
        if (thread == 0) step == 1 ? void(cache.erase(0)) : cache.reclaim();
        if (thread != 0) cache.put(step * thread, record{});
      }
    });
    if (cache.stats().expirations > 1 && cache.stats().evictions > 0) reached_the_race();
    clock.advance(1s);
    cache.reclaim();
    expect(heard + static_cast<int>(cache.stats().rejections) == 6, "each value leaves once");
    audit(cache);
  }));
}

TYPED_TEST(ExpirySchedules, AReadThatExtendsADeadlineAgainstItsPassing) {
  EXPECT_TRUE(holds_in_every_schedule([](int seed) {
    manual_clock clock;
    auto options = on_clock(clock, 2, seed);
    options.expire_after_access = 2s;
    // The read is slow to act on the time, which passes meanwhile.
    std::atomic<std::thread::id> reader;
    std::atomic<bool> has_read_the_clock = false;
    options.clock = [&, read = clock.reader()] {
      const auto now = read();
      if (reader == std::this_thread::get_id() && !has_read_the_clock.exchange(true)) {
        for (int step = 0; step < seed % 64; ++step) std::this_thread::yield();
      }
      return now;
    };
    record_cache<TypeParam> cache(std::move(options));
    cache.put(0, record{});
    clock.advance(1s);
    bool was_read = false;
    bool was_gone = false;
    on_threads(2, [&](int thread) {
      if (thread == 0) reader = std::this_thread::get_id();
      if (thread == 0) was_read = bool(cache.get(0));
      if (thread == 1) yield_until([&] { return has_read_the_clock.load(); });
      if (thread == 1) clock.advance(1s);
      if (thread == 1 && seed % 2 == 0) cache.reclaim();
      if (thread == 1) was_gone = !cache.contains(0);
    });
    if (was_read && was_gone) reached_the_race();
    expect(cache.contains(0) != was_gone, "what was seen to have expired stays so");
    clock.advance(2s);
    cache.reclaim();
    expect(cache.empty(), "it has kept its timer");
  }));
}

TYPED_TEST(ExpirySchedules, ARefreshAgainstAWriteAndTheDeadline) {
  EXPECT_TRUE(holds_in_every_schedule([](int seed) {
    manual_clock clock;
    auto options = on_clock(clock, 2, seed);
    options.expire_after_write = 10s;
    options.refresh_after = 5s;
    record_cache<TypeParam> cache(std::move(options));
    cache.put(0, record{});
    clock.advance(9s);
    const std::array<std::function<void()>, 3> invalidations{
        [&] { cache.erase(0); }, [&] { cache.clear(); }, [&] { cache.put(0, record{0, 1}); }};
    std::atomic<int> source = 0;
    const auto load = [&] { return cache.get_or_load(0, [&](int) { return record{0, source}; }); };
    on_threads(3, [&](int thread) {
      if (thread == 0) {
        source = 1;
        invalidations.at(static_cast<std::size_t>(seed % 3))();
      }
      if (thread == 1) clock.advance(1s);
      const auto loaded = load();
      expect(thread != 0 || loaded->version == 1, "a write wins over a reload");
      if (!loaded.cached() && cache.stats().refreshes > 0) reached_the_race();
    });
    expect(load()->version == 1, "a stale reload is not cached");
    audit(cache);
  }));
}

TYPED_TEST(ExpirySchedules, ReadersShareOneReloadWhetherOrNotTheValueExpires) {
  EXPECT_TRUE(holds_in_every_schedule([](int seed) {
    manual_clock clock;
    auto options = on_clock(clock, 2, seed);
    options.expire_after_write = 10s;
    options.refresh_after = 5s;
    record_cache<TypeParam> cache(std::move(options));
    cache.put(0, record{});
    clock.advance(9s);
    std::atomic<bool> has_begun = false;
    const auto slow_loader = [&](int /*key*/) {
      has_begun = true;
      for (int step = 0; step < seed % 64; ++step) std::this_thread::yield();
      return record{0, 1};
    };
    on_threads(3, [&](int thread) {
      if (thread == 0 && seed % 3 != 0) yield_until([&] { return has_begun.load(); });
      if (thread == 0) clock.advance(1s);
      if (thread == 0 && seed % 2 == 0) cache.reclaim();
      const auto loaded = cache.get_or_load(0, slow_loader);
      expect(thread != 0 || loaded->version == 1, "an expired value is not served");
    });
    if (cache.stats().refreshes == 1 && cache.stats().joined_loads > 0) reached_the_race();
    expect(cache.stats().loads == 1);
    audit(cache);
  }));
}

TYPED_TEST(ExpirySchedules, CallbacksAgainstTheEndOfALoadAndItsFailureAndCancelling) {
  EXPECT_TRUE(holds_in_every_schedule([](int seed) {
    record_cache<TypeParam> cache(options_for(2, seed));
    auto ticket = cache.begin_load(0).ticket;
    auto pending = ticket.pending();
    std::atomic<int> kept_calls = 0;
    std::atomic<bool> is_cancelled = false;
    load_waiter kept;
    on_threads(3, [&](int thread) {
      if (thread == 0) ticket.complete(record{});
      if (thread == 1 && seed % 2 == 0) cache.fail_loads();
      if (thread == 1) kept = pending.on_ready([&] { ++kept_calls; });
      if (thread != 2) return;
      pending
          .on_ready([&] {
            if (kept_calls == 0 && !cache.empty()) reached_the_race();
            expect(!is_cancelled, "no callback runs once it has been cancelled");
          })
          .cancel();
      is_cancelled = true;
    });
    expect(kept_calls == 1 && cache.stats().listener_errors == 0);
    pending = {};
    cache.set_capacity(0);
    expect(cache.empty(), "no pin is left");
  }));
}

TYPED_TEST(ExpirySchedules, ComputesAgainstEachOther) {
  EXPECT_TRUE(holds_in_every_schedule([](int seed) {
    record_cache<TypeParam> cache(options_for(4, seed));
    std::atomic<int> runs = 0;
    // It counts to 2, and then starts again from no value.
    const auto count = [&](const record* old) -> std::optional<record> {
      ++runs;
      if (old != nullptr && old->version == 2) return std::nullopt;
      return record{0, old != nullptr ? old->version + 1 : 1};
    };
    on_threads(4, [&](int /*thread*/) { cache.compute(0, count); });
    if (runs > 4) reached_the_race();
    expect(cache.get_copy(0).value_or(record{}).version == 1, "no update is lost");
  }));
}

}  // namespace
}  // namespace arcline::test
