#pragma once

#include <algorithm>
#include <cerrno>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <system_error>
#include <tuple>
#include <utility>
#include <vector>

#include <arcline/file_cache/core.hpp>
#include <arcline/file_cache/dirty_writer.hpp>
#include <arcline/file_cache/reader.hpp>
#include <arcline/file_cache/write_back.hpp>
#include <arcline/platform/file.hpp>
#include <arcline/platform/memory.hpp>

namespace arcline::detail {

/// The calls that change a file, or what the cache knows of it. `file_cache_core` has the protocol.
template <some_file_cache_core Core>
class file_writer {
  using file = typename Core::file;
  using buffer = typename Core::store_type::buffer;

 public:
  /// `name` is for errors.
  file_writer(Core& core, file& changed, const std::string& name) noexcept
      : core_(&core), file_(&changed), name_(&name), layout_(core.store.layout) {}

  void write(std::uint64_t offset, std::span<const std::byte> bytes, file_write_options how) {
    if (bytes.empty()) return;
    if (offset > max_file_size || bytes.size() > max_file_size - offset) {
      raise_for_path(errno_code(EFBIG), "cannot write past 2^62 bytes of", *name_);
    }
    if (how.log_position != 0 && !file_->sync_log) {
      require(false, "log_position is set, but \"" + *name_ +
                         "\" was first opened for writing with no sync_log");
    }
    if (file_->flushing == nullptr) return write_through(offset, bytes, how);
    // A batch at a time, so that a long write is paced as short ones are.
    const std::uint64_t end = offset + bytes.size();
    for (std::uint64_t at = offset, next = 0; at < end; at = next) {
      next = std::min(end, layout_.start_of(layout_.block_at(at) + layout_.batch()));
      write_to_memory(
          at,
          bytes.subspan(static_cast<std::size_t>(at - offset), static_cast<std::size_t>(next - at)),
          how);
    }
  }

  void flush() {
    if (const std::error_code error = core_->flush(*file_)) {
      raise_for_path(error, file_->write_failure(), *name_);
    }
  }

  void truncate(std::uint64_t size) {
    if (size > max_file_size) {
      raise_for_path(errno_code(EFBIG), "cannot give more than 2^62 bytes to", *name_);
    }
    const guard none_in_flight(file_->write_back_turn, "files.write_back");
    const range_lock::hold turn(file_->ranges, every_block);
    dirty_writer<Core> dirty(*core_, *file_, *name_);
    dirty.prepare_cut(size);
    forget_for_size(size);
    if (const std::error_code error = file_->disk->device.truncate(*file_->writing.main, size)) {
      raise_for_path(error, "cannot truncate", *name_);
    }
    dirty.cut(size, size);
  }

  /// The file is again as the disk has it.
  void discard() {
    if (file_->dirty.empty()) return;
    const guard none_in_flight(file_->write_back_turn, "files.write_back");
    const range_lock::hold turn(file_->ranges, every_block);
    const std::uint64_t stored = file_->disk->device.size(*file_->reading);
    forget_for_size(stored);
    const guard lock = file_->dirty.lock();
    file_->set_size(stored, stored);
    core_->drop_dirty(*file_);
  }

  /// Forgets these bytes, and learns the size afresh. What is dirty is written first, or else kept.
  void invalidate(std::uint64_t offset, std::uint64_t length) {
    write_back<Core> pass(*core_, *file_);
    // First too, or a write meanwhile could carry the old bytes into a dirty block.
    {
      const range_lock::hold turn(file_->ranges, every_block);
      forget(offset, length);
    }
    const std::error_code unwritten = pass.run(io_class::sync_write);
    const range_lock::hold turn(file_->ranges, every_block);
    forget(offset, length);
    const std::uint64_t stored = file_->disk->device.size(*file_->reading);
    dirty_writer<Core> dirty(*core_, *file_, *name_);
    const std::uint64_t size = std::max(stored, dirty.end());
    dirty.prepare_cut(size);
    forget_for_size(size);
    dirty.cut(size, stored);
    if (unwritten) raise_for_path(unwritten, file_->write_failure(), *name_);
  }

  /// After a failure the file may lack any write since the last sync, so nothing cached is trusted.
  void sync(bool is_writable) {
    const std::error_code unwritten = core_->flush(*file_);
    if (const std::error_code error = file_->sync(is_writable)) {
      // If the size cannot be learned either, the first error is the one to report.
      static_cast<void>(succeeds([&] { invalidate(0, max_file_size); }));
      raise_for_path(error, "cannot sync", *name_);
    }
    if (unwritten) raise_for_path(unwritten, file_->write_failure(), *name_);
  }

