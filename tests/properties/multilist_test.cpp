#include <algorithm>
#include <array>
#include <cstddef>
#include <iterator>
#include <list>
#include <optional>
#include <span>
#include <utility>

#include <gtest/gtest.h>

#include <arcline/multilist.hpp>

#include "properties/sequences.hpp"

namespace arcline::test {
namespace {

/// A multilist with a cursor on its first sublist, beside plain lists.
template <list_policy List>
class multilist_and_model {
  struct element : multilist_hook<List> {};
  using list_type = multilist<element, policy<List, spinlock, by_hash>>;

 public:
  void take(const step& next) {
    element& chosen = elements_.at(next.first % elements_.size());
    const std::size_t index = next.second % model_.size();
    switch (next.kind % 7) {
      case 0:
      case 1:
        if (chosen.is_linked()) break;
        list_.insert(chosen, next.second);
        model_.at(list_.select(next.second)).push_back(&chosen);
        break;
      case 2:
        if (chosen.is_linked()) break;
        list_.lock(index).push_oldest(chosen);
        model_.at(index).push_front(&chosen);
        break;
      case 3:
        claim(list_.remove(chosen) == forget(&chosen));
        break;
      case 4:
        take_old();
        break;
      case 5:
        cursor_.emplace(list_, 0);
        upcoming_ = model_[0].empty() ? nullptr : model_[0].front();
        break;
      default:
        if (cursor_) claim(cursor_->next(cursor_->lock()) == upcoming_);
        step_over(upcoming_);
    }
  }

  void audit() {
    std::size_t total = 0;
    for (std::size_t index = 0; const std::list<element*>& expected : model_) {
      claim(list_.sublist_size(index) == expected.size());
      claim(std::ranges::equal(list_.lock(index++), expected, {},
                               [](element& each) { return &each; }));
      total += expected.size();
    }
    claim(list_.size() == total);
    claim(std::cmp_equal(std::ranges::count_if(elements_, &element::is_linked), total));
  }

 private:
  void take_old() {
    element* const taken = list_.take_old();
    const auto had_it_first = [&](const auto& each) {
      return !each.empty() && each.front() == taken;
    };
    claim(taken == nullptr ? std::ranges::all_of(model_, std::ranges::empty)
                           : std::ranges::any_of(model_, had_it_first));
    forget(taken);
  }

  void step_over(const element* passed) {
    if (passed == nullptr || passed != upcoming_) return;
    const auto after = std::next(std::ranges::find(model_[0], passed));
    upcoming_ = after == model_[0].end() ? nullptr : *after;
  }

  bool forget(element* gone) {
    step_over(gone);
    return std::ranges::any_of(model_, [&](auto& each) { return each.remove(gone) != 0; });
  }

  std::array<element, 12> elements_;
  list_type list_{3};
  std::optional<typename list_type::cursor> cursor_;
  std::array<std::list<element*>, 3> model_;
  element* upcoming_ = nullptr;
};

template <list_policy List>
void agrees_with_plain_lists(std::span<const step> steps) {
  multilist_and_model<List> both;
  take_and_audit(both, steps);
}

TEST(MultilistProperties, ItAgreesWithPlainLists) {
  EXPECT_TRUE(holds_for_every_sequence(agrees_with_plain_lists<tailq>));
  EXPECT_TRUE(holds_for_every_sequence(agrees_with_plain_lists<slist>));
}

}  // namespace
}  // namespace arcline::test
