// The machine that charges for each access, and for each transfer of a line.

#include <algorithm>
#include <memory>
#include <stdexcept>
#include <unordered_map>
#include <utility>

#include <arcline/platform/errors.hpp>

#include "model/hot_lines.hpp"
#include "model/line.hpp"
#include "model/machine.hpp"

namespace arcline::model {
namespace {

/// One run. CPU 0 builds the workload, untimed; all CPUs operate; the last to stop destroys it.
class timing_machine final : public machine {
 public:
  timing_machine(const set_up& make, const settings& chosen) : machine(chosen), make_(&make) {}

  prediction run();

  /// Returns once the CPU has the lines.
  void access(cpu& self, const volatile void* address, std::size_t size, access_kind kind,
              const void* code) override;

  void deallocate(cpu& self, void* block) override { memory().deallocate(self.number, block); }

  std::size_t start_thread(cpu& self, std::function<void()> /*work*/) override {
    fail(self, "each CPU runs one thread, so a workload cannot start more");
  }

 protected:
  void give_up(cpu& self) override {
    if (phase_ == phase::stopping) cpus().halt(self);
    machine::give_up(self);
  }

 private:
  enum class phase : std::uint8_t { setting_up, warming, measuring, stopping };

  void live(cpu& self);
  void count_operation(const cpu& self);
  void access_line(cpu& self, std::uintptr_t address, const line_access& part, const void* code);

  const set_up* make_;
  std::unordered_map<std::uintptr_t, line> lines_;
  operation operate_;

  phase phase_ = phase::setting_up;
  std::uint64_t operations_ = 0;  ///< In this phase.
  std::size_t stopped_ = 0;
  double began_ = 0;
  prediction result_;
};

prediction timing_machine::run() {
  start_cpu(0, [this](cpu& self) { live(self); });
  // CPUs that are dropped inside the workload may hold its locks: then it cannot be destroyed.
  const detail::on_exit abandon([&] {
    if (!cpus().all_finished()) std::construct_at(&operate_);
  });
  run_cpus();
  // It is no fault if a CPU waits for others that have stopped.
  if (phase_ != phase::stopping) {
    throw std::runtime_error("model: every CPU is waiting for another");
  }
  return std::move(result_);
}

void timing_machine::live(cpu& self) {
  if (self.number == 0) {
    as_workload(self, [&] { operate_ = (*make_)(chosen().cpus); });
    phase_ = phase::warming;
    for (std::size_t other = 1; other < chosen().cpus; ++other) {
      start_cpu(self.clock, [this](cpu& started) { live(started); });
    }
  }
  const std::function<void()> operate = [this, number = self.number] { operate_(number); };
  while (phase_ != phase::stopping) {
    as_workload(self, operate);
    // An operation that touches no memory still takes time, and lets the others run.
    spend(self, chosen().cost.hit);
    count_operation(self);
  }
  destroy_thread_locals(self);
  if (++stopped_ < chosen().cpus) return;
  as_workload(self, [&] { operate_ = nullptr; });
  destroy_thread_locals(self);
}

void timing_machine::count_operation(const cpu& self) {
  note_progress();
  const std::uint64_t measured = chosen().operations * std::max<std::size_t>(chosen().cpus, 8);
  ++operations_;
  if (phase_ == phase::warming && operations_ == std::max(measured / 2, chosen().warm_up)) {
    phase_ = phase::measuring;
    operations_ = 0;
    began_ = self.clock;
  } else if (phase_ == phase::measuring && operations_ == measured) {
    phase_ = phase::stopping;
    result_ = {.operations = measured, .nanoseconds = self.clock - began_};
    add_hot_lines(lines_, memory(), names(), result_);
  }
}

void timing_machine::access(cpu& self, const volatile void* address, std::size_t size,
                            access_kind kind, const void* code) {
  if (phase_ == phase::setting_up) return;
  const double cost = kind == access_kind::locked ? chosen().cost.atomic : chosen().cost.hit;
  auto at = reinterpret_cast<std::uintptr_t>(address);
  const bool is_private = cpus().storage().contains(at);
  for (const std::uintptr_t end = at + size; at < end;) {
    const std::size_t offset = at % line_size;
    const line_access part{std::uint64_t{1} << self.number, offset,
                           std::min<std::size_t>(line_size - offset, end - at),
                           kind != access_kind::read && kind != access_kind::atomic_read};
    spend(self, cost);
    if (!is_private) access_line(self, at - offset, part, code);
    at += part.size;
  }
}

void timing_machine::access_line(cpu& self, std::uintptr_t address, const line_access& part,
                                 const void* code) {
  line& wanted = lines_[address];
  if (wanted.needs_transfer(part)) {
    // Half of a transfer is the request's way to the holder, who can use the line until then.
    const double duration = chosen().cost.transfer;
    const double start = wanted.queue_transfer(part, self.clock, duration);
    cpus().pass_until(self, start + (duration / 2));
    wanted.claim(part);
    cpus().pass_until(self, start + duration);
    if (phase_ == phase::measuring) wanted.count_transfer(part, self.chain_from(code));
  } else {
    wanted.claim(part);
  }
  wanted.use(part);
}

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
  return timing_machine(make, chosen).run();
}

}  // namespace arcline::model
