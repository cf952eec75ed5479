#pragma once

#include <concepts>
#include <mutex>
#include <string>
#include <type_traits>

#include <arcline/policy/concepts.hpp>
#include <arcline/policy/locks.hpp>

namespace arcline::detail {

template <class Part>
concept named = requires { std::string(Part::name); };

template <class Part>
std::string name_of(std::type_identity<Part> /*part*/) {
  if constexpr (named<Part>) {
    return std::string(Part::name);
  } else if constexpr (requires { std::string(Part::name()); }) {
    return std::string(Part::name());
  } else {
    return std::same_as<Part, std::mutex> ? "mutex" : "custom";
  }
}

template <lock_policy Lock>
std::string name_of(std::type_identity<cache_aligned<Lock>> /*part*/) {
  return "aligned_" + name_of(std::type_identity<Lock>{});
}

}  // namespace arcline::detail
