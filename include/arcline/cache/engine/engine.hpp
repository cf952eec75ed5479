#pragma once

#include <atomic>
#include <cassert>
#include <chrono>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <memory>
#include <mutex>
#include <vector>

#include <arcline/cache/engine/background.hpp>
#include <arcline/cache/engine/budget.hpp>
#include <arcline/cache/entry/entry.hpp>
#include <arcline/cache/entry/hazard_table.hpp>
#include <arcline/cache/expiry/clock.hpp>
#include <arcline/cache/expiry/timers.hpp>
#include <arcline/cache/index/index.hpp>
#include <arcline/cache/index/item.hpp>
#include <arcline/cache/load/load.hpp>
#include <arcline/cache/load/waiting_room.hpp>
#include <arcline/cache/memory/entry_store.hpp>
#include <arcline/cache/options.hpp>
#include <arcline/cache/replacement/replacement.hpp>
#include <arcline/cache/stats.hpp>
#include <arcline/platform/compiler.hpp>
#include <arcline/platform/function_ref.hpp>
#include <arcline/platform/scope.hpp>

namespace arcline::detail {

/// Whether the replacement was told of a pin, and so must be told of its release.
enum class pin_purpose : bool { look, use };
/// What a walk does with the loads that it meets.
enum class on_load : std::uint8_t { skip, cancel, visit };
/// What an erasure does with a value that has not expired. A load is cancelled either way.
enum class on_value : bool { erase, keep };
/// What follows a lookup that fails. A load looks again under the lock, so a likely miss is enough.
enum class on_miss : std::uint8_t { nothing, count, load };

/// Expiry stops at the first of these that it reaches.
struct expiry_goal {
  std::size_t entries = ~std::size_t{0};
  std::size_t weight = ~std::size_t{0};
  std::size_t early_timers = ~std::size_t{0};
};

/// A cache, but for its keys and values. The members are defined in the files that are named below.
///
/// An entry's life: built privately; then in the index and a member of a list, which begin and end
/// together under the lock of its index chain; then removed, and owned by the thread that removed
/// it or by the backlog until the listener has been told; then retired, until its pins are gone.
///
/// Locking, outermost first:
///   1. `eviction_mutex_`, which an ordinary write does not take;
///   2. one index chain, or the index's resize lock and then two;
///   3. a recent sublist, then the frequent sublist of the same number;
///   4. the ghosts, the pool of overflow buckets, and the waiting room.
/// An evictor starts from a sublist, so it only tries the chain, and passes over the entry if that
/// fails. The locks of the entry store, the timers and background mode are taken with none of
/// these held. Of the user's code only `Equal` runs under a lock, or while weight is reserved.
template <replacement_algorithm Replacement>
class engine {
 public:
  using node = typename Replacement::node;
  using load = load_record<node>;
  using item = index_item<node, load>;
  using bucket = index_bucket<item>;
  using pin = entry_pin<node>;
  using arrival = typename Replacement::arrival;
  /// Whether an item of the right hash is the one that is sought.
  using key_match = function_ref<bool(item)>;

  /// All that the engine knows of the types.
  struct user_code {
    entry_layout<node> layout;
    std::size_t load_size;
    std::size_t load_alignment;
    void (*destroy_load)(load&) noexcept;
    void (*on_removal)(const engine&, const node&);  ///< Null without a listener.
  };

  /// For a second level, which must know that a value is on its way out before any other call can
  /// find it gone. `begin` is called under the lock of the victim's chain, and `end` in place of a
  /// listener. A loaded value that finds no room counts as evicted at once.
  class eviction_observer {
   public:
    virtual void begin(const node& victim) noexcept = 0;
    virtual void end(const node& evicted) noexcept = 0;

   protected:
    ~eviction_observer() = default;
  };

  /// What one call has done so far, and has yet to `finish`.
  struct change {
    /// Takes charge of an entry that has left the index and its list.
    void collect(node& gone, removal_cause cause) noexcept {
      reserved += gone.weight();
      --entries;
      gone.set_cause(cause);
      removed.push_back(gone);
    }

