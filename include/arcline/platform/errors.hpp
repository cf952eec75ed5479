#pragma once

#include <array>
#include <cerrno>
#include <concepts>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <exception>
#include <new>
#include <stdexcept>
#include <string>
#include <string_view>
#include <system_error>

#include <arcline/platform/compiler.hpp>

namespace arcline::detail {

/// Throws the error or, in a build without exceptions, aborts with its message.
template <std::derived_from<std::exception> Error>
[[noreturn]] void raise(const Error& error) {
#if defined(__cpp_exceptions)
  throw error;
#else
  static_cast<void>(std::fprintf(stderr, "%s\n", error.what()));
  std::abort();
#endif
}

inline std::error_code errno_code(int number) noexcept { return {number, std::generic_category()}; }

/// Refuses an option. The complaint begins with its name.
[[ARCLINE_COLD]] inline void require(bool holds, std::string_view complaint) {
  if (!holds) raise(std::invalid_argument("arcline: " + std::string(complaint)));
}

[[ARCLINE_COLD]] inline void require_within(std::string_view option, std::uintmax_t value,
                                            std::uintmax_t least,
                                            std::uintmax_t most = UINTMAX_MAX) {
  if (value >= least && value <= most) return;
  std::array<char, 96> fault{};
  static_cast<void>(std::snprintf(fault.data(), fault.size(), " is %ju, but %s %ju", value,
                                  value < least ? "must be at least" : "the limit is",
                                  value < least ? least : most));
  require(false, std::string(option).append(fault.data()));
}

/// Runs `action`. What it throws is shown to `observe` on its way to the caller.
template <std::invocable Action, std::invocable<std::exception_ptr> Observe>
decltype(auto) observing_errors(Action action, [[maybe_unused]] Observe observe) {
#if defined(__cpp_exceptions)
  try {
    return action();
  } catch (...) {
    observe(std::current_exception());
    throw;
  }
#else
  return action();
#endif
}

/// Runs `action`. If that throws and `can_recover` says so, the result is `fallback`'s.
template <std::invocable Action, std::predicate CanRecover, std::invocable Fallback>
[[ARCLINE_ALWAYS_INLINE]] inline decltype(auto) recovering(Action action,
                                                           [[maybe_unused]] CanRecover can_recover,
                                                           [[maybe_unused]] Fallback fallback) {
#if defined(__cpp_exceptions)
  try {
    return action();
  } catch (...) {
    if (!can_recover()) throw;
  }
  return fallback();
#else
  return action();
#endif
}

/// Runs `action`, and gives what it throws as a code: ECANCELED, if it has none.
template <std::invocable Action>
[[nodiscard]] std::error_code error_of(Action action) noexcept {
#if defined(__cpp_exceptions)
  try {
    action();
  } catch (const std::system_error& error) {
    return error.code() ? error.code() : errno_code(ECANCELED);
  } catch (const std::bad_alloc&) {
    return errno_code(ENOMEM);
  } catch (...) {
    return errno_code(ECANCELED);
  }
#else
  action();
#endif
  return {};
}

/// Runs `action`, and says whether it returned. For errors that have no caller to go to.
template <std::invocable Action>
[[nodiscard]] bool succeeds(Action action) noexcept {
#if defined(__cpp_exceptions)
  try {
    action();
  } catch (...) {
    return false;
  }
#else
  action();
#endif
  return true;
}

}  // namespace arcline::detail
