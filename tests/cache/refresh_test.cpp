#include <array>
#include <chrono>
#include <cstdint>
#include <functional>
#include <optional>
#include <stdexcept>
#include <thread>

#include <gtest/gtest.h>

#include <arcline/cache.hpp>

#include "support/audit.hpp"
#include "support/forms.hpp"
#include "support/stall.hpp"
#include "support/timed.hpp"

namespace arcline::test {
namespace {

using namespace std::chrono_literals;

/// Key 1 has the value 10, which is due a refresh and has 50 s to live.
template <class Form>
class Refresh : public ::testing::Test {
 protected:
  Refresh() {
    timed->put(1, 10);
    timed.advance(10s);
  }

  void TearDown() override {
    EXPECT_EQ(timed->loads_in_flight(), 0U);
    EXPECT_TRUE(is_consistent(*timed));
  }

  timed_cache<Form> timed{{.capacity = 2, .expire_after_write = 60s, .refresh_after = 10s}};
};
TYPED_TEST_SUITE(Refresh, both_forms, );

TYPED_TEST(Refresh, OneCallerReloadsWhileTheOthersGetTheOldValue) {
  auto& cache = this->timed;
  cache->put(2, 20);
  EXPECT_EQ(*cache->get(1), 10) << "a plain read begins nothing";
  stall origin;
  std::jthread first(
      [&] { EXPECT_EQ(*cache->get_or_load(1, [&](int) { return origin.pass(), 11; }), 11); });
  origin.await_arrival();
  EXPECT_EQ(*cache->get_or_load(1, must_not_load), 10);
  EXPECT_EQ(*cache->get(1), 10);
  origin.open();
  first.join();
  EXPECT_EQ(cache->get_or_load(1, must_not_load).expires_in(), 60s);
  EXPECT_EQ(cache.heard(), (causes{{10, removal_cause::replaced}})) << "and nothing is evicted";
  const cache_stats stats = cache->stats();
  EXPECT_EQ((std::array{stats.hits, stats.misses, stats.loads, stats.refreshes}),
            (std::array<std::uint64_t, 4>{5, 0, 1, 1}));
}

TYPED_TEST(Refresh, AFailureKeepsTheOldValueAndIsTriedAgainOnePeriodLater) {
  auto& cache = this->timed;
  const auto slow_failure = [&](int key) { return cache.advance(5s), failing_load(key); };
  EXPECT_EQ(*cache->get_or_load(1, slow_failure), 10);
  EXPECT_EQ(cache->stats().load_errors, 1U);
  cache.advance(10s - 1ns);
  EXPECT_EQ(*cache->get_or_load(1, must_not_load), 10);
  cache.advance(1ns);
  EXPECT_EQ(*cache->get_or_load(1, giving(11)), 11);
}

TYPED_TEST(Refresh, AFailureAfterTheDeadlineIsThrown) {
  auto& cache = this->timed;
  const auto slow_failure = [&](int key) { return cache.advance(50s), failing_load(key); };
  EXPECT_THROW(cache->get_or_load(1, slow_failure), std::runtime_error);
}

TYPED_TEST(Refresh, AWriteWinsOverTheReload) {
  auto& cache = this->timed;
  const std::array<std::function<void()>, 8> writes{
      [&] { cache->put(1, -1); },
      [&] { cache->replace(cache->peek(1), -2); },
      [&] { cache->compute(1, [](const int*) { return -3; }); },
      [&] { cache->put(1, -4, 0s); },
      [&] { cache->erase(1); },
      [&] { cache->erase(cache->peek(1)); },
      [&] { cache->erase_if([](int) { return true; }); },
      [&] { cache->clear(); }};
  int version = 100;
  for (const auto& write : writes) {
    cache->put(1, ++version);
    cache.advance(10s);
    auto step = cache->begin_load(1);
    ASSERT_TRUE(step.hit && step.ticket);
    write();
    const std::optional<int> written = cache->get_copy(1);
    EXPECT_FALSE(step.ticket.complete(0).cached());
    EXPECT_EQ(cache->get_copy(1), written);
    EXPECT_LT(written.value_or(-1), 0);
  }
}

TYPED_TEST(Refresh, AnEraseIfThatCannotJudgeTheReloadCancelsItButNotTheNext) {
  auto& cache = this->timed;
  auto step = cache->begin_load(1);
  cache->erase_if([](int, int value) { return value == 11; });
  step.ticket.complete(11);
  EXPECT_EQ(*cache->get_or_load(1, must_not_load), 10);
  cache.advance(10s);
  EXPECT_EQ(*cache->get_or_load(1, giving(12)), 12);
}

TYPED_TEST(Refresh, OnceTheValueExpiresItsReadersJoinTheReload) {
  auto& cache = this->timed;
  auto step = cache->begin_load(1);
  cache.advance(50s);
  EXPECT_FALSE(cache->peek(1));
  const auto before_removal = cache->begin_load(1);
  EXPECT_EQ(cache.heard(), (causes{{10, removal_cause::expired}}));
  const auto after_removal = cache->begin_load(1);
  EXPECT_THROW(cache->get_or_load(1, must_not_load, 0s), load_timeout);
  ASSERT_TRUE(before_removal.pending && after_removal.pending);
  EXPECT_TRUE(step.ticket.complete(11).cached());
  EXPECT_EQ(*before_removal.pending.get() + *after_removal.pending.get(), 22);
}

TYPED_TEST(Refresh, AnEraseWinsOverTheReloadOfAValueThatHasExpired) {
  auto& cache = this->timed;
  auto step = cache->begin_load(1);
  cache.advance(50s);
  EXPECT_FALSE(cache->erase(1));
  EXPECT_FALSE(step.ticket.complete(11).cached());
}

TYPED_TEST(Refresh, TheOldValueIsNotEvictedMeanwhile) {
  auto& cache = this->timed;
  auto ticket = cache->begin_load(1).ticket;
  for (int key = 2; key < 50; ++key) cache->put(key, 100 + key);
  cache->flush();
  EXPECT_EQ(*cache->get_or_load(1, must_not_load), 10);
  EXPECT_TRUE(ticket.complete(11).cached());
}

TYPED_TEST(Refresh, AReloadThatFindsNothingToCacheRemovesTheOldValue) {
  auto& cache = this->timed;
  EXPECT_FALSE(cache->get_or_load(1, [](int) { return std::optional<int>(); }));
  EXPECT_EQ(cache.heard(), (causes{{10, removal_cause::erased}}));
  cache->put(1, 11);
  cache.advance(10s);
  EXPECT_EQ(*cache->get_or_load(1, [](int) { return load_result{12, false}; }), 12);
  EXPECT_FALSE(cache->contains(1));
}

TYPED_TEST(Refresh, ADroppedTicketCountsAsAFailure) {
  auto& cache = this->timed;
  EXPECT_TRUE(cache->begin_load(1).ticket);
  EXPECT_FALSE(cache->begin_load(1).ticket);
  cache.advance(10s);
  EXPECT_TRUE(cache->begin_load(1).ticket);
  EXPECT_EQ(cache->stats().load_errors, 2U);
}

TEST(Freshness, GivesEachValueItsOwnRefreshTime) {
  timed_cache<lazy> cache(
      {.freshness = [](int, int value) { return std::chrono::seconds(value); }});
  cache->put(1, 5);
  cache->put(2, 50);
  cache.advance(5s);
  EXPECT_EQ(*cache->get_or_load(2, must_not_load), 50);
  EXPECT_EQ(*cache->get_or_load(1, failing_load), 5);
  EXPECT_EQ(*cache->get_or_load(1, must_not_load), 5);
  cache.advance(1s);
  EXPECT_EQ(*cache->get_or_load(1, giving(0)), 0);
  EXPECT_EQ(*cache->get_or_load(1, giving(7)), 7);
}

}  // namespace
}  // namespace arcline::test
