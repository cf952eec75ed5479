#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <optional>

#include <boost/intrusive/set.hpp>

#include <arcline/file_cache/blocks.hpp>
#include <arcline/platform/scope.hpp>

namespace arcline::detail {

/// Where a block was on L2, and how to tell that it still is.
struct l2_copy {
  std::size_t slot = 0;
  std::uint32_t batch = 0;
  std::uint64_t checksum = 0;
};

/// Which block each slot of L2 holds. A hand goes round, and overwrites the oldest. Slots are
/// written in batches, one at a time. It has no lock, thread or device.
///
/// A record belongs to its slot, and not to the block in RAM, so neither eviction nor a reload
/// touches it; and it is being written only while its batch is the open one, so a batch ends for
/// all its blocks in one step.
class l2_ring : immovable {
 public:
  /// The memory of one record, with its share of the container.
  static constexpr std::size_t record_weight = 64;

  [[nodiscard]] std::size_t limit() const noexcept { return limit_; }
  [[nodiscard]] std::size_t blocks() const noexcept { return by_key_.size(); }
  [[nodiscard]] std::size_t weight() const noexcept { return records_.size() * record_weight; }

  /// Changes whenever a quarter of the ring has been overwritten. Never 0.
  [[nodiscard]] std::uint32_t epoch() const noexcept {
    return static_cast<std::uint32_t>((claims_ / quarter()) << 1U) | 1U;
  }

  /// Records come into being as the hand first reaches them.
  void set_limit(std::size_t slots) noexcept {
    limit_ = slots;
    for (; records_.size() > limit_; records_.pop_back()) vacate(records_.back());
    claims_left_ = 0;  // Or the open batch might come round to a slot of its own.
  }

  /// Even if it is being written.
  [[nodiscard]] bool has(block_key key) const noexcept {
    return by_key_.find(key) != by_key_.end();
  }

  [[nodiscard]] std::optional<l2_copy> find(block_key key) const noexcept {
    const auto found = by_key_.find(key);
    if (found == by_key_.end() || (is_writing_ && found->batch == batch_)) return std::nullopt;
    return l2_copy{found->slot, found->batch, found->checksum};
  }

  /// Whether its slot has been given to another block, or given up.
  [[nodiscard]] bool has_overtaken(const l2_copy& copy) const noexcept {
    return copy.slot >= records_.size() || records_[copy.slot].batch != copy.batch;
  }

  /// For one that has not been overtaken.
  void forget(const l2_copy& copy) noexcept { vacate(records_[copy.slot]); }

  /// Forgets up to `most` of these blocks. False if there may be more.
  bool forget(file_number file, block_range range, std::size_t most) noexcept {
    auto each = by_key_.lower_bound({file, range.first});
    for (; most > 0; --most) {
      if (each == by_key_.end() || each->key >= block_key{file, range.end}) return true;
      vacate(*each++);
    }
    return false;
  }

  /// Gives the most blocks that the batch may have.
  std::size_t begin_batch() noexcept {
    ++batch_;
    is_writing_ = true;
    claimed_ = 0;
    claims_left_ = std::min(quarter(), limit_);
    return claims_left_;
  }

  /// The slot for a block of the open batch. Empty if that is full, or the ring has the block.
  std::optional<std::size_t> claim(block_key key, std::uint64_t checksum) {
    if (claims_left_ == 0 || has(key)) return std::nullopt;
    if (hand_ >= limit_ || hand_ > records_.size()) hand_ = 0;
    record& taken = hand_ == records_.size() ? records_.emplace_back() : records_[hand_];
    vacate(taken);
    taken.key = key;
    taken.checksum = checksum;
    taken.slot = static_cast<std::uint32_t>(hand_);
    taken.batch = batch_;
    by_key_.insert(taken);
    if (claimed_++ == 0) batch_start_ = hand_;
    --claims_left_;
    ++claims_;
    return hand_++;
  }

  void end_batch(bool is_written) noexcept {
    is_writing_ = false;
    if (is_written) return;
    // It runs on from its start, and perhaps round to the first slots.
    for (const std::size_t first : {batch_start_, std::size_t{0}}) {
      for (std::size_t at = first; at < records_.size() && records_[at].batch == batch_; ++at) {
        vacate(records_[at]);
      }
    }
  }

 private:
  struct record
      : boost::intrusive::set_base_hook<boost::intrusive::link_mode<boost::intrusive::normal_link>,
                                        boost::intrusive::optimize_size<true>> {
    block_key key;  ///< Of file 0 while the slot is vacant.
    std::uint64_t checksum = 0;
    std::uint32_t slot = 0;
    std::uint32_t batch = 0;  ///< It wraps; behind it there is still the checksum.
  };
  static_assert(sizeof(record) < record_weight);

  struct key_of {
    using type = block_key;
    const block_key& operator()(const record& each) const noexcept { return each.key; }
  };

  [[nodiscard]] std::size_t quarter() const noexcept {
    return std::max<std::size_t>(1, limit_ / 4);
  }

  void vacate(record& held) noexcept {
    if (held.key.file != 0) by_key_.erase(by_key_.iterator_to(held));
    held.key = {};
  }

  std::deque<record> records_;
  /// A tree, so that a file's blocks lie together and growth never stops to rehash.
  boost::intrusive::set<record, boost::intrusive::key_of_value<key_of>> by_key_;
  std::size_t limit_ = 0;
  std::size_t hand_ = 0;
  std::uint64_t claims_ = 0;
  std::uint32_t batch_ = 0;
  bool is_writing_ = false;
  std::size_t batch_start_ = 0;
  std::size_t claimed_ = 0;
  std::size_t claims_left_ = 0;
};

}  // namespace arcline::detail
