#pragma once

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <system_error>
#include <tuple>
#include <utility>
#include <vector>

#include <arcline/hybrid_cache/levels.hpp>
#include <arcline/hybrid_cache/new_values.hpp>
#include <arcline/platform/errors.hpp>
#include <arcline/platform/scope.hpp>
#include <arcline/platform/threads.hpp>

namespace arcline::detail {

/// Takes values to L2. Whoever evicts one only queues its bytes, or drops them if the queue is
/// full, and a thread writes the queue in batches. What is left of the write rate goes to values
/// that are still in RAM, since the hottest are never evicted, and would all be lost in a crash.
template <some_hybrid_levels Levels>
class hybrid_feed final : immovable, Levels::ram_type::eviction_observer {
  using node = typename Levels::ram_type::node;
  using entry_view = typename Levels::ram_type::entry_view;
  using writer = typename Levels::store_type::writer;
  using clock = std::chrono::steady_clock;

 public:
  hybrid_feed(Levels& levels, bool has_thread) : levels_(&levels) {
    levels.ram.observe_evictions(*this);
    if (has_thread) thread_.start("arcline-l2feed", [this] { take_turn(); });
  }

  /// RAM must evict nothing afterwards.
  ~hybrid_feed() {
    thread_.stop();
    static_cast<void>(succeeds([&] { std::ignore = sync(true); }));
  }

  /// RAM has a value that L2 may not have, or is loading one. With no such news and nothing queued,
  /// the thread sleeps.
  void note_new_value(hash_bits hash) noexcept {
    new_values_.add(hash);
    if (!has_news_.load() && !has_news_.exchange(true)) thread_.ring(urgency::routine);
  }

  void note_queued() noexcept {
    thread_.ring(levels_->queue.memory() >= least_batch ? urgency::urgent : urgency::routine);
  }

  /// Null if L2 is not to have it.
  [[nodiscard]] auto record_for(const entry_view& entry) noexcept {
    typename Levels::queue_type::record_pointer made;
    if (levels_->store.is_dropped()) return made;
    const bool is_encoded = succeeds([&] {
      std::string key = Levels::records_type::encode_key(entry.key());
      if (!levels_->records.go_out_of_date() && is_on_l2(levels_->store.key_of(text_as_bytes(key))))
        return;
      if (levels_->queue.is_full()) return levels_->counters.add(hybrid_event::rejection);
      made = levels_->encode(entry, std::move(key));
    });
    if (!is_encoded) levels_->counters.add(hybrid_event::rejection);
    return made;
  }

  /// One pass over the queue and RAM, within the write rate. Gives the number of values sent.
  std::size_t run() {
    const writer log(levels_->store);
    levels_->store.count(l2_event::feed);
    std::size_t sent = write_queued(log, log->allowance());
    list_unwritten(log);
    sent += write_resident(log, log->allowance()).sent;
    return sent + write_queued(log, log->allowance());  // The index has grown, and evicted those.
  }

  /// Writes all that is queued or in RAM, at any rate, and makes it durable. With `is_last`,
  /// records whose deadlines have moved are written again too.
  std::error_code sync(bool is_last) {
    const writer log(levels_->store);
    write_queued(log, unlimited);
    if (is_last && levels_->records.go_out_of_date()) {
      list_all(log, [](const entry_view& /*any*/) { return true; });
      write_resident(log, unlimited, true);
    } else {
      write_all_resident(log);
    }
    write_queued(log, unlimited);
    const std::error_code unwritten = log->flush();
    const std::error_code unsynced = levels_->store.sync();
    return unsynced ? unsynced : unwritten;
  }

 private:
  static constexpr std::uint64_t unlimited = UINT64_MAX;
  static constexpr std::size_t least_batch = std::size_t{256} << 10U;
  static constexpr std::chrono::milliseconds batch_delay{100};
  static constexpr std::chrono::seconds least_walk_interval{1};

  struct progress {
    std::size_t sent = 0;
    std::uint64_t bytes = 0;
  };

  void begin(const node& victim) noexcept override {
    levels_->queue.begin_transit(victim.hash, &victim);
  }

