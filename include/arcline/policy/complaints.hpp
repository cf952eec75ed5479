#pragma once

// A compiler's first error for a failed concept does not say which need is unmet. These are asked
// before the concepts, and do.

#include <concepts>
#include <type_traits>

#include <arcline/policy/concepts.hpp>

namespace arcline::detail {

/// With no node type, the list itself stands in, so that the complaint of that can be reached.
template <class List>
struct node_or_list {
  using type = List;
};
template <class List>
  requires requires { typename List::node; }
struct node_or_list<List> {
  using type = typename List::node;
};

template <class List, class Node = typename node_or_list<List>::type>
struct list_complaints : std::true_type {
  static_assert(
      requires { typename List::node; },
      "arcline: the list needs a node type; the order is policy<List, Lock, Selector>");
  static_assert(
      requires(List list, Node& node) {
        { list.push_front(node) } noexcept;
      }, "arcline: the list needs push_front(node&) noexcept");
  static_assert(
      requires(List list, Node& node) {
        { list.push_back(node) } noexcept;
      }, "arcline: the list needs push_back(node&) noexcept");
  static_assert(
      requires(List list, Node& node) {
        { list.erase(node) } noexcept;
      }, "arcline: the list needs erase(node&) noexcept");
  static_assert(
      requires(List list) {
        { list.front() } noexcept -> std::same_as<Node*>;
      }, "arcline: the list needs node* front() noexcept");
  static_assert(
      requires(List list, Node& node) {
        { list.next(node) } noexcept -> std::same_as<Node*>;
      }, "arcline: the list needs node* next(node&) noexcept");
  static_assert(list_policy<List>, "arcline: the list and its node need default constructors");
};

template <class Lock>
struct lock_complaints : std::true_type {
  static_assert(requires(Lock lock) { lock.lock(); }, "arcline: the lock needs lock()");
  static_assert(requires(Lock lock) { lock.unlock(); }, "arcline: the lock needs unlock()");
  static_assert(
      requires(Lock lock) {
        { lock.try_lock() } -> std::convertible_to<bool>;
      }, "arcline: the lock needs bool try_lock()");
  static_assert(std::default_initializable<Lock>, "arcline: the lock needs a default constructor");
};

template <class Selector>
struct selector_complaints : std::true_type {
  static_assert(std::default_initializable<Selector>,
                "arcline: the selector needs a default constructor");
  static_assert(selector_policy<Selector>,
                "arcline: the selector needs std::size_t operator()(std::uint64_t) const noexcept");
};

template <class Policy>
struct policy_complaints : std::true_type {
  static_assert(complete_policy<Policy>,
                "arcline: this argument must be a policy<List, Lock, Selector>, such as "
                "default_policy; a replacement comes after it");
};

/// For the public templates. Unlike `complete_policy`, it stops the build rather than be false.
template <class Policy>
concept checked_policy = policy_complaints<Policy>::value && complete_policy<Policy>;

}  // namespace arcline::detail
