#pragma once

// The words that the queue, its devices and its users share.

#include <array>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <system_error>
#include <type_traits>

#include <arcline/platform/compiler.hpp>

namespace arcline {

/// In order of priority.
enum class io_class : std::uint8_t { sync_read, sync_write, async_read, async_write, scrub };

/// All of them, the most urgent first.
inline constexpr std::array io_classes{io_class::sync_read, io_class::sync_write,
                                       io_class::async_read, io_class::async_write,
                                       io_class::scrub};

/// Of a transfer. `scrub` is a read.
enum class io_direction : bool { read, write };

/// A read that meets the end of the file is short, with no error. A write is never short without
/// one.
struct io_result {
  std::size_t bytes = 0;
  std::error_code error{};

  bool operator==(const io_result&) const = default;
};

/// Why a request never reached the device. Each also compares equal to the `std::errc` beside it.
enum class io_errc : std::uint8_t {
  misaligned = 1,  ///< invalid_argument
  wrong_class,     ///< invalid_argument
  out_of_range,    ///< value_too_large
  read_only,       ///< bad_file_descriptor
  in_callback,     ///< resource_deadlock_would_occur
};

/// On the steady clock, or on a simulated device's own.
using io_time = std::chrono::steady_clock::time_point;

namespace detail {

constexpr io_direction direction_of(io_class kind) noexcept {
  return kind == io_class::sync_write || kind == io_class::async_write ? io_direction::write
                                                                       : io_direction::read;
}

/// Nobody is waiting for these.
constexpr bool is_background(io_class kind) noexcept {
  return kind != io_class::sync_read && kind != io_class::sync_write;
}

/// False too for a number that is no class.
constexpr bool suits(io_class kind, io_direction direction) noexcept {
  return kind <= io_classes.back() && direction_of(kind) == direction;
}

/// One `T` for each class.
template <class T>
struct per_class : std::array<T, io_classes.size()> {
  constexpr T& operator[](io_class kind) noexcept {
    return this->data()[static_cast<std::size_t>(kind)];
  }
  constexpr const T& operator[](io_class kind) const noexcept {
    return this->data()[static_cast<std::size_t>(kind)];
  }
};

class io_error_category final : public std::error_category {
 public:
  [[nodiscard]] const char* name() const noexcept override { return "arcline"; }

  [[nodiscard]] std::string message(int code) const override { return meaning_of(code).text; }

  [[nodiscard]] std::error_condition default_error_condition(int code) const noexcept override {
    return meaning_of(code).condition;
  }

 private:
  struct meaning {
    std::errc condition;
    const char* text;
  };

  static constexpr meaning meaning_of(int code) noexcept {
    using enum std::errc;
    switch (static_cast<io_errc>(code)) {
      case io_errc::misaligned:
        return {
            invalid_argument,
            "the offset, length or buffer is not aligned for direct I/O: see the file's traits()"};
      case io_errc::wrong_class:
        return {invalid_argument, "a read needs a read or scrub class, and a write a write class"};
      case io_errc::out_of_range:
        return {value_too_large, "the offset is negative, or the request ends past 2^63 - 1"};
      case io_errc::read_only:
        return {bad_file_descriptor, "the file is open for reading only"};
      case io_errc::in_callback:
        return {resource_deadlock_would_occur, "a callback must not wait for its own queue"};
    }
    return {io_error, "unknown error"};
  }
};

}  // namespace detail

/// The enumerator's name, in static storage. `kind` must be one of `io_classes`.
constexpr std::string_view to_string(io_class kind) noexcept {
  return detail::per_class<std::string_view>{
      {"sync_read", "sync_write", "async_read", "async_write", "scrub"}}[kind];
}

/// Categories compare by address, so libraries that hide their symbols must still share this one.
[[ARCLINE_VISIBLE]] inline std::error_code make_error_code(io_errc code) noexcept {
  static const detail::io_error_category category;
  return {static_cast<int>(code), category};
}

}  // namespace arcline

template <>
struct std::is_error_code_enum<arcline::io_errc> : std::true_type {};
