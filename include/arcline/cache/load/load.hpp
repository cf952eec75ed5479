#pragma once

#include <atomic>
#include <cstddef>
#include <exception>
#include <optional>
#include <thread>

#include <arcline/cache/entry/entry.hpp>
#include <arcline/cache/expiry/clock.hpp>
#include <arcline/platform/links.hpp>
#include <arcline/platform/scope.hpp>

namespace arcline::detail {

/// What is to happen once a load has finished: a callback, a coroutine or a thread that sleeps.
struct continuation : unlinkable, immovable {
  continuation() = default;
  virtual ~continuation() = default;

  /// It runs with no lock held, and may destroy the continuation.
  virtual void resume() = 0;

  /// It has returned from `resume`, and the cache is done with it.
  std::atomic<bool> has_run{false};
  bool is_sleeper = false;
};

/// The part of a load that waiting needs.
struct load_progress {
  struct waiting_list : unlinkable {
    explicit waiting_list(load_progress& owner) noexcept : load(&owner) {}

    load_progress* load;
    unlinkable_list<continuation> continuations;
    bool failed = false;       ///< With no error, it was abandoned.
    std::exception_ptr error;  // NOLINT(bugprone-throw-keyword-missing): kept for the waiters
  };

  /// Acquire: the result and the error are written before the load is finished.
  [[nodiscard]] bool is_finished() const noexcept {
    return finished.load(std::memory_order_acquire);
  }

  /// For a load that somebody has joined.
  waiting_list& waiters() noexcept {
    return *waiting;  // NOLINT(bugprone-unchecked-optional-access)
  }

  std::atomic<bool> finished{false};
  /// The ticket and those who have joined. They join under the lock of the load's index chain.
  std::atomic<std::size_t> owners{1};
  /// The thread that runs the loader; none for a ticket, which any thread may complete.
  std::thread::id runner;
  /// Made when the first joins, so the ticket can test it once the load is out of the index.
  std::optional<waiting_list> waiting;
};

/// All of a load but its key.
template <cache_node Node>
struct load_record : load_progress {
  load_record(hash_bits key_hash, std::thread::id thread) noexcept : hash(key_hash) {
    runner = thread;
  }

  hash_bits hash;
  bool is_refresh = false;  ///< It began before `stale` had expired.
  instant began;
  // These two hold a counted pin.
  Node* stale = nullptr;  ///< The value that it is to replace, if its key had one.
  Node* result = nullptr;
};

}  // namespace arcline::detail
