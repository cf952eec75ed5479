#pragma once

// The second level that `file_cache` and `hybrid_cache` share: byte keys and values, in a log on a
// file or a device. docs/l2.md has its contract.

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <mutex>
#include <new>
#include <optional>
#include <span>
#include <string>
#include <system_error>
#include <tuple>

#include <arcline/l2_store/directory.hpp>
#include <arcline/l2_store/log.hpp>
#include <arcline/l2_store/options.hpp>
#include <arcline/l2_store/reader.hpp>
#include <arcline/l2_store/recovery.hpp>
#include <arcline/l2_store/status.hpp>
#include <arcline/platform/backoff.hpp>
#include <arcline/platform/scope.hpp>
#include <arcline/policy/guard.hpp>

namespace arcline::detail {

/// A key has at most one record, and its owner erases that before the key gets another value.
/// `l2_directory` has the rule by which an erased record stays so after a crash.
///
/// Locking, outermost first: the writer's turn; the directory's mutex; a stripe of the index. The
/// first two are held during I/O. An erasure takes only the last two, so it never waits for a batch
/// of records, and a read takes only the last.
template <storage_device Device, complete_policy Policy>
class l2_store : immovable {
  using log_type = l2_log<Device, Policy>;

 public:
  using device_type = Device;
  using volume_type = volume<Device, Policy>;
  using reader_type = l2_reader<Device, Policy>;

  /// The turn to append. What has been appended is written when it ends.
  class writer : immovable {
   public:
    explicit writer(l2_store& owner) noexcept
        : turn_(owner.turn_, "l2.writer"), log_(&owner.log_) {}
    ~writer() { std::ignore = log_->flush(); }

    log_type* operator->() const noexcept { return log_; }

   private:
    guard<std::mutex> turn_;
    log_type* log_;
  };

  /// Throws `std::system_error` if the file cannot be taken. A persistent store that cannot then be
  /// written starts as dropped, unless even wiping it fails: its records would outlive their
  /// erasure.
  l2_store(const l2_options& options, Device* borrowed)
      : directory_(options, borrowed),
        opening_(open(options)),
        reader_(directory_, options.usual_record_size),
        log_(directory_, reader_, options) {}

  ~l2_store() {
    disk().queue.drain();
    if (!directory_.is_persistent) {
      static_cast<void>(directory_.file.wipe());
      return;
    }
    static_cast<void>(succeeds([&] { directory_.write_used_bits(); }));
    if (!directory_.sync()) std::ignore = directory_.file.set_state(l2_format::state::closed);
  }

  [[nodiscard]] l2_key key_of(std::span<const std::byte> bytes) const noexcept {
    return {bytes, l2_format::hash_of(bytes, directory_.seed)};
  }

  /// In any state, so it may not be readable.
  [[nodiscard]] std::optional<l2_copy> find(std::uint64_t hash) noexcept {
    return directory_.is_dropped() ? std::nullopt : directory_.find(hash, false);
  }

  /// The same, and the record survives the next freeing of its segment.
  std::optional<l2_copy> use(std::uint64_t hash) noexcept {
    return directory_.is_dropped() ? std::nullopt : directory_.find(hash, true);
  }

  /// Waits for the device, and shows `take` the key's value. A record that cannot be read, or that
  /// `take` does not accept, is erased.
  bool read(l2_key key, std::predicate<std::span<const std::byte>> auto take) {
    for (backoff waiting; const std::optional<l2_copy> copy = use(key.hash); waiting.pause()) {
      if (copy->slot.state() == l2_state::unwritten) continue;
      if (copy->is_readable()) {
        const auto transfer = reader_.prepare(copy->begin(), copy->end());
        const io_result got = reader_.perform(transfer, io_class::sync_read);
        const auto value = reader_.value_of(key.bytes, *copy, transfer, got);
        if (value && take(*value)) return true;
        // The writer is copying it, and has overwritten it.
        if (!value && copy->slot.state() == l2_state::moving && !got.error) continue;
      }
      if (directory_.erase(key.hash, &*copy)) return false;
    }
    return false;
  }

  /// Once it has returned, the record is not served even if the process is killed.
  bool erase(std::uint64_t hash) noexcept { return directory_.erase(hash); }