    void pay_for(std::size_t weight) noexcept {
      assert(reserved >= weight);
      added_weight = weight;
      reserved -= weight;
      ++entries;
    }

    std::size_t reserved = 0;  ///< Weight that is charged to the budget, but is no entry's.
    std::ptrdiff_t entries = 0;
    std::size_t added_weight = 0;  ///< Not 0 once a value has got in.
    node_queue<node> removed;
    // These two are set only if the cache has deadlines.
    instant now = 0;
    node* fresh;
  };

  /// A change that adds a value.
  struct write : change {
    /// In place of whatever the key has, or with `keep` only if that is not a value.
    write(key_match match, bool keep) noexcept : keeps_old(keep), same_key(match) {}
    /// In place of this very value or load, or not at all.
    explicit write(item only) noexcept : expected(only) {}

    /// The value is only to be handed out. What it was to replace goes even so.
    void forgo() noexcept { is_planned = is_forgone = true; }

    item expected;
    std::size_t missing = 0;  ///< What it must have reserved before it tries again.
    bool is_planned = false;  ///< The replacement expects a new key.
    bool has_no_room = false;
    bool keeps_old = false;
    bool is_forgone = false;
    bool is_observed = false;     ///< It is a rejected load, for which the observer has begun.
    bool keeps_deadline = false;  ///< That of the value which it expects.
    key_match same_key;
    arrival plan;
  };

  /// What a key had, in place of which no load begins.
  struct load_start {
    pin hit;
    load* joined = nullptr;
  };

  [[nodiscard]] std::uint64_t seed() const noexcept { return seed_; }

  // lookup.hpp
  [[nodiscard, ARCLINE_ALWAYS_INLINE]] const bucket& home_of(hash_bits hash) const noexcept {
    return index_.home_of(hash);
  }
  template <std::predicate<const node&> Matches>
  pin try_find(const bucket& any, hash_bits hash, Matches matches);
  pin find(hash_bits hash, key_match matches);
  [[nodiscard]] bool plainly_lacks(hash_bits hash) const noexcept {
    const auto known = index_.address_of(hash);
    return known.home->next() == nullptr && index_.first_bucket_lacks(known, hash);
  }
  [[nodiscard]] bool lacks(hash_bits hash) const noexcept { return index_.lacks(hash); }
  void record_miss(hash_bits hash) noexcept;
  void record_hit(pin found, pin_purpose purpose) noexcept;
  void release(pin held, pin_purpose purpose) noexcept;
  static pin pin_by_count(node& held);
  [[nodiscard]] const node* likely_entry(hash_bits hash) const noexcept;

  // put.hpp
  /// Memory in which to build an entry.
  [[nodiscard, ARCLINE_NOINLINE, ARCLINE_FLATTEN]] void* allocate() {
    void* const memory = entries_.try_allocate();
    return memory != nullptr ? memory : allocate_slowly(false);
  }
  void deallocate(void* unused) noexcept { entries_.deallocate(unused); }
  void destroy(node& unpublished) noexcept { entries_.destroy(unpublished); }
  pin put(node& fresh, write& done);

  // loads.hpp
  [[nodiscard, ARCLINE_NOINLINE, ARCLINE_FLATTEN]] void* allocate_load() {
    void* const memory = loads_.try_allocate();
    return memory != nullptr ? memory : allocate_slowly(true);
  }
  [[ARCLINE_NOINLINE]] void deallocate_load(void* unused) noexcept { loads_.deallocate(unused); }
  bool begin_load(load& mine, const key_match& same_key, load_start& other);
  pin hit_stale(load& mine);
  void cancel_load(load& mine, bool failed, std::exception_ptr error) noexcept;
  std::size_t fail_loads(const std::exception_ptr& error) noexcept;
  load* join_load(load& joined) noexcept;
  void leave_load(load& joined) noexcept;
  pin result_of(load& joined);
  [[nodiscard]] waiting_room& waiters() noexcept { return waiting_; }
  [[nodiscard]] std::size_t loads_in_flight() const noexcept {
    return detail::loads_in_flight(counters_);
  }
  /// Until the result goes, `stop_threads` waits. Seq_cst, so all that the holder did comes first.
  [[nodiscard]] auto hold_open() noexcept {
    ++holds_;
    return on_exit([this] { --holds_; });
  }

