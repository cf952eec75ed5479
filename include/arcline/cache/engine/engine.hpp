#pragma once

#include <atomic>
#include <chrono>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <functional>
#include <memory>
#include <utility>

#include <arcline/cache/engine/background.hpp>
#include <arcline/cache/engine/backlog.hpp>
#include <arcline/cache/engine/budget.hpp>
#include <arcline/cache/entry/entry.hpp>
#include <arcline/cache/entry/hazard_table.hpp>
#include <arcline/cache/index/index.hpp>
#include <arcline/cache/load/waiting_room.hpp>
#include <arcline/cache/memory/entry_store.hpp>
#include <arcline/cache/memory/retirement.hpp>
#include <arcline/cache/options.hpp>
#include <arcline/cache/replacement/replacement.hpp>
#include <arcline/cache/stats.hpp>
#include <arcline/cache/typed/keys.hpp>
#include <arcline/platform/errors.hpp>
#include <arcline/platform/mix.hpp>
#include <arcline/platform/scope.hpp>

namespace arcline::detail {

/// The parts of one cache, and the read path through them. `writer` is the write path.
///
/// An entry's life: built privately; then in the index and a member of a list, which begin and
/// end together under the lock of its index chain; then removed, and owned by the thread that
/// removed it or by the notifier, which tells the listener; then retired, until its pins are gone.
///
/// Locking, outermost first:
///   1. one index chain;
///   2. a recent sublist, then the frequent sublist of the same number;
///   3. a shard of ghosts.
/// An evictor starts from a sublist, so it only tries the chain, and passes over the entry if that
/// fails. The locks of the pool, the retirement, the waiting room and the two threads are taken
/// with none of these held. Of the user's code, only `Equal` ever runs under a lock.
template <class Key, class Value, complete_policy Policy, replacement_for<Policy> Replacement,
          hash_for<Key> Hash, equality_for<Key> Equal>
struct cache_core : immovable {
  using key_type = Key;
  using value_type = Value;
  using policy_type = Policy;
  using algorithm = typename Replacement::template algorithm<Policy>;
  using node = typename algorithm::node;
  using store = entry_store<node, Key, Value>;
  using entry = typename store::entry;
  using fresh_entry = typename store::fresh_entry;

  /// A load in progress. Its ticket writes the outcome, and waiters read it once it is finished.
  struct load : load_progress {
    template <class KeySource>
    load(const KeySource& source, hash_bits key_hash)
        : key(static_cast<Key>(source)), hash(key_hash) {}

    const Key key;
    const hash_bits hash;
    bool failed = false;       ///< With no error, it was abandoned.
    std::exception_ptr error;  // NOLINT(bugprone-throw-keyword-missing): kept for the waiters
    entry* result = nullptr;   ///< Holds a counted pin.
  };

  using item = index_item<entry, load>;
  using index_type = hash_index<item, typename watch_for<typename Policy::lock>::type>;
  using chain = typename index_type::chain;

  /// Keeps an entry alive and resident: by a slot or, if that is null, by the entry's count.
  struct pin {
    explicit operator bool() const noexcept { return held != nullptr; }

    entry* held = nullptr;
    hazard_pointer* slot = nullptr;
  };

  cache_core(cache_options<Key, Value>& options, Hash key_hasher, Equal key_equal)
      : hasher(std::move(key_hasher)),
        equal(std::move(key_equal)),
        seed(mix(options.hash_seed ? *options.hash_seed : fresh_seed(this))),
        on_removal(std::move(options.on_removal)),
        evict_batch_limit(options.evict_batch_limit),
        entries(std::move(options.weigher)),
        room(options.capacity, options.reclaim == reclaim_mode::caller ? budget::no_overflow
                                                                       : options.overflow_shift),
        replacement(options.capacity, options.sublists),
        retired(pins) {}

  template <class K>
  [[nodiscard, gnu::always_inline]] hash_bits hash_of(const K& key) const {
    return static_cast<hash_bits>(mix(hash_with(hasher, key, hash_seed{seed}) ^ seed));
  }

  template <class KeySource, std::invocable MakeValue>
  [[nodiscard]] fresh_entry create(KeySource&& key, MakeValue make_value) {
    fresh_entry made = entries.create(std::forward<KeySource>(key), std::move(make_value));
    made->hash = hash_of(made->key);
    return made;
  }

