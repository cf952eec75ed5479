#pragma once

// A concurrent adaptive replacement cache. docs/cache.md has the contract and the limits.

#include <arcline/platform/standard.hpp>

#include <array>
#include <chrono>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <functional>
#include <initializer_list>
#include <memory>
#include <optional>
#include <ranges>
#include <thread>
#include <type_traits>
#include <utility>
#include <vector>

#include <arcline/cache/options.hpp>
#include <arcline/cache/replacement/exact/algorithm.hpp>
#include <arcline/cache/replacement/lazy/algorithm.hpp>
#include <arcline/cache/stats.hpp>
#include <arcline/cache/typed/handle.hpp>
#include <arcline/cache/typed/keys.hpp>
#include <arcline/cache/typed/loaders.hpp>
#include <arcline/cache/typed/pending_load.hpp>
#include <arcline/cache/typed/ticket.hpp>
#include <arcline/cache/typed/typed_engine.hpp>
#include <arcline/platform/compiler.hpp>
#include <arcline/platform/fork.hpp>
#include <arcline/policy.hpp>

namespace arcline {

namespace detail {
template <class Key, class Value, complete_policy Policy, replacement_for<Policy> Replacement,
          hash_for<Key> Hash, equality_for<Key> Equal>
class block_cache;

}  // namespace detail

/// Every member but the destructor may be called from any number of threads at once.
template <class Key, class Value, detail::checked_policy Policy = default_policy,
          detail::replacement_for<Policy> Replacement = lazy_arc,
          detail::checked_hash<Key> Hash = hash<Key>,
          detail::checked_equality<Key> Equal = std::equal_to<>>
class cache {
  using engine = detail::typed_engine<Key, Value, typename Replacement::template algorithm<Policy>,
                                      Hash, Equal>;
  using node = typename engine::node;
  using item = typename engine::item;
  using on_miss = detail::on_miss;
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
  using handle = detail::cache_handle<engine>;
  using load_step = detail::load_step<engine>;
  using load_ticket = detail::load_ticket<engine>;
  using pending_load = detail::pending_load<engine>;

  /// `capacity` counts entries, since there is no weigher.
  explicit cache(std::size_t capacity) : cache(options{.capacity = capacity}) {}
  /// Throws `std::invalid_argument` for a bad option, or `std::system_error` if a thread cannot
  /// start.
  explicit cache(options chosen, Hash hasher = Hash(), Equal equal = Equal())
      : engine_(chosen, std::move(hasher), std::move(equal)) {
    if (chosen.reclaim == reclaim_mode::caller) engine_.allow_in_children();
  }

  cache(const cache&) = delete;
  cache& operator=(const cache&) = delete;

  /// Runs the callbacks that are due, joins the threads, and then destroys every value without
  /// telling the listener. Their destructors may still use the cache.
  ~cache() {
    if (!engine_.is_inherited()) engine_->shut_down();
  }

  // Reading

  /// The key's value, or an empty handle.
  template <class K = Key>
    requires finds<K>
  [[nodiscard, ARCLINE_ALWAYS_INLINE]] handle get(const K& key) {
    const auto& sought = as_sought(key);
    return use<on_miss::count>(sought, engine_->mixed_hash(sought));
  }

  /// Like `get`, but it gives a copy of the value, and so pins nothing.
  template <class K = Key>
    requires finds<K> && std::copy_constructible<Value>
  [[nodiscard]] std::optional<Value> get_copy(const K& key) {
    const handle found = get(key);
    return found ? std::optional<Value>(std::in_place, *found) : std::nullopt;
  }