 private:
  /// One block's part of a write.
  struct piece {
    block_key key;
    buffer image;
    extent sent;               ///< The changed bytes, and what fills out their sectors.
    std::uint32_t length = 0;  ///< Of the block afterwards.
    bool is_tail = false;      ///< It begins or ends inside the file's last sector.
    bool is_kept = false;      ///< The image is whole, and is to be cached.
    bool is_reuse = false;
    extent used;
  };

  /// Runs `change` with the range of these bytes held, and tells it whether that has the end.
  void holding(std::uint64_t offset, std::uint64_t end, std::invocable<bool> auto change) {
    for (;;) {
      const range_lock::hold turn(file_->ranges, range_for(offset, end));
      const block_range needed = range_for(offset, end);  // The size may have changed meanwhile.
      if (needed.first < turn.range().first || needed.end > turn.range().end) continue;
      change(needed.end == no_block);
      return;
    }
  }

  /// Of the bytes that are to be written at `offset`.
  [[nodiscard]] std::pair<extent, std::span<const std::byte>> share_of(
      std::uint64_t block, std::uint64_t offset, std::span<const std::byte> bytes) const noexcept {
    const extent changed = layout_.part_of(block, offset, offset + bytes.size());
    const auto skipped = static_cast<std::size_t>(layout_.start_of(block) + changed.begin - offset);
    return {changed, bytes.subspan(skipped, changed.size())};
  }

  /// At the limit a writer writes its own file back, and so never waits for blocks that may not
  /// go. If its own do not, they are kept, and later writes are refused.
  void write_to_memory(std::uint64_t offset, std::span<const std::byte> bytes,
                       const file_write_options& how) {
    if (const std::error_code error = make_room()) {
      raise_for_path(error, file_->write_failure(), *name_);
    }
    bool has_added = false;
    holding(offset, offset + bytes.size(), [&](bool /*holds_end*/) {
      dirty_writer<Core> dirty(*core_, *file_, *name_);
      for (block_range rest = layout_.blocks_of(offset, offset + bytes.size()); !rest.empty();
           ++rest.first) {
        const auto [changed, own] = share_of(rest.first, offset, bytes);
        has_added |= dirty.write(rest.first, changed, own, how);
      }
    });
    if (has_added) std::ignore = make_room();
    if (file_->flushing->pace_writer(has_added)) core_->counters.add(file_event::write_delay);
  }

  std::error_code make_room() noexcept {
    const auto has_room = [&] {
      return core_->store.dirty() <= core_->store.dirty_limit() &&
             !file_->disk->throttle().is_full();
    };
    if (has_room() || file_->dirty.empty()) return {};
    core_->counters.add(file_event::write_stall);
    const std::error_code error =
        write_back<Core>(*core_, *file_).run(io_class::async_write, has_room);
    return has_room() ? std::error_code() : error;
  }

  void write_through(std::uint64_t offset, std::span<const std::byte> bytes,
                     const file_write_options& how) {
    if (how.log_position != 0) {
      const guard turn(file_->write_back_turn, "files.write_back");
      if (const std::error_code error = file_->sync_log_to(how.log_position))
        raise_for_path(error, file_->write_failure(), *name_);
    }
    holding(offset, offset + bytes.size(), [&](bool holds_end) {
      // A short last block that the write leaves behind is about to gain zeros.
      const block_range last = layout_.blocks_of(file_->size(), file_->size());
      block_range rest = layout_.blocks_of(offset, offset + bytes.size());
      if (last.end <= rest.first) core_->forget(*file_, last);
      while (!rest.empty()) {
        const block_range batch = rest.at_most(layout_.batch());
        write_batch(batch, offset, bytes, how, holds_end);
        rest.first = batch.end;
      }
    });
  }

  /// A write that may move the end holds all from there on. It starts at a page, because a buffered
  /// write of the tail must not overlap a direct write to the same page in time.
  [[nodiscard]] block_range range_for(std::uint64_t offset, std::uint64_t end) const noexcept {
    const std::uint64_t size = file_->size();
    if (end <= size - (size % file_->sector_size())) return layout_.blocks_of(offset, end);
    const std::uint64_t from = std::min(offset, size);
    return {layout_.block_at(from - (from % page_size())), no_block};
  }

  void forget(std::uint64_t offset, std::uint64_t length) {
    const std::uint64_t begin = std::min(offset, file_->size());
    const std::uint64_t end = begin + std::min(length, file_->size() - begin);
    if (begin != end) core_->forget(*file_, layout_.blocks_of(begin, end));
  }

  void forget_for_size(std::uint64_t size) {
    if (size == file_->size()) return;
    core_->forget(*file_, layout_.blocks_of(std::min(size, file_->size()), file_->size()));
  }

