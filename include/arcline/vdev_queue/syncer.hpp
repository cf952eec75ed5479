#pragma once

#include <cerrno>
#include <cstddef>
#include <functional>
#include <memory>
#include <mutex>
#include <new>
#include <optional>
#include <system_error>
#include <utility>

#include <arcline/platform/errors.hpp>
#include <arcline/platform/scope.hpp>
#include <arcline/policy.hpp>
#include <arcline/policy/guard.hpp>
#include <arcline/vdev_queue/callback.hpp>
#include <arcline/vdev_queue/completion.hpp>
#include <arcline/vdev_queue/device.hpp>
#include <arcline/vdev_queue/dispatcher.hpp>
#include <arcline/vdev_queue/io_threads.hpp>
#include <arcline/vdev_queue/sync_ledger.hpp>

namespace arcline::detail {

/// A sync in its two steps: a barrier waits for the earlier writes, and then each file that they
/// went to is made durable. A null file stands for all.
///
/// Syncs with a callback wait for the device on threads. Those of one file take turns on one, so
/// that many which share a sync do not keep other files waiting.
///
/// Locking: one mutex, for starting the threads and for those turns.
template <io_device Device, complete_policy Policy>
class syncer : immovable {
  using engine = dispatcher<Device, Policy>;

 public:
  explicit syncer(engine& queue) noexcept : queue_(&queue) {}

  std::error_code sync(const std::shared_ptr<device_file>& only) {
    if (queue_->is_in_callback()) return io_errc::in_callback;
    awaited_sync barrier;
    barrier.file = only;
    barrier.on_pass = [](write_barrier& passed) noexcept {
      static_cast<awaited_sync&>(passed).has_passed.signal();
    };
    queue_->raise(barrier);
    queue_->await(barrier.has_passed);
    if (!barrier.is_owed_known) raise(std::bad_alloc());
    return make_durable(barrier);
  }

  /// The callback is a job's, so it runs as others do, and the queue's destructor waits for it.
  /// False if it is refused.
  template <sync_callback Done>
  bool submit(const std::shared_ptr<device_file>& only, Done&& done, bool may_wait) {
    if constexpr (!stepped_device<Device>) start_threads();
    auto owned = std::make_unique<submitted_sync>();
    submitted_sync& call = *owned;
    call.owner = this;
    call.write_barrier::file = only;
    call.on_pass = &hand_on;
    call.on_finish = &end_turn;
    const job_counts entered = queue_->admit(io_class::sync_write, 0, may_wait);
    if (!entered) return false;
    call.job =
        &queue_->make_job(io_class::sync_write, {}, entered, nullptr, [&](callback_slot& slot) {
          slot.fill([owned = std::move(owned), done = std::forward<Done>(done)](io_result) mutable {
            if constexpr (stepped_device<Device>) perform(*owned);
            std::invoke(done, std::as_const(owned->result).error);
          });
        });
    queue_->raise(call);
    return true;
  }

 private:
  static constexpr const char* lock_name = "vdev.syncer";
  static constexpr std::size_t most_threads = 8;

  struct awaited_sync : write_barrier {
    completion has_passed;
  };

  /// It is a `device_request` only to be run by `io_threads`.
  struct submitted_sync : write_barrier, device_request {
    syncer* owner = nullptr;
    typename engine::job* job = nullptr;
  };

  void start_threads() {
    const guard lock(mutex_, lock_name);
    if (!threads_) threads_.emplace(most_threads, &perform);
  }

  /// A device that is stepped has no use for a thread: its sync is made just before the callback.
  static void hand_on(write_barrier& passed) noexcept {
    auto& call = static_cast<submitted_sync&>(passed);
    if constexpr (stepped_device<Device>) {
      call.owner->queue_->answer(*call.job);
    } else {
      syncer& self = *call.owner;
      const guard lock(self.mutex_, lock_name);
      self.turns_.insert(call);
      if (first_barrier(self.turns_, passed.file.get()) == &passed) self.start(passed);
    }
  }

  void start(write_barrier& next) noexcept {
    // NOLINTNEXTLINE(bugprone-unchecked-optional-access): `submit` has started them
    threads_->start(static_cast<submitted_sync&>(next));
  }

  static void perform(device_request& request) noexcept {
    auto& call = static_cast<submitted_sync&>(request);
    call.result.error = call.is_owed_known ? call.owner->make_durable(call) : errno_code(ENOMEM);
  }

  static void end_turn(device_request& request) noexcept {
    auto& call = static_cast<submitted_sync&>(request);
    syncer& self = *call.owner;
    {
      const guard lock(self.mutex_, lock_name);
      self.turns_.erase(self.turns_.iterator_to(call));
      write_barrier* const next = first_barrier(self.turns_, call.write_barrier::file.get());
      if (next != nullptr) self.start(*next);
    }
    self.queue_->answer(*call.job);
  }

  std::error_code make_durable(write_barrier& passed) noexcept {
    for (const owed_sync& each : std::exchange(passed.owed, {})) {
      first_error& failure = file_access::failure(*each.file);
      file_access::commits(*each.file).await(each.number, [&] {
        queue_->events.add(vdev_event::sync);
        failure.note(queue_->device.sync(static_cast<typename Device::file&>(*each.file)));
      });
      // The file's error, and not this call's: another caller or queue may have been the one told.
      queue_->state.failure.note(failure.get());
      queue_->exclusively([&] { queue_->state.forget_if_synced(*each.file); });
    }
    return (passed.file ? file_access::failure(*passed.file) : queue_->state.failure).get();
  }

  engine* queue_;
  std::mutex mutex_;
  barrier_set turns_;
  std::optional<io_threads> threads_;
};

}  // namespace arcline::detail
