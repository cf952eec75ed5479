#pragma once

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <functional>
#include <optional>
#include <span>
#include <system_error>
#include <tuple>
#include <utility>
#include <vector>

#include <arcline/l2_store/directory.hpp>
#include <arcline/l2_store/format.hpp>
#include <arcline/l2_store/options.hpp>
#include <arcline/l2_store/reader.hpp>
#include <arcline/l2_store/write_allowance.hpp>
#include <arcline/platform/bytes.hpp>
#include <arcline/platform/memory.hpp>
#include <arcline/platform/pages.hpp>
#include <arcline/platform/random.hpp>
#include <arcline/platform/scope.hpp>

namespace arcline::detail {

/// Some bytes, and their hash in one store.
struct l2_key {
  std::span<const std::byte> bytes;
  std::uint64_t hash = 0;
};

/// Appends records to a ring of segments, in batches. It is for one thread at a time.
///
/// A batch reaches the file in three writes: its records, their entries, and the segment's
/// descriptor, which makes those count. A power cut may keep any of them without the others; the
/// salt then shows a record or an entry to be none of this segment's.
template <storage_device Device, complete_policy Policy>
class l2_log : immovable {
 public:
  static constexpr std::size_t batch_size = std::size_t{1} << 20U;

  l2_log(l2_directory<Device, Policy>& directory, l2_reader<Device, Policy>& reader,
         const l2_options& options)
      : directory_(&directory),
        reader_(&reader),
        layout_(directory.layout),
        buffer_(static_cast<std::size_t>(std::min<std::uint64_t>(
                    layout_.segment_size, batch_size + l2_format::max_record_size)) +
                (3 * std::size_t{layout_.page})),
        allowance_(options.write_rate, std::chrono::steady_clock::now()),
        entry_limit_(options.index_limit / l2_index<Policy>::bytes_per_entry) {
    const auto newest = std::ranges::max_element(directory.segments, {}, &l2_segment::sequence);
    sequence_ = newest->sequence;
    head_ = sequence_ == 0 ? layout_.segments - 1
                           : static_cast<std::uint32_t>(newest - directory.segments.begin());
    written_ = head().data_size = l2_format::round_up(head().data_size, layout_.page);
  }

  /// The bytes that may be appended now within the write rate. `append` does not look at it.
  [[nodiscard]] std::uint64_t allowance() noexcept {
    return allowance_.available(std::chrono::steady_clock::now());
  }

  /// Changes whenever records are dropped that nobody has erased.
  [[nodiscard]] std::uint64_t epoch() const noexcept { return epoch_; }

  /// Does the I/O that an `append` of this size would need. False if that would be refused.
  bool make_room(std::size_t key_size, std::size_t value_size) noexcept {
    if (!directory_->can_hold(key_size, value_size) || entry_limit_ == 0) return false;
    const std::size_t size = l2_format::record_size(key_size, value_size);
    // If copying the records in use has left no room a few times, even they must make way.
    constexpr std::uint32_t most_copied_segments = 4;
    for (std::uint32_t begun = 0; !directory_->is_dropped(); ++begun) {
      if (fits(size) && directory_->index.size() < entry_limit_) break;
      begin_segment(size, begun < most_copied_segments);
    }
    if (is_batch_full()) write_batch();
    return !directory_->is_dropped();
  }

  /// False if the record is refused, or the store has the key already. It can be read once it has
  /// been written, and `erase` stops that until then. So a caller whose value may be replaced
  /// appends it first, and only then checks that it is still current.
  ///
  /// The value is followed by `padding` zeros.
  bool append(l2_key key, std::span<const std::byte> value, std::size_t padding = 0) {
    if (const std::optional<l2_copy> old = directory_->find(key.hash, false)) {
      if (old->slot.state() != l2_state::damaged) return false;
      directory_->erase(key.hash, &*old);
    }
    return make_room(key.bytes.size(), value.size() + padding) &&
           add(key.hash, {key.bytes, value}, value.size() + padding);
  }

  /// Writes what has been appended.
  void write_batch() noexcept {
    if (batch_.empty()) return;
    auto& counters = directory_->counters;
    l2_segment& own = head();
    counters.add(l2_event::write_sent);
    const std::error_code error = write_records();
    if (error) {
      for (const l2_format::entry& each : batch_) directory_->erase(each.hash);
      own.entries -= static_cast<std::uint32_t>(batch_.size());
      counters.add(l2_event::write_error);
      ++epoch_;
      if (!failure_) failure_ = error;
    } else {
      std::ranges::reverse(batch_);
      directory_->list(head_, batch_);
      if (is_resumed_) std::ignore = directory_->sync();
      directory_->commit(head_);
      counters.add(l2_event::write_byte, value_bytes_);
    }
    counters.add(l2_event::write_done);
    directory_->note_outcome(error);
    batch_.clear();
    value_bytes_ = 0;
  }

  /// The same, and gives the first error since the last call.
  std::error_code flush() noexcept {
    write_batch();
    if (directory_->is_dropped()) directory_->wipe_if_due();
    return std::exchange(failure_, {});
  }

