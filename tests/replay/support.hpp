#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "replay/error.hpp"
#include "replay/trace.hpp"

namespace arcline::replay {

struct reading {
  std::vector<request> requests;
  std::vector<std::uint64_t> keys;
  std::vector<std::uint64_t> sizes;
  std::vector<std::string> notes;
  std::string error;
  trace_summary summary;

  /// A letter for each key, from "a" in the order in which they first come. Or else the error.
  [[nodiscard]] std::string pattern() const {
    std::vector<std::uint64_t> seen;
    std::string letters;
    for (const std::uint64_t key : keys) {
      if (std::ranges::count(seen, key) == 0) seen.push_back(key);
      letters += static_cast<char>('a' + (std::ranges::find(seen, key) - seen.begin()));
    }
    return error.empty() ? letters : error;
  }
};

/// The bytes arrive a few at a time, as from a pipe, so that every boundary is crossed.
inline reading read(std::string bytes, const trace_options& options = {}) {
  byte_stream trickle([&, at = std::size_t{0}](std::span<char> into) mutable {
    const std::size_t count = bytes.copy(into.data(), bytes.size() > 4096 ? into.size() : 3, at);
    at += count;
    return count;
  });
  reading result;
  try {
    result.summary = read_trace(std::move(trickle), options,
                                {[&](request next) {
                                   result.requests.push_back(next);
                                   result.keys.push_back(next.key);
                                   result.sizes.push_back(next.size);
                                 },
                                 [&](const std::string& note) { result.notes.push_back(note); }});
  } catch (const trace_error& error) {
    result.error = error.what();
  }
  return result;
}

}  // namespace arcline::replay
