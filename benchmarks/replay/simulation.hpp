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

/// The last is `lazy_arc` again, and is told what each miss costs. The others are not.
inline constexpr std::array<std::string_view, 4> algorithm_names{"lazy_arc", "exact_arc", "lru",
                                                                 "miss_cost"};
inline constexpr std::size_t plain_algorithms = algorithm_names.size() - 1;

/// Threads that serve the requests in turns. The hit ratio then shows what sublists cost.
struct turns {
  static constexpr std::size_t length = 128;
  static constexpr std::size_t max_threads = 256;

  std::size_t threads = 1;
  /// After this many requests, half of the threads go idle.
  std::uint64_t idle_after = std::numeric_limits<std::uint64_t>::max();
};

enum class measure : std::uint8_t { requests, bytes, cost };

/// Some reads, by each measure. Sums of sizes may not fit in 64 bits.
struct tally {
  void add(const request& read) {
    ++requests;
    bytes += static_cast<double>(read.size);
    cost += read.cost;
  }

  std::uint64_t requests = 0;
  double bytes = 0;
  double cost = 0;
};

struct cache_features {
  bool miss_cost = false;  ///< Adds the last algorithm.
  bool lifetimes = false;
};

/// Serves one stream of requests through each algorithm at each capacity, from a cold start. A hit
/// leaves the entry at the size and cost that it came with.
class simulation {
 public:
  struct result {
    std::size_t capacity = 0;
    std::vector<tally> hits;  ///< By algorithm.
  };

  /// Serves some requests, and adds up those that hit.
  using server = std::function<void(std::span<const request>, tally&)>;

  explicit simulation(std::span<const std::size_t> capacities, turns taken = {},
                      cache_features with = {});

  void serve(request next);

  /// Only reads count.
  [[nodiscard]] std::uint64_t requests() const { return reads_.requests; }
  [[nodiscard]] double percent_of(const tally& hits, measure by) const;
  [[nodiscard]] const std::vector<result>& finish();

 private:
  void flush();
  void serve_pending();

  std::vector<std::vector<server>> servers_;
  std::vector<result> results_;
  std::vector<request> pending_;  ///< Each cache serves a run of requests while its lines are warm.
  tally reads_;
  std::uint64_t idle_after_;
  std::vector<turn_taker> threads_;  ///< None if the caller serves.
  std::optional<turn_taker> consumer_;
  std::size_t turns_taken_ = 0;
};

}  // namespace arcline::replay
