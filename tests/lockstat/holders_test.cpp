// The guards that name a caller, and the waits that are charged to a lock's holder.

#include <algorithm>
#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <mutex>
#include <shared_mutex>
#include <sstream>
#include <system_error>
#include <thread>
#include <utility>

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <arcline/lockstat.hpp>

#include "lockstat/rows.hpp"
#include "support/threads.hpp"

namespace arcline::test {
namespace {

using namespace std::chrono_literals;
using table_lock = profiled<std::shared_timed_mutex>;

template <template <class> class Guard>
void take_in_every_way(table_lock& table) {
  const auto soon = std::chrono::system_clock::now() + 1h;
  EXPECT_TRUE(Guard<table_lock>(table));
  EXPECT_TRUE(Guard<table_lock>(table, std::try_to_lock));
  EXPECT_TRUE(Guard<table_lock>(table, 1h));
  EXPECT_TRUE(Guard<table_lock>(table, soon));
  Guard<table_lock> later(table, std::defer_lock);
  EXPECT_FALSE(later);
  Guard<table_lock> moved;
  moved = std::move(later);
  moved.lock();
  EXPECT_THROW(moved.lock(), std::system_error);
  EXPECT_TRUE(Guard<table_lock>(*moved.release(), std::adopt_lock));
}

TEST_F(Lockstat, TheGuardsNameTheFunctionThatMadeThemHoweverTheyLock) {
  table_lock table("table");
  take_in_every_way<lockstat::unique_lock>(table);
  take_in_every_way<lockstat::shared_lock>(table);
  int shared = 0;
  for (const lockstat::row& each : rows_of("table")) {
    EXPECT_EQ(each.caller, "test::take_in_every_way");
    EXPECT_EQ(each.hold.count(), 1);
    shared += each.shared ? 1 : 0;
  }
  EXPECT_EQ(total("table"), 10);
  EXPECT_EQ(shared, 5);

  const std::lock_guard unnamed(table);
  EXPECT_EQ(std::ranges::count(rows_of("table"), "", &lockstat::row::caller), 1);
}

TEST_F(Lockstat, OnALockThatIsNotProfiledTheyAreTheStandardsOwn) {
  std::mutex plain;
  std::shared_mutex table;
  const lockstat::shared_lock reading(table);
  lockstat::unique_lock held(plain);
  EXPECT_FALSE(std::condition_variable().wait_for(held, 1ns, [] { return false; }));
  EXPECT_TRUE(held.owns_lock() && reading.owns_lock());
  EXPECT_TRUE(lockstat::snapshot().empty());
}

class LockHolders : public Lockstat {
 protected:
  static constexpr auto nap = 20ms;

  /// It wakes from a condition variable, and sleeps with the lock held while another waits.
  void sleep_while_holding() {
    lockstat::unique_lock held(orders_);
    changed_.wait_for(held, 1ns, [] { return false; });
    const std::jthread waiter([&] { serve(); });
    yield_until([] { return total("orders", &lockstat::row::contended) == 1; });
    std::this_thread::sleep_for(nap);
    held.unlock();
  }

  void serve() { const lockstat::unique_lock held(orders_); }

 private:
  profiled<std::mutex> orders_{"orders"};
  std::condition_variable_any changed_;
};

TEST_F(LockHolders, OneThatSleepsIsChargedWithTheWaitsAndComesFirst) {
  for (int order = 0; order < 10'000; ++order) serve();
  sleep_while_holding();

  const lockstat::row sleeper = row_at("orders", "sleep_while_holding");
  EXPECT_GE(sleeper.acquisitions, 2) << "the condition variable's is its own";
  EXPECT_EQ(sleeper.contended, 0);
  EXPECT_EQ(sleeper.caused_wait.count(), 1);
  EXPECT_GE(sleeper.caused_wait.total, nap);
  EXPECT_LE(sleeper.caused_wait.total, row_at("orders", "serve").wait.total);
  EXPECT_EQ(row_at("orders", "serve").caused_wait.count(), 0);

  std::ostringstream out;
  lockstat::report(out, {.by = lockstat::measure::holder, .max_rows = 1});
  EXPECT_THAT(out.str(),
              ::testing::ContainsRegex("Ranked by time that others waited for the holder: "
                                       "[0-9]+ us in all.*sleep_while_holding"));
}

TEST_F(Lockstat, AWaitThatRunsOutIsChargedOnlyToTheHoldThatItMet) {
  table_lock table("table");
  {
    const lockstat::shared_lock reading(table);
    on_threads(1, [&](int /*thread*/) { EXPECT_FALSE(lockstat::unique_lock(table, 1ms)); });
  }
  EXPECT_TRUE(lockstat::unique_lock(table));
  for (const lockstat::row& each : rows_of("table")) {
    EXPECT_EQ(each.caused_wait.count(), each.shared ? 1 : 0);
  }
}

TEST(WaitMeter, EachHoldIsChargedWithThePartsOfTheWaitsThatFellInIt) {
  // The sums wrap on the way.
  const auto at = [](std::int64_t time) {
    return detail::wait_meter::time_point(
        std::chrono::nanoseconds((std::int64_t{1} << 48U) - 150 + time));
  };
  detail::wait_meter meter;
  const std::uint64_t first = meter.read(at(0));
  meter.begin_wait(at(10));
  meter.begin_wait(at(30));
  EXPECT_EQ(meter.since(first, at(100)), 160ns);
  meter.end_wait(at(110));
  const std::uint64_t second = meter.read(at(110));
  EXPECT_EQ(meter.since(second, at(200)), 90ns);
  meter.end_wait(at(205));
  const std::uint64_t third = meter.read(at(205));
  EXPECT_EQ(meter.since(third, at(900)), 0ns);
  meter.begin_wait(at(1'000));
  EXPECT_EQ(meter.since(third, at(990)), 0ns);
}

}  // namespace
}  // namespace arcline::test
