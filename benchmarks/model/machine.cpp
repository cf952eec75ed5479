#include "model/machine.hpp"

#include <cerrno>
#include <stdexcept>
#include <thread>
#include <utility>

namespace arcline::model {
namespace {

/// With no progress in this many accesses and waits, the workload has hung.
constexpr std::uint64_t patience = 20'000'000;

}  // namespace

void label(const void* start, std::size_t size, std::string_view name) {
  if (const trap model; model) model->names().label(start, size, name);
}

void machine::run_cpus() {
  // Until a process has had a second thread, the standard library counts references without
  // atomics.
  [[maybe_unused]] static const bool has_had_one = (std::thread([] {}).join(), true);
  running_machine = this;
  scheduler_.run();
  running_machine = nullptr;
  if (error_) std::rethrow_exception(error_);
}

std::size_t machine::start_cpu(double time, std::function<void(cpu&)> life) {
  return scheduler_.start(heap_.allocate_stack(), time, std::move(life));
}

void machine::join(cpu& self, std::size_t number) { scheduler_.await_end(self, number); }

void machine::as_workload(cpu& self, const std::function<void()>& work) {
  try {
    running_cpu = &self;
    const detail::on_exit back_in_model([] { running_cpu = nullptr; });
    work();
    return;
  } catch (...) {
    error_ = std::current_exception();
  }
  scheduler_.halt(self);
}

void machine::destroy_thread_locals(cpu& self) {
  while (!self.at_thread_exit.empty()) {
    const auto last = self.at_thread_exit.back();
    self.at_thread_exit.pop_back();
    as_workload(self, [&] { last.first(last.second); });
  }
}

void machine::check_published(cpu& self, std::uint64_t value) {
  if (settings_.cpus > 1 && scheduler_.storage().contains(value)) {
    fail(self,
         "every CPU's thread_local has one address, so a workload cannot share such an address");
  }
}

void machine::spend(cpu& self, double nanoseconds) {
  if (++steps_without_progress_ > patience) give_up(self);
  scheduler_.pass_until(self, self.clock + nanoseconds);
}

void machine::give_up(cpu& self) {
  fail(self, "no operation has finished in " + std::to_string(patience) + " steps");
}

int machine::wait(cpu& self, const int* word, int expected, double deadline, const void* code) {
  spend(self, settings_.cost.system_call);
  access(self, word, sizeof *word, access_kind::atomic_read, code);
  if (*word != expected) return EAGAIN;
  return scheduler_.sleep_on(self, word, deadline) ? 0 : ETIMEDOUT;
}

int machine::wake(cpu& self, const int* word, int most) {
  int woken = 0;
  for (; woken < most && scheduler_.wake_one(word, self.clock + settings_.cost.wake); ++woken) {
    spend(self, settings_.cost.wake_call);
  }
  if (woken == 0) spend(self, settings_.cost.system_call);
  return woken;
}

void machine::fail(cpu& self, const std::string& complaint) {
  error_ = std::make_exception_ptr(std::runtime_error("model: " + complaint));
  scheduler_.halt(self);
}

}  // namespace arcline::model
