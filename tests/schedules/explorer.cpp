#include "schedules/explorer.hpp"

#include <unistd.h>

#include <algorithm>
#include <bitset>
#include <csignal>
#include <cstddef>
#include <stdexcept>
#include <string>
#include <tuple>
#include <unordered_map>
#include <utility>

#include "model/machine.hpp"
#include "support/dice.hpp"
#include "support/settings.hpp"

namespace arcline::test {
namespace {

using model::access_kind;
using model::cpu;
using model::trap;

/// Threads advance in step, an atomic operation at a time, but before any of those one may be held
/// up. Most faults need one or two long delays in just the right place, so the seed picks how rare
/// the delays are, and their lengths spread from a step to milliseconds.
class explorer final : public model::machine {
 public:
  explicit explorer(int seed)
      : machine({.cpus = 2, .cost = quick}), random_(seed), odds_(4 << random_.below(7)) {}

  void run(const std::function<void()>& first_thread) {
    start(0, first_thread);
    run_cpus();
    if (!cpus().all_finished()) throw std::runtime_error("every thread is waiting for another");
    if (memory().blocks_in_use() != 0) throw std::runtime_error("memory has leaked");
  }

  void access(cpu& self, const volatile void* address, std::size_t /*size*/, access_kind kind,
              const void* code) override {
    if (kind != access_kind::read && kind != access_kind::write) spend(self, step());
    if (is_freed(reinterpret_cast<std::uintptr_t>(address))) {
      fail(self, "freed memory is used in " + names().code(self.chain_from(code)));
    }
  }

  void deallocate(cpu& /*self*/, void* block) override {
    mark(block, model::heap::size_of(block), true);
    memory().retire(block);
  }

  std::size_t start_thread(cpu& self, std::function<void()> work) override {
    const std::size_t number = start(self.clock + step(), std::move(work));
    if (number == model::max_cpus) fail(self, "a scenario may start at most 63 threads");
    return number;
  }

  void mark(const volatile void* start, std::size_t size, bool is_free) {
    const auto end = reinterpret_cast<std::uintptr_t>(start) + size;
    for (std::uintptr_t at = end - size; at < end;) {
      const std::size_t first = at % page / word;
      const std::size_t count = std::min((end - at + word - 1) / word, (page / word) - first);
      const page_map changed = ~page_map() >> ((page / word) - count) << first;
      page_map& words = freed_[at / page];
      words = is_free ? words | changed : words & ~changed;
      at += count * word;
    }
  }

 private:
  static constexpr std::size_t word = 8;
  static constexpr std::size_t page = 4096;
  using page_map = std::bitset<page / word>;

  /// At their real costs, the waker would nearly always be far ahead of whoever it woke.
  static constexpr model::costs quick{
      .pause = 4, .clock = 1, .system_call = 100, .wake_call = 1, .wake = 1};

  std::size_t start(double time, std::function<void()> work) {
    return start_cpu(time, [this, work = std::move(work)](cpu& self) {
      as_workload(self, work);
      destroy_thread_locals(self);
    });
  }

  [[nodiscard]] bool is_freed(std::uintptr_t address) const {
    const auto found = freed_.find(address / page);
    return found != freed_.end() && found->second[address % page / word];
  }

  double step() {
    if (random_.below(odds_) != 0) return 1;
    const bool outlasts_timeouts = random_.below(16) == 0;
    return 1 + random_.below(2 << random_.below(outlasts_timeouts ? 22 : 12));
  }

  dice random_;
  int odds_;
  std::unordered_map<std::uintptr_t, page_map> freed_;
};

void mark(const volatile void* start, std::size_t size, bool is_free) {
  if (const trap model; model) {
    static_cast<explorer*>(model::running_machine)->mark(start, size, is_free);
  }
}

std::string how_to_replay;
int races_reached = 0;

extern "C" void report_crash(int signal) {
  std::ignore = write(STDERR_FILENO, how_to_replay.data(), how_to_replay.size());
  std::ignore = std::signal(signal, SIG_DFL);
  std::ignore = std::raise(signal);
}

}  // namespace

void play_schedule(const scenario& play, int seed) {
  explorer(seed).run([&] { play(seed); });
}

::testing::AssertionResult holds_in_every_schedule(const scenario& play) {
  for (const int crash : {SIGSEGV, SIGABRT, SIGILL}) std::ignore = std::signal(crash, report_crash);
  const int first = test_seed();
  const int count = setting("ARCLINE_TEST_SCHEDULES", 1'000);
  races_reached = 0;
  for (int seed = first; seed < first + count; ++seed) {
    how_to_replay = "\nReplay it with ARCLINE_TEST_SEED=" + std::to_string(seed) + '\n';
    try {
      play_schedule(play, seed);
    } catch (const std::exception& error) {
      return ::testing::AssertionFailure() << error.what() << how_to_replay;
    }
  }
  if (races_reached == 0) return ::testing::AssertionFailure() << "no schedule reached the race";
  return ::testing::AssertionSuccess();
}

void expect(bool holds, std::string_view claim, std::source_location where) {
  if (holds) return;
  const trap model;
  model->fail(model.self(), std::string(where.file_name()) + ':' + std::to_string(where.line()) +
                                ": an expectation failed. " + std::string(claim));
}

void reached_the_race() { ++races_reached; }

}  // namespace arcline::test

// The library tells AddressSanitizer of the memory that it pools, and here that means us.
extern "C" {
void __asan_poison_memory_region(const volatile void* start, std::size_t size) {
  arcline::test::mark(start, size, true);
}
void __asan_unpoison_memory_region(const volatile void* start, std::size_t size) {
  arcline::test::mark(start, size, false);
}
}