  /// Calls `visit(key, get(key))` for each key in order, and returns how many hit. It is faster
  /// than a loop when the cache is too large for the CPU's, since it waits for several keys' memory
  /// at once. `visit` runs with no lock held, may keep the handle, and may call the cache. It must
  /// not change the keys that are still to come: they are read ahead, and each is read twice.
  template <std::ranges::forward_range Keys,
            std::invocable<std::ranges::range_reference_t<Keys>, handle> Visit>
    requires finds<std::ranges::range_value_t<Keys>>
  std::size_t get_many(Keys&& keys, Visit visit) {
    // A lookup waits for a bucket and then for an entry, so a group of keys takes each of those
    // steps together. The group is about as many misses as a core can have outstanding, twice over.
    std::array<detail::hash_bits, 32> hashes;
    std::size_t hits = 0;
    const auto end = std::ranges::end(keys);
    for (auto next = std::ranges::begin(keys); next != end;) {
      std::size_t count = 0;
      for (auto ahead = next; ahead != end && count < hashes.size(); ++ahead, ++count) {
        hashes[count] = engine_->hash_of(as_sought(*ahead));
        detail::prefetch_to_read(&engine_->home_of(hashes[count]));
      }
      for (std::size_t at = 0; at < count; ++at) {
        if (const node* const likely = engine_->likely_entry(hashes[at])) {
          detail::prefetch_to_read(&likely->usage);
          detail::prefetch_to_read(engine::value_address(likely));
        }
      }
      for (std::size_t at = 0; at < count && next != end; ++at, ++next) {
        auto&& key = *next;
        // NOLINTNEXTLINE(misc-const-correctness): some visitors take it over
        handle found = use<on_miss::count>(as_sought(key), hashes[at]);
        hits += found ? 1U : 0U;
        visit(std::forward<decltype(key)>(key), std::move(found));
      }
    }
    return hits;
  }

