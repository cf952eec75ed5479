#pragma once

#include <algorithm>
#include <concepts>
#include <cstddef>
#include <optional>

#include <arcline/vdev_queue/io.hpp>
#include <arcline/vdev_queue/options.hpp>

namespace arcline::detail {

/// Chooses the class that goes next, by OpenZFS's rules. It knows only counts.
class class_picker {
 public:
  explicit class_picker(const vdev_options& options) noexcept
      : limits_(limits_by_class(options)),
        max_active_(options.max_active),
        scrub_credit_(options.scrub_credit),
        scrub_delay_(options.scrub_delay),
        has_latency_goal_(options.latency_goal.count() != 0) {}

  /// First a class that is under its minimum, in rotation; then the most urgent that is under its
  /// maximum. `async_writes` is that class's maximum for now.
  [[nodiscard]] std::optional<io_class> pick(std::predicate<io_class> auto is_ready,
                                             std::size_t async_writes) const noexcept {
    if (total_ >= max_active_) return std::nullopt;
    const auto is_due = [&](io_class kind) {
      return is_ready(kind) && active_[kind] < least(kind);
    };
    if (const std::optional<io_class> due = first_after(last_, is_due)) {
      if (!has_latency_goal_ || !is_background(*due)) return due;
      // The window may have room for only one, and each sync request starts the rotation afresh.
      return first_after(last_background_,
                         [&](io_class kind) { return is_background(kind) && is_due(kind); });
    }
    for (const io_class kind : io_classes) {
      const std::size_t limit = kind == io_class::async_write ? async_writes : most(kind);
      if (is_ready(kind) && active_[kind] < limit) return kind;
    }
    return std::nullopt;
  }

  // A disk prefers scrub's sequential reads, and would starve the rest if it were kept supplied
  // with them. So beside other I/O, scrub spends credit, which only that I/O's progress renews.

  void issued(io_class kind) noexcept {
    if (kind != io_class::scrub) {
      if (interactive() == 0) credit_ = 1;
    } else if (interactive() > 0) {
      --credit_;
    }
    ++active_[kind];
    ++total_;
    last_ = kind;
    if (is_background(kind)) last_background_ = kind;
  }

  void completed(io_class kind) noexcept {
    --active_[kind];
    --total_;
    if (kind != io_class::scrub) {
      credit_ = interactive() == 0 ? 0 : scrub_credit_;
    } else if (interactive() == 0) {
      ++credit_;
    }
  }

  [[nodiscard]] std::size_t active(io_class kind) const noexcept { return active_[kind]; }
  /// How many more may be in flight, of all classes together.
  [[nodiscard]] std::size_t room() const noexcept { return max_active_ - total_; }
  [[nodiscard]] io_class_limits limits(io_class kind) const noexcept { return limits_[kind]; }

 private:
  static std::optional<io_class> first_after(io_class last,
                                             std::predicate<io_class> auto accept) noexcept {
    for (std::size_t step = 1; step <= io_classes.size(); ++step) {
      const io_class kind = io_classes[(static_cast<std::size_t>(last) + step) % io_classes.size()];
      if (accept(kind)) return kind;
    }
    return std::nullopt;
  }

  [[nodiscard]] std::size_t interactive() const noexcept {
    return total_ - active_[io_class::scrub];
  }

  [[nodiscard]] std::size_t least(io_class kind) const noexcept {
    const bool on_credit = kind == io_class::scrub && interactive() > 0;
    return on_credit ? std::min(credit_, limits_[kind].min_active) : limits_[kind].min_active;
  }

  [[nodiscard]] std::size_t most(io_class kind) const noexcept {
    const bool held_low = kind == io_class::scrub && (interactive() > 0 || credit_ < scrub_delay_);
    return held_low ? least(kind) : limits_[kind].max_active;
  }

  per_class<io_class_limits> limits_;
  std::size_t max_active_;
  std::size_t scrub_credit_;
  std::size_t scrub_delay_;
  bool has_latency_goal_;
  per_class<std::size_t> active_{};
  std::size_t total_ = 0;
  std::size_t credit_ = 0;
  io_class last_ = io_classes.back();
  io_class last_background_ = io_classes.back();
};

}  // namespace arcline::detail
