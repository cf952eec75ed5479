#pragma once

#include <cmath>
#include <cstddef>
#include <cstdint>
#include <unordered_map>

#include <arcline/platform/mix.hpp>

namespace arcline::replay {

/// Counts keys in bounded memory: exactly up to a limit, and then in a sample, chosen by hash, that
/// is halved whenever it reaches the limit again. The error is then about 0.2%.
class distinct_keys {
 public:
  explicit distinct_keys(std::size_t limit = std::size_t{1} << 20U) : limit_(limit) {}

  void add(std::uint64_t key, std::uint64_t size) {
    const std::uint64_t hash = detail::mix(key);
    if (!is_sampled(hash)) return;
    has_repeats_ |= !sizes_.try_emplace(hash, size).second;
    while (sizes_.size() > limit_) {
      ++halvings_;
      std::erase_if(sizes_, [&](const auto& each) { return !is_sampled(each.first); });
    }
  }

  [[nodiscard]] bool is_estimate() const { return halvings_ != 0; }
  [[nodiscard]] bool has_repeats() const { return has_repeats_; }
  [[nodiscard]] std::uint64_t count() const { return std::uint64_t{sizes_.size()} << halvings_; }

  [[nodiscard]] double bytes() const {
    double sum = 0;
    for (const auto& [hash, size] : sizes_) sum += static_cast<double>(size);
    return std::ldexp(sum, static_cast<int>(halvings_));
  }

 private:
  [[nodiscard]] bool is_sampled(std::uint64_t hash) const {
    return hash <= UINT64_MAX >> halvings_;
  }

  std::size_t limit_;
  std::unordered_map<std::uint64_t, std::uint64_t> sizes_;
  unsigned halvings_ = 0;
  bool has_repeats_ = false;
};

}  // namespace arcline::replay
