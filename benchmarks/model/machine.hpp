#pragma once

#include <cstddef>
#include <cstdint>
#include <exception>
#include <functional>
#include <string>
#include <unordered_map>

#include <arcline/platform/scope.hpp>

#include "model/heap.hpp"
#include "model/line.hpp"
#include "model/model.hpp"
#include "model/names.hpp"
#include "model/scheduler.hpp"

namespace arcline::model {

enum class access_kind : std::uint8_t { read, write, atomic };

/// One run. CPU 0 builds the workload, untimed; all CPUs operate; the last to stop destroys it.
class machine : detail::immovable {
 public:
  machine(const set_up& make, const settings& chosen) : make_(&make), settings_(chosen) {}

  prediction run();

  // The rest are for the stand-ins, on the running CPU.

  [[nodiscard]] const settings& chosen() const { return settings_; }
  heap& memory() { return heap_; }
  namer& names() { return names_; }

  /// Returns once the CPU has the lines. Nothing else runs between that and the real access.
  void access(cpu& self, const volatile void* address, std::size_t size, access_kind kind,
              const void* code);
  void spend(cpu& self, double nanoseconds);

  /// For a word that is about to be stored atomically.
  void check_published(cpu& self, std::uint64_t value);

  /// The two futex calls. A wait gives 0, EAGAIN or ETIMEDOUT.
  int wait(cpu& self, const int* word, int expected, double deadline, const void* code);
  int wake(cpu& self, const int* word, int most);

  /// Ends the run with this error. It does not return.
  void fail(cpu& self, const std::string& complaint);

 private:
  enum class phase : std::uint8_t { setting_up, warming, measuring, stopping };

  void start_cpu(double time);
  void live(cpu& self);
  void end_thread(cpu& self);
  void as_workload(cpu& self, const std::function<void()>& work);
  void count_operation(const cpu& self);
  void access_line(cpu& self, std::uintptr_t address, const line_access& part, const void* code);

  const set_up* make_;
  settings settings_;
  heap heap_;
  scheduler scheduler_;
  namer names_;
  std::unordered_map<std::uintptr_t, line> lines_;
  operation operate_;

  phase phase_ = phase::setting_up;
  std::uint64_t operations_ = 0;  ///< In this phase.
  std::uint64_t steps_since_operation_ = 0;
  std::size_t stopped_ = 0;
  double began_ = 0;
  prediction result_;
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
