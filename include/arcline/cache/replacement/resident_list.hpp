#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <cassert>
#include <cstddef>
#include <cstdint>
#include <source_location>
#include <vector>

#include <arcline/cache/entry/entry.hpp>
#include <arcline/cache/replacement/summary.hpp>
#include <arcline/cache/stats.hpp>
#include <arcline/multilist.hpp>
#include <arcline/platform/cache_line.hpp>
#include <arcline/platform/compiler.hpp>
#include <arcline/platform/striped.hpp>

namespace arcline::detail {

/// One of ARC's two lists: a multilist, and its summaries. An entry belongs to one sublist, and is
/// counted there even while a pin keeps it unlinked. The atomics are relaxed, as in summary.hpp.
template <cache_node Node, complete_policy Policy>
class alignas(cache_line_size) resident_list {
  static constexpr auto relaxed = std::memory_order_relaxed;

 public:
  using links = multilist<Node, Policy>;
  static constexpr std::size_t no_sublist = ~std::size_t{0};

  /// A locked sublist that keeps the summaries in step.
  class view {
   public:
    view(resident_list& list, std::size_t index, std::source_location caller)
        : list_(&list), locked_(lock_unchecked(list.links_, index, caller)) {}

    [[nodiscard]] arc_list name() const noexcept { return list_->name_; }
    [[nodiscard]] std::size_t index() const noexcept { return locked_.index(); }
    [[nodiscard]] const typename links::locked_sublist& nodes() const noexcept { return locked_; }
    [[nodiscard]] sublist_summary<Node>& summary() const noexcept { return summary_of(locked_); }

    /// Makes an entry a member, linked as the newest.
    void enter(Node& node, std::uint32_t now) noexcept {
      node.list.store(name(), relaxed);
      account(1, node.weight());
      link(node, now);
    }

    /// Ends an entry's membership. It keeps naming this list until it enters another or is
    /// expelled, so that nobody takes an entry in transit for one that has left.
    void leave(Node& node) noexcept {
      assert(node.list.load(relaxed) == name() && node.sublist_index() == index());
      if (node.is_linked()) unlink(node);
      account(0 - std::size_t{1}, 0 - node.weight());
    }

    void expel(Node& node) noexcept {
      leave(node);
      node.list.store(arc_list::none, relaxed);
    }

    /// With `may_lag`, the age that the sublist shows may stay as it is until its next comparison.
    void expel_oldest(Node& node, bool may_lag) noexcept {
      assert(locked_.oldest() == &node);
      remove(node);
      if (!may_lag || summary().uncompared.load(relaxed) == 0 || locked_.oldest() == nullptr) {
        publish_oldest();
      }
      account(0 - std::size_t{1}, 0 - node.weight());
      node.list.store(arc_list::none, relaxed);
    }

    /// For a successor with the same home.
    void exchange(Node& old, Node& successor, std::uint32_t now) noexcept {
      if (old.is_linked()) unlink(old);
      old.list.store(arc_list::none, relaxed);
      successor.list.store(name(), relaxed);
      link(successor, now);
      if (successor.status.is_weighed()) account(0, successor.weight() - old.weight());
    }

    void link(Node& node, std::uint32_t now) noexcept {
      assert(!node.is_linked());
      node.stamp = now;
      const bool was_empty = locked_.oldest() == nullptr;
      locked_.push_newest(node);
      if (was_empty) [[unlikely]] {
        list_->oldest_stamp(index()).store(std::max(now, 1U), relaxed);
      }
    }

    void unlink(Node& node) noexcept {
      assert(locked_.contains(node));
      const bool was_oldest = locked_.oldest() == &node;
      remove(node);
      if (was_oldest) publish_oldest();
    }

    void requeue(Node& node, std::uint32_t now) noexcept {
      unlink(node);
      link(node, now);
    }

    /// Call it for each step of eviction. Following links to cold entries is a chain of cache
    /// misses, so a cursor keeps some way ahead of the old end, and takes them one at a time while
    /// other work goes on. It may lose half of its lead, for `catch_up` to regain at leisure.
    void prefetch_ahead() noexcept {
      if (locked_.size() < warm_length) return;
      sublist_summary<Node>& own = summary();
      if (own.prefetch_cursor == nullptr) {
        own.prefetch_cursor = locked_.oldest();
        own.prefetch_lag.store(prefetch_distance, relaxed);
      }
      const std::uint16_t lag = add_unshared(own.prefetch_lag, 1);
      if (lag > prefetch_distance / 2) catch_up();
      if (lag > (prefetch_distance / 2) + 1) catch_up();
    }

