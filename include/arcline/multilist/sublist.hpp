#pragma once

#include <atomic>
#include <cstddef>
#include <iterator>
#include <ranges>
#include <source_location>
#include <string_view>

#include <arcline/multilist/hook.hpp>
#include <arcline/platform/compiler.hpp>
#include <arcline/policy.hpp>
#include <arcline/policy/guard.hpp>

namespace arcline::detail {

/// A cursor's place, as its sublist knows it.
template <class T>
struct bookmark {
  T* upcoming = nullptr;
  bookmark* next = nullptr;
};

/// Specialised by an owner that keeps figures about each sublist of its elements, on the lines that
/// the sublist's writers have anyway.
template <class T>
struct sublist_summary {};

/// The lock guards all the rest, but the counts may also be read without it. They only rise, and
/// are stored with release: whoever acquires a removal then sees every insertion that came before.
/// Under the lock, a relaxed load of either is exact.
template <class T, complete_policy Policy, class Tag>
struct sublist {
  typename Policy::lock lock;
  typed_list<T, typename Policy::list, Tag> elements;
  std::atomic<std::size_t> insertions{0};
  std::atomic<std::size_t> removals{0};
  bookmark<T>* bookmarks = nullptr;
  [[ARCLINE_NO_UNIQUE_ADDRESS]] sublist_summary<T> summary;
};

enum class direction : bool { to_newest, to_oldest };

/// Reads one element ahead, so that a loop may remove the element that it is on.
template <class T, class List, direction Direction>
class sublist_iterator {
 public:
  using value_type = T;
  using difference_type = std::ptrdiff_t;

  sublist_iterator() = default;
  sublist_iterator(List& list, T* first) noexcept : list_(&list), ahead_(first) { ++*this; }

  T& operator*() const noexcept { return *current_; }
  T* operator->() const noexcept { return current_; }

  sublist_iterator& operator++() noexcept {
    current_ = ahead_;
    if (current_ == nullptr) return *this;
    if constexpr (Direction == direction::to_newest) {
      ahead_ = list_->next(*current_);
    } else {
      ahead_ = list_->previous(*current_);
    }
    return *this;
  }
  void operator++(int) noexcept { ++*this; }

  bool operator==(std::default_sentinel_t /*end*/) const noexcept { return current_ == nullptr; }

 private:
  List* list_ = nullptr;
  T* current_ = nullptr;
  T* ahead_ = nullptr;
};

template <class T, complete_policy Policy, class Tag>
class sublist_cursor;

/// One sublist, locked for as long as this lives. Iterating it goes from oldest to newest.
template <class T, complete_policy Policy, class Tag>
class locked_sublist {
  using list = typed_list<T, typename Policy::list, Tag>;
  static constexpr bool reversible = reversible_list_policy<typename Policy::list>;

 public:
  locked_sublist(sublist<T, Policy, Tag>& target, std::string_view name, std::size_t index,
                 std::source_location caller)
      : guard_(target.lock, name, index, caller), sublist_(&target), index_(index) {}

  // These two are for the library's own use.
  friend list& elements_of(const locked_sublist& locked) noexcept {
    return locked.sublist_->elements;
  }
  friend sublist_summary<T>& summary_of(const locked_sublist& locked) noexcept {
    return locked.sublist_->summary;
  }

  [[nodiscard]] std::size_t index() const noexcept { return index_; }
  [[nodiscard]] std::size_t size() const noexcept {
    return sublist_->insertions.load(std::memory_order_relaxed) -
           sublist_->removals.load(std::memory_order_relaxed);
  }
  [[nodiscard]] bool empty() const noexcept { return size() == 0; }

  /// For an element that is on this multilist or on none.
  [[nodiscard]] bool contains(const typename list::hook& element) const noexcept {
    return list::is_on(element, index_);
  }

  /// For an unlinked element, which these two do not check.
  void push_newest(T& element) noexcept {
    sublist_->elements.push_back(element);
    note_insertion(element);
  }
  void push_oldest(T& element) noexcept {
    sublist_->elements.push_front(element);
    note_insertion(element);
  }

  /// For an element of this sublist, which it does not check. Linear under `slist`.
  void remove(T& element) noexcept {
    for (bookmark<T>* mark = sublist_->bookmarks; mark != nullptr; mark = mark->next) {
      if (mark->upcoming == &element) mark->upcoming = newer(element);
    }
    sublist_->elements.erase(element);
    increment(sublist_->removals);
    list::set_place(element, index_, false);
  }

  /// Each of these four gives null where there is no such element.
  [[nodiscard]] T* oldest() const noexcept { return sublist_->elements.front(); }
  [[nodiscard]] T* newer(T& element) const noexcept { return sublist_->elements.next(element); }
  [[nodiscard]] T* newest() const noexcept
    requires reversible
  {
    return sublist_->elements.back();
  }
  [[nodiscard]] T* older(T& element) const noexcept
    requires reversible
  {
    return sublist_->elements.previous(element);
  }

  /// A loop may remove the element that it is on, but no other.
  [[nodiscard]] sublist_iterator<T, list, direction::to_newest> begin() const noexcept {
    return {sublist_->elements, oldest()};
  }
  [[nodiscard]] std::default_sentinel_t end() const noexcept { return {}; }

  /// Not on a temporary, whose lock would be gone before the loop began.
  [[nodiscard]] auto newest_first() const& noexcept
    requires reversible
  {
    return std::ranges::subrange(
        sublist_iterator<T, list, direction::to_oldest>(sublist_->elements, newest()), end());
  }
  void newest_first() const&& = delete;

 private:
  friend sublist_cursor<T, Policy, Tag>;

  static void increment(std::atomic<std::size_t>& count) noexcept {
    count.store(count.load(std::memory_order_relaxed) + 1, std::memory_order_release);
  }

  void note_insertion(T& element) noexcept {
    increment(sublist_->insertions);
    list::set_place(element, index_, true);
  }

  guard<typename Policy::lock> guard_;
  sublist<T, Policy, Tag>* sublist_;
  std::size_t index_;
};

}  // namespace arcline::detail
