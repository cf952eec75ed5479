#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <system_error>
#include <utility>
#include <vector>

#include <arcline/file_cache/core.hpp>
#include <arcline/file_cache/reader.hpp>
#include <arcline/platform/file.hpp>

namespace arcline::detail {

/// Writes bytes to a file and then to its cached blocks, for one who holds their range.
template <some_file_cache_core Core>
class through_writer {
  using file = typename Core::file;
  using buffer = typename Core::store_type::buffer;

 public:
  /// `name` is for errors.
  through_writer(Core& core, file& changed, const std::string& name) noexcept
      : core_(&core), file_(&changed), name_(&name), layout_(core.store.layout) {}

  /// `holds_end` says that the range goes on past the end of the file.
  void write(std::uint64_t offset, std::span<const std::byte> bytes, const file_write_options& how,
             bool holds_end) {
    // A short last block that the write leaves behind is about to gain zeros.
    const block_range last = layout_.blocks_of(file_->size(), file_->size());
    block_range rest = layout_.blocks_of(offset, offset + bytes.size());
    if (last.end <= rest.first) core_->forget(*file_, last);
    while (!rest.empty()) {
      const block_range batch = rest.at_most(layout_.batch());
      write_batch(batch, offset, bytes, how, holds_end);
      rest.first = batch.end;
    }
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
      const auto [changed, own] = layout_.share_of(block, offset, bytes);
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
    core_->forget_on_l2(*file_, batch);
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