  /// Drops the oldest records, until that many bytes of memory can index the rest.
  void set_index_limit(std::size_t bytes) noexcept {
    entry_limit_ = bytes / l2_index<Policy>::bytes_per_entry;
    write_batch();
    free_oldest(entry_limit_, nullptr);
  }

  void clear() noexcept {
    write_batch();
    free_oldest(0, nullptr);
  }

 private:
  static constexpr auto relaxed = std::memory_order_relaxed;  // See `l2_segment`.

  [[nodiscard]] l2_segment& head() const noexcept { return directory_->segments[head_]; }

  /// If it is the index that limits the store, a segment still holds only a small part of it.
  [[nodiscard]] std::size_t entries_per_segment() const noexcept {
    return std::clamp<std::size_t>(entry_limit_ / std::min(layout_.segments, 16U), 1,
                                   l2_format::max_segment_entries);
  }

  /// Where the next record goes. It begins a new page if that costs little and spares each read a
  /// page.
  [[nodiscard]] std::uint64_t offset_for(std::size_t size) const noexcept {
    constexpr std::uint64_t page = l2_format::least_page;
    const std::uint64_t end = head().data_size;
    const std::uint64_t gap = l2_format::round_up(end, page) - end;
    const bool spares_a_page = gap != 0 && gap < ((size - 1) % page) + 1;
    return spares_a_page && gap <= size / 16 ? end + gap : end;
  }

  [[nodiscard]] bool fits(std::size_t size) const noexcept {
    const l2_segment& own = head();
    return own.sequence != 0 && own.entries < entries_per_segment() &&
           layout_.holds(offset_for(size) + size, directory_->is_persistent ? own.entries + 1 : 0);
  }

  [[nodiscard]] bool is_batch_full() const noexcept {
    return head().data_size - written_ >= batch_size;
  }

  /// Direct I/O writes whole pages, so a batch begins by writing the last one's end again.
  [[nodiscard]] std::uint64_t write_unit() const noexcept {
    return directory_->file.takes_any_bytes() ? 1 : layout_.page;
  }

  /// The buffer's bytes for those offsets in the segment.
  [[nodiscard]] std::span<std::byte> buffered(std::uint64_t begin,
                                              std::uint64_t end) const noexcept {
    const std::uint64_t start = l2_format::round_down(written_, write_unit());
    return buffer_.bytes().subspan(static_cast<std::size_t>(begin - start),
                                   static_cast<std::size_t>(end - begin));
  }

  /// For a record that fits. It is new, or takes the place of `survivor` if that is still there.
  bool add(std::uint64_t hash, l2_format::record added, std::size_t value_size,
           const l2_copy* survivor = nullptr) {
    l2_segment& own = head();
    const std::size_t size = l2_format::record_size(added.key.size(), value_size);
    const std::uint64_t offset = offset_for(size);
    batch_.push_back(
        {hash, static_cast<std::uint32_t>(offset), static_cast<std::uint32_t>(size), 0});
    rollback undo([&] { batch_.pop_back(); });
    const l2_slot slot(hash, layout_.start_of(head_) + offset, size, own.entries,
                       l2_state::unwritten);
    const auto is_survivor = [&](const l2_slot& old) {
      return directory_->is_same(old, *survivor);
    };
    auto& index = directory_->index;
    if (survivor ? !index.replace_if(hash, slot, is_survivor) : !index.insert(hash, slot))
      return false;
    undo.keep();

    fill_with_zeros(buffered(own.data_size, offset));
    l2_format::write_record(buffered(offset, offset + size), added, value_size,
                            own.salt.load(relaxed));
    allowance_.spend(offset + size - own.data_size);
    own.data_size = offset + size;
    ++own.entries;
    value_bytes_ += value_size;
    return true;
  }

  std::error_code write_records() noexcept {
    const std::uint64_t size = head().data_size;
    const std::uint64_t begin = l2_format::round_down(written_, write_unit());
    const std::uint64_t end = l2_format::round_up(size, write_unit());
    fill_with_zeros(buffered(size, end));
    const std::error_code error =
        directory_->write_records(layout_.start_of(head_) + begin, buffered(begin, end));

    const auto kept = buffered(l2_format::round_down(size, write_unit()), size);
    std::memmove(buffer_.bytes().data(), kept.data(), kept.size());
    written_ = size;
    if (const std::size_t usual = (2 * batch_size) + layout_.page; end - begin > usual) {
      discard_pages_within(&buffer_.bytes()[usual], static_cast<std::size_t>(end - begin) - usual);
    }
    return error;
  }

  void free(std::uint32_t segment, std::vector<l2_copy>* survivors) noexcept {
    if (directory_->segments[segment].sequence == 0) return;
    directory_->free(segment, survivors);
    ++epoch_;
  }

