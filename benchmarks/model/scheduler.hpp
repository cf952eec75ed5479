#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <functional>
#include <limits>
#include <map>
#include <queue>
#include <span>
#include <utility>
#include <vector>

#include <boost/context/fiber.hpp>

#include <arcline/platform/scope.hpp>

#include "model/line.hpp"
#include "model/thread_storage.hpp"

namespace arcline::model {

inline constexpr double never = std::numeric_limits<double>::infinity();

/// A simulated CPU, and the one thread that it runs.
struct cpu : detail::immovable {
  /// The compiler reports each call and return. Only the innermost calls matter, so they wrap.
  [[gnu::always_inline]] void enter(const void* return_address) noexcept {
    calls[depth++ % max_calls] = reinterpret_cast<std::uintptr_t>(return_address);
  }
  [[gnu::always_inline]] void leave() noexcept { --depth; }

  [[nodiscard]] call_chain chain_from(const void* code) const noexcept;

  static constexpr std::size_t max_calls = 256;

  std::size_t number = 0;
  double clock = 0;  ///< In nanoseconds.
  std::size_t depth = 0;
  std::uintptr_t calls[max_calls]{};  // NOLINT(*-c-arrays): `enter` may call nothing instrumented
  std::vector<std::pair<void (*)(void*), void*>> at_thread_exit;
};

/// Runs CPUs as fibers, always the one whose clock is furthest behind.
class scheduler : detail::immovable {
 public:
  scheduler() = default;

  /// A fiber that has not finished is dropped, not unwound: it may be inside `noexcept` code.
  ~scheduler();

  /// Returns the new CPU's number.
  std::size_t start(std::span<std::byte> stack, double time, std::function<void(cpu&)> work);

  /// Returns when no CPU can run, or after `halt`.
  void run();
  [[nodiscard]] bool all_finished() const;

  // The rest are for the running CPU.

  /// Lets every other CPU catch up with that time first.
  void pass_until(cpu& self, double time) {
    self.clock = time;
    if (!turns_.empty() && turns_.top().time < time) wait_for_turn(self);
  }

  /// False if the deadline came first.
  bool sleep_on(cpu& self, const void* address, double deadline);

  /// Has the longest sleeper on the address run at that time. False if there is none.
  bool wake_one(const void* address, double time);

  void await_end(cpu& self, std::size_t number);

  /// Ends the run.
  [[noreturn]] void halt(cpu& self);

  [[nodiscard]] const thread_storage& storage() const { return storage_; }

 private:
  struct task {
    cpu state;
    boost::context::fiber fiber;  ///< Its own while it waits, and the scheduler's while it runs.
    thread_storage::copy variables;
    std::uint64_t ticket = 0;  ///< Of its one valid turn.
    bool was_woken = false;
    bool has_finished = false;
  };

  struct turn {
    auto operator<=>(const turn&) const = default;

    double time;
    std::uint64_t ticket;  ///< Breaks ties, first come first.
    std::size_t number;
  };

  void queue(task& waiting, double time);
  void wait_for_turn(cpu& self);

  /// From the scheduler to the task, or back.
  static void switch_sides(task& self);

  thread_storage storage_;
  std::deque<task> tasks_;
  std::priority_queue<turn, std::vector<turn>, std::greater<>> turns_;
  std::map<const void*, std::deque<task*>> sleepers_;
  std::uint64_t tickets_ = 0;
  bool is_halted_ = false;
};

}  // namespace arcline::model
