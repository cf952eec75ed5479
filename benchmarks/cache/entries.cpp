#include "cache/entries.hpp"

#include <algorithm>
#include <cstddef>

#include "suites.hpp"
#include "support/memory.hpp"

namespace arcline::bench {

int& chosen_entries() {
  static int count = 0;
  return count;
}

std::uint32_t entries_or(std::uint32_t usual) {
  if (chosen_entries() != 0) return static_cast<std::uint32_t>(chosen_entries());
  // An entry in every contender at once takes about a third of this.
  constexpr std::size_t bytes_per_entry = 2048;
  return static_cast<std::uint32_t>(std::min<std::size_t>(usual, memory_bytes() / bytes_per_entry));
}

}  // namespace arcline::bench
