#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <vector>

#include <arcline/l2_store/directory.hpp>
#include <arcline/l2_store/format.hpp>
#include <arcline/l2_store/options.hpp>
#include <arcline/l2_store/status.hpp>
#include <arcline/platform/bytes.hpp>
#include <arcline/platform/pages.hpp>
#include <arcline/platform/random.hpp>

namespace arcline::detail {

/// Opens a store: rebuilds the index in RAM from the one in the file, or else formats the file. It
/// reads no record.
///
/// An entry that gets no slot is overwritten, as `l2_directory` requires: one that looks damaged
/// now might read well next time. The newest come first, so it is the oldest that a lower limit
/// drops; and if a power cut has undone the erasure of a key's old record, that one goes.
template <storage_device Device, complete_policy Policy>
class l2_recovery {
  using entry = l2_format::entry;
  using builder = typename l2_index<Policy>::builder;

 public:
  l2_recovery(l2_directory<Device, Policy>& directory, const l2_options& options) noexcept
      : directory_(&directory),
        file_(&directory.file),
        options_(&options),
        contents_(l2_format::hash_of(text_as_bytes(options.contents), 0)),
        limit_(options.index_limit / l2_index<Policy>::bytes_per_entry) {}

  /// Throws `std::system_error` if the file cannot be written.
  l2_status run() {
    const l2_format::header& found = file_->found_header();
    const bool is_empty = file_->found_version() < l2_format::version ||
                          (l2_format::is_intact(found, 0) && found.file_state == 0);
    const std::string objection = is_empty ? "" : objection_to(found);
    if (is_empty || !objection.empty()) {
      format();
      status_.start = is_empty ? l2_start::empty : l2_start::discarded;
      status_.message =
          is_empty ? "L2 started empty." : "L2 started empty, since " + objection + '.';
      return status_;
    }

    use(layout_in(found), found.seed);
    file_->adopt();
    read_index();
    file_->check(file_->set_state(l2_format::state::in_use), "cannot sync");

    status_.start = was_closed() ? l2_start::after_close : l2_start::after_crash;
    status_.restored = directory_->index.size();
    status_.message = "L2 kept " + counted(status_.restored, "record") +
                      (was_closed() ? " after a clean close." : " after a crash.");
    if (status_.damaged != 0) {
      status_.message += " It dropped " + counted(status_.damaged, "part") +
                         " of its index as damaged or only partly written.";
    }
    if (is_over_limit_)
      status_.message += " It dropped the oldest, which the capacity cannot index.";
    return status_;
  }

 private:
  static std::string counted(std::uint64_t count, const std::string& noun) {
    return std::to_string(count) + ' ' + noun + (count == 1 ? "" : "s");
  }

  [[nodiscard]] bool was_closed() const noexcept {
    return file_->found_header().file_state == static_cast<unsigned>(l2_format::state::closed);
  }

  static l2_format::layout layout_in(const l2_format::header& found) noexcept {
    return {found.segment_size, found.segments, found.page};
  }

  /// Empty if there is none.
  [[nodiscard]] std::string objection_to(const l2_format::header& found) const {
    if (!l2_format::is_intact(found, 0) || !layout_in(found).is_valid_for(found.file_size)) {
      return "its header was damaged";
    }
    if (!options_->is_persistent) return "l2_persistent is not set";
    if (found.contents != contents_) return "it held something other than " + options_->contents;
    if (found.file_size != options_->size) {
      return "it was made with an l2_size of " + std::to_string(found.file_size);
    }
    return found.page < file_->page() ? "it was made for smaller pages" : "";
  }

  void use(l2_format::layout layout, std::uint64_t seed) {
    directory_->layout = layout;
    directory_->seed = seed;
    directory_->segments = std::vector<l2_segment>(layout.segments);
  }

  /// The new seed disowns whatever a block device still holds.
  void format() {
    const l2_format::layout layout = layout_for(*options_, file_->page());
    use(layout, random_word());
    if (!options_->is_persistent) return file_->format({});
    if (!layout.is_valid_for(options_->size)) file_->check(errno_code(ENOSPC), "cannot format");
    file_->format({.file_state = static_cast<unsigned>(l2_format::state::in_use),
                   .file_size = options_->size,
                   .contents = contents_,
                   .seed = directory_->seed,
                   .segment_size = layout.segment_size,
                   .segments = layout.segments,
                   .page = layout.page});
  }

  void read_index() {
    std::vector<std::uint32_t> live = read_descriptors();
    std::ranges::sort(live, std::greater{},
                      [&](std::uint32_t each) { return directory_->segments[each].sequence; });
    std::uint64_t entries = 0;
    for (const std::uint32_t each : live) entries += directory_->segments[each].entries;
    builder found(directory_->index,
                  static_cast<std::size_t>(std::min<std::uint64_t>(entries, limit_)));

    const page_mapping buffer(entries_per_read() * sizeof(entry));
    for (const std::uint32_t each : live) {
      if (is_over_limit_) {
        free_segment(each);
      } else {
        read_used_bits(each, buffer.bytes());
        read_entries(each, buffer.bytes(), found);
      }
    }
    found.finish([&](const l2_slot& older) {
      overwrite(directory_->entry_offset_of(older), bytes_of(entry{}));
    });
  }

