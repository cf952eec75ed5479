#pragma once

#include <algorithm>
#include <atomic>
#include <chrono>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <functional>
#include <memory>
#include <new>
#include <optional>
#include <stdexcept>
#include <thread>
#include <type_traits>
#include <utility>

#include <arcline/cache/engine/engine.hpp>
#include <arcline/cache/engine/put.hpp>
#include <arcline/cache/load/waiting_room.hpp>
#include <arcline/cache/typed/handle.hpp>
#include <arcline/platform/errors.hpp>

namespace arcline::detail {

/// Gives up one owner's share of a load; the last frees it.
template <some_cache_core Core>
struct load_releaser {
  void operator()(typename Core::load* load) const noexcept {
    // Each owner releases its use of the record, and the last acquires them all.
    if (load->owners.fetch_sub(1, std::memory_order_acq_rel) != 1) return;
    const cache_handle<Core> result(*core, {load->result, nullptr}, pin_purpose::look);
    delete load;
  }

  Core* core = nullptr;
};

template <some_cache_core Core>
using load_share = std::unique_ptr<typename Core::load, load_releaser<Core>>;

/// For a load in a locked chain. Relaxed: its ticket cannot let go of it without that lock.
template <some_cache_core Core>
load_share<Core> share_load(Core& core, typename Core::load& load) noexcept {
  load.owners.fetch_add(1, std::memory_order_relaxed);
  return {&load, {&core}};
}

/// A load that somebody else has the ticket for. It must not outlive its cache.
template <some_cache_core Core>
class pending_load {
 public:
  pending_load() = default;
  explicit pending_load(load_share<Core> share) noexcept : load_(std::move(share)) {}

  /// False if empty; the other members then throw `std::logic_error`.
  explicit operator bool() const noexcept { return load_ != nullptr; }

  [[nodiscard]] bool ready() const { return load().is_finished(); }

  /// False if the time ran out first. It and `get` throw `load_cycle` if the load waits for this
  /// thread.
  template <class Rep, class Period>
  [[nodiscard]] bool wait_for(std::chrono::duration<Rep, Period> limit) const {
    const auto& awaited = load();
    return core().waiting.wait(awaited, deadline_after(limit));
  }

  /// Waits, and gives the loaded value, or an empty handle if there was none, or throws the load's
  /// error.
  [[nodiscard]] cache_handle<Core> get() const {
    const auto& awaited = load();
    core().waiting.wait(awaited, std::nullopt);
    if (awaited.error) std::rethrow_exception(awaited.error);
    if (awaited.failed) raise(load_abandoned());
    if (awaited.result == nullptr) return {};
    return {core(), Core::pin_by_count(*awaited.result), pin_purpose::look};
  }

 private:
  [[nodiscard]] Core& core() const noexcept { return *load_.get_deleter().core; }
  [[nodiscard]] const typename Core::load& load() const {
    if (!load_) raise(std::logic_error("arcline: the pending_load is empty"));
    return *load_;
  }

  load_share<Core> load_;
};

/// The duty to finish a load, from any thread. Finishing it empties the ticket; destroying it
/// unfinished gives the waiters `load_abandoned`. It must not outlive its cache.
template <some_cache_core Core>
class load_ticket {
  using handle = cache_handle<Core>;
  using item = typename Core::item;
  using value_type = typename Core::value_type;

 public:
  load_ticket() = default;
  explicit load_ticket(load_share<Core> share) noexcept : load_(std::move(share)) {}

  load_ticket(load_ticket&&) noexcept = default;
  load_ticket& operator=(load_ticket&& other) noexcept {
    load_ticket old(std::move(other));
    load_.swap(old.load_);
    return *this;
  }

  ~load_ticket() {
    if (load_) give_up(true, nullptr);
  }

  /// False once finished; the other members then throw `std::logic_error`.
  explicit operator bool() const noexcept { return load_ != nullptr; }

  [[nodiscard]] const typename Core::key_type& key() const { return load().key; }

  /// Caches the value, unless the key was written or erased meanwhile, and gives it to the waiters.
  template <class V = value_type>
    requires std::constructible_from<value_type, V>
  handle complete(V&& value) {
    return complete_with([&] { return static_cast<value_type>(std::forward<V>(value)); });
  }

  /// The same, with the value built in place from what `make_value` returns. If anything throws,
  /// the waiters get that error too.
  template <std::invocable MakeValue>
  handle complete_with(MakeValue make_value) {
    auto& mine = load();
    Core& cache = core();
    // Declared first, so that the waiters are woken before the listener runs.
    writer<Core> write(cache);
    return observing_errors(
        [&] {
          auto fresh = cache.entries.create(mine.key, std::move(make_value));
          fresh->hash = mine.hash;
          const item own(mine);
          auto stored = write.store(fresh, [&](item current) { return current == own; }, own);
          if (!stored) stored = write.hand_out_uncached(fresh);
          handle loaded(cache, stored, pin_purpose::use);
          share_with_waiters(*stored.held);
          return loaded;
        },
        [&](std::exception_ptr error) { give_up(true, std::move(error)); });
  }

  /// There is no such value: nothing is cached, and each waiter gets an empty handle.
  void complete_empty() {
    static_cast<void>(load());
    give_up(false, nullptr);
  }

