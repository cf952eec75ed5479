#pragma once

// A cache of RAM and an SSD, which is still warm after a restart. See docs/hybrid_cache.md.

#include <arcline/platform/standard.hpp>

#include <concepts>
#include <cstddef>
#include <exception>
#include <memory>
#include <optional>
#include <system_error>
#include <utility>

#include <arcline/cache.hpp>
#include <arcline/hybrid_cache/codec.hpp>
#include <arcline/hybrid_cache/core.hpp>
#include <arcline/hybrid_cache/options.hpp>
#include <arcline/hybrid_cache/stats.hpp>
#include <arcline/l2_store/status.hpp>
#include <arcline/platform/compiler.hpp>
#include <arcline/platform/fork.hpp>
#include <arcline/platform/scope.hpp>
#include <arcline/policy.hpp>
#include <arcline/vdev_queue.hpp>

namespace arcline {

/// Every member but the destructor may be called from any number of threads at once. Handles,
/// tickets and pending loads are those of `cache`, and must not outlive it.
template <std::copy_constructible Key, std::move_constructible Value,
          detail::checked_codec<Value> ValueCodec = codec<Value>,
          detail::checked_codec<Key> KeyCodec = codec<Key>, storage_device Device = file_device,
          detail::checked_policy Policy = default_policy,
          detail::replacement_for<Policy> Replacement = lazy_arc>
  requires detail::checked_hash<hash<Key>, Key> && detail::checked_equality<std::equal_to<>, Key>
class hybrid_cache : detail::immovable {
  using levels = detail::hybrid_levels<detail::hybrid_records<Key, Value, ValueCodec, KeyCodec>,
                                       Device, Policy, Replacement>;
  using ram_type = typename levels::ram_type;

  /// A key, or what converts to one, or a view of a string.
  template <class K>
  static constexpr bool finds = detail::lookup_key<K, Key, hash<Key>, std::equal_to<>> &&
                                std::constructible_from<Key, const K&>;

 public:
  using key_type = Key;
  using mapped_type = Value;
  using options = hybrid_cache_options<Key, Value>;
  using handle = typename ram_type::handle;
  using load_step = typename ram_type::load_step;
  using load_ticket = typename ram_type::load_ticket;
  using pending_load = typename ram_type::pending_load;

  /// Returns once it has read L2's index. Throws `std::invalid_argument` for a bad option, or
  /// `std::system_error` if L2's file cannot be taken.
  explicit hybrid_cache(const options& chosen) : core_(detail::checked(chosen), nullptr) {}

  /// On a device that outlives it. Without an `l2_path`, L2 is that device's default file.
  hybrid_cache(const options& chosen, Device& device) : core_(detail::checked(chosen), &device) {}

  /// Waits for the reads under way, and then does what `sync` does.
  ~hybrid_cache() = default;

  // Reading

  /// The key's value, or an empty handle. It waits for the disk only if L2 has the key.
  template <class K = Key>
    requires finds<K>
  [[nodiscard, ARCLINE_ALWAYS_INLINE]] handle get(const K& key) {
    handle found = core_->ram.get(key);
    // Returning the call's result would pass it this handle's address, and keep that in memory.
    if (!found) [[unlikely]] {
      std::construct_at(&found, get_from_l2(key));
    }
    return found;
  }

  /// Like `get`, but it gives a copy of the value, and so pins nothing.
  template <class K = Key>
    requires finds<K> && std::copy_constructible<Value>
  [[nodiscard]] std::optional<Value> get_copy(const K& key) {
    const handle found = get(key);
    return found ? std::optional<Value>(std::in_place, *found) : std::nullopt;
  }

  /// A `get` that does not wait: a hit; or a pending read, which gives a handle that may be empty;
  /// or neither, for a miss. It never gives a ticket.
  template <class K = Key>
    requires finds<K>
  [[nodiscard]] load_step begin_get(const K& key) {
    if (handle found = core_->ram.get(key)) return {std::move(found), {}, {}};
    return core_->look_further(static_cast<Key>(key), false);
  }

  // Loading

  /// The key's value from RAM, or from L2, or else from `loader(key)`, which is as for `cache`.
  /// Concurrent misses share one read of the disk, and then one call of a loader.
  template <class K = Key, detail::loader_for<Key, Value> Loader>
    requires finds<K>
  handle get_or_load(const K& key, Loader&& loader) {
    for (;;) {
      load_step step = core_->ram.begin_own_load(key);
      if (step.ticket) core_->load_from_l2(step, true);
      if (step.hit) return std::move(step.hit);
      if (step.ticket) return detail::run_loader(step.ticket, loader, step.hit);
      if (!step.pending) continue;
      if (std::optional<handle> shared = core_->join(static_cast<Key>(key), step.pending))
        return *std::move(shared);
    }
  }

