#pragma once

// oneTBB's locks as lock policies. Link with TBB. See docs/policies.md.

#include <arcline/platform/standard.hpp>

#include <algorithm>
#include <array>
#include <cstddef>
#include <memory>
#include <mutex>
#include <new>
#include <string_view>

#include <oneapi/tbb/queuing_mutex.h>
#include <oneapi/tbb/spin_mutex.h>
#include <oneapi/tbb/version.h>
#if TBB_INTERFACE_VERSION >= 12060
#include <oneapi/tbb/mutex.h>
#endif

#include <arcline/platform/cache_line.hpp>
#include <arcline/policy.hpp>

namespace arcline {

/// Spins, and then yields.
struct tbb_spin_mutex : tbb::spin_mutex {
  static constexpr std::string_view name = "tbb_spin_mutex";
};

#if TBB_INTERFACE_VERSION >= 12060
/// Spins, and then sleeps.
struct tbb_mutex : tbb::mutex {
  static constexpr std::string_view name = "tbb_mutex";
};
#else
/// oneTBB has had a mutex that sleeps only since 2021.6.
struct tbb_mutex : std::mutex {
  static constexpr std::string_view name = "mutex";
};
#endif

/// Fair, and each waiter spins on a line of its own. With more threads than CPUs, everybody waits
/// for a waiter that is not running. The thread that locks it must unlock it.
class tbb_queuing_mutex {
 public:
  static constexpr std::string_view name = "tbb_queuing_mutex";

  void lock() {
    place& mine = take_place();
    mine.in_queue().acquire(mutex_);
    holder_ = &mine;
  }

  bool try_lock() {
    place& mine = take_place();
    if (!mine.in_queue().try_acquire(mutex_)) {
      give_back(mine);
      return false;
    }
    holder_ = &mine;
    return true;
  }

  void unlock() {
    place& mine = *holder_;
    mine.in_queue().release();
    give_back(mine);
  }

 private:
  using queue_node = tbb::queuing_mutex::scoped_lock;

  /// TBB wants a node for each acquisition, which Lockable has no way to pass. It is kept in raw
  /// bytes, so that a thread's places need no destructor and last to its very end.
  struct alignas(cache_line_size) place {
    queue_node& in_queue() noexcept {
      return *std::launder(reinterpret_cast<queue_node*>(node.data()));
    }

    alignas(queue_node) std::array<std::byte, sizeof(queue_node)> node{};
    bool is_taken = false;
    bool is_allocated = false;
  };

  /// No engine holds more locks at once than there are places here; other code may.
  static place& take_place() {
    thread_local constinit std::array<place, 4> places{};
    auto* found =
        std::ranges::find(places.data(), places.data() + places.size(), false, &place::is_taken);
    if (found == places.data() + places.size()) found = new place{.is_allocated = true};
    found->is_taken = true;
    ::new (found->node.data()) queue_node;
    return *found;
  }

  static void give_back(place& used) noexcept {
    std::destroy_at(&used.in_queue());
    used.is_taken = false;
    if (used.is_allocated) delete &used;
  }

  tbb::queuing_mutex mutex_;
  place* holder_ = nullptr;  ///< Under the mutex.
};

}  // namespace arcline
