// All that only a cache with deadlines does. An expired entry stays in the index until its timer is
// reached, so every call that meets an entry looks at its deadline first.
#pragma once

#include <algorithm>
#include <chrono>
#include <cstddef>

#include <arcline/cache/engine/engine.hpp>
#include <arcline/cache/engine/long_job.hpp>
#include <arcline/cache/engine/put.hpp>
#include <arcline/platform/compiler.hpp>

namespace arcline::detail {

/// What a call does for the timers in passing.
inline constexpr expiry_goal routine_expiry{.entries = 32, .early_timers = 32};

/// A listener that puts back what expires frees no room, so in the end one of its writes must
/// evict.
inline constexpr unsigned most_nested_expiries = 8;

/// For a lookup that has found an entry. For a load, one that is due a refresh will not do either.
template <replacement_algorithm R>
template <on_miss Miss>
[[ARCLINE_ALWAYS_INLINE]] inline bool engine<R>::may_serve(const node& found) noexcept {
  const deadlines<node>& times = *expiry_;
  const instant refresh = Miss == on_miss::load ? times.refresh_time_of(found) : never;
  const instant event = std::min(times.deadline_of(found), refresh);
  const instant now = clock_.now_beside(event);
  if (now >= event) [[unlikely]] {
    // Another read may have moved the deadline meanwhile.
    if (now >= refresh || times.is_expired(found, now)) return false;
  }
  if constexpr (Miss != on_miss::nothing) times.extend(found, now);
  return true;
}

/// `unfit` is such an entry; or it is empty, and then the miss has been counted.
template <replacement_algorithm R>
[[ARCLINE_NOINLINE]] void engine<R>::end_expiring_miss(pin unfit, on_miss kind) noexcept {
  if (unfit) {
    const hash_bits hash = unfit.entry->hash;
    release(unfit, pin_purpose::look);
    if (kind == on_miss::count) record_miss(hash);
  }
  if (kind == on_miss::count) expire_some();
}

template <replacement_algorithm R>
[[ARCLINE_NOINLINE]] std::chrono::nanoseconds engine<R>::time_left(
    const node& pinned) const noexcept {
  constexpr auto most = std::chrono::nanoseconds::max();
  if (!expiry_ || expiry_->deadline_of(pinned) == never) return most;
  const instant now = clock_.now();
  if (expiry_->is_expired(pinned, now)) return {};
  const time_span left = std::max(expiry_->deadline_of(pinned), now) - now;
  return std::chrono::nanoseconds(std::min<time_span>(left, most.count()));
}

template <replacement_algorithm R>
std::chrono::nanoseconds engine<R>::write_time_left(const node& pinned) const noexcept {
  const time_span left = expiry_ ? expiry_->write_lifetime_left(pinned, clock_.now()) : never;
  return std::chrono::nanoseconds(
      std::min<time_span>(left, std::chrono::nanoseconds::max().count()));
}

/// Precedes `put`. Expired entries make room before any live one does, unless so many timers are
/// early that the write would take over a millisecond to find them.
template <replacement_algorithm R>
[[ARCLINE_NOINLINE]] void engine<R>::begin_expiring_write(node& fresh, write& done,
                                                          lifetimes given) noexcept {
  done.now = clock_.now();
  done.fresh = &fresh;
  if (done.keeps_deadline)
    given.expiry = expiry_->write_lifetime_left(*done.expected.entry(), done.now);
  expiry_->start(fresh, given, done.now);
  if (expiry_->deadline_of(fresh) <= timer_wheel::end_of_tick(done.now)) done.forgo();
  if (expiry_->next_event() > done.now) return;

  if (long_job::depth() == 0) collect_expired(done, routine_expiry);
  const std::size_t weight = fresh.weight();
  const std::size_t capacity = budget_.capacity();
  const bool lacks_room =
      !done.is_forgone && weight <= capacity && budget_.weight() > capacity - weight;
  if (lacks_room && long_job::depth() < most_nested_expiries) {
    collect_expired(done, {.weight = weight, .early_timers = 16'384});
  }
  if (done.entries != 0) resize(done);
}

/// Moves expired entries into a change. False if they ran out before the goal was reached.
template <replacement_algorithm R>
[[ARCLINE_NOINLINE]] bool engine<R>::collect_expired(change& done, expiry_goal aim) noexcept {
  for (; aim.entries > 0 && done.reserved < aim.weight; --aim.entries) {
    const auto due = expiry_->take_expired(done.now, aim.early_timers);
    if (!due) return aim.early_timers == 0;
    chain locked = index_.lock(due.hash);
    const position at =
        locked.find(due.hash, [&](item each) { return each.entry() == due.address; });
    // Another entry may have come to the same address.
    if (at && expiry_->is_expired(*due.address, due.judged_at)) {
      remove(done, locked, at, removal_cause::expired);
    }
  }
  return true;
}

/// The same, as a change of its own.
template <replacement_algorithm R>
[[ARCLINE_NOINLINE]] bool engine<R>::expire(instant now, expiry_goal aim) noexcept {
  change done;
  done.now = now;
  const bool has_more = collect_expired(done, aim);
  finish_slowly(done, true);
  return has_more;
}

/// For calls that write nothing. Those that the listener makes are left out, or they would nest.
template <replacement_algorithm R>
[[ARCLINE_NOINLINE]] void engine<R>::expire_some() noexcept {
  const instant next = expiry_->next_event();
  if (next == never || long_job::depth() != 0) return;
  if (const instant now = clock_.now_beside(next); now >= next) expire(now, routine_expiry);
}

template <replacement_algorithm R>
[[ARCLINE_NOINLINE]] void engine<R>::expire_all() noexcept {
  if (!expiry_) return;
  const instant now = clock_.now();
  const long_job job;
  while (expire(now, {.entries = job.batch()})) {
  }
}

/// One turn of the reclaim thread. It returns when the next is due.
template <replacement_algorithm R>
deadline engine<R>::expire_on_time() noexcept {
  if (!expiry_ || expiry_->next_event() == never) return std::nullopt;
  expire(clock_.now(), {.entries = 256, .early_timers = 256});
  return clock_.alarm_for(expiry_->next_event());
}

/// For a change that is complete. An entry that had expired leaves for that cause, whichever call
/// has removed it; but one that was counted as evicted stays so.
template <replacement_algorithm R>
[[ARCLINE_NOINLINE]] void engine<R>::update_timers(change& done) noexcept {
  if (done.added_weight != 0 && expiry_->start_timer(*done.fresh, done.now) && background_) {
    background_->after_earlier_deadline();
  }
  for (node* each = done.removed.front(); each != nullptr; each = done.removed.next(*each)) {
    expiry_->stop_timer(*each);
    if (each->cause() != removal_cause::evicted && expiry_->is_expired(*each, done.now)) {
      each->set_cause(removal_cause::expired);
    }
    if (each->cause() == removal_cause::expired) counters_.add(cache_event::expiration);
  }
}

}  // namespace arcline::detail
