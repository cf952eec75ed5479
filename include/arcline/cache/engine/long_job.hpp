#pragma once

#include <cstddef>
#include <utility>

#include <arcline/platform/scope.hpp>

namespace arcline::detail {

/// Paces the removal of many entries: the listener and the destructors run after each batch. They
/// may start another such job, which then does all its work in one batch, and the nesting ends
/// there.
class long_job : immovable {
 public:
  ~long_job() { on_this_thread() = is_nested_; }

  [[nodiscard]] static bool is_under_way() noexcept { return on_this_thread(); }

  [[nodiscard]] std::size_t batch() const noexcept { return is_nested_ ? ~std::size_t{0} : 64; }

 private:
  static bool& on_this_thread() noexcept {
    thread_local constinit bool has_one = false;
    return has_one;
  }

  bool is_nested_ = std::exchange(on_this_thread(), true);
};

}  // namespace arcline::detail
