#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

#include <arcline/platform/cpu.hpp>

namespace arcline {

/// One sublist, whatever count is asked for: exact order under one lock.
struct single {
  static constexpr std::string_view name = "single";
  static constexpr std::size_t max_sublists = 1;
  std::size_t operator()(std::uint64_t /*hash*/) const noexcept { return 0; }
};

/// By the element's hash: even sublists, each used by every thread.
struct by_hash {
  static constexpr std::string_view name = "by_hash";
  std::size_t operator()(std::uint64_t hash) const noexcept {
    return static_cast<std::size_t>(hash);
  }
};

/// By the CPU that inserts: running threads seldom meet, however many there are.
struct by_cpu {
  static constexpr std::string_view name = "by_cpu";
  std::size_t operator()(std::uint64_t /*hash*/) const noexcept { return detail::cpu_hint(); }
};

/// By the thread that inserts: one thread's elements keep their exact order.
struct by_thread {
  static constexpr std::string_view name = "by_thread";
  std::size_t operator()(std::uint64_t /*hash*/) const noexcept {
    return detail::this_thread_hints().identity;
  }
};

}  // namespace arcline
