#pragma once

#include <algorithm>
#include <cerrno>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <system_error>

#include <arcline/block_arena.hpp>
#include <arcline/l2_store/directory.hpp>
#include <arcline/l2_store/format.hpp>
#include <arcline/platform/pages.hpp>
#include <arcline/platform/scope.hpp>

namespace arcline::detail {

/// Reads records, and judges what the device says. Nothing that is read is trusted.
template <storage_device Device, complete_policy Policy>
class l2_reader : immovable {
 public:
  /// One read of whole sectors, and its buffer. It covers some records that lie close together.
  struct transfer {
    std::uint64_t offset = 0;
    std::span<std::byte> bytes;
    typename block_arena<Policy>::block usual;
    std::unique_ptr<page_mapping> large;
  };

  l2_reader(l2_directory<Device, Policy>& directory, std::size_t usual_record_size)
      : directory_(&directory),
        buffers_({.block_size = std::max(least_buffer_size, 2 * usual_record_size)}) {}

  /// How many of these, from the first, one transfer should cover.
  template <class Item, std::invocable<const Item&> CopyOf>
  [[nodiscard]] std::size_t neighbours(std::span<const Item> items, CopyOf copy_of) const noexcept {
    const std::uint64_t begin = copy_of(items.front()).begin();
    const std::uint64_t limit = begin + buffers_.block_size() - (2 * directory_->file.alignment());
    std::size_t count = 1;
    for (std::uint64_t end = copy_of(items.front()).end(); count < items.size(); ++count) {
      const l2_copy next = copy_of(items[count]);
      if (next.begin() < begin || next.begin() > end + max_gap || next.end() > limit) break;
      end = next.end();
    }
    return count;
  }

  [[nodiscard]] transfer prepare(std::uint64_t begin, std::uint64_t end) {
    const std::size_t sector = directory_->file.alignment();
    const l2_format::layout& layout = directory_->layout;
    transfer made;
    made.offset = l2_format::round_down(begin, sector);
    end = std::min(l2_format::round_up(end, sector), layout.start_of(layout.segments));
    const auto size = static_cast<std::size_t>(end - made.offset);
    if (size <= buffers_.block_size()) {
      made.usual = buffers_.allocate();
    } else {
      made.large = std::make_unique<page_mapping>(size);
    }
    made.bytes = (made.large ? made.large->bytes() : made.usual.bytes()).first(size);
    return made;
  }

  [[nodiscard]] io_result perform(const transfer& wanted, io_class kind) {
    return directory_->file.disk.queue.read({directory_->file.records, wanted.offset}, wanted.bytes,
                                            kind);
  }

  /// The copy's record, if the transfer has brought it intact. It does no I/O, so a callback may
  /// call it.
  [[nodiscard]] std::optional<l2_format::record> verify(const l2_copy& copy, const transfer& done,
                                                        const io_result& got) noexcept {
    const auto skipped =
        static_cast<std::size_t>(std::min<std::uint64_t>(copy.begin() - done.offset, got.bytes));
    const auto arrived = done.bytes.first(got.bytes).subspan(skipped);
    if (const auto found = l2_format::read_record(arrived, copy.salt)) {
      directory_->note_outcome({});
      return found;
    }
    if (got.error == std::errc::not_enough_memory) return std::nullopt;

    bool is_overtaken = true;
    directory_->index.visit(copy.hash, [&](l2_slot& slot) {
      is_overtaken = !directory_->is_same(slot, copy) || slot.state() == l2_state::moving;
      if (!is_overtaken) slot.set_state(l2_state::damaged);
    });
    if (got.error || got.bytes < done.bytes.size()) {
      directory_->counters.add(l2_event::io_error);
      directory_->note_outcome(got.error ? got.error : errno_code(EIO));
    } else {
      directory_->counters.add(is_overtaken ? l2_event::evict_reading : l2_event::cksum_bad);
    }
    return std::nullopt;
  }

  /// The same, but only its value, and only if it has that key.
  [[nodiscard]] std::optional<std::span<const std::byte>> value_of(std::span<const std::byte> key,
                                                                   const l2_copy& copy,
                                                                   const transfer& done,
                                                                   const io_result& got) noexcept {
    const std::optional<l2_format::record> found = verify(copy, done, got);
    if (!found || bytes_as_text(found->key) != bytes_as_text(key)) return std::nullopt;
    directory_->counters.add(l2_event::read_byte, found->value.size());
    return found->value;
  }

 private:
  /// Only the pages that a read touches take memory.
  static constexpr std::size_t least_buffer_size = std::size_t{256} << 10U;
  static constexpr std::size_t max_gap = std::size_t{16} << 10U;

  l2_directory<Device, Policy>* directory_;
  block_arena<Policy> buffers_;
};

}  // namespace arcline::detail
