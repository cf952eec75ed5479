#pragma once

#include <fcntl.h>

#include <algorithm>
#include <cerrno>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <system_error>

#include <arcline/file_cache/l2_header.hpp>
#include <arcline/file_cache/options.hpp>
#include <arcline/file_cache/volume.hpp>
#include <arcline/platform/errors.hpp>
#include <arcline/platform/file.hpp>
#include <arcline/platform/file_lock.hpp>
#include <arcline/platform/pages.hpp>
#include <arcline/platform/scope.hpp>

namespace arcline::detail {

/// The scratch file under L2: a header, and then slots of one block each. It is emptied when it is
/// taken, and again when it is given up.
template <storage_device Device, complete_policy Policy>
class l2_file : immovable {
 public:
  using volume_type = volume<Device, Policy>;

  /// Throws, with the file untouched, unless it is empty or ours, can be made private, and no other
  /// cache has it.
  l2_file(const file_cache_options& options, Device* borrowed)
      : disk(borrowed, {}),
        name_(options.l2_path.empty() ? "L2 device" : options.l2_path.native()),
        block_size_(options.block_size) {
    require_within("l2_size", options.l2_size, l2_header::size + block_size_);
    open(options, borrowed != nullptr);
    header_size_ = std::max(l2_header::size, file->traits().offset_alignment);
    slots_ = (std::max<std::uint64_t>(options.l2_size, header_size_) - header_size_) / block_size_;

    if (disk.device.size(*file) != 0) recognise();
    // It will hold copies of files that others may not read.
    if constexpr (path_device<Device>) {
      check(make_private(file->descriptor()), "cannot keep other users out of");
    }
    format();
  }

  /// The file is left with a header, or with nothing. If that fails, the next owner empties it.
  ~l2_file() {
    disk.queue.drain();
    const bool has_header = !path_device<Device> || succeeds([&] { write_header(); });
    static_cast<void>(disk.device.truncate(*file, has_header ? header_size_ : 0));
  }

  /// Somebody may cut the file while it is in use, as to free space. A slot that is then written
  /// leaves zeros in the header's place, and the next cache would refuse the file as foreign.
  void format_if_cut() noexcept {
    if constexpr (path_device<Device>) {
      static_cast<void>(succeeds([&] {
        if (disk.device.size(*file) != offset_of(slots_)) format();
      }));
    }
  }

  [[nodiscard]] std::uint64_t slots() const noexcept { return slots_; }
  [[nodiscard]] std::uint64_t offset_of(std::uint64_t slot) const noexcept {
    return header_size_ + (slot * block_size_);
  }

  volume_type disk;
  typename volume_type::file_pointer file;

 private:
  void check(std::error_code error, std::string_view failure) const {
    if (error) raise_for_path(error, std::string(failure) + " the L2 file", name_);
  }

  void open(const file_cache_options& options, bool is_borrowed) {
    if (options.l2_path.empty()) {
      if (is_borrowed) file = disk.device.default_file();
      require(file != nullptr, "l2_path is empty, but l2_size is not 0");
      if (!suits_blocks(file->traits(), block_size_)) refuse_block_size(block_size_, name_);
    } else if constexpr (path_device<Device>) {
      lock_.emplace(open_file(name_, true, O_CREAT, S_IRUSR | S_IWUSR, "cannot open the L2 file"));
      file = disk_file::open(options.l2_path, open_mode::read_write);
      set_caching_for_blocks(*file, options.caching, block_size_);
    } else {
      require(false, "l2_path is set, but the L2 device does not open paths");
    }
    if constexpr (path_device<Device>) {
      if (!lock_) lock_.emplace(descriptor(fcntl(file->descriptor(), F_DUPFD_CLOEXEC, 0)));
      const std::error_code refusal = lock_->try_lock();
      if (refusal == std::errc::operation_would_block) {
        check(errno_code(EBUSY), "another cache is using");
      }
      check(refusal, "cannot lock");
    }
  }

  void recognise() {
    const page_mapping header(header_size_);
    const io_result got = disk.queue.read({file, 0}, header.bytes());
    check(got.error, "cannot read");
    const std::optional<std::uint32_t> version =
        l2_header::version_in(header.bytes().first(got.bytes));
    if (version == l2_header::version) return;
    raise_for_path(errno_code(EEXIST),
                   version ? "will not overwrite an L2 file of unknown version " +
                                 std::to_string(*version) + ':'
                           : "will not overwrite a file that is not an L2 file:",
                   name_);
  }

  void write_header() {
    const page_mapping header(header_size_);
    l2_header::write(header.bytes());
    check(disk.queue.write({file, 0}, header.bytes()).error, "cannot write");
  }

  /// The header is durable before the file grows, so that no crash leaves it looking foreign.
  void format() {
    write_header();
    check(disk.device.truncate(*file, header_size_), "cannot empty");
    // Not the queue's sync, which would give the error of any earlier write for ever.
    check(disk.device.sync(*file), "cannot sync");
    check(disk.device.truncate(*file, offset_of(slots_)), "cannot give l2_size bytes to");
  }

  std::string name_;
  std::size_t block_size_;
  std::size_t header_size_ = 0;
  std::uint64_t slots_ = 0;
  std::optional<file_lock> lock_;  ///< Empty on a device that has no paths.
};

}  // namespace arcline::detail
