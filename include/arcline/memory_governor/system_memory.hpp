#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include <arcline/memory_governor/proc_text.hpp>
#include <arcline/memory_governor/reading.hpp>
#include <arcline/platform/small_file.hpp>

namespace arcline {

/// Reads the tightest of `MemAvailable` and the limits of the process's cgroup and its visible
/// ancestors. One object is for one thread at a time.
class system_memory {
 public:
  /// `root` stands in front of every path, such as /proc/meminfo.
  explicit system_memory(std::string root = "") : root_(std::move(root)) {}

  /// Empty if not even one limit could be read.
  std::optional<memory_reading> operator()() {
    memory_reading least{.total = unlimited, .available = unlimited};
    const std::string meminfo = read("/proc/meminfo").text;
    tighten(least, memory_limit::host, plausible(detail::meminfo_bytes(meminfo, "MemTotal:")),
            detail::meminfo_bytes(meminfo, "MemAvailable:"));
    // No limit above the host's memory can bind, and v1 writes "no limit" as such a number.
    const std::uint64_t host = std::min(least.total, std::uint64_t{1} << 62U);

    least.partial |= !locate_cgroup();
    for (const std::string& level : group_.levels) read_level(least, level, host);
    if (least.total == unlimited) return std::nullopt;
    return least;
  }

 private:
  using bytes = std::optional<std::uint64_t>;

  static constexpr std::uint64_t unlimited = UINT64_MAX;
  static constexpr std::size_t max_file_size = std::size_t{16} << 20U;

  /// The kernel's own limit. Each level's path is made in full, so a longer one could cost
  /// gigabytes.
  static constexpr std::size_t max_cgroup_path = 4096;

  /// No process runs in less than a page.
  static bytes plausible(bytes limit) noexcept {
    return limit.value_or(0) >= 4096 ? limit : std::nullopt;
  }

  static std::uint64_t minus(std::uint64_t whole, std::uint64_t part) noexcept {
    return whole - std::min(whole, part);
  }

  static void tighten(memory_reading& least, memory_limit kind, bytes limit, bytes left) noexcept {
    least.partial |= !limit || !left;
    least.total = std::min(least.total, limit.value_or(unlimited));
    const std::uint64_t most = std::min(limit.value_or(unlimited), left.value_or(unlimited));
    if (most >= least.available) return;
    least.available = most;
    least.tightest = kind;
  }

  [[nodiscard]] detail::small_file read(const std::string& path) const {
    return detail::read_small_file(root_ + path, max_file_size);
  }

  /// The list of mounts can be long, so it is read again only when the process has moved. False
  /// if the group cannot be found, or if there is a file that cannot be understood; the levels are
  /// then the last ones known.
  bool locate_cgroup() {
    detail::small_file membership = read("/proc/self/cgroup");
    if (membership.status == detail::small_file::missing) return group_.levels.empty();
    if (membership.text == membership_ && !group_.levels.empty()) return group_.is_found;
    const auto member = detail::parse_membership(membership.text);
    if (!member) return membership.text.find(":/") != std::string::npos;
    if (member->path.size() > max_cgroup_path) return false;

    const detail::small_file mounts = read("/proc/self/mountinfo");
    if (mounts.text.find(" - ") == std::string::npos) return false;
    group_ = detail::find_cgroup(mounts.text, *member);
    version_ = member->version;
    membership_ = std::move(membership.text);
    return group_.is_found;
  }

  /// A missing file is no limit: the root has none, nor has a group without the controller.
  [[nodiscard]] bytes read_limit(const std::string& path) const {
    const detail::small_file file = read(path);
    std::string_view text = file.text;
    if (file.status == detail::small_file::missing || detail::take_word(text) == "max") {
      return unlimited;
    }
    return plausible(detail::parse_number(file.text));
  }

  void read_level(memory_reading& least, const std::string& level, std::uint64_t host) const {
    const bool v2 = version_ == memory_limit::cgroup_v2;
    std::optional<std::string> stat;
    const auto from_stat = [&](std::string_view key) {
      if (!stat) stat = read(level + "/memory.stat").text;
      return detail::stat_bytes(*stat, key);
    };

    const bytes hard = read_limit(level + (v2 ? "/memory.max" : "/memory.limit_in_bytes"));
    bytes other = unlimited;
    if (v2) {
      other = read_limit(level + "/memory.high");
    } else if (&level == &group_.levels.front()) {  // v1 tells of ancestors that are out of sight.
      other = plausible(from_stat("hierarchical_memory_limit")).value_or(unlimited);
    }
    least.partial |= !hard || !other;
    const std::uint64_t limit = std::min(hard.value_or(unlimited), other.value_or(unlimited));
    if (limit >= host) return;

    // Usage counts file pages, inodes and directory entries that the kernel would drop at once.
    // Taken alone, it would show a shortage in any group that reads files. v1 does not tell how
    // much of its kernel memory can be dropped.
    const bytes usage = detail::parse_number(
        read(level + (v2 ? "/memory.current" : "/memory.usage_in_bytes")).text);
    const bytes inactive = from_stat(v2 ? "inactive_file" : "total_inactive_file");
    const std::uint64_t slab = v2 ? from_stat("slab_reclaimable").value_or(0) : 0;
    bytes left;
    if (usage && inactive) left = minus(limit, minus(minus(*usage, *inactive), slab));
    tighten(least, version_, limit, left);
  }

  std::string root_;
  std::string membership_;  ///< The text that `group_` was found from.
  detail::cgroup_place group_;
  memory_limit version_ = memory_limit::cgroup_v2;
};

}  // namespace arcline
