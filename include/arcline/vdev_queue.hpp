#pragma once

// ZFS's I/O scheduler for one device. See docs/vdev_queue.md, and docs/devices.md for the devices.

#include <arcline/platform/standard.hpp>

#include <algorithm>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <memory>
#include <ranges>
#include <span>
#include <system_error>
#include <utility>

#include <arcline/platform/errors.hpp>
#include <arcline/platform/fork.hpp>
#include <arcline/platform/scope.hpp>
#include <arcline/policy.hpp>
#include <arcline/vdev_queue/callback.hpp>
#include <arcline/vdev_queue/completion.hpp>
#include <arcline/vdev_queue/device.hpp>
#include <arcline/vdev_queue/dirty_budget.hpp>
#include <arcline/vdev_queue/dispatcher.hpp>
#include <arcline/vdev_queue/file_device.hpp>
#include <arcline/vdev_queue/io.hpp>
#include <arcline/vdev_queue/null_device.hpp>
#include <arcline/vdev_queue/options.hpp>
#include <arcline/vdev_queue/simulated_disk.hpp>
#include <arcline/vdev_queue/stats.hpp>
#include <arcline/vdev_queue/syncer.hpp>

namespace arcline {

/// What a submission does at a bound or the dirty limit. Refused, it gives a false ticket, and
/// leaves its callback untouched.
enum class when_full : bool { wait, refuse };

namespace detail {
/// What a thread does after it has submitted. One that waits may be given the system call to make.
enum class submitter : bool { goes_on, waits };
}  // namespace detail

/// With the selector `single` it has one lock; with any other, requests bypass the scheduler while
/// the device keeps up, and no submitter waits for it. Every member but the destructor may be
/// called from any number of threads at once. The device must outlive the queue, and a request's
/// file and buffer must last until its callback.
template <io_device Device, detail::checked_policy Policy = default_policy>
class vdev_queue : detail::immovable {
  using engine = detail::dispatcher<Device, Policy>;
  using job = typename engine::job;

 public:
  using options = vdev_options;
  using file = typename Device::file;

  /// An offset in the device's default file, or `{file, offset}`.
  class location {
   public:
    location(std::integral auto offset) noexcept : offset_(static_cast<std::uint64_t>(offset)) {}
    /// It does not keep the file alive. A null one throws `std::invalid_argument`.
    location(const std::shared_ptr<file>& in, std::integral auto offset)
        : file_(in.get()), offset_(static_cast<std::uint64_t>(offset)) {
      detail::require(in != nullptr, "file is null");
    }

   private:
    friend vdev_queue;

    file* file_ = nullptr;
    std::uint64_t offset_;
  };

  /// Room for one request at a time, for a caller who would rather bring its own. It is free again,
  /// even to be destroyed, from the start of its callback.
  class request {
    friend vdev_queue;
    job job_;
  };

  /// For one submission.
  struct submit_options {
    request* storage = nullptr;  ///< Null to take one from the queue's pool.
    when_full if_full = when_full::wait;
  };

  /// Names a request, for `promote`. It is false if the request was refused.
  class ticket {
   public:
    ticket() = default;
    explicit operator bool() const noexcept { return job_ != nullptr; }

   private:
    friend vdev_queue;
    ticket(const vdev_queue& queue, job& named) noexcept
        : queue_(&queue), job_(&named), use_(named.use) {}

    const vdev_queue* queue_ = nullptr;
    job* job_ = nullptr;
    std::uint64_t use_ = 0;
  };

  /// Throws `std::invalid_argument` for a bad option.
  explicit vdev_queue(Device& device, const options& chosen = {})
      : default_file_(device.default_file()),
        engine_(device, detail::checked(chosen)),
        syncer_(*engine_) {
    if constexpr (stepped_device<Device>) {
      engine_.allow_in_children();
      syncer_.allow_in_children();
    }
  }

  /// Waits for every request. It does not sync.
  ~vdev_queue() {
    if (!engine_.is_inherited()) engine_->drain();
  }

  // Unless the request is refused, `done` is called exactly once, with no lock held, and perhaps
  // before the submission returns. It may submit, but must not wait for this queue. It may be
  // move-only; up to 48 bytes, with a `noexcept` move and no more than a pointer's alignment, it
  // costs no allocation. What it throws is dropped and counted.

