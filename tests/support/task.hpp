#pragma once

#include <coroutine>
#include <exception>
#include <memory>
#include <stdexcept>

namespace arcline::test {

/// A plain coroutine. It starts at once, and is destroyed with this.
struct task {
  // NOLINTBEGIN(readability-convert-member-functions-to-static): the compiler calls them on one
  struct promise_type {
    task get_return_object() {
      return {std::unique_ptr<void, void (*)(void*)>(
          std::coroutine_handle<promise_type>::from_promise(*this).address(),
          [](void* own) { std::coroutine_handle<>::from_address(own).destroy(); })};
    }
    std::suspend_never initial_suspend() { return {}; }
    std::suspend_always final_suspend() noexcept { return {}; }
    void return_void() {}
    void unhandled_exception() { std::terminate(); }
  };
  // NOLINTEND(readability-convert-member-functions-to-static)

  std::unique_ptr<void, void (*)(void*)> frame;
};

/// -1 for an error.
task await_value(auto pending, int* result) {
  try {
    const auto value = co_await pending;
    *result = *value;
  } catch (const std::runtime_error&) {
    *result = -1;
  }
}

}  // namespace arcline::test
