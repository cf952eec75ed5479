#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <source_location>
#include <string_view>
#include <type_traits>

namespace arcline {

/// An intrusive list of `List::node`, oldest at the front. It owns nothing, takes no lock, and
/// may be destroyed with nodes still on it. `front` and `next` give null at the end.
template <class List>
concept list_policy =
    std::default_initializable<List> && std::default_initializable<typename List::node> &&
    std::is_class_v<typename List::node> && requires(List list, typename List::node& node) {
      { list.push_front(node) } noexcept;
      { list.push_back(node) } noexcept;
      { list.erase(node) } noexcept;
      { list.front() } noexcept -> std::same_as<typename List::node*>;
      { list.next(node) } noexcept -> std::same_as<typename List::node*>;
    };

/// A list that can also be walked from the new end.
template <class List>
concept reversible_list_policy =
    list_policy<List> && requires(List list, typename List::node& node) {
      { list.back() } noexcept -> std::same_as<typename List::node*>;
      { list.previous(node) } noexcept -> std::same_as<typename List::node*>;
    };

/// The standard's Lockable, default-constructed. Taking it must not throw.
template <class Lock>
concept lock_policy = std::default_initializable<Lock> && requires(Lock lock) {
  lock.lock();
  lock.unlock();
  { lock.try_lock() } -> std::convertible_to<bool>;
};

/// Which lock is being taken, and by whom.
struct lock_site {
  std::string_view name;
  std::size_t index = 0;  ///< Tells apart the locks of one name, such as a multilist's.
  std::source_location caller;
};

/// A lock that wants to be told the site of each acquisition.
template <class Lock>
concept site_aware_lock = lock_policy<Lock> && requires(Lock lock, const lock_site& site) {
  lock.lock(site);
  { lock.try_lock(site) } -> std::convertible_to<bool>;
};

/// Turns an element's hash into any number; the sublist is that number modulo their count. It is
/// called from many threads at once. A static `max_sublists` caps the count.
template <class Selector>
concept selector_policy =
    std::default_initializable<Selector> && requires(const Selector selector, std::uint64_t hash) {
      { selector(hash) } noexcept -> std::unsigned_integral;
    };

/// A list, a lock and a selector together: some `policy<List, Lock, Selector>`.
template <class Policy>
concept complete_policy =
    list_policy<typename Policy::list> && lock_policy<typename Policy::lock> &&
    selector_policy<typename Policy::selector>;

}  // namespace arcline