  /// Like `get`, but it counts as neither a use nor a hit or miss.
  template <class K = Key>
    requires finds<K>
  [[nodiscard]] handle peek(const K& key) const {
    const auto& sought = as_sought(key);
    return {*engine_, engine_->template find<on_miss::nothing>(sought, engine_->mixed_hash(sought)),
            purpose::look};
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
  /// handle. Or it may return a `load_result`, to say whether its value is to be cached.
  template <class K = Key, detail::loader_for<Key, Value> Loader>
    requires finds<K>
  handle get_or_load(const K& key, Loader&& loader) {
    return load(key, loader, [](const pending_load& /*joined*/) {});
  }

  /// The same, but throws `load_timeout` rather than wait longer for another thread's load.
  template <class K = Key, detail::loader_for<Key, Value> Loader, class Rep, class Period>
    requires finds<K>
  handle get_or_load(const K& key, Loader&& loader, std::chrono::duration<Rep, Period> limit) {
    return load(key, loader, [&](const pending_load& joined) {
      if (!joined.wait_for(limit)) detail::raise(load_timeout());
    });
  }

#if defined(__cpp_lib_jthread)
  /// The same, but throws `load_cancelled` rather than wait on after a stop is requested.
  template <class K = Key, detail::loader_for<Key, Value> Loader>
    requires finds<K>
  handle get_or_load(const K& key, Loader&& loader, const std::stop_token& stop) {
    return load(key, loader, [&](const pending_load& joined) {
      if (!joined.wait(stop)) detail::raise(load_cancelled());
    });
  }
#endif

  /// Calls `loader(missing)` once, for those of the keys that nobody else is loading, and it
  /// returns pairs of a key and its value. Then calls `visit(key, handle)` for each key in order;
  /// the handle is empty if the loader left the key out. If any load fails, it throws and visits
  /// none.
  template <std::ranges::forward_range Keys = std::initializer_list<Key>,
            detail::batch_loader_for<Key, Value> Loader,
            std::invocable<std::ranges::range_reference_t<Keys>, handle> Visit>
    requires finds<std::ranges::range_value_t<Keys>>
  void get_or_load_many(Keys&& keys, Loader&& loader, Visit visit) {
    std::vector<load_step> steps;
    steps.reserve(static_cast<std::size_t>(std::ranges::distance(keys)));
    for (auto&& key : keys) steps.push_back(step_for(key, std::this_thread::get_id()));
    // Its own loads end before it waits for any other, or two batches could wait for each other.
    detail::load_batch<engine>(*engine_, steps).run(loader);
    for (load_step& each : steps) {
      if (each.pending) each.hit = std::exchange(each.pending, {}).get();
    }
    auto step = steps.begin();
    for (auto&& key : keys) visit(std::forward<decltype(key)>(key), std::move(step++->hit));
  }

  /// The step under `get_or_load`, which never waits: a hit, a load to wait for, or the ticket
  /// for a new one. A hit that is due a refresh comes with the ticket for that.
  template <class K = Key>
    requires finds<K>
  [[nodiscard]] load_step begin_load(const K& key) {
    return step_for(key, {});
  }

  /// How many tickets are unfinished, those of `get_or_load` included.
  [[nodiscard]] std::size_t loads_in_flight() const noexcept { return engine_->loads_in_flight(); }

  /// Gives the error to all who wait for a load that is in flight, and returns how many loads that
  /// is. Their loaders run on, but what they give is not cached.
  std::size_t fail_loads(
      const std::exception_ptr& error = std::make_exception_ptr(load_cancelled())) noexcept {
    return engine_->fail_loads(error);
  }

  // Writing. A value that cannot be kept comes back in a handle that is not `cached()`.

  /// Inserts or replaces.
  template <class K = Key, class V = Value>
    requires std::constructible_from<Key, K> && std::constructible_from<Value, V>
  [[ARCLINE_ALWAYS_INLINE]] handle put(K&& key, V&& value) {
    // NOLINTNEXTLINE(modernize-avoid-c-arrays): the value may be a string literal
    return store(std::forward<K>(key), [&] { return static_cast<Value>(std::forward<V>(value)); });
  }

  /// The same, with a lifetime in place of those from `expire_after_write` and `lifetime`. Throws
  /// `std::invalid_argument` if the cache has neither option, since its entries then have no room.
  template <class K = Key, class V = Value>
    requires std::constructible_from<Key, K> && std::constructible_from<Value, V>
  handle put(K&& key, V&& value, cache_duration lifetime) {
    engine_->require_write_deadline();
    // NOLINTNEXTLINE(modernize-avoid-c-arrays): as above
    const auto make_value = [&] { return static_cast<Value>(std::forward<V>(value)); };
    return store(std::forward<K>(key), make_value, &lifetime);
  }

  /// Inserts or replaces, with the value built in place.
  template <class K = Key, class... Arguments>
    requires std::constructible_from<Key, K> && std::constructible_from<Value, Arguments...>
  handle emplace(K&& key, Arguments&&... arguments) {
    return store(std::forward<K>(key),
                 [&] { return Value(std::forward<Arguments>(arguments)...); });
  }

  /// Inserts unless the key has a value. Gives the value that prevailed, and whether it is new.
  template <class K = Key, class V = Value>
    requires std::constructible_from<Key, K> && std::constructible_from<Value, V>
  std::pair<handle, bool> insert(K&& key, V&& value) {
    Key owned = static_cast<Key>(std::forward<K>(key));
    if (handle existing = peek(owned)) return {std::move(existing), false};
    // NOLINTNEXTLINE(modernize-avoid-c-arrays): as in `put`
    const auto make_value = [&] { return static_cast<Value>(std::forward<V>(value)); };
    typename engine::fresh_entry fresh(*engine_, std::move(owned), make_value);
    const auto pinned = engine_->put(fresh, true).first;
    const bool is_new = fresh.get() == nullptr;
    return {handle(*engine_, pinned, is_new ? purpose::use : purpose::look), is_new};
  }

  /// Replaces the very value that `version` holds. Empty if that is no longer the key's value.
  template <class V = Value>
    requires std::copy_constructible<Key> && std::constructible_from<Value, V>
  handle replace(const handle& version, V&& value) {
    return replace(version, std::forward<V>(value), false);
  }

  /// Gives the key the value `update(old)`, atomically. `old` is null if it has none, and an empty
  /// result erases it. `update` runs with no lock held, and runs again if the key was written
  /// meanwhile. With `keep_deadline`, an update does not start the value's lifetime anew.
  template <class K = Key, std::invocable<const Value*> Update>
    requires std::constructible_from<Key, const K&> && std::copy_constructible<Key> &&
             std::convertible_to<std::invoke_result_t<Update&, const Value*>, std::optional<Value>>
  handle compute(const K& key, Update update, std::optional<keep_deadline_t> keep = std::nullopt) {
    const auto owned = static_cast<Key>(key);
    for (;;) {
      const handle old = peek(owned);
      std::optional<Value> next = update(old ? std::addressof(*old) : nullptr);
      if (old && next) {
        if (handle stored = replace(old, *std::move(next), keep.has_value())) return stored;
      } else if (old) {
        if (erase(old)) return {};
      } else if (next) {
        if (auto [stored, is_new] = insert(owned, *std::move(next)); is_new)
          return std::move(stored);
      } else {
        // There may still be a load to cancel.
        const bool has_value =
            engine_->erase(owned, engine_->hash_of(owned), detail::on_value::keep);
        if (!has_value) return {};
      }
    }
  }

  // Removing. A load of the same key that is in progress is then not cached.

  /// True if the key had a value.
  template <class K = Key>
    requires finds<K>
  bool erase(const K& key) {
    const auto& sought = as_sought(key);
    return engine_->erase(sought, engine_->hash_of(sought));
  }

  /// Erases the very value that `version` holds. False if that is no longer the key's value.
  bool erase(const handle& version) noexcept {
    const node* const held = entry_of(version, *engine_);
    return held != nullptr && engine_->erase(*held);
  }

  /// Erases what `doomed(key, value)` or `doomed(key)` accepts, and returns how many. The first
  /// form cannot judge a load, so it keeps every load in progress from being cached.
  template <class Doomed>
    requires std::predicate<Doomed&, const Key&, const Value&> ||
             std::predicate<Doomed&, const Key&>
  std::size_t erase_if(Doomed doomed) {
    std::size_t erased = 0;
    if constexpr (std::predicate<Doomed&, const Key&, const Value&>) {
      engine_->walk(detail::on_load::cancel, [&](item each) {
        const auto& entry = engine::typed(*each.entry());
        if (doomed(entry.key, entry.value) && engine_->erase(entry)) ++erased;
      });
    } else {
      // By key and not by identity, since a load may complete while the predicate runs.
      engine_->walk(detail::on_load::visit, [&](item each) {
        const Key& key = engine::key_of(each);
        if (doomed(key) && engine_->erase(key, each.hash())) ++erased;
      });
    }
    engine_->release_memory();  // The walk's own pins kept the last of them alive.
    return erased;
  }

  /// Erases everything, and forgets what the replacement has learnt.
  void clear() noexcept {
    engine_->expire_all();
    engine_->remove_all(removal_cause::erased);
    engine_->release_memory();
  }

  /// Evicts all that is not pinned, and forgets likewise. Loads in progress go on.
  void flush() noexcept {
    engine_->expire_all();
    engine_->remove_all(removal_cause::evicted);
    engine_->release_memory();
  }

  // Walking. The function runs with no lock held, may call the cache, and records no use.

  /// Visits each key that is cached throughout the call exactly once, and others at most once.
  template <std::invocable<const Key&, const Value&> Visit>
  void for_each(Visit visit) const {
    engine_->walk(detail::on_load::skip, [&](item each) {
      const auto& entry = engine::typed(*each.entry());
      visit(entry.key, entry.value);
    });
  }

  /// Visits up to `limit` entries in about the order in which they would be evicted.
  template <std::invocable<const Key&, const Value&> Visit>
  void for_each_coldest(std::size_t limit, Visit visit) const {
    if (limit != 0) engine_->walk_coldest(visiting_at_most(limit, visit));
  }

  /// Visits up to `limit` entries, those most worth keeping first. It ranks the whole cache.
  template <std::invocable<const Key&, const Value&> Visit>
  void for_each_hottest(std::size_t limit, Visit visit) const {
    if (limit != 0) engine_->walk_hottest(visiting_at_most(limit, visit));
  }

  // Size and upkeep

  /// These take no lock. Without a weigher, each entry weighs 1. One that has expired counts until
  /// it is removed.
  [[nodiscard]] std::size_t size() const noexcept { return engine_->weights().entries(); }
  [[nodiscard]] bool empty() const noexcept { return size() == 0; }
  [[nodiscard]] std::size_t weight() const noexcept { return engine_->weights().weight(); }
  [[nodiscard]] std::size_t capacity() const noexcept { return engine_->weights().capacity(); }
  /// Its fields agree with each other only while the cache is quiet.
  [[nodiscard]] cache_stats stats() const noexcept { return engine_->stats(); }
  /// Of each list, as chosen from the option and the policy.
  [[nodiscard]] std::size_t sublist_count() const noexcept { return engine_->sublist_count(); }

  /// Evicts down to a lower capacity before it returns; pinned entries go as they are released.
  void set_capacity(std::size_t capacity) noexcept { engine_->set_capacity(capacity); }

  /// Returns once all deferred work is done: what has expired is removed, any excess is evicted,
  /// the listener is told, removed values that have no handle are destroyed, and free memory is
  /// given back.
  void reclaim() noexcept { engine_->reclaim(); }

 private:
  friend detail::block_cache<Key, Value, Policy, Replacement, Hash, Equal>;
  friend detail::cache_inspector;

  template <class K>
  static decltype(auto) as_sought(const K& key) {
    if constexpr (detail::direct_key<K, Key, Hash, Equal>) {
      return key;
    } else {
      return static_cast<Key>(key);
    }
  }

  template <on_miss Miss, class K>
  [[ARCLINE_ALWAYS_INLINE]] handle use(const K& key, std::uint32_t hashed) {
    const auto found = engine_->template find<Miss>(key, hashed);
    if (found) engine_->record_hit(found, purpose::use);
    return {*engine_, found, purpose::use};
  }

  template <class V>
  handle replace(const handle& version, V&& value, bool keeps_deadline) {
    node* const held = entry_of(version, *engine_);
    if (held == nullptr || held->status.is_removed()) return {};
    // NOLINTNEXTLINE(modernize-avoid-c-arrays): as in `put`
    const auto make_value = [&] { return static_cast<Value>(std::forward<V>(value)); };
    typename engine::fresh_entry fresh(*engine_, version.key(), make_value);
    return {*engine_, engine_->replace(*held, fresh, keeps_deadline), purpose::use};
  }

  template <std::invocable<const Key&, const Value&> Visit>
  static auto visiting_at_most(std::size_t& limit, Visit& visit) noexcept {
    return [&](const node& each) {
      visit(engine::typed(each).key, engine::typed(each).value);
      return --limit > 0;
    };
  }

  /// `runner` is the thread that would run the loader, if that is known.
  template <class K>
  load_step step_for(const K& key, std::thread::id runner) {
    const auto& sought = as_sought(key);
    const std::uint32_t hashed = engine_->mixed_hash(sought);
    if (handle found = use<on_miss::load>(sought, hashed)) return {std::move(found), {}, {}};
    typename engine::load_start other;
    auto* const mine = engine_->begin_load(sought, detail::with_tag(hashed), runner, other);
    load_step step{{*engine_, other.hit, purpose::use}, {*engine_, other.joined}, {*engine_, mine}};
    if (mine != nullptr) step.hit = old_value_for(*mine);
    return step;
  }

  [[ARCLINE_ALWAYS_INLINE]] handle old_value_for(typename engine::load& mine) {
    return mine.is_refresh ? handle(*engine_, engine_->hit_stale(mine), purpose::use) : handle();
  }

  template <class K, detail::loader_for<Key, Value> Loader,
            std::invocable<const pending_load&> LimitWait>
  handle load(const K& key, Loader& loader, LimitWait limit_wait) {
    const auto& sought = as_sought(key);
    const std::uint32_t hashed = engine_->mixed_hash(sought);
    if (handle found = use<on_miss::load>(sought, hashed)) return found;

    typename engine::load_start other;
    auto* const mine =
        engine_->begin_load(sought, detail::with_tag(hashed), std::this_thread::get_id(), other);
    if (mine != nullptr) [[likely]] {
      load_ticket ticket(*engine_, mine);
      handle old = old_value_for(*mine);
      return detail::run_loader(ticket, loader, old);
    }
    if (other.hit) return {*engine_, other.hit, purpose::use};
    const pending_load joined(*engine_, other.joined);
    limit_wait(joined);
    return joined.get();
  }

  template <class K, std::invocable MakeValue>
  [[ARCLINE_ALWAYS_INLINE]] handle store(K&& key, MakeValue make_value,
                                         const cache_duration* lifetime = nullptr) {
    typename engine::fresh_entry fresh(*engine_, std::forward<K>(key), make_value);
    return {*engine_, engine_->put(fresh, false, lifetime).first, purpose::use};
  }

  mutable detail::process_owned<engine> engine_;  // Even a look takes a pin.
};

/// ZFS's ARC before 2015: each list under one mutex.
template <class Key, class Value>
using single_lock_arc = cache<Key, Value, single_lock_policy, exact_arc>;

/// ZFS's ARC since: each list split by hash.
template <class Key, class Value>
using multilist_arc = cache<Key, Value, multilist_policy, exact_arc>;

}  // namespace arcline
