#pragma once

#include <algorithm>
#include <cstddef>
#include <span>

// NOLINTNEXTLINE(*-reserved-identifier, cert-dcl*, *-redundant-declaration)
extern "C" [[gnu::weak]] int __asan_address_is_poisoned(const volatile void* address);

namespace arcline::test {

inline bool sees_poison() { return &__asan_address_is_poisoned != nullptr; }

inline std::size_t poisoned_bytes(std::span<const std::byte> bytes) {
  return static_cast<std::size_t>(std::ranges::count_if(
      bytes, [](const std::byte& each) { return __asan_address_is_poisoned(&each) != 0; }));
}

}  // namespace arcline::test
