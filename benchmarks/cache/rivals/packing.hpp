#pragma once

// Keys and values as RocksDB and LevelDB take them.

#include <concepts>
#include <cstdint>
#include <string_view>
#include <type_traits>

namespace arcline::bench {

// They hold a pointer. The value is packed into it, which spares them an allocation and a cache
// miss that a real user would pay.
inline void* as_pointer(std::uint64_t value) {
  return reinterpret_cast<void*>(value + 1);  // NOLINT(performance-no-int-to-ptr)
}
inline std::uint64_t as_value(void* pointer) {
  return reinterpret_cast<std::uintptr_t>(pointer) - 1;
}

/// The slice points into `key`.
template <class Slice, class Key>
  requires std::is_trivially_copyable_v<Key>
Slice as_slice(const Key& key) {
  if constexpr (std::same_as<Key, std::string_view>) {
    return {key.data(), key.size()};
  } else {
    return {reinterpret_cast<const char*>(&key), sizeof key};
  }
}

}  // namespace arcline::bench
