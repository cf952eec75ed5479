#pragma once

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <source_location>
#include <utility>
#include <vector>

#include <arcline/cache/entry/entry.hpp>
#include <arcline/cache/stats.hpp>
#include <arcline/multilist.hpp>
#include <arcline/platform/cache_line.hpp>
#include <arcline/platform/striped.hpp>

namespace arcline::detail {

/// How far the shared summaries of a list may lag behind its sublists. With both at 0 they are
/// exact, and every change writes a shared line.
struct alignas(cache_line_size) list_slack {
  std::atomic<std::size_t> weight{0};
  std::atomic<std::uint32_t> ticks{0};
};

/// One of ARC's two lists: a multilist, with the summaries that let a thread choose a sublist
/// without locking any. An entry belongs to one sublist, and is counted there even while a pin
/// keeps it unlinked.
///
/// Every atomic here is relaxed. Each is written under its sublist's lock, or is a plain sum, or
/// only steers, as the rival and the slack do. A stale reading only makes a slightly worse choice.
template <cache_node Node, complete_policy Policy>
class resident_list {
  static constexpr auto relaxed = std::memory_order_relaxed;
  using links = multilist<Node, Policy>;

  struct alignas(cache_line_size) ledger {
    std::atomic<std::size_t> entries{0};
    std::atomic<std::size_t> weight{0};
    std::atomic<std::size_t> unreported_weight{0};  ///< These two are differences, modulo 2^n.
    std::size_t unreported_entries = 0;
    std::atomic<std::size_t> rival{0};  ///< The next sublist to compare this one with.
    Node* scout = nullptr;              ///< See `advance_scout`.
    std::size_t scout_lead = 0;
  };

 public:
  /// A locked sublist that keeps the summaries in step.
  class view {
   public:
    view(resident_list& list, std::size_t index, std::source_location caller)
        : list_(&list), locked_(list.links_.lock(index, caller)) {}

    [[nodiscard]] arc_list name() const noexcept { return list_->name_; }
    [[nodiscard]] const typename links::locked_sublist& nodes() const noexcept { return locked_; }

    /// Makes an entry a member, linked as the newest.
    void enter(Node& node, std::uint32_t now) noexcept {
      node.list.store(name(), relaxed);
      account(1, node.weight());
      link(node, now);
    }

    /// Ends an entry's membership. It keeps naming this list until it enters another or is
    /// marked as on none, so that nobody takes an entry in transit for one that has left.
    void leave(Node& node) noexcept {
      if (node.is_linked()) unlink(node);
      account(0 - std::size_t{1}, 0 - node.weight());
    }

    void link(Node& node, std::uint32_t now) noexcept {
      node.stamp = now;
      locked_.push_newest(node);
      if (locked_.size() == 1) publish_oldest();
    }

    void unlink(Node& node) noexcept {
      const bool was_oldest = locked_.oldest() == &node;
      remove(node);
      if (was_oldest) publish_oldest();
    }

    void requeue(Node& node, std::uint32_t now) noexcept {
      remove(node);
      node.stamp = now;
      locked_.push_newest(node);
      publish_oldest();
    }

    /// Call it for each step of eviction. Following links to cold entries is a chain of cache
    /// misses, so a scout keeps some way ahead of the old end, and takes them one at a time while
    /// other work goes on.
    void advance_scout() noexcept {
      if (locked_.size() < warm_length) return;
      ledger& books = own_ledger();
      if (books.scout == nullptr) {
        books.scout = locked_.oldest();
        books.scout_lead = 0;
      } else if (books.scout_lead < scout_distance) {
        books.scout = locked_.newer(*books.scout);
        ++books.scout_lead;
      }
      if (books.scout != nullptr) books.scout = locked_.newer(*books.scout);
      if (books.scout == nullptr) return;
      prefetch_to_write(books.scout);
      prefetch_to_write(&books.scout->status);
    }

   private:
    /// Further than the evictor reads ahead.
    static constexpr std::size_t scout_distance = 48;

    /// A sublist shorter than this is still in the CPU's cache when it comes round.
    static constexpr std::size_t warm_length = 1024;

    ledger& own_ledger() noexcept { return list_->ledgers_[locked_.index()]; }

    void remove(Node& node) noexcept {
      if (own_ledger().scout == &node) own_ledger().scout = nullptr;
      locked_.remove(node);
    }

    void account(std::size_t entries, std::size_t weight) noexcept {
      ledger& books = own_ledger();
      books.entries.store(books.entries.load(relaxed) + entries, relaxed);
      books.weight.store(books.weight.load(relaxed) + weight, relaxed);
      books.unreported_entries += entries;
      std::size_t drift = books.unreported_weight.load(relaxed) + weight;
      if (ticks_between(drift, std::size_t{0}) > list_->slack_->weight.load(relaxed)) {
        list_->entries_.fetch_add(std::exchange(books.unreported_entries, 0), relaxed);
        list_->weight_.fetch_add(std::exchange(drift, 0), relaxed);
      }
      books.unreported_weight.store(drift, relaxed);
    }

