#pragma once

#include <algorithm>
#include <array>
#include <cerrno>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <filesystem>
#include <list>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <utility>

#include <arcline/file_cache/block_list.hpp>
#include <arcline/file_cache/blocks.hpp>
#include <arcline/file_cache/flusher.hpp>
#include <arcline/file_cache/l2_tier.hpp>
#include <arcline/file_cache/options.hpp>
#include <arcline/file_cache/shared_file.hpp>
#include <arcline/multilist/hook.hpp>
#include <arcline/platform/errors.hpp>
#include <arcline/platform/file.hpp>
#include <arcline/platform/file_status.hpp>
#include <arcline/platform/hash_bytes.hpp>
#include <arcline/platform/mix.hpp>
#include <arcline/platform/random.hpp>
#include <arcline/platform/scope.hpp>
#include <arcline/platform/threads.hpp>
#include <arcline/policy/guard.hpp>
#include <arcline/vdev_queue/volume.hpp>

namespace arcline::detail {

/// The open files, their disks, and the closed files whose blocks may still be cached. A closed
/// file gets its number back, and so its blocks, only if its stamp shows that it has not changed.
/// A file that RAM does not know may still get its blocks on L2 back: see `l2_manifests`.
///
/// Closing any descriptor of a file drops all the process's `fcntl` locks on it. So a file that is
/// open is not opened again without need, and every descriptor stays until the file's last close.
///
/// Locking: a file's turn, for a whole `open` or `close` of it; then the mutex, for the table.
template <storage_device Device, complete_policy Policy, some_l2_tier Tier>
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

  file_table(const file_cache_options& options, Device* borrowed,
             flusher_setup<volume_type> for_flushers)
      : borrowed_(borrowed),
        writes_(options.writes),
        for_flushers_(std::move(for_flushers)),
        caching_(options.caching),
        block_size_(options.block_size),
        queue_options_(options.queue) {
    if (borrowed == nullptr) starter_.emplace();
  }

  /// Before any is opened.
  void attach(Tier& l2) {
    l2_ = &l2;
    if constexpr (path_device<typename Tier::volume_type::device_type>) {
      l2_identity_ = status_or_raise(*l2.store.file()).identity;
    }
  }

  /// Runs `start` where the threads that it starts get the priorities of the cache's constructor.
  void start_threads(const std::invocable auto& start) {
    const guard lock(mutex_, lock_name);
    start_threads_locked(start);
  }

  file& open(const std::filesystem::path& path, const file_open_options& how)
    requires path_device<Device>
  {
    check(how);
    require(!how.version, "version is set, but the file has a path");
    if (file* const joined = how.exclusive ? nullptr : join(path, how)) return *joined;

    std::optional<io_mode> caching = how.caching;
    std::list<file_pointer> fresh(2);  // Made first, so that keeping them cannot fail.
    const file_pointer& main = fresh.front() = std::make_shared<disk_file>(
        first_step{how.exclusive, static_cast<mode_t>(how.permissions)}, path, how.mode);
    const file_identity identity = status_or_raise(*main).identity;
    const guard turn = take_turn(identity);
    const on_exit at_last([&] { keep_if_open(fresh); });
    if (identity == l2_identity_) {
      raise_for_path(errno_code(EBUSY), "will not open the cache's own L2 file", path.native());
    }

    // Only now, or another thread might write and close the file first.
    arrival found{status_or_raise(*main)};
    const file* const known = find_open(identity);
    if (known != nullptr) {
      // Buffered reads beside direct writes could bring old pages back.
      caching = known->reading->is_direct() ? io_mode::direct : io_mode::buffered;
    } else {
      examine(found, *main, how.sole_writer);
    }
    set_caching_for_blocks(*main, caching.value_or(caching_), block_size_);
    // The watch must follow the lease as closely as it can, but would see our own second
    // descriptor.
    const bool is_alone = known == nullptr && keeps_l2() && main->traits().writable &&
                          !how.sole_writer && has_no_other_writer(main->descriptor(), true);
    if (main->is_direct() && main->traits().writable) {
      fresh.back() = disk_file::open(path, open_mode::read_write);
      if (status_or_raise(*fresh.back()).identity != identity) {
        raise_for_path(errno_code(ESTALE), "another file took the place of", path.native());
      }
    }
    if (is_alone) found.watch = l2_->manifests.watch(main->descriptor());
    if (how.mode == open_mode::create && how.sync_directory) make_name_durable(*main, path);
    return enter(std::move(found), {main, fresh.back()}, how);
  }

