#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <limits>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "replay/trace.hpp"
#include "replay/turn_taker.hpp"

namespace arcline::replay {

inline constexpr std::array<std::string_view, 3> algorithm_names{"lazy_arc", "exact_arc", "lru"};

/// Threads that serve the requests in turns. The hit ratio then shows what sublists cost.
struct turns {
  static constexpr std::size_t length = 128;
  static constexpr std::size_t max_threads = 256;

  std::size_t threads = 1;
  /// After this many requests, half of the threads go idle.
  std::uint64_t idle_after = std::numeric_limits<std::uint64_t>::max();
};

/// Serves one stream of requests through each algorithm at each capacity, from a cold start. A hit
/// leaves the entry at the size that it came with.
class simulation {
 public:
  struct result {
    std::size_t capacity = 0;
    std::array<std::uint64_t, algorithm_names.size()> hits{};
  };

  /// Serves some requests, and says how many hit.
  using server = std::function<std::uint64_t(std::span<const request>)>;

  explicit simulation(std::span<const std::size_t> capacities, turns taken = {});

  void serve(request next);

  /// Only reads count.
  [[nodiscard]] std::uint64_t requests() const { return requests_; }
  [[nodiscard]] double percent_of_requests(std::uint64_t count) const {
    return 100 * static_cast<double>(count) / static_cast<double>(requests_);
  }
  [[nodiscard]] const std::vector<result>& finish();

 private:
  void flush();
  void serve_pending();

  std::vector<std::array<server, algorithm_names.size()>> servers_;
  std::vector<result> results_;
  std::vector<request> pending_;  ///< Each cache serves a run of requests while its lines are warm.
  std::uint64_t requests_ = 0;
  std::uint64_t idle_after_;
  std::vector<turn_taker> threads_;  ///< None if the caller serves.
  std::optional<turn_taker> consumer_;
  std::size_t turns_taken_ = 0;
};

}  // namespace arcline::replay
