#include "model/scheduler.hpp"

#include <algorithm>
#include <memory>

namespace arcline::model {
namespace {

namespace context = boost::context;

/// Hands Boost.Context a stack that somebody else owns.
struct lent_stack {
  [[nodiscard]] context::stack_context allocate() const noexcept {
    context::stack_context stack;
    stack.size = memory.size();
    stack.sp = memory.data() + memory.size();
    return stack;
  }
  static void deallocate(context::stack_context& /*stack*/) noexcept {}

  std::span<std::byte> memory;
};

}  // namespace

call_chain cpu::chain_from(const void* code) const noexcept {
  call_chain chain{reinterpret_cast<std::uintptr_t>(code)};
  for (std::size_t up = 1; up < chain.size() && up <= depth; ++up) {
    chain[up] = calls[(depth - up) % max_calls];
  }
  return chain;
}

scheduler::~scheduler() {
  for (task& each : tasks_) std::construct_at(&each.fiber);
}

std::size_t scheduler::start(std::span<std::byte> stack, double time,
                             std::function<void(cpu&)> work) {
  task& added = tasks_.emplace_back();
  added.state.number = tasks_.size() - 1;
  added.variables = storage_.initial();
  added.fiber = context::fiber(std::allocator_arg, lent_stack{stack},
                               [this, &added, work = std::move(work)](context::fiber&& back) {
                                 added.fiber = std::move(back);
                                 work(added.state);
                                 added.has_finished = true;
                                 wake_one(&added, added.state.clock);
                                 return std::move(added.fiber);
                               });
  queue(added, time);
  return added.state.number;
}

void scheduler::run() {
  thread_storage::copy own = storage_.initial();
  storage_.save(own);
  while (!turns_.empty() && !is_halted_) {
    const turn next = turns_.top();
    turns_.pop();
    task& chosen = tasks_[next.number];
    if (next.ticket != chosen.ticket) continue;
    chosen.state.clock = next.time;
    storage_.restore(chosen.variables);
    switch_sides(chosen);
    storage_.save(chosen.variables);
  }
  storage_.restore(own);
}

bool scheduler::all_finished() const { return std::ranges::all_of(tasks_, &task::has_finished); }

bool scheduler::sleep_on(cpu& self, const void* address, double deadline) {
  task& sleeper = tasks_[self.number];
  sleeper.was_woken = false;
  sleepers_[address].push_back(&sleeper);
  if (deadline != never) queue(sleeper, std::max(deadline, self.clock));
  switch_sides(sleeper);
  if (!sleeper.was_woken) std::erase(sleepers_[address], &sleeper);
  return sleeper.was_woken;
}

bool scheduler::wake_one(const void* address, double time) {
  const auto found = sleepers_.find(address);
  if (found == sleepers_.end() || found->second.empty()) return false;
  task& sleeper = *found->second.front();
  found->second.pop_front();
  sleeper.was_woken = true;
  queue(sleeper, time);
  return true;
}

void scheduler::await_end(cpu& self, std::size_t number) {
  if (const task& awaited = tasks_.at(number); !awaited.has_finished)
    sleep_on(self, &awaited, never);
}

void scheduler::halt(cpu& self) {
  is_halted_ = true;
  for (;;) switch_sides(tasks_[self.number]);
}

void scheduler::queue(task& waiting, double time) {
  waiting.ticket = ++tickets_;
  turns_.push({time, waiting.ticket, waiting.state.number});
}

void scheduler::wait_for_turn(cpu& self) {
  queue(tasks_[self.number], self.clock);
  switch_sides(tasks_[self.number]);
}

void scheduler::switch_sides(task& self) {
  context::fiber other = std::move(self.fiber);
  self.fiber = std::move(other).resume();
}

}  // namespace arcline::model
