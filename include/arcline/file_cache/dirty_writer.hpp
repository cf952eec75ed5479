#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <system_error>
#include <utility>

#include <arcline/file_cache/blocks.hpp>
#include <arcline/file_cache/core.hpp>
#include <arcline/file_cache/dirty_blocks.hpp>
#include <arcline/file_cache/options.hpp>
#include <arcline/file_cache/pinned_block.hpp>
#include <arcline/platform/file.hpp>
#include <arcline/policy/guard.hpp>

namespace arcline::detail {

/// Changes a file's dirty blocks, for one who holds their range.
template <some_file_cache_core Core>
class dirty_writer {
  using file = typename Core::file;
  using buffer = typename Core::store_type::buffer;
  using entry = dirty_block<buffer>;

 public:
  using image_pointer = std::shared_ptr<buffer>;

  /// `name` is for errors.
  dirty_writer(Core& core, file& changed, const std::string& name) noexcept
      : core_(&core), file_(&changed), name_(&name), layout_(core.store.layout) {}

  /// True if the block was not dirty before. Its old bytes are read only if its changes would
  /// otherwise not be one run of whole sectors.
  bool write(std::uint64_t block, extent changed, std::span<const std::byte> bytes,
             const file_write_options& how) {
    const block_range own{block, block + 1};
    const block_range last = layout_.blocks_of(file_->size(), file_->size());
    const block_range left_behind = last.end <= block ? last : block_range();
    core_->fetches.cancel(file_->number, own);
    core_->fetches.cancel(file_->number, left_behind);

    outcome done = try_write(block, changed, bytes, how, left_behind, nullptr);
    if (done == outcome::needs_old_bytes) {
      const io_class kind =
          how.kind == io_class::sync_write ? io_class::sync_read : io_class::async_read;
      done = try_write(block, changed, bytes, how, left_behind, read_whole(block, kind));
    }
    core_->forget_on_l2(*file_, own);
    core_->forget_on_l2(*file_, left_behind);
    return done == outcome::added;
  }

  /// For a reader of a block that has only its changes: reads the rest, and gives the whole.
  image_pointer complete(std::uint64_t block, io_class kind) {
    image_pointer whole = read_whole(block, kind);
    const guard lock = file_->dirty.lock();
    if (entry* const partial = file_->dirty.find(block)) {
      partial->image = whole;
      partial->is_whole = true;
    }
    return whole;
  }

  /// Where the last dirty byte ends.
  [[nodiscard]] std::uint64_t end() const noexcept {
    const guard lock = file_->dirty.lock();
    if (file_->dirty.empty()) return 0;
    const auto& [block, last] = *file_->dirty.blocks.rbegin();
    return layout_.start_of(block) + last.changed.end;
  }

  /// The first of two steps that cut the file, and the one that can throw. Hold its turn to write
  /// back too. The last block is made whole, since its changes may no longer end with a sector.
  void prepare_cut(std::uint64_t size) {
    const std::uint64_t block = layout_.block_at(size);
    bool is_whole = false;
    {
      const guard lock = file_->dirty.lock();
      const entry* const last = file_->dirty.find(block);
      if (last == nullptr) return;
      is_whole = last->is_whole;
    }
    if (!is_whole && size != layout_.start_of(block)) complete(block, io_class::sync_read);
    spare_ = new_image();
  }

  /// Drops what lies past that size, which is the file's from now on.
  void cut(std::uint64_t size, std::uint64_t stored) noexcept {
    auto& dirty = file_->dirty;
    const guard lock = dirty.lock();
    file_->set_size(size, stored);
    if (dirty.empty()) return;
    const std::size_t before = dirty.blocks.size();
    const std::uint64_t block = layout_.block_at(size);
    const std::uint32_t length = layout_.length_of(block, size);
    dirty.blocks.erase(dirty.blocks.upper_bound(block), dirty.blocks.end());
    if (entry* const last = dirty.find(block); last != nullptr && last->changed.begin < length) {
      last->changed.end = std::min(last->changed.end, length);
      copy_bytes(last->image->bytes().first(length), spare_->data());
      fill_with_zeros(spare_->bytes().subspan(length));
      last->image = std::move(spare_);
    } else {
      dirty.blocks.erase(block);
    }
    core_->store.uncharge_dirty(before - dirty.blocks.size());
    file_->flushing->recount(*file_);
  }

 private:
  /// More would tell the replacement nothing.
  static constexpr unsigned max_reuses = 3;

  enum class outcome : std::uint8_t { needs_old_bytes, added, updated };

  [[nodiscard]] image_pointer new_image() const {
    return std::make_shared<buffer>(core_->store.arena.allocate());
  }

