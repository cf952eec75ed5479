#pragma once

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <system_error>
#include <utility>
#include <vector>

#include <arcline/file_cache/block_store.hpp>
#include <arcline/file_cache/dirty_blocks.hpp>
#include <arcline/file_cache/l2_tier.hpp>
#include <arcline/file_cache/shared_file.hpp>
#include <arcline/file_cache/stats.hpp>
#include <arcline/multilist/hook.hpp>
#include <arcline/platform/backoff.hpp>
#include <arcline/platform/scope.hpp>
#include <arcline/platform/waiting.hpp>
#include <arcline/policy/guard.hpp>
#include <arcline/vdev_queue/volume.hpp>

namespace arcline::detail {

/// The fetch table's notes on a fetch, under the lock of its shard. A fetch is listed until it is
/// taken or cancelled. While it is listed it is awaited or prefetched, and may change between them.
struct fetch_standing : multilist_hook<tailq> {
  struct decrement {
    void operator()(std::atomic<std::size_t>* count) const noexcept {
      count->fetch_sub(1,
                       std::memory_order_relaxed);  // The count of prefetched blocks only steers.
    }
  };

  bool is_listed = true;
  bool is_prefetched = false;
  bool is_stale = false;    ///< Cancelled: a change may have overlapped the read.
  bool has_filler = false;  ///< One of its readers will cache it.
  bool is_lent = false;     ///< A reader has been shown its bytes.
  /// Counts it among the prefetched blocks. A cancelled one stays counted for as long as it has its
  /// buffer.
  std::unique_ptr<std::atomic<std::size_t>, decrement> charge;
};

/// Reads of one file's blocks that go out together, and are awaited and promoted together. Each
/// goes to L2 if that has the block, and else, or if L2 lets it down, to the file.
///
/// One thread adds the fetches and launches it. Its mutex guards the tickets, and is never held
/// around a queue's call.
template <some_block_store Store, some_volume Volume, some_l2_tier Tier>
class fetch_group : immovable,
                    public std::enable_shared_from_this<fetch_group<Store, Volume, Tier>> {
 public:
  using store_type = Store;

  /// One block on its way into RAM. Its readers share it.
  struct fetch : fetch_standing {
    block_key key;
    std::shared_ptr<fetch_group> group;
    std::optional<l2_copy> on_l2;
    /// The first of some neighbours on L2 has the read of them all.
    std::span<const std::shared_ptr<fetch>> neighbours;
    typename Tier::store_type::reader_type::transfer from_l2;
    bool is_filler = false;  ///< It is cached, and is read only to spare the disk a seek.
    /// Of its bytes, those that the file must have. The rest may await a write-back of later ones.
    std::size_t stored = 0;

    // The outcome, which may be read once the group is done.
    std::span<const std::byte> bytes;  ///< Until then, as many as the file should have.
    std::error_code error;
    bool is_short = false;  ///< The file has shrunk.

    // These two are the table's once the group is done.
    typename Store::buffer buffer;
    typename Store::handle cached;  ///< Keeps `bytes` alive once the buffer is the cache's.
  };

  fetch_group(const shared_file<Volume>& file, Tier* l2, file_counters& counters,
              block_layout layout, io_class kind, bool read_ahead)
      : is_read_ahead(read_ahead),
        disk_(file.disk),
        source_(file.reading),
        of_file_(file.in_ram),
        l2_(l2),
        counters_(&counters),
        layout_(layout),
        kind_(kind) {}

  /// Its buffer is in place, and it stays alive until the group is done.
  void add(std::shared_ptr<fetch> member) { members_.push_back(std::move(member)); }

  /// Call it once, whatever else has failed: others may be waiting already.
  void launch(submitter then) noexcept {
    const auto loads =
        static_cast<std::size_t>(std::ranges::count(members_, false, &fetch::is_filler));
    counters_->add(file_event::load, loads);
    if (is_read_ahead) {
      counters_->add(file_event::prefetch, loads);
      disk_->read_ahead_groups.fetch_add(1, std::memory_order_relaxed);
    }
    put_buffers_in_order();
    const std::size_t on_l2 = l2_ == nullptr ? 0 : find_on_l2();
    // Relaxed: the queues order it before the callbacks. The one more is for this call.
    pending_.store(members_.size() + 1, std::memory_order_relaxed);
    const bool reads_file = on_l2 < members_.size();
    if (on_l2 != 0) {
      send(l2_->store.disk(), l2_tickets_, reads_file ? submitter::goes_on : then,
           [&](fetch& each, io_class kind) {
             return each.neighbours.empty() ? l2_ticket() : read_l2(each, kind);
           });
    }
    if (reads_file) {
      send(*disk_, tickets_, then, [&](fetch& each, io_class kind) {
        return each.on_l2 ? ticket() : read_file(each, kind);
      });
    }
    count_down();
  }

  /// Acquire: the outcomes are written before it is done.
  [[nodiscard]] bool is_done() const noexcept { return done_.load(std::memory_order_acquire); }

  /// Makes sync reads of those that are still queued, and of any that follow.
  void promote() noexcept {
    if (is_done() || kind_.exchange(io_class::sync_read) == io_class::sync_read) return;
    promote_kept(*disk_, tickets_);
    if (l2_ != nullptr) promote_kept(l2_->store.disk(), l2_tickets_);
  }

  void wait() noexcept {
    if constexpr (Volume::is_stepped || Tier::volume_type::is_stepped) {
      step_until([&] { return is_done(); },
                 [&] { return (l2_ != nullptr && l2_->store.disk().step()) || disk_->step(); });
    } else if (!is_done()) {
      const guard lock(mutex_, lock_name);
      finished_.wait(mutex_, [&] { return is_done(); });
    }
  }

  const bool is_read_ahead;

 private:
  using ticket = typename Volume::ticket;
  using l2_ticket = typename Tier::volume_type::ticket;

  static constexpr const char* lock_name = "files.fetch";

  /// Neighbours in memory then are one segment to the device, which may be several times as fast.
  /// Nobody else looks at the buffers yet.
  void put_buffers_in_order() noexcept {
    std::vector<typename Store::buffer> buffers;
    if (members_.size() < 2 || !succeeds([&] { buffers.reserve(members_.size()); })) return;
    for (const std::shared_ptr<fetch>& each : members_) buffers.push_back(std::move(each->buffer));
    std::ranges::sort(buffers, std::less{}, &Store::buffer::data);
    for (auto next = buffers.begin(); const std::shared_ptr<fetch>& each : members_) {
      each->buffer = std::move(*next++);
      each->bytes = each->buffer.bytes().first(each->bytes.size());
    }
  }

  template <some_volume Disk, std::invocable<fetch&, io_class> Submit>
  void send(Disk& disk, std::vector<typename Disk::ticket>& kept, submitter then,
            Submit submit) noexcept {
    const io_class kind = kind_.load();
    std::vector<typename Disk::ticket> issued;
    if (kind != io_class::sync_read) {
      static_cast<void>(succeeds([&] { issued.reserve(members_.size()); }));
    }
    disk.queue.submit_together(
        [&] {
          for (const std::shared_ptr<fetch>& each : members_) {
            const auto named = submit(*each, kind);
            if (named && issued.size() < issued.capacity()) issued.push_back(named);
          }
        },
        then);
    keep(disk, kept, std::span(std::as_const(issued)));
  }

  /// Seq_cst, with the exchange in `promote`: either that finds these tickets, or this finds the
  /// class changed. Without memory they are lost, and the reads keep their class.
  template <some_volume Disk>
  void keep(Disk& disk, std::vector<typename Disk::ticket>& kept,
            std::span<const typename Disk::ticket> issued) noexcept {
    if (issued.empty()) return;
    {
      const guard lock(mutex_, lock_name);
      static_cast<void>(succeeds([&] { kept.insert(kept.end(), issued.begin(), issued.end()); }));
    }
    if (kind_.load() == io_class::sync_read) promote_kept(disk, kept);
  }

  template <some_volume Disk>
  void promote_kept(Disk& disk, std::vector<typename Disk::ticket>& kept) noexcept {
    std::vector<typename Disk::ticket> taken;
    {
      const guard lock(mutex_, lock_name);
      taken.swap(kept);
    }
    if (!taken.empty()) disk.queue.promote_together(taken);
  }

  // NOLINTBEGIN(bugprone-unchecked-optional-access): these two see only those that L2 has

  /// Gives how many L2 has. They come first among the members, in L2's order.
  std::size_t find_on_l2() noexcept {
    number_on_l2_ = of_file_->on_l2.number;
    std::size_t count = 0;
    for (const std::shared_ptr<fetch>& each : members_) {
      if (!each->is_filler) each->on_l2 = l2_->find({number_on_l2_, each->key.block});
      if (each->on_l2) ++count;
    }
    if (count == 0) return 0;
    l2_->manifests.keep(of_file_->on_l2);
    std::ranges::sort(members_, {}, [](const std::shared_ptr<fetch>& each) {
      return std::pair(each->on_l2 ? each->on_l2->begin() : UINT64_MAX, each->key);
    });
    for (auto rest = std::span(std::as_const(members_)).first(count); !rest.empty();) {
      const auto copy_of = [](const std::shared_ptr<fetch>& each) { return *each->on_l2; };
      rest.front()->neighbours = rest.first(l2_->store.reader().neighbours(rest, copy_of));
      rest = rest.subspan(rest.front()->neighbours.size());
    }
    return count;
  }

  l2_ticket read_l2(fetch& first, io_class kind) noexcept {
    const auto share_out = [this, &first](io_result got) {
      const std::size_t count = first.neighbours.size();
      for (const std::shared_ptr<fetch>& each : first.neighbours) {
        const l2_block_key key{number_on_l2_, each->key.block};
        if (!l2_->extract(key, *each->on_l2, first.from_l2, got, each->buffer.bytes()))
          fall_back(*each);
      }
      first.from_l2 = {};
      count_down(count);
    };
    const std::uint64_t end = first.neighbours.back()->on_l2->end();
    if (!succeeds(
            [&] { first.from_l2 = l2_->store.reader().prepare(first.on_l2->begin(), end); })) {
      share_out({0, errno_code(ENOMEM)});
      return {};
    }
    return l2_->store.disk().submit_read(l2_->store.file(), first.from_l2.offset,
                                         first.from_l2.bytes, kind, share_out);
  }

  // NOLINTEND(bugprone-unchecked-optional-access)

  /// The L2 read is still counted as pending, so the group outlives this. The new count is
  /// relaxed: it comes before that read's count down, and the queue orders it before the new one's.
  void fall_back(fetch& wanted) noexcept {
    pending_.fetch_add(1, std::memory_order_relaxed);
    const ticket named = read_file(wanted, kind_.load());
    keep(*disk_, tickets_, std::span(&named, 1));
  }

  ticket read_file(fetch& wanted, io_class kind) noexcept {
    const auto record = [this, &wanted](io_result got) {
      counters_->add(file_event::read_byte, got.bytes);
      if (got.error) counters_->add(file_event::load_error);
      wanted.is_short = got.bytes < wanted.stored;
      if (wanted.is_short) {
        wanted.bytes = wanted.bytes.first(got.bytes);
      } else if (got.bytes < wanted.bytes.size()) {
        fill_with_zeros(wanted.buffer.bytes().subspan(got.bytes));
      }
      wanted.error = got.error;
      count_down();
    };
    return disk_->submit_read(source_, layout_.start_of(wanted.key.block), wanted.buffer.bytes(),
                              kind, record);
  }

  /// The group lets go of its members and its file before it wakes anyone, so that nothing stays
  /// pinned or open behind a reader's back.
  void count_down(std::size_t reads = 1) noexcept {
    // Each read releases its outcome, and the last acquires them all.
    if (pending_.fetch_sub(reads, std::memory_order_acq_rel) != reads) return;
    const std::shared_ptr<fetch_group> alive = this->shared_from_this();
    members_.clear();
    source_ = nullptr;
    if (is_read_ahead) disk_->read_ahead_groups.fetch_sub(1, std::memory_order_relaxed);
    const guard lock(mutex_, lock_name);
    done_.store(true, std::memory_order_release);
    finished_.notify_all();
  }

  Volume* disk_;
  typename Volume::file_pointer source_;
  std::shared_ptr<block_list> of_file_;
  std::uint64_t number_on_l2_ = 0;
  Tier* l2_;  ///< Null if there is none.
  file_counters* counters_;
  block_layout layout_;
  std::atomic<io_class> kind_;
  std::vector<std::shared_ptr<fetch>> members_;
  std::atomic<std::size_t> pending_{0};
  std::atomic<bool> done_{false};
  std::mutex mutex_;
  condition finished_;
  std::vector<ticket> tickets_;
  std::vector<l2_ticket> l2_tickets_;
};

template <class Group>
concept some_fetch_group = some_block_store<typename Group::store_type> &&
                           std::same_as<decltype(Group::fetch::key), block_key>;

}  // namespace arcline::detail
