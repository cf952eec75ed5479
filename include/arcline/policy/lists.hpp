#pragma once

#include <iterator>
#include <string_view>

#include <boost/intrusive/list.hpp>
#include <boost/intrusive/slist.hpp>

#include <arcline/platform/compiler.hpp>
#include <arcline/platform/scope.hpp>

namespace arcline {

/// Doubly linked, like BSD's TAILQ: two pointers a node, and every operation in constant time.
class tailq {
 public:
  static constexpr std::string_view name = "tailq";

  struct node : boost::intrusive::list_base_hook<
                    boost::intrusive::link_mode<boost::intrusive::normal_link>> {};

  void push_front(node& added) noexcept { nodes_.push_front(added); }
  void push_back(node& added) noexcept { nodes_.push_back(added); }
  void erase(node& member) noexcept { nodes_.erase(nodes_.iterator_to(member)); }

  node* front() noexcept { return node_at(nodes_.begin()); }
  node* back() noexcept { return nodes_.empty() ? nullptr : &nodes_.back(); }

  node* next(node& member) noexcept { return node_at(std::next(nodes_.iterator_to(member))); }
  node* previous(node& member) noexcept {
    const auto place = nodes_.iterator_to(member);
    return place == nodes_.begin() ? nullptr : &*std::prev(place);
  }

 private:
  using list = boost::intrusive::list<node, boost::intrusive::constant_time_size<false>>;

  node* node_at(const list::iterator& place) noexcept {
    return place == nodes_.end() ? nullptr : detail::not_null(&*place);
  }

  list nodes_;
};

/// Singly linked, like BSD's STAILQ: one pointer a node, and removing the front writes to no
/// other node. Erasing any other node is linear in its distance from the front.
class slist {
 public:
  static constexpr std::string_view name = "slist";

  struct node : boost::intrusive::slist_base_hook<
                    boost::intrusive::link_mode<boost::intrusive::normal_link>> {};

  void push_front(node& added) noexcept { nodes_.push_front(added); }
  void push_back(node& added) noexcept { nodes_.push_back(added); }
  void erase(node& member) noexcept { nodes_.erase(nodes_.iterator_to(member)); }

  node* front() noexcept { return nodes_.empty() ? nullptr : detail::not_null(&nodes_.front()); }

  node* next(node& member) noexcept {
    const auto after = std::next(nodes_.iterator_to(member));
    return after == nodes_.end() ? nullptr : detail::not_null(&*after);
  }

 private:
  boost::intrusive::slist<node, boost::intrusive::constant_time_size<false>,
                          boost::intrusive::linear<true>, boost::intrusive::cache_last<true>>
      nodes_;
};

}  // namespace arcline