  template <detail::io_callback Done>
  ticket submit_read(location from, std::span<std::byte> into, io_class kind, Done&& done,
                     submit_options how = {}) {
    return submit({io_direction::read, from, into, kind}, std::forward<Done>(done), how);
  }

  template <detail::io_callback Done>
  ticket submit_write(location to, std::span<const std::byte> bytes, io_class kind, Done&& done,
                      submit_options how = {}) {
    return submit({io_direction::write, to, only_read(bytes), kind}, std::forward<Done>(done), how);
  }

  /// A temporary container would be gone before it was written.
  template <std::ranges::range Temporary, detail::io_callback Done>
    requires(!std::ranges::borrowed_range<Temporary>)
  ticket submit_write(location, Temporary&&, io_class, Done&&, submit_options = {}) = delete;

  /// Holds back what `submissions` submits to this queue until it returns, so that neighbours merge
  /// even on an idle device. It runs as a callback would: it never waits, and must not.
  template <std::invocable Submissions>
  void submit_together(Submissions&& submissions,
                       detail::submitter then = detail::submitter::goes_on) {
    engine_->submit_together(submissions, then == detail::submitter::waits);
  }

  // These two wait for their request. In this queue's callbacks they give `io_errc::in_callback`.

  io_result read(location from, std::span<std::byte> into, io_class kind = io_class::sync_read) {
    return perform({io_direction::read, from, into, kind});
  }

  io_result write(location to, std::span<const std::byte> bytes,
                  io_class kind = io_class::sync_write) {
    return perform({io_direction::write, to, only_read(bytes), kind});
  }

  /// Makes a read that is still queued a sync read. False, and harmless, at any later time; but a
  /// caller's own storage must still exist.
  bool promote(const ticket& named) noexcept { return promote_together({&named, 1}) != 0; }

  /// The same for several at once, so that they can still merge. Gives how many were promoted.
  std::size_t promote_together(std::span<const ticket> named) noexcept {
    std::size_t promoted = 0;
    engine_->exclusively([&] {
      for (const ticket& each : named) {
        if (each.queue_ == this && engine_->state.scheduler.promote(*each.job_, each.use_)) {
          ++promoted;
        }
      }
    });
    engine_->events.add(detail::vdev_event::promoted, promoted);
    return promoted;
  }

  /// Waits for every write that was submitted before the call, and makes them durable. Gives the
  /// first error that any write or sync of this queue has ever had. Callers whose writes one sync
  /// of the device covers share it.
  [[nodiscard]] std::error_code sync() { return syncer_->sync(nullptr); }

  /// The same for one file, and its own errors.
  [[nodiscard]] std::error_code sync(const std::shared_ptr<file>& only) {
    detail::require(only != nullptr, "file is null");
    return syncer_->sync(only);
  }

  /// The same two, but the error goes to `done`, which is called as a request's callback is. Until
  /// then it counts as a sync write of no bytes; false if it is refused as one. The first call
  /// starts threads for the device's `sync`, and throws `std::system_error` if it cannot.
  template <detail::sync_callback Done>
  bool sync(Done&& done, when_full if_full = when_full::wait) {
    return syncer_->submit(nullptr, std::forward<Done>(done), if_full == when_full::wait);
  }

  template <detail::sync_callback Done>
  bool sync(const std::shared_ptr<file>& only, Done&& done, when_full if_full = when_full::wait) {
    detail::require(only != nullptr, "file is null");
    return syncer_->submit(only, std::forward<Done>(done), if_full == when_full::wait);
  }

  /// The queue keeps a written file open until it is synced. This lets go of one that need not be,
  /// once its writes have completed.
  void forget(const std::shared_ptr<file>& unwanted) {
    detail::require(unwanted != nullptr, "file is null");
    engine_->exclusively([&] { engine_->state.forget(*unwanted); });
  }

  /// Returns once nothing is outstanding: every callback has returned, and so have those of the
  /// requests that they submitted. In one of those callbacks it throws `std::system_error`.
  void drain() {
    if (engine_->is_in_callback()) {
      detail::raise(std::system_error(io_errc::in_callback, "arcline: drain"));
    }
    engine_->drain();
  }

