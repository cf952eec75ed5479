// The engine's beginning and end, and the work that no single write asks for.
#pragma once

#include <algorithm>
#include <cassert>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <memory>

#include <arcline/cache/engine/engine.hpp>
#include <arcline/cache/engine/evictor.hpp>
#include <arcline/cache/engine/expire.hpp>
#include <arcline/cache/engine/remove.hpp>
#include <arcline/platform/backoff.hpp>
#include <arcline/platform/compiler.hpp>
#include <arcline/platform/cpu.hpp>

namespace arcline::detail {

/// Not secret from the process itself, but not to be guessed by whoever supplies the keys.
inline std::uint64_t fresh_seed(std::uintptr_t address) noexcept {
  const auto now = std::chrono::steady_clock::now().time_since_epoch().count();
  return combine(address, static_cast<std::uint64_t>(now));
}

template <replacement_algorithm R>
[[ARCLINE_COLD]] engine<R>::engine(const engine_options& options, user_code code)
    : seed_(mix(options.hash_seed ? *options.hash_seed
                                  : fresh_seed(reinterpret_cast<std::uintptr_t>(this)))),
      clock_(options.clock, static_cast<bool>(options.expiry)),
      on_removal_(code.on_removal),
      has_observers_(options.expiry || options.reclaim != reclaim_mode::caller ||
                     on_removal_ != nullptr),
      budget_(options.capacity, options.reclaim == reclaim_mode::caller ? budget::no_overflow
                                                                        : options.overflow_shift),
      replacement_(options),
      entries_(with_times(code.layout, options.expiry), hazards_),
      loads_(code.load_size, code.load_alignment),
      destroy_load_(code.destroy_load) {
  if (options.expiry) {
    expiry_ = std::make_unique<expiry_timers>(deadlines<node>(options.expiry, code.layout.prefix),
                                              sublist_count());
  }
  if (options.reclaim == reclaim_mode::caller) return;
  const typename background<node>::duties work{
      .engine = this,
      .evict_excess =
          [](void* self, std::size_t most) {
            return static_cast<engine*>(self)->evict_excess(most);
          },
      .expire = [](void* self) { return static_cast<engine*>(self)->expire_on_time(); },
      .deliver = [](void* self,
                    node_queue<node>& batch) { static_cast<engine*>(self)->deliver(batch, true); },
      .free_entries = [](void* self) { static_cast<engine*>(self)->free_entries(); }};
  const bool has_user_code = on_removal_ != nullptr || entries_.has_destructors();
  background_ = std::make_unique<background<node>>(budget_, work, has_user_code, options);
}

template <replacement_algorithm R>
auto engine<R>::with_times(entry_layout<node> layout, const expiry_options& options) noexcept
    -> entry_layout<node> {
  if (!options) return layout;
  layout.prefix = deadlines<node>(options, layout.prefix).prefix();
  layout.alignment = std::max(layout.alignment, alignof(timer));
  return layout;
}

template <replacement_algorithm R>
void engine<R>::observe_evictions(eviction_observer& observer) noexcept {
  observer_ = &observer;
  has_observers_ = true;
  on_removal_ = [](const engine& self, const node& gone) {
    if (gone.cause() == removal_cause::evicted) self.observer_->end(gone);
  };
}

/// An empty cache does without its counters.
template <replacement_algorithm R>
[[ARCLINE_NOINLINE]] void* engine<R>::allocate_slowly(bool is_load) {
  counters_.build();
  return is_load ? loads_.allocate() : entries_.allocate();
}

/// Leaves the cache in caller mode, with no listener.
template <replacement_algorithm R>
[[ARCLINE_COLD]] void engine<R>::stop_threads() noexcept {
  for (backoff waiting; holds_ != 0;) waiting.pause();
  node_queue<node> leftovers;
  if (background_) background_->stop(leftovers);
  background_.reset();
  on_removal_ = nullptr;
  observer_ = nullptr;
  if (leftovers.front() != nullptr) deliver(leftovers, true);
}

template <replacement_algorithm R>
[[ARCLINE_COLD]] void engine<R>::destroy_everything() noexcept {
  change_capacity(0);
  remove_all(removal_cause::erased);
  free_entries();
  assert(items() == budget_.entries() && "arcline: a load_ticket has outlived its cache");
  assert(pending_loads_ == 0 && "arcline: a pending_load has outlived its cache");
  assert(entries_.empty() && "arcline: a handle has outlived its cache");
  assert(budget_.weight() == 0 && budget_.entries() == 0);
}

template <replacement_algorithm R>
[[ARCLINE_COLD]] void engine<R>::set_capacity(std::size_t capacity) noexcept {
  expire_all();
  change_capacity(capacity);
  if (background_) {
    background_->free_entries();  // Retired values may hold the handles that would stop the trim.
    background_->await_trim();
  } else {
    trim();
  }
  release_memory();
}

template <replacement_algorithm R>
void engine<R>::change_capacity(std::size_t capacity) noexcept {
  budget_.set_capacity(capacity);
  // Of two calls that race, the budget and the replacement must end with the same one.
  do {
    capacity = budget_.capacity();
    replacement_.set_capacity(capacity);
  } while (capacity != budget_.capacity());
}

template <replacement_algorithm R>
[[ARCLINE_COLD]] void engine<R>::reclaim() noexcept {
  expire_all();
  if (!background_) trim();
  release_memory();
  if (background_) background_->finish_deferred_work();
}

/// Evicts up to `most` entries of the excess. Those who do so take turns, and each returns the
/// weight within its turn: otherwise they would all evict for the same excess.
template <replacement_algorithm R>
[[ARCLINE_NOINLINE]] trim_step engine<R>::evict_excess(std::size_t most,
                                                       bool is_last_look) noexcept {
  change done;
  trim_step step;
  {
    const guard lock(eviction_mutex_, "cache.eviction");
    evictor batch(*this, done, {.covers_excess = true, .victims = most});
    const arrival plan = replacement_.no_arrival(static_cast<hash_bits>(thread_random()));
    for (backoff waiting; done.reserved < budget_.excess(); waiting.pause()) {
      sweep last;
      if (batch.run(plan, last)) break;
      step.rest_is_pinned = !last.has_passed_busy;
      if (step.rest_is_pinned) break;
    }
    step.freed = done.reserved;
    settle(done);
  }
  if (step.rest_is_pinned) counters_.add(cache_event::evict_not_enough);
  replacement_.settle(budget_.entries());
  // Or a handle in a value that goes would nest another trim.
  if (is_last_look && step.freed != 0) budget_.set_overdue(false);
  if (expiry_) update_timers(done);
  if (background_) background_->after_change(done.removed, 0, waiting_);
  if (done.removed.front() != nullptr) deliver(done.removed, false);
  return step;
}

/// In caller mode: returns once the cache is within its capacity, or all that is left is pinned.
template <replacement_algorithm R>
[[ARCLINE_NOINLINE, ARCLINE_COLD]] void engine<R>::trim() noexcept {
  budget_.set_overdue(false);
  if (budget_.excess() != 0) entries_.destroy_retired();  // They may hold handles, as below.
  const long_job job;
  while (budget_.excess() != 0) {
    if (!evict_excess(job.batch()).rest_is_pinned) continue;
    entries_.destroy_retired();  // Those values may hold the handles.
    // All else is pinned, so each release must now trim. One more look finds earlier ones.
    budget_.set_overdue(true);
    if (evict_excess(job.batch(), true).freed == 0) return;
  }
}

/// For the release of a pin that may have been keeping the cache over its capacity.
template <replacement_algorithm R>
[[ARCLINE_NOINLINE]] void engine<R>::trim_after_release() noexcept {
  background_ ? background_->after_release() : trim();
}

/// Shrinks the index, the ghosts and the entries' memory to suit what the cache holds now.
template <replacement_algorithm R>
[[ARCLINE_NOINLINE, ARCLINE_COLD]] void engine<R>::release_memory() noexcept {
  background_ ? background_->free_entries() : free_entries();
  index_.trim([&] { return items(); });
  replacement_.trim();
  loads_.trim();
}

template <replacement_algorithm R>
[[ARCLINE_COLD]] void engine<R>::free_entries() noexcept {
  entries_.destroy_retired();
  entries_.trim();
}

template <replacement_algorithm R>
[[ARCLINE_COLD]] cache_stats engine<R>::stats() noexcept {
  cache_stats all = counted_stats(counters_);
  all.entries = budget_.entries();
  all.weight = budget_.weight();
  all.capacity = budget_.capacity();
  all.listener_errors += waiting_.errors();
  hazards_.describe(all);
  replacement_.describe(all);
  if (background_) background_->describe(all);
  return all;
}

}  // namespace arcline::detail
