#pragma once

// Any component's statistics as Linux kstat or Prometheus text. See docs/metrics.md.

#include <arcline/platform/standard.hpp>

#include <algorithm>
#include <chrono>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <iterator>
#include <ranges>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include <arcline/metrics/escape.hpp>
#include <arcline/platform/errors.hpp>
#include <arcline/platform/metric.hpp>

namespace arcline {

namespace detail {

inline std::string full_name(const metric& named) {
  return std::string(named.group).append(named.group.empty() ? "" : "_").append(named.name);
}

/// Prometheus wants times in seconds.
inline std::string prometheus_value(const metric& measured) {
  if (measured.type != metric::elapsed) return std::to_string(measured.value);
  constexpr std::uint64_t second = 1'000'000'000;
  return std::to_string(measured.value / second) + '.' +
         std::to_string(second + (measured.value % second)).substr(1);
}

/// What a component's `stats()` returns.
template <class Stats>
concept statistics = requires(const Stats& stats) {
  { metrics_of<Stats>::subject } -> std::convertible_to<std::string_view>;
  { metrics_of<Stats>::list(stats) } -> std::ranges::sized_range;
};

}  // namespace detail

/// In the layout of /proc/spl/kstat/zfs/arcstats.
template <detail::statistics Stats>
[[nodiscard]] std::string to_kstat(const Stats& stats) {
  constexpr std::size_t bytes_per_row = 272;  // Of the kernel's own record.
  const auto metrics = detail::metrics_of<Stats>::list(stats);
  const std::chrono::nanoseconds now = std::chrono::steady_clock::now().time_since_epoch();

  std::string text = "0 1 0x01 " + std::to_string(std::size(metrics)) + ' ' +
                     std::to_string(std::size(metrics) * bytes_per_row) + " 0 " +
                     std::to_string(now.count()) + '\n';
  const auto add_row = [&](std::string name, std::string_view type, std::string_view data) {
    name.resize(std::max<std::size_t>(name.size(), 31), ' ');
    text.append(name).append(1, ' ').append(type).append(1, ' ').append(data) += '\n';
  };
  add_row("name", "type", "data");
  for (const detail::metric& each : metrics) {
    const char* const unit = each.type == detail::metric::elapsed ? "_ns" : "";
    add_row(detail::full_name(each) + unit, "4   ", std::to_string(each.value));
  }
  return text;
}

/// One page for a Prometheus scrape. The format allows each metric's header only once, so the
/// pages of two caches cannot be joined: add both to one.
class prometheus_page {
 public:
  /// `name` tells this instance from others of its kind. It may be any text. The same name twice
  /// for one kind throws `std::invalid_argument`.
  template <detail::statistics Stats>
  prometheus_page& add(const Stats& stats, std::string_view name) {
    const std::string subject(detail::metrics_of<Stats>::subject);
    const std::string label = '{' + subject + "=\"" + detail::escape_label(name) + "\"}";
    detail::require(labels_.insert(label).second, "name is already on the page: " + label);

    for (const detail::metric& each : detail::metrics_of<Stats>::list(stats)) {
      const bool counter = each.type != detail::metric::gauge;
      const char* const unit = each.type == detail::metric::elapsed ? "_seconds" : "";
      const std::string full =
          "arcline_" + subject + '_' + detail::full_name(each) + unit + (counter ? "_total" : "");
      auto found = std::ranges::find(families_, full, &family::name);
      if (found == families_.end()) {
        found = families_.insert(found, {full, header(full, each.help, counter)});
      }
      found->text.append(full).append(label).append(1, ' ').append(
          detail::prometheus_value(each)) += '\n';
    }
    return *this;
  }

  /// All that has been added, with each metric's header once.
  [[nodiscard]] std::string text() const {
    std::string all;
    for (const family& each : families_) all += each.text;
    return all;
  }

 private:
  struct family {
    std::string name;
    std::string text;
  };

  static std::string header(const std::string& name, std::string_view help, bool counter) {
    return "# HELP " + name + ' ' + std::string(help) + "\n# TYPE " + name +
           (counter ? " counter\n" : " gauge\n");
  }

  std::vector<family> families_;
  std::set<std::string> labels_;
};

/// A whole page for one instance. For several of one kind, use a `prometheus_page`.
template <detail::statistics Stats>
[[nodiscard]] std::string to_prometheus(const Stats& stats, std::string_view name) {
  return prometheus_page().add(stats, name).text();
}

}  // namespace arcline
