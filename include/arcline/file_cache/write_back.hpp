#pragma once

#include <algorithm>
#include <cerrno>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <system_error>
#include <utility>
#include <vector>

#include <arcline/file_cache/blocks.hpp>
#include <arcline/file_cache/dirty_blocks.hpp>
#include <arcline/file_cache/stats.hpp>
#include <arcline/platform/errors.hpp>
#include <arcline/policy/guard.hpp>
#include <arcline/vdev_queue/volume.hpp>

namespace arcline::detail {

/// Writes a file's dirty blocks, in order of offset, and moves them to the cache. Writers go on
/// meanwhile, and a block that one changes stays dirty. It has the file's turn to write back, so no
/// two writes of one block are ever in flight.
template <class Core>
  requires some_volume<typename Core::volume_type>
class write_back : immovable {
  using file = typename Core::file;
  using buffer = typename Core::store_type::buffer;
  using image_pointer = std::shared_ptr<buffer>;

 public:
  write_back(Core& core, file& dirtied) noexcept
      : core_(&core),
        file_(&dirtied),
        layout_(core.store.layout),
        turn_(dirtied.write_back_turn, "files.write_back") {}

  /// All that are dirty now. It gives the first error; the blocks that failed stay dirty.
  std::error_code run(io_class kind) noexcept {
    return run(kind, [] { return false; });
  }

  /// The same, but it stops between batches once it has written enough.
  std::error_code run(io_class kind, std::predicate auto is_enough) noexcept {
    if (file_->dirty.empty()) return {};
    const io_time start = file_->disk->now();
    block_range rest{0, end_of_dirty()};
    std::error_code failure;
    while (!rest.empty() && !is_enough()) {
      std::error_code error = errno_code(ENOMEM);
      if (!succeeds([&] { error = write_batch(rest, kind); })) rest = {};
      if (!failure) failure = error;
    }
    if (failure) core_->counters.add(file_event::write_error);
    if (!failure && !rest.empty()) return {};

    const guard lock = file_->dirty.lock();
    file_->dirty.failure = failure;
    file_->dirty.due = file_->flushing->next_due(*file_, failure ? file_->disk->now() : start);
    file_->flushing->recount(*file_);
    if (failure) file_->flushing->reset_alarm();
    return failure;
  }

 private:
  /// A block as it was when it was taken.
  struct version {
    std::uint64_t block;
    image_pointer image;
  };

  struct batch {
    std::vector<version> versions;
    std::vector<write_order> orders;
    std::uint64_t log_position = 0;
    bool ends_in_tail = false;
  };

  /// Enough to keep the disk busy for longer than it takes to gather the next.
  static constexpr std::size_t batches_at_once = 8;

  [[nodiscard]] std::uint64_t end_of_dirty() const noexcept {
    const guard lock = file_->dirty.lock();
    return file_->dirty.empty() ? 0 : file_->dirty.blocks.rbegin()->first + 1;
  }

  /// Takes its blocks from the front of `rest`.
  std::error_code write_batch(block_range& rest, io_class kind) {
    const batch taken = take(rest);
    if (const std::error_code error = file_->sync_log_to(taken.log_position)) {
      rest = {};
      return error;
    }
    std::vector<std::error_code> errors(taken.orders.size());
    const auto changing = core_->begin_change(*file_);
    // Their writers may not have told L2 yet, and a checkpoint can follow this change at once.
    for (const version& each : taken.versions)
      core_->forget_on_l2(*file_, {each.block, each.block + 1});
    const bool is_async = kind == io_class::async_write;
    if (is_async) set_in_queue(errors.size());
    const std::error_code first = send(taken, kind, errors);
    for (std::size_t number = 0; number < errors.size(); ++number) {
      if (!errors[number]) retire(taken.versions[number], taken.orders[number]);
    }
    if (is_async) set_in_queue(0);
    return first;
  }

