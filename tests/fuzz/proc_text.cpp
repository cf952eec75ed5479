// The readers of meminfo, of memory.stat and the other cgroup files, and of the list of mounts.

#include <algorithm>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include <arcline/memory_governor/proc_text.hpp>

#include "fuzz/fuzzer.hpp"

namespace arcline::test {

void fuzz(std::string_view input) {
  // No number is invented.
  const auto is_written = [&](std::uint64_t number) {
    return input.find(std::to_string(number)) != std::string_view::npos;
  };
  if (const auto number = detail::parse_number(input)) insist(is_written(*number));
  if (const auto bytes = detail::stat_bytes(input, "inactive_file")) insist(is_written(*bytes));
  if (const auto bytes = detail::meminfo_bytes(input, "MemTotal:")) {
    insist(*bytes % 1024 == 0 && is_written(*bytes / 1024));
  }

  // The one text serves as both files. Each level lies right below the last, and never above it.
  const auto member = detail::parse_membership(input);
  if (!member) return;
  const std::vector<std::string> levels = detail::find_cgroup(input, *member).levels;
  const auto strays = [](const std::string& upper, const std::string& lower) {
    return lower.rfind('/') != upper.size() || !lower.starts_with(upper) || lower.ends_with("/..");
  };
  insist(std::ranges::adjacent_find(levels, strays) == levels.end());
}

}  // namespace arcline::test
