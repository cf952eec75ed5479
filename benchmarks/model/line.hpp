#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>

#include "model/model.hpp"

namespace arcline::model {

/// Return addresses, innermost first, and then zeros.
using call_chain = std::array<std::uintptr_t, 8>;

/// An access, as far as it lies in one line.
struct line_access {
  std::uint64_t cpu_bit;
  std::size_t offset;
  std::size_t size;
  bool writes;
};

/// Who has a copy of one line. Caches have no limit, so only another CPU takes a line away, and a
/// line that nobody has written costs nothing to read.
///
/// To tell true sharing from false, the same rules are applied to each byte by itself. A transfer
/// is true if, before the CPU's next transfer of the line, it would have needed one for a byte.
class line {
 public:
  struct waiter {
    auto operator<=>(const waiter&) const = default;

    call_chain code;
    std::size_t offset;
    std::size_t size;
    bool writes;
  };

  struct traffic {
    std::uint64_t transfers = 0;
    std::uint64_t true_transfers = 0;
    std::map<waiter, std::uint64_t> waiters;
  };

  [[nodiscard]] bool needs_transfer(const line_access& access) const {
    return is_miss(holders_, written_bytes_ != 0, access);
  }

  /// Queues a transfer, and says when it starts. Transfers take turns, except that any number of
  /// CPUs can copy a line that is already shared.
  double queue_transfer(const line_access& access, double now, double duration) {
    if (!detail_) start_following_bytes();
    const double start = std::max(now, busy_until_);
    if (access.writes || is_modified_) busy_until_ = start + duration;
    is_modified_ = access.writes;
    return start;
  }

  /// The request has reached the holders: a write takes the line from them, a read shares it.
  void claim(const line_access& access) { hand_to(holders_, access); }

  /// Call it for a transfer that is to be counted, before `use`.
  void count_transfer(const line_access& access, const call_chain& code) {
    ++detail_->counted.transfers;
    ++detail_->counted.waiters[{code, access.offset, access.size, access.writes}];
    detail_->unproven |= access.cpu_bit;
  }

  void use(const line_access& access) {
    const std::uint64_t bytes = (~std::uint64_t{0} >> (line_size - access.size)) << access.offset;
    if (detail_) follow_bytes(access);
    used_bytes_ |= bytes;
    if (!access.writes) return;
    written_bytes_ |= bytes;
    is_modified_ = true;
  }

  /// Null for a line that has never moved.
  [[nodiscard]] const traffic* counted() const { return detail_ ? &detail_->counted : nullptr; }

 private:
  struct byte_detail {
    std::array<std::uint64_t, line_size> holders{};
    std::uint64_t unproven = 0;  ///< The CPUs whose last transfer is false so far.
    traffic counted;
  };

  static bool is_miss(std::uint64_t holders, bool was_written, const line_access& access) {
    return access.writes ? (holders & ~access.cpu_bit) != 0
                         : was_written && (holders & access.cpu_bit) == 0;
  }

  static void hand_to(std::uint64_t& holders, const line_access& access) {
    holders = access.writes ? access.cpu_bit : holders | access.cpu_bit;
  }

  /// Most lines never move, so this waits for the first transfer.
  void start_following_bytes() {
    detail_ = std::make_unique<byte_detail>();
    for (std::size_t byte = 0; byte < line_size; ++byte) {
      if (((used_bytes_ >> byte) & 1U) != 0) detail_->holders[byte] = holders_;
    }
  }

  void follow_bytes(const line_access& access) {
    bool is_shared = false;
    for (std::size_t byte = access.offset; byte < access.offset + access.size; ++byte) {
      is_shared |= is_miss(detail_->holders[byte], ((written_bytes_ >> byte) & 1U) != 0, access);
      hand_to(detail_->holders[byte], access);
    }
    if (!is_shared || (detail_->unproven & access.cpu_bit) == 0) return;
    detail_->unproven &= ~access.cpu_bit;
    ++detail_->counted.true_transfers;
  }

  std::uint64_t holders_ = 0;
  std::uint64_t used_bytes_ = 0;
  std::uint64_t written_bytes_ = 0;
  double busy_until_ = 0;
  bool is_modified_ = false;  ///< Once the queued transfers are over.
  std::unique_ptr<byte_detail> detail_;
};

}  // namespace arcline::model
