#pragma once

#include <algorithm>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <span>
#include <stdexcept>
#include <utility>

#include <arcline/file_cache/core.hpp>
#include <arcline/file_cache/options.hpp>
#include <arcline/file_cache/pinned_block.hpp>
#include <arcline/file_cache/reader.hpp>
#include <arcline/file_cache/writer.hpp>
#include <arcline/platform/errors.hpp>
#include <arcline/platform/fork.hpp>
#include <arcline/platform/scope.hpp>

namespace arcline::detail {

/// A file that is open in a `file_cache`. Any number of threads may call its const members at once.
/// Copies share the opening, which ends with the last of them. An I/O error is thrown as a
/// `std::system_error` that names the path.
template <some_file_cache_core Core>
class cached_file {
  using pin_type = pinned_block<typename Core::store_type>;

 public:
  /// Not open.
  cached_file() = default;

  /// For `file_cache::open`. `enter` gives the file's entry in the table.
  cached_file(std::shared_ptr<process_owned<Core>> core, std::filesystem::path path, open_mode mode,
              std::invocable auto enter)
      : opening_(std::make_shared<const opening>(std::move(core), std::move(path), mode, enter)) {}

  /// False if it is not open; all other calls but `close` then throw `std::logic_error`.
  explicit operator bool() const noexcept { return opening_ != nullptr; }

  /// Lets go of the opening. It does not sync.
  void close() noexcept { opening_.reset(); }

  /// Gives the number of bytes, which is less than asked only at the end of the file.
  std::size_t read(std::uint64_t offset, std::span<std::byte> into,
                   file_read_options how = {}) const {
    const opening& self = open();
    check_class(how.kind, io_direction::read);
    const std::uint64_t size = self.file->size();
    if (offset >= size) return 0;
    const std::uint64_t end = offset + std::min<std::uint64_t>(into.size(), size - offset);
    auto& store = (*self.core)->store;
    for (std::uint64_t at = offset; at < end;) {
      const std::uint64_t block = store.layout.block_at(at);
      const auto done = static_cast<std::size_t>(at - offset);
      const extent part = store.layout.part_of(block, at, end);
      const auto found = store.get({self.file->number, block}, part, how.fill_cache);
      if (!found) [[unlikely]] {
        return done + read_from_miss(at, end, into.data() + done, how);
      }
      const std::span<const std::byte> bytes = clip(found->bytes(), part);
      copy_bytes(bytes, into.data() + done);
      if (bytes.size() < part.size()) return done + bytes.size();
      at += bytes.size();
    }
    return static_cast<std::size_t>(end - offset);
  }

  /// The bytes from `offset` to the end of its block, with no copy. Empty at the end of the file.
  [[nodiscard]] pin_type pin(std::uint64_t offset, file_read_options how = {}) const {
    const opening& self = open();
    check_class(how.kind, io_direction::read);
    const std::uint64_t size = self.file->size();
    if (offset >= size) return {};
    auto& store = (*self.core)->store;
    const std::uint64_t block = store.layout.block_at(offset);
    const extent part = store.layout.part_of(block, offset, size);
    if (auto found = store.get({self.file->number, block}, part, how.fill_cache)) {
      return {std::move(found), part};
    }
    pin_type fetched;
    reader(how).read(offset, offset + part.size(), [&](pin_type got) { fetched = std::move(got); });
    return fetched;
  }

  /// Returns once the file has all the bytes, and every later read sees them. It may extend the
  /// file.
  void write(std::uint64_t offset, std::span<const std::byte> bytes,
             file_write_options how = {}) const {
    check_class(how.kind, io_direction::write);
    require_writable();
    writer().write(offset, bytes, how);
  }

  /// Cuts the file, or extends it with zeros.
  void truncate(std::uint64_t size) const {
    require_writable();
    writer().truncate(size);
  }

  /// Makes durable the writes and truncations that have returned. After one failure every later
  /// sync fails too, until the file has been closed everywhere.
  void sync() const { writer().sync(open().is_writable); }

  /// For changes made from outside: forgets these bytes, or all, and learns the size afresh.
  void invalidate(std::uint64_t offset = 0, std::uint64_t length = max_file_size) const {
    writer().invalidate(offset, length);
  }

  /// As the cache knows it: a change from outside shows only after `invalidate`.
  [[nodiscard]] std::uint64_t size() const { return open().file->size(); }
  /// As it was given to `open`.
  [[nodiscard]] const std::filesystem::path& path() const { return open().path; }

  /// Whether it bypasses the kernel's page cache.
  [[nodiscard]] bool is_direct() const {
    return open().file->reading->traits().offset_alignment > 1;
  }

  /// Of the queue that it shares with the other files on its disk.
  [[nodiscard]] vdev_stats queue_stats() const { return open().file->disk->queue.stats(); }

 private:
  struct opening : immovable {
    opening(std::shared_ptr<process_owned<Core>> cache, std::filesystem::path name, open_mode mode,
            std::invocable auto enter)
        : core(std::move(cache)),
          file(&enter()),
          is_writable(mode != open_mode::read_only),
          path(std::move(name)) {}
    ~opening() {
      if (!core->is_inherited()) (*core)->close(*file);
    }

    std::shared_ptr<process_owned<Core>> core;
    typename Core::file* file;
    bool is_writable;
    std::filesystem::path path;
  };

  [[nodiscard, gnu::always_inline]] const opening& open() const {
    if (!opening_) [[unlikely]] {
      raise(std::logic_error("arcline: the file is not open"));
    }
    return *opening_;
  }

  [[nodiscard]] file_reader<Core> reader(file_read_options how) const {
    return {**open().core, *open().file, path().native(), how};
  }
  [[nodiscard]] file_writer<Core> writer() const {
    return {**open().core, *open().file, path().native()};
  }

  void require_writable() const {
    if (!open().is_writable) refuse_read_only(path().native());
  }

  [[gnu::noinline]] std::size_t read_from_miss(std::uint64_t begin, std::uint64_t end,
                                               std::byte* into, file_read_options how) const {
    return reader(how).read(begin, end,
                            [&](const pin_type& got) { into = copy_bytes(got.bytes(), into); });
  }

  std::shared_ptr<const opening> opening_;
};

}  // namespace arcline::detail
