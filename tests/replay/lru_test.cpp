// Workloads that LRU serves well, and on which a cache that prefers frequent keys can collapse.

#include <cstddef>
#include <cstdint>
#include <map>
#include <utility>

#include <gtest/gtest.h>

#include "replay/patterns.hpp"
#include "replay/simulation.hpp"
#include "support/dice.hpp"

namespace arcline::replay {
namespace {

class contest {
 public:
  explicit contest(std::size_t capacity) : served_({&capacity, 1}) {}

  void serve(operation wanted, std::uint64_t first, std::uint64_t keys = 1) {
    for (std::uint64_t key = first; key < first + keys; ++key) {
      served_.serve({.key = key, .wanted = wanted});
    }
  }

  /// Of the reads since the last call: the percent that hit `lazy_arc`, and that hit LRU.
  std::pair<double, double> percents() {
    const auto& hits = served_.finish().front().hits;
    const auto reads = served_.requests() - std::exchange(reads_, served_.requests());
    const auto percent = [&](const tally& now, std::uint64_t& before) {
      return 100 * static_cast<double>(now.requests - std::exchange(before, now.requests)) /
             static_cast<double>(reads);
    };
    return {percent(hits.front(), lazy_hits_), percent(hits.back(), lru_hits_)};
  }

  void expect_near_lru(double lru_at_least) {
    const auto [lazy, lru] = percents();
    EXPECT_GE(lru, lru_at_least);
    EXPECT_GE(lazy, lru - 4);
  }

 private:
  simulation served_;
  std::uint64_t reads_ = 0;
  std::uint64_t lazy_hits_ = 0;
  std::uint64_t lru_hits_ = 0;
};

TEST(BesideLru, BatchesThatAreWrittenAndThenRead) {
  for (const std::uint64_t batch : {10U, 100U, 500U}) {
    SCOPED_TRACE(batch);
    contest caches(1'000);
    for (std::uint64_t first = 0; first < 30'000; first += batch) {
      caches.serve(operation::put, first, batch);
      caches.serve(operation::get, first, batch);
    }
    caches.expect_near_lru(100);
  }
}

TEST(BesideLru, SessionsThatAreReadAndRewritten) {
  constexpr std::size_t capacity = 10'000;
  simulation served({&capacity, 1});
  std::multimap<std::uint64_t, std::pair<std::uint64_t, int>> due;  // A session, and its visit.
  dice random;
  const auto plan = [&](std::uint64_t now, std::uint64_t session, int visit) {
    due.emplace(now + 1 + random.below(std::uint64_t{500}), std::pair(session, visit));
  };
  for (std::uint64_t now = 0; now < 100'000; ++now) {
    served.serve({.key = now, .wanted = operation::put});
    plan(now, now, 1);
    while (due.begin()->first == now) {
      const auto [session, visit] = due.extract(due.begin()).mapped();
      // A session that is lost is not put back, so its last visit shows whether it lasted.
      served.serve({.key = session, .cost = visit == 5 ? 1.0 : 0.0, .wanted = operation::update});
      if (visit < 5) plan(now, session, visit + 1);
    }
  }
  const auto& hits = served.finish().front().hits;
  EXPECT_EQ(served.percent_of(hits.back(), measure::cost), 100);
  EXPECT_GE(served.percent_of(hits.front(), measure::cost), 96);
}

TEST(BesideLru, TheNewestOfManyKeysThatWereNeverRead) {
  contest caches(10'000);
  caches.serve(operation::put, 0, 1'000'000);
  caches.serve(operation::get, 995'000, 5'000);
  caches.expect_near_lru(100);
  caches.serve(operation::get, 0, 10'000);
  EXPECT_LT(caches.percents().first, 1) << "the first keys are still there";
}

TEST(BesideLru, ALoopThatMovesOn) {
  contest caches(10'000);
  for (std::uint64_t round = 0; round < 60; ++round) {
    caches.serve(operation::fetch, round * 1'000, 9'000);
  }
  caches.expect_near_lru(87);
}

TEST(BesideLru, TheSameInACacheOfFour) {
  contest caches(4);
  for (std::uint64_t round = 0; round < 1'000; ++round) caches.serve(operation::fetch, round, 3);
  caches.expect_near_lru(66);
}

TEST(BesideLru, AWorkingSetThatJumps) {
  contest caches(5'000);
  dice random;
  for (std::uint64_t read = 0; read < 270'000; ++read) {
    caches.serve(operation::fetch, (read / 13'500 * 4'500) + random.below(std::uint64_t{4'500}));
  }
  caches.expect_near_lru(67);
}

TEST(BesideLru, ALoopOfTwiceTheCapacityAfterSkewedReads) {
  constexpr std::uint64_t capacity = 1'000;
  contest caches(capacity);
  const request_source skewed = pattern_named("zipf").start(capacity);
  for (int read = 0; read < 200'000; ++read) caches.serve(operation::fetch, skewed().key);
  caches.percents();
  for (int round = 0; round < 30; ++round) caches.serve(operation::fetch, 1'000'000, 2 * capacity);
  const auto [lazy, lru] = caches.percents();
  EXPECT_EQ(lru, 0);
  EXPECT_GE(lazy, 35);
}

/// As in a cache of a language model's prompts: each turn reads all the blocks of its conversation
/// so far and some new ones, and fewer than half of the turns have a next one.
TEST(BesideLru, ConversationsWithLongPauses) {
  contest caches(12'000);
  std::multimap<std::uint64_t, std::pair<std::uint64_t, std::uint64_t>> due;  // First key, blocks.
  dice random;
  for (std::uint64_t now = 0; now < 6'000; ++now) {
    due.emplace(now, std::pair(now << 20U, 1 + random.below(std::uint64_t{30})));
    while (!due.empty() && due.begin()->first == now) {
      const auto [first, blocks] = due.extract(due.begin()).mapped();
      caches.serve(operation::fetch, first, blocks);
      if (random.below(5) >= 2) continue;
      const std::uint64_t pause = 20 + random.below(1 + random.below(std::uint64_t{500}));
      due.emplace(now + pause, std::pair(first, blocks + 1 + random.below(std::uint64_t{3})));
    }
  }
  caches.expect_near_lru(30);
}

}  // namespace
}  // namespace arcline::replay
