#pragma once

// A concurrent adaptive replacement cache. docs/cache.md has the contract and the limits.

#include <arcline/platform/standard.hpp>

#include <chrono>
#include <concepts>
#include <cstddef>
#include <functional>
#include <ranges>
#include <thread>
#include <utility>

#include <arcline/cache/engine/engine.hpp>
#include <arcline/cache/engine/put.hpp>
#include <arcline/cache/engine/upkeep.hpp>
#include <arcline/cache/options.hpp>
#include <arcline/cache/replacement/exact/algorithm.hpp>
#include <arcline/cache/replacement/lazy/algorithm.hpp>
#include <arcline/cache/stats.hpp>
#include <arcline/cache/typed/batch.hpp>
#include <arcline/cache/typed/handle.hpp>
#include <arcline/cache/typed/keys.hpp>
#include <arcline/cache/typed/loads.hpp>
#include <arcline/cache/typed/walks.hpp>
#include <arcline/platform/fork.hpp>
#include <arcline/policy.hpp>

namespace arcline {

namespace detail {
/// The inside of a cache, for what is built on it.
struct cache_access {
  template <class Cache>
  static auto& core_of(Cache& cache) noexcept {
    return *cache.core_;
  }
};
}  // namespace detail

/// Every member but the destructor may be called from any number of threads at once.
template <class Key, class Value, detail::checked_policy Policy = default_policy,
          detail::replacement_for<Policy> Replacement = lazy_arc,
          detail::checked_hash<Key> Hash = hash<Key>,
          detail::checked_equality<Key> Equal = std::equal_to<>>
class cache {
  using core = detail::cache_core<Key, Value, Policy, Replacement, Hash, Equal>;
  using writer = detail::writer<core>;
  using item = typename core::item;
  using purpose = detail::pin_purpose;

  /// A key, or what converts to one, or what `Hash` and `Equal` take in place of one.
  template <class K>
  static constexpr bool finds = detail::lookup_key<K, Key, Hash, Equal>;

 public:
  using key_type = Key;
  using mapped_type = Value;
  using policy_type = Policy;
  using replacement_type = Replacement;
  using options = cache_options<Key, Value>;
  using handle = detail::cache_handle<core>;
  using load_step = detail::load_step<core>;
  using load_ticket = detail::load_ticket<core>;
  using pending_load = detail::pending_load<core>;

  /// `capacity` counts entries, since there is no weigher.
  explicit cache(std::size_t capacity) : cache(options{.capacity = capacity}) {}
  /// Throws `std::invalid_argument` for a bad option, or `std::system_error` if a thread cannot
  /// start.
  explicit cache(options chosen, Hash hasher = Hash(), Equal equal = Equal())
      : core_(chosen, std::move(hasher), std::move(equal)) {
    detail::check(chosen);
    if (chosen.reclaim == reclaim_mode::background) {
      detail::start_threads(*core_, chosen.backlog_limit);
    } else {
      core_.allow_in_children();
    }
  }

  cache(const cache&) = delete;
  cache& operator=(const cache&) = delete;

  /// Delivers the notices that are due, joins the threads, and then destroys every value without
  /// telling the listener. Their destructors may still use the cache.
  ~cache() {
    if (core_.is_inherited()) return;
    detail::stop_threads(*core_);
    set_capacity_only(0);
    detail::erase_everything(*core_);
    core_->destroy_removed();
  }

  // Reading

  /// The key's value, or an empty handle.
  template <class K = Key>
    requires finds<K>
  [[nodiscard, gnu::always_inline]] handle get(const K& key) {
    const auto& sought = as_sought(key);
    return use_or_miss(sought, core_->hash_of(sought));
  }

  /// Calls `visit(key, get(key))` for each key in order, and returns how many hit. It is faster
  /// than a loop when the cache is too large for the CPU's, since it waits for several keys' memory
  /// at once. `visit` runs with no lock held, may keep the handle, and may call the cache. It must
  /// not change the keys that are still to come: they are read ahead, and each is read twice.
  template <std::ranges::forward_range Keys,
            std::invocable<std::ranges::range_reference_t<Keys>, handle> Visit>
    requires finds<std::ranges::range_value_t<Keys>>
  std::size_t get_many(Keys&& keys, Visit visit) {
    std::size_t hits = 0;
    detail::look_up_in_batches(
        *core_, keys, [&](const auto& key) { return core_->hash_of(as_sought(key)); },
        [&](auto&& key, detail::hash_bits hashed) {
          // NOLINTNEXTLINE(misc-const-correctness): some visitors take it over
          handle found = use_or_miss(as_sought(key), hashed);
          hits += found ? 1U : 0U;
          visit(std::forward<decltype(key)>(key), std::move(found));
        });
    return hits;
  }

