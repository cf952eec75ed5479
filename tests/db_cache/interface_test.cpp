// What each host's header demands of a cache. The host's own LRU cache must pass these too.

#include <array>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <ranges>
#include <set>
#include <string>
#include <vector>

#include <gtest/gtest.h>

#include <arcline/memory_governor.hpp>

#include "db_cache/hosts.hpp"
#include "support/dice.hpp"
#include "support/threads.hpp"

namespace arcline::test {
namespace {

std::deque<tracked> numbered_values(int count) {
  std::deque<tracked> made(static_cast<std::size_t>(count));
  for (int number = 0; tracked & each : made) each.key = std::to_string(number++);
  return made;
}

/// The key's value, or null.
void* cached_value(const auto& host, const std::string& key) {
  auto* const held = host.cache->Lookup(key);
  if (held == nullptr) return nullptr;
  void* const value = host.cache->Value(held);
  host.cache->Release(held);
  return value;
}

template <class Host>
class EitherHost : public ::testing::Test {};
using every_host = ::testing::Types<ours_for_leveldb, leveldbs_own, ours_for_rocksdb,
                                    exact_for_rocksdb, rocksdbs_own>;
TYPED_TEST_SUITE(EitherHost, every_host, );

TYPED_TEST(EitherHost, KeysOfAnyLengthAndBytesAreKeptApartAndReachTheDeleter) {
  std::deque<tracked> values;
  for (const std::size_t length : {0U, 1U, 15U, 16U, 17U, 1'000U}) {
    values.emplace_back().key = std::string(length, '\0');
  }
  {
    const TypeParam host(1'000);
    for (tracked& each : values) host.cache->Release(host.insert(each));
    for (const tracked& each : values) EXPECT_EQ(cached_value(host, each.key), &each);
    EXPECT_EQ(cached_value(host, "absent"), nullptr);
  }
  for (const tracked& each : values) EXPECT_EQ(each.deletions, 1);
}

TYPED_TEST(EitherHost, AValueIsDeletedAsSoonAsItIsReplacedOrErased) {
  tracked first{"key"};
  tracked second{"key"};
  const TypeParam host(1'000);
  host.cache->Release(host.insert(first, 5));
  host.cache->Release(host.insert(second, 7));
  EXPECT_EQ(first.deletions, 1);
  EXPECT_EQ(cached_value(host, "key"), &second);
  EXPECT_EQ(host.usage(), 7U);
  host.cache->Erase("key");
  EXPECT_EQ(second.deletions, 1);
  EXPECT_EQ(cached_value(host, "key"), nullptr);
  EXPECT_EQ(host.usage(), 0U);
}

TYPED_TEST(EitherHost, OrElseWithItsLastHandle) {
  // A thread's first few handles pin in another way than the rest, so either may be the last.
  for (const bool newest_first : {false, true}) {
    tracked value{"key"};
    const TypeParam host(1'000);
    std::deque held{host.insert(value)};
    while (held.size() < 20) held.push_back(host.cache->Lookup("key"));
    host.cache->Erase("key");
    while (!held.empty()) {
      ASSERT_EQ(value.deletions, 0);
      host.cache->Release(newest_first ? held.back() : held.front());
      newest_first ? held.pop_back() : held.pop_front();
    }
    EXPECT_EQ(value.deletions, 1);
  }
}

TYPED_TEST(EitherHost, EvictionKeepsToTheCapacityAndSparesWhatIsHeld) {
  std::deque<tracked> values = numbered_values(1'000);
  tracked kept{"kept"};
  const TypeParam host(1'600);
  auto* const held = host.insert(kept, 10);
  for (tracked& each : values) host.cache->Release(host.insert(each, 10));
  EXPECT_EQ(host.usage(), 1'600U);
  for (const tracked& each : values) {
    EXPECT_EQ(each.deletions, cached_value(host, each.key) == nullptr ? 1 : 0);
  }
  host.evict_all();
  EXPECT_EQ(host.usage(), 10U);
  EXPECT_EQ(cached_value(host, "kept"), &kept);
  host.cache->Release(held);
  EXPECT_EQ(kept.deletions, 0);
}

TYPED_TEST(EitherHost, HandlesWorkBeyondTheCapacityAndCountInTheUsage) {
  std::deque<tracked> values = numbered_values(100);
  const TypeParam host(16);
  std::vector<typename TypeParam::handle> held;
  held.reserve(values.size());
  for (tracked& each : values) held.push_back(host.insert(each));
  EXPECT_EQ(host.usage(), 100U);
  for (std::size_t at = 0; at < values.size(); ++at) {
    EXPECT_EQ(host.cache->Value(held[at]), &values[at]);
    EXPECT_EQ(values[at].deletions, 0);
    host.cache->Release(held[at]);
  }
  host.evict_all();
  EXPECT_EQ(host.usage(), 0U);
  for (const tracked& each : values) EXPECT_EQ(each.deletions, 1);
}

TYPED_TEST(EitherHost, WithNoCapacityAValueLastsJustAsLongAsItsHandle) {
  tracked value{"key"};
  const TypeParam host(0);
  auto* const held = host.insert(value);
  EXPECT_EQ(host.cache->Value(held), &value);
  EXPECT_EQ(value.deletions, 0);
  host.cache->Release(held);
  EXPECT_EQ(value.deletions, 1);
  EXPECT_EQ(cached_value(host, "key"), nullptr);
}

TYPED_TEST(EitherHost, IdsDiffer) {
  const TypeParam host(1);
  const std::set<std::uint64_t> ids{host.cache->NewId(), host.cache->NewId(), 0};
  EXPECT_EQ(ids.size(), 3U);
}

template <class Host>
class RocksdbHost : public ::testing::Test {};
using rocksdb_hosts = ::testing::Types<ours_for_rocksdb, exact_for_rocksdb, rocksdbs_own>;
TYPED_TEST_SUITE(RocksdbHost, rocksdb_hosts, );

TYPED_TEST(RocksdbHost, OnlyTheLastReferenceErases) {
  tracked value{"key"};
  const TypeParam host(10);
  auto* const first = host.insert(value);
  auto* const second = host.cache->Lookup("key");
  EXPECT_TRUE(host.cache->Ref(second));
  EXPECT_FALSE(host.cache->Release(first, true));
  EXPECT_FALSE(host.cache->Release(second, true));
  EXPECT_EQ(cached_value(host, "key"), &value);
  EXPECT_TRUE(host.cache->Release(second, true));
  EXPECT_EQ(value.deletions, 1);
  EXPECT_EQ(host.usage(), 0U);
}

TYPED_TEST(RocksdbHost, AStrictLimitRefusesAndLeavesTheValueToTheCaller) {
  std::deque<tracked> values = numbered_values(3);
  const TypeParam host(10);
  host.cache->SetStrictCapacityLimit(true);
  EXPECT_TRUE(host.cache->HasStrictCapacityLimit());
  auto* const held = host.insert(values[0], 8);
  auto* refused = held;
  EXPECT_TRUE(host.offer(values[1], 3, &refused).IsMemoryLimit());
  EXPECT_EQ(refused, nullptr);
  EXPECT_EQ(values[1].deletions, 0);
  EXPECT_TRUE(host.offer(values[2], 3, nullptr).ok()) << "as if it were evicted at once";
  EXPECT_EQ(values[2].deletions, 1);
  EXPECT_EQ(host.usage(), 8U);
  host.cache->Release(held);
  host.cache->Release(host.insert(values[1], 3));
  EXPECT_EQ(values[0].deletions, 1);
}

TYPED_TEST(RocksdbHost, PinnedUsageCountsEachHeldValueOnce) {
  std::deque<tracked> values = numbered_values(40);
  const TypeParam host(1'000);
  std::vector<typename TypeParam::handle> held;
  for (tracked& each : values) ASSERT_TRUE(host.offer(each, 10, nullptr).ok());
  EXPECT_EQ(host.cache->GetPinnedUsage(), 0U);
  while (held.size() < 60) held.push_back(host.cache->Lookup(std::to_string(held.size() / 2)));
  EXPECT_EQ(host.cache->GetPinnedUsage(), 300U);
  EXPECT_EQ(host.cache->GetCharge(held[0]), 10U);
  EXPECT_EQ(host.cache->GetUsage(held[0]), 10U);
  EXPECT_EQ(host.disposal_of(held[0]), TypeParam::disposal);

  host.cache->SetCapacity(100);
  EXPECT_EQ(host.cache->GetCapacity(), 100U);
  EXPECT_EQ(host.usage(), 300U);
  for (auto* const each : held) host.cache->Release(each);
  EXPECT_EQ(host.cache->GetPinnedUsage(), 0U);
  EXPECT_EQ(host.usage(), 100U);
}

TYPED_TEST(RocksdbHost, AReservationThatFoundNoRoomTakesItOnceThereIsSome) {
  std::deque<tracked> values = numbered_values(200);
  tracked reserved{"reserved"};
  const TypeParam host(10);
  auto* const held = host.insert(reserved, 60);
  host.cache->SetCapacity(100);
  for (tracked& each : std::views::take(values, 100))
    ASSERT_TRUE(host.offer(each, 1, nullptr).ok());
  EXPECT_EQ(host.usage(), 100U);
  EXPECT_TRUE(host.cache->Release(held, true));
  for (tracked& each : std::views::drop(values, 100))
    ASSERT_TRUE(host.offer(each, 1, nullptr).ok());
  EXPECT_EQ(host.usage(), 100U);
}

TYPED_TEST(RocksdbHost, AWalkMeetsEachEntry) {
  std::deque<tracked> values = numbered_values(50);
  const TypeParam host(1'000);
  for (tracked& each : values) ASSERT_TRUE(host.offer(each, 3, nullptr).ok());
  std::size_t total = 0;
  host.cache->ApplyToAllEntries(
      [&](const rocksdb::Slice& key, void* value, std::size_t charge, auto disposal) {
        EXPECT_EQ(static_cast<tracked*>(value)->key, key.ToString());
        EXPECT_EQ(disposal, TypeParam::disposal);
        total += charge;
      },
      {});
  EXPECT_EQ(total, 150U);
}

#if ROCKSDB_MAJOR > 7
TYPED_TEST(RocksdbHost, AStandaloneEntryTakesRoomAndIsNeverFound) {
  std::deque<tracked> values = numbered_values(3);
  const TypeParam host(10);
  host.cache->SetStrictCapacityLimit(true);
  const auto reserve = [&](tracked& value, bool allow_uncharged) {
    return host.cache->CreateStandalone("key", &value, TypeParam::disposal, 8, allow_uncharged);
  };
  ASSERT_TRUE(host.offer(values[0], 8, nullptr).ok());
  auto* const held = reserve(values[1], false);
  EXPECT_EQ(values[0].deletions, 1);
  EXPECT_EQ(cached_value(host, "key"), nullptr);
  EXPECT_EQ(reserve(values[2], false), nullptr);
  auto* const uncharged = reserve(values[2], true);
  EXPECT_EQ(host.cache->GetCharge(uncharged), 0U);
  host.cache->Release(held);
  host.cache->Release(uncharged);
  for (const tracked& each : values) EXPECT_EQ(each.deletions, 1);
  EXPECT_EQ(host.usage(), 0U);
}
#endif

template <class Adapter>
std::size_t capacity_after_a_shortage() {
  Adapter unused(600);
  const memory_governor governor(unused, {.poll_interval = {}, .memory = [] {
                                            return memory_reading{.total = 1'000, .available = 90};
                                          }});
  return unused.capacity();
}

TEST(Adapters, AGovernorTakesAllUnusedCapacityAtOnce) {
  EXPECT_EQ(capacity_after_a_shortage<leveldb_cache<>>(), 0U);
  EXPECT_EQ(capacity_after_a_shortage<rocksdb_cache<>>(), 0U);
}

TEST(Adapters, StatisticsCountAHeldValueThatFoundNoRoom) {
  leveldb_cache<> blocks(10);
  auto* const held = blocks.Insert("large", nullptr, 60, [](const leveldb::Slice&, void*) {});
  EXPECT_EQ(blocks.stats().weight, 60U);
  EXPECT_EQ(blocks.stats().capacity, 10U);
  blocks.Release(held);
  EXPECT_EQ(blocks.stats().weight, 0U);
}

TEST(RocksdbCache, BlocksOfHigherPriorityHitMoreOftenForTheSameUse) {
  using enum rocksdb::Cache::Priority;
  constexpr std::array levels{HIGH, LOW, BOTTOM};
  std::vector<tracked> values(900);
  for (std::size_t at = 0; at < values.size(); ++at) values[at].key = std::to_string(at);
  const ours_for_rocksdb host(400);
  std::array<int, levels.size()> hits{};
  dice random(1);
  for (int step = 0; step < 60'000; ++step) {
    const std::size_t at = random.below(values.size());
    if (cached_value(host, values[at].key) != nullptr) {
      ++hits.at(at % levels.size());
    } else {
      ASSERT_TRUE(host.offer(values[at], 1, nullptr, levels.at(at % levels.size())).ok());
    }
  }
  EXPECT_GT(hits[0], 2 * hits[1]);
  EXPECT_GT(hits[1], hits[2]);
}

/// A value that was replaced at once has still been seen by others, and must not count as refused.
TEST(RocksdbCache, UnderRacesEachValueIsDeletedOnceOrRefusedAndNeverWhileHeld) {
  std::deque<tracked> values(40'000);
  {
    const ours_for_rocksdb host(8);
    host.cache->SetStrictCapacityLimit(true);
    on_threads(4, [&](int thread) {
      dice random(thread);
      for (auto at = static_cast<std::size_t>(thread); at < values.size(); at += 4) {
        tracked& mine = values[at];
        mine.key = std::to_string(random.below(4));
        rocksdb_host::handle held = nullptr;
        if (!host.offer(mine, 3, &held).ok()) ++mine.deletions;
        auto* const found = host.cache->Lookup(std::to_string(random.below(4)));
        if (random.below(8) == 0) host.cache->Erase(mine.key);
        for (auto* const each : {held, found}) {
          if (each == nullptr) continue;
          EXPECT_EQ(static_cast<tracked*>(host.cache->Value(each))->deletions, 0);
          host.cache->Release(each, random.below(4) == 0);
        }
      }
    });
    EXPECT_EQ(host.cache->GetPinnedUsage(), 0U);
    EXPECT_LE(host.usage(), 8U);
    EXPECT_EQ(host.usage(), 3 * host.cache->GetOccupancyCount());
  }
  for (const tracked& each : values) ASSERT_EQ(each.deletions, 1);
}

}  // namespace
}  // namespace arcline::test