  /// Until at most `most` records are left, besides the survivors.
  void free_oldest(std::size_t most, std::vector<l2_copy>* survivors) noexcept {
    for (std::uint32_t step = 1; step <= layout_.segments; ++step) {
      const std::size_t kept = most + (survivors != nullptr ? survivors->size() : 0);
      const std::size_t size = directory_->index.size();
      const std::uint32_t oldest = (head_ + step) % layout_.segments;
      if (size <= kept || trim(oldest, size - kept)) return;
      free(oldest, survivors);
    }
  }

  /// A segment that was filled under a much higher limit is too large a part to drop at once.
  bool trim(std::uint32_t segment, std::size_t count) noexcept {
    const l2_segment& own = directory_->segments[segment];
    if (own.sequence == 0 || own.entries <= std::max(count, 2 * entries_per_segment()))
      return false;
    bool is_trimmed = false;
    static_cast<void>(succeeds([&] { is_trimmed = directory_->erase_oldest(segment, count); }));
    if (is_trimmed) ++epoch_;
    return is_trimmed;
  }

  /// The segment to reuse. Those that are mostly in use are passed over, as if they had been
  /// copied, since freeing them would gain little, or too little for the next record.
  std::uint32_t next_segment(std::size_t record_size) noexcept {
    std::vector<std::uint64_t> used;
    const std::uint32_t first = (head_ + 1) % layout_.segments;
    if (directory_->segments[first].sequence == 0 ||
        !succeeds([&] { used.resize(layout_.segments); }))
      return first;
    directory_->index.for_each([&](const l2_slot& each) {
      if (each.is_used()) used[layout_.segment_at(each.position())] += each.size();
    });
    const auto is_worth_freeing = [&](std::uint64_t bytes) {
      return bytes <= layout_.segment_size / 4 * 3 &&
             (bytes == 0 || layout_.holds(bytes + record_size, 1));
    };
    std::uint32_t passed = 0;
    while (passed < layout_.segments &&
           !is_worth_freeing(used[(first + passed) % layout_.segments]))
      ++passed;
    if (passed == 0) return first;
    directory_->index.for_each([&](l2_slot& each) {
      const std::uint32_t own = layout_.segment_at(each.position());
      if ((own + layout_.segments - first) % layout_.segments < passed) each.mark_unused();
    });
    return (first + passed) % layout_.segments;
  }

  void begin_segment(std::size_t record_size, bool keeps_used) noexcept {
    write_batch();
    std::vector<l2_copy> survivors;
    head_ = keeps_used ? next_segment(record_size) : (head_ + 1) % layout_.segments;
    free(head_, keeps_used ? &survivors : nullptr);
    free_oldest(entry_limit_ - entries_per_segment(), keeps_used ? &survivors : nullptr);

    head().sequence = ++sequence_;
    head().entries = 0;
    head().salt.store(static_cast<std::uint32_t>(mix(salt_seed_ + sequence_)), relaxed);
    written_ = head().data_size = 0;
    is_resumed_ = false;

    // Its own come first, in order. They only move down, so each is read before it is overwritten.
    const std::uint64_t start = layout_.start_of(head_);
    std::ranges::sort(survivors, {}, [&](const l2_copy& each) { return each.begin() - start; });
    static_cast<void>(succeeds([&] {
      for (std::span<const l2_copy> rest = survivors; !rest.empty();) rest = reinsert_some(rest);
    }));
    for (const l2_copy& each : survivors) {
      directory_->index.erase_if(
          each.hash, [](const l2_slot& slot) { return slot.state() == l2_state::moving; });
    }
  }

  /// Copies those that one read covers, and gives the rest.
  std::span<const l2_copy> reinsert_some(std::span<const l2_copy> copies) {
    const std::size_t count = reader_->neighbours(copies, std::identity());
    const auto transfer = reader_->prepare(copies.front().begin(), copies[count - 1].end());
    const io_result got = reader_->perform(transfer, io_class::async_read);
    for (const l2_copy& each : copies.first(count)) {
      const std::optional<l2_format::record> found = reader_->verify(each, transfer, got);
      if (!found || !fits(l2_format::record_size(found->key.size(), found->value.size()))) continue;
      if (is_batch_full()) write_batch();
      const std::uint64_t hash = l2_format::hash_of(found->key, directory_->seed);
      if (add(hash, *found, found->value.size(), &each))
        directory_->counters.add(l2_event::reinserted);
    }
    return copies.subspan(count);
  }

  l2_directory<Device, Policy>* directory_;
  l2_reader<Device, Policy>* reader_;
  l2_format::layout layout_;
  page_mapping buffer_;
  write_allowance allowance_;
  std::size_t entry_limit_;
  std::uint64_t salt_seed_ = random_word();
  std::uint64_t sequence_ = 0;
  std::uint64_t epoch_ = 0;
  std::uint32_t head_ = 0;
  std::uint64_t written_ = 0;  ///< The head's bytes before the batch.
  /// The head was begun before a restart, so it may hold records and entries with its own salt that
  /// never counted. What replaces them must be durable before it counts.
  bool is_resumed_ = true;
  std::vector<l2_format::entry> batch_;
  std::uint64_t value_bytes_ = 0;  ///< In the batch.
  std::error_code failure_;
};

}  // namespace arcline::detail