  /// The step under `get_or_load`, which does not wait. It gives a ticket only if L2 lacks the key.
  /// If a read of L2 finds that the value has expired or is damaged, the pending load throws
  /// `load_abandoned`: ask again.
  template <class K = Key>
    requires finds<K>
  [[nodiscard]] load_step begin_load(const K& key) {
    load_step step = core_->ram.begin_load(key);
    if (step.ticket) core_->load_from_l2(step, false);
    return step;
  }

  /// These two are as for `cache`. A read of L2 counts as a load.
  [[nodiscard]] std::size_t loads_in_flight() const noexcept {
    return core_->ram.loads_in_flight();
  }
  std::size_t fail_loads(
      const std::exception_ptr& error = std::make_exception_ptr(load_cancelled())) noexcept {
    return core_->ram.fail_loads(error);
  }

  // Writing. Once one of these has returned, the old value is not served, even if the process is
  // killed. If L2 has that value, this takes one small write to the kernel's page cache.

  /// Inserts or replaces. A value that is too heavy for RAM goes to L2 alone.
  template <class K = Key, class V = Value>
    requires std::constructible_from<Key, K> && std::constructible_from<Value, V>
  handle put(K&& key, V&& value) {
    // NOLINTNEXTLINE(modernize-avoid-c-arrays): the value may be a string literal
    const auto write = [&](Key&& own) {
      return core_->ram.put(std::move(own), std::forward<V>(value));
    };
    return core_->put(static_cast<Key>(std::forward<K>(key)), write);
  }

  /// The same, with a lifetime as for `cache`.
  template <class K = Key, class V = Value>
    requires std::constructible_from<Key, K> && std::constructible_from<Value, V>
  handle put(K&& key, V&& value, cache_duration lifetime) {
    core_->ram.require_write_deadline();
    // NOLINTNEXTLINE(modernize-avoid-c-arrays): as above
    const auto write = [&](Key&& own) {
      return core_->ram.put(std::move(own), std::forward<V>(value), lifetime);
    };
    return core_->put(static_cast<Key>(std::forward<K>(key)), write);
  }

  /// True if either level had a value. One on L2 may have expired, since it is not read.
  template <class K = Key>
    requires finds<K>
  bool erase(const K& key) {
    return core_->erase(static_cast<Key>(key));
  }

  /// Erases everything, on both levels.
  void clear() noexcept { core_->clear(); }

  // L2

  /// Writes what RAM holds to L2, at any rate, and makes that and all erasures durable. It gives
  /// L2's error, if there is one; the cache works on all the same.
  std::error_code sync() { return core_->feed.sync(false); }

  /// Runs a pass of L2's feed on this thread, within the write rate. Gives the values that it sent.
  std::size_t feed_l2() { return core_->feed.run(); }

  /// A `sync`, after which it evicts from RAM all that is not pinned.
  std::error_code flush() {
    const std::error_code error = sync();
    core_->ram.flush();
    return error;
  }

  /// What L2 started with, and whether it has failed.
  [[nodiscard]] arcline::l2_status l2_status() const { return core_->store.status(); }
  [[nodiscard]] vdev_stats l2_queue_stats() const noexcept {
    return core_->store.disk().queue.stats();
  }

  // Size

  /// These three are in bytes of memory. `weight` is the entries in RAM and L2's index.
  [[nodiscard]] std::size_t capacity() const noexcept { return core_->capacity(); }
  [[nodiscard]] std::size_t weight() const noexcept {
    return core_->ram.weight() + core_->store.index_memory();
  }
  /// If half of it cannot index all of L2, the oldest records go.
  void set_capacity(std::size_t bytes) noexcept { core_->set_capacity(bytes); }

  [[nodiscard]] hybrid_cache_stats stats() const noexcept { return core_->stats(); }

 private:
  friend detail::cache_inspector;

  template <class K>
  [[ARCLINE_NOINLINE]] handle get_from_l2(const K& key) {
    return core_->look_further(static_cast<Key>(key), true).hit;
  }

  mutable detail::process_owned<detail::hybrid_core<levels>> core_;
};

}  // namespace arcline
