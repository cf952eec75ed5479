#pragma once

// Blocks of one size, aligned for direct I/O. See docs/buffers.md.

#include <arcline/platform/standard.hpp>

#include <algorithm>
#include <atomic>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <mutex>
#include <optional>
#include <vector>

#include <arcline/block_arena/block_handle.hpp>
#include <arcline/block_arena/depot.hpp>
#include <arcline/block_arena/free_blocks.hpp>
#include <arcline/block_arena/options.hpp>
#include <arcline/block_arena/stats.hpp>
#include <arcline/platform/cache_line.hpp>
#include <arcline/platform/compiler.hpp>
#include <arcline/platform/errors.hpp>
#include <arcline/platform/fork.hpp>
#include <arcline/platform/scope.hpp>
#include <arcline/platform/threads.hpp>
#include <arcline/policy.hpp>
#include <arcline/policy/guard.hpp>

namespace arcline {

/// A block is in use, or free on a sublist, or in the depot, where it takes no memory. Every member
/// but the destructor may be called from any number of threads at once.
///
/// Locking: the release mutex; then one sublist or the depot, never both. Allocating never takes
/// the first.
template <detail::checked_policy Policy = default_policy>
class block_arena : detail::immovable {
  using free_list = detail::free_blocks<Policy>;
  using header = typename free_list::header;
  using stack = typename free_list::stack;
  using depot = detail::block_depot<typename Policy::list>;

 public:
  using options = arena_options;
  using block = detail::block_handle<block_arena, typename Policy::list>;

  /// Both throw `std::invalid_argument` for a bad option.
  explicit block_arena(std::integral auto block_size)  // Not std::size_t, which `{}` would make 0.
      : block_arena(options{.block_size = static_cast<std::size_t>(block_size)}) {}
  explicit block_arena(const options& chosen = {})
      : options_(detail::checked(chosen)),
        free_(chosen.sublists, "arena.free"),
        low_water_(free_.stack_count()),
        depot_(chosen) {
    if (chosen.release_interval.count() == 0) return;
    releaser_.emplace("arcline-arena", chosen.release_interval, [this] { release_idle(); });
  }

  /// Throws `std::bad_alloc` if it needs another mapping and cannot have one.
  [[nodiscard]] block allocate() {
    header* const reused = free_.take([&](const stack& locked) { note_level(locked); });
    return {*this, reused != nullptr ? reused : &take_from_depot()};
  }

  /// Gives back one batch of the blocks that have not been needed since the last call, and returns
  /// its bytes.
  std::size_t release_idle() noexcept {
    const detail::guard lock(release_mutex_, release_lock_name);
    const std::size_t resident = stats().resident_bytes;
    const std::size_t surplus =
        resident - std::min(resident, floor_.load(std::memory_order_relaxed));
    const std::size_t idle = std::min(idle_blocks() * stride(), surplus);
    const std::size_t most =
        std::max<std::size_t>(1, std::min(surplus, options_.max_release) / stride());
    const std::size_t released =
        idle == 0 || idle < options_.min_release ? 0 : release_batch(most, calls_per_batch);
    mark_all_idle();
    return released;
  }

  /// `release_idle` leaves this many bytes resident, in use or not. It starts at 0.
  void set_floor(std::size_t bytes) noexcept { floor_.store(bytes, std::memory_order_relaxed); }

  /// Gives back every free block that it can, now, and returns the bytes.
  std::size_t trim() noexcept {
    const detail::guard lock(release_mutex_, release_lock_name);
    const std::size_t owed = free_.size() * stride();  // Fixed, so that others cannot prolong this.
    std::size_t total = 0;
    for (std::size_t released = 1; released != 0 && total < owed; total += released) {
      mark_all_idle();
      released = release_batch((owed - total) / stride(), SIZE_MAX);
    }
    return total;
  }

  [[nodiscard]] std::size_t block_size() const noexcept { return options_.block_size; }
  [[nodiscard]] arena_stats stats() const noexcept { return depot_.stats(free_.size()); }

 private:
  friend block;

  static constexpr const char* release_lock_name = "arena.release";
  static constexpr std::size_t blocks_per_hold = 64;
  static constexpr std::size_t calls_per_batch = 1024;

  [[nodiscard]] std::size_t stride() const noexcept { return depot_.stride(); }

  void take_back(header& freed) noexcept {
    stack locked = free_.lock_home(freed);
    free_list::push(locked, freed);
  }

  [[ARCLINE_NOINLINE]] header& take_from_depot() {
    typename depot::queue batch;
    depot_.withdraw(batch);
    header& first = *batch.pop_front();
    stack locked = free_.lock_home(first);
    while (header* const spare = batch.pop_front()) locked.push_newest(*spare);
    return first;
  }

  void note_level(const stack& locked) noexcept {
    std::size_t& lowest = low_water_[locked.index()].value;
    if (locked.size() < lowest) lowest = locked.size();
  }

  void mark_all_idle() noexcept {
    for (std::size_t index = 0; index < free_.stack_count(); ++index) {
      const stack locked = free_.lock(index);
      low_water_[index].value = locked.size();
    }
  }

  std::size_t idle_blocks() noexcept {
    std::size_t idle = 0;
    for (std::size_t index = 0; index < free_.stack_count(); ++index) {
      const stack locked = free_.lock(index);
      idle += low_water_[index].value;
    }
    return idle;
  }

  /// Takes as many blocks from each sublist as were idle on it, while `taken` has room.
  void take_idle(std::vector<header*>& taken) noexcept {
    for (std::size_t index = 0; index < free_.stack_count();) {
      stack locked = free_.lock(index);
      std::size_t& idle = low_water_[index].value;
      const std::size_t count = std::min({idle, blocks_per_hold, taken.capacity() - taken.size()});
      for (std::size_t done = 0; done < count; ++done) taken.push_back(free_list::pop(locked));
      idle -= count;
      if (count < blocks_per_hold) ++index;
    }
  }

  /// Chooses among all the idle blocks, since the longer the runs, the fewer the calls. Without
  /// memory for its lists it gives back nothing.
  std::size_t release_batch(std::size_t most, std::size_t max_calls) noexcept {
    std::vector<header*> candidates;
    std::size_t released = 0;
    static_cast<void>(detail::succeeds([&] {
      candidates.reserve(idle_blocks());
      take_idle(candidates);
      depot_.set_in_hand(candidates.size());
      released = depot_.discard_longest_runs(candidates, most, max_calls);
    }));
    for (header* const kept : candidates) {
      if (kept != nullptr) take_back(*kept);
    }
    depot_.set_in_hand(0);
    return released * stride();
  }

  options options_;
  free_list free_;
  /// Under each sublist's lock: the fewest blocks that it has had since the last release.
  std::vector<detail::padded<std::size_t>> low_water_;
  alignas(cache_line_size) depot depot_;
  std::mutex release_mutex_;
  std::atomic<std::size_t> floor_{0};  ///< Relaxed: it only steers.
  /// Last, since it uses all the rest.
  std::optional<detail::process_owned<detail::periodic_thread>> releaser_;
};

}  // namespace arcline
