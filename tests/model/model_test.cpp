// Times here are the model's own, and the same on every machine.

#include "model/model.hpp"

#include <cstddef>
#include <stdexcept>

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "model/workloads.hpp"

namespace arcline::test {
namespace {

using model::prediction;
using ::testing::HasSubstr;
using ::testing::ThrowsMessage;

prediction run(const model::set_up& make, std::size_t cpus) {
  return model::run(make, {.cpus = cpus, .operations = 500});
}

TEST(Model, ItFindsPlantedFalseSharingAndNamesIt) {
  const prediction packed = run(modelled::packed_counters, 16);
  EXPECT_GT(packed.transfers, 0);
  EXPECT_EQ(packed.false_transfers, packed.transfers);
  ASSERT_EQ(packed.hottest.size(), 1);
  const model::hot_lines& hot = packed.hottest[0];
  EXPECT_TRUE(hot.is_false());
  EXPECT_EQ(hot.object, "counters");
  EXPECT_EQ(hot.lines, 2);
  ASSERT_EQ(hot.users.size(), 8);
  EXPECT_THAT(hot.users[0].function, HasSubstr("workloads.cpp:"));
  EXPECT_EQ(hot.users[0].last_byte, hot.users[0].first_byte + 7);
}

TEST(Model, ItCallsPlantedTrueSharingTrue) {
  const prediction shared = run(modelled::one_counter, 4);
  EXPECT_GT(shared.transfers, 0);
  EXPECT_EQ(shared.false_transfers, 0);
  ASSERT_EQ(shared.hottest.size(), 1);
  EXPECT_FALSE(shared.hottest[0].is_false());
  EXPECT_THAT(shared.hottest[0].object, HasSubstr("global_counter"));
}

TEST(Model, OncePaddedNothingMovesAndItScales) {
  const prediction all = run(modelled::padded_counters, 64);
  EXPECT_EQ(all.transfers, 0);
  EXPECT_TRUE(all.hottest.empty());
  EXPECT_NEAR(
      all.operations_per_second() / run(modelled::padded_counters, 1).operations_per_second(), 64,
      0.5);
}

TEST(Model, ACopyThatOnlyReadsItsHalfOfALineSharesItFalsely) {
  const prediction halves = run(modelled::copied_halves, 2);
  EXPECT_GT(halves.transfers, 0);
  EXPECT_EQ(halves.false_transfers, halves.transfers);
  EXPECT_EQ(halves.hottest.at(0).object, "the workload");
}

TEST(Model, TransfersOfOneLineTakeTurns) {
  const prediction shared = run(modelled::one_counter, 32);
  EXPECT_NEAR(shared.nanoseconds / static_cast<double>(shared.transfers), model::costs{}.transfer,
              1);
}

TEST(Model, ItTellsTheLibrarysPackedSublistsFromPaddedOnes) {
  const prediction packed = run(modelled::packed_sublists, 2);
  const prediction padded = run(modelled::padded_sublists, 2);
  EXPECT_TRUE(packed.hottest.at(0).is_false());
  EXPECT_EQ(padded.transfers, 0);
  EXPECT_GT(padded.operations_per_second(), 2 * packed.operations_per_second());
  EXPECT_EQ(run(modelled::default_pool, 64).transfers, 0);
}

TEST(Model, ARunRepeatsExactly) {
  const prediction first = run(modelled::hashed_pool, 8);
  const prediction second = run(modelled::hashed_pool, 8);
  EXPECT_EQ(first.nanoseconds, second.nanoseconds);
  EXPECT_EQ(first.transfers, second.transfers);
  EXPECT_THAT(first.hottest.at(0).object, HasSubstr("allocated in multilist::multilist"));
}

TEST(Model, LocksExcludeAndWaitersWake) {
  for (const model::set_up& make : modelled::exclusive_locks())
    EXPECT_GT(run(make, 5).transfers, 0);
  const prediction turns = run(modelled::strict_turns, 3);
  EXPECT_GT(turns.nanoseconds / static_cast<double>(turns.operations), model::costs{}.wake / 3);
}

TEST(Model, EachCpuIsAThreadOfItsOwn) { EXPECT_EQ(run(modelled::own_identities, 64).transfers, 0); }

TEST(Model, ATimedWaitEndsOnTheModelsClock) {
  EXPECT_NEAR(run(modelled::millisecond_waits, 2).operations_per_second(), 2'000, 10);
}

TEST(Model, WhatItCannotRunIsRefusedWithTheReason) {
  const auto fails = [](const model::set_up& make, std::size_t cpus, const char* reason) {
    EXPECT_THAT([&] { run(make, cpus); }, ThrowsMessage<std::exception>(HasSubstr(reason)));
  };
  fails(modelled::one_counter, 65, "cpus is 65, but the limit is 64");
  fails(modelled::sleeps_for_ever, 2, "every CPU is waiting");
  fails(modelled::spins_for_ever, 1, "no operation has finished");
  fails(modelled::starts_a_thread, 2, "cannot start more");
  fails(modelled::shares_a_thread_local, 2, "thread_local");
  fails(modelled::takes_a_posix_spinlock, 2, "no stand-in for pthread_spin_lock");
  fails(modelled::throws_on_cpu_1, 2, "CPU 1");
  EXPECT_THROW(model::run(modelled::one_counter, {.cost = {.transfer = -1}}),
               std::invalid_argument);
  EXPECT_EQ(run(modelled::padded_counters, 2).transfers, 0);
}

}  // namespace
}  // namespace arcline::test
