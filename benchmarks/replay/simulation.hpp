#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>
#include <string_view>
#include <vector>

#include "replay/trace.hpp"

namespace arcline::replay {

inline constexpr std::array<std::string_view, 3> algorithm_names{"lazy_arc", "exact_arc", "lru"};

/// Serves one stream of requests through each algorithm at each capacity, from a cold start. A
/// miss inserts its key; a hit leaves the entry at the size that it came with.
class simulation {
 public:
  struct result {
    std::size_t capacity = 0;
    std::array<std::uint64_t, algorithm_names.size()> hits{};
  };

  /// Serves some requests, and says how many hit.
  using server = std::function<std::uint64_t(std::span<const request>)>;

  explicit simulation(std::span<const std::size_t> capacities);

  void serve(request next);

  [[nodiscard]] std::uint64_t requests() const { return requests_; }
  [[nodiscard]] const std::vector<result>& finish();

 private:
  void flush();

  std::vector<std::array<server, algorithm_names.size()>> servers_;
  std::vector<result> results_;
  std::vector<request> pending_;  ///< Each cache serves a run of requests while its lines are warm.
  std::uint64_t requests_ = 0;
};

}  // namespace arcline::replay
