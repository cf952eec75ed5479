#pragma once

#include <fcntl.h>
#include <pthread.h>
#include <sys/file.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <mutex>
#include <new>
#include <system_error>
#include <tuple>
#include <utility>

#include <boost/intrusive/list.hpp>

#include <arcline/platform/file.hpp>
#include <arcline/platform/scope.hpp>

namespace arcline::detail {

/// An `flock`, or a lock on some bytes, which keeps out every other opening of the file, even by
/// this process. No other descriptor's closing drops it.
///
/// The kernel keeps such a lock while any copy of its descriptor is open, so a child of `fork`
/// would hold it after the parent had been killed. Hence the process lists these locks, and a child
/// closes their descriptors as it starts.
///
/// Locking: one mutex for the list, which is held across `fork`.
class file_lock : immovable, public boost::intrusive::list_base_hook<> {
 public:
  explicit file_lock(descriptor own) noexcept : file_(std::move(own)), list_(&all_locks()) {
    const std::lock_guard lock(list_->mutex);
    list_->members.push_back(*this);
  }

  /// It unlocks, since a child may not have got as far as closing its copy.
  ~file_lock() {
    flock(file_.get(), LOCK_UN);
    std::ignore = set_bytes(F_UNLCK, 0, 0);
    const std::lock_guard lock(list_->mutex);
    list_->members.erase(list_->members.iterator_to(*this));
  }

  std::error_code try_lock() noexcept {
    const int outcome = uninterrupted([&] { return flock(file_.get(), LOCK_EX | LOCK_NB); });
    return outcome == 0 ? std::error_code() : last_error();
  }

  /// It conflicts with the `fcntl` locks of others. To exclude readers takes a writable descriptor.
  std::error_code try_lock_bytes(std::uint64_t offset, std::uint64_t length,
                                 bool excludes_readers) noexcept {
    return set_bytes(excludes_readers ? F_WRLCK : F_RDLCK, offset, length);
  }

 private:
  struct lock_list {
    lock_list() noexcept {
      pthread_atfork([] { all_locks().mutex.lock(); }, [] { all_locks().mutex.unlock(); },
                     &close_all_in_child);
    }

    std::mutex mutex;
    boost::intrusive::list<file_lock> members;
  };

  /// It is never destroyed, since a static object may hold a lock. Each library that hides its
  /// symbols has its own, which serves as well.
  static lock_list& all_locks() noexcept {
    alignas(lock_list) static std::array<std::byte, sizeof(lock_list)> room;
    static auto* const list = ::new (room.data()) lock_list;
    return *list;
  }

  std::error_code set_bytes(int type, std::uint64_t offset, std::uint64_t length) noexcept {
    struct flock bytes{};
    bytes.l_type = static_cast<short>(type);
    bytes.l_whence = SEEK_SET;
    bytes.l_start = static_cast<off_t>(offset);
    bytes.l_len = static_cast<off_t>(length);
    return fcntl(file_.get(), F_OFD_SETLK, &bytes) == 0 ? std::error_code() : last_error();
  }

  static void close_all_in_child() noexcept {
    for (file_lock& each : all_locks().members) each.file_ = descriptor(-1);
    all_locks().mutex.unlock();
  }

  descriptor file_;
  lock_list* list_;
};

}  // namespace arcline::detail