  /// Not of shrinking, which came from outside: the blocks below are not held.
  void learn_of_growth() noexcept {
    static_cast<void>(succeeds([&] {
      const std::uint64_t size = std::max(file_->size(), file_->disk->device.size(*file_->reading));
      file_->set_size(size, size);
    }));
  }

  void write_batch(block_range batch, std::uint64_t offset, std::span<const std::byte> bytes,
                   file_write_options how, bool holds_end) {
    std::vector<piece> pieces;
    pieces.reserve(static_cast<std::size_t>(batch.size()));
    for (std::uint64_t block = batch.first; block < batch.end; ++block) {
      const auto [changed, own] = share_of(block, offset, bytes);
      pieces.push_back(prepare(block, changed, own, how, block + 1 == batch.end));
    }
    core_->fetches.cancel(file_->number, batch);
    if (const std::error_code error = send(pieces, how.kind)) {
      // Any part of it may have reached the file.
      core_->counters.add(file_event::write_error);
      core_->forget(*file_, batch);
      if (holds_end) learn_of_growth();
      raise_for_path(error, "cannot write", *name_);
    }

    for (piece& each : pieces) publish(each);
    if (core_->l2) core_->l2->forget(file_->number, batch);
    const std::uint64_t end = layout_.start_of(batch.end - 1) + pieces.back().length;
    if (end > file_->size()) file_->set_size(end, end);
    for (const piece& each : pieces) {
      if (each.is_kept) core_->note_arrival(each.key);
    }
  }

  /// The old bytes are read only if a sector needs them, and never just for the cache's sake.
  piece prepare(std::uint64_t block, extent changed, std::span<const std::byte> bytes,
                file_write_options how, bool is_last) {
    const std::uint32_t old_length = layout_.length_of(block, file_->size());
    piece made{.key = {file_->number, block},
               .image = core_->store.arena.allocate(),
               .sent = changed.rounded_to(file_->sector_size()),
               .length = std::max(old_length, changed.end),
               .used = changed};
    // To append directly to a sector that is in the page cache would flush and drop its page.
    const bool continues_tail =
        changed.end > old_length && made.sent.begin != changed.begin && is_last;
    made.is_tail = made.sent.end > made.length || continues_tail;
    if (made.is_tail) made.sent = changed;

    const std::span<std::byte> image = made.image.bytes().first(made.length);
    const auto start_from = [&](std::span<const std::byte> old) {
      copy_bytes(old, image.data());
      std::ranges::fill(image.subspan(old.size()), std::byte{});
      made.is_kept = how.fill_cache;
    };
    if (const auto cached = core_->store.blocks.peek(made.key)) {
      if (bytes.size() != image.size()) start_from(cached->bytes());
      made.is_kept = true;
      made.is_reuse = cached->use.revisits(changed);
      made.used = cached->use.spanned();
    } else if (bytes.size() == image.size()) {
      made.is_kept = how.fill_cache;
    } else if (old_length == 0) {
      start_from({});
    } else if (made.sent != changed) {
      const io_class kind =
          how.kind == io_class::sync_write ? io_class::sync_read : io_class::async_read;
      file_reader<Core> reader(*core_, *file_, *name_, {.kind = kind, .fill_cache = false});
      start_from(reader.read_held(block, {0, old_length}).bytes());
    }
    copy_bytes(bytes, &image[changed.begin]);
    return made;
  }

  /// The tail goes last, and alone.
  std::error_code send(std::span<const piece> pieces, io_class kind) {
    std::vector<write_order> orders(pieces.size());
    std::ranges::transform(pieces, orders.begin(), [&](const piece& each) {
      return write_order{layout_.start_of(each.key.block) + each.sent.begin,
                         each.image.bytes().subspan(each.sent.begin, each.sent.size())};
    });
    const std::size_t whole = orders.size() - (pieces.back().is_tail ? 1 : 0);
    std::error_code error =
        file_->disk->write_all(file_->writing.main, std::span(orders).first(whole), kind);
    if (!error) {
      error = file_->disk->write_all(file_->writing.tail, std::span(orders).subspan(whole), kind);
    }
    if (error) return error;
    core_->counters.add(file_event::write_byte,
                        orders.back().offset + orders.back().bytes.size() - orders.front().offset);
    return {};
  }

  /// To replace a block counts as a use of it, which a log's many small appends are not.
  void publish(piece& written) noexcept {
    auto& blocks = core_->store.blocks;
    if (!written.is_kept || !written.is_reuse) blocks.erase(written.key);
    if (written.is_kept && !succeeds([&] {
          core_->store.put(written.key, file_->in_ram, std::move(written.image), written.length,
                           written.used);
        })) {
      blocks.erase(written.key);
    }
  }

  Core* core_;
  file* file_;
  const std::string* name_;
  block_layout layout_;
};

}  // namespace arcline::detail
