#pragma once

#include <algorithm>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <map>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <system_error>
#include <tuple>
#include <utility>

#include <arcline/file_cache/l2_file_state.hpp>
#include <arcline/file_cache/shared_file.hpp>
#include <arcline/l2_store/store.hpp>
#include <arcline/platform/bytes.hpp>
#include <arcline/platform/file_status.hpp>
#include <arcline/platform/open_watcher.hpp>
#include <arcline/platform/scope.hpp>
#include <arcline/policy/guard.hpp>

namespace arcline::detail {

/// The keys of manifests. None has the 16 bytes of a block's key.
inline std::string manifest_key_of(file_identity identity) {
  return "inode " + std::to_string(identity.device) + ' ' + std::to_string(identity.inode) +
         std::string(8, ' ');
}
inline std::string manifest_key_of(std::string_view name, std::string_view version) {
  return "versioned file " + std::to_string(name.size()) + ' ' + std::string(name) +
         std::string(version);
}

/// Decides which files get their blocks back after a restart.
///
/// Blocks are keyed by a random number, and a *manifest* is the record that gives a file's number
/// and its stamp. Without one, the blocks cannot be found. A file is *clean* while a manifest may
/// be on L2, and stops being so before the cache changes it: the manifest is then erased, durably.
/// A *checkpoint* makes it clean again, once the file and L2's erasures are durable and the stamp
/// can tell the next change. So no crash leaves a manifest beside blocks that the file lacks.
///
/// The stamp is compared before each change of ours and taken again after it. That shows a change
/// from outside, after which the file stays unclean until it is opened anew. It cannot show one
/// that comes during ours, so a file that we have changed must also have had no other descriptor,
/// unless we are promised to be its sole writer.
///
/// Locking: the mutex, for the list of open files and for their checkpoints; then L2's writer; then
/// a file's state.
template <some_l2_store Store, some_volume Volume>
class l2_manifests : immovable {
 public:
  using file = shared_file<Volume>;

  explicit l2_manifests(Store& store) noexcept : store_(&store) {}

  /// The number that the file's blocks have, if it is as its manifest says.
  std::optional<std::uint64_t> recall(std::string_view key, const file_stamp& stamp) {
    std::optional<std::uint64_t> number;
    const l2_key hashed = store_->key_of(text_as_bytes(key));
    if (!store_->find(hashed.hash)) return number;
    store_->read(hashed, [&](std::span<const std::byte> value) {
      if (value.size() != sizeof(manifest)) return false;
      const auto found = from_bytes<manifest>(value);
      if (found.changed != stamp.changed.count() || found.size != stamp.size) return false;
      number = found.number;
      return true;
    });
    if (!number) std::ignore = store_->sync();  // It has been erased. See `make_unclean`.
    return number;
  }

  /// For a file that is new to RAM, and not yet shared.
  void introduce(l2_file_state& state, std::string key, std::optional<file_stamp> stamp) noexcept {
    state.manifest_key = std::move(key);
    state.manifest_hash = store_->key_of(text_as_bytes(state.manifest_key)).hash;
    state.stamp = stamp;
    state.is_clean = stamp.has_value();
    // A store that has been dropped finds nothing, but may not have been wiped yet.
    state.has_had_manifest = store_->find(state.manifest_hash) || store_->is_dropped();
  }

  /// For a writable file that has just been seen to have no other descriptor.
  [[nodiscard]] int watch(int descriptor) noexcept {
    const guard lock(watcher_mutex_, "files.watcher");
    if (!watcher_) watcher_.emplace();
    return watcher_->watch(descriptor);
  }

  /// At each first opening. RAM may have known it by another stamp, as before a rename. Without
  /// memory for the list, it has no checkpoint until it is closed.
  void enter(file& opened, int watch) noexcept {
    l2_file_state& state = opened.in_ram->on_l2;
    state.watch = watch;
    static_cast<void>(succeeds([&] {
      const guard lock(mutex_, lock_name);
      open_.try_emplace(&opened, 0);
    }));
    const guard lock = state.lock();
    if (state.stamp == opened.status.stamp) return;
    make_unclean(state);
    state.stamp = opened.status.stamp;
  }

  /// Around whatever changes a file's bytes, its size or its times.
  void begin_change(file& changed) noexcept {
    l2_file_state& state = changed.in_ram->on_l2;
    const guard lock = state.lock();
    make_unclean(state);
    state.has_own_changes = true;
    if (state.changes_under_way++ == 0) look_for_outside_change(changed);
  }

  void end_change(file& changed) noexcept {
    l2_file_state& state = changed.in_ram->on_l2;
    const guard lock = state.lock();
    ++state.changes_ended;
    if (--state.changes_under_way == 0 && state.stamp) state.stamp = changed.current_stamp();
  }

  /// For a file whose blocks have just been given another number.
  void withdraw(l2_file_state& state) noexcept {
    const guard lock = state.lock();
    if (state.has_had_manifest) store_->erase(state.manifest_hash);
  }

  /// For a file whose block L2 has served or taken, so that the manifest lasts as long.
  bool keep(const l2_file_state& state) noexcept {
    return state.manifest_key.empty() || store_->use(state.manifest_hash).has_value();
  }

