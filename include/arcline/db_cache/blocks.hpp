#pragma once

#include <algorithm>
#include <atomic>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <string_view>
#include <utility>
#include <variant>

#include <arcline/cache/block_cache.hpp>
#include <arcline/db_cache/block.hpp>
#include <arcline/platform/compiler.hpp>

namespace arcline::detail {

/// What LevelDB and RocksDB both ask of a block cache: handles that are plain pointers, and a
/// deleter that runs as soon as a value has neither a place in the cache nor a handle; or, if it
/// loses both at the same moment, with a later removal.
///
/// `HostHandle` is the empty type that the database's handles point to. There is no lock here.
template <class HostHandle, block_deleter Deleter, complete_policy Policy,
          replacement_for<Policy> Replacement>
class db_blocks : immovable {
 public:
  using block = db_block<Deleter>;

 private:
  using store =
      block_cache<block, std::monostate, Policy, Replacement, hash<std::string_view>, same_text>;
  using pin = typename store::handle;

 public:
  /// Each lookup has its own, so that hits on one block need not write anything in common.
  struct lease : HostHandle {
    pin held;
    std::atomic<std::uint32_t> references{1};
    bool is_uncached = false;  ///< The cache never took its block, which `uncached_` counts.
    bool is_only_for_this_lease = false;
  };

  /// Without `has_miss_costs`, the offers' costs are ignored, and entries are a little smaller.
  explicit db_blocks(std::size_t capacity, bool has_miss_costs = false)
      : capacity_(capacity),
        store_({.capacity = capacity,
                .weigher = [](const block& each, std::monostate) { return each.charge; },
                .miss_cost = has_miss_costs ? miss_cost_of : nullptr}) {}

  static lease& lease_of(HostHandle* handle) noexcept { return *static_cast<lease*>(handle); }
  static const block& block_of(HostHandle* handle) noexcept { return lease_of(handle).held.key(); }

  [[nodiscard]] HostHandle* find(std::string_view key) {
    pin found = store_.get(key);
    return found ? new lease{{}, std::move(found)} : nullptr;
  }

  /// A value that does not fit lasts as long as the handle; or, with `must_fit`, the result is null
  /// and the value stays the caller's. So it does if this throws.
  [[nodiscard]] HostHandle* insert(const block_offer<Deleter>& offered, bool must_fit = false) {
    auto made = std::make_unique<lease>();
    made->is_uncached = !try_store(offered, made->held);
    if (!made->is_uncached) return made.release();
    if (must_fit) {
      made->held.key().disown();
      return nullptr;
    }
    uncached_ += offered.charge;
    fit_store();
    return made.release();
  }

  /// A value that does not fit is deleted at once.
  void insert_unheld(const block_offer<Deleter>& offered) {
    pin held;
    try_store(offered, held);
  }

  /// Relaxed: the caller has a reference already.
  static void add_reference(HostHandle* handle) noexcept {
    lease_of(handle).references.fetch_add(1, std::memory_order_relaxed);
  }

  /// True if the value went with it. Of two releases that race, neither may see itself as the last.
  bool release(HostHandle* handle, bool erase_if_last = false) noexcept {
    lease& given = lease_of(handle);
    // Each holder releases its use of the value, and the last acquires them all. The only holder
    // needs no exchange, since nobody else can add a reference.
    if (given.references.load(std::memory_order_acquire) != 1 &&
        given.references.fetch_sub(1, std::memory_order_acq_rel) != 1) {
      return false;
    }
    const std::unique_ptr<lease> ended(&given);
    erase_if_last |= given.is_only_for_this_lease;
    return (erase_if_last || !given.held.cached()) && part_with(given, erase_if_last);
  }

  void erase(std::string_view key) { store_.erase(key); }
  void evict_all() noexcept { store_.flush(); }

  void for_each(std::invocable<const block&> auto visit) const {
    store_.for_each([&](const block& each, std::monostate) { visit(each); });
  }

  /// Relaxed: the numbers need only differ.
  std::uint64_t new_id() noexcept { return last_id_.fetch_add(1, std::memory_order_relaxed) + 1; }

  [[nodiscard]] std::size_t size() const noexcept { return store_.size(); }
  [[nodiscard]] std::size_t capacity() const noexcept { return capacity_; }
  void set_capacity(std::size_t capacity) noexcept {
    capacity_ = capacity;
    fit_store();
  }
  [[nodiscard]] cache_stats stats() const noexcept {
    cache_stats all = store_.stats();
    // The store knows nothing of held values that found no room.
    all.weight = usage();
    all.capacity = capacity();
    return all;
  }

  [[nodiscard]] std::size_t usage() const noexcept { return store_.weight() + uncached_.load(); }

  /// It reads the whole index: to keep a total, each hit would have to write a shared line.
  [[nodiscard]] std::size_t pinned_usage() const {
    return uncached_.load() + store_.pinned_weight();
  }

 private:
  static double miss_cost_of(const block& each, std::monostate /*unused*/) noexcept {
    return each.miss_cost_per_byte * static_cast<double>(std::max<std::size_t>(each.charge, 1));
  }

  bool try_store(const block_offer<Deleter>& offered, pin& held) {
    auto [stored, is_cached] = store_.try_put(offered, {}, [](const block& own) { own.disown(); });
    held = std::move(stored);
    return is_cached;
  }

  /// Values that found no room take theirs from the store. A lock would be held around deleters, so
  /// instead each caller goes on until what it sees agrees.
  void fit_store() noexcept {
    for (;;) {
      const std::size_t whole = capacity_;
      const std::size_t left = whole - std::min(whole, uncached_.load());
      if (store_.capacity() == left) return;
      store_.set_capacity(left);
    }
  }

  [[ARCLINE_NOINLINE]] bool part_with(lease& given, bool erase_if_last) noexcept {
    const bool is_last = store_.is_only_handle(given.held);
    if ((is_last && erase_if_last) || given.is_only_for_this_lease) store_.erase(given.held);
    if (given.is_uncached) {
      uncached_ -= given.held.key().charge;
      fit_store();
    }
    const bool has_left = !given.held.cached();
    given.held.reset();
    if (has_left) store_.destroy_removed();
    return is_last && has_left;
  }

  std::atomic<std::uint64_t> last_id_{0};
  std::atomic<std::size_t> capacity_;
  std::atomic<std::size_t> uncached_{0};
  store store_;  ///< Last, since a deleter may release a handle.
};

}  // namespace arcline::detail