  /// Pins the entry for a key. It takes a lock only after meeting a change in progress.
  template <class K>
  [[nodiscard, gnu::always_inline]] pin find(const K& key, hash_bits hash) {
    // All that most hits need, and little enough to inline at every call.
    if (const std::atomic<item>* const place = index.likely_slot(hash)) [[likely]] {
      entry* const candidate = entry_in(*place);
      hazard_pointer* const slot =
          candidate == nullptr ? nullptr : pins.fill_first_slot(static_cast<node*>(candidate));
      if (slot != nullptr) [[likely]] {
        rollback vacate([slot] { slot->release(); });
        if (is_protected(*candidate, *place) && equal(candidate->key, key)) [[likely]] {
          vacate.keep();
          return {candidate, slot};
        }
      }
    }
    return search_for(key, hash);
  }

  /// Where a key's entry or load stands in its locked chain.
  template <class K>
  [[nodiscard]] typename chain::position locate(const chain& locked, const K& key,
                                                hash_bits hash) const {
    return locked.find(hash,
                       [&](item each) { return each.hash() == hash && equal(each.key(), key); });
  }

  /// For an entry that cannot leave meanwhile: its chain is locked, or it is not yet published.
  [[nodiscard]] pin pin_in_place(entry& held) {
    const hazard_table::claim claim = pins.fill_slot(static_cast<node*>(&held));
    if (claim.slot != nullptr && !claim.lent) {
      static_cast<void>(held.status.confirm_slot_pin());
      return {&held, claim.slot};
    }
    if (claim.lent) claim.slot->release();
    return pin_by_count(held);
  }

  [[nodiscard]] static pin pin_by_count(entry& held) {
    held.status.add_pin();
    return {&held, nullptr};
  }

  /// Hold no lock: this may destroy the value. False if a counted pin is known to remain.
  [[gnu::always_inline]] bool unpin(pin released) noexcept {
    if (released.slot == nullptr) [[unlikely]] {
      return released && drop_counted_pin(*released.held);
    }
    released.slot->release();
    return true;
  }

  [[gnu::always_inline]] void count_hit(pin found) noexcept {
    if (found.slot != nullptr) [[likely]] {
      found.slot->count_hit();
    } else {
      counters.add(cache_event::counted_hit);
    }
  }

  [[gnu::always_inline]] void record_hit(pin found) noexcept {
    count_hit(found);
    replacement.on_pin(*found.held);
  }

  /// Starts to fetch the shared lines that adding or evicting a key will write.
  [[gnu::always_inline]] void anticipate(hash_bits hash) const noexcept {
    index.prefetch_bucket(hash);
    replacement.anticipate(hash);
  }

  /// A write of the key is likely to follow.
  [[gnu::noinline]] void record_miss(hash_bits hash) noexcept {
    counters.add(cache_event::miss);
    anticipate(hash);
  }

  /// The plan for an eviction that makes room for no new key.
  [[nodiscard]] arrival no_arrival(hash_bits hash) noexcept {
    return {.home = replacement.lists().home_for(hash)};
  }

  [[nodiscard]] bool is_notice_thread() const noexcept {
    return notice_thread && notice_thread->is_this_thread();
  }

  void note_own_change() noexcept {
    if (notice_thread) notice_thread->note_own_change();
  }

  /// Hold no lock. With `promptly`, the values do not wait for a batch to fill.
  void announce_and_retire(node_queue<node>& removed, bool promptly) noexcept {
    for (node* each = removed.front(); on_removal && each != nullptr; each = removed.next(*each)) {
      const auto& whole = static_cast<const entry&>(*each);
      if (!succeeds([&] { on_removal(whole.key, whole.value, whole.cause()); })) {
        counters.add(cache_event::listener_error);
      }
    }
    node_queue<node> doomed;
    retired.retire(removed, room.capacity(), promptly || has_large_values, doomed);
    destroy(doomed);
  }

  void destroy(node_queue<node>& doomed) noexcept {
    if (doomed.front() != nullptr) entries.destroy_all(doomed);
  }

  /// Destroys every removed value that has no pin, and those that only they kept pinned. Each
  /// round after the first must free one that was pinned, so other writers cannot keep this going.
  void destroy_removed() noexcept {
    node_queue<node> doomed;
    for (std::size_t rounds = retired.sweep_all(doomed); doomed.front() != nullptr; --rounds) {
      destroy(doomed);
      if (rounds > 0) retired.sweep_all(doomed);
    }
  }

