#pragma once

#include <concepts>
#include <cstdint>

#include <arcline/platform/mix.hpp>

namespace arcline {

/// Repeatable random numbers, for the tests too. The standard's distributions differ between
/// libraries.
class dice {
 public:
  explicit dice(int seed = 0) : state_(static_cast<std::uint64_t>(seed)) {}

  template <std::integral Number>
  Number below(Number limit) {
    return static_cast<Number>(detail::mix(state_ += detail::golden_step) %
                               static_cast<std::uint64_t>(limit));
  }

 private:
  std::uint64_t state_;
};

}  // namespace arcline
