#pragma once

#include <array>
#include <atomic>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

#include <arcline/l2_store/table.hpp>
#include <arcline/platform/cache_line.hpp>
#include <arcline/platform/scope.hpp>
#include <arcline/policy.hpp>
#include <arcline/policy/guard.hpp>

namespace arcline::detail {

/// L2's index in RAM. Keys that agree in 54 bits of their hashes share a slot, so one of them is
/// not on L2; the key in the record tells which.
///
/// Locking: one lock for each stripe, under which nothing else is taken.
template <complete_policy Policy>
class l2_index : immovable {
 public:
  static constexpr std::size_t bytes_per_entry = 24;
  static constexpr std::size_t stripe_count = 64;

  /// These three take no lock.
  [[nodiscard]] std::size_t size() const noexcept { return size_.load(relaxed); }
  [[nodiscard]] std::uint64_t record_bytes() const noexcept { return record_bytes_.load(relaxed); }
  [[nodiscard]] std::size_t memory() const noexcept { return memory_.load(relaxed); }

  /// Shows `visit` the slot, under its lock. False if there is none.
  bool visit(std::uint64_t hash, std::invocable<l2_slot&> auto visit) noexcept {
    stripe& home = stripe_of(hash);
    const guard lock = lock_of(home);
    l2_slot* const found = home.table.find(l2_slot::tag_of(hash));
    if (found != nullptr) visit(*found);
    return found != nullptr;
  }

  /// False if the hash has a slot already.
  bool insert(std::uint64_t hash, l2_slot added) {
    return change(stripe_of(hash), [&](l2_table& table) {
      if (!table.insert(added)) return false;
      size_.fetch_add(1, relaxed);
      record_bytes_.fetch_add(added.size(), relaxed);
      return true;
    });
  }

  bool replace_if(std::uint64_t hash, l2_slot next,
                  std::predicate<const l2_slot&> auto is_old) noexcept {
    bool is_replaced = false;
    visit(hash, [&](l2_slot& slot) {
      is_replaced = is_old(slot);
      if (is_replaced)
        record_bytes_.fetch_add(std::uint64_t{next.size()} - std::exchange(slot, next).size(),
                                relaxed);
    });
    return is_replaced;
  }

  bool erase_if(std::uint64_t hash, std::predicate<const l2_slot&> auto doomed) noexcept {
    return change(stripe_of(hash), [&](l2_table& table) {
      l2_slot* const found = table.find(l2_slot::tag_of(hash));
      if (found == nullptr || !doomed(*found)) return false;
      count_out(*found);
      table.erase(*found);
      table.shrink();
      return true;
    });
  }

  /// Reads the whole index, a stripe at a time. `doomed` is also given a hash that finds the slot.
  void erase_if(std::predicate<std::uint64_t, l2_slot&> auto doomed) noexcept {
    for (std::size_t number = 0; number < stripes_.size(); ++number) {
      change(stripes_[number], [&](l2_table& table) {
        table.erase_if([&](l2_slot& each) {
          return doomed((each.tag() << 16U) | number, each) && (count_out(each), true);
        });
        table.shrink();
      });
    }
  }

  void for_each(std::invocable<l2_slot&> auto visit) noexcept {
    for (stripe& each : stripes_) {
      const guard lock = lock_of(each);
      each.table.for_each(visit);
    }
  }

  /// Fills an index that is empty, and that no other thread has. It gathers each stripe's slots and
  /// then builds one table at a time, which is thus in the CPU's cache.
  class builder {
   public:
    builder(l2_index& empty, std::size_t expected) : index_(&empty) {
      for (auto& each : gathered_) each.reserve(expected / stripe_count * 45 / 32);
    }

    [[nodiscard]] std::size_t size() const noexcept { return size_; }

    void add(std::uint64_t hash, l2_slot added) {
      gathered_[hash % stripe_count].push_back(added);
      ++size_;
      record_bytes_ += added.size();
    }

    /// Of slots with one tag, it keeps the first that was added, and shows `refuse` the others.
    void finish(std::invocable<const l2_slot&> auto refuse) {
      std::vector<l2_slot> scratch;
      for (std::size_t number = 0; number < stripe_count; ++number) {
        l2_table table(std::move(gathered_[number]), scratch, [&](const l2_slot& second) {
          record_bytes_ -= second.size();
          refuse(second);
        });
        table.shrink();
        index_->size_.fetch_add(table.size(), relaxed);
        index_->memory_.fetch_add(table.memory(), relaxed);
        index_->stripes_[number].table = std::move(table);
      }
      index_->record_bytes_.store(record_bytes_, relaxed);
    }

   private:
    l2_index* index_;
    std::array<std::vector<l2_slot>, stripe_count> gathered_;
    std::size_t size_ = 0;
    std::uint64_t record_bytes_ = 0;
  };

 private:
  static constexpr auto relaxed = std::memory_order_relaxed;  // The totals order nothing.

  struct alignas(cache_line_size) stripe {
    typename Policy::lock lock;
    l2_table table;
  };

  stripe& stripe_of(std::uint64_t hash) noexcept { return stripes_[hash % stripes_.size()]; }
  guard<typename Policy::lock> lock_of(stripe& one) noexcept {
    return {one.lock, "l2.index", static_cast<std::size_t>(&one - stripes_.data())};
  }

  decltype(auto) change(stripe& one, std::invocable<l2_table&> auto work) {
    const guard lock = lock_of(one);
    const std::size_t before = one.table.memory();
    const on_exit recount([&] {
      if (one.table.memory() != before) memory_.fetch_add(one.table.memory() - before, relaxed);
    });
    return work(one.table);
  }

  void count_out(const l2_slot& gone) noexcept {
    size_.fetch_sub(1, relaxed);
    record_bytes_.fetch_sub(gone.size(), relaxed);
  }

  std::array<stripe, stripe_count> stripes_;
  std::atomic<std::size_t> size_{0};
  std::atomic<std::uint64_t> record_bytes_{0};
  std::atomic<std::size_t> memory_{0};
};

}  // namespace arcline::detail
