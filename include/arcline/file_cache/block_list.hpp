#pragma once

#include <algorithm>
#include <array>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <utility>

#include <arcline/file_cache/l2_file_state.hpp>
#include <arcline/platform/scope.hpp>
#include <arcline/policy/guard.hpp>
#include <arcline/policy/lists.hpp>
#include <arcline/policy/locks.hpp>

namespace arcline::detail {

/// The blocks of one file that are in RAM, so that dropping them takes a search of neither the file
/// nor the cache. It lasts as long as they do.
///
/// Locking: one lock, under which nothing else is taken.
class block_list : immovable {
 public:
  /// A block's place on the list, which it has from its making until it is destroyed.
  class member : immovable, tailq::node {
   public:
    member(std::shared_ptr<block_list> list, std::uint64_t block) noexcept
        : list_(std::move(list)), block_(block) {
      const guard lock(list_->lock_, lock_name);
      list_->members_.push_back(*this);
      ++list_->size_;
    }

    ~member() {
      const guard lock(list_->lock_, lock_name);
      list_->members_.erase(*this);
      --list_->size_;
    }

    [[nodiscard]] const std::shared_ptr<block_list>& list() const noexcept { return list_; }
    [[nodiscard]] std::uint64_t block() const noexcept { return block_; }

   private:
    friend block_list;

    std::shared_ptr<block_list> list_;
    std::uint64_t block_;
  };

  [[nodiscard]] std::size_t size() noexcept {
    const guard lock(lock_, lock_name);
    return size_;
  }

  /// Shows `visit`, with no lock held, the number of each block that stays on the list meanwhile,
  /// and perhaps of others. It keeps its place by rotating the list, so one walk runs at a time.
  void for_each(std::invocable<std::uint64_t> auto visit) noexcept {
    std::array<std::uint64_t, 64> room{};
    for (std::size_t left = size(); left > 0;) {
      const std::span<std::uint64_t> batch = std::span(room).first(std::min(left, room.size()));
      for (const std::uint64_t block : rotate(batch)) visit(block);
      left -= batch.size();
    }
  }

  l2_file_state on_l2;

 private:
  static constexpr const char* lock_name = "files.blocks";

  /// Moves blocks from the front to the back, and gives their numbers.
  std::span<std::uint64_t> rotate(std::span<std::uint64_t> room) noexcept {
    const guard lock(lock_, lock_name);
    const std::span<std::uint64_t> numbers = room.first(std::min(room.size(), size_));
    for (std::uint64_t& number : numbers) {
      auto& first = static_cast<member&>(*members_.front());
      members_.erase(first);
      members_.push_back(first);
      number = first.block_;
    }
    return numbers;
  }

  spinlock lock_;
  tailq members_;
  std::size_t size_ = 0;
};

}  // namespace arcline::detail