  // expire.hpp
  /// Null unless the cache has deadlines or refreshes.
  [[nodiscard, ARCLINE_ALWAYS_INLINE]] const deadlines<node>* expiry() const noexcept {
    return expiry_.get();
  }
  template <on_miss Miss>
  bool may_serve(const node& found) noexcept;
  void end_expiring_miss(pin unfit, on_miss kind) noexcept;
  [[nodiscard]] std::chrono::nanoseconds time_left(const node& pinned) const noexcept;
  /// The same, whatever `expire_after_access` says.
  [[nodiscard]] std::chrono::nanoseconds write_time_left(const node& pinned) const noexcept;
  [[nodiscard]] bool is_expired(const node& pinned) const noexcept {
    return expiry_ && expiry_->is_expired(pinned, clock_.now_beside(expiry_->deadline_of(pinned)));
  }
  void begin_expiring_write(node& fresh, write& done, lifetimes given) noexcept;
  void expire_all() noexcept;

  // remove.hpp
  bool erase(hash_bits hash, key_match matches, on_value treatment = on_value::erase);
  void remove_all(removal_cause cause) noexcept;

  // walks.hpp
  void walk(on_load treatment, function_ref<void(item)> visit);
  void walk_hash(hash_bits hash, on_load treatment, std::vector<load_start>& held,
                 function_ref<void(item)> visit);
  void walk_coldest(function_ref<bool(const node&)> visit);
  void walk_hottest(function_ref<bool(const node&)> visit);
  void walk_near_eviction(std::size_t depth, function_ref<void(const node&)> visit);
  [[nodiscard]] std::size_t pinned_weight();
  [[nodiscard]] bool has_one_pin(node& counted) const noexcept;

  // upkeep.hpp
  engine(const engine_options& options, user_code code);
  void stop_threads() noexcept;
  void destroy_everything() noexcept;
  void set_capacity(std::size_t capacity) noexcept;
  void reclaim() noexcept;
  void release_memory() noexcept;
  void destroy_retired() noexcept { entries_.destroy_retired(); }
  /// For values too large to wait for a batch. Call it before other threads have the cache.
  void destroy_promptly() noexcept { entries_.destroy_promptly(); }
  /// Likewise, for a cache in caller mode with no listener.
  void observe_evictions(eviction_observer& observer) noexcept;
  [[nodiscard]] cache_stats stats() noexcept;
  [[nodiscard]] const budget& weights() const noexcept { return budget_; }
  [[nodiscard]] std::size_t sublist_count() noexcept { return replacement_.sublist_count(); }

 private:
  friend cache_inspector;

  using index = hash_index<item, typename watch_for<typename Replacement::policy_type::lock>::type>;
  using expiry_timers = timers<node, typename Replacement::policy_type::lock>;
  using chain = typename index::chain;
  using position = typename chain::position;

  // evictor.hpp
  class evictor;
  void mark_evictable(node_queue<node>& locked) noexcept;
  verdict take_from_index(node& victim, node_queue<node>& sublist) noexcept;

  // lookup.hpp
  static node* entry_in(const std::atomic<item>& place) noexcept;
  static bool is_still_in(const std::atomic<item>& place, node& candidate) noexcept;
  static position locate(const chain& locked, hash_bits hash, const key_match& matches);
  static position entry_first(const chain& locked, position at) noexcept;
  static position reload_of(const chain& locked, const node& entry) noexcept;
  pin find_under_lock(hash_bits hash, key_match matches);
  pin pin_in_place(node& held);
  void release_counted(node& held) noexcept;
  entry_status::after_unpin unpin(node& counted) noexcept;

