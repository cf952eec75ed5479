#pragma once

// An intrusive list split into sublists with a lock each. See docs/policies.md.

#include <arcline/platform/standard.hpp>

#include <algorithm>
#include <atomic>
#include <bit>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <source_location>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include <arcline/multilist/cursor.hpp>
#include <arcline/multilist/hook.hpp>
#include <arcline/multilist/sublist.hpp>
#include <arcline/platform/compiler.hpp>
#include <arcline/platform/cpu.hpp>
#include <arcline/platform/errors.hpp>
#include <arcline/platform/mix.hpp>
#include <arcline/platform/scope.hpp>
#include <arcline/policy.hpp>

namespace arcline {

/// A larger `sublists`, here or in any options, throws `std::invalid_argument`.
inline constexpr std::size_t max_sublists = 4096;

namespace detail {

template <selector_policy Selector>
std::size_t choose_sublist_count(std::size_t requested) {
  require_within("sublists", requested, 0, max_sublists);
  // Spare sublists make it unlikely that two busy threads are given the same one.
  const std::size_t count =
      requested != 0 ? requested : std::clamp<std::size_t>(2 * cpu_count(), 16, max_sublists);
  if constexpr (requires { Selector::max_sublists; }) {
    static_assert(Selector::max_sublists > 0, "a selector must allow at least one sublist");
    return std::min<std::size_t>(count, Selector::max_sublists);
  } else {
    return count;
  }
}

}  // namespace detail

/// Gives up a total order for concurrency: elements are in order of insertion within a sublist,
/// and only roughly so between them. It owns no element and allocates nothing after construction.
///
/// Locking: each sublist has one lock, which guards its links and the hooks of its elements. No
/// member takes two. A caller who locks several must always take them in the same order.
template <class T, detail::checked_policy Policy = default_policy, class Tag = void>
  requires std::derived_from<T, multilist_hook<typename Policy::list, Tag>>
class multilist : detail::immovable {
  using site = std::source_location;

 public:
  using hook = multilist_hook<typename Policy::list, Tag>;
  using locked_sublist = detail::locked_sublist<T, Policy, Tag>;
  using cursor = detail::sublist_cursor<T, Policy, Tag>;

  /// With 0 sublists the count follows the CPUs. `name` labels the locks, and is not copied.
  explicit multilist(std::size_t sublists = 0, std::string_view name = "multilist")
      : count_(detail::choose_sublist_count<typename Policy::selector>(sublists)),
        sublists_(count_),
        name_(name) {}

  /// Adds an unlinked element as the newest of the sublist that the selector picks. A linked one
  /// throws `std::invalid_argument`.
  void insert(T& element, site caller = site::current()) {
    insert(element, std::hash<const T*>{}(&element), caller);
  }

  /// The same, with `hash` given to the selector in place of the element's address.
  void insert(T& element, std::uint64_t hash, site caller = site::current()) {
    if (static_cast<const hook&>(element).is_linked()) {
      detail::raise(std::invalid_argument("arcline: the element is already on a multilist"));
    }
    lock(select(hash), caller).push_newest(element);
  }

  /// Removes the element from the sublist that it was put on. False if it is on none, as when
  /// another thread took it first. It must not be on a different multilist.
  bool remove(T& element, site caller = site::current()) {
    std::optional<locked_sublist> locked = lock(element, caller);
    if (locked) locked->remove(element);
    return locked.has_value();
  }

  /// Removes an element that is old enough: the oldest of a random sublist. Null only if all were
  /// empty at one moment.
  T* take_old(site caller = site::current()) {
    for (;;) {
      T* const taken = take_old_if([](const T& /*element*/) { return true; }, caller);
      if (taken != nullptr || empty()) return taken;
    }
  }

  /// Looks through each sublist once, for the oldest element that `accept` takes. That runs under
  /// the sublist's lock. Null if it takes none.
  template <std::predicate<T&> Accept>
  T* take_old_if(Accept accept, site caller = site::current()) {
    const auto first = static_cast<std::size_t>(detail::thread_random() % sublist_count());
    for (std::size_t step = 0; step < sublist_count(); ++step) {
      const std::size_t index = (first + step) % sublist_count();
      if (sublist_size(index) == 0) continue;
      locked_sublist locked = lock(index, caller);
      for (T& element : locked) {
        if (!accept(element)) continue;
        locked.remove(element);
        return &element;
      }
    }
    return nullptr;
  }

  /// Throws `std::out_of_range` if there is no such sublist, as `sublist_size` does.
  [[nodiscard]] locked_sublist lock(std::size_t index, site caller = site::current()) {
    return {sublists_[checked(index)], name_, index, caller};
  }

  /// Locks the sublist that the element is on, if it is on one.
  [[nodiscard]] std::optional<locked_sublist> lock(const T& element,
                                                   site caller = site::current()) {
    const hook& link = element;
    while (link.is_linked()) {
      locked_sublist locked = lock(link.sublist_index(), caller);
      if (locked.contains(link)) return locked;
    }
    return std::nullopt;
  }

  /// The sublist that the selector picks, here and now, for an element with this hash.
  [[nodiscard]] std::size_t select(std::uint64_t hash) const noexcept {
    const auto choice = selector_(detail::mix(hash)) & mask_;
    return static_cast<std::size_t>(choice < count_ ? choice : choice % count_);
  }

  [[nodiscard]] std::string_view name() const noexcept { return name_; }
  [[nodiscard]] std::size_t sublist_count() const noexcept { return count_; }

  /// The sizes take no lock. While others are at work they may be too high, but never too low.
  [[nodiscard]] std::size_t sublist_size(std::size_t index) const {
    return size_of(std::span(sublists_).subspan(checked(index), 1));
  }
  [[nodiscard]] std::size_t size() const noexcept { return size_of(sublists_); }
  [[nodiscard]] bool empty() const noexcept { return size() == 0; }

  // These two are for the library's own use.
  friend locked_sublist lock_unchecked(multilist& list, std::size_t index, site caller) noexcept {
    return {*detail::not_null(&list.sublists_[index]), list.name_, index, caller};
  }
  friend detail::sublist_summary<T>& summary_of(multilist& list, std::size_t index) noexcept {
    return list.sublists_[index].summary;
  }

 private:
  using sublist = detail::sublist<T, Policy, Tag>;

  /// Removals first, so that an element which moves meanwhile is not missed. Acquiring them
  /// shows the insertions that came before, so those are read relaxed.
  static std::size_t size_of(std::span<const sublist> sublists) noexcept {
    std::size_t size = 0;
    for (const sublist& each : sublists) size -= each.removals.load(std::memory_order_acquire);
    for (const sublist& each : sublists) size += each.insertions.load(std::memory_order_relaxed);
    return size;
  }

  [[nodiscard]] std::size_t checked(std::size_t index) const {
    if (index >= sublist_count()) [[unlikely]] {
      refuse(index);
    }
    return index;
  }

  [[noreturn, ARCLINE_NOINLINE]] void refuse(std::size_t index) const {
    detail::raise(std::out_of_range("arcline: no sublist " + std::to_string(index) + " among " +
                                    std::to_string(sublist_count())));
  }

  std::size_t count_;
  /// It spares a count that is a power of two the division.
  std::uint64_t mask_ = std::has_single_bit(count_) ? count_ - 1 : ~std::uint64_t{0};
  std::vector<sublist> sublists_;
  std::string_view name_;
  typename Policy::selector selector_{};
};

}  // namespace arcline