  /// Gives the segments that are in use.
  std::vector<std::uint32_t> read_descriptors() {
    const l2_format::layout& layout = directory_->layout;
    const page_mapping table(static_cast<std::size_t>(layout.start_of(0)));
    file_->check(file_->read(0, table.bytes()), "cannot read");
    std::vector<std::uint32_t> live;
    for (std::uint32_t number = 0; number < layout.segments; ++number) {
      const auto found = from_bytes<l2_format::descriptor>(
          table.bytes().subspan(static_cast<std::size_t>(l2_format::descriptor_offset(number))));
      if (l2_format::is_zeros(bytes_of(found))) continue;
      if (!l2_format::is_intact(found, directory_->descriptor_salt(number)) ||
          found.sequence - 1 >= max_sequence || !layout.holds(found.data_size, found.entries)) {
        ++status_.damaged;
        free_segment(number);
        continue;
      }
      l2_segment& own = directory_->segments[number];
      own.sequence = found.sequence;
      own.data_size = found.data_size;
      own.entries = found.entries;
      own.salt = found.salt;
      live.push_back(number);
    }
    return live;
  }

  void free_segment(std::uint32_t number) {
    directory_->segments[number].sequence = 0;
    overwrite(l2_format::descriptor_offset(number), bytes_of(l2_format::descriptor{}));
  }

  void overwrite(std::uint64_t offset, std::span<const std::byte> bytes) {
    file_->check(file_->write_index(offset, bytes), "cannot write");
  }

  /// So many entries are whole pages.
  [[nodiscard]] std::uint32_t entries_per_read() const noexcept {
    return std::max<std::uint32_t>(directory_->layout.page, 32'768);
  }

  /// They stay zeros if they cannot be read.
  void read_used_bits(std::uint32_t segment, std::span<std::byte> buffer) {
    const l2_format::layout& layout = directory_->layout;
    const std::uint32_t entries = directory_->segments[segment].entries;
    used_bits_.assign(static_cast<std::size_t>(l2_format::used_bits_size(entries)), {});
    if (!was_closed() || entries == 0) return;
    const std::uint64_t offset = layout.start_of(segment + 1) - l2_format::index_size(entries);
    const auto skipped = static_cast<std::size_t>(offset % layout.page);
    const auto pages = buffer.first(
        static_cast<std::size_t>(l2_format::round_up(skipped + used_bits_.size(), layout.page)));
    if (file_->read(offset - skipped, pages)) return;
    copy_bytes(pages.subspan(skipped, used_bits_.size()), used_bits_.data());
  }

  void read_entries(std::uint32_t segment, std::span<std::byte> buffer, builder& index) {
    const l2_format::layout& layout = directory_->layout;
    for (std::uint32_t end = directory_->segments[segment].entries, first = 0; end != 0;
         end = first) {
      first = (end - 1) / entries_per_read() * entries_per_read();
      const std::size_t size = (end - first) * sizeof(entry);
      const std::uint64_t offset = layout.entry_offset(segment, end - 1);
      const auto pages =
          buffer.first(static_cast<std::size_t>(l2_format::round_up(size, layout.page)));
      const bool is_read = !file_->read(offset + size - pages.size(), pages);
      if (!is_read) {
        ++status_.damaged;
        fill_with_zeros(pages);
      }
      if (!take_entries(segment, end, pages.last(size), index) || !is_read)
        overwrite(offset, pages.last(size));
    }
  }

  /// The first of them has the number before `end`. False if it has made any of them zeros.
  bool take_entries(std::uint32_t segment, std::uint32_t end, std::span<std::byte> entries,
                    builder& index) {
    const l2_segment& own = directory_->segments[segment];
    const std::uint64_t start = directory_->layout.start_of(segment);
    const std::uint32_t salt = own.salt;
    bool are_all_taken = true;
    for (; !entries.empty(); entries = entries.subspan(sizeof(entry))) {
      const auto found = from_bytes<entry>(entries);
      --end;
      if (found.size == 0 && l2_format::is_zeros(bytes_of(found))) continue;

      if (!l2_format::is_intact(found, salt) || !lies_within(found, own.data_size)) {
        ++status_.damaged;
      } else if (index.size() >= limit_) {
        is_over_limit_ = true;
      } else {
        l2_slot slot(found.hash, start + found.offset, found.size, end, l2_state::listed);
        if ((used_bits_[end / 8] & (std::byte{1} << end % 8)) != std::byte{}) slot.mark_used();
        index.add(found.hash, slot);
        continue;
      }
      fill_with_zeros(entries.first(sizeof(entry)));
      are_all_taken = false;
    }
    return are_all_taken;
  }

  static bool lies_within(const entry& found, std::uint64_t data_size) noexcept {
    return (found.offset | found.size) % l2_format::record_alignment == 0 && found.size != 0 &&
           found.size <= l2_format::max_record_size &&
           std::uint64_t{found.offset} + found.size <= data_size;
  }

  static constexpr std::uint64_t max_sequence = std::uint64_t{1} << 62U;

  l2_directory<Device, Policy>* directory_;
  l2_file<Device, Policy>* file_;
  const l2_options* options_;
  std::uint64_t contents_;
  std::size_t limit_;
  bool is_over_limit_ = false;
  std::vector<std::byte> used_bits_;  ///< Of the segment that is being read.
  l2_status status_;
};

}  // namespace arcline::detail
