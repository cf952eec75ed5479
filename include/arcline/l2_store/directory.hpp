#pragma once

#include <algorithm>
#include <atomic>
#include <chrono>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <mutex>
#include <optional>
#include <span>
#include <system_error>
#include <tuple>
#include <vector>

#include <arcline/l2_store/file.hpp>
#include <arcline/l2_store/format.hpp>
#include <arcline/l2_store/index.hpp>
#include <arcline/platform/bytes.hpp>
#include <arcline/platform/errors.hpp>
#include <arcline/platform/scope.hpp>
#include <arcline/platform/striped.hpp>
#include <arcline/policy/guard.hpp>
#include <arcline/policy/locks.hpp>

namespace arcline::detail {

enum class l2_event : std::uint8_t {
  hit,
  miss,
  feed,
  read_byte,
  write_byte,
  write_sent,
  write_done,
  write_error,
  reinserted,
  evict_reading,
  cksum_bad,
  io_error,
  count,
};

/// Where a record was, and how to tell that it still is.
struct l2_copy {
  std::uint64_t hash = 0;
  l2_slot slot;
  std::uint32_t salt = 0;

  [[nodiscard]] std::uint64_t begin() const noexcept { return slot.position(); }
  [[nodiscard]] std::uint64_t end() const noexcept { return begin() + slot.size(); }
  [[nodiscard]] bool is_readable() const noexcept {
    return slot.state() == l2_state::listed || slot.state() == l2_state::moving;
  }
};

/// The log's writer alone changes it. Readers look at the salts under a lock of the index, and a
/// salt changes only while no slot calls for it; so they are relaxed.
struct l2_segment {
  std::uint64_t sequence = 0;  ///< 0 while it is free.
  std::uint64_t data_size = 0;
  std::uint32_t entries = 0;
  std::atomic<std::uint32_t> salt{0};
  std::atomic<std::uint32_t> moving_salt{0};  ///< The one that it had when it was last freed.
};

/// The index in RAM and the index in the file, kept in step.
///
/// The rule that keeps old values from coming back: **whatever the file's index lists, RAM has a
/// slot for.** So a slot goes only after its entry has been overwritten with zeros, or its segment
/// freed, or the whole file wiped; and a key that has no slot needs no write to be erased. Nothing
/// in the file says that a record is dead, so no damage to it can revive one.
///
/// Locking: the mutex is held while the file's index is written, and while a slot becomes listed or
/// stops being so. Under it come the locks of the index in RAM. Readers never take it.
template <storage_device Device, complete_policy Policy>
class l2_directory : immovable {
 public:
  /// Reads and batches that may fail in a row before the device is dropped.
  static constexpr std::size_t max_failures = 32;

  l2_directory(const l2_options& options, Device* borrowed)
      : is_persistent(options.is_persistent), file(options, borrowed) {}

  [[nodiscard]] std::uint32_t descriptor_salt(std::uint32_t segment) const noexcept {
    return static_cast<std::uint32_t>(seed) + segment;
  }

  [[nodiscard]] std::uint64_t entry_offset_of(const l2_slot& slot) const noexcept {
    return layout.entry_offset(layout.segment_at(slot.position()), slot.number());
  }

  [[nodiscard]] bool can_hold(std::size_t key_size, std::size_t value_size) const noexcept {
    return key_size <= l2_format::max_key_size && value_size <= l2_format::max_value_size &&
           layout.holds(l2_format::record_size(key_size, value_size), is_persistent ? 1 : 0);
  }

  /// In any state. With `is_use`, the record will be copied when its segment is freed.
  [[nodiscard]] std::optional<l2_copy> find(std::uint64_t hash, bool is_use) noexcept {
    std::optional<l2_copy> found;
    index.visit(hash, [&](l2_slot& slot) {
      if (is_use) slot.mark_used();
      found = {hash, slot, salt_of(slot)};
    });
    return found;
  }

  /// Whether the slot still stands for that copy. Hold the slot's lock.
  [[nodiscard]] bool is_same(const l2_slot& slot, const l2_copy& copy) const noexcept {
    return slot.position() == copy.begin() && salt_of(slot) == copy.salt;
  }

  /// Any record of that hash, or `only` that copy. False if there was none. If the file cannot be
  /// told, it is wiped.
  bool erase(std::uint64_t hash, const l2_copy* only = nullptr) noexcept {
    const auto is_meant = [&](const l2_slot& slot) { return !only || is_same(slot, *only); };
    if (!is_persistent) return index.erase_if(hash, is_meant);
    if (is_dropped()) wipe_if_due();
    if (!find(hash, false)) return false;

    const guard lock(mutex_, lock_name);
    std::optional<l2_slot> doomed;
    index.visit(hash, [&](const l2_slot& slot) {
      if (is_meant(slot)) doomed = slot;
    });
    if (!doomed) return false;
    if (doomed->state() == l2_state::listed || doomed->state() == l2_state::damaged) {
      write_index(entry_offset_of(*doomed), bytes_of(l2_format::entry{}));
    }
    index.erase_if(hash, [](const l2_slot& /*any*/) { return true; });
    return true;
  }

