#pragma once

#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstddef>
#include <optional>

#include <arcline/memory_governor/options.hpp>
#include <arcline/memory_governor/reading.hpp>
#include <arcline/memory_governor/stats.hpp>

namespace arcline::detail {

/// Decides each change, with no thread, clock or file. Both ways it aims at the middle of the dead
/// band, so that noise around either edge changes nothing more. Amounts are in the target's units,
/// and are real numbers, so that no difference wraps.
class governor_rules {
 public:
  using time_point = std::chrono::steady_clock::time_point;

  struct observation {
    time_point time;
    std::optional<memory_reading> memory;
    std::size_t capacity;
    std::size_t used;  ///< The capacity, if the target does not tell.
  };

  explicit governor_rules(const governor_options& options) noexcept : options_(&options) {}

  std::optional<capacity_change> decide(const observation& seen) noexcept {
    const auto [wanted, reason] = propose(seen);
    if (wanted == seen.capacity) return std::nullopt;
    return capacity_change{seen.time, seen.capacity, wanted, reason, seen.memory};
  }

 private:
  struct proposal {
    std::size_t capacity;
    change_reason reason;
  };

  /// A reading and the options, in the target's units.
  struct situation {
    double spare;  ///< Over the reserve; negative in a shortage.
    double reserve;
    double band;
    double step;
    double ceiling;  ///< What could be held if nothing else took any memory.
  };

  /// What has been cut and has not yet shown as available, as when an arena gives it back over some
  /// seconds. That much of a shortage is not cut for again.
  struct debt {
    [[nodiscard]] double left_at(double spare) const noexcept {
      return std::max(0.0, amount - std::max(0.0, spare - spare_at_cut));
    }

    double amount;
    double spare_at_cut;
    double best_spare;
    double worst_spare;
    time_point last_progress;
  };

  /// A partial reading may have lost the true limit, and percentages of the host's would be far too
  /// much. They are then of the last complete reading's limit, or of the most that the target
  /// holds.
  [[nodiscard]] situation assess(const memory_reading& memory) noexcept {
    const auto unit = static_cast<double>(options_->bytes_per_unit);
    const auto total = static_cast<double>(memory.total);
    if (!memory.partial) trusted_total_ = total;
    const double whole = std::min(
        total, trusted_total_.value_or(static_cast<double>(options_->max_capacity) * unit));
    const double reserve = amount_access::bytes(options_->reserve, whole);
    return {.spare = (static_cast<double>(memory.available) - reserve) / unit,
            .reserve = reserve / unit,
            .band = amount_access::bytes(options_->dead_band, whole) / unit,
            .step = std::ceil(amount_access::bytes(options_->shrink_step, whole) / unit),
            .ceiling = (total - reserve) / unit};
  }

  [[nodiscard]] std::size_t bounded(double capacity) const noexcept {
    if (capacity >= static_cast<double>(options_->max_capacity)) return options_->max_capacity;
    return std::max(options_->min_capacity, static_cast<std::size_t>(std::max(capacity, 0.0)));
  }

  static bool has_passed(std::chrono::milliseconds period, std::optional<time_point> since,
                         time_point now) noexcept {
    return !since || std::chrono::duration<double>(now - *since) >= period;
  }

  proposal propose(const observation& seen) noexcept {
    const std::size_t within =
        std::clamp(seen.capacity, options_->min_capacity, options_->max_capacity);
    if (within != seen.capacity || !seen.memory) {
      quiet_since_.reset();
      return {within, change_reason::bounds};
    }
    const situation now = assess(*seen.memory);
    review_debt(seen.time, now);
    if (now.spare <= now.band || seen.memory->partial) quiet_since_.reset();

    if (now.spare < 0) return {shrink(seen, now), change_reason::shortage};
    if (seen.capacity > bounded(now.ceiling)) return {bounded(now.ceiling), change_reason::bounds};
    const bool may_grow = now.spare > now.band && !seen.memory->partial;
    return {may_grow ? grow(seen, now) : seen.capacity, change_reason::surplus};
  }

  /// A neighbour that keeps growing hides the return of what was cut. So the wait for it ends when
  /// a quiet period brings no progress, and at once if memory sinks into the reserve's lower half.
  void review_debt(time_point time, const situation& now) noexcept {
    if (!debt_) return;
    if (now.spare > debt_->best_spare) {
      debt_->best_spare = now.spare;
      debt_->last_progress = time;
    }
    const bool is_sinking = now.spare < std::min(debt_->worst_spare, -now.reserve / 2);
    debt_->worst_spare = std::min(debt_->worst_spare, now.spare);
    if (is_sinking || has_passed(options_->quiet_period, debt_->last_progress, time)) debt_.reset();
  }

  /// Unused capacity goes at once, unpaced: giving it up evicts nothing, and filling it would make
  /// the shortage worse.
  std::size_t shrink(const observation& seen, const situation& now) noexcept {
    const double owed = debt_ ? debt_->left_at(now.spare) : 0;
    const double cut = std::min(now.step, std::ceil((now.band / 2) - now.spare - owed));
    if (cut <= 0 || !has_passed(options_->shrink_interval, last_cut_, seen.time)) {
      return seen.capacity;
    }
    last_cut_ = seen.time;
    if (!debt_ || owed == 0) debt_ = {0, 0, now.spare, now.spare, seen.time};
    debt_->amount = owed + cut;
    debt_->spare_at_cut = now.spare;
    return std::min(seen.capacity,
                    bounded(static_cast<double>(std::min(seen.capacity, seen.used)) - cut));
  }

  /// To what the leanest moment of the quiet period had memory for. The count is from what is used,
  /// since capacity that is not yet filled has already been promised the rest.
  std::size_t grow(const observation& seen, const situation& now) noexcept {
    const double room = static_cast<double>(seen.used) + now.spare - (now.band / 2);
    least_room_ = quiet_since_ ? std::min(least_room_, room) : room;
    if (!quiet_since_) quiet_since_ = seen.time;
    if (!has_passed(options_->quiet_period, quiet_since_, seen.time)) return seen.capacity;

    quiet_since_.reset();
    const bool worth_it = least_room_ >= static_cast<double>(seen.capacity) + (now.band / 2) ||
                          bounded(least_room_) == options_->max_capacity;
    return worth_it ? bounded(std::min(least_room_, now.ceiling)) : seen.capacity;
  }

  const governor_options* options_;
  std::optional<double> trusted_total_;
  std::optional<time_point> last_cut_;
  std::optional<debt> debt_;
  std::optional<time_point> quiet_since_;
  double least_room_ = 0;
};

}  // namespace arcline::detail
