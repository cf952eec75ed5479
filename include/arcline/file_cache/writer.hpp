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

#include <arcline/file_cache/core.hpp>
#include <arcline/file_cache/dirty_writer.hpp>
#include <arcline/file_cache/through_writer.hpp>
#include <arcline/file_cache/write_back.hpp>
#include <arcline/platform/file.hpp>
#include <arcline/platform/memory.hpp>

namespace arcline::detail {

/// The calls that change a file, or what the cache knows of it. `file_cache_core` has the protocol.
template <some_file_cache_core Core>
class file_writer {
  using file = typename Core::file;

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
    const auto changing = core_->begin_change(*file_);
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
    const auto changing = core_->begin_change(*file_);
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
    // Past the end, L2 may have the zeros of a gap that an earlier run never wrote back.
    if (core_->keeps_l2() && size > file_->size())
      core_->forget_on_l2(*file_, layout_.blocks_of(file_->size(), size));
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
        const auto [changed, own] = layout_.share_of(rest.first, offset, bytes);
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
      if (const std::error_code error = file_->sync_log_to(how.log_position)) {
        raise_for_path(error, file_->write_failure(), *name_);
      }
    }
    holding(offset, offset + bytes.size(), [&](bool holds_end) {
      const auto changing = core_->begin_change(*file_);
      through_writer<Core>(*core_, *file_, *name_).write(offset, bytes, how, holds_end);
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

  Core* core_;
  file* file_;
  const std::string* name_;
  block_layout layout_;
};

}  // namespace arcline::detail
