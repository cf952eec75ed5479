#pragma once

#include <cstddef>

namespace arcline {

/// The distance that keeps two writers from slowing each other. x86 fetches 64-byte lines in
/// pairs and Apple's cores have 128-byte lines. It is our own constant because the standard one
/// follows compiler flags, which would let two libraries disagree on a layout.
inline constexpr std::size_t cache_line_size = 128;

namespace detail {

/// What one memory access brings in: the size for data that is read together.
inline constexpr std::size_t fetch_size = 64;

/// A value that shares no cache line with its neighbours.
template <class T>
struct alignas(cache_line_size) padded {
  T value{};
};

}  // namespace detail
}  // namespace arcline
