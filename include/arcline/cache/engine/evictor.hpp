#pragma once

#include <array>
#include <cstddef>
#include <ranges>
#include <span>

#include <arcline/cache/engine/engine.hpp>
#include <arcline/cache/replacement/arc_lists.hpp>

namespace arcline::detail {

/// Judges the victims that a replacement offers, under the lock of their sublist: takes each out
/// of the index unless it is pinned.
template <some_cache_core Core>
class evictor {
  using node = typename Core::node;
  using item = typename Core::item;

 public:
  explicit evictor(Core& core) noexcept : core_(&core) {}

  template <std::ranges::input_range Sublist>
  verdict operator()(const Sublist& sublist, node& oldest) noexcept {
    ++examined_;
    if (oldest.status.try_park()) return counted(cache_event::evict_skip, verdict::parked);
    if (!oldest.status.is_vetted()) vet_oldest(sublist);

    typename Core::chain locked = core_->index.try_lock(oldest.hash);
    if (!locked) return counted(cache_event::mutex_miss, verdict::busy);
    if (!oldest.status.try_evict()) return counted(cache_event::evict_skip, verdict::pinned);
    locked.remove(locked.find(oldest.hash, item(static_cast<typename Core::entry&>(oldest))));
    return verdict::taken;
  }

  /// For an entry from anywhere in a list, whose chain the caller has locked too. If this is true,
  /// it has no pin and can get none.
  [[nodiscard]] bool claim(node& member) noexcept {
    if (member.status.counted_pins() != 0) return false;
    member.status.vet();
    node* alone = &member;
    if (core_->pins.pinned_among(std::span(&alone, 1)).any()) member.status.unvet();
    return member.status.try_evict();
  }

  [[nodiscard]] std::size_t examined() const noexcept { return examined_; }

 private:
  /// Enough to make reading the pin slots cheap for each, and few enough that most are evicted
  /// before a hit undoes the vetting.
  static constexpr std::size_t window = 32;

  [[gnu::noinline]] verdict counted(cache_event event, verdict refusal) noexcept {
    core_->counters.add(event);
    return refusal;
  }

  template <std::ranges::input_range Sublist>
  [[gnu::noinline]] void vet_oldest(const Sublist& sublist) noexcept {
    std::array<node*, window> batch;
    std::size_t count = 0;
    node* each = sublist.oldest();
    for (std::size_t seen = 0; each != nullptr && seen < window; ++seen) {
      if (!each->status.is_vetted() && (seen == 0 || !core_->replacement.would_spare(*each))) {
        core_->anticipate(each->hash);
        each->status.vet();
        batch[count++] = each;
      }
      each = sublist.newer(*each);
    }
    const auto pinned = core_->pins.pinned_among(std::span(batch).first(count));
    for (std::size_t at = 0; at < count; ++at) {
      if (pinned[at]) batch[at]->status.unvet();
    }
    examined_ += count;
  }

  Core* core_;
  std::size_t examined_ = 0;
};

}  // namespace arcline::detail
