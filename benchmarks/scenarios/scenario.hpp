#pragma once

// A scenario is a workload that both the hardware benchmarks and the cache-line model run, so that
// the two can be compared. It is built for a number of threads, and each calls `operate`.

#include <concepts>
#include <cstddef>
#include <cstdint>

#include <arcline/platform/cpu.hpp>
#include <arcline/platform/mix.hpp>

namespace arcline::bench {

template <class Scenario>
concept scenario = std::constructible_from<Scenario, std::size_t> &&
                   requires(Scenario work, std::size_t thread) { work.operate(thread); };

/// The operations, in all, that it takes to reach a steady state.
template <scenario Scenario>
inline constexpr std::uint64_t warm_up_of = 0;

template <scenario Scenario>
  requires requires { Scenario::warm_up; }
inline constexpr std::uint64_t warm_up_of<Scenario> = Scenario::warm_up;

/// How many ordinary operations one of its own is worth.
template <scenario Scenario>
inline constexpr std::uint64_t weight_of = 1;

template <scenario Scenario>
  requires requires { Scenario::weight; }
inline constexpr std::uint64_t weight_of<Scenario> = Scenario::weight;

inline std::uint32_t random_below(std::size_t limit) {
  return detail::scale_to(static_cast<std::uint32_t>(detail::thread_random()),
                          static_cast<std::uint32_t>(limit));
}

/// Keeps the compiler from dropping the stores to some memory.
inline void keep(const void* memory) { __asm__ volatile("" : : "r"(memory) : "memory"); }

}  // namespace arcline::bench
