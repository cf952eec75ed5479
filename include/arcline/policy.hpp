#pragma once

// The three choices that every arcline structure is built from. See docs/policies.md.

#include <arcline/platform/standard.hpp>

#include <mutex>
#include <string>
#include <type_traits>

#include <arcline/policy/complaints.hpp>
#include <arcline/policy/concepts.hpp>
#include <arcline/policy/lists.hpp>
#include <arcline/policy/locks.hpp>
#include <arcline/policy/names.hpp>
#include <arcline/policy/selectors.hpp>

namespace arcline {

/// A part that does not fit stops the build, with an error that names what it lacks.
template <class List, class Lock, class Selector>
  requires(detail::list_complaints<List>::value && detail::lock_complaints<Lock>::value &&
           detail::selector_complaints<Selector>::value) &&
          list_policy<List> && lock_policy<Lock> && selector_policy<Selector>
struct policy {
  using list = List;
  using lock = Lock;
  using selector = Selector;

  /// Such as "tailq/aligned_mutex/by_hash". A part with no static `name` shows as "custom".
  static std::string name() {
    return detail::name_of(std::type_identity<List>{}) + '/' +
           detail::name_of(std::type_identity<Lock>{}) + '/' +
           detail::name_of(std::type_identity<Selector>{});
  }
};

/// One list under one mutex: ZFS until 2015.
using single_lock_policy = policy<tailq, std::mutex, single>;

/// Padded sublists chosen by hash: ZFS since.
using multilist_policy = policy<tailq, cache_aligned<std::mutex>, by_hash>;

/// The fastest under churn: each thread inserts and evicts on lines of its own.
using default_policy = policy<tailq, cache_aligned<spinlock>, by_thread>;

}  // namespace arcline
