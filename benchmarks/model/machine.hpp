#pragma once

#include <cstddef>
#include <cstdint>
#include <exception>
#include <functional>
#include <string>

#include <arcline/platform/scope.hpp>

#include "model/heap.hpp"
#include "model/model.hpp"
#include "model/names.hpp"
#include "model/scheduler.hpp"

namespace arcline::model {

/// `locked` is an exchange of any kind, or a seq_cst store.
enum class access_kind : std::uint8_t { read, write, atomic_read, atomic_write, locked };

/// What the stand-ins run on: CPUs with a thread each, their clocks, memory and futexes. What an
/// access costs is left to a derived class, and with it the order in which the threads run.
class machine : detail::immovable {
 public:
  virtual ~machine() = default;

  // These are for the stand-ins, on the running CPU.

  [[nodiscard]] const settings& chosen() const { return settings_; }
  heap& memory() { return heap_; }
  namer& names() { return names_; }

  /// Nothing else runs between its return and the real access.
  virtual void access(cpu& self, const volatile void* address, std::size_t size, access_kind kind,
                      const void* code) = 0;
  virtual void deallocate(cpu& self, void* block) = 0;

  /// Returns the number of the new thread's CPU.
  virtual std::size_t start_thread(cpu& self, std::function<void()> work) = 0;
  void join(cpu& self, std::size_t number);

  void spend(cpu& self, double nanoseconds);

  /// For a word that is about to be stored atomically.
  void check_published(cpu& self, std::uint64_t value);

  /// The two futex calls. A wait gives 0, EAGAIN or ETIMEDOUT.
  int wait(cpu& self, const int* word, int expected, double deadline, const void* code);
  int wake(cpu& self, const int* word, int most);

  /// Ends the run with this error.
  [[noreturn]] void fail(cpu& self, const std::string& complaint);

 protected:
  explicit machine(const settings& chosen) : settings_(chosen) {}

  /// `life` is the model's code, and enters the workload's by `as_workload`.
  std::size_t start_cpu(double time, std::function<void(cpu&)> life);
  void as_workload(cpu& self, const std::function<void()>& work);
  void destroy_thread_locals(cpu& self);

  /// Returns when no CPU can run, and throws what ended the run if anything did.
  void run_cpus();

  scheduler& cpus() { return scheduler_; }
  void note_progress() { steps_without_progress_ = 0; }
  virtual void give_up(cpu& self);

 private:
  settings settings_;
  heap heap_;
  scheduler scheduler_;
  namer names_;
  std::uint64_t steps_without_progress_ = 0;
  std::exception_ptr error_;
};

/// The CPU whose workload code is running, and its machine. Null inside the model itself, whose own
/// calls reach the same stand-ins and must pass through them. Volatile, since the compiler assumes
/// that `malloc` and the like read no global.
inline cpu* volatile running_cpu = nullptr;
inline machine* running_machine = nullptr;

/// A call from the workload into the model. False if the caller was not the workload.
class trap {
 public:
  [[gnu::always_inline]] trap() noexcept : cpu_(running_cpu) { running_cpu = nullptr; }
  [[gnu::always_inline]] ~trap() { running_cpu = cpu_; }
  trap(const trap&) = delete;
  trap& operator=(const trap&) = delete;

  [[gnu::always_inline]] explicit operator bool() const noexcept { return cpu_ != nullptr; }
  [[nodiscard]] cpu& self() const noexcept { return *cpu_; }
  machine* operator->() const noexcept { return running_machine; }

 private:
  cpu* cpu_;
};

}  // namespace arcline::model
