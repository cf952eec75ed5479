#pragma once

// Files read and written through the cache, with an optional second level. See docs/file_cache.md.

#include <arcline/platform/standard.hpp>

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <system_error>

#include <arcline/cache.hpp>
#include <arcline/file_cache/core.hpp>
#include <arcline/file_cache/file.hpp>
#include <arcline/file_cache/options.hpp>
#include <arcline/file_cache/stats.hpp>
#include <arcline/platform/fork.hpp>
#include <arcline/platform/random.hpp>
#include <arcline/platform/scope.hpp>
#include <arcline/policy.hpp>
#include <arcline/vdev_queue.hpp>

namespace arcline {

/// Every member but the destructor may be called from any number of threads at once. Its memory,
/// its threads and its L2 file last until it and all its files are gone.
template <detail::checked_policy Policy = default_policy,
          detail::replacement_for<Policy> Replacement = lazy_arc,
          storage_device Device = file_device, storage_device L2Device = file_device>
class file_cache : detail::immovable {
  using core = detail::file_cache_core<Policy, Replacement, Device, L2Device>;

 public:
  using options = file_cache_options;
  using file = detail::cached_file<core>;
  using queue_type = vdev_queue<Device, Policy>;
  using pinned_block = detail::pinned_block<typename core::store_type>;

  /// Devices to use in place of its own. They must outlive it and its files.
  struct devices {
    Device* primary = nullptr;  ///< For all files, behind one queue.
    L2Device* l2 = nullptr;     ///< Without an `l2_path`, L2 is its default file.
  };

  /// Each throws `std::invalid_argument` for a bad option, or `std::system_error` if L2's file
  /// cannot be used.
  file_cache() : file_cache(options()) {}
  explicit file_cache(std::integral auto capacity)  // Not std::size_t, which `{}` would make 0.
      : file_cache(options{.capacity = static_cast<std::size_t>(capacity)}) {}
  explicit file_cache(const options& chosen) : file_cache(chosen, devices()) {}
  file_cache(const options& chosen, devices borrowed)
      : core_(std::make_shared<detail::process_owned<core>>(detail::checked(chosen),
                                                            borrowed.primary, borrowed.l2)) {}

  /// Waits for the callbacks of `submit_read`. The files stay open.
  ~file_cache() {
    if (!core_->is_inherited()) parts().readers.stop();
  }

  /// These two throw `std::system_error`, which names the path. `caching` stands in for the cache's
  /// own option, unless the file is open already.
  [[nodiscard]] file open(const std::filesystem::path& path, open_mode mode = open_mode::read_only,
                          std::optional<io_mode> caching = std::nullopt)
    requires detail::path_device<Device>
  {
    return open(path, file_open_options{.mode = mode, .caching = caching});
  }
  [[nodiscard]] file open(const std::filesystem::path& path, const file_open_options& how)
    requires detail::path_device<Device>
  {
    return {core_, path, how, [&]() -> auto& { return parts().files.open(path, how); }};
  }

  /// A new file in that directory, which has no name and is gone once it is closed. Its blocks are
  /// written back only to make room.
  [[nodiscard]] file open_temporary(const std::filesystem::path& directory,
                                    std::optional<io_mode> caching = std::nullopt)
    requires detail::path_device<Device>
  {
    const std::filesystem::path path =
        directory / ("arcline-" + std::to_string(detail::random_word()));
    const file_open_options how{.mode = open_mode::create,
                                .caching = caching,
                                .writes = write_mode::back,
                                .exclusive = true,
                                .permissions = std::filesystem::perms{0600},
                                .sync_directory = false};
    return {core_, path, how, [&]() -> auto& {
              const detail::on_exit nameless([&] { unlink(path.c_str()); });
              auto& opened = parts().files.open(path, how);
              opened.is_temporary = true;
              return opened;
            }};
  }

  /// A file of the borrowed device, if that has no paths. `name` stands for one in errors;
  /// with a `version`, it also tells the file from all others.
  [[nodiscard]] file open(const std::shared_ptr<typename Device::file>& adopted,
                          open_mode mode = open_mode::read_only,
                          const std::string& name = detail::unnamed_file)
    requires(!detail::path_device<Device>)
  {
    return open(adopted, file_open_options{.mode = mode}, name);
  }
  [[nodiscard]] file open(const std::shared_ptr<typename Device::file>& adopted,
                          const file_open_options& how,
                          const std::string& name = detail::unnamed_file)
    requires(!detail::path_device<Device>)
  {
    return {core_, name, how, [&]() -> auto& { return parts().files.adopt(adopted, how, name); }};
  }

  /// These three are in bytes. `weight` is all that is charged to the capacity, and takes locks.
  [[nodiscard]] std::size_t block_size() const noexcept {
    return parts().store.layout.block_size();
  }
  [[nodiscard]] std::size_t capacity() const noexcept { return parts().store.capacity(); }
  [[nodiscard]] std::size_t weight() const noexcept { return stats().weight; }
  [[nodiscard]] file_cache_stats stats() const noexcept { return parts().stats(); }

  /// Of L2's queue. All 0 if there is none.
  [[nodiscard]] vdev_stats l2_queue_stats() const noexcept {
    return parts().l2 ? parts().l2->store.disk().queue.stats() : vdev_stats();
  }

  /// Evicts down to a lower capacity before it returns. The memory goes back within seconds.
  void set_capacity(std::size_t bytes) noexcept { parts().set_capacity(bytes); }

  /// Writes back what is dirty, and evicts from RAM all that is not pinned. L2 keeps its blocks.
  void flush() noexcept { parts().flush(); }

  /// Gives free memory back to the system now.
  void reclaim() noexcept {
    parts().store.blocks.reclaim();
    parts().store.arena.trim();
  }

  /// Runs a pass of L2's feed on this thread, within the write rate. Gives the blocks that it sent.
  std::size_t feed_l2() { return parts().feed ? parts().feed->run() : 0; }

  /// Writes all that RAM holds to L2, at any rate, and makes it durable. Gives L2's error, if any.
  std::error_code sync_l2() { return parts().feed ? parts().feed->sync() : std::error_code(); }

  /// What L2 started with, and whether it has failed.
  [[nodiscard]] arcline::l2_status l2_status() const {
    return parts().l2 ? parts().l2->store.status()
                      : arcline::l2_status{.message = "There is no L2."};
  }

 private:
  friend detail::cache_inspector;

  [[nodiscard]] core& parts() const noexcept { return **core_; }

  std::shared_ptr<detail::process_owned<core>> core_;
};

}  // namespace arcline
