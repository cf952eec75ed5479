// Instrumented, unlike the tests that run these.

#include "model/workloads.hpp"

#include <pthread.h>

#include <array>
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <cstring>
#include <memory>
#include <mutex>

#include <shared_mutex>
#include <stdexcept>
#include <thread>

#include <arcline/policy.hpp>

#include "scenarios/lists.hpp"
#include "scenarios/pool.hpp"

namespace arcline::test::modelled {
namespace {

using bench::keep;

template <std::size_t Stride>
struct alignas(cache_line_size) counters {
  struct alignas(Stride) slot {
    std::atomic<std::uint64_t> count{0};
  };

  explicit counters(std::size_t /*cpus*/) { model::label(&slots, sizeof slots, "counters"); }
  void operate(std::size_t cpu) { ++slots.at(cpu).count; }

  std::array<slot, model::max_cpus> slots;
};

struct alignas(cache_line_size) global_counter_type {
  std::atomic<std::uint64_t> count{0};
} global_counter;

/// CPU 0 changes one half of a line by `memset`, and the others read the other half.
struct alignas(cache_line_size) halves {
  explicit halves(std::size_t /*cpus*/) {}
  void operate(std::size_t cpu) {
    std::array<char, 32> copy{};
    if (cpu == 0) {
      std::memset(bytes.data(), 1, size);
    } else {
      std::memcpy(copy.data(), &bytes[32], size);
    }
    keep(&copy);
  }

  std::array<char, 64> bytes{};
  alignas(cache_line_size) std::size_t size = 32;
};

void require(bool holds, const char* complaint) {
  if (!holds) throw std::logic_error(complaint);
}

template <lock_policy Lock>
struct exclusion {
  explicit exclusion(std::size_t /*cpus*/) {}
  void operate(std::size_t cpu) {
    if constexpr (std::same_as<Lock, std::shared_mutex>) {
      const std::shared_lock reading(lock);
      require(inside == 0, "a reader met a writer");
    }
    const std::lock_guard held(lock);
    if constexpr (std::same_as<Lock, std::recursive_mutex>) {
      const std::lock_guard again(lock);
    }
    inside = cpu + 1;
    std::this_thread::yield();
    require(inside.exchange(0) == cpu + 1, "two CPUs held one lock");
  }

  Lock lock;
  std::atomic<std::size_t> inside{0};
};

/// The CPUs take strict turns.
struct relay {
  explicit relay(std::size_t count) : cpus(count) {}
  void operate(std::size_t cpu) {
    std::call_once(once, [&] {
      std::this_thread::yield();
      ++starts;
    });
    require(starts == 1, "call_once did not run once");
    std::unique_lock held(lock);
    changed.wait(held, [&] { return turn % cpus == cpu; });
    ++turn;
    changed.notify_all();
  }

  std::size_t cpus;
  std::size_t turn = 0;
  int starts = 0;
  std::once_flag once;
  std::mutex lock;
  std::condition_variable changed;
};

}  // namespace

model::operation packed_counters(std::size_t cpus) { return model::set_up_of<counters<8>>(cpus); }
model::operation padded_counters(std::size_t cpus) { return model::set_up_of<counters<64>>(cpus); }
model::operation copied_halves(std::size_t cpus) { return model::set_up_of<halves>(cpus); }
model::operation strict_turns(std::size_t cpus) { return model::set_up_of<relay>(cpus); }

model::operation one_counter(std::size_t /*cpus*/) {
  return [](std::size_t /*cpu*/) { ++global_counter.count; };
}

model::operation packed_sublists(std::size_t cpus) {
  return model::set_up_of<bench::own_sublists<spinlock>>(cpus);
}
model::operation padded_sublists(std::size_t cpus) {
  return model::set_up_of<bench::own_sublists<cache_aligned<spinlock>>>(cpus);
}
model::operation hashed_pool(std::size_t cpus) {
  return model::set_up_of<bench::pbuf_cycle<multilist_policy>>(cpus);
}
model::operation default_pool(std::size_t cpus) {
  return model::set_up_of<bench::pbuf_cycle<default_policy>>(cpus);
}

std::vector<model::set_up> exclusive_locks() {
  return {model::set_up_of<exclusion<std::mutex>>, model::set_up_of<exclusion<spinlock>>,
          model::set_up_of<exclusion<std::recursive_mutex>>,
          model::set_up_of<exclusion<std::shared_mutex>>};
}

model::operation own_identities(std::size_t cpus) {
  require(detail::cpu_count() == cpus, "the CPU count is not the model's");
  return [](std::size_t cpu) {
    thread_local const auto first_user = std::make_unique<std::size_t>(cpu);
    require(*first_user == cpu, "a thread_local is shared");
    require(detail::cpu_hint() == cpu, "the CPU hint is wrong");
    require(detail::this_thread_hints().identity == cpu + 1, "the thread hint is wrong");
  };
}

model::operation millisecond_waits(std::size_t /*cpus*/) {
  return [](std::size_t /*cpu*/) {
    std::mutex lock;
    std::unique_lock held(lock);
    std::condition_variable().wait_for(held, std::chrono::milliseconds(1), [] { return false; });
  };
}

model::operation sleeps_for_ever(std::size_t /*cpus*/) {
  return [](std::size_t /*cpu*/) { std::atomic<int>(0).wait(0); };
}

model::operation spins_for_ever(std::size_t /*cpus*/) {
  return [](std::size_t /*cpu*/) {
    for (const std::atomic<bool> done{false}; !done;) keep(&done);
  };
}

model::operation starts_a_thread(std::size_t /*cpus*/) {
  return [](std::size_t /*cpu*/) { std::thread([] {}).join(); };
}

model::operation shares_a_thread_local(std::size_t /*cpus*/) {
  return [](std::size_t /*cpu*/) {
    static thread_local int node = 0;
    static std::atomic<int*> tail;
    tail = &node;
  };
}

model::operation takes_a_posix_spinlock(std::size_t /*cpus*/) {
  return [](std::size_t /*cpu*/) {
    pthread_spinlock_t lock{};
    pthread_spin_init(&lock, PTHREAD_PROCESS_PRIVATE);
    pthread_spin_lock(&lock);
  };
}

model::operation throws_on_cpu_1(std::size_t /*cpus*/) {
  return [](std::size_t cpu) { require(cpu != 1, "CPU 1"); };
}

}  // namespace arcline::test::modelled
