#pragma once

#include <array>
#include <cstddef>
#include <span>

#include <arcline/cache/engine/engine.hpp>
#include <arcline/platform/compiler.hpp>

namespace arcline::detail {

/// Marks the next victims, and starts to fetch the lines that their eviction will write.
template <replacement_algorithm R>
[[ARCLINE_NOINLINE, ARCLINE_FLATTEN]] void engine<R>::mark_evictable(
    node_queue<node>& locked) noexcept {
  // Enough to make the scan of the hazard pointers cheap for each, and few enough that most are
  // evicted before a hit undoes the mark.
  std::array<void*, 40> window;
  std::size_t count = 0;
  node* each = locked.front();
  for (std::size_t seen = 0; each != nullptr && seen < window.size(); ++seen) {
    if (!(each->status.is_evictable() || replacement_.would_spare(*each)) || seen == 0) {
      const hash_bits hash = each->hash;
      prefetch_to_write(&index_.home_of(hash));
      replacement_.prefetch(hash);
      each->status.set_evictable();
      window[count++] = each;
    }
    each = locked.next(*each);
  }
  const auto marked = std::span(window).first(count);
  for (void* const named : marked.subspan(hazards_.unnamed_among(marked).size())) {
    static_cast<node*>(named)->status.clear_evictable();
  }
  counters_.add(cache_event::examined, count);
}

/// Under the lock of the victim's sublist.
template <replacement_algorithm R>
verdict engine<R>::take_from_index(node& victim, node_queue<node>& sublist) noexcept {
  if (!victim.status.is_evictable()) [[unlikely]] {
    mark_evictable(sublist);
  }
  const hash_bits hash = victim.hash;
  chain locked = index_.try_lock(hash);
  if (!locked) return verdict::busy;
  if (!victim.status.try_evict()) return verdict::pinned;
  if (observer_ != nullptr) [[unlikely]] {
    observer_->begin(victim);
  }
  locked.remove(locked.find(hash, item(victim)));
  return verdict::taken;
}

/// Takes the victims that the replacement offers out of the index, unless they are pinned, and into
/// a change, until that has enough.
template <replacement_algorithm R>
class engine<R>::evictor {
 public:
  /// It stops at the first of these that it reaches.
  struct goal {
    std::size_t reservation = 0;  ///< 0 for none.
    bool covers_excess = false;
    std::size_t victims = ~std::size_t{0};
    removal_cause cause = removal_cause::evicted;  ///< Pins do not save an entry that is erased.
  };

  evictor(engine& owner, change& done, goal aim) noexcept
      : engine_(owner), done_(done), aim_(aim) {}

  /// In the replacement's order. False if it runs out of victims first.
  [[ARCLINE_NOINLINE]] bool run(arrival plan, sweep& last_resort) noexcept {
    return engine_.replacement_.evict(plan, *this, last_resort);
  }

  [[nodiscard]] removal_cause cause() const noexcept { return aim_.cause; }

  [[ARCLINE_NOINLINE]] verdict judge(node& oldest, node_queue<node>& sublist) noexcept {
    if (aim_.cause == removal_cause::erased) {
      chain locked = engine_.index_.try_lock(oldest.hash);
      if (!locked) return verdict::busy;
      oldest.status.mark_removed();
      locked.remove(locked.find(oldest.hash, item(oldest)));
      return verdict::taken;
    }
    if (oldest.status.try_park()) return refuse(cache_event::evict_skip, verdict::parked);
    const verdict answer = engine_.take_from_index(oldest, sublist);
    if (answer == verdict::taken) return answer;
    return refuse(answer == verdict::busy ? cache_event::mutex_miss : cache_event::evict_skip,
                  answer);
  }

  bool collect(node& victim) noexcept {
    done_.collect(victim, aim_.cause);
    if (aim_.reservation != 0) return engine_.reserve(done_, aim_.reservation, ceiling::capacity);
    return --aim_.victims == 0 ||
           (aim_.covers_excess && done_.reserved >= engine_.budget_.excess());
  }

 private:
  verdict refuse(cache_event event, verdict answer) noexcept {
    engine_.counters_.add(event);
    engine_.counters_.add(cache_event::examined);
    return answer;
  }

  engine& engine_;
  change& done_;
  goal aim_;
};

}  // namespace arcline::detail
