// The Solaris case: a block cache beside a neighbour whose use of memory swings. The host and the
// neighbour are a model, so that no real memory need run out; the cache, its pages and the calls
// that give them back are real.

#include <sys/mman.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <fstream>
#include <functional>
#include <memory>
#include <new>
#include <optional>
#include <sstream>
#include <string>
#include <thread>
#include <vector>

#include <benchmark/benchmark.h>

#include <arcline/block_arena.hpp>
#include <arcline/cache.hpp>
#include <arcline/memory_governor.hpp>

#include "suites.hpp"
#include "support/figure_table.hpp"
#include "support/latencies.hpp"
#include "support/memory.hpp"

namespace arcline::bench {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t block_bytes = 8192;
constexpr std::size_t host_bytes = 256 * mib;
constexpr std::size_t reserve_bytes = host_bytes / 10;  // The governor's default.
constexpr std::size_t max_blocks = 128 * mib / block_bytes;
constexpr std::size_t blocks_read = 2 * max_blocks;
constexpr std::chrono::milliseconds pressure_length = 4s;

/// Every 7 ms it takes or frees 16 MiB, which at first just crosses the reserve. Halfway it takes
/// another 32 MiB for good.
std::size_t neighbour_bytes(stopwatch::duration since_start) {
  const bool is_high = (since_start / 7ms) % 2 == 1;
  return (94 + (is_high ? 16U : 0U) + (since_start > pressure_length / 2 ? 32U : 0U)) * mib;
}

template <class Block>
void read_block(cache<std::uint64_t, Block>& blocks, std::invocable auto allocate) {
  const auto block = blocks.get_or_load(detail::thread_random() % blocks_read, [&](std::uint64_t) {
    Block loaded = allocate();
    std::memset(loaded.data(), 1, block_bytes);
    return loaded;
  });
  benchmark::DoNotOptimize(*block->data());
}

/// Keeps the reserve exactly, looking every millisecond, and unmaps each block that a shrink frees.
/// Blocks that are evicted only to make room are reused, which spares it most unmapping.
class soft_reserve {
 public:
  explicit soft_reserve(std::function<std::size_t()> available)
      : available_(std::move(available)) {}
  soft_reserve(const soft_reserve&) = delete;
  soft_reserve& operator=(const soft_reserve&) = delete;
  ~soft_reserve() {
    blocks.clear();
    unmap_spares();
  }

  void read() {
    read_block(blocks, [&] { return block{{take(), {&spares_}}}; });
  }

  void adjust() {
    const std::size_t spare =
        std::max(resident_bytes() + available_(), reserve_bytes) - reserve_bytes;
    const std::size_t wanted = std::min(spare / block_bytes, max_blocks);
    if (wanted == blocks.capacity()) return;
    ++resizes_;
    const bool shrinks = wanted < blocks.capacity();
    blocks.set_capacity(wanted);
    if (shrinks) unmap_spares();
  }

  [[nodiscard]] std::size_t resident_bytes() const { return mapped_ * block_bytes; }
  [[nodiscard]] std::uint64_t resizes() const { return resizes_; }
  [[nodiscard]] std::uint64_t release_calls() const { return unmapped_; }

 private:
  struct spare_maker {
    void operator()(void* start) const { spares->push_back(start); }
    std::vector<void*>* spares;
  };
  struct block {
    [[nodiscard]] std::byte* data() const { return static_cast<std::byte*>(start.get()); }
    std::unique_ptr<void, spare_maker> start;
  };

  void* take() {
    if (spares_.empty()) {
      void* const start =
          mmap(nullptr, block_bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
      if (start == MAP_FAILED) throw std::bad_alloc();
      ++mapped_;
      return start;
    }
    void* const start = spares_.back();
    spares_.pop_back();
    return start;
  }

  void unmap_spares() {
    for (void* const start : spares_) munmap(start, block_bytes);
    mapped_ -= spares_.size();
    unmapped_ += spares_.size();
    spares_.clear();
  }

  std::function<std::size_t()> available_;
  std::vector<void*> spares_;
  std::size_t mapped_ = 0;
  std::uint64_t unmapped_ = 0;
  std::uint64_t resizes_ = 0;

 public:
  cache<std::uint64_t, block> blocks{max_blocks};
};

/// The arena and the governor keep their default settings, and their own threads.
template <bool Governed>
class in_arena {
  block_arena<> arena_{block_bytes};

