#pragma once

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include <arcline/lockstat/acquisition.hpp>
#include <arcline/lockstat/registry.hpp>
#include <arcline/platform/histogram.hpp>

namespace arcline::lockstat {

/// One lock at one call site, over all threads.
struct row {
  std::string lock{};
  std::optional<std::size_t> sublist{};  ///< Empty when they are summed, or there is only one.
  bool shared = false;                   ///< Taken by `lock_shared`.
  std::string caller{};                  ///< Empty under a standard guard, like the next two.
  std::string file{};
  std::uint32_t line = 0;
  std::uint64_t acquisitions = 0;
  std::uint64_t contended = 0;     ///< Those that found it busy, even if they are waiting still.
  std::uint64_t failed_tries = 0;  ///< Also timed waits that ran out.
  latency_histogram wait{};        ///< Of the contended acquisitions.
  latency_histogram hold{};
  /// Of the holds during which others waited: how long they did, all together.
  latency_histogram caused_wait{};
};

/// Whether the locks of one multilist share a row.
enum class sublists : std::uint8_t { summed, one_by_one };

/// The figures since the last `reset`, with the most often contended first. Taken while locks are
/// in use, a row's fields may differ by the acquisitions in progress.
[[nodiscard]] inline std::vector<row> snapshot(sublists shown = sublists::summed) {
  constexpr auto relaxed = std::memory_order_relaxed;
  const auto identity = [](const row& each) {
    return std::tuple(each.lock, each.sublist, each.shared, each.caller, each.file, each.line);
  };
  std::map<decltype(identity(row{})), row> sums;
  std::set<std::string> split_locks;
  const auto add = [&](const detail::site_tally& tally) {
    row blank{.lock = tally.lock, .caller = tally.caller, .file = tally.file, .line = tally.line};
    blank.shared = tally.mode == detail::lock_mode::shared;
    if (shown == sublists::one_by_one) blank.sublist = tally.index;
    if (tally.index != 0) split_locks.insert(tally.lock);
    row& sum = sums.try_emplace(identity(blank), blank).first->second;
    sum.acquisitions += tally.acquisitions.load(relaxed);
    sum.contended += tally.contended.load(relaxed);
    sum.failed_tries += tally.failed_tries.load(relaxed);
    tally.wait.add_to(sum.wait);
    tally.hold.add_to(sum.hold);
    tally.caused_wait.add_to(sum.caused_wait);
  };
  detail::this_thread_profile().unrecorded([&] { detail::the_lock_registry().for_each(add); });

  std::vector<row> rows;
  for (auto& [key, sum] : sums) {
    const std::uint64_t events =
        sum.acquisitions + sum.contended + sum.failed_tries + sum.hold.count();
    if (!split_locks.contains(sum.lock)) sum.sublist.reset();
    if (events != 0) rows.push_back(std::move(sum));
  }
  std::ranges::sort(rows, [&](const row& one, const row& other) {
    const auto cost = [](const row& each) {
      return std::tuple(each.contended, each.wait.total, each.acquisitions);
    };
    return cost(one) != cost(other) ? cost(one) > cost(other) : identity(one) < identity(other);
  });
  return rows;
}

/// Sets every figure to zero. Locks may be in use.
inline void reset() {
  detail::this_thread_profile().unrecorded([] {
    detail::the_lock_registry().for_each([](detail::site_tally& tally) { tally.clear(); });
  });
}

}  // namespace arcline::lockstat
