#pragma once

// The work that no single write asks for, and which thread does it in each reclaim mode.

#include <atomic>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <limits>
#include <memory>
#include <optional>
#include <type_traits>

#include <arcline/cache/engine/background.hpp>
#include <arcline/cache/engine/backlog.hpp>
#include <arcline/cache/engine/change.hpp>
#include <arcline/cache/engine/engine.hpp>
#include <arcline/platform/scope.hpp>

namespace arcline::detail {

/// Paces the removal of many entries: the listener and the destructors run after each batch. They
/// may start another such job, so one that finds a job under way does all its work in one batch,
/// and the nesting ends there. Relaxed: the count only chooses a batch size.
class long_job : immovable {
 public:
  explicit long_job(std::atomic<std::size_t>& under_way) noexcept
      : under_way_(&under_way), alone_(under_way.fetch_add(1, std::memory_order_relaxed) == 0) {}
  ~long_job() { under_way_->fetch_sub(1, std::memory_order_relaxed); }

  [[nodiscard]] std::size_t batch() const noexcept {
    return alone_ ? 64 : std::numeric_limits<std::size_t>::max();
  }

 private:
  std::atomic<std::size_t>* under_way_;
  bool alone_;
};

/// Returns once the cache is within its capacity, or all that is left is pinned.
template <some_cache_core Core>
[[gnu::noinline]] void trim(Core& core) noexcept {
  if (core.reclaim_thread) {
    core.note_own_change();
    core.reclaim_thread->await_trim();
    return;
  }
  core.room.set_overdue(false);
  const long_job job(core.long_jobs);
  while (core.room.excess() != 0) {
    if (change<Core>(core).evict_excess(job.batch())) continue;
    core.destroy_removed();  // Those values may hold the handles.
    // All else is pinned, so each release must now trim. One more look finds earlier ones.
    core.room.set_overdue(true);
    change<Core> last_look(core);
    static_cast<void>(last_look.evict_excess(job.batch()));
    if (last_look.credit() == 0) return;
    core.room.set_overdue(false);  // Or a handle in a value that goes would nest another trim.
  }
}

/// For the release of a pin that may have been keeping the cache over its capacity. A caller does
/// not trim while a counted pin remains on the entry, since trimming is dear.
template <some_cache_core Core>
[[gnu::noinline]] void trim_after_release(Core& core, bool may_be_last) noexcept {
  if (core.reclaim_thread) {
    core.note_own_change();
    core.reclaim_thread->look_again();
  } else if (may_be_last) {
    trim(core);
  }
}

/// Empties the cache on the calling thread, in either mode. First from the old ends, where removal
/// is cheap for any list; then through the index, which has what the sweep could not meet: loads,
/// entries that pins keep off their lists, and those that other threads have moved.
template <some_cache_core Core>
void remove_everything(
    Core& core, std::predicate<change<Core>&, sweep&, std::size_t> auto take_next,
    std::invocable<change<Core>&, typename Core::chain&> auto take_chain) noexcept {
  const long_job job(core.long_jobs);
  for (sweep place;;) {  // NOLINT(misc-const-correctness): `take_next` moves it on
    change<Core> removal(core);
    if (!take_next(removal, place, job.batch())) break;
  }
  for (std::optional<hash_bits> cursor = 0; cursor;) {
    change<Core> removal(core);
    for (std::size_t step = 0; step < job.batch() && cursor; ++step) {
      auto locked = core.index.lock_next(cursor);
      take_chain(removal, locked);
    }
  }
  core.replacement.forget();
}

/// It spares loads, and whatever is pinned.
template <some_cache_core Core>
void evict_everything(Core& core) noexcept {
  remove_everything(core, std::mem_fn(&change<Core>::evict_next),
                    std::mem_fn(&change<Core>::evict_all));
}

template <some_cache_core Core>
void erase_everything(Core& core) noexcept {
  remove_everything(core, std::mem_fn(&change<Core>::erase_next),
                    std::mem_fn(&change<Core>::erase_all));
}

/// Destroys removed values and gives back their memory, or has the notifier do so in its turn.
template <some_cache_core Core>
void tidy(Core& core) noexcept {
  if (core.notice_thread && !core.is_notice_thread()) {
    core.notice_thread->ask_to_tidy();
  } else {
    core.destroy_removed();
    core.entries.trim();
  }
}

/// Returns once the work that was deferred before the call is done.
template <some_cache_core Core>
void finish_deferred_work(Core& core) noexcept {
  if (!core.notice_thread || core.is_notice_thread()) {
    core.destroy_removed();  // Those values may hold the handles that stop the trim.
    trim(core);
    tidy(core);
    return;
  }
  // The listener's own writes make more work. They are followed, but not for ever.
  constexpr int max_rounds = 32;
  for (int round = 0; round < max_rounds; ++round) {
    const std::uint64_t changes_before = core.notice_thread->own_changes();
    trim(core);
    tidy(core);
    core.notice_thread->await_pass();
    if (core.notice_thread->own_changes() == changes_before) return;
  }
}

/// The second thread is left out where a departure runs none of the user's code.
template <some_cache_core Core>
void start_threads(Core& core, std::size_t backlog_limit) {
  using node = typename Core::node;
  if (core.on_removal || !std::is_trivially_destructible_v<typename Core::key_type> ||
      !std::is_trivially_destructible_v<typename Core::value_type>) {
    core.notice_thread = std::make_unique<notifier<node>>(
        core.room, backlog_limit,
        typename notifier<node>::duties{
            .deliver = [&core](node_queue<node>& batch) { core.announce_and_retire(batch, true); },
            .tidy = [&core] { tidy(core); }});
  }
  core.reclaim_thread = std::make_unique<reclaimer>(core.room, [&core] {
    change<Core> batch(core);
    const bool found_enough = batch.evict_excess(core.evict_batch_limit);
    return reclaimer::batch{.freed = batch.credit(), .rest_is_pinned = !found_enough};
  });
}

/// Delivers the notices that are due, and leaves the cache in caller mode with no listener.
template <some_cache_core Core>
void stop_threads(Core& core) noexcept {
  node_queue<typename Core::node> leftovers;
  if (core.notice_thread) {
    finish_deferred_work(core);
    core.notice_thread->stop();  // First, since the listener's writes need the other.
  }
  if (core.reclaim_thread) core.reclaim_thread->stop();
  if (core.notice_thread) core.notice_thread->take_leftovers(leftovers);
  core.notice_thread.reset();
  core.reclaim_thread.reset();
  core.on_removal = nullptr;
  core.announce_and_retire(leftovers, true);
}

}  // namespace arcline::detail