  void end(const node& evicted) noexcept override {
    const entry_view entry(levels_->ram, evicted);
    if (levels_->queue.end_transit(evicted.hash, &evicted, record_for(entry))) note_queued();
  }

  /// One that is unwritten may yet be erased.
  [[nodiscard]] bool is_on_l2(l2_key key) const noexcept {
    const std::optional<l2_copy> found = levels_->store.find(key.hash);
    return found && found->is_readable();
  }

  /// A pass that finds no memory is skipped.
  void take_turn() noexcept {
    const clock::time_point now = clock::now();
    if (has_work() && !batch_due_) batch_due_ = now + batch_delay;
    if (has_news_.load() && !walk_due_) walk_due_ = now + walk_interval_;
    const bool walks = walk_due_ && now >= *walk_due_;
    if (walks || levels_->queue.memory() >= least_batch || (batch_due_ && now >= *batch_due_)) {
      static_cast<void>(succeeds([&] { pass(walks); }));
      batch_due_ = has_work() ? now + batch_delay : deadline();
    }
    const deadline next =
        batch_due_ && walk_due_ ? std::min(batch_due_, walk_due_) : std::max(batch_due_, walk_due_);
    thread_.set_alarm(next);
  }

  [[nodiscard]] bool has_work() const noexcept {
    return levels_->queue.memory() != 0 || has_backlog_;
  }

  void pass(bool walks) {
    if (walks) walk_due_.reset();
    const writer log(levels_->store);
    levels_->store.count(l2_event::feed);
    if (walks) {
      // If RAM holds more than L2, it must not go on for ever.
      if (has_news_.exchange(false)) walk_budget_ = levels_->store.capacity() / 2;
      const clock::time_point start = clock::now();
      list_unwritten(log);
      walk_interval_ = std::max<clock::duration>(least_walk_interval, 20 * (clock::now() - start));
    }
    // Or a feed that the rate holds back would write a few records at a time.
    if (walks || log->allowance() >= least_batch || clock::now() >= batch_due_) {
      write_queued(log, log->allowance());
      const progress done = write_resident(log, std::min(log->allowance(), walk_budget_));
      walk_budget_ -= std::min(walk_budget_, done.bytes);
    }
    has_backlog_ = !unwritten_.empty() && walk_budget_ != 0;
  }

  /// Records stay queued until L2 can serve them.
  std::size_t write_queued(const writer& log, std::uint64_t most_bytes) {
    const auto records = levels_->queue.peek(most_bytes);
    std::size_t sent = 0;
    for (const auto& each : records) {
      if (levels_->records.go_out_of_date()) levels_->store.erase(each->l2_hash);
      sent += append(log, *each, [&] { return levels_->queue.has(*each); }) ? 1U : 0U;
    }
    log->write_batch();
    for (const auto& each : records) levels_->queue.remove(*each);
    levels_->charge_index();
    return sent;
  }

  /// Adds the new values to those that L2 may lack. False if it has to look at all of RAM instead:
  /// L2 has dropped records since the last such look, or the values are too many.
  bool list_new(const writer& log) {
    const std::optional<std::uint64_t> known = std::exchange(epoch_of_walk_, std::nullopt);
    const std::optional<std::vector<hash_bits>> hashes = new_values_.take();
    if (!hashes || known != log->epoch() || unwritten_.size() > levels_->ram.size()) return false;
    unwritten_.insert(unwritten_.end(), hashes->begin(), hashes->end());
    epoch_of_walk_ = known;
    return true;
  }

  void list_all(const writer& log, std::predicate<const entry_view&> auto is_unwritten) {
    epoch_of_walk_.reset();
    unwritten_.clear();
    if (levels_->store.is_dropped()) return;
    note_all(levels_->ram.for_each_entry([&](const entry_view& each) {
      if (is_unwritten(each)) unwritten_.push_back(each.hash());
    }));
    epoch_of_walk_ = log->epoch();
  }

  void list_unwritten(const writer& log) {
    if (!list_new(log))
      list_all(log, [&](const entry_view& each) { return lacks(hash_on_l2(each), false); });
  }

