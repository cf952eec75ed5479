#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <mutex>
#include <source_location>
#include <vector>

#include <arcline/multilist.hpp>

#include "scenarios/scenario.hpp"

namespace arcline::bench {

template <list_policy List>
struct alignas(cache_line_size) list_element : multilist_hook<List> {};

/// Takes an old element off a multilist and puts it back, as an eviction and an insert do.
template <complete_policy Policy>
class requeue_oldest {
 public:
  explicit requeue_oldest(std::size_t /*threads*/) : elements_(1'024) {
    for (auto& each : elements_) list_.insert(each);
  }

  void operate(std::size_t /*thread*/) {
    if (auto* const taken = list_.take_old()) list_.insert(*taken);
  }

 private:
  std::vector<list_element<typename Policy::list>> elements_;
  multilist<list_element<typename Policy::list>, Policy> list_;
};

/// Each thread uses its own sublist and elements, so any line that moves is falsely shared. The
/// sublists start a line: in a multilist, where they fall is the allocator's choice.
template <lock_policy Lock>
class own_sublists {
  using element = list_element<tailq>;
  using chosen = policy<tailq, Lock, by_thread>;

 public:
  explicit own_sublists(std::size_t threads) : elements_(4 * threads) {
    for (std::size_t each = 0; each < elements_.size(); ++each) {
      lock(each % threads).push_newest(elements_[each]);
    }
  }

  void operate(std::size_t thread) {
    auto locked = lock(thread);
    element& oldest = *locked.oldest();
    locked.remove(oldest);
    locked.push_newest(oldest);
  }

 private:
  detail::locked_sublist<element, chosen, void> lock(std::size_t index) {
    return {sublists_.at(index), "own", index, std::source_location::current()};
  }

  std::vector<element> elements_;
  alignas(
      cache_line_size) std::array<detail::sublist<element, chosen, void>, max_sublists> sublists_;
};

/// One list, whose holder makes `Moves` changes while the others spin on its lock. If the lock is
/// on the head's line, each look by a spinner takes the head from the holder.
template <lock_policy Lock, int Moves>
class spun_on_list {
 public:
  static constexpr std::uint64_t weight = Moves;
  explicit spun_on_list(std::size_t /*threads*/) {
    for (auto& each : nodes_) shared_.list.push_back(each.value);
  }

  void operate(std::size_t /*thread*/) {
    const std::lock_guard held(shared_.lock);
    for (int move = 0; move < Moves; ++move) {
      tailq::node& oldest = *shared_.list.front();
      shared_.list.erase(oldest);
      shared_.list.push_back(oldest);
      keep(&oldest);
    }
  }

 private:
  struct alignas(cache_line_size) locked_list {
    Lock lock;
    tailq list;
  };

  std::array<detail::padded<tailq::node>, 4> nodes_{};
  locked_list shared_;
};

}  // namespace arcline::bench