  /// Takes no lock.
  [[nodiscard]] vdev_stats stats() const noexcept {
    vdev_stats all = counted_stats(engine_->events);
    all.dirty_bytes = engine_->throttle.dirty();
    all.window_bytes = engine_->state.window_bytes.get();
    for (const io_class kind : io_classes) {
      io_class_stats& each = all.classes[static_cast<std::size_t>(kind)];
      engine_->counts.describe(kind, each);
      each.outstanding = engine_->admitted[kind].requests();
      each.active = static_cast<std::size_t>(engine_->state.active[kind].get()) +
                    engine_->state.permits.active(kind);
    }
    detail::add_up_classes(all);
    return all;
  }

 private:
  struct order {
    io_direction direction;
    location place;
    std::span<std::byte> bytes;
    io_class kind;
  };

  /// `iovec` has no const form.
  static std::span<std::byte> only_read(std::span<const std::byte> bytes) noexcept {
    return {const_cast<std::byte*>(bytes.data()), bytes.size()};
  }

  [[nodiscard]] file& file_of(const order& asked) const noexcept {
    return asked.place.file_ != nullptr ? *asked.place.file_ : *default_file_;
  }

  /// Checked here, so that a bad request cannot fail those that it would be merged with.
  [[nodiscard]] std::error_code fault_in(const order& asked) const noexcept {
    constexpr std::uint64_t largest = std::numeric_limits<std::int64_t>::max();
    const file_traits& traits = file_of(asked).traits();
    const std::uint64_t offset = asked.place.offset_;
    if (!detail::suits(asked.kind, asked.direction)) return io_errc::wrong_class;
    if (asked.direction == io_direction::write && !traits.writable) return io_errc::read_only;
    if (offset > largest || asked.bytes.size() > largest - offset) return io_errc::out_of_range;
    const auto address = reinterpret_cast<std::uintptr_t>(asked.bytes.data());
    const bool is_aligned = ((offset | asked.bytes.size()) & (traits.offset_alignment - 1)) == 0 &&
                            (address & (traits.memory_alignment - 1)) == 0;
    return is_aligned || asked.bytes.empty() ? std::error_code() : io_errc::misaligned;
  }

  template <detail::io_callback Done>
  ticket submit(order asked, Done&& done, submit_options how, bool is_awaited = false) {
    detail::require(asked.place.file_ != nullptr || default_file_ != nullptr,
                    "the device has no default file, so a request must name one");
    const std::error_code fault = fault_in(asked);
    asked.kind = std::min(asked.kind, io_classes.back());
    if (fault) asked.bytes = {};
    // Admission comes first, so that a refused caller still has its callback.
    const detail::job_counts entered =
        engine_->admit(asked.kind, asked.bytes.size(), how.if_full == when_full::wait);
    if (!entered) return {};
    job& added = engine_->make_job(
        asked.kind, asked.bytes, entered, how.storage != nullptr ? &how.storage->job_ : nullptr,
        [&](detail::callback_slot& slot) { slot.fill(std::forward<Done>(done)); });
    return launch(added, asked, fault, is_awaited);
  }

  ticket launch(job& added, const order& asked, std::error_code fault, bool is_awaited) noexcept {
    added.file = &file_of(asked);
    added.offset = asked.place.offset_;
    const ticket named(*this, added);
    if (!added.bytes.empty()) [[likely]] {
      engine_->submit(added, is_awaited);
      return named;
    }
    if (fault) {
      engine_->events.add(detail::vdev_event::invalid);
      if (asked.direction == io_direction::write) engine_->state.note_failure(*added.file, fault);
    }
    added.result = {0, fault};
    engine_->answer(added);
    return named;
  }

  io_result perform(const order& asked) {
    if (engine_->is_in_callback()) return {0, io_errc::in_callback};
    request mine;
    io_result outcome;
    detail::completion finished;
    const auto take_result = [&](io_result result) {
      outcome = result;
      finished.signal();
    };
    submit(asked, take_result, {.storage = &mine}, true);
    engine_->await(finished);
    return outcome;
  }

  std::shared_ptr<file> default_file_;
  detail::process_owned<engine> engine_;
  detail::process_owned<detail::syncer<Device, Policy>> syncer_;
};

}  // namespace arcline