  // put.hpp
  bool is_plainly_new(const write& done, typename index::address known, hash_bits hash) noexcept;
  arrival expect(const node& fresh) noexcept;
  pin store(write& done, node& fresh, std::size_t weight, typename index::address known);
  pin make_room_and_put(node& fresh, write& done, node* incumbent);
  bool make_room(write& done, std::size_t needed) noexcept;
  bool reserve(change& done, std::size_t needed, ceiling up_to) noexcept;
  bool make_room_slowly(write& done, std::size_t needed) noexcept;
  bool evict_for(write& done, std::size_t needed) noexcept;
  pin publish(write& done, chain& locked, position at, node& fresh);
  pin overwrite(write& done, chain& locked, position at, node& fresh) noexcept;
  pin reject(write& done, chain& locked, position at, node& fresh) noexcept;
  void finish(change& done, bool promptly) noexcept;
  void finish_expiring(change& done, bool promptly) noexcept;
  void hand_over(change& done, bool promptly) noexcept;
  void finish_slowly(change& done, bool promptly) noexcept;
  void settle(change& done) noexcept;
  void resize(change& done) noexcept;
  void deliver(node_queue<node>& removed, bool promptly) noexcept;

  // The rest, in the order of the files above.
  item unless_stale(const chain& locked, node& entry, load& mine) noexcept;
  void share(item current, load_start& held);
  pin share_result(load& mine, node& fresh, pin stored) noexcept;
  void count_ended(const load& mine) noexcept;
  void close_load(load& mine) noexcept;
  void let_go_of_stale(node& stale) noexcept;
  void drop_load(load& owned) noexcept;
  /// Entries and loads.
  [[nodiscard, ARCLINE_NOINLINE]] std::size_t items() const noexcept {
    return budget_.entries() + loads_in_flight();
  }
  bool collect_expired(change& done, expiry_goal aim) noexcept;
  bool expire(instant now, expiry_goal aim) noexcept;
  void expire_some() noexcept;
  deadline expire_on_time() noexcept;
  void update_timers(change& done) noexcept;
  static void cancel_reload(chain& locked, const node& old) noexcept;
  void remove(change& done, chain& locked, position at, removal_cause cause) noexcept;
  void withdraw(change& done, node& old, removal_cause cause) noexcept;
  void visit_chain(std::vector<load_start>& held, function_ref<void()> collect,
                   function_ref<void(item)> visit);
  bool visit_counted(node& met, function_ref<bool(const node&)> visit);
  static entry_layout<node> with_times(entry_layout<node> layout,
                                       const expiry_options& options) noexcept;
  void* allocate_slowly(bool is_load);
  void change_capacity(std::size_t capacity) noexcept;
  trim_step evict_excess(std::size_t most, bool is_last_look = false) noexcept;
  void trim() noexcept;
  void trim_after_release() noexcept;
  void free_entries() noexcept;

  // Each lookup reads these, and hardly any call writes them.
  std::uint64_t seed_;
  hazard_table hazards_;
  std::unique_ptr<expiry_timers> expiry_;  ///< Null unless an option calls for it.
  cache_clock clock_;
  cache_counters counters_{built_later};
  std::unique_ptr<background<node>> background_;  ///< Null in caller mode.
  void (*on_removal_)(const engine&, const node&);
  eviction_observer* observer_ = nullptr;
  bool has_observers_;  ///< Timers, threads or a listener, which must hear of each change.
  index index_;

  budget budget_;
  [[ARCLINE_NO_UNIQUE_ADDRESS]] Replacement replacement_;  // What follows may use its padding.
  entry_store<node> entries_;
  cell_pool loads_;
  void (*destroy_load_)(load&) noexcept;
  std::mutex eviction_mutex_;
  waiting_room waiting_;
  std::atomic<std::size_t> pending_loads_{0};  ///< Relaxed: only an assertion reads it.
  std::atomic<std::size_t> holds_{0};
};

}  // namespace arcline::detail
