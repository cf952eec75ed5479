#pragma once

// A snapshot as text. Numbers are written with to_string, so no stream's locale or flags matter.

#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <map>
#include <ostream>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <arcline/lockstat/snapshot.hpp>
#include <arcline/platform/histogram.hpp>

namespace arcline {
namespace lockstat {

/// What makes a row the worst.
enum class measure : std::uint8_t {
  contention,  ///< How often it had to wait, as in illumos.
  wait,        ///< How long it waited in all. A preempted holder can put a rare wait first.
  hold,        ///< How long it held the lock in all.
  holder,      ///< How long others waited in all, while it held the lock.
};

/// For `report`.
struct report_options {
  measure by = measure::contention;
  bool histograms = false;    ///< Under each row, the times that `by` names, by powers of two.
  std::size_t max_rows = 20;  ///< 0 for all.
};

}  // namespace lockstat

namespace detail::lock_text {

inline const latency_histogram& times_of(const lockstat::row& each, lockstat::measure by) noexcept {
  if (by == lockstat::measure::holder) return each.caused_wait;
  return by == lockstat::measure::hold ? each.hold : each.wait;
}

inline std::uint64_t count_of(const lockstat::row& each, lockstat::measure by) noexcept {
  if (by == lockstat::measure::holder) return each.caused_wait.count();
  return by == lockstat::measure::hold ? each.acquisitions : each.contended;
}

/// What a row is ranked by: a count, or nanoseconds.
inline std::uint64_t rank_of(const lockstat::row& each, lockstat::measure by) noexcept {
  if (by == lockstat::measure::contention) return each.contended;
  return static_cast<std::uint64_t>(times_of(each, by).total.count());
}

inline std::string microseconds(std::uint64_t nanoseconds) {
  return std::to_string((nanoseconds + 500) / 1'000);
}

inline std::string title(lockstat::measure by, std::uint64_t total) {
  using enum lockstat::measure;
  if (by == contention) {
    return "Ranked by contended acquisitions: " + std::to_string(total) + " in all.\n";
  }
  std::string time = by == wait ? "time spent waiting" : "time spent holding";
  if (by == holder) time = "time that others waited for the holder";
  return "Ranked by " + time + ": " + microseconds(total) + " us in all.\n";
}

/// A name must not break a line, drive a terminal, or split a folded stack.
inline std::string plain(std::string text) {
  const auto is_special = [](unsigned char each) {
    return each < ' ' || each == 0x7f || each == ';';
  };
  std::ranges::replace_if(text, is_special, '?');
  return text;
}

inline std::string lock_of(const lockstat::row& each) {
  return plain(each.lock) + (each.sublist ? '[' + std::to_string(*each.sublist) + ']' : "") +
         (each.shared ? " (shared)" : "");
}

inline std::string caller_of(const lockstat::row& each) {
  if (each.caller.empty()) return "-";
  const std::string file = each.file.substr(each.file.find_last_of("/\\") + 1);
  return plain(each.caller + " (" + file + ':' + std::to_string(each.line) + ')');
}

inline std::string right(std::string text, std::size_t width) {
  return text.insert(0, width - std::min(width, text.size()), ' ');
}

inline std::string left(std::string text, std::size_t width) {
  return text.append(width - std::min(width, text.size()), ' ');
}

inline std::string percent(std::uint64_t part, std::uint64_t whole) {
  const double share = whole == 0 ? 0 : static_cast<double>(part) / static_cast<double>(whole);
  return right(std::to_string(std::lround(100 * share)) + '%', 5);
}

inline std::string histogram(const latency_histogram& times) {
  constexpr std::size_t width = 30;
  const std::uint64_t samples = times.count();
  std::string text = "      nsec ------ Time Distribution ------ count\n";
  std::uint64_t seen = 0;
  for (std::size_t bucket = 0; seen < samples; ++bucket) {
    const std::uint64_t count = times.buckets[bucket];
    seen += count;
    if (seen == 0) continue;
    const std::string bar(static_cast<std::size_t>(width * count / samples), '@');
    text += right(std::to_string(std::uint64_t{1} << bucket), 10) + " |" + left(bar, width + 1) +
            std::to_string(count) + '\n';
  }
  return text + '\n';
}

inline std::string summary(std::span<const lockstat::row> rows) {
  lockstat::row sum;
  for (const lockstat::row& each : rows) {
    sum.acquisitions += each.acquisitions;
    sum.contended += each.contended;
    sum.failed_tries += each.failed_tries;
    sum.wait.total += each.wait.total;
  }
  const auto waited = std::chrono::round<std::chrono::microseconds>(sum.wait.total);
  return std::to_string(sum.contended) + " of " + std::to_string(sum.acquisitions) +
         " acquisitions were contended, and waited " + std::to_string(waited.count()) + " us." +
         (sum.failed_tries == 0 ? "" : " Failed tries: " + std::to_string(sum.failed_tries) + '.') +
         '\n';
}

inline std::string table(std::vector<lockstat::row> rows, const lockstat::report_options& options) {
  const lockstat::measure by = options.by;
  std::erase_if(rows, [&](const lockstat::row& each) { return count_of(each, by) == 0; });
  if (rows.empty()) return {};
  const bool is_by_time = by != lockstat::measure::contention;
  if (is_by_time) {
    std::ranges::sort(rows, std::ranges::greater{},
                      [&](const lockstat::row& each) { return rank_of(each, by); });
  }
  std::uint64_t total = 0;
  for (const lockstat::row& each : rows) total += rank_of(each, by);
  const std::size_t all = rows.size();
  if (options.max_rows != 0) rows.resize(std::min(all, options.max_rows));
  std::size_t lock_width = std::string_view("Lock").size();
  for (const lockstat::row& each : rows) lock_width = std::max(lock_width, lock_of(each).size());

  std::string text = '\n' + title(by, total) +
                     (is_by_time ? "  Total us indv cuml      Count" : "     Count indv cuml") +
                     "       nsec " + left("Lock", lock_width) + " Caller\n";
  std::uint64_t so_far = 0;
  for (const lockstat::row& each : rows) {
    const latency_histogram& times = times_of(each, by);
    const std::uint64_t rank = rank_of(each, by);
    const std::string count = right(std::to_string(count_of(each, by)), 10);
    const auto mean =
        static_cast<std::uint64_t>(times.total.count()) / std::max<std::uint64_t>(times.count(), 1);
    so_far += rank;
    text += is_by_time ? right(microseconds(rank), 10) : count;
    text += percent(rank, total) + percent(so_far, total) + (is_by_time ? ' ' + count : "");
    text += ' ' + right(std::to_string(mean), 10) + ' ' + left(lock_of(each), lock_width) + ' ' +
            caller_of(each) + '\n';
    if (options.histograms) text += histogram(times);
  }
  if (rows.size() < all) text += "and " + std::to_string(all - rows.size()) + " more\n";
  return text;
}

}  // namespace detail::lock_text

namespace lockstat {

/// Prints the table of illumos's lockstat, worst first. The first column is what the rows are
/// ranked by, indv and cuml are shares of that, and nsec is the mean time.
inline void report(std::ostream& out, const report_options& options = {},
                   const std::vector<row>& rows = snapshot()) {
  out << detail::lock_text::summary(rows) + detail::lock_text::table(rows, options);
}

/// Writes "lock;caller nanoseconds" lines, of the times that `by` names, for flame-graph tools.
inline void write_folded(std::ostream& out, measure by = measure::wait,
                         const std::vector<row>& rows = snapshot()) {
  namespace text = detail::lock_text;
  std::map<std::string, std::chrono::nanoseconds> stacks;
  for (const row& each : rows) {
    const std::string caller = each.caller.empty() ? "" : ';' + text::plain(each.caller);
    stacks[text::lock_of(each) + caller] += text::times_of(each, by).total;
  }
  for (const auto& [stack, time] : stacks) {
    if (time.count() != 0) out << stack + ' ' + std::to_string(time.count()) + '\n';
  }
}

}  // namespace lockstat
}  // namespace arcline