  /// The same, but a clean file that has no manifest gets one.
  void keep_or_write(l2_file_state& state, const typename Store::writer& log) {
    if (keep(state) || !log->make_room(state.manifest_key.size(), sizeof(manifest))) return;
    const guard lock = state.lock();
    if (!state.is_clean || !state.stamp || state.number == 0) return;
    const manifest fields{state.number.load(), state.stamp->changed.count(), state.stamp->size};
    state.has_had_manifest = true;
    log->append({text_as_bytes(state.manifest_key), state.manifest_hash}, bytes_of(fields));
  }

  /// Of all open files, or only of those that have not been changed since the last call. False if
  /// some have had to be left for later.
  bool checkpoint_open_files(bool only_idle) noexcept {
    const guard lock(mutex_, lock_name);
    bool are_all_done = true;
    for (auto& [each, seen] : open_) {
      const std::optional<std::uint64_t> ended = changes_to_checkpoint(*each);
      if (!ended) continue;
      if (std::exchange(seen, *ended) == *ended || !only_idle) checkpoint(*each);
      if (changes_to_checkpoint(*each)) are_all_done = false;
    }
    return are_all_done;
  }

  /// At its last close. Gives its stamp if it is clean.
  std::optional<file_stamp> leave(file& closing) noexcept {
    {
      const guard lock(mutex_, lock_name);
      open_.erase(&closing);
    }
    l2_file_state& state = closing.in_ram->on_l2;
    const bool has_blocks = state.blocks_sent != 0 || closing.in_ram->size() != 0;
    if (has_blocks && closing.dirty.empty()) checkpoint(closing);
    const int watch = std::exchange(state.watch, open_watcher::none);
    // NOLINTNEXTLINE(bugprone-unchecked-optional-access): it made the watch
    if (watch != open_watcher::none) watcher_->end(watch);
    const guard lock = state.lock();
    return state.is_clean && state.stamp == closing.current_stamp() ? state.stamp : std::nullopt;
  }

 private:
  static constexpr const char* lock_name = "files.checkpoint";
  static constexpr bool has_paths = path_device<typename Volume::device_type>;

  struct manifest {
    l2_format::u64 number;
    little_endian<std::int64_t> changed;
    little_endian<std::int64_t> size;
  };

  // These two need the state's mutex.

  /// A file's new bytes may survive a power cut without its new stamp, so this must be durable
  /// first.
  void make_unclean(l2_file_state& state) noexcept {
    state.is_clean = false;
    if (!std::exchange(state.has_had_manifest, false)) return;
    store_->erase(state.manifest_hash);
    std::ignore = store_->sync();
  }

  static void look_for_outside_change(file& shared) noexcept {
    std::optional<file_stamp>& stamp = shared.in_ram->on_l2.stamp;
    if (!stamp) return;
    const std::optional<file_stamp> now = shared.current_stamp();
    stamp = shared.has_sole_writer || now == stamp ? now : std::nullopt;
  }

  /// Empty if it needs no checkpoint, or can have none.
  static std::optional<std::uint64_t> changes_to_checkpoint(file& shared) noexcept {
    l2_file_state& state = shared.in_ram->on_l2;
    const guard lock = state.lock();
    return state.is_clean || !state.stamp ? std::nullopt : std::optional(state.changes_ended);
  }

  /// Whether the stamp can show all changes from outside. Hold the state's mutex.
  [[nodiscard]] bool has_had_no_other_writer(const file& shared) const noexcept {
    if constexpr (has_paths) {
      const l2_file_state& state = shared.in_ram->on_l2;
      if (!state.has_own_changes || shared.has_sole_writer) return true;
      if (state.watch == open_watcher::none) return false;
      // NOLINTNEXTLINE(bugprone-unchecked-optional-access): it made the watch
      return watcher_->has_seen_nothing(shared.reading->descriptor(), state.watch);
    } else {
      return true;
    }
  }

  /// It gives up if the file is changed meanwhile.
  void checkpoint(file& shared) noexcept {
    l2_file_state& state = shared.in_ram->on_l2;
    std::optional<file_stamp> stamp;
    std::uint64_t ended = 0;
    {
      const guard lock = state.lock();
      if (state.changes_under_way != 0) return;
      const std::optional<file_stamp> before = state.stamp;
      look_for_outside_change(shared);
      if (state.stamp != before) make_unclean(state);
      if (!has_had_no_other_writer(shared)) state.stamp.reset();
      if (state.is_clean || !state.stamp) return;
      stamp = state.stamp;
      ended = state.changes_ended;
    }
    const std::error_code unsynced = shared.sync(false);
    const bool is_provable =
        !unsynced && !store_->sync() && (!has_paths || await_next_tick(*stamp));
    {
      const guard lock = state.lock();
      if (unsynced && state.has_own_changes) state.sync_failure = unsynced;
      if (state.changes_under_way != 0 || state.changes_ended != ended) return;
      // Again, since a change from outside had the same stamp until the clock ticked.
      state.is_clean = is_provable && has_had_no_other_writer(shared);
      if (!state.is_clean) state.stamp.reset();
      state.has_own_changes = false;
    }
    if (state.blocks_sent == 0) return;
    static_cast<void>(succeeds([&] { keep_or_write(state, typename Store::writer(*store_)); }));
  }

  Store* store_;
  std::mutex mutex_;
  std::mutex watcher_mutex_;  ///< Only to make it, which is put off since a user may have few.
  std::optional<open_watcher> watcher_;
  std::map<file*, std::uint64_t> open_;  ///< With the changes that the last look counted.
};

}  // namespace arcline::detail
