#pragma once

// A deterministic model of N CPUs that pass cache lines between them. It runs real code, compiled
// with -fsanitize=thread and linked with this in place of the sanitizer. See docs/model.md.

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "model/costs.hpp"

namespace arcline::model {

inline constexpr std::size_t max_cpus = 64;
inline constexpr std::size_t line_size = 64;

/// It is built once, for a number of CPUs. Each CPU then calls `operate` with its own number, over
/// and over.
template <class Workload>
concept workload = std::constructible_from<Workload, std::size_t> &&
                   requires(Workload work, std::size_t cpu) { work.operate(cpu); };

using operation = std::function<void(std::size_t cpu)>;
using set_up = std::function<operation(std::size_t cpus)>;

template <workload Workload>
operation set_up_of(std::size_t cpus) {
  // Aligned, so that the model's own reading of this pointer shares no line with the workload.
  struct alignas(line_size) call {
    void operator()(std::size_t cpu) const { work->operate(cpu); }
    std::shared_ptr<Workload> work;
  };
  return call{std::make_shared<Workload>(cpus)};
}

/// Gives some memory a name for the list of hot lines. Call it while the workload is being built.
void label(const void* start, std::size_t size, std::string_view name);

struct settings {
  std::size_t cpus = 2;
  /// Measured for each CPU on average, and for eight CPUs at least.
  std::uint64_t operations = 2'000;
  /// Half as many as are measured go before them, or this many in all if that is more.
  std::uint64_t warm_up = 0;
  costs cost{};
};

/// Code that had to wait for a line.
struct line_user {
  std::string function;  ///< With its file and line.
  std::size_t first_byte = 0;
  std::size_t last_byte = 0;
  bool writes = false;
  std::uint64_t transfers = 0;
};

/// The lines of one object that one piece of code waits for most, such as all of a list's locks.
struct hot_lines {
  /// False sharing is the greater part.
  [[nodiscard]] bool is_false() const { return 2 * false_transfers > transfers; }

  std::string object;
  std::size_t offset = 0;  ///< In the object, of the most awaited byte. `users` are of its line.
  std::size_t lines = 0;
  std::uint64_t transfers = 0;
  std::uint64_t false_transfers = 0;
  std::vector<line_user> users{};
};

struct prediction {
  [[nodiscard]] double operations_per_second() const {
    return 1e9 * static_cast<double>(operations) / nanoseconds;
  }
  [[nodiscard]] double per_operation(std::uint64_t count) const {
    return static_cast<double>(count) / static_cast<double>(operations);
  }

  std::uint64_t operations = 0;
  double nanoseconds = 0;
  std::uint64_t transfers = 0;
  /// Those after which the CPU used no byte that it shares with another.
  std::uint64_t false_transfers = 0;
  std::vector<hot_lines> hottest{};  ///< Most transfers first.
};

/// Throws what the workload throws, and `std::runtime_error` if it hangs or starts a thread.
/// Call it from one thread at a time.
prediction run(const set_up& make, const settings& chosen);

struct named_workload {
  std::string name;
  set_up make;
  std::uint64_t warm_up = 0;  ///< As in `settings`.
  std::uint64_t weight = 1;   ///< For long operations: this many times fewer are run.
};

/// What the model's program offers. A file of workloads defines it.
std::vector<named_workload> workloads();

}  // namespace arcline::model
