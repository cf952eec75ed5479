#pragma once

// The text of /proc and of cgroup files. Nothing here touches a file.

#include <algorithm>
#include <charconv>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <system_error>
#include <vector>

#include <arcline/memory_governor/reading.hpp>

namespace arcline::detail {

/// Removes and returns the next piece of `text` that lies between any of the separators.
constexpr std::string_view take_piece(std::string_view& text,
                                      std::string_view separators) noexcept {
  text.remove_prefix(std::min(text.find_first_not_of(separators), text.size()));
  const std::string_view piece = text.substr(0, text.find_first_of(separators));
  text.remove_prefix(piece.size());
  return piece;
}
constexpr std::string_view take_line(std::string_view& text) noexcept {
  return take_piece(text, "\r\n");
}
constexpr std::string_view take_word(std::string_view& text) noexcept {
  return take_piece(text, " \t\r\n");
}

constexpr bool has_piece(std::string_view text, std::string_view separators,
                         std::string_view wanted) noexcept {
  while (!text.empty()) {
    if (take_piece(text, separators) == wanted) return true;
  }
  return false;
}

/// For text that is one number and nothing else.
inline std::optional<std::uint64_t> parse_number(std::string_view text) noexcept {
  const std::string_view word = take_word(text);
  std::uint64_t number = 0;
  const auto [end, error] = std::from_chars(word.data(), word.data() + word.size(), number);
  const bool whole = error == std::errc{} && end == word.data() + word.size();
  return whole && take_word(text).empty() ? std::optional(number) : std::nullopt;
}

/// The rest of the line whose first word is `key`.
constexpr std::optional<std::string_view> find_field(std::string_view text,
                                                     std::string_view key) noexcept {
  while (!text.empty()) {
    if (std::string_view line = take_line(text); take_word(line) == key) return line;
  }
  return std::nullopt;
}

/// From memory.stat.
inline std::optional<std::uint64_t> stat_bytes(std::string_view text,
                                               std::string_view key) noexcept {
  return parse_number(find_field(text, key).value_or(""));
}

/// From /proc/meminfo. A line that has lost its unit may have lost digits too.
inline std::optional<std::uint64_t> meminfo_bytes(std::string_view text,
                                                  std::string_view key) noexcept {
  std::string_view field = find_field(text, key).value_or("");
  const std::optional<std::uint64_t> kilobytes = parse_number(take_word(field));
  if (!kilobytes || *kilobytes > UINT64_MAX / 1024 || take_word(field) != "kB") return std::nullopt;
  return *kilobytes * 1024;
}

struct cgroup_membership {
  memory_limit version;
  std::string path;
};

/// From /proc/self/cgroup. A hybrid host lists both versions, and memory is then v1's if it is
/// named there.
inline std::optional<cgroup_membership> parse_membership(std::string_view text) {
  std::optional<cgroup_membership> unified;
  while (!text.empty()) {
    const std::string_view line = take_line(text);
    const std::size_t first = line.find(':');
    const std::size_t second = line.find(':', first + 1);
    if (second == std::string_view::npos) continue;
    const std::string path(line.substr(second + 1));
    if (has_piece(line.substr(first + 1, second - first - 1), ",", "memory")) {
      return cgroup_membership{memory_limit::cgroup_v1, path};
    }
    if (line.starts_with("0::")) unified = {memory_limit::cgroup_v2, path};
  }
  return unified;
}

/// In mountinfo, a space, tab, newline or backslash in a path is a backslash and three octal
/// digits.
inline std::string unescape_path(std::string_view text) {
  std::string path;
  while (!text.empty()) {
    unsigned char code = 0;
    const bool escaped = text.size() >= 4 && text.front() == '\\' &&
                         std::from_chars(&text[1], &text[3] + 1, code, 8).ptr == &text[3] + 1;
    path += escaped ? static_cast<char>(code) : text.front();
    text.remove_prefix(escaped ? 4 : 1);
  }
  return path;
}

struct cgroup_place {
  /// The directories from a mount of the hierarchy down to the process's own group. If that is out
  /// of sight, just the mount; and none if the hierarchy is not mounted.
  std::vector<std::string> levels;
  bool is_found = false;
};

/// A container's mount may itself be a group some way down, which then stands in for a group that
/// is out of sight. The root does not, nor a mount from outside the cgroup namespace: the kernel
/// gives its root as "/../..", and hides the names that lead back down.
inline cgroup_place find_cgroup(std::string_view mountinfo, const cgroup_membership& member) {
  cgroup_place stand_in{{}, member.path == "/"};  // With no mount, nothing shows a group in use.
  std::vector<std::string> best;
  while (!mountinfo.empty()) {
    std::string_view line = take_line(mountinfo);
    const std::size_t dash = line.find(" - ");
    if (dash == std::string_view::npos) continue;
    std::string_view described = line.substr(dash + 3);
    const std::string_view type = take_word(described);
    const bool wanted = member.version == memory_limit::cgroup_v2
                            ? type == "cgroup2"
                            : type == "cgroup" && has_piece(described, ", ", "memory");
    if (!wanted) continue;

    for (int skipped = 0; skipped < 3; ++skipped) take_word(line);
    std::string root = unescape_path(take_word(line));
    if (!root.ends_with('/')) root += '/';
    std::vector<std::string> levels{unescape_path(take_word(line))};
    const std::string own = member.path + '/';
    if (!own.starts_with(root) || has_piece(own.substr(root.size()), "/", "..")) {
      const bool is_container = root != "/" && !root.starts_with("/../");
      if (is_container || stand_in.levels.empty() || !stand_in.is_found) {
        stand_in = {levels, is_container};
      }
      continue;
    }
    std::string_view below = std::string_view(own).substr(root.size());
    for (std::string_view name; !(name = take_piece(below, "/")).empty();) {
      levels.push_back(levels.back() + '/' + std::string(name));
    }
    // The mount that shows most ancestors; and of two, the later, which may cover the other.
    if (levels.size() >= best.size()) best = levels;
  }
  return best.empty() ? stand_in : cgroup_place{best, true};
}

}  // namespace arcline::detail
