#include <algorithm>
#include <cstddef>
#include <functional>
#include <list>
#include <vector>

#include <gtest/gtest.h>

#include <arcline/cache.hpp>

#include "support/dice.hpp"
#include "support/forms.hpp"
#include "support/threads.hpp"

namespace arcline::test {
namespace {

ARCLINE_SUITE_FOR_BOTH_FORMS(Adaptation);

using key_list = std::list<int>;

bool take(key_list& list, int key) {
  const auto found = std::ranges::find(list, key);
  if (found == list.end()) return false;
  list.erase(found);
  return true;
}

/// The paper's algorithm, case by case, with the oldest key at the front of each list.
class paper_arc {
 public:
  explicit paper_arc(std::size_t capacity) : c_(capacity) {}

  bool request(int key) {
    const auto b1 = static_cast<double>(b1_.size());
    const auto b2 = static_cast<double>(b2_.size());
    const bool hit = take(t1_, key) || take(t2_, key);
    if (hit) {
      t2_.push_back(key);
    } else if (take(b1_, key)) {
      p_ = std::min(static_cast<double>(c_), p_ + std::max(1.0, b2 / b1));
      replace(false);
      t2_.push_back(key);
    } else if (take(b2_, key)) {
      p_ = std::max(0.0, p_ - std::max(1.0, b1 / b2));
      replace(true);
      t2_.push_back(key);
    } else {
      make_room_for_a_new_key();
      t1_.push_back(key);
    }
    return hit;
  }

 private:
  void make_room_for_a_new_key() {
    const std::size_t total = t1_.size() + t2_.size() + b1_.size() + b2_.size();
    if (t1_.size() == c_) {
      t1_.pop_front();
    } else if (t1_.size() + b1_.size() == c_) {
      b1_.pop_front();
      replace(false);
    } else if (total >= c_) {
      if (total == 2 * c_) b2_.pop_front();
      replace(false);
    }
  }

  void replace(bool was_in_b2) {
    const auto t1 = static_cast<double>(t1_.size());
    if (!t1_.empty() && (t1 > p_ || (was_in_b2 && t1 == p_))) {
      b1_.splice(b1_.end(), t1_, t1_.begin());
    } else {
      b2_.splice(b2_.end(), t2_, t2_.begin());
    }
  }