    /// Moves that cursor by one entry.
    void catch_up() noexcept {
      sublist_summary<Node>& own = summary();
      const std::uint16_t lag = own.prefetch_lag.load(relaxed);
      Node*& ahead = own.prefetch_cursor;
      if (ahead == nullptr || lag == 0) return own.prefetch_lag.store(0, relaxed);
      own.prefetch_lag.store(static_cast<std::uint16_t>(lag - 1), relaxed);
      ahead = locked_.newer(*ahead);
      if (ahead == nullptr) return;
      prefetch_to_write(ahead);
      prefetch_to_write(&ahead->status);
    }

   private:
    /// Half of it is further than the evictor reads ahead.
    static constexpr std::uint16_t prefetch_distance = 96;
    /// A sublist shorter than this is still in the CPU's cache when it comes round.
    static constexpr std::size_t warm_length = 256;

    void remove(Node& node) noexcept {
      if (summary().prefetch_cursor == &node) summary().prefetch_cursor = nullptr;
      locked_.remove(node);
    }

    void account(std::size_t entries, std::size_t weight) noexcept {
      sublist_summary<Node>& own = summary();
      add_unshared(own.entries, entries);
      const std::size_t drift =
          add_unshared(own.weight, weight) - own.reported_weight.load(relaxed);
      const std::size_t slack = list_->weight_slack_.load(relaxed);
      if (drift + slack > 2 * slack) [[unlikely]] {
        list_->report(own);
      }
    }

    void publish_oldest() noexcept {
      std::atomic<std::uint32_t>& shown = list_->oldest_stamp(index());
      const std::uint32_t before = shown.load(relaxed);
      const Node* const oldest = locked_.oldest();
      const std::uint32_t slack = list_->stamp_slack_.load(relaxed);
      if (oldest == nullptr) {
        shown.store(no_stamp, relaxed);
      } else if (before == no_stamp || oldest->stamp - before + slack > 2 * slack) {
        shown.store(std::max(oldest->stamp, 1U), relaxed);
      }
    }

    resident_list* list_;
    typename links::locked_sublist locked_;
  };

  resident_list(arc_list name, std::size_t sublists, list_total& total)
      : links_(sublists, name == arc_list::recent ? "cache.recent" : "cache.frequent"),
        oldest_stamps_((links_.sublist_count() + stamps_per_line - 1) / stamps_per_line),
        total_(&total),
        name_(name) {}

  [[nodiscard]] view lock(std::size_t index,
                          std::source_location caller = std::source_location::current()) {
    return {*this, index, caller};
  }

  [[nodiscard]] links& sublists() noexcept { return links_; }
  [[nodiscard]] sublist_summary<Node>& summary(std::size_t index) noexcept {
    return summary_of(links_, index);
  }

  /// These two say how far the shared figures may lag behind each sublist. At 0 they are exact, and
  /// every change writes a shared line.
  void set_weight_slack(std::size_t weight) noexcept { weight_slack_.store(weight, relaxed); }
  void set_stamp_slack(std::uint32_t ticks) noexcept { stamp_slack_.store(ticks, relaxed); }

  /// A sublist whose oldest entry is old enough, or `no_sublist` if all are empty. It is `home`,
  /// whose lines the caller probably has, unless a rival's is clearly older. The rivals are the
  /// sublists whose stamps share one line. They are kept while they win, so that the sublist of a
  /// thread that has gone idle is drained at once. Otherwise they give way to the next line's,
  /// after a few victims that are well within the slack.
  [[nodiscard, ARCLINE_NOINLINE]] std::size_t old_enough(std::size_t home,
                                                         std::uint32_t now) noexcept {
    const std::uint32_t own = oldest_stamp(home).load(relaxed);
    if (own == no_stamp) return oldest_of_all(now);
    if (is_still_old_enough(home)) return home;
    const std::size_t count = links_.sublist_count();
    const std::size_t first = summary(home).first_rival.load(relaxed);
    const std::size_t end = std::min(first + stamps_per_line, count);
    const std::uint32_t age = ticks_between(now, own);
    const std::uint32_t slack = stamp_slack_.load(relaxed);
    const std::size_t rival = oldest_among(first, end, now, age + (age / 16) + slack + 1);
    if (rival != no_sublist) return rival;
    summary(home).first_rival.store(static_cast<std::uint32_t>(end == count ? 0 : end), relaxed);
    const std::size_t uncompared = std::min<std::size_t>(slack / oldest_stamps_.size(), 32);
    summary(home).uncompared.store(static_cast<std::uint16_t>(uncompared), relaxed);
    return home;
  }