  /// Like `get`, but it counts as neither a use nor a hit or miss.
  template <class K = Key>
    requires finds<K>
  [[nodiscard]] handle peek(const K& key) const {
    const auto& sought = as_sought(key);
    return {*core_, core_->find(sought, core_->hash_of(sought)), purpose::look};
  }

  /// As `peek`. A key that is still being loaded is absent.
  template <class K = Key>
    requires finds<K>
  [[nodiscard]] bool contains(const K& key) const {
    return static_cast<bool>(peek(key));
  }

  // Loading

  /// The key's value, from `loader(key)` if need be. Concurrent misses share one call, and its
  /// result or its error. A loader may return a `std::optional`; an empty one gives an empty
  /// handle.
  template <class K = Key, detail::loader_for<Key, Value> Loader>
    requires finds<K>
  handle get_or_load(const K& key, Loader&& loader) {
    return get_or_load(key, std::forward<Loader>(loader), std::chrono::hours::max());
  }

  /// The same, but throws `load_timeout` rather than wait longer for another thread's load.
  template <class K = Key, detail::loader_for<Key, Value> Loader, class Rep, class Period>
    requires finds<K>
  handle get_or_load(const K& key, Loader&& loader, std::chrono::duration<Rep, Period> limit) {
    const auto& sought = as_sought(key);
    const detail::hash_bits hashed = core_->hash_of(sought);
    if (handle found = use(sought, hashed)) return found;

    load_step step = detail::join_or_begin_load(*core_, sought, hashed, std::this_thread::get_id());
    if (step.hit) return std::move(step.hit);
    if (step.ticket) return detail::run_loader(step.ticket, loader);
    if (!step.pending.wait_for(limit)) detail::raise(load_timeout());
    return step.pending.get();
  }

  /// The step under `get_or_load`, which never waits: a hit, a load to wait for, or the ticket
  /// for a new one.
  template <class K = Key>
    requires finds<K>
  [[nodiscard]] load_step begin_load(const K& key) {
    const auto& sought = as_sought(key);
    const detail::hash_bits hashed = core_->hash_of(sought);
    if (handle found = use(sought, hashed)) return {std::move(found), {}, {}};
    return detail::join_or_begin_load(*core_, sought, hashed, {});
  }

  // Writing. A value that cannot be kept comes back in a handle that is not `cached()`.

  /// Inserts or replaces.
  template <class K = Key, class V = Value>
    requires std::constructible_from<Key, K> && std::constructible_from<Value, V>
  handle put(K&& key, V&& value) {
    return store(create(std::forward<K>(key), std::forward<V>(value)), [](item) { return true; });
  }

  /// Inserts or replaces, with the value built in place.
  template <class K = Key, class... Arguments>
    requires std::constructible_from<Key, K> && std::constructible_from<Value, Arguments...>
  handle emplace(K&& key, Arguments&&... arguments) {
    return store(core_->create(std::forward<K>(key),
                               [&] { return Value(std::forward<Arguments>(arguments)...); }),
                 [](item) { return true; });
  }

  /// Inserts unless the key has a value. Gives the value that prevailed, and whether it is new.
  template <class K = Key, class V = Value>
    requires std::constructible_from<Key, K> && std::constructible_from<Value, V>
  std::pair<handle, bool> insert(K&& key, V&& value) {
    Key owned = static_cast<Key>(std::forward<K>(key));
    handle existing = peek(owned);
    if (existing) return {std::move(existing), false};
    handle added = store(create(std::move(owned), std::forward<V>(value)), [&](item current) {
      if (current.entry() == nullptr) return true;
      existing = {*core_, core_->pin_in_place(*current.entry()), purpose::look};
      return false;
    });
    if (existing) return {std::move(existing), false};
    return {std::move(added), true};
  }

  /// Replaces the very value that `version` holds. Empty if that is no longer the key's value.
  template <class V = Value>
    requires std::copy_constructible<Key> && std::constructible_from<Value, V>
  handle replace(const handle& version, V&& value) {
    const auto* const held = entry_of(version, *core_);
    if (held == nullptr || !version.cached()) return {};
    return store(create(held->key, std::forward<V>(value)),
                 [&](item current) { return current.entry() == held; });
  }

  // Removing. A load of the same key that is in progress is then not cached.

  /// True if the key had a value.
  template <class K = Key>
    requires finds<K>
  bool erase(const K& key) {
    const auto& sought = as_sought(key);
    return detail::erase_key(*core_, sought, core_->hash_of(sought));
  }

  /// Erases the very value that `version` holds. False if that is no longer the key's value.
  bool erase(const handle& version) noexcept { return detail::erase_version(*core_, version); }