  /// Lists the last records of a segment, which have been written. `entries` are in the file's
  /// order, the newest first. Those that have been erased meanwhile become zeros.
  void list(std::uint32_t segment, std::span<l2_format::entry> entries) noexcept {
    const guard lock(mutex_, lock_name);
    for (l2_format::entry& each : entries) {
      const std::uint64_t position = layout.start_of(segment) + each.offset;
      bool is_live = false;
      index.visit(each.hash, [&](l2_slot& slot) {
        is_live = slot.state() == l2_state::unwritten && slot.position() == position;
        if (is_live) slot.set_state(l2_state::listed);
      });
      each = is_live ? l2_format::with_checksum(each, segments[segment].salt.load(relaxed))
                     : l2_format::entry{};
    }
    write_index(layout.entry_offset(segment, segments[segment].entries - 1),
                std::as_bytes(entries));
  }

  /// Makes the segment's entries count, by writing its descriptor.
  void commit(std::uint32_t segment) noexcept {
    const l2_segment& own = segments[segment];
    const l2_format::descriptor fields{
        own.sequence, own.data_size, own.entries, own.salt.load(relaxed), 0, 0};
    const guard lock(mutex_, lock_name);
    write_index(l2_format::descriptor_offset(segment),
                bytes_of(l2_format::with_checksum(fields, descriptor_salt(segment))));
  }

  /// Drops a segment's records. With `survivors`, those that are in use are added to that instead,
  /// and are then moving. The file knows of it durably before RAM forgets them.
  void free(std::uint32_t segment, std::vector<l2_copy>* survivors) noexcept {
    l2_segment& own = segments[segment];
    own.sequence = 0;
    if (is_persistent) {
      exclusively([&] {
        write_index(l2_format::descriptor_offset(segment), bytes_of(l2_format::descriptor{}));
      });
      std::ignore = sync();
    }
    const std::uint32_t salt = own.salt.load(relaxed);
    own.moving_salt.store(salt, relaxed);
    const std::uint64_t start = layout.start_of(segment);
    index.erase_if([&](std::uint64_t hash, l2_slot& slot) {
      if (slot.position() - start >= layout.segment_size) return false;
      if (survivors == nullptr || !slot.is_used() || slot.state() != l2_state::listed) return true;
      slot.set_state(l2_state::moving);
      return !succeeds([&] { survivors->push_back({hash, slot, salt}); });
    });
    // An erasure that began before the sweep may still be writing to the segment.
    exclusively([] {});
  }

  /// Erases the oldest `count` records of a segment, which has no unwritten ones. False, with
  /// nothing done, if it has no more than that.
  bool erase_oldest(std::uint32_t segment, std::size_t count) {
    const auto is_own = [&](const l2_slot& slot) {
      return layout.segment_at(slot.position()) == segment;
    };
    std::vector<std::uint32_t> numbers;
    numbers.reserve(segments[segment].entries);
    index.for_each([&](const l2_slot& slot) {
      if (is_own(slot)) numbers.push_back(slot.number());
    });
    if (numbers.size() <= count) return false;
    std::ranges::nth_element(numbers, numbers.begin() + static_cast<std::ptrdiff_t>(count));
    const std::uint32_t end = numbers[count];
    const std::vector<l2_format::entry> zeros(end - std::ranges::min(numbers));

    exclusively([&] {
      write_index(layout.entry_offset(segment, end - 1), std::as_bytes(std::span(zeros)));
    });
    std::ignore = sync();  // The file must know before RAM forgets, as in `free`.
    const guard lock(mutex_, lock_name);
    index.erase_if(
        [&](std::uint64_t /*hash*/, l2_slot& slot) { return is_own(slot) && slot.number() < end; });
    return true;
  }

  /// At a close, so that the records in use still survive the ring's next turn.
  void write_used_bits() {
    std::vector<std::vector<std::byte>> bits;
    bits.reserve(segments.size());
    for (const l2_segment& each : segments) {
      bits.emplace_back(each.sequence == 0 ? 0 : l2_format::used_bits_size(each.entries));
    }
    index.for_each([&](const l2_slot& slot) {
      if (!slot.is_used()) return;
      bits[layout.segment_at(slot.position())][slot.number() / 8] |= std::byte{1}
                                                                     << slot.number() % 8;
    });
    const guard lock(mutex_, lock_name);
    for (std::uint32_t number = 0; number < layout.segments; ++number) {
      if (bits[number].empty()) continue;
      write_index(layout.start_of(number + 1) - l2_format::index_size(segments[number].entries),
                  bits[number]);
    }
  }