  /// Each waiter gets the error, and the next request for the key loads again.
  void fail(std::exception_ptr error) {
    static_cast<void>(load());
    give_up(true, std::move(error));
  }

 private:
  [[nodiscard]] Core& core() const noexcept { return *load_.get_deleter().core; }
  [[nodiscard]] typename Core::load& load() const {
    if (!load_) raise(std::logic_error("arcline: the load_ticket is empty or already finished"));
    return *load_;
  }

  void share_with_waiters(typename Core::entry& result) {
    // Relaxed: the load is out of the index, and the chain's lock has ordered every joining.
    if (load_->owners.load(std::memory_order_relaxed) > 1) {
      load_->result = Core::pin_by_count(result).held;
    }
    finish();
  }

  void give_up(bool failed, std::exception_ptr error) noexcept {
    {
      auto locked = core().index.lock(load_->hash);
      if (const auto at = locked.find(load_->hash, item(*load_))) locked.remove(at);
    }
    if (failed) core().counters.add(cache_event::load_error);
    load_->failed = failed;
    load_->error = std::move(error);
    finish();
  }

  void finish() noexcept {
    core().counters.add(cache_event::load_ended);
    core().waiting.finish(*load_);
    load_.reset();
  }

  load_share<Core> load_;
};

/// What asking for a key led to. Exactly one member is true.
template <some_cache_core Core>
struct load_step {
  cache_handle<Core> hit;
  pending_load<Core> pending;
  load_ticket<Core> ticket;
};

/// Writers size the index for its entries alone. Counting the loads reads every stripe, so it is
/// left until a long chain shows that they may be many.
template <some_cache_core Core>
[[gnu::noinline]] void make_index_room_for_loads(Core& core) noexcept {
  const std::uint64_t begun = core.counters.total(cache_event::load);
  const std::uint64_t ended = std::min(begun, core.counters.total(cache_event::load_ended));
  core.index.grow_towards(core.room.entries() + static_cast<std::size_t>(begun - ended));
}

/// For a key that a lookup has just missed. `runner` is the thread that will run the loader.
template <some_cache_core Core, class K>
[[gnu::noinline, gnu::flatten]] load_step<Core> join_or_begin_load(Core& core, const K& key,
                                                                   hash_bits hash,
                                                                   std::thread::id runner) {
  using load = typename Core::load;
  // Made before the lock is taken, because copying the key runs the user's code.
  load_share<Core> mine(new load(key, hash), {&core});
  mine->runner = runner;

  load_step<Core> step;
  typename Core::pin found;
  bool crowded = false;
  {
    auto locked = core.index.lock(hash);
    const typename Core::item current = core.locate(locked, key, hash).item();
    if (auto* const held = current.entry()) {
      found = core.pin_in_place(*held);
    } else if (load* const theirs = current.load()) {
      step.pending = pending_load<Core>(share_load(core, *theirs));
    } else {
      const auto vacancy = locked.vacancy();
      if (!vacancy) raise(std::bad_alloc());
      locked.set(vacancy, hash, typename Core::item(*mine));
      step.ticket = load_ticket<Core>(std::move(mine));
      crowded = locked.is_long();
    }
  }
  if (found) {
    core.record_hit(found);
    step.hit = {core, found, pin_purpose::use};
  } else {
    core.record_miss(hash);
    if (step.ticket) core.counters.add(cache_event::load);
  }
  if (crowded) make_index_room_for_loads(core);
  return step;
}

template <class Result>
inline constexpr bool is_optional = false;
template <class Inner>
inline constexpr bool is_optional<std::optional<Inner>> = true;

/// A loader's result that may hold no value. Where `Value` is itself that optional, it is a value.
template <class Result, class Value>
concept maybe_value =
    is_optional<std::remove_cvref_t<Result>> && !std::same_as<std::remove_cvref_t<Result>, Value> &&
    std::constructible_from<Value, decltype(*std::declval<Result>())>;

template <class Loader, class Key, class Value>
concept loader_for = std::invocable<Loader&, const Key&> &&
                     (std::same_as<std::invoke_result_t<Loader&, const Key&>, Value> ||
                      maybe_value<std::invoke_result_t<Loader&, const Key&>, Value> ||
                      std::constructible_from<Value, std::invoke_result_t<Loader&, const Key&>>);

template <some_cache_core Core,
          loader_for<typename Core::key_type, typename Core::value_type> Loader>
cache_handle<Core> run_loader(load_ticket<Core>& ticket, Loader& loader) {
  using value_type = typename Core::value_type;
  using result = std::invoke_result_t<Loader&, const typename Core::key_type&>;
  const auto call = [&]() -> result { return std::invoke(loader, ticket.key()); };
  if constexpr (maybe_value<result, value_type>) {
    result loaded =
        observing_errors(call, [&](std::exception_ptr error) { ticket.fail(std::move(error)); });
    if (loaded) return ticket.complete(*std::forward<result>(loaded));
    ticket.complete_empty();
    return {};
  } else {
    return ticket.complete_with([&] { return static_cast<value_type>(call()); });
  }
}

}  // namespace arcline::detail
