#include "model/machine.hpp"

#include <algorithm>
#include <cerrno>
#include <memory>
#include <stdexcept>
#include <thread>
#include <utility>

#include <arcline/platform/errors.hpp>

#include "model/hot_lines.hpp"

namespace arcline::model {
namespace {

/// With no operation finished in this many accesses and waits, the workload has hung.
constexpr std::uint64_t patience = 20'000'000;

void check(const settings& chosen) {
  detail::require_within("cpus", chosen.cpus, 1, max_cpus);
  detail::require_within("operations", chosen.operations, 1, 1'000'000'000);
  for (const auto& [name, field] : cost_names) {
    const double cost = chosen.cost.*field;
    detail::require(cost >= 0.001 && cost <= 1e9,
                    "the cost of " + std::string(name) + " must be from 0.001 to 1e9 ns");
  }
}

}  // namespace

prediction run(const set_up& make, const settings& chosen) {
  check(chosen);
  // Until a process has had a second thread, the standard library counts references without
  // atomics.
  std::thread([] {}).join();
  return machine(make, chosen).run();
}

void label(const void* start, std::size_t size, std::string_view name) {
  if (const trap model; model) model->names().label(start, size, name);
}

prediction machine::run() {
  running_machine = this;
  start_cpu(0);
  scheduler_.run();
  running_machine = nullptr;
  if (!scheduler_.all_finished()) {
    // CPUs were dropped inside the workload, perhaps holding its locks: it cannot be destroyed.
    std::construct_at(&operate_);
  }
  if (error_) std::rethrow_exception(error_);
  // It is no fault if a CPU waits for others that have stopped.
  if (phase_ != phase::stopping)
    throw std::runtime_error("model: every CPU is waiting for another");
  return std::move(result_);
}

void machine::start_cpu(double time) {
  scheduler_.start(heap_.allocate_stack(), time, [this](cpu& self) { live(self); });
}

void machine::live(cpu& self) {
  if (self.number == 0) {
    as_workload(self, [&] { operate_ = (*make_)(settings_.cpus); });
    phase_ = phase::warming;
    for (std::size_t other = 1; other < settings_.cpus; ++other) start_cpu(self.clock);
  }
  const std::function<void()> operate = [this, number = self.number] { operate_(number); };
  while (phase_ != phase::stopping) {
    as_workload(self, operate);
    // An operation that touches no memory still takes time, and lets the others run.
    spend(self, settings_.cost.hit);
    count_operation(self);
  }
  end_thread(self);
  if (++stopped_ < settings_.cpus) return;
  as_workload(self, [&] { operate_ = nullptr; });
  end_thread(self);
}

void machine::end_thread(cpu& self) {
  while (!self.at_thread_exit.empty()) {
    const auto last = self.at_thread_exit.back();
    self.at_thread_exit.pop_back();
    as_workload(self, [&] { last.first(last.second); });
  }
}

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

void machine::count_operation(const cpu& self) {
  steps_since_operation_ = 0;
  const std::uint64_t measured = settings_.operations * std::max<std::size_t>(settings_.cpus, 8);
  ++operations_;
  if (phase_ == phase::warming && operations_ == std::max(measured / 2, settings_.warm_up)) {
    phase_ = phase::measuring;
    operations_ = 0;
    began_ = self.clock;
  } else if (phase_ == phase::measuring && operations_ == measured) {
    phase_ = phase::stopping;
    result_ = {.operations = measured, .nanoseconds = self.clock - began_};
    add_hot_lines(lines_, heap_, names_, result_);
  }
}

void machine::access(cpu& self, const volatile void* address, std::size_t size, access_kind kind,
                     const void* code) {
  if (phase_ == phase::setting_up) return;
  const double cost = kind == access_kind::atomic ? settings_.cost.atomic : settings_.cost.hit;
  auto at = reinterpret_cast<std::uintptr_t>(address);
  const bool is_private = scheduler_.storage().contains(at);
  for (const std::uintptr_t end = at + size; at < end;) {
    const std::size_t offset = at % line_size;
    const line_access part{std::uint64_t{1} << self.number, offset,
                           std::min<std::size_t>(line_size - offset, end - at),
                           kind != access_kind::read};
    spend(self, cost);
    if (!is_private) access_line(self, at - offset, part, code);
    at += part.size;
  }
}

void machine::access_line(cpu& self, std::uintptr_t address, const line_access& part,
                          const void* code) {
  line& wanted = lines_[address];
  if (wanted.needs_transfer(part)) {
    // Half of a transfer is the request's way to the holder, who can use the line until then.
    const double duration = settings_.cost.transfer;
    const double start = wanted.queue_transfer(part, self.clock, duration);
    scheduler_.pass_until(self, start + (duration / 2));
    wanted.claim(part);
    scheduler_.pass_until(self, start + duration);
    if (phase_ == phase::measuring) wanted.count_transfer(part, self.chain_from(code));
  } else {
    wanted.claim(part);
  }
  wanted.use(part);
}

void machine::check_published(cpu& self, std::uint64_t value) {
  if (settings_.cpus > 1 && scheduler_.storage().contains(value)) {
    fail(self,
         "every CPU's thread_local has one address, so a workload cannot share such an address");
  }
}

void machine::spend(cpu& self, double nanoseconds) {
  if (++steps_since_operation_ > patience) {
    if (phase_ == phase::stopping) scheduler_.halt(self);
    fail(self, "no operation has finished in " + std::to_string(patience) + " steps");
  }
  scheduler_.pass_until(self, self.clock + nanoseconds);
}

int machine::wait(cpu& self, const int* word, int expected, double deadline, const void* code) {
  spend(self, settings_.cost.system_call);
  access(self, word, sizeof *word, access_kind::read, code);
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