  std::size_t c_;
  double p_ = 0;
  key_list t1_, t2_, b1_, b2_;
};

TEST(Adaptation, ExactArcUnderOneLockIsThePapersAlgorithm) {
  for (const int capacity : {1, 2, 5, 60}) {
    const auto room = static_cast<std::size_t>(capacity);
    single_lock_arc<int, int> cache({.capacity = room, .hash_seed = 1});
    paper_arc paper(room);
    dice random(capacity);
    for (int step = 0; step < 30'000; ++step) {
      const bool scanning = (step / 500) % 3 == 0;
      const int key =
          scanning ? step % (3 * capacity) : random.below(1 + random.below(5 * capacity));
      ASSERT_EQ(touch(cache, key), paper.request(key))
          << "capacity " << capacity << " step " << step;
    }
  }
}

TYPED_TEST(Adaptation, AScanDoesNotFlushEntriesInRepeatedUse) {
  for (const bool begin_full : {false, true}) {
    int_cache<TypeParam> cache({.capacity = 1'000, .hash_seed = 1});
    for (int key = -1; begin_full && key > -3'000; --key) touch(cache, key);
    for (int step = 0; step < 5 * 500; ++step) touch(cache, step % 500);
    for (int key = 1'000; key < 21'000; ++key) touch(cache, key);
    int kept = 0;
    for (int key = 0; key < 500; ++key) kept += cache.contains(key) ? 1 : 0;
    EXPECT_GE(kept, 490) << "begun full: " << begin_full;
  }
}

TYPED_TEST(Adaptation, NorDoesAScanOfUnequalWeights) {
  int_cache<TypeParam> cache(
      {.capacity = 100'000,
       .weigher = [](int key, int /*value*/) { return key % 100 == 0 ? 2'000U : 20U; },
       .hash_seed = 1});
  for (int step = 0; step < 5 * 1'000; ++step) touch(cache, step % 1'000);
  for (int key = 1'000; key < 60'000; ++key) touch(cache, key);
  int kept = 0;
  for (int key = 0; key < 1'000; ++key) kept += cache.contains(key) ? 1 : 0;
  EXPECT_GE(kept, 980);
}

TYPED_TEST(Adaptation, AWorkloadOfPureRecencyDoesAboutAsWellAsLru) {
  constexpr int requests = 100'000;
  int_cache<TypeParam> cache({.capacity = 500, .hash_seed = 1});
  key_list lru;
  int lru_hits = 0;
  int hits = 0;
  dice random(1);
  for (int step = 0; step < requests; ++step) {
    const int key = (step / 4) + random.below(300);  // A window that moves on and never returns.
    hits += touch(cache, key) ? 1 : 0;
    lru_hits += take(lru, key) ? 1 : 0;
    lru.push_front(key);
    if (lru.size() > 500) lru.pop_back();
  }
  EXPECT_GT(lru_hits, requests / 2);
  EXPECT_GE(hits, lru_hits - (requests / 20));
}

TEST(Adaptation, LazyArcKeepsAHotSetThroughAScanAfterAPhaseOfRecency) {
  int_cache<lazy> cache(1'000);
  for (int key = -20'000; key < -300; ++key) {
    touch(cache, key + 300);
    touch(cache, key);
  }
  ASSERT_GT(cache.stats().target, 500U) << "the hot set would fit beside recent";
  for (int step = 0; step < 5 * 600; ++step) touch(cache, step % 600);
  for (int key = 1'000; key < 21'000; ++key) touch(cache, key);
  int kept = 0;
  for (int key = 0; key < 600; ++key) kept += cache.contains(key) ? 1 : 0;
  EXPECT_GE(kept, 570);
}

TEST(Adaptation, LazyArcKeepsAllOfAHotSetWhenWhatSpilledBesideItGoes) {
  int_cache<lazy> cache({.capacity = 100, .hash_seed = 1});
  for (int step = 0; step < 2 * 50; ++step) touch(cache, step % 50);
  for (int key = 100; key < 10'000; ++key) touch(cache, key);
  for (int key = 0; key < 50; ++key) EXPECT_TRUE(cache.contains(key)) << key;
  for (int key = 100; key < 200; ++key) EXPECT_FALSE(cache.contains(key)) << key;
}

TEST(Adaptation, LazyArcDropsWhatIsNotUsedAfterADeepCut) {
  int_cache<lazy> cache({.capacity = 2'000, .hash_seed = 1});
  for (int step = 0; step < 2'000; ++step) touch(cache, step);
  cache.set_capacity(100);
  int used = 0;
  while (!cache.contains(used)) ++used;
  for (int key = 2'000; key < 4'000; ++key) {
    touch(cache, used);
    touch(cache, key);
  }
  for (int key = 0; key < 2'000; ++key) EXPECT_EQ(cache.contains(key), key == used) << key;
}

TEST(Adaptation, LazyArcKeepsPartOfALoopThatIsTooLarge) {
  int_cache<lazy> cache({.capacity = 1'000, .hash_seed = 1});
  for (int step = 0; step < 20 * 1'500; ++step) touch(cache, step % 1'500);
  EXPECT_GT(cache.stats().hit_ratio(), 0.5);
}

TYPED_TEST(Adaptation, TheEntriesOfAThreadThatHasGoneIdleAgeOut) {
  int_cache<TypeParam> cache({.capacity = 1'000, .hash_seed = 1});
  for (int idler = 1; idler <= 4; ++idler) {
    on_threads(1, [&](int /*thread*/) {
      for (int step = 0; step < 750; ++step) touch(cache, (-1'000 * idler) + (step % 250));
    });
  }
  dice random(1);
  for (int step = 0; step < 30'000; ++step) touch(cache, random.below(900));
  int kept = 0;
  for (int key = 0; key < 900; ++key) kept += cache.contains(key) ? 1 : 0;
  EXPECT_GE(kept, 880);
}

}  // namespace
}  // namespace arcline::test
