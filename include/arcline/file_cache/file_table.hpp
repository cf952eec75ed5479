#pragma once

#include <cerrno>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <utility>

#include <arcline/file_cache/blocks.hpp>
#include <arcline/file_cache/options.hpp>
#include <arcline/file_cache/shared_file.hpp>
#include <arcline/file_cache/volume.hpp>
#include <arcline/multilist/hook.hpp>
#include <arcline/platform/errors.hpp>
#include <arcline/platform/file.hpp>
#include <arcline/platform/file_status.hpp>
#include <arcline/platform/scope.hpp>
#include <arcline/policy/guard.hpp>

namespace arcline::detail {

/// The open files, their disks, and the closed files whose blocks may still be cached. A closed
/// file gets its number back, and so its blocks, only if its stamp shows that it has not changed.
template <storage_device Device, complete_policy Policy>
class file_table : immovable {
 public:
  using volume_type = volume<Device, Policy>;
  using file = shared_file<volume_type>;
  using file_pointer = typename volume_type::file_pointer;

  /// The blocks of files that were closed before these are left to eviction.
  static constexpr std::size_t max_closed = 4096;

  /// What the last `close` of a file leaves to the caller.
  struct closing {
    std::unique_ptr<file> closed;  ///< Null if it is still open.
    bool keeps_blocks = false;
  };

  file_table(const file_cache_options& options, Device* borrowed)
      : borrowed_(borrowed),
        caching_(options.caching),
        block_size_(options.block_size),
        queue_options_(options.queue) {}

  /// Before any is opened.
  void forbid_l2(const disk_file& scratch) { l2_identity_ = status_or_raise(scratch).identity; }

  file& open(const std::filesystem::path& path, open_mode mode, std::optional<io_mode> caching)
    requires path_device<Device>
  {
    for (io_mode tried = caching.value_or(caching_);;) {
      const descriptors<volume_type> opened = open_descriptors(path, mode, tried);
      // The status is taken under the lock, or another thread might write and close the file first.
      const guard lock(mutex_, lock_name);
      const file_status status = status_or_raise(*opened.main);
      if (status.identity == l2_identity_) {
        raise_for_path(errno_code(EBUSY), "will not open the cache's own L2 file", path.native());
      }
      // Buffered reads beside direct writes could bring old pages back.
      const auto found = records_.find(status.identity);
      const file* const known = found == records_.end() ? nullptr : found->second.open.get();
      if (known == nullptr || mode == open_mode::read_only ||
          known->reading->is_direct() == opened.main->is_direct()) {
        return enter(status, opened, mode);
      }
      tried = known->reading->is_direct() ? io_mode::direct : io_mode::buffered;
    }
  }

  file& adopt(const file_pointer& adopted, open_mode mode, const std::string& name) {
    require(adopted != nullptr, "file is null");
    require(borrowed_ != nullptr, "devices.primary is null, so no file can be on it");
    check(mode);
    const file_traits& traits = adopted->traits();
    if (!suits_blocks(traits, block_size_)) refuse_block_size(block_size_, name);
    if (mode != open_mode::read_only) {
      if (!traits.writable) refuse_read_only(name);
      require(traits.offset_alignment == 1,
              "file needs aligned writes, so it could not end at any byte");
    }
    const guard lock(mutex_, lock_name);
    return enter({{0, reinterpret_cast<std::uintptr_t>(adopted.get())}, std::nullopt},
                 {adopted, nullptr}, mode);
  }

  closing close(file& shared) noexcept {
    const guard lock(mutex_, lock_name);
    const auto found = records_.find(shared.status.identity);
    record& known = found->second;
    if (--known.opens != 0) return {};
    --open_files_;
    closing result{std::move(known.open), is_unchanged(shared)};
    if (!result.keeps_blocks) {
      records_.erase(found);
      return result;
    }
    closed_.push_back(known);
    if (records_.size() - open_files_ > max_closed) {
      const file_identity oldest = closed_.pop_front()->status.identity;
      records_.erase(oldest);
    }
    return result;
  }

  [[nodiscard]] std::size_t open_files() noexcept {
    const guard lock(mutex_, lock_name);
    return open_files_;
  }

 private:
  static constexpr const char* lock_name = "files.table";

  struct record : multilist_hook<tailq> {
    file_status status;
    file_number number = 0;
    std::size_t opens = 0;
    std::unique_ptr<file> open;
  };

  static file_status status_or_raise(const disk_file& opened) {
    const std::optional<file_status> status = status_of(opened.descriptor());
    if (!status) raise_for_path(last_error(), "cannot find the status of", opened.path().native());
    return *status;
  }

  static bool is_unchanged([[maybe_unused]] const file& shared) noexcept {
    if constexpr (path_device<Device>) {
      const std::optional<file_status> now = status_of(shared.reading->descriptor());
      return now && now->stamp && now->stamp == shared.status.stamp;
    } else {
      return false;
    }
  }

  descriptors<volume_type> open_descriptors(const std::filesystem::path& path, open_mode mode,
                                            io_mode caching) const {
    descriptors<volume_type> opened{open_for_blocks(path, mode, caching, block_size_), nullptr};
    if (mode == open_mode::read_only || !opened.main->is_direct()) return opened;
    opened.tail = disk_file::open(path, open_mode::read_write);
    if (status_or_raise(*opened.tail).identity != status_or_raise(*opened.main).identity) {
      raise_for_path(errno_code(ESTALE), "another file took the place of", path.native());
    }
    return opened;
  }

  volume_type& volume_of(std::uint64_t device) {
    volume_type*& known = volume_by_device_[device];
    if (known == nullptr) {
      const std::string disk = borrowed_ != nullptr ? "" : disk_of(device);
      known = &volumes_.try_emplace(disk, borrowed_, queue_options_).first->second;
    }
    return *known;
  }

  file& enter(const file_status& status, const descriptors<volume_type>& opened, open_mode mode) {
    auto found = records_.find(status.identity);
    if (found == records_.end() || !found->second.open) {
      const bool is_known = found != records_.end();
      const bool is_same = is_known && status.stamp == found->second.status.stamp;
      volume_type& home = volume_of(status.identity.device);
      auto made = std::make_unique<file>(is_same ? found->second.number : ++last_number_, status,
                                         home, opened.main);
      found = records_.try_emplace(status.identity).first;
      if (is_known) closed_.erase(found->second);
      found->second.status = status;
      found->second.number = made->number;
      found->second.open = std::move(made);
      ++open_files_;
    }
    file& shared = *found->second.open;
    if (mode != open_mode::read_only && !shared.writing.main) shared.writing = opened;
    ++found->second.opens;
    return shared;
  }

  Device* borrowed_;
  io_mode caching_;
  std::size_t block_size_;
  vdev_options queue_options_;
  std::optional<file_identity> l2_identity_;
  std::mutex mutex_;
  std::map<std::string, volume_type> volumes_;
  std::map<std::uint64_t, volume_type*> volume_by_device_;
  std::map<file_identity, record> records_;
  typed_list<record, tailq> closed_;  ///< The oldest first.
  std::size_t open_files_ = 0;
  file_number last_number_ = 0;
};

}  // namespace arcline::detail
