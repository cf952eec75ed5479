#pragma once

#include <algorithm>
#include <atomic>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <stdexcept>
#include <system_error>
#include <tuple>
#include <utility>

#include <arcline/file_cache/core.hpp>
#include <arcline/file_cache/options.hpp>
#include <arcline/file_cache/pinned_block.hpp>
#include <arcline/file_cache/reader.hpp>
#include <arcline/file_cache/writer.hpp>
#include <arcline/platform/compiler.hpp>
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
  cached_file(std::shared_ptr<process_owned<Core>> core, std::filesystem::path path,
              const file_open_options& how, std::invocable auto enter)
      : opening_(std::make_shared<const opening>(std::move(core), std::move(path), how, enter)) {}

  /// False if it is not open; all other calls but `close` then throw `std::logic_error`.
  explicit operator bool() const noexcept { return opening_ != nullptr; }

  /// Flushes the file, and lets go of the opening. It does not sync.
  void close() noexcept {
    if (opening_.use_count() > 1) std::ignore = opening_->flush();  // Or else its end does.
    opening_.reset();
  }

  /// Flushes the file, gives the error of that, and closes it all the same.
  void close(std::error_code& error) noexcept {
    error = opening_ ? opening_->flush() : std::error_code();
    // Relaxed: the opening's count orders it.
    if (error && opening_.use_count() == 1)
      opening_->has_reported.store(true, std::memory_order_relaxed);
    opening_.reset();
  }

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

  /// Like `read`, but it is empty unless all the bytes are in memory. It starts no I/O, and waits
  /// for none.
  [[nodiscard]] std::optional<std::size_t> try_read(std::uint64_t offset, std::span<std::byte> into,
                                                    file_read_options how = {}) const {
    check_class(how.kind, io_direction::read);
    const std::uint64_t end = end_of(offset, into.size());
    auto& store = (*open().core)->store;
    std::size_t done = 0;
    while (offset + done < end) {
      const std::uint64_t block = store.layout.block_at(offset + done);
      const extent part = store.layout.part_of(block, offset, end);
      auto found = store.get({open().file->number, block}, part, how.fill_cache);
      const std::optional<pin_type> got =
          found ? pin_type(std::move(found), part) : reader(how).read_if_ready(block, part);
      if (!got) return std::nullopt;
      copy_bytes(got->bytes(), into.data() + done);
      done += got->size();
      if (got->size() < part.size()) break;
    }
    return done;
  }

  /// Makes a `read` on a thread of the cache's, which then calls `done` with its result. The buffer
  /// must last until then. Throws `std::logic_error` if the cache has been destroyed.
  template <io_callback Done>
  void submit_read(std::uint64_t offset, std::span<std::byte> into, Done&& done,
                   file_read_options how = {}) const {
    check_class(how.kind, io_direction::read);
    Core& core = **open().core;
    core.readers.start(
        [&](const std::function<void()>& start) { core.files.start_threads(start); });
    // The file is let go before the callback, so that this may be what closes it.
    auto work = [*this, offset, into, how] {
      io_result got;
      got.error = error_of([&] { got.bytes = read(offset, into, how); });
      return got;
    };
    core.readers.submit(std::move(work), std::forward<Done>(done));
  }

  /// Starts to read these bytes ahead, and returns how many of them there was room for.
  std::uint64_t prefetch(std::uint64_t offset, std::uint64_t length) const {
    const std::uint64_t end = end_of(offset, length);
    if (offset == end) return 0;
    const block_layout layout = (*open().core)->store.layout;
    const std::uint64_t reached =
        layout.start_of(reader({}).prefetch(layout.blocks_of(offset, end)));
    return std::clamp(reached, offset, end) - offset;
  }

  /// Every later read sees the bytes. By the time that it returns, the file has them, or with
  /// write-back the cache. It may extend the file.
  void write(std::uint64_t offset, std::span<const std::byte> bytes,
             file_write_options how = {}) const {
    check_class(how.kind, io_direction::write);
    require_writable();
    writer().write(offset, bytes, how);
    if (open().writes_through) flush();  // Another opening may have chosen write-back.
  }

  /// Hands the dirty blocks to the kernel, so that they survive the process. It does not sync.
  /// Those that fail stay dirty.
  void flush() const { writer().flush(); }

  /// Drops the dirty blocks, whoever wrote them. The file is then as the disk has it.
  void discard() const {
    require_writable();
    writer().discard();
  }

  /// Gives these bytes a place on the disk, so that writing them cannot run out of space. The size
  /// stays as it is.
  void preallocate(std::uint64_t offset, std::uint64_t length) const
    requires path_device<typename Core::volume_type::device_type>
  {
    require_writable();
    const auto changing = (*open().core)->begin_change(*open().file);
    const bool fits = offset <= max_file_size && length <= max_file_size - offset;
    std::error_code error = fits ? std::error_code() : errno_code(EFBIG);
    if (fits && length != 0)
      error = allocate_space(open().file->writing.main->descriptor(), offset, length);
    if (error) raise_for_path(error, "cannot preallocate", path().native());
  }

  /// Cuts the file, or extends it with zeros.
  void truncate(std::uint64_t size) const {
    require_writable();
    writer().truncate(size);
  }

  /// Makes durable the writes and truncations that have returned. Once the device has failed a
  /// sync, every later one fails too, until the file has been closed everywhere.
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

  /// The queue that it shares with the other files on its disk, for I/O of your own to files that
  /// the cache does not have. It lasts as long as the cache, or any of its files.
  [[nodiscard]] typename Core::volume_type::queue_type& queue() const {
    return open().file->disk->queue;
  }
  [[nodiscard]] vdev_stats queue_stats() const { return queue().stats(); }

 private:
  struct opening : immovable {
    opening(std::shared_ptr<process_owned<Core>> cache, std::filesystem::path name,
            const file_open_options& how, std::invocable auto enter)
        : core(std::move(cache)),
          file(&enter()),
          is_writable(how.mode != open_mode::read_only),
          writes_through(how.writes.value_or((*core)->writes) == write_mode::through),
          path(std::move(name)) {}
    ~opening() {
      if (core->is_inherited()) return;
      std::ignore = flush();
      const std::error_code loss = (*core)->close(*file);
      if (loss && !has_reported.load(std::memory_order_relaxed)) (*core)->report_loss(path, loss);
    }

    /// Nobody can read a temporary file once it is closed. A reader may be the last chance for what
    /// a writer could not write.
    [[nodiscard]] std::error_code flush() const noexcept {
      if (file->dirty.empty() || file->is_temporary || core->is_inherited()) return {};
      return is_writable || file->dirty.has_failed() ? (*core)->flush(*file) : std::error_code();
    }

    std::shared_ptr<process_owned<Core>> core;
    typename Core::file* file;
    bool is_writable;
    bool writes_through;
    mutable std::atomic<bool> has_reported{false};
    std::filesystem::path path;
  };

  [[nodiscard, ARCLINE_ALWAYS_INLINE]] const opening& open() const {
    if (!opening_) [[unlikely]] {
      raise(std::logic_error("arcline: the file is not open"));
    }
    return *opening_;
  }

  [[nodiscard]] file_reader<Core> reader(file_read_options how) const {
    return {**open().core, *open().file, path().native(), how};
  }
  [[nodiscard]] file_writer<Core> writer() const {
    if (file_in_sync_log() == open().file)
      raise(std::logic_error("arcline: a sync_log must not change or sync its own file"));
    return {**open().core, *open().file, path().native()};
  }

  /// Of that many bytes, or of as many as the file has.
  [[nodiscard]] std::uint64_t end_of(std::uint64_t offset, std::uint64_t length) const {
    const std::uint64_t size = open().file->size();
    return offset + std::min(length, size - std::min(size, offset));
  }

  void require_writable() const {
    if (!open().is_writable) refuse_read_only(path().native());
  }

  [[ARCLINE_NOINLINE]] std::size_t read_from_miss(std::uint64_t begin, std::uint64_t end,
                                                  std::byte* into, file_read_options how) const {
    return reader(how).read(begin, end,
                            [&](const pin_type& got) { into = copy_bytes(got.bytes(), into); });
  }

  std::shared_ptr<const opening> opening_;
};

}  // namespace arcline::detail
