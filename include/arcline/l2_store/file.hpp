#pragma once

#include <fcntl.h>

#include <algorithm>
#include <cerrno>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <system_error>
#include <utility>

#include <arcline/l2_store/format.hpp>
#include <arcline/l2_store/options.hpp>
#include <arcline/platform/bytes.hpp>
#include <arcline/platform/errors.hpp>
#include <arcline/platform/file.hpp>
#include <arcline/platform/file_lock.hpp>
#include <arcline/platform/file_status.hpp>
#include <arcline/platform/pages.hpp>
#include <arcline/platform/scope.hpp>
#include <arcline/vdev_queue/volume.hpp>

namespace arcline::detail {

/// The file under L2: taking it, its header, and all its I/O.
///
/// Records go past the page cache if they can. The header and the index go through it, so that a
/// change to them outlives the process after one quick system call. The two never share a page.
template <storage_device Device, complete_policy Policy>
class l2_file : immovable {
 public:
  using volume_type = volume<Device, Policy>;

  /// Throws, with the file untouched, unless it is empty or ours, can be made private, and no other
  /// cache has it.
  l2_file(const l2_options& options, Device* borrowed)
      : disk(borrowed, {.sync_read = {reads_at_once, reads_at_once}}),
        name_(options.path.empty() ? "L2 device" : options.path.native()),
        size_(options.size) {
    open(options, borrowed != nullptr);
    recognise();
    // It will hold copies of data that others may not read.
    if constexpr (path_device<Device>) {
      if (!is_block_device_)
        check(make_private(records->descriptor()), "cannot keep other users out of");
    }
    if (options.is_persistent) open_index();
    // The system's pages may be larger than the file's, and matter only beside direct I/O.
    if (index_ && index_ != records) page_ = std::max(page_, page_size());
    header_buffer_.emplace(page_);
  }

  /// The version that it had when it was opened, or 0 if it was empty; and if that is this
  /// version, the header, unchecked.
  [[nodiscard]] std::uint32_t found_version() const noexcept { return found_version_; }
  [[nodiscard]] const l2_format::header& found_header() const noexcept { return found_header_; }

  [[nodiscard]] const std::string& name() const noexcept { return name_; }
  [[nodiscard]] std::uint64_t size() const noexcept { return size_; }
  /// The least that a layout may have.
  [[nodiscard]] std::uint32_t page() const noexcept { return static_cast<std::uint32_t>(page_); }
  [[nodiscard]] std::size_t alignment() const noexcept {
    return records->traits().offset_alignment;
  }

  [[nodiscard]] bool takes_any_bytes() const noexcept {
    return alignment() == 1 && records->traits().memory_alignment == 1;
  }

  void check(std::error_code error, std::string_view failure) const {
    if (error) raise_for_path(error, std::string(failure) + " the L2 file", name_);
  }

  /// A short read is an error.
  std::error_code read(std::uint64_t offset, std::span<std::byte> into) noexcept {
    return perform(into.size(), [&] { return disk.queue.read({records, offset}, into); });
  }

  std::error_code write_records(std::uint64_t offset, std::span<const std::byte> bytes) noexcept {
    return perform(bytes.size(), [&] {
      return disk.queue.write({records, offset}, bytes, io_class::async_write);
    });
  }

  /// For a persistent file. It needs no alignment.
  std::error_code write_index(std::uint64_t offset, std::span<const std::byte> bytes) noexcept {
    return perform(bytes.size(), [&] { return disk.queue.write({index_, offset}, bytes); });
  }

  /// Not the queue's sync, which would give the error of any earlier write for ever.
  std::error_code sync() noexcept { return disk.device.sync(*records); }

  // The rest are for one thread at a time.

  /// Empties it, and gives it this header and its whole size. The header is durable before the file
  /// grows, so that no crash leaves it looking foreign.
  void format(const l2_format::header& fields) {
    header_ = fields;
    check(write_first_page(), "cannot write");
    check(sync(), "cannot sync");
    check(resize(page_), "cannot empty");
    check(resize(size_), "cannot give l2_size bytes to");
  }

  /// Goes on with the header that it has. Whatever has been cut from the file reads as zeros.
  void adopt() {
    header_ = found_header_;
    check(resize(size_), "cannot give l2_size bytes to");
  }

  /// For a persistent file. All earlier writes are durable first.
  std::error_code set_state(l2_format::state next) noexcept {
    header_.file_state = static_cast<std::uint32_t>(next);
    std::error_code error = sync();
    if (!error) error = write_index(0, bytes_of(complete_header()));
    return error ? error : sync();
  }

  /// Leaves nothing that a later cache would serve. Either step is enough for that, since a disk
  /// that is full or failing may refuse the other.
  [[nodiscard]] bool wipe() noexcept {
    header_ = {};
    const bool is_marked = !write_first_page();
    // Without a header, a file that had been cut must not be filled out with zeros.
    const bool is_cut = !is_block_device_ && succeeds([&] {
      check(resize(std::min<std::uint64_t>(page_, disk.device.size(*records))), "cannot empty");
    });
    return (is_marked || is_cut) && !sync();
  }