  file& adopt(const file_pointer& adopted, const file_open_options& how, const std::string& name) {
    require(adopted != nullptr, "file is null");
    require(borrowed_ != nullptr, "devices.primary is null, so no file can be on it");
    check(how);
    const file_traits& traits = adopted->traits();
    if (!suits_blocks(traits, block_size_)) refuse_block_size(block_size_, name);
    if (how.mode != open_mode::read_only) {
      if (!traits.writable) refuse_read_only(name);
      require(traits.offset_alignment == 1,
              "file needs aligned writes, so it could not end at any byte");
    }
    arrival found{{{0, reinterpret_cast<std::uintptr_t>(adopted.get())}, std::nullopt}};
    if (how.version) {
      require(!name.empty() && name != unnamed_file, "version is set, but the file has no name");
      require(how.mode == open_mode::read_only || how.sole_writer,
              "version is set, but a write would change the bytes that it stands for; set "
              "sole_writer if it is to stand for the file as the cache leaves it");
      require_within("the size of name and version", name.size() + how.version->size(), 0,
                     max_name_size);
      found.manifest_key = manifest_key_of(name, *how.version);
      // 128 bits with secret seeds, so no two names meet.
      const auto key = text_as_bytes(found.manifest_key);
      found.status.identity = {hash_bytes(key, name_seeds_[0]) | 1U,
                               hash_bytes(key, name_seeds_[1])};
    }
    const guard turn = take_turn(found.status.identity);
    if (how.version && find_open(found.status.identity) == nullptr) {
      found.status.stamp = stamp_of_size(borrowed_->size(*adopted));
      if (keeps_l2()) {
        found.recalled = l2_->manifests.recall(found.manifest_key, *found.status.stamp);
        const bool may_be_unsynced =
            traits.writable && !found.recalled && !was_closed_with(found.status);
        if (may_be_unsynced && borrowed_->sync(*adopted)) found.status.stamp.reset();
      }
    }
    return enter(std::move(found), {adopted, nullptr}, how);
  }

  /// Files share these locks, but seldom.
  [[nodiscard]] guard<std::mutex> take_turn(file_identity of) noexcept {
    const std::size_t index = combine(of.device, of.inode) % turns_.size();
    return {turns_[index], "files.open", index};
  }

  /// Hold the file's turn until its descriptors are closed, so that none closes after a new `open`.
  closing close(file& shared) noexcept {
    std::optional<file_stamp> stamp;
    if (is_last_opening(shared))
      stamp = keeps_l2() ? l2_->manifests.leave(shared) : unchanged_stamp(shared);
    const guard lock(mutex_, lock_name);
    const auto found = records_.find(shared.status.identity);
    record& known = found->second;
    if (--known.opens != 0) return {};
    --open_files_;
    known.status.stamp = stamp;
    known.contents = shared.has_sole_writer ? contents_of(*shared.reading) : std::nullopt;
    closing result{std::move(known.open),
                   shared.dirty.empty() && (known.status.stamp || known.contents)};
    if (!result.keeps_blocks) {
      records_.erase(found);
      return result;
    }
    closed_.push_back(known);
    if (records_.size() - open_files_ > max_closed) {
      const record& oldest = *closed_.pop_front();
      oldest.disown();
      records_.erase(file_identity(oldest.status.identity));
    }
    return result;
  }

  /// With no lock held.
  void for_each_flusher(std::invocable<flusher<volume_type>&> auto visit) noexcept {
    for (std::size_t number = 0; flusher<volume_type>* const each = flusher_at(number); ++number)
      visit(*each);
  }

  [[nodiscard]] std::size_t open_files() noexcept {
    const guard lock(mutex_, lock_name);
    return open_files_;
  }

 private:
  static constexpr const char* lock_name = "files.table";

  static constexpr std::size_t max_name_size = 4096;

  /// What an `open` has learnt of its file.
  struct arrival {
    file_status status;
    std::string manifest_key{};
    std::optional<std::uint64_t> recalled{};  ///< The number of its blocks on L2.
    int watch = open_watcher::none;
  };

  struct record : multilist_hook<tailq> {
    /// Its blocks in RAM will not hear of later changes, so they must not reach L2.
    void disown() const noexcept {
      const guard lock = in_ram->on_l2.lock();
      in_ram->on_l2.number = 0;
    }

    file_status status;
    std::optional<content_stamp> contents;  ///< At its last close, if it had a sole writer.
    file_number number = 0;
    std::shared_ptr<block_list> in_ram;
    std::size_t opens = 0;
    std::unique_ptr<file> open;
  };

