#pragma once

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <new>
#include <optional>

#include <arcline/cache/entry/entry.hpp>
#include <arcline/cache/expiry/clock.hpp>
#include <arcline/cache/expiry/timer_wheel.hpp>
#include <arcline/cache/options.hpp>
#include <arcline/platform/compiler.hpp>

namespace arcline::detail {

/// How long after its write a value expires, and how long after it a reload falls due.
struct lifetimes {
  time_span expiry = never;
  time_span freshness = never;
};

/// When each entry expires and is to be refreshed. The times lie in front of the entry and its
/// weight, and only those that the options call for:
///
///   [refresh time] [write's deadline, if reads move the timer's] timer [cost] [weight] entry
///
/// Reads push a deadline back with no lock. So whoever finds it passed sets it to 0 by an exchange,
/// and then no read that was delayed can revive the entry. The atomics are relaxed: each decides by
/// its own value, and orders nothing else.
template <cache_node Node>
class deadlines {
  static constexpr auto relaxed = std::memory_order_relaxed;

 public:
  /// `prefix` is the bytes that an entry already has in front.
  deadlines(const expiry_options& options, std::size_t prefix) noexcept
      : after_access_(span_or_never(options.after_access)),
        timer_offset_(round_up(prefix, alignof(timer)) + sizeof(timer)),
        has_write_deadline_(options.after_write || options.has_lifetime),
        has_both_deadlines_(has_write_deadline_ && after_access_ != never),
        refreshes_(options.refresh_after || options.has_freshness),
        defaults_{span_or_never(options.after_write), span_or_never(options.refresh_after)} {}

  /// All the bytes in front of an entry.
  [[nodiscard]] std::size_t prefix() const noexcept {
    return timer_offset_ +
           (sizeof(instant) * ((has_both_deadlines_ ? 1U : 0U) + (refreshes_ ? 1U : 0U)));
  }

  [[nodiscard]] bool has_write_deadline() const noexcept { return has_write_deadline_; }
  [[nodiscard]] lifetimes defaults() const noexcept { return defaults_; }

  /// For an entry that no other thread has seen.
  void start(Node& fresh, lifetimes given, instant now) const noexcept {
    const instant by_write = later_by(now, given.expiry);
    auto* const made = ::new (before(fresh, timer_offset_)) timer;
    made->deadline.store(std::min(by_write, later_by(now, after_access_)), relaxed);
    if (has_both_deadlines_) ::new (before(fresh, limit_offset())) instant(by_write);
    if (!refreshes_) return;
    ::new (before(fresh, prefix())) std::atomic<instant>(later_by(now, given.freshness));
  }

  [[nodiscard]] instant deadline_of(const Node& entry) const noexcept {
    return timer_of(entry).deadline.load(relaxed);
  }

  /// Once it has been true, it stays so.
  [[nodiscard]] bool is_expired(const Node& entry, instant now) const noexcept {
    for (instant known = deadline_of(entry); known <= now;) {
      if (after_access_ == never || known == 0 ||
          timer_of(entry).deadline.compare_exchange_weak(known, 0, relaxed)) {
        return true;
      }
    }
    return false;
  }

  /// For a read at `now`. It writes only if that gains a 32nd of the lifetime, or all that is left
  /// to gain, so the line of a hot entry stays in every reader's cache.
  [[ARCLINE_ALWAYS_INLINE]] void extend(const Node& entry, instant now) const noexcept {
    if (after_access_ == never) return;
    const instant limit = has_both_deadlines_ ? field<instant>(entry, limit_offset()) : never;
    // Not `never`, which would say that it has no timer.
    const instant wanted = std::min({limit, later_by(now, after_access_), never - 1});
    const time_span least_gain = wanted == limit ? 0 : after_access_ / 32;
    for (instant known = deadline_of(entry); known > now && later_by(known, least_gain) < wanted;) {
      if (timer_of(entry).deadline.compare_exchange_weak(known, wanted, relaxed)) return;
    }
  }

  /// Whatever `expire_after_access` says.
  [[nodiscard]] time_span write_lifetime_left(const Node& entry, instant now) const noexcept {
    if (!has_write_deadline_) return never;
    const instant end =
        has_both_deadlines_ ? field<instant>(entry, limit_offset()) : deadline_of(entry);
    return end == never ? never : std::max(end, now) - now;
  }

  [[nodiscard]] instant refresh_time_of(const Node& entry) const noexcept {
    return refreshes_ ? field<std::atomic<instant>>(entry, prefix()).load(relaxed) : never;
  }

  /// While a reload is under way.
  void suspend_refresh(const Node& entry) const noexcept { set_refresh_time(entry, never); }

  /// After a reload that has left the entry in place.
  void postpone_refresh(const Node& entry, instant now) const noexcept {
    const time_span delay = defaults_.freshness == never ? retry_delay : defaults_.freshness;
    set_refresh_time(entry, later_by(now, delay));
  }

 protected:
  [[nodiscard]] timer& timer_of(const Node& entry) const noexcept {
    return field<timer>(entry, timer_offset_);
  }
  [[nodiscard]] Node& entry_of(timer& own) const noexcept {
    return *std::launder(
        reinterpret_cast<Node*>(reinterpret_cast<std::byte*>(&own) + timer_offset_));
  }

 private:
  /// For a cache with `freshness` alone.
  static constexpr time_span retry_delay = span_of(std::chrono::seconds(1));

  static time_span span_or_never(std::optional<cache_duration> option) noexcept {
    return option ? span_of(*option) : never;
  }

  static std::byte* before(const Node& entry, std::size_t offset) noexcept {
    return reinterpret_cast<std::byte*>(const_cast<Node*>(&entry)) - offset;
  }

  template <class Field>
  static Field& field(const Node& entry, std::size_t offset) noexcept {
    return *std::launder(reinterpret_cast<Field*>(before(entry, offset)));
  }

  [[nodiscard]] std::size_t limit_offset() const noexcept {
    return timer_offset_ + sizeof(instant);
  }

  void set_refresh_time(const Node& entry, instant time) const noexcept {
    if (refreshes_) field<std::atomic<instant>>(entry, prefix()).store(time, relaxed);
  }

  time_span after_access_;
  std::size_t timer_offset_;
  bool has_write_deadline_;
  bool has_both_deadlines_;
  bool refreshes_;
  lifetimes defaults_;
};

}  // namespace arcline::detail
