// A file is taken for this version's L2, and overwritten, only if it begins as ours do.

#include <algorithm>
#include <array>
#include <cstddef>
#include <span>
#include <string_view>

#include <arcline/file_cache/l2_header.hpp>

#include "fuzz/fuzzer.hpp"

namespace arcline::test {

void fuzz(std::string_view input) {
  namespace header = detail::l2_header;
  std::array<std::byte, header::magic.size() + sizeof header::version> ours{};
  header::write(ours);
  const auto bytes = std::as_bytes(std::span(input));
  const bool is_ours = std::ranges::equal(bytes.first(std::min(bytes.size(), ours.size())), ours);
  insist((header::version_in(bytes) == header::version) == is_ours);
}

}  // namespace arcline::test