  static file_status status_or_raise(const disk_file& opened) {
    const std::optional<file_status> status = status_of(opened.descriptor());
    if (!status) raise_for_path(last_error(), "cannot find the status of", opened.path().native());
    return *status;
  }

  [[nodiscard]] bool keeps_l2() const noexcept {
    return l2_ != nullptr && l2_->store.is_persistent();
  }

  /// Leaves it a stamp only if that vouches for the bytes. Hold its turn.
  void examine(arrival& found, const disk_file& opened, bool sole_writer) {
    if (keeps_l2()) return examine_for_l2(found, opened, sole_writer);
    if (found.status.stamp && !was_closed_with(found.status) &&
        !has_no_other_writer(opened.descriptor(), opened.traits().writable)) {
      found.status.stamp.reset();
    }
  }

  /// So much depends on the stamp that it is worth a wait. It must also vouch for what a power cut
  /// would leave. An empty file has no bytes to doubt.
  void examine_for_l2(arrival& found, const disk_file& opened, bool sole_writer) {
    const int descriptor = opened.descriptor();
    std::optional<file_stamp>& stamp = found.status.stamp;
    stamp = stamp_of(descriptor);
    if (stamp && stamp->size != 0 && !await_next_tick(*stamp)) stamp.reset();
    found.manifest_key = manifest_key_of(found.status.identity);
    if (!stamp) return;
    found.recalled = l2_->manifests.recall(found.manifest_key, *stamp);
    if (found.recalled || was_closed_with(found.status)) return;

    const bool is_settled =
        sole_writer || has_no_other_writer(descriptor, opened.traits().writable);
    if (!is_settled || (stamp->size != 0 && !make_durable(descriptor, *stamp))) stamp.reset();
  }

  /// A file that has a version changes only through the cache.
  static std::optional<file_stamp> unchanged_stamp(const file& shared) noexcept {
    const std::optional<file_stamp> now = shared.current_stamp();
    return !path_device<Device> || now == shared.status.stamp ? now : std::nullopt;
  }

  /// Hold its turn, to keep that so.
  bool is_last_opening(const file& shared) noexcept {
    const guard lock(mutex_, lock_name);
    return records_.find(shared.status.identity)->second.opens == 1;
  }

  static std::optional<content_stamp> contents_of(
      [[maybe_unused]] const typename Device::file& opened) noexcept {
    if constexpr (path_device<Device>) {
      return content_stamp_of(opened.descriptor());
    } else {
      return std::nullopt;
    }
  }

  /// Null if it is not open. Hold its turn, to keep that so.
  file* find_open(file_identity identity) noexcept {
    const guard lock(mutex_, lock_name);
    const auto found = records_.find(identity);
    return found == records_.end() ? nullptr : found->second.open.get();
  }

  /// Such a stamp was found to have no write under way, and a later write would have moved it.
  bool was_closed_with(const file_status& status) noexcept {
    const guard lock(mutex_, lock_name);
    const auto found = records_.find(status.identity);
    return found != records_.end() && found->second.status.stamp == status.stamp;
  }

  /// Opens a file once more, if it has the descriptors for that already.
  file* join(const std::filesystem::path& path, const file_open_options& how) {
    const bool writable = how.mode != open_mode::read_only;
    const descriptor place = locate_file(path.native(), writable);  // Keeps the inode from reuse.
    const std::optional<file_status> status = place ? status_of(place.get()) : std::nullopt;
    if (!status) return nullptr;
    const guard turn = take_turn(status->identity);
    const file* const known = find_open(status->identity);
    if (known == nullptr || (writable && !known->writing.main)) return nullptr;
    if (how.mode == open_mode::create && how.sync_directory)
      make_name_durable(*known->reading, path);
    return &enter({*status}, {}, how);
  }

  /// Gives each new descriptor to its file, whether or not the `open` has succeeded; or closes it,
  /// if that file is not open.
  void keep_if_open(std::list<file_pointer>& fresh) noexcept {
    while (!fresh.empty()) {
      std::list<file_pointer> one;
      one.splice(one.end(), fresh, fresh.begin());
      const auto status = one.front() ? status_of(one.front()->descriptor()) : std::nullopt;
      if (!status) continue;
      const guard lock(mutex_, lock_name);
      const auto found = records_.find(status->identity);
      if (found == records_.end() || !found->second.open) continue;
      found->second.open->kept_open.splice(found->second.open->kept_open.end(), one);
    }
  }