  /// Erases what `doomed(key, value)` or `doomed(key)` accepts, and returns how many. The first
  /// form cannot judge a load, so it keeps every load in progress from being cached.
  template <class Doomed>
    requires std::predicate<Doomed&, const Key&, const Value&> ||
             std::predicate<Doomed&, const Key&>
  std::size_t erase_if(Doomed doomed) {
    std::size_t erased = 0;
    if constexpr (std::predicate<Doomed&, const Key&, const Value&>) {
      erased = detail::erase_matching_entries(*core_, doomed);
    } else {
      erased = detail::erase_matching_keys(*core_, doomed);
    }
    detail::tidy(*core_);  // The walk's own pins kept the last of them alive.
    return erased;
  }

  /// Erases everything, and forgets what the replacement has learnt.
  void clear() noexcept {
    detail::erase_everything(*core_);
    detail::tidy(*core_);
  }

  /// Evicts all that is not pinned, and forgets likewise. Loads in progress go on.
  void flush() noexcept {
    detail::evict_everything(*core_);
    detail::tidy(*core_);
  }

  // Walking. The function runs with no lock held, may call the cache, and records no use.

  /// Visits each key that is cached throughout the call exactly once, and others at most once.
  template <std::invocable<const Key&, const Value&> Visit>
  void for_each(Visit visit) const {
    detail::walk_index(
        *core_, [](auto& /*chain*/) {}, [] {},
        [&](const handle& each) { visit(each.key(), *each); });
  }

  /// Visits up to `limit` entries in about the order in which they would be evicted.
  template <std::invocable<const Key&, const Value&> Visit>
  void for_each_coldest(std::size_t limit, Visit visit) const {
    if (limit == 0) return;
    detail::walk_coldest_first(*core_, [&](const handle& each) {
      visit(each.key(), *each);
      return --limit > 0;
    });
  }

  // Size and upkeep

  /// These take no lock. Without a weigher, each entry weighs 1.
  [[nodiscard]] std::size_t size() const noexcept { return core_->room.entries(); }
  [[nodiscard]] bool empty() const noexcept { return size() == 0; }
  [[nodiscard]] std::size_t weight() const noexcept { return core_->room.weight(); }
  [[nodiscard]] std::size_t capacity() const noexcept { return core_->room.capacity(); }
  /// Its fields agree with each other only while the cache is quiet.
  [[nodiscard]] cache_stats stats() const noexcept { return core_->stats(); }
  /// Of each list, as chosen from the option and the policy.
  [[nodiscard]] std::size_t sublist_count() const noexcept {
    return core_->replacement.lists().sublist_count();
  }

  /// Evicts down to a lower capacity before it returns; pinned entries go as they are released.
  void set_capacity(std::size_t capacity) noexcept {
    set_capacity_only(capacity);
    detail::tidy(*core_);  // Removed values may hold the handles that would stop the trim.
    detail::trim(*core_);
    detail::tidy(*core_);
  }

  /// Returns once all deferred work is done: any excess is evicted, the listener is told, removed
  /// values that have no handle are destroyed, and free memory is given back.
  void reclaim() noexcept { detail::finish_deferred_work(*core_); }

 private:
  friend detail::cache_access;

  template <class K>
  static decltype(auto) as_sought(const K& key) {
    if constexpr (detail::direct_key<K, Key, Hash, Equal>) {
      return key;
    } else {
      return static_cast<Key>(key);
    }
  }

  template <class K>
  [[gnu::always_inline]] handle use(const K& key, detail::hash_bits hashed) {
    const auto found = core_->find(key, hashed);
    if (found) core_->record_hit(found);
    return {*core_, found, purpose::use};
  }

  template <class K>
  [[gnu::always_inline]] handle use_or_miss(const K& key, detail::hash_bits hashed) {
    handle found = use(key, hashed);
    if (!found) core_->record_miss(hashed);
    return found;
  }

  template <class K, class V>
  typename core::fresh_entry create(K&& key, V&& value) {
    // NOLINTNEXTLINE(modernize-avoid-c-arrays): the value may be a string literal
    const auto make_value = [&] { return static_cast<Value>(std::forward<V>(value)); };
    return core_->create(std::forward<K>(key), make_value);
  }

  template <std::predicate<item> Allowed>
  handle store(typename core::fresh_entry fresh, Allowed allowed) {
    writer write(*core_);
    return {*core_, write.store(fresh, allowed), purpose::use};
  }

  void set_capacity_only(std::size_t capacity) noexcept {
    core_->room.set_capacity(capacity);
    // Of two calls that race, the budget and the replacement must end with the same one.
    do {
      capacity = core_->room.capacity();
      core_->replacement.set_capacity(capacity);
    } while (capacity != core_->room.capacity());
  }

  mutable detail::process_owned<core> core_;  // Even a look takes a pin.
};

/// ZFS's ARC before 2015: each list under one mutex.
template <class Key, class Value>
using single_lock_arc = cache<Key, Value, single_lock_policy, exact_arc>;

/// ZFS's ARC since: each list split by hash.
template <class Key, class Value>
using multilist_arc = cache<Key, Value, multilist_policy, exact_arc>;

}  // namespace arcline
