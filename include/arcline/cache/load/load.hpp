#pragma once

#include <atomic>
#include <cstddef>
#include <exception>
#include <thread>

#include <arcline/cache/entry/entry.hpp>

namespace arcline::detail {

/// The part of a load that waiting needs.
struct load_progress {
  /// Acquire: the result and the error are written before the load is finished.
  [[nodiscard]] bool is_finished() const noexcept {
    return finished.load(std::memory_order_acquire);
  }

  std::atomic<bool> finished{false};
  /// The ticket and those who have joined. They join under the lock of the load's index chain.
  std::atomic<std::size_t> owners{1};
  /// The thread that runs the loader; none for a ticket, which any thread may complete.
  std::thread::id runner;
};

/// All of a load but its key. Its ticket writes the outcome, and waiters read it once it is
/// finished.
template <cache_node Node>
struct load_record : load_progress {
  hash_bits hash = 0;
  bool failed = false;       ///< With no error, it was abandoned.
  std::exception_ptr error;  // NOLINT(bugprone-throw-keyword-missing): kept for the waiters
  Node* result = nullptr;    ///< Holds a counted pin.
};

}  // namespace arcline::detail
