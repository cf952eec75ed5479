#pragma once

#include <algorithm>
#include <cstddef>
#include <optional>
#include <utility>
#include <vector>

#include <arcline/cache/entry/entry.hpp>
#include <arcline/platform/errors.hpp>
#include <arcline/platform/striped.hpp>
#include <arcline/policy/guard.hpp>
#include <arcline/policy/locks.hpp>

namespace arcline::detail {

/// The hashes of the keys that have been written since the feed last looked, unless those are too
/// many. It keeps a `sync` after a few writes from reading all of RAM.
///
/// Locking: one lock for each stripe, under which nothing else is taken.
class new_values {
 public:
  void add(hash_bits hash) noexcept {
    stripe& own = stripes_.local();
    const guard lock(own.lock, lock_name);
    own.has_overflowed = own.has_overflowed || own.hashes.size() == most_per_stripe ||
                         !succeeds([&] { own.hashes.push_back(hash); });
  }

  /// In order, and each once. Empty if some have been left out.
  [[nodiscard]] std::optional<std::vector<hash_bits>> take() {
    std::vector<hash_bits> all;
    bool is_whole = true;
    stripes_.for_each([&](stripe& each) {
      const guard lock(each.lock, lock_name);
      all.insert(all.end(), each.hashes.begin(), each.hashes.end());
      is_whole &= !std::exchange(each.has_overflowed, false);
      each.hashes.clear();
    });
    if (!is_whole) return std::nullopt;
    std::ranges::sort(all);
    all.erase(std::ranges::unique(all).begin(), all.end());
    return all;
  }

 private:
  static constexpr const char* lock_name = "hybrid.new_values";
  static constexpr std::size_t most_per_stripe = 16'384;

  struct stripe {
    spinlock lock;
    bool has_overflowed = false;
    std::vector<hash_bits> hashes;
  };

  striped<stripe> stripes_;
};

}  // namespace arcline::detail