  volume_type& volume_of(std::uint64_t device) {
    volume_type*& known = volume_by_device_[device];
    if (known == nullptr) {
      const std::string disk = borrowed_ != nullptr ? "" : disk_of(device);
      start_threads_locked(
          [&] { known = &volumes_.try_emplace(disk, borrowed_, queue_options_).first->second; });
    }
    return *known;
  }

  void start_threads_locked(const std::invocable auto& start) {
    if (starter_) {
      starter_->run(start);
    } else {
      start();
    }
  }

  flusher<volume_type>* flusher_at(std::size_t number) noexcept {
    const guard lock(mutex_, lock_name);
    return number < flushers_.size() ? &flushers_[number] : nullptr;
  }

  flusher<volume_type>& flusher_of(volume_type& disk) {
    const auto found = std::ranges::find(flushers_, &disk, &flusher<volume_type>::disk);
    if (found != flushers_.end()) return *found;
    start_threads_locked([&] { flushers_.emplace_back(disk, for_flushers_); });
    return flushers_.back();
  }

  /// Whether the blocks of a closed file are those of the one that has been opened.
  static bool is_as_closed(const record& closed, const file_status& status,
                           const file_pointer& opened, bool sole_writer) noexcept {
    return (status.stamp && status.stamp == closed.status.stamp) ||
           (sole_writer && closed.contents && closed.contents == contents_of(*opened));
  }

  /// Hold its turn.
  file& enter(arrival&& arrived, const descriptors<volume_type>& opened,
              const file_open_options& how) {
    const auto [shared, is_first] = enter_in_table(arrived, opened, how);
    if (is_first && keeps_l2()) l2_->manifests.enter(*shared, arrived.watch);
    return *shared;
  }

  /// It also says whether this is the file's first opening.
  std::pair<file*, bool> enter_in_table(arrival& arrived, const descriptors<volume_type>& opened,
                                        const file_open_options& how) {
    const file_status& status = arrived.status;
    const bool is_writable = how.mode != open_mode::read_only;
    auto sync_log = how.sync_log;
    const guard lock(mutex_, lock_name);
    volume_type& home = volume_of(path_device<Device> ? status.identity.device : 0);
    const bool writes_back = is_writable && how.writes.value_or(writes_) == write_mode::back;
    flusher<volume_type>* const flushing = writes_back ? &flusher_of(home) : nullptr;
    auto found = records_.find(status.identity);
    if (found == records_.end() || !found->second.open) {
      const bool is_known = found != records_.end();
      const bool is_same =
          is_known && is_as_closed(found->second, status, opened.main, how.sole_writer);
      auto made =
          std::make_unique<file>(is_same ? found->second.number : ++last_number_,
                                 is_same ? found->second.in_ram : std::make_shared<block_list>(),
                                 status, home, opened.main);
      made->has_sole_writer = how.sole_writer;
      found = records_.try_emplace(status.identity).first;
      if (is_known) closed_.erase(found->second);
      if (is_known && !is_same) found->second.disown();
      if (l2_ != nullptr && !is_same) {
        l2_->introduce(*made, arrived.recalled, std::move(arrived.manifest_key));
      }
      found->second.status = status;
      found->second.number = made->number;
      found->second.in_ram = made->in_ram;
      found->second.open = std::move(made);
      ++open_files_;
    }
    file& shared = *found->second.open;
    if (is_writable && !shared.writing.main) {
      shared.writing = opened;
      shared.flushing = flushing;
      shared.sync_log = std::move(sync_log);
    }
    return {&shared, ++found->second.opens == 1};
  }

  Device* borrowed_;
  write_mode writes_;
  flusher_setup<volume_type> for_flushers_;
  io_mode caching_;
  std::size_t block_size_;
  vdev_options queue_options_;
  Tier* l2_ = nullptr;
  std::optional<file_identity> l2_identity_;
  std::array<std::uint64_t, 2> name_seeds_{random_word(), random_word()};
  std::optional<thread_starter> starter_;  ///< Makes the devices, unless one is borrowed.
  std::array<std::mutex, 64> turns_;
  std::mutex mutex_;
  std::map<std::string, volume_type> volumes_;
  std::map<std::uint64_t, volume_type*> volume_by_device_;
  std::deque<flusher<volume_type>> flushers_;  ///< For the disks that have had write-back.
  std::map<file_identity, record> records_;
  typed_list<record, tailq> closed_;  ///< The oldest first.
  std::size_t open_files_ = 0;
  file_number last_number_ = 0;
};

}  // namespace arcline::detail
