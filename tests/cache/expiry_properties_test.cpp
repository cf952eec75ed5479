#include <algorithm>
#include <chrono>
#include <cstddef>
#include <map>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include <gtest/gtest.h>

#include <arcline/cache.hpp>

#include "properties/sequences.hpp"
#include "support/audit.hpp"
#include "support/forms.hpp"
#include "support/timed.hpp"

namespace arcline::test {
namespace {

/// A cache with deadlines, refreshes and loads in flight, beside a map. Times are in seconds, and
/// each key has room, so the model knows every answer.
template <class Form>
class timed_cache_and_model {
  using cache_type = int_cache<Form>;

 public:
  void take(const step& next) {
    const auto key = static_cast<int>(next.first % keys);
    const int value = (++versions_ * 16) + static_cast<int>(next.second % 16);
    const bool was_there = model_.contains(key);
    switch (next.kind % 12) {
      case 0:
        return advance(static_cast<int>(next.second % 5));
      case 1:
        return claim(cache_->get_copy(key) == read(key));
      case 2:
        cache_->put(key, value);
        return write(key, value);
      case 3:
        claim(cache_->insert(key, value).second != was_there);
        return was_there ? void() : write(key, value);
      case 4:
        claim(cache_->erase(key) == was_there);
        return write(key, std::nullopt);
      case 5:
        return compute(key, value % 4 == 0 ? std::nullopt : std::optional(value));
      case 6:
        return finish_load(next.first, value);
      case 7:
        return finish_load(next.first, std::nullopt);
      case 8:
        claim(cache_.heard() == std::exchange(left_, {}));
        return claim(cache_->size() == model_.size());
      default:
        return begin_load(key);
    }
  }

  void audit() {
    claim(is_consistent(*cache_));
    std::size_t met = 0;
    cache_->for_each([&](int key, int value) {
      ++met;
      const entry& known = model_.at(key);
      claim(value == known.value);
      claim(cache_->peek(key).expires_in() == std::chrono::seconds(known.deadline - now_));
    });
    claim(met == model_.size() && cache_->loads_in_flight() == loads_.size());
    claim(calls_ == calls_due_);
  }

 private:
  static constexpr std::size_t keys = 6;
  static constexpr int after_access = 8;
  static constexpr int refresh_after = 3;
  static int lifetime_of(int value) { return value % 16; }

  struct entry {
    int value;
    int write_deadline;
    int deadline;
    int refresh_time;
  };

  struct load {
    int key;
    typename cache_type::load_ticket ticket;
    bool is_overtaken = false;
    int waiters = 0;
  };

  void advance(int seconds) {
    cache_.advance(std::chrono::seconds(seconds));
    now_ += seconds;
    std::erase_if(model_, [&](const auto& each) {
      return each.second.deadline <= now_ &&
             left_.emplace(each.second.value, removal_cause::expired).second;
    });
  }

  std::optional<int> read(int key) {
    if (!model_.contains(key)) return std::nullopt;
    entry& known = model_.at(key);
    known.deadline = std::min(known.write_deadline, now_ + after_access);
    return known.value;
  }

  void write(int key, std::optional<int> value) {
    for (load& each : loads_) each.is_overtaken = each.is_overtaken || each.key == key;
    if (const auto old = model_.extract(key)) {
      left_[old.mapped().value] = value ? removal_cause::replaced : removal_cause::erased;
    }
    if (!value || lifetime_of(*value) == 0) return;
    model_[key] = {*value, now_ + lifetime_of(*value), 0, now_ + refresh_after};
    read(key);
  }

  void compute(int key, std::optional<int> value) {
    cache_->compute(key, [&](const int* old) {
      claim(old != nullptr ? *old == model_.at(key).value : !model_.contains(key));
      return value;
    });
    write(key, value);
  }

  void begin_load(int key) {
    auto next = cache_->begin_load(key);
    const auto running = std::ranges::find_if(
        loads_, [&](const load& each) { return each.key == key && !each.is_overtaken; });
    const std::optional<int> value = read(key);
    claim(value == (next.hit ? std::optional(*next.hit) : std::nullopt));
    const bool is_wanted = !value || model_.at(key).refresh_time <= now_;
    claim(bool(next.ticket) == (is_wanted && running == loads_.end()));
    claim(bool(next.pending) == (!value && running != loads_.end()));
    if (next.pending) {
      waiters_.push_back(next.pending.on_ready([this] { ++calls_; }));
      ++running->waiters;
    }
    if (next.ticket) loads_.push_back({key, std::move(next.ticket)});
  }

  /// With no value, it fails.
  void finish_load(std::size_t choice, std::optional<int> value) {
    if (loads_.empty()) return;
    std::swap(loads_[choice % loads_.size()], loads_.back());
    load ended = std::move(loads_.back());
    loads_.pop_back();
    calls_due_ += ended.waiters;
    value ? claim(*ended.ticket.complete(*value) == value) : ended.ticket.fail(nullptr);
    if (ended.is_overtaken) return;
    if (value) return write(ended.key, value);
    if (model_.contains(ended.key)) model_.at(ended.key).refresh_time = now_ + refresh_after;
  }

  timed_cache<Form> cache_{
      {.capacity = keys,
       .expire_after_access = std::chrono::seconds(after_access),
       .lifetime = [](int, int value) { return std::chrono::seconds(lifetime_of(value)); },
       .refresh_after = std::chrono::seconds(refresh_after)}};
  std::map<int, entry> model_;
  causes left_;
  int now_ = 0;
  int versions_ = 0;
  int calls_ = 0;
  int calls_due_ = 0;
  std::vector<load_waiter> waiters_;
  std::vector<load> loads_;
};

ARCLINE_SUITE_FOR_BOTH_FORMS(ExpiryProperties);

TYPED_TEST(ExpiryProperties, ItAgreesWithAMapOfDeadlinesAndLoads) {
  EXPECT_TRUE(holds_for_every_sequence([](std::span<const step> steps) {
    timed_cache_and_model<TypeParam> both;
    take_and_audit(both, steps);
  }));
}

}  // namespace
}  // namespace arcline::test