  /// Somebody may cut the file while it is in use, as to free space. The next write then leaves
  /// zeros in the header's place, and the next cache would refuse the file as foreign.
  void format_if_cut() noexcept {
    if (!path_device<Device> || is_block_device_) return;
    static_cast<void>(succeeds([&] {
      if (disk.device.size(*records) != size_) format(header_);
    }));
  }

  volume_type disk;
  typename volume_type::file_pointer records;

 private:
  /// ZFS's 10 suit a spinning disk.
  static constexpr std::size_t reads_at_once = 64;
  /// A block device counts as empty if so much of it is zeros. File systems begin within that.
  static constexpr std::size_t blank_start = std::size_t{1} << 20U;

  static std::error_code perform(std::size_t size, std::invocable auto transfer) noexcept {
    io_result got;
    if (const std::error_code thrown = error_of([&] { got = transfer(); })) return thrown;
    return got.error || got.bytes == size ? got.error : errno_code(EIO);
  }

  void open(const l2_options& options, bool is_borrowed) {
    if (options.path.empty()) {
      if (is_borrowed) records = disk.device.default_file();
      require(records != nullptr, "l2_path is empty, but l2_size is not 0");
    } else if constexpr (path_device<Device>) {
      lock_.emplace(open_file(name_, true, O_CREAT, S_IRUSR | S_IWUSR, "cannot open the L2 file"));
      records = disk_file::open(options.path, open_mode::read_write, options.caching);
      if (options.is_persistent && records->size() == 0) make_name_durable(*records, options.path);
    } else {
      require(false, "l2_path is set, but the L2 device does not open paths");
    }
    if (!suits_blocks(records->traits(), l2_format::max_value_size)) {
      check(errno_code(EINVAL), "cannot meet the alignment of");
    }
    page_ = std::max(page_, alignment());
    if constexpr (path_device<Device>) {
      if (!lock_) lock_.emplace(descriptor(fcntl(records->descriptor(), F_DUPFD_CLOEXEC, 0)));
      const std::error_code refusal = lock_->try_lock();
      if (refusal == std::errc::operation_would_block) {
        check(errno_code(EBUSY), "another cache is using");
      }
      check(refusal, "cannot lock");
      is_block_device_ = is_block_device(records->descriptor());
      if (is_block_device_ && records->size() < size_) {
        check(errno_code(ENOSPC), "cannot give l2_size bytes to");
      }
    }
  }

  void open_index() {
    index_ = records;
    if (takes_any_bytes()) return;
    if constexpr (path_device<Device>) {
      index_ = disk_file::open(records->path(), open_mode::read_write);
      if (!is_same_file(index_->descriptor(), records->descriptor())) {
        check(errno_code(ESTALE), "another file took the place of");
      }
    } else {
      require(false, "the L2 device needs aligned writes, so its contents cannot be kept");
    }
  }

  void recognise() {
    if (disk.device.size(*records) == 0) return;
    const page_mapping buffer(is_block_device_ ? std::max(blank_start, page_) : page_);
    const io_result got = disk.queue.read({records, 0}, buffer.bytes());
    check(got.error, "cannot read");
    if (is_block_device_ && l2_format::is_zeros(buffer.bytes())) return;

    const auto version = l2_format::version_in(buffer.bytes().first(got.bytes));
    if (!version || *version == 0 || *version > l2_format::version) {
      raise_for_path(errno_code(EEXIST),
                     version ? "will not overwrite an L2 file of unknown version " +
                                   std::to_string(*version) + ':'
                             : "will not overwrite a file that is not an L2 file:",
                     name_);
    }
    found_version_ = *version;
    found_header_ = from_bytes<l2_format::header>(buffer.bytes());
  }

  [[nodiscard]] l2_format::header complete_header() const noexcept {
    l2_format::header whole = header_;
    std::ranges::copy(l2_format::magic, whole.text.begin());
    return l2_format::with_checksum(whole, 0);
  }

  std::error_code write_first_page() noexcept {
    // NOLINTNEXTLINE(bugprone-unchecked-optional-access): the constructor has made it
    const std::span<std::byte> page = header_buffer_->bytes();
    copy_bytes(bytes_of(complete_header()), page.data());
    return index_ ? write_index(0, page) : write_records(0, page);
  }

  std::error_code resize(std::uint64_t size) noexcept {
    return is_block_device_ ? std::error_code() : disk.device.truncate(*records, size);
  }

  std::string name_;
  std::uint64_t size_;
  std::size_t page_ = l2_format::least_page;
  bool is_block_device_ = false;
  typename volume_type::file_pointer index_;  ///< Null unless it is persistent.
  std::uint32_t found_version_ = 0;
  l2_format::header found_header_;
  l2_format::header header_;
  std::optional<page_mapping> header_buffer_;  ///< Made early, so that `wipe` needs no memory.
  std::optional<file_lock> lock_;              ///< Empty on a device that has no paths.
};

}  // namespace arcline::detail
