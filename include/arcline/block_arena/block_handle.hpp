#pragma once

#include <cstddef>
#include <span>
#include <utility>

#include <arcline/block_arena/slab.hpp>

namespace arcline::detail {

/// Owns one block, and gives it back to its lender when destroyed. It may move between threads,
/// but must not outlive the lender, which has `block_size()` and `take_back(header)`.
template <class Lender, list_policy List>
class block_handle {
 public:
  block_handle() = default;

  /// Empty if `lent` is null.
  block_handle(Lender& lender, block_header<List>* lent) noexcept : lender_(&lender), lent_(lent) {
    if (lent != nullptr) unpoison(lent->start, size());
  }

  block_handle(block_handle&& other) noexcept
      : lender_(other.lender_), lent_(std::exchange(other.lent_, nullptr)) {}

  block_handle& operator=(block_handle&& other) noexcept {
    block_handle old(std::move(other));
    std::swap(lender_, old.lender_);
    std::swap(lent_, old.lent_);
    return *this;
  }

  ~block_handle() { reset(); }

  explicit operator bool() const noexcept { return lent_ != nullptr; }

  /// What a new block holds is not specified. An empty handle has no bytes.
  [[nodiscard]] std::span<std::byte> bytes() const noexcept { return {data(), size()}; }
  [[nodiscard]] std::byte* data() const noexcept { return *this ? lent_->start : nullptr; }
  [[nodiscard]] std::size_t size() const noexcept { return *this ? lender_->block_size() : 0; }

  /// Gives the block back, and leaves the handle empty.
  void reset() noexcept {
    if (lent_ == nullptr) return;
    poison(data(), size());
    lender_->take_back(*std::exchange(lent_, nullptr));
  }

 private:
  Lender* lender_ = nullptr;
  block_header<List>* lent_ = nullptr;
};

}  // namespace arcline::detail
