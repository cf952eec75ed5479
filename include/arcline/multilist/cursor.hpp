#pragma once

#include <cstddef>
#include <source_location>
#include <stdexcept>
#include <string_view>

#include <arcline/multilist/sublist.hpp>
#include <arcline/platform/errors.hpp>
#include <arcline/platform/scope.hpp>

namespace arcline::detail {

/// A walk over one sublist, from its oldest element, that keeps its place while the lock is
/// dropped. The sublist moves the cursor on when the element ahead of it is removed, so no marker
/// stands among the elements. Making and destroying one takes the lock: do not hold it then.
template <class T, complete_policy Policy, class Tag>
class sublist_cursor : immovable {
  using view = locked_sublist<T, Policy, Tag>;

 public:
  template <class Multilist>
    requires std::same_as<typename Multilist::locked_sublist, view>
  sublist_cursor(Multilist& owner, std::size_t index) : name_(owner.name()), index_(index) {
    const view locked = owner.lock(index);
    sublist_ = locked.sublist_;
    mark_ = {locked.oldest(), sublist_->bookmarks};
    sublist_->bookmarks = &mark_;
  }

  ~sublist_cursor() {
    const view locked = lock();
    bookmark<T>** link = &sublist_->bookmarks;
    while (*link != &mark_) link = &(*link)->next;
    *link = mark_.next;
  }

  [[nodiscard]] view lock(std::source_location caller = std::source_location::current()) const {
    return {*sublist_, name_, index_, caller};
  }

  /// The element that `next` would return. Both throw `std::invalid_argument` for another sublist's
  /// view.
  [[nodiscard]] T* peek(const view& locked) const {
    if (locked.sublist_ != sublist_) {
      raise(std::invalid_argument("arcline: the cursor belongs to another sublist"));
    }
    return mark_.upcoming;
  }

  /// Steps over one element and returns it. After the newest it returns null, and stays there.
  T* next(const view& locked) {
    T* const element = peek(locked);
    if (element != nullptr) mark_.upcoming = locked.newer(*element);
    return element;
  }

 private:
  sublist<T, Policy, Tag>* sublist_ = nullptr;
  std::string_view name_;
  std::size_t index_;
  bookmark<T> mark_;
};

}  // namespace arcline::detail