  batch take(block_range& rest) const {
    batch taken;
    const std::uint32_t sector = file_->sector_size();
    const guard lock = file_->dirty.lock();
    const auto& blocks = file_->dirty.blocks;
    const std::size_t most = std::min(batches_at_once * layout_.batch(), blocks.size());
    taken.versions.reserve(most);
    taken.orders.reserve(most);
    auto next = blocks.lower_bound(rest.first);
    for (; next != blocks.end() && next->first < rest.end && taken.orders.size() < most; ++next) {
      const auto& [number, each] = *next;
      extent sent = each.changed.rounded_to(sector);
      taken.ends_in_tail = sent.end > layout_.length_of(number, file_->size());
      if (taken.ends_in_tail) sent = each.changed;
      taken.versions.push_back({number, each.image});
      taken.orders.push_back({layout_.start_of(number) + sent.begin,
                              each.image->bytes().subspan(sent.begin, sent.size())});
      taken.log_position = std::max(taken.log_position, each.log_position);
    }
    rest.first = next == blocks.end() ? rest.end : next->first;
    return taken;
  }

  void set_in_queue(std::size_t blocks) const noexcept {
    const guard lock = file_->dirty.lock();
    file_->dirty.in_queue = blocks;
    file_->flushing->recount(*file_);
  }

  /// The tail goes last, and alone.
  std::error_code send(const batch& taken, io_class kind,
                       std::span<std::error_code> errors) const noexcept {
    const std::span<const write_order> orders = taken.orders;
    const std::size_t whole = orders.size() - (taken.ends_in_tail ? 1 : 0);
    for (std::size_t sent = 0, count = 0; sent < orders.size(); sent += count) {
      count = sent == whole ? 1 : together(orders.subspan(sent, whole - sent));
      file_->disk->write_all(sent == whole ? file_->writing.tail : file_->writing.main,
                             orders.subspan(sent, count), kind, errors.subspan(sent, count));
    }
    const auto failed = std::ranges::find_if(errors, &std::error_code::operator bool);
    return failed == errors.end() ? std::error_code() : *failed;
  }

  /// How many of these go to the queue at once. The kernel takes a file's buffered writes one at a
  /// time anyway, so they go as one request each, which this thread can make by itself.
  [[nodiscard]] std::size_t together(std::span<const write_order> orders) const noexcept {
    if (!path_device<typename Core::volume_type::device_type> || file_->sector_size() > 1) {
      return orders.size();
    }
    return file_->disk->first_request_of(orders);
  }

  /// For a version that the file now has.
  void retire(const version& written, const write_order& order) const noexcept {
    core_->counters.add(file_event::write_byte, order.bytes.size());
    const block_key key{file_->number, written.block};
    {
      const guard lock = file_->dirty.lock();
      file_->note_stored(order.offset + order.bytes.size());
      auto& blocks = file_->dirty.blocks;
      const auto found = blocks.find(written.block);
      if (found->second.image != written.image) return;

      const auto clean = blocks.extract(found);
      clean.mapped().image = nullptr;
      core_->store.uncharge_dirty(1);
      const bool is_cached = clean.mapped().is_whole && clean.mapped().is_kept &&
                             succeeds([&] { cache(key, written.image, clean.mapped()); });
      file_->flushing->recount(*file_);
      if (!is_cached) return;
    }
    core_->note_arrival(key);
  }

  void cache(block_key key, const image_pointer& image, const dirty_block<buffer>& was) const {
    auto& store = core_->store;
    const std::uint32_t length = layout_.length_of(key.block, file_->size());
    const bool is_pinned = is_shared(image);
    auto given = is_pinned ? store.arena.allocate() : std::move(*image);
    if (is_pinned) copy_bytes(image->bytes().first(length), given.data());
    store.put(key, file_->in_ram, std::move(given), length, was.use.spanned());
    for (unsigned counted = 0; counted < was.reuses; ++counted) store.count_use(key);
  }

  Core* core_;
  file* file_;
  block_layout layout_;
  guard<std::mutex> turn_;
};

}  // namespace arcline::detail