 public:
  explicit in_arena(const std::function<std::size_t()>& available) {
    if (!Governed) return;
    governor_.emplace(blocks, governor_options{.bytes_per_unit = block_bytes, .memory = [=] {
                                                 return memory_reading{host_bytes, available()};
                                               }});
  }

  void read() {
    read_block(blocks, [&] { return arena_.allocate(); });
  }
  void adjust() {}

  [[nodiscard]] std::size_t resident_bytes() const { return arena_.stats().resident_bytes; }
  [[nodiscard]] std::uint64_t release_calls() const { return arena_.stats().release_calls; }
  [[nodiscard]] std::uint64_t resizes() const {
    const governor_stats counts = governor_ ? governor_->stats() : governor_stats{};
    return counts.bounds + counts.shortages + counts.surpluses;
  }

  cache<std::uint64_t, block_arena<>::block> blocks{max_blocks};

 private:
  std::optional<memory_governor> governor_;
};

/// Of the whole host. Empty where the kernel does not count them.
std::optional<double> tlb_shootdowns() {
  std::ifstream interrupts("/proc/interrupts");
  for (std::string line, name; std::getline(interrupts, line);) {
    std::istringstream row(line);
    if (!(row >> name) || name != "TLB:") continue;
    double sum = 0;
    for (double on_one_cpu = 0; row >> on_one_cpu;) sum += on_one_cpu;
    return sum;
  }
  return std::nullopt;
}

/// Copies a block of its own, over and over, and shares nothing but the address space. A copy is
/// so short that timer ticks fall on fewer than one in a thousand.
void run_unrelated_work(const std::stop_token& stop, latencies& times) {
  const std::vector<std::byte> source(block_bytes);
  std::vector<std::byte> copy(block_bytes);
  while (!stop.stop_requested()) {
    times.time([&] {
      std::memcpy(copy.data(), source.data(), block_bytes);
      benchmark::DoNotOptimize(copy);
    });
  }
}

template <std::constructible_from<std::function<std::size_t()>> Form>
figures measure() {
  std::atomic<std::size_t> available = host_bytes;
  Form form([&] { return available.load(); });
  while (form.blocks.size() < max_blocks) form.read();
  const cache_stats warm = form.blocks.stats();

  latencies unrelated(std::size_t{1} << 25U);
  std::jthread bystander(run_unrelated_work, std::ref(unrelated));
  const std::optional<double> shootdowns_before = tlb_shootdowns();
  const stopwatch::time_point start = stopwatch::now();
  for (auto now = start; now < start + pressure_length; now = stopwatch::now()) {
    available =
        host_bytes - std::min(host_bytes, neighbour_bytes(now - start) + form.resident_bytes());
    form.adjust();
    while (stopwatch::now() < now + 1ms) form.read();
  }
  const std::optional<double> shootdowns_after = tlb_shootdowns();
  bystander = {};

  const cache_stats served = form.blocks.stats();
  const auto hits = static_cast<double>(served.hits - warm.hits);
  const double reads = hits + static_cast<double>(served.misses - warm.misses);
  figures all{{"resizes", form.resizes()}, {"release calls", form.release_calls()}};
  if (shootdowns_before && shootdowns_after) {
    all.emplace_back("TLB shootdowns", *shootdowns_after - *shootdowns_before);
  }
  all.insert(all.end(), {{"other p99.9 us", unrelated.percentile(99.9)},
                         {"M reads", reads / 1e6},
                         {"% hits", 100 * hits / reads},
                         {"MiB at end", static_cast<double>(form.resident_bytes()) / mib}});
  return all;
}

}  // namespace

void add_pressure_suite() {
  add_experiment("soft_reserve", measure<soft_reserve>);
  add_experiment("governor_arena", measure<in_arena<true>>);
  add_experiment("hard_maximum", measure<in_arena<false>>);
}

}  // namespace arcline::bench
