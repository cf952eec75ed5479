#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>

#include <arcline/policy.hpp>

namespace arcline {

namespace detail {
template <class T, list_policy List, class Tag>
class typed_list;
}  // namespace detail

/// The base class of a multilist's elements. An element that is on several multilists at once
/// has a hook for each, told apart by `Tag`. Copying an element does not copy its membership.
template <list_policy List = tailq, class Tag = void>
class multilist_hook : private List::node {
 public:
  multilist_hook() = default;
  multilist_hook(const multilist_hook& /*other*/) noexcept : List::node() {}
  // NOLINTNEXTLINE(cert-oop54-cpp): it assigns nothing
  multilist_hook& operator=(const multilist_hook& /*other*/) noexcept { return *this; }
  ~multilist_hook() = default;

  /// Stable only under the lock of the element's sublist.
  [[nodiscard]] bool is_linked() const noexcept { return (place() & linked_bit) != 0; }

  /// The sublist that the element is on, or was last on.
  [[nodiscard]] std::size_t sublist_index() const noexcept { return place() >> 1U; }

 private:
  template <class, list_policy, class>
  friend class detail::typed_list;

  static constexpr unsigned linked_bit = 1;

  // Written under the sublist's lock. Acquire and release, because a thread that finds the element
  // unlinked takes no lock, and may go on to link or destroy it.
  [[nodiscard]] unsigned place() const noexcept { return place_.load(std::memory_order_acquire); }
  void set_place(std::size_t sublist, bool linked) noexcept {
    place_.store(static_cast<std::uint16_t>((sublist << 1U) | (linked ? linked_bit : 0U)),
                 std::memory_order_release);
  }

  std::atomic<std::uint16_t> place_{0};
};

namespace detail {

/// A policy's list, seen as a list of the elements that its nodes are part of.
template <class T, list_policy List, class Tag = void>
class typed_list {
 public:
  using hook = multilist_hook<List, Tag>;

  void push_front(T& element) noexcept { nodes_.push_front(node_of(element)); }
  void push_back(T& element) noexcept { nodes_.push_back(node_of(element)); }
  void erase(T& element) noexcept { nodes_.erase(node_of(element)); }

  T* pop_front() noexcept {
    T* const first = front();
    if (first != nullptr) erase(*first);
    return first;
  }

  T* front() noexcept { return element_of(nodes_.front()); }
  T* next(T& element) noexcept { return element_of(nodes_.next(node_of(element))); }
  T* back() noexcept { return element_of(nodes_.back()); }
  T* previous(T& element) noexcept { return element_of(nodes_.previous(node_of(element))); }

  static bool is_on(const hook& element, std::size_t sublist) noexcept {
    return element.place() == ((sublist << 1U) | hook::linked_bit);
  }
  static void set_place(hook& element, std::size_t sublist, bool linked) noexcept {
    element.set_place(sublist, linked);
  }

 private:
  using node = typename List::node;

  static node& node_of(hook& element) noexcept { return element; }
  static T* element_of(node* member) noexcept {
    return static_cast<T*>(static_cast<hook*>(member));
  }

  List nodes_;
};

}  // namespace detail
}  // namespace arcline
