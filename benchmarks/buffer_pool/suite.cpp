// FreeBSD's pbuf experiment: threads take a buffer from one pool, write to it and give it back.

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <memory>
#include <mutex>
#include <string>

#include <benchmark/benchmark.h>

#if defined(ARCLINE_WITH_TBB)
#include <oneapi/tbb/concurrent_queue.h>
#endif

#include <arcline/buffer_pool.hpp>

#include "suites.hpp"
#include "support/measure.hpp"

namespace arcline::bench {
namespace {

/// FreeBSD's most buffers, and its largest transfer.
constexpr pool_options pbufs{.buffers = 256, .buffer_size = std::size_t{128} << 10U};

void use(std::byte* buffer) {
  *buffer = std::byte{1};
  benchmark::DoNotOptimize(buffer);
}

template <complete_policy Policy>
struct arcline_pool {
  void cycle() { use(pool.acquire().data()); }

  buffer_pool<Policy> pool{pbufs};
};

#if defined(ARCLINE_WITH_TBB)
struct tbb_pool {
  tbb_pool() {
    for (auto& each : memory.headers()) {
      detail::unpoison(each.start, pbufs.buffer_size);
      free.push(each.start);
    }
  }

  void cycle() {
    std::byte* buffer = nullptr;
    free.pop(buffer);
    use(buffer);
    free.push(buffer);
  }

  detail::slab<tailq> memory{pbufs.buffers, pbufs.buffer_size};
  tbb::concurrent_bounded_queue<std::byte*> free;
};
#endif

/// It has no limit and no alignment to keep.
struct malloc_pool {
  static void cycle() {
    auto* const buffer = static_cast<std::byte*>(std::malloc(pbufs.buffer_size));
    if (buffer == nullptr) std::abort();
    use(buffer);
    std::free(buffer);
  }
};

template <class Pool>
  requires requires(Pool& pool) { pool.cycle(); }
step prepare() {
  return [pool = std::make_shared<Pool>()](std::size_t /*thread*/) -> tally {
    constexpr std::uint64_t count = 512;
    for (std::uint64_t done = 0; done < count; ++done) pool->cycle();
    return {count, 0};
  };
}

template <complete_policy... Policies>
void add_rows(std::size_t threads) {
  (add({"pbuf", threads, Policies::name(), prepare<arcline_pool<Policies>>}), ...);
}

template <selector_policy Selector>
void add_lists_and_padding(std::size_t threads) {
  using aligned = cache_aligned<std::mutex>;
  add_rows<policy<tailq, std::mutex, Selector>, policy<slist, std::mutex, Selector>,
           policy<tailq, aligned, Selector>, policy<slist, aligned, Selector>>(threads);
}

}  // namespace

void add_pbuf_suite() {
  for (const std::size_t threads : thread_counts()) {
    add_lists_and_padding<single>(threads);
    add_lists_and_padding<by_thread>(threads);
    add_rows<multilist_policy, policy<tailq, spinlock, by_thread>, default_policy,
             policy<slist, cache_aligned<spinlock>, by_thread>,
             policy<tailq, cache_aligned<spinlock>, by_cpu>>(threads);
#if defined(ARCLINE_WITH_TBB)
    add({"pbuf", threads, "tbb_bounded_queue", prepare<tbb_pool>});
#else
    add({"pbuf", threads, "tbb_bounded_queue", nullptr});
#endif
    add({"pbuf", threads, "malloc", prepare<malloc_pool>});
  }
}

}  // namespace arcline::bench