  /// If it fails, the kernel may have dropped an erasure, so the file is wiped.
  std::error_code sync() noexcept {
    if (is_persistent && !is_dropped()) {
      if (const std::error_code failure = file.sync()) drop(failure);
    }
    if (!is_dropped()) return {};
    exclusively([&] { wipe(); });
    return error();
  }

  std::error_code write_records(std::uint64_t offset, std::span<const std::byte> bytes) noexcept {
    if (is_dropped()) return error();
    exclusively([&] { format_if_cut(); });
    const std::error_code failure = file.write_records(offset, bytes);
    exclusively([&] { format_if_cut(); });
    return failure;
  }

  // The device's health

  /// Relaxed: those who must not miss it hold the mutex.
  [[nodiscard]] bool is_dropped() const noexcept { return is_dropped_.load(relaxed); }
  [[nodiscard]] bool is_wiped() const noexcept { return is_wiped_.load(std::memory_order_acquire); }

  [[nodiscard]] std::error_code error() noexcept {
    const guard lock(error_lock_, error_lock_name);
    return error_;
  }

  /// Of a read or a batch. It does no I/O, so a callback may call it.
  void note_outcome(std::error_code failure) noexcept {
    if (!failure) {
      if (failures_.load(relaxed) != 0) failures_.store(0, relaxed);
    } else if (failures_.fetch_add(1, relaxed) + 1 < max_failures) {
      note_error(failure);
    } else {
      drop(failure);
    }
  }

  /// The next writer, erasure or sync wipes the file.
  void drop(std::error_code cause) noexcept {
    note_error(cause);
    is_dropped_.store(true, relaxed);
  }

  /// For a device that has been dropped. One that refuses is tried again, but seldom if it is slow
  /// to refuse.
  void wipe_if_due() noexcept {
    if (is_wipe_due())
      exclusively([&] {
        if (is_wipe_due()) wipe();
      });
  }

  const bool is_persistent;
  // These three are set before other threads have the store.
  l2_format::layout layout;
  std::uint64_t seed = 0;
  std::vector<l2_segment> segments;

  l2_index<Policy> index;
  striped_counters<l2_event> counters;

 private:
  using clock = std::chrono::steady_clock;

  static constexpr auto relaxed = std::memory_order_relaxed;
  static constexpr const char* lock_name = "l2.directory";
  static constexpr const char* error_lock_name = "l2.error";

  [[nodiscard]] std::uint32_t salt_of(const l2_slot& slot) const noexcept {
    const l2_segment& own = segments[layout.segment_at(slot.position())];
    return (slot.state() == l2_state::moving ? own.moving_salt : own.salt).load(relaxed);
  }

  [[nodiscard]] bool is_wipe_due() const noexcept {
    return !is_wiped() && clock::now() >= next_wipe_.load(std::memory_order_acquire);
  }

  void note_error(std::error_code failure) noexcept {
    const guard lock(error_lock_, error_lock_name);
    error_ = failure;
  }

  void exclusively(std::invocable auto work) noexcept {
    const guard lock(mutex_, lock_name);
    work();
  }

  // These three need the mutex.

  void format_if_cut() noexcept {
    if (!is_dropped()) file.format_if_cut();
  }

  void write_index(std::uint64_t offset, std::span<const std::byte> bytes) noexcept {
    if (is_persistent && !is_dropped()) {
      format_if_cut();
      if (const std::error_code failure = file.write_index(offset, bytes)) drop(failure);
    }
    if (is_dropped() && is_wipe_due()) wipe();
  }

  void wipe() noexcept {
    const clock::time_point start = clock::now();
    // Release, here and below: whoever skips a wipe for it goes on as if it had made the attempt.
    if (!is_wiped() && (!is_persistent || file.wipe()))
      is_wiped_.store(true, std::memory_order_release);
    const clock::time_point end = clock::now();
    next_wipe_.store(end + (20 * (end - start)), std::memory_order_release);
    index.erase_if([](std::uint64_t /*hash*/, l2_slot& /*any*/) { return true; });
  }

  std::mutex mutex_;
  std::atomic<clock::time_point> next_wipe_{};
  std::atomic<bool> is_dropped_{false};
  std::atomic<bool> is_wiped_{false};
  std::atomic<std::size_t> failures_{0};  ///< Relaxed: a race miscounts one.
  spinlock error_lock_;
  std::error_code error_;

 public:
  l2_file<Device, Policy> file;  ///< Last, since the callbacks of its queue use all the rest.
};

}  // namespace arcline::detail