  [[nodiscard]] cache_stats stats() noexcept {
    cache_stats all = counted_stats(counters);
    all.hits += pins.hits();
    all.entries = room.entries();
    all.weight = room.weight();
    all.capacity = room.capacity();
    all.backlog = notice_thread ? notice_thread->backlog() : 0;
    replacement.lists()[arc_list::recent].describe(all.recent);
    replacement.lists()[arc_list::frequent].describe(all.frequent);
    replacement.describe(all);
    return all;
  }

  [[no_unique_address]] Hash hasher;
  [[no_unique_address]] Equal equal;
  std::uint64_t seed;
  hazard_table pins;
  cache_counters counters;
  std::function<void(const Key&, const Value&, removal_cause)> on_removal;
  std::size_t evict_batch_limit;
  bool has_large_values = false;  ///< Too large for removed ones to wait for a batch to fill.
  index_type index;
  store entries;
  budget room;
  algorithm replacement;
  retirement<node> retired;
  alignas(cache_line_size) waiting_room waiting;
  std::atomic<std::size_t> long_jobs{0};  ///< See `long_job`.
  /// Null in caller mode. They come last, since their threads use all the rest.
  alignas(cache_line_size) std::unique_ptr<notifier<node>> notice_thread;
  std::unique_ptr<reclaimer> reclaim_thread;

 private:
  /// Null if the index slot is empty, or has a load. The entry may already be destroyed.
  [[gnu::always_inline]] static entry* entry_in(const std::atomic<item>& place) noexcept {
    // Acquire: if the slot has been emptied by a move, the search must then see its version.
    entry* const candidate = place.load(std::memory_order_acquire).entry();
    if (candidate != nullptr) prefetch_to_read(&candidate->status);
    return candidate;
  }

  /// The heart of a hit: whether the pin slot that was just filled came in time.
  [[gnu::always_inline]] static bool is_protected(entry& candidate,
                                                  const std::atomic<item>& place) noexcept {
    // Seq_cst: if the entry is still here, whoever removes it will see the slot.
    return place.load(std::memory_order_seq_cst) == item(candidate) &&
           candidate.status.confirm_slot_pin();
  }

  template <class K>
  [[gnu::noinline, gnu::flatten]] pin search_for(const K& key, hash_bits hash) {
    pin found;
    auto attempt = [&](const std::atomic<item>& place) {
      entry* const candidate = entry_in(place);
      if (candidate == nullptr) return search_result::absent;
      const hazard_table::claim claim = pins.fill_slot(static_cast<node*>(candidate));
      if (claim.slot == nullptr) return search_result::unsure;
      rollback vacate([slot = claim.slot] { slot->release(); });
      if (!is_protected(*candidate, place)) return search_result::unsure;
      if (!equal(candidate->key, key)) return search_result::absent;

      if (claim.lent) [[unlikely]] {
        found = pin_by_count(*candidate);
      } else {
        vacate.keep();
        found = {candidate, claim.slot};
      }
      return search_result::found;
    };
    return index.search(hash, attempt) == search_result::unsure ? find_under_lock(key, hash)
                                                                : found;
  }

  /// Not secret from the process itself, but not to be guessed by whoever supplies the keys.
  static std::uint64_t fresh_seed(const void* address) noexcept {
    const auto now = std::chrono::steady_clock::now().time_since_epoch().count();
    return combine(reinterpret_cast<std::uintptr_t>(address), static_cast<std::uint64_t>(now));
  }

  template <class K>
  [[gnu::noinline]] pin find_under_lock(const K& key, hash_bits hash) {
    const chain locked = index.lock(hash);
    entry* const held = locate(locked, key, hash).item().entry();
    return held == nullptr ? pin{} : pin_in_place(*held);
  }

  [[gnu::noinline]] bool drop_counted_pin(entry& held) noexcept {
    using after = entry_status::after_unpin;
    after next{};
    while ((next = held.status.drop_pin()) == after::unpark_first) replacement.unpark(held);
    if (next == after::destroy) entries.destroy(held);
    return next != after::still_pinned;
  }
};

template <class Core>
concept some_cache_core =
    replacement_algorithm<typename Core::algorithm> && indexable<typename Core::item>;

}  // namespace arcline::detail