    void publish_oldest() noexcept {
      std::atomic<std::uint32_t>& shown = list_->oldest_stamps_[locked_.index()].value;
      const std::uint32_t before = shown.load(relaxed);
      const Node* const oldest = locked_.oldest();
      const std::uint32_t stamp = oldest == nullptr ? no_stamp : std::max(oldest->stamp, 1U);
      if (stamp == no_stamp || before == no_stamp ||
          ticks_between(stamp, before) > list_->slack_->ticks.load(relaxed)) {
        shown.store(stamp, relaxed);
      }
    }

    resident_list* list_;
    typename links::locked_sublist locked_;
  };

  /// Keeps a sublist locked from one entry to the next, for `limit` entries at most.
  class hold {
   public:
    explicit hold(std::size_t limit) noexcept : limit_(limit) {}

    /// Call it for each entry. It lets go of any other sublist first.
    view& on(resident_list& list, std::size_t index,
             std::source_location caller = std::source_location::current()) noexcept {
      if (!locked_ || left_ == 0 || locked_->name() != list.name_ ||
          locked_->nodes().index() != index) {
        relock(list, index, caller);
      }
      --left_;
      return *locked_;  // NOLINT(bugprone-unchecked-optional-access): `relock` has filled it
    }

    void release() noexcept { locked_.reset(); }

   private:
    /// Inlined, it draws a false warning from g++ 12.
    [[gnu::noinline]] void relock(resident_list& list, std::size_t index,
                                  std::source_location caller) noexcept {
      locked_.emplace(list, index, caller);
      left_ = limit_;
    }

    std::optional<view> locked_;
    std::size_t limit_;
    std::size_t left_ = 0;
  };

  /// A sublist to evict from, and the age of its oldest entry.
  struct tail {
    std::size_t index;
    std::uint32_t age;
  };

  resident_list(arc_list name, std::size_t sublists, const list_slack& slack)
      : links_(sublists, name == arc_list::recent ? "cache.recent" : "cache.frequent"),
        ledgers_(links_.sublist_count()),
        oldest_stamps_(links_.sublist_count()),
        slack_(&slack),
        name_(name) {}

  [[nodiscard]] view lock(std::size_t index,
                          std::source_location caller = std::source_location::current()) {
    return {*this, index, caller};
  }

  [[nodiscard]] links& sublists() noexcept { return links_; }

  /// A tail that is old enough: that of `home`, whose lines the caller probably has, unless its
  /// rival's is clearly older. A rival that wins is kept, so that the sublist of a thread that has
  /// gone idle is drained at once; one that loses gives way to the next.
  [[nodiscard]] std::optional<tail> old_enough(std::size_t home, std::uint32_t now) noexcept {
    const std::optional<tail> own = tail_of(home, now);
    if (!own) return oldest_tail(now);

    std::atomic<std::size_t>& rival = ledgers_[home].rival;
    const std::size_t index = rival.load(relaxed);
    const std::optional<tail> theirs = tail_of(index, now);
    if (theirs && theirs->age > own->age + (own->age / 16) + slack_->ticks.load(relaxed)) {
      return theirs;
    }
    rival.store(index + 1 == ledgers_.size() ? 0 : index + 1, relaxed);
    return own;
  }

  /// The list's weight: exact for the sublist `home`, and within the slack for each other.
  [[nodiscard]] std::size_t weight_seen_from(std::size_t home) const noexcept {
    return weight_.load(relaxed) + ledgers_[home].unreported_weight.load(relaxed);
  }
  [[nodiscard]] std::size_t reported_entries() const noexcept { return entries_.load(relaxed); }

  void describe(arc_list_stats& stats) const noexcept {
    std::size_t longest = 0;
    for (const ledger& books : ledgers_) {
      const std::size_t entries = books.entries.load(relaxed);
      longest = std::max(longest, entries);
      stats.entries += entries;
      stats.weight += books.weight.load(relaxed);
    }
    if (longest == 0) return;
    stats.evenness = static_cast<double>(stats.entries) /
                     (static_cast<double>(longest) * static_cast<double>(ledgers_.size()));
  }

 private:
  static constexpr std::uint32_t no_stamp = 0;

  [[nodiscard]] std::optional<tail> tail_of(std::size_t index, std::uint32_t now) const noexcept {
    const std::uint32_t stamp = oldest_stamps_[index].value.load(relaxed);
    if (stamp == no_stamp) return std::nullopt;
    return tail{index, ticks_between(now, stamp)};
  }

  [[nodiscard]] std::optional<tail> oldest_tail(std::uint32_t now) const noexcept {
    std::optional<tail> oldest;
    for (std::size_t index = 0; index < ledgers_.size(); ++index) {
      const std::optional<tail> each = tail_of(index, now);
      if (each && (!oldest || each->age > oldest->age)) oldest = each;
    }
    return oldest;
  }

  links links_;
  std::vector<ledger> ledgers_;
  /// Other threads read these, so they are apart from the busy ledgers, and from each other.
  std::vector<padded<std::atomic<std::uint32_t>>> oldest_stamps_;
  const list_slack* slack_;
  arc_list name_;
  alignas(cache_line_size) std::atomic<std::size_t> weight_{0};
  std::atomic<std::size_t> entries_{0};
};

}  // namespace arcline::detail
