#include <algorithm>
#include <array>
#include <cstddef>
#include <map>
#include <span>
#include <utility>

#include <gtest/gtest.h>

#include <arcline/cache.hpp>

#include "properties/sequences.hpp"
#include "support/audit.hpp"
#include "support/forms.hpp"

namespace arcline::test {
namespace {

struct parcel {
  bool operator==(const parcel&) const = default;

  std::size_t version;
  std::size_t weight;
};

/// A weighed cache beside a map. The model cannot know which entry is evicted, so it listens, and
/// checks that each eviction was allowed and needed.
template <class Form>
class cache_and_model {
  using cache_type = cache<int, parcel, typename Form::policy_type, typename Form::replacement>;
  using handle = typename cache_type::handle;

 public:
  void take(const step& next) {
    const auto key = static_cast<int>(next.first % 24);
    const parcel fresh{++versions_,
                       next.second % 16 == 0 ? next.second % 50 : 1 + (next.second % 3)};
    const std::size_t kind = next.kind % 32;
    last_evicted_weight_ = 0;
    is_erasing_ = kind >= 26 && kind <= 28;
    if (kind < 12) {
      look_up(key, kind < 9 ? cache_.get(key) : cache_.peek(key), next.second);
    } else if (kind < 24) {
      write(key, fresh, kind % 3);
    } else if (kind < 26) {
      pins_.at(next.second % pins_.size()).reset();
    } else if (kind < 28) {
      const bool was_there = model_.contains(key);
      claim(cache_.erase(key) == was_there && !model_.contains(key));
    } else if (kind == 28) {
      if (key % 4 == 0) cache_.clear();
      cache_.erase_if([&](int each) { return each < key; });
      claim(model_.empty() || (key % 4 != 0 && model_.begin()->first >= key));
    } else if (kind == 29) {
      cache_.flush();
      claim(is_all_pinned());
    } else {
      cache_.set_capacity(next.second % 40);
    }
  }

  void audit() {
    claim(!has_heard_falsely_);
    claim(is_consistent(cache_));
    std::map<int, parcel> contents;
    std::size_t weight = 0;
    cache_.for_each([&](int key, const parcel& value) {
      contents.emplace(key, value);
      weight += std::max<std::size_t>(value.weight, 1);
    });
    claim(contents == model_ && cache_.weight() == weight);
    claim(weight <= cache_.capacity() || is_all_pinned());
  }

 private:
  void look_up(int key, handle found, std::size_t place) {
    claim(found ? *found == model_.at(key) : !model_.contains(key));
    if (place % 3 == 0) pins_.at(place % pins_.size()) = std::move(found);
  }

  void write(int key, parcel fresh, std::size_t manner) {
    const parcel expected = manner != 0 && model_.contains(key) ? model_.at(key) : fresh;
    handle stored;
    if (manner == 0) stored = cache_.put(key, fresh);
    if (manner == 1) stored = cache_.insert(key, fresh).first;
    if (manner == 2) stored = cache_.get_or_load(key, [&](int) { return fresh; });
    claim(*stored == expected);
    claim(expected != fresh || !model_.contains(key));
    if (stored.cached()) {
      model_[key] = expected;
      claim(last_evicted_weight_ == 0 ||
            cache_.weight() + last_evicted_weight_ > cache_.capacity());
    } else {
      claim(std::max<std::size_t>(fresh.weight, 1) > cache_.capacity() || is_all_pinned());
    }
  }

  void hear(int key, const parcel& value, removal_cause cause) {
    const auto found = model_.find(key);
    const bool is_due = found != model_.end() && found->second == value;
    if (is_due) model_.erase(found);
    if (cause == removal_cause::evicted)
      last_evicted_weight_ = std::max<std::size_t>(value.weight, 1);
    has_heard_falsely_ |= !is_due || (cause == removal_cause::evicted && is_pinned(value)) ||
                          (cause == removal_cause::erased) != is_erasing_;
  }

  [[nodiscard]] bool is_pinned(const parcel& value) const {
    return std::ranges::any_of(pins_, [&](const handle& pin) { return pin && *pin == value; });
  }
  [[nodiscard]] bool is_all_pinned() const {
    return std::ranges::all_of(model_, [&](const auto& each) { return is_pinned(each.second); });
  }

  std::map<int, parcel> model_;
  std::size_t versions_ = 0;
  std::size_t last_evicted_weight_ = 0;
  bool is_erasing_ = false;
  bool has_heard_falsely_ = false;  ///< The cache drops what a listener throws.
  cache_type cache_{
      {.capacity = 20,
       .sublists = 3,
       .weigher = [](int, const parcel& value) { return value.weight; },
       .on_removal = [this](int key, const parcel& value, auto cause) { hear(key, value, cause); },
       .hash_seed = 1}};
  std::array<handle, 10> pins_;  ///< More than there are slots.
};

ARCLINE_SUITE_FOR_BOTH_FORMS(CacheProperties);

TYPED_TEST(CacheProperties, ItAgreesWithAMapAndEvictsOnlyWhatItMust) {
  EXPECT_TRUE(holds_for_every_sequence([](std::span<const step> steps) {
    cache_and_model<TypeParam> both;
    take_and_audit(both, steps);
  }));
}

}  // namespace
}  // namespace arcline::test
