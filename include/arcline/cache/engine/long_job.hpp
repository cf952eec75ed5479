#pragma once

#include <cstddef>

#include <arcline/platform/scope.hpp>

namespace arcline::detail {

/// Paces the removal of many entries: the listener and the destructors run after each batch. They
/// may start another such job, which then does all its work in one batch, and the nesting ends
/// there.
class long_job : immovable {
 public:
  long_job() noexcept { ++on_this_thread(); }
  ~long_job() { --on_this_thread(); }

  /// How many this thread is inside.
  [[nodiscard]] static unsigned depth() noexcept { return on_this_thread(); }

  [[nodiscard]] std::size_t batch() const noexcept { return is_nested_ ? ~std::size_t{0} : 64; }

 private:
  static unsigned& on_this_thread() noexcept {
    thread_local constinit unsigned jobs = 0;
    return jobs;
  }

  bool is_nested_ = depth() != 0;
};

}  // namespace arcline::detail