  /// Makes durable all erasures, and the batches that have been written.
  std::error_code sync() noexcept { return directory_.sync(); }

  [[nodiscard]] bool can_hold(std::size_t key_size, std::size_t value_size) const noexcept {
    return directory_.can_hold(key_size, value_size);
  }
  [[nodiscard]] std::uint64_t capacity() const noexcept {
    return is_dropped() ? 0 : directory_.layout.segments * directory_.layout.segment_size;
  }
  /// How many records of that size it holds at most, with no limit on its index.
  [[nodiscard]] std::uint64_t capacity_in(std::size_t record_size) const noexcept {
    const l2_format::layout& layout = directory_.layout;
    const bool lists = directory_.is_persistent;
    const std::uint64_t each = (layout.segment_size - (lists ? layout.page : 0)) /
                               (record_size + (lists ? sizeof(l2_format::entry) : 0));
    return is_dropped() ? 0 : each * layout.segments;
  }

  [[nodiscard]] bool is_persistent() const noexcept { return directory_.is_persistent; }
  [[nodiscard]] bool is_dropped() const noexcept { return directory_.is_dropped(); }
  [[nodiscard]] std::size_t size() const noexcept { return directory_.index.size(); }
  [[nodiscard]] std::size_t index_memory() const noexcept { return directory_.index.memory(); }
  [[nodiscard]] reader_type& reader() noexcept { return reader_; }
  [[nodiscard]] volume_type& disk() noexcept { return directory_.file.disk; }
  [[nodiscard]] const auto& file() const noexcept { return directory_.file.records; }

  /// For the owner, who knows what is a hit, a miss and a pass of the feed.
  void count(l2_event event) noexcept { directory_.counters.add(event); }

  /// Sets the fields that `l2_stats` has.
  template <has_l2_stats Stats>
  void describe(Stats& all) const noexcept {
    using enum l2_event;
    const auto& counters = directory_.counters;
    all.l2_hits = counters.total(hit);
    all.l2_misses = counters.total(miss);
    all.l2_entries = size();
    all.l2_size = directory_.index.record_bytes();
    all.l2_capacity = capacity();
    all.l2_hdr_size = index_memory();
    all.l2_feeds = counters.total(feed);
    all.l2_read_bytes = counters.total(read_byte);
    all.l2_write_bytes = counters.total(write_byte);
    all.l2_writes_done = counters.total(write_done);
    all.l2_writes_sent = counters.total(write_sent);
    all.l2_writes_error = counters.total(write_error);
    all.l2_reinserted = counters.total(reinserted);
    all.l2_evict_reading = counters.total(evict_reading);
    all.l2_cksum_bad = counters.total(cksum_bad);
    all.l2_io_error = counters.total(io_error);
    all.l2_dropped = is_dropped();
  }

  [[nodiscard]] l2_status status() {
    l2_status now = opening_;
    now.is_dropped = is_dropped();
    now.error = directory_.error();
    if (now.error) {
      now.message += (now.is_dropped ? " It is no longer used: " : " Its latest error was: ") +
                     now.error.message() + '.';
    }
    if (now.is_dropped && is_persistent() && !directory_.is_wiped()) {
      now.message += " It has not been wiped, so delete \"" + directory_.file.name() +
                     "\" before the next start, or that may serve old values.";
    }
    return now;
  }

 private:
  l2_status open(const l2_options& options) {
    l2_recovery recovery(directory_, options);
    if (!options.is_persistent) return recovery.run();
    l2_status found;
    const std::error_code error = error_of([&] { found = recovery.run(); });
    if (!error) return found;
    if (error == std::errc::not_enough_memory) raise(std::bad_alloc());
    if (directory_.segments.empty()) directory_.file.check(error, "cannot format");
    directory_.drop(error);
    directory_.wipe_if_due();
    if (!directory_.is_wiped()) directory_.file.check(error, "cannot write");
    return {.start = l2_start::discarded, .message = "L2 could not be opened."};
  }

  l2_directory<Device, Policy> directory_;
  l2_status opening_;
  reader_type reader_;
  std::mutex turn_;
  log_type log_;
};

template <class Store>
concept some_l2_store =
    storage_device<typename Store::device_type> && some_volume<typename Store::volume_type>;

}  // namespace arcline::detail
