#pragma once

#include <algorithm>
#include <array>
#include <concepts>
#include <cstddef>
#include <memory>
#include <string_view>

#include <arcline/platform/scope.hpp>

namespace arcline::detail {

/// How a database wants a value destroyed. It is given the key and the value.
template <class Deleter>
concept block_deleter =
    std::copyable<Deleter> && std::invocable<const Deleter&, std::string_view, void*>;

/// What a database passes to `Insert`.
template <block_deleter Deleter>
struct block_offer {
  std::string_view key;
  void* value;
  std::size_t charge;
  Deleter deleter;
  float miss_cost_per_byte = 1;
};

/// One of a database's values, with its key, which the deleter needs. So the whole of it is the
/// cache's key, and it is hashed and compared as the text of that key.
template <block_deleter Deleter>
class db_block : immovable {
 public:
  explicit db_block(const block_offer<Deleter>& offered)
      : value(offered.value),
        charge(offered.charge),
        deleter(offered.deleter),
        miss_cost_per_byte(offered.miss_cost_per_byte),
        key_size_(offered.key.size()),
        long_key_(key_size_ > short_key_.size() ? new char[key_size_] : nullptr) {
    std::ranges::copy(offered.key, long_key_ ? long_key_.get() : short_key_.data());
  }

  ~db_block() {
    if (is_owned_) deleter(key(), value);
  }

  [[nodiscard]] std::string_view key() const noexcept {
    return {long_key_ ? long_key_.get() : short_key_.data(), key_size_};
  }
  operator std::string_view() const noexcept { return key(); }

  /// Leaves the value to the database. Only for a block that no other thread has seen.
  void disown() const noexcept { is_owned_ = false; }

  void* const value;
  const std::size_t charge;
  const Deleter deleter;
  const float miss_cost_per_byte;

 private:
  mutable bool is_owned_ = true;
  std::size_t key_size_;
  std::array<char, 16> short_key_{};  ///< Both hosts' keys fit, and are one too long for a string.
  std::unique_ptr<char[]> long_key_;  // NOLINT(modernize-avoid-c-arrays): its size is known here
};

struct same_text {
  using is_transparent = void;

  bool operator()(std::string_view one, std::string_view other) const noexcept {
    return one == other;
  }
};

}  // namespace arcline::detail