  /// It goes past the fetches, since what the file has is not the block that others must be shown.
  /// The changes are taken first: they may be written, and gone, before or after the read.
  image_pointer read_whole(std::uint64_t block, io_class kind) const {
    image_pointer changes;
    extent changed;
    {
      const guard lock = file_->dirty.lock();
      if (const entry* const partial = file_->dirty.find(block)) {
        changes = partial->image;
        changed = partial->changed;
      }
    }
    image_pointer whole = new_image();
    const io_result got =
        file_->disk->queue.read({file_->reading, layout_.start_of(block)}, whole->bytes(), kind);
    core_->counters.add(file_event::read_byte, got.bytes);
    if (got.error) {
      core_->counters.add(file_event::load_error);
      raise_for_path(got.error, "cannot read", *name_);
    }
    const std::size_t length = layout_.length_of(block, file_->size());
    fill_with_zeros(whole->bytes().subspan(std::min(got.bytes, length)));
    if (changes)
      copy_bytes(changes->bytes().subspan(changed.begin, changed.size()),
                 &whole->bytes()[changed.begin]);
    return whole;
  }

  /// `whole` is the block as it stands, or null if that has not been read. If this throws, nothing
  /// has changed.
  outcome try_write(std::uint64_t block, extent changed, std::span<const std::byte> bytes,
                    const file_write_options& how, block_range left_behind, image_pointer whole) {
    auto& cache = core_->store.blocks;
    const block_key key{file_->number, block};
    const std::uint32_t length = std::max(layout_.length_of(block, file_->size()), changed.end);
    const guard lock = file_->dirty.lock();
    entry* found = file_->dirty.find(block);
    const bool is_new = found == nullptr;
    const auto cached = is_new ? cache.peek(key) : typename Core::store_type::handle();

    if (!whole && cached) whole = image_around(changed, cached->bytes());
    if (!whole && is_new && layout_.start_of(block) >= file_->stored_size())
      whole = image_around(changed, {});
    const bool is_whole = whole || (!is_new && found->is_whole);
    const bool stays_one_run = changed == changed.rounded_to(file_->sector_size()) &&
                               (is_new || changed.touches(found->changed));
    if (!is_whole && !stays_one_run && changed != extent{0, length})
      return outcome::needs_old_bytes;

    image_pointer image = whole ? std::move(whole) : image_to_change(found);
    if (is_new) {
      found =
          &file_->dirty.blocks.try_emplace(block, changed, cached ? cached->use.spanned() : changed)
               .first->second;
      found->reuses = found->use.is_reused() ? 1 : 0;
    }
    if ((cached || !is_new) && found->use.revisits(changed))
      found->reuses = std::min(found->reuses + 1, max_reuses);
    copy_bytes(bytes, &image->bytes()[changed.begin]);
    found->changed = found->changed.joined_with(changed);
    found->is_whole = is_whole || found->changed == extent{0, length};
    if (found->is_whole && !is_whole) fill_with_zeros(image->bytes().subspan(length));
    found->image = std::move(image);
    found->is_kept |= how.fill_cache || cached;
    found->log_position = std::max(found->log_position, how.log_position);

    // Under the lock, since a write-back may have cached these two until now. A short last block
    // that the write leaves behind is about to gain zeros.
    if (cached) cache.erase(key);
    if (!left_behind.empty()) cache.erase({file_->number, left_behind.first});
    if (is_new) file_->flushing->recount(*file_);
    if (is_new) core_->store.charge_dirty(1);
    file_->extend_to(layout_.start_of(block) + changed.end);
    return is_new ? outcome::added : outcome::updated;
  }

  /// With the old bytes, and then zeros, wherever the change will not be.
  [[nodiscard]] image_pointer image_around(extent changed, std::span<const std::byte> old) const {
    image_pointer made = new_image();
    for (const extent part :
         {extent{0, changed.begin}, extent{changed.end, layout_.block_size()}}) {
      const std::span<const std::byte> kept = clip(old, part);
      const std::span<std::byte> into = made->bytes().subspan(part.begin, part.size());
      copy_bytes(kept, into.data());
      fill_with_zeros(into.subspan(kept.size()));
    }
    return made;
  }

  [[nodiscard]] image_pointer image_to_change(const entry* found) const {
    if (found != nullptr && !is_shared(found->image)) return found->image;
    image_pointer made = new_image();
    if (found != nullptr) copy_bytes(found->image->bytes(), made->data());
    return made;
  }

  Core* core_;
  file* file_;
  const std::string* name_;
  block_layout layout_;
  image_pointer spare_;
};

}  // namespace arcline::detail
