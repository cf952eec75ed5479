#include <chrono>
#include <cstdint>
#include <optional>
#include <stdexcept>
#include <string>

#include <gtest/gtest.h>

#include "hybrid_cache/support.hpp"

namespace arcline::test {
namespace {

using namespace std::chrono_literals;

class HybridExpiry : public ::testing::Test {
 protected:
  HybridExpiry() {
    options.clock = [this] { return steady; };
    options.wall_clock = [this] { return wall; };
  }

  void pass(std::chrono::seconds time) {
    steady += time;
    wall += time;
  }

  /// The steady clock starts again, as after a reboot.
  modelled_hybrid& reopen() {
    hybrid_.reset();
    steady = {};
    return hybrid_.emplace(options, disk);
  }

  std::chrono::steady_clock::time_point steady;
  std::chrono::system_clock::time_point wall{480'000h};
  hybrid_options options = by_hand();
  recording_disk disk;

 private:
  std::optional<modelled_hybrid> hybrid_;
};

TEST_F(HybridExpiry, ADeadlineDoesNotStartAgainOnAReadOfL2OrARestart) {
  options.expire_after_write = 100s;
  modelled_hybrid& first = reopen();
  first.put(1, "usual");
  first.put(2, "short", 30s);
  first.put(3, "for ever", std::chrono::hours::max());
  first.put(4, "never kept", 0s);
  pass(20s);
  EXPECT_FALSE(first.flush());
  EXPECT_EQ(first.stats().l2_entries, 3U);
  EXPECT_EQ(first.get(1).expires_in(), 80s);

  pass(20s);
  modelled_hybrid& second = reopen();
  EXPECT_EQ(second.get(1).expires_in(), 60s);
  EXPECT_FALSE(second.get(2));
  pass(60s);
  EXPECT_FALSE(second.get(1));
  EXPECT_EQ(*second.get_or_load(1, [](std::uint64_t /*key*/) { return "new"; }), "new");
  EXPECT_EQ(text_in(reopen(), 1), "new");
  EXPECT_EQ(reopen().get(3).expires_in(), std::chrono::nanoseconds::max());
}

TEST_F(HybridExpiry, AValueThatExpiresInTheQueueOrOnL2IsLoadedAgain) {
  options.capacity = 16 * kib;
  options.lifetime = [](std::uint64_t /*key*/, const std::string& /*value*/) { return 10s; };
  options.wall_clock = nullptr;  // It then follows the clock.
  modelled_hybrid& hybrid = reopen();
  put_all(hybrid, 0, 100);
  EXPECT_FALSE(hybrid.sync());
  for (std::uint64_t key = 100; key < 200; ++key) hybrid.put(key, value_of(key));
  pass(9s);
  EXPECT_EQ(count_served(hybrid, 0, 200), 200U);
  pass(1s);
  for (std::uint64_t key = 0; key < 200; ++key) {
    ASSERT_EQ(*hybrid.get_or_load(key, [](std::uint64_t /*key*/) { return "new"; }), "new");
  }
}

TEST_F(HybridExpiry, ReadsInRamMoveTheDeadlineOnL2ButNotPastTheWrites) {
  options.expire_after_access = 10s;
  options.expire_after_write = 30s;
  modelled_hybrid& first = reopen();
  put_all(first, 0, 3);
  EXPECT_FALSE(first.sync());
  pass(8s);
  EXPECT_EQ(count_served(first, 0, 2), 2U);
  pass(8s);

  modelled_hybrid& second = reopen();
  EXPECT_EQ(count_served(second, 0, 3), 2U);
  pass(8s);
  EXPECT_TRUE(second.get(0));
  EXPECT_FALSE(second.flush());
  pass(5s);
  EXPECT_EQ(second.get(0).expires_in(), 1s);
  EXPECT_FALSE(second.get(1));
}

TEST_F(HybridExpiry, APutWithALifetimeThatIsRefusedChangesNothing) {
  modelled_hybrid& hybrid = reopen();
  hybrid.put(1, "one");
  EXPECT_FALSE(hybrid.flush());
  EXPECT_THROW(hybrid.put(1, "two", 1s), std::invalid_argument);
  EXPECT_EQ(text_in(hybrid, 1), "one");
}

}  // namespace
}  // namespace arcline::test
