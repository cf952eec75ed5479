#pragma once

#include <array>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <functional>
#include <iostream>
#include <memory>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include <benchmark/benchmark.h>

#include <arcline/platform/cache_line.hpp>
#include <arcline/platform/mix.hpp>

#include "cache/items.hpp"
#include "cache/workloads.hpp"
#include "support/measure.hpp"

namespace arcline::bench {

/// A cache with room for so many average items, behind the operation that most workloads are made
/// of. `fetch` shows an item's value to a function while it is pinned and returns true; or it
/// inserts the item. It is always inlined, so that every contender's loop is compiled alike.
template <class Cache>
concept fetching_cache =
    std::constructible_from<Cache, std::size_t> && cache_item<typename Cache::item_type> &&
    requires(Cache cache, typename Cache::item_type item, void (*use)(std::uint64_t)) {
      { cache.fetch(item, use) } -> std::same_as<bool>;
    };

/// `insert` takes an item that is known to be new, and `weight` is the total that is held.
template <class Cache>
concept fillable_cache =
    fetching_cache<Cache> && requires(Cache cache, typename Cache::item_type item) {
      cache.insert(item);
      { cache.weight() } -> std::same_as<std::size_t>;
    };

/// `overwrite` inserts or replaces.
template <class Cache>
concept overwriting_cache =
    fetching_cache<Cache> &&
    requires(Cache cache, typename Cache::item_type item) { cache.overwrite(item); };

/// Stands for a rival whose library was not found.
struct absent {};

[[noreturn]] inline void fail_on_wrong_value() {
  std::cerr << "a cache returned another key's value\n";
  std::abort();
}

inline void check_value(std::uint64_t key, std::uint64_t value) {
  if (value != key) fail_on_wrong_value();
}

struct contender {
  std::string name;
  /// Empty if the contender's library was not found.
  std::function<step(const workload&, std::size_t threads)> prepare;
};

/// The workload is generated only if the trial is run.
inline trial trial_of(const contender& each, const std::string& column, const workload& (*work)(),
                      std::size_t threads) {
  trial measured{column, threads, each.name, nullptr};
  if (each.prepare) measured.prepare = [=] { return each.prepare(work(), threads); };
  return measured;
}

std::vector<contender> arcline_contenders();
std::vector<contender> rivals();

/// Serves a workload from one cache. Every contender gets the same loop, compiled for its type.
template <fetching_cache Cache>
class server {
 public:
  server(const workload& work, std::size_t threads)
      : cache_(work.capacity), work_(&work), places_(threads) {
    for (std::uint64_t key = 0; key < work.resident_keys; ++key) {
      fetch(key, ignore);
    }
    // Threads that share a stream start far apart in it.
    for (std::size_t thread = 0; thread < threads; ++thread) {
      places_[thread].value = static_cast<std::size_t>(detail::mix(thread));
    }
    if (work.resident_keys != 0) return;
    for (std::size_t served = 0; served < 16 * work.capacity;) served += serve(0).operations;
  }

  tally serve(std::size_t thread) {
    if (work_->blocks.empty()) return serve(thread, step_length, ignore);
    alignas(cache_line_size) std::array<std::byte, block_size> copy;
    return serve(thread, 64, [&](std::uint64_t block) {
      std::memcpy(copy.data(), &work_->blocks[block * block_size], block_size);
      benchmark::DoNotOptimize(copy);
    });
  }

  /// For streams in which some requests have `write_bit`.
  tally serve_with_writes(std::size_t thread)
    requires overwriting_cache<Cache>
  {
    return for_next(thread, step_length, [&](std::uint32_t request) __attribute__((always_inline)) {
      if ((request & write_bit) == 0) return fetch(request, ignore);
      cache_.overwrite(item::numbered(request & ~write_bit, *work_));
      return true;
    });
  }

  /// For a cache that has `fetch_many`.
  tally serve_in_batches(std::size_t thread) {
    constexpr std::size_t batch = 64;
    const std::span stream(work_->stream_of(thread));
    // Aligned, so that no batch runs off the end.
    const std::size_t first = advance(thread, step_length) & ~(batch - 1);
    std::uint64_t hits = 0;
    for (std::size_t at = first; at != first + step_length; at += batch) {
      hits += cache_.fetch_many(
          stream.subspan(at & (stream.size() - 1), batch),
          [](std::uint64_t key, std::uint64_t value) { check_value(key, value); });
    }
    return {step_length, step_length - hits};
  }

 private:
  using item = typename Cache::item_type;

  static constexpr std::size_t step_length = 1024;
  static constexpr auto ignore = [](std::uint64_t /*value*/) {};

  tally serve(std::size_t thread, std::size_t count, std::invocable<std::uint64_t> auto use) {
    return for_next(thread, count, [&](std::uint32_t key) __attribute__((always_inline)) {
      return fetch(key, use);
    });
  }

  /// `hits` serves one request.
  tally for_next(std::size_t thread, std::size_t count, std::predicate<std::uint32_t> auto hits) {
    const std::vector<std::uint32_t>& stream = work_->stream_of(thread);
    const std::uint32_t* const requests = stream.data();
    const std::size_t mask = stream.size() - 1;
    const std::size_t first = advance(thread, count);
    std::uint64_t misses = 0;
    for (std::size_t at = first; at != first + count; ++at) {
      misses += hits(requests[at & mask]) ? 0U : 1U;
    }
    return {count, misses};
  }

  /// Where the thread's next so many requests begin in its stream.
  std::size_t advance(std::size_t thread, std::size_t count) {
    return std::exchange(places_[thread].value, places_[thread].value + count);
  }

  [[gnu::always_inline]] bool fetch(std::uint64_t key, std::invocable<std::uint64_t> auto use) {
    return cache_.fetch(item::numbered(key, *work_), [&](std::uint64_t value) {
      check_value(key, value);
      use(value);
    });
  }

  Cache cache_;
  const workload* work_;
  std::vector<detail::padded<std::size_t>> places_;
};

template <fetching_cache Cache>
contender make_contender(std::string name) {
  return {std::move(name), [](const workload& work, std::size_t threads) -> step {
            return [shared = std::make_shared<server<Cache>>(work, threads)](std::size_t thread) {
              return shared->serve(thread);
            };
          }};
}

template <std::same_as<absent>>
contender make_contender(std::string name) {
  return {std::move(name), nullptr};
}

}  // namespace arcline::bench