  /// What it finds on L2 is marked as used, or that might make way for the rest. What it has just
  /// written is in no such danger.
  void write_all_resident(const writer& log) {
    std::vector<hash_bits> written;
    if (list_new(log)) {
      written = unwritten_;
      write_resident(log, unlimited);
      if (epoch_of_walk_ == log->epoch()) return;
      std::ranges::sort(written);
    }
    // Making room may drop some even so. It gives up if L2 cannot hold them all.
    for (std::size_t missing = SIZE_MAX; missing != 0; written.clear()) {
      list_all(log, [&](const entry_view& each) {
        return lacks(hash_on_l2(each), !std::ranges::binary_search(written, each.hash()));
      });
      if (unwritten_.size() >= missing - (missing / 4)) return;
      missing = unwritten_.size();
      write_resident(log, unlimited);
      if (epoch_of_walk_ == log->epoch()) return;
    }
  }

  /// Those that have been listed. With `rewrites`, even if L2 has them.
  progress write_resident(const writer& log, std::uint64_t most_bytes, bool rewrites = false) {
    progress done;
    for (; !unwritten_.empty() && done.bytes < most_bytes; unwritten_.pop_back()) {
      if (levels_->queue.memory() >= Levels::queue_type::limit / 2) {
        write_queued(log, most_bytes == unlimited ? unlimited : log->allowance());
      }
      note_all(levels_->ram.for_each_entry(
          [&](const entry_view& each) { write_if_absent(log, each, rewrites, done); },
          unwritten_.back()));
    }
    if (unwritten_.empty()) unwritten_.shrink_to_fit();
    log->write_batch();
    levels_->charge_index();
    return done;
  }

  [[nodiscard]] std::uint64_t hash_on_l2(const entry_view& entry) const {
    return levels_->store.key_of(text_as_bytes(Levels::records_type::encode_key(entry.key()))).hash;
  }

  [[nodiscard]] bool lacks(std::uint64_t hash, bool is_use) noexcept {
    const auto found = is_use ? levels_->store.use(hash) : levels_->store.find(hash);
    return !found || found->slot.state() == l2_state::damaged;
  }

  void note_all(const std::vector<hash_bits>& loading) noexcept {
    for (const hash_bits each : loading) note_new_value(each);
  }

  void write_if_absent(const writer& log, const entry_view& entry, bool rewrites, progress& done) {
    std::string key = Levels::records_type::encode_key(entry.key());
    const std::uint64_t hash = levels_->store.key_of(text_as_bytes(key)).hash;
    if (rewrites) levels_->store.erase(hash);
    if (!lacks(hash, false)) return;

    typename Levels::queue_type::record_pointer record;
    if (!succeeds([&] { record = levels_->encode(entry, std::move(key)); }))
      levels_->counters.add(hybrid_event::rejection);
    // In this order: a write that has ended by the first look has taken the value out of RAM.
    const auto is_current = [&] {
      return !levels_->queue.is_being_written(entry.hash()) && entry.is_cached();
    };
    if (!record || !append(log, *record, is_current)) return;
    done.bytes += record->bytes.size();
    if (++done.sent % 1024 == 0) levels_->charge_index();
  }

  /// A write that begins after the check finds the record, and erases it itself.
  bool append(const writer& log, const evicted_record& record, std::predicate auto is_current) {
    if (!log->append(record.key(), record.value())) return false;
    if (is_current()) return true;
    levels_->store.erase(record.l2_hash);
    return false;
  }

  Levels* levels_;
  std::atomic<bool> has_news_{false};  ///< Seq_cst, as `worker::ring` needs.
  new_values new_values_;
  // These two are under L2's writer. While it has that epoch, L2 has all that RAM holds but the
  // unwritten values and the new ones.
  std::optional<std::uint64_t> epoch_of_walk_ = 0;
  std::vector<hash_bits> unwritten_;
  // Only the thread uses these five.
  bool has_backlog_ = false;
  deadline batch_due_;
  deadline walk_due_;
  clock::duration walk_interval_ = least_walk_interval;
  std::uint64_t walk_budget_ = 0;
  worker thread_;  ///< Last, since it uses all the rest.
};

}  // namespace arcline::detail
