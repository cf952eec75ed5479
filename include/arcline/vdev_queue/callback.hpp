#pragma once

#include <array>
#include <concepts>
#include <cstddef>
#include <functional>
#include <memory>
#include <new>
#include <system_error>
#include <type_traits>
#include <utility>

#include <arcline/platform/scope.hpp>
#include <arcline/vdev_queue/io.hpp>

namespace arcline::detail {

template <class Function, class Result>
concept callback_for = std::constructible_from<std::decay_t<Function>, Function> &&
                       std::move_constructible<std::decay_t<Function>> &&
                       std::invocable<std::decay_t<Function>&, Result>;

template <class Function>
concept io_callback = callback_for<Function, io_result>;

template <class Function>
concept sync_callback = callback_for<Function, std::error_code>;

/// Holds a callback until its one call. Unlike `std::function` it takes one that can only be moved,
/// and has room for a few captures without allocating.
class callback_slot : immovable {
 public:
  static constexpr std::size_t inline_size = 48;

  callback_slot() = default;

  /// The slot must be empty.
  template <io_callback Function>
  void fill(Function&& function) {
    using stored = std::decay_t<Function>;
    if constexpr (sizeof(stored) <= inline_size && alignof(stored) <= alignof(void*) &&
                  std::is_nothrow_move_constructible_v<stored>) {
      ::new (room_.data()) stored(std::forward<Function>(function));
      consume_ = &consume_as<stored>;
    } else {
      fill([boxed = std::make_unique<stored>(std::forward<Function>(function))](io_result result) {
        std::invoke(*boxed, result);
      });
    }
  }

  /// Empties the slot first, so that the callback may reuse or destroy it.
  void call(const io_result& result) { consume_(room_.data(), result); }

 private:
  template <std::invocable<io_result> Stored>
  static void consume_as(std::byte* room, io_result result) {
    Stored* const held = std::launder(reinterpret_cast<Stored*>(room));
    Stored function = std::move(*held);
    std::destroy_at(held);
    std::invoke(function, result);
  }

  void (*consume_)(std::byte*, io_result) = nullptr;
  alignas(void*) std::array<std::byte, inline_size> room_;
};

}  // namespace arcline::detail
