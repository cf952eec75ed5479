#include <array>
#include <chrono>
#include <condition_variable>
#include <cstddef>
#include <cstdint>
#include <ios>
#include <mutex>
#include <shared_mutex>
#include <sstream>
#include <stdexcept>
#include <string>
#include <thread>

#include <utility>
#include <vector>

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <arcline/lockstat.hpp>

#include "builds/other_library.hpp"
#include "lockstat/rows.hpp"
#include "support/threads.hpp"

namespace arcline::test {
namespace {

using lockstat::row;
using std::chrono::nanoseconds;
using ::testing::HasSubstr;

static_assert(site_aware_lock<cache_aligned<profiled<spinlock>>>);

void deposit(profiled<std::mutex>& account) { const lockstat::guard lock(account); }

void withdraw(profiled<std::mutex>& account) {
  account.lock();
  account.unlock();
}

TEST_F(Lockstat, EachCallSiteHasARowThatOutlivesTheLockAndItsName) {
  {
    profiled<std::mutex> account(std::string("the lock of an account, ") + "at some length");
    deposit(account);
    deposit(account);
    withdraw(account);
  }
  const std::vector<row> rows = lockstat::snapshot();
  ASSERT_EQ(rows.size(), 2);
  EXPECT_EQ(rows[0].lock, "the lock of an account, at some length");
  EXPECT_EQ(rows[0].caller, "test::deposit");
  EXPECT_THAT(rows[0].file, HasSubstr("lockstat_test.cpp"));
  EXPECT_EQ(rows[0].acquisitions, 2);
  EXPECT_EQ(rows[0].hold.count(), 2);
  EXPECT_EQ(rows[0].contended + rows[0].wait.count(), 0);
  EXPECT_EQ(rows[1].caller, "test::withdraw");

  lockstat::reset();
  EXPECT_TRUE(lockstat::snapshot().empty());
}

TEST_F(Lockstat, UnderAStandardGuardOnlyTheLockIsNamed) {
  profiled<std::mutex> lock("plain");
  profiled<std::mutex> other("other");
  cache_aligned<profiled<std::mutex>> unnamed;
  {
    const std::lock_guard held(lock);
  }
  {
    const std::unique_lock held(lock);
  }
  {
    const std::scoped_lock held(lock, other);
  }
  {
    const std::lock_guard held(unnamed);
  }
  const std::vector<row> rows = lockstat::snapshot();
  ASSERT_EQ(rows.size(), 3);
  for (const row& each : rows) EXPECT_EQ(each.caller + each.file, "");
  EXPECT_EQ(total("plain"), 3);
  EXPECT_EQ(total("unnamed"), 1);
}

TEST_F(Lockstat, AWaitIsChargedToTheWaiterAndComesFirst) {
  profiled<std::mutex> account("account");
  for (int each = 0; each < 5; ++each) deposit(account);
  account.lock();
  std::jthread waiter([&] {
    EXPECT_FALSE(account.try_lock());
    withdraw(account);
  });
  yield_until([] { return total("account", &row::contended) == 1; });
  account.unlock();
  waiter.join();

  const row worst = lockstat::snapshot().at(0);
  EXPECT_EQ(worst.caller, "test::withdraw");
  EXPECT_EQ(worst.acquisitions, 1);
  EXPECT_EQ(worst.wait.count(), 1);
  EXPECT_EQ(total("account"), 7);
  EXPECT_EQ(total("account", &row::failed_tries), 1);
}

TEST_F(Lockstat, CountsAreExactWhileSnapshotsAreTaken) {
  profiled<spinlock> lock("busy");
  int guarded = 0;
  on_threads(4, [&](int thread) {
    for (int each = 0; each < 5'000; ++each) {
      if (thread == 0 && each % 100 == 0) static_cast<void>(lockstat::snapshot());
      const lockstat::guard held(lock);
      ++guarded;
    }
  });
  const row all = rows_of("busy").at(0);
  EXPECT_EQ(guarded, 20'000);
  EXPECT_EQ(all.acquisitions, 20'000);
  EXPECT_EQ(all.hold.count(), 20'000);
  EXPECT_EQ(all.wait.count(), all.contended);
}

TEST_F(Lockstat, ThreadsThatEndPassOnTheirLedgersAndAreCountedToTheLast) {
  static constinit profiled<std::mutex> account("account");
  struct last_words {
    ~last_words() { withdraw(account); }
  };
  const auto tallies_after = [](int threads) {
    for (int each = 0; each < threads; ++each) {
      on_threads(1, [](int /*thread*/) {
        thread_local const last_words words;  // Destroyed after the profiler's own.
        deposit(account);
      });
    }
    int tallies = 0;
    detail::the_lock_registry().for_each([&](const detail::site_tally& /*each*/) { ++tallies; });
    return tallies;
  };
  const int first = tallies_after(1);
  EXPECT_EQ(tallies_after(49), first);
  EXPECT_EQ(row_at("account", "deposit").acquisitions, 50);
  EXPECT_EQ(row_at("account", "withdraw").hold.count(), 50);
}

TEST_F(Lockstat, SharedRecursiveAndWaitedOnLocksWork) {
  profiled<std::shared_mutex> readers("readers");
  {
    const std::shared_lock one(readers);
    on_threads(1,
               [&](int /*thread*/) { EXPECT_TRUE(std::shared_lock(readers, std::try_to_lock)); });
  }
  profiled<std::recursive_mutex> nested("nested");
  {
    const std::lock_guard outer(nested);
    const std::lock_guard inner(nested);
  }
  profiled<std::mutex> waited("waited");
  {
    std::unique_lock held(waited);
    std::condition_variable_any().wait_for(
        held, nanoseconds(1));  // NOLINT(*-spuriously-wake-up-functions, cert-con*)
  }
  for (const char* const name : {"readers", "nested", "waited"}) {
    EXPECT_EQ(rows_of(name).at(0).hold.count(), 2) << name;
  }
}

TEST_F(Lockstat, SharedAndExclusiveUseHaveARowEach) {
  profiled<std::shared_mutex> table("table");
  {
    const std::shared_lock reading(table);
  }
  {
    const std::unique_lock writing(table);
  }
  const std::vector<row> rows = lockstat::snapshot(lockstat::sublists::one_by_one);
  ASSERT_EQ(rows.size(), 2);
  EXPECT_NE(rows[0].shared, rows[1].shared);
  EXPECT_EQ(rows[0].sublist, std::nullopt);
}

TEST_F(Lockstat, ATimedWaitThatRunsOutIsAFailedTry) {
  profiled<std::timed_mutex> slow("slow");
  const auto now = std::chrono::system_clock::now();
  ASSERT_TRUE(slow.try_lock_for(nanoseconds(1)));
  on_threads(1, [&](int /*thread*/) { EXPECT_FALSE(slow.try_lock_until(now)); });
  slow.unlock();
  std::ostringstream out;
  lockstat::report(out);
  EXPECT_THAT(out.str(),
              HasSubstr("1 of 1 acquisitions were contended, and waited 0 us. Failed tries: 1."));
}

TEST_F(Lockstat, TooLongALabelIsRefused) {
  const profiled<spinlock> longest(std::string(63, 'x'));
  EXPECT_THROW(profiled<spinlock>(std::string(64, 'x')), std::invalid_argument);
}

TEST_F(Lockstat, HoldsPastTheLimitAreCountedButTheOldestAreNotTimed) {
  std::array<profiled<spinlock>, 40> locks;
  for (auto& each : locks) each.lock();
  for (auto& each : locks) each.unlock();
  EXPECT_EQ(total("unnamed"), 40);
  EXPECT_EQ(rows_of("unnamed").at(0).hold.count(), 32);
}

TEST_F(Lockstat, ALibraryWithHiddenSymbolsSharesTheRegistry) {
  profiled<std::mutex> lock("shared");
  lock_elsewhere(lock);
  lock.unlock();
  EXPECT_EQ(row_at("shared", "lock_elsewhere").hold.count(), 1);
}

row waited_for(std::string lock, std::string caller, std::uint64_t count, std::int64_t each) {
  row made{.lock = std::move(lock), .caller = std::move(caller), .file = "src/bank.cpp", .line = 7};
  made.acquisitions = 100;
  made.contended = made.wait.buckets[8] = count;
  made.wait.total = nanoseconds(each) * static_cast<std::int64_t>(count);
  return made;
}

std::string printed(const std::vector<row>& rows, const lockstat::report_options& options = {}) {
  std::ostringstream out;
  out << std::hex;
  lockstat::report(out, options, rows);
  return out.str();
}

TEST(LockstatReport, ItIsTheIllumosTable) {
  const std::vector<row> rows{waited_for("ledger", "bank::post", 75, 200),
                              waited_for("log", "", 25, 160), waited_for("calm", "", 0, 0)};
  EXPECT_EQ(printed(rows),
            "100 of 300 acquisitions were contended, and waited 19 us.\n\n"
            "Ranked by contended acquisitions: 100 in all.\n"
            "     Count indv cuml       nsec Lock   Caller\n"
            "        75  75%  75%        200 ledger bank::post (bank.cpp:7)\n"
            "        25  25% 100%        160 log    -\n");
  EXPECT_THAT(printed(rows, {.histograms = true, .max_rows = 1}),
              ::testing::EndsWith("       256 |" + std::string(30, '@') + " 75\n\nand 1 more\n"));
  EXPECT_EQ(printed({}), "0 of 0 acquisitions were contended, and waited 0 us.\n");
}

TEST(LockstatReport, ByWaitOneLongWaitComesFirst) {
  const std::vector<row> rows{waited_for("often", "", 75, 200), waited_for("long", "", 1, 90'000)};
  EXPECT_THAT(printed(rows, {.by = lockstat::measure::wait, .max_rows = 1}),
              HasSubstr("Ranked by time spent waiting: 105 us in all.\n"
                        "  Total us indv cuml      Count       nsec Lock Caller\n"
                        "        90  86%  86%          1      90000 long -\n"));
}

TEST(LockstatReport, ByHoldItHasUncontendedLocksToo) {
  std::vector<row> rows{waited_for("ledger", "", 75, 200), waited_for("calm", "", 0, 0)};
  rows[1].hold.buckets[10] = 100;
  rows[1].hold.total = nanoseconds(90'000);
  EXPECT_THAT(printed(rows, {.by = lockstat::measure::hold}),
              HasSubstr("Caller\n        90 100% 100%        100        900 calm   -\n"));
}

TEST(LockstatReport, FoldedStacksSumAFunctionsSitesAndKeepNamesAsText) {
  const std::vector<row> rows{waited_for("a;b\n\x1b", "post", 2, 100),
                              waited_for("a;b\n\x1b", "post", 1, 50), waited_for("log", "", 1, 9)};
  std::ostringstream out;
  lockstat::write_folded(out, lockstat::measure::wait, rows);
  EXPECT_EQ(out.str(), "a?b??;post 250\nlog 9\n");
  EXPECT_THAT(printed(rows), HasSubstr("a?b?? post"));
}

TEST(FunctionName, OnlyTheQualifiedNameIsLeft) {
  const std::vector<std::pair<const char*, const char*>> cases{
      {"int main()", "main"},
      {"", ""},
      {"void arcline::detail::a<P>::on_pin(node&) [with P = b<c, d>; node = e::f]", "a::on_pin"},
      {"const std::map<int, int> &bank::all() const [T = x::y]", "bank::all"},
      {"static char* {anonymous}::name(void (*)(int))", "name"},
      {"void a::(anonymous namespace)::f(int)", "a::f"},
      {"decltype(auto) a::f() &&", "a::f"},
      {"bank::~bank()", "bank::~bank"},
      {"bool bank::operator<(const bank&) const", "bank::operator<"},
      {"void task::operator()(int)", "task::operator()"},
      {"bank::operator bool() const", "bank::operator bool"},
      {"void a::operators(int)", "a::operators"},
      {"a::f(int) const::<lambda(auto:1)> [with auto:1 = int]", "a::f::lambda"},
      {"auto a::f(int)::(anonymous class)::operator()() const", "a::f::lambda"},
      {"a::f(int)::{lambda(int)#2}::operator()(int) const", "a::f::lambda"}};
  for (const auto& [signature, name] : cases) {
    EXPECT_EQ(detail::short_function_name(signature), name) << signature;
  }
}

}  // namespace
}  // namespace arcline::test