  [[nodiscard]] std::size_t oldest_of_all(std::uint32_t now) noexcept {
    return oldest_among(0, links_.sublist_count(), now, 0);
  }

  /// Of a sublist's oldest entry. It may lag by the slack, and by a few evictions.
  [[nodiscard]] std::uint32_t age_shown_by(std::size_t index, std::uint32_t now) noexcept {
    return ticks_between(now, oldest_stamp(index).load(relaxed));
  }

  /// Whether the last comparison still stands, which it does for so many calls.
  [[nodiscard]] bool is_still_old_enough(std::size_t home) noexcept {
    std::atomic<std::uint16_t>& left = summary(home).uncompared;
    const std::uint16_t before = left.load(relaxed);
    if (before != 0) left.store(static_cast<std::uint16_t>(before - 1), relaxed);
    return before != 0;
  }

  /// The list's weight: exact for the sublist `home`, and within the slack for each other.
  [[nodiscard]] std::size_t weight_seen_from(std::size_t home) noexcept {
    const sublist_summary<Node>& own = summary(home);
    return total_->weight.load(relaxed) + own.weight.load(relaxed) -
           own.reported_weight.load(relaxed);
  }

  [[nodiscard]] std::size_t reported_entries() const noexcept {
    return total_->entries.load(relaxed);
  }

  void describe(cache_stats& stats) noexcept {
    arc_list_stats& own = name_ == arc_list::recent ? stats.recent : stats.frequent;
    std::size_t longest = 0;
    for (std::size_t index = 0; index < links_.sublist_count(); ++index) {
      const sublist_summary<Node>& each = summary(index);
      const std::size_t entries = each.entries.load(relaxed);
      longest = std::max(longest, entries);
      own.entries += entries;
      own.weight += each.weight.load(relaxed);
      own.ghost_hits += each.ghost_hits.load(relaxed);
      stats.evictions += each.evictions.load(relaxed);
      stats.deleted += each.dropped_ghosts.load(relaxed);
    }
    stats.ghost_hits += own.ghost_hits;
    if (longest == 0) return;
    own.evenness = static_cast<double>(own.entries) /
                   (static_cast<double>(longest) * static_cast<double>(links_.sublist_count()));
  }

 private:
  static constexpr std::uint32_t no_stamp = 0;
  static constexpr std::size_t stamps_per_line = cache_line_size / sizeof(std::uint32_t);

  std::atomic<std::uint32_t>& oldest_stamp(std::size_t index) noexcept {
    return oldest_stamps_[index / stamps_per_line].value[index % stamps_per_line];
  }

  /// It is `no_sublist` if none has an entry of `least_age` or more.
  std::size_t oldest_among(std::size_t first, std::size_t end, std::uint32_t now,
                           std::uint32_t least_age) noexcept {
    std::size_t oldest = no_sublist;
    for (std::size_t index = end; index-- > first;) {
      const std::uint32_t stamp = oldest_stamp(index).load(relaxed);
      if (stamp == no_stamp || ticks_between(now, stamp) < least_age) continue;
      oldest = index;
      least_age = ticks_between(now, stamp);
    }
    return oldest;
  }

  [[ARCLINE_NOINLINE]] void report(sublist_summary<Node>& locked) noexcept {
    const auto entries = static_cast<std::uint32_t>(locked.entries.load(relaxed));
    const auto added = static_cast<std::int32_t>(entries - locked.reported_entries);
    locked.reported_entries = entries;
    total_->entries.fetch_add(static_cast<std::size_t>(added), relaxed);
    const std::size_t weight = locked.weight.load(relaxed);
    total_->weight.fetch_add(weight - locked.reported_weight.load(relaxed), relaxed);
    locked.reported_weight.store(weight, relaxed);
  }

  links links_;
  /// Other threads read these, so they are apart from the busy sublists.
  std::vector<padded<std::array<std::atomic<std::uint32_t>, stamps_per_line>>> oldest_stamps_;
  list_total* total_;
  std::atomic<std::size_t> weight_slack_{0};
  std::atomic<std::uint32_t> stamp_slack_{0};
  arc_list name_;
};

}  // namespace arcline::detail
