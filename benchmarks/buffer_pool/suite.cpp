// FreeBSD's pbuf experiment, under each policy and beside TBB and malloc.

#include <cstddef>
#include <cstdlib>
#include <mutex>

#if defined(ARCLINE_WITH_TBB)
#include <oneapi/tbb/concurrent_queue.h>
#endif

#include <arcline/buffer_pool.hpp>

#include "scenarios/pool.hpp"
#include "suites.hpp"
#include "support/scenario_trial.hpp"

namespace arcline::bench {
namespace {

#if defined(ARCLINE_WITH_TBB)
struct tbb_pool {
  explicit tbb_pool(std::size_t /*threads*/) {
    for (auto& each : memory.headers()) {
      detail::unpoison(each.start, pbufs.buffer_size);
      free.push(each.start);
    }
  }

  void operate(std::size_t /*thread*/) {
    std::byte* buffer = nullptr;
    free.pop(buffer);
    use_buffer(buffer);
    free.push(buffer);
  }

  detail::slab<tailq> memory{pbufs.buffers, pbufs.buffer_size};
  tbb::concurrent_bounded_queue<std::byte*> free;
};
#endif

/// It has no limit and no alignment to keep.
struct malloc_pool {
  explicit malloc_pool(std::size_t /*threads*/) {}

  static void operate(std::size_t /*thread*/) {
    auto* const buffer = static_cast<std::byte*>(std::malloc(pbufs.buffer_size));
    if (buffer == nullptr) std::abort();
    use_buffer(buffer);
    std::free(buffer);
  }
};

template <complete_policy... Policies>
void add_rows(std::size_t threads) {
  (add_scenario<pbuf_cycle<Policies>>("pbuf", threads, Policies::name()), ...);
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
    add_scenario<tbb_pool>("pbuf", threads, "tbb_bounded_queue");
#else
    add({"pbuf", threads, "tbb_bounded_queue", nullptr});
#endif
    add_scenario<malloc_pool>("pbuf", threads, "malloc");
  }
}

}  // namespace arcline::bench
