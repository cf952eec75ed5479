#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <limits>
#include <optional>
#include <stdexcept>
#include <type_traits>
#include <vector>

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <arcline/cache.hpp>
#include <arcline/memory_governor.hpp>

#include "support/dice.hpp"
#include "support/threads.hpp"

namespace arcline::test {
namespace {

using namespace std::chrono_literals;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::ThrowsMessage;

static_assert(!detail::resizable<int>);
static_assert(!std::is_convertible_v<double, memory_amount>);

/// A host of 1,000 bytes: so the reserve is 100, the dead band 50 and a step 50. The target takes
/// what it may at once, up to its demand.
struct machine {
  void set_capacity(std::size_t capacity) { history.push_back(limit = capacity); }
  [[nodiscard]] std::size_t capacity() const { return limit; }
  [[nodiscard]] std::size_t weight() const { return std::min(limit, demand); }

  [[nodiscard]] std::uint64_t available() const {
    return 1'000 - std::min<std::size_t>(1'000, others + std::max(weight(), not_yet_released));
  }

  governor_options options() {
    return {.min_capacity = 100,
            .poll_interval = 0ms,
            .memory = [this] { return std::optional(memory_reading{1'000, available()}); },
            .clock = [this] { return std::chrono::steady_clock::time_point(now); }};
  }

  void run(memory_governor& governor, std::chrono::milliseconds length,
           std::chrono::milliseconds tick = 100ms, const std::function<void()>& act = nullptr) {
    for (const auto end = now + length; now < end; governor.poll()) {
      now += tick;
      if (act) act();
    }
  }

  std::size_t limit = 600;
  std::size_t demand = 1'000;
  std::size_t others = 0;
  std::size_t not_yet_released = 0;
  std::chrono::milliseconds now{0};
  std::vector<std::size_t> history;
};

TEST(Governor, ShrinksInPacedStepsToTheMiddleOfTheDeadBand) {
  machine host;
  governor_options options = host.options();
  options.shrink_step = percent{4};
  memory_governor governor(host, options);
  host.others = 390;
  host.run(governor, 100ms, 1ms);
  EXPECT_THAT(host.history, ElementsAre(560));
  host.run(governor, 60s);
  EXPECT_THAT(host.history, ElementsAre(560, 520, 485));

  const governor_stats stats = governor.stats();
  EXPECT_EQ(stats.capacity, 485U);
  EXPECT_EQ(stats.shortages, 3U);
  ASSERT_EQ(stats.changes.size(), 3U);
  EXPECT_EQ(stats.changes[2].from, 520U);
  EXPECT_EQ(stats.changes[2].to, 485U);
  EXPECT_EQ(to_string(stats.changes[2].reason), "shortage");
  EXPECT_EQ(stats.changes[2].memory, (memory_reading{1'000, 90}));
  EXPECT_GE(stats.changes[2].time - stats.changes[1].time, 200ms);
}

TEST(Governor, GrowsOnlyOutsideTheDeadBandAndAfterAQuietPeriod) {
  machine host{.limit = 300, .others = 550, .history = {}};
  governor_options options = host.options();
  options.max_capacity = 600;
  memory_governor governor(host, options);
  host.run(governor, 60s);
  host.others = 450;
  host.run(governor, 4s);
  host.others = 560;  // A moment inside the band starts the period again.
  host.run(governor, 100ms);
  host.others = 450;
  host.run(governor, 2s);
  host.others = 0;
  host.run(governor, 2s);
  EXPECT_THAT(host.history, ElementsAre());

  host.run(governor, 2s);
  EXPECT_THAT(host.history, ElementsAre(425)) << "what the leanest moment had room for";
  host.run(governor, 60s);
  EXPECT_THAT(host.history, ElementsAre(425, 600));
  EXPECT_EQ(governor.stats().surpluses, 2U);
}

TEST(Governor, SettlesWhileMemorySwingsAroundTheReserve) {
  for (const std::size_t swing : {10U, 40U, 150U}) {
    for (const auto tick : {1ms, 100ms}) {
      machine host;
      memory_governor governor(host, host.options());
      dice random(1);
      const auto swinging = [&] { host.others = random.below(2) == 0 ? 300 - swing : 300 + swing; };
      host.run(governor, 10s, tick, swinging);
      const std::vector<std::size_t> settled = host.history;
      host.run(governor, 120s, tick, swinging);

      EXPECT_EQ(host.history, settled);
      EXPECT_LE(settled.size(), 4U);
      EXPECT_TRUE(std::ranges::is_sorted(settled, std::greater<>{}));
      host.others = 300 + swing;
      EXPECT_GE(host.available(), 100U);
      EXPECT_LE(host.available(), 150U);
    }
  }
}

TEST(Governor, DoesNotCutTwiceForMemoryThatIsOnItsWayBack) {
  machine host{.not_yet_released = 600, .history = {}};
  memory_governor governor(host, host.options());
  host.run(governor, 2s, 100ms, [&] { host.others = host.others == 320 ? 250 : 320; });
  EXPECT_THAT(host.history, ElementsAre(555));
  host.others = 350;
  host.run(governor, 2s);
  EXPECT_THAT(host.history, ElementsAre(555, 525)) << "a deeper shortage is answered";
  host.run(governor, 4s);
  EXPECT_EQ(host.history.size(), 4U) << "and so is one that lasts";
}

TEST(Governor, NorForMemoryThatComesBackSlowly) {
  machine host{.not_yet_released = 600, .history = {}};
  memory_governor governor(host, host.options());
  host.others = 390;
  host.run(governor, 120s, 100ms, [&] {
    if (host.now.count() % 1'000 == 0) host.not_yet_released -= 4;
  });
  EXPECT_THAT(host.history, ElementsAre(550, 500, 485));
}

TEST(Governor, KeepsUpWithANeighbourThatGrowsSteadily) {
  for (const std::size_t growth : {1U, 3U, 10U}) {
    machine host;
    memory_governor governor(host, host.options());
    std::uint64_t least = 1'000;
    while (host.others < 750) {
      host.run(governor, 100ms, 100ms, [&] {
        host.others += growth;
        least = std::min(least, host.available());
      });
    }
    EXPECT_GE(least, 50 - (3 * growth)) << growth;
  }
}

TEST(Governor, LosingSightOfTheLimitIsNoShortage) {
  for (const bool from_the_start : {false, true}) {
    machine host;
    bool garbled = from_the_start;
    governor_options options = host.options();
    options.memory = [&] {
      return garbled ? memory_reading{.total = 128'000, .available = 10'000, .partial = true}
                     : memory_reading{1'000, host.available()};
    };
    memory_governor governor(host, options);
    garbled = true;
    host.run(governor, 60s);
    EXPECT_THAT(host.history, ElementsAre());
  }
}

TEST(Governor, UnusedCapacityIsGivenUpFirstAndIsNotPromisedTwice) {
  machine host{.limit = 800, .demand = 300, .others = 610, .history = {}};
  memory_governor governor(host, host.options());
  EXPECT_THAT(host.history, ElementsAre(265));
  host.others = 400;
  host.run(governor, 60s);
  EXPECT_THAT(host.history, ElementsAre(265, 475));
}

TEST(Governor, StaysWithinItsBoundsAndTheLimit) {
  machine host{.limit = std::numeric_limits<std::size_t>::max(), .demand = 0, .history = {}};
  memory_governor governor(host, host.options());
  EXPECT_THAT(host.history, ElementsAre(900));
  host.others = 1'000;
  host.run(governor, 60s);
  EXPECT_THAT(host.history, ElementsAre(900, 100));
  host.limit = 5;
  governor.poll();
  EXPECT_EQ(host.limit, 100U);
  EXPECT_EQ(governor.stats().bounds, 2U);
}

TEST(Governor, AnUnreadableSourceChangesNothingAndAPartialOneOnlyShrinks) {
  machine host{.limit = 300, .history = {}};
  std::function<std::optional<memory_reading>()> source = [] { return std::nullopt; };
  governor_options options = host.options();
  options.max_capacity = 600;
  options.memory = [&] { return source(); };
  memory_governor governor(host, options);
  host.run(governor, 10s);
  source = []() -> std::optional<memory_reading> { throw std::runtime_error("source"); };
  host.run(governor, 10s);
  source = [] { return memory_reading{.total = 1'000, .available = 700, .partial = true}; };
  host.run(governor, 10s);
  EXPECT_THAT(host.history, ElementsAre());
  EXPECT_EQ(governor.stats().unreadable, 301U);

  source = [] { return memory_reading{.total = 1'000, .available = 0, .partial = true}; };
  governor.poll();
  EXPECT_THAT(host.history, ElementsAre(270));
}

TEST(Governor, DrivesAnythingWithSetCapacityAndSurvivesItsErrors) {
  struct bare {
    void set_capacity(std::size_t capacity) {
      if (broken) throw std::runtime_error("target");
      entries = capacity;
    }
    std::size_t entries = 0;
    bool broken = false;
  } target;
  machine host{.limit = 0, .history = {}};
  std::size_t told = 0;
  governor_options options = host.options();
  options.min_capacity = 0;
  options.max_capacity = 90;
  options.bytes_per_unit = 10;
  options.reserve = 80;
  options.shrink_step = 10;
  options.on_change = [&](const capacity_change& change) { told = change.to; };
  memory_governor governor(target, options);
  EXPECT_EQ(target.entries, 90U);

  host.others = 925;
  target.broken = true;
  host.run(governor, 100ms);
  EXPECT_EQ(governor.stats().poll_errors, 1U);
  EXPECT_EQ(governor.stats().capacity, 90U);
  target.broken = false;
  host.run(governor, 1h);
  EXPECT_EQ(target.entries + told, 0U);
  EXPECT_EQ(governor.stats().shortages, 90U);
  EXPECT_EQ(governor.stats().changes.size(), governor_stats::max_changes);
  EXPECT_EQ(governor.stats().changes.back().to, 0U);
}

TEST(Governor, ItsThreadShrinksAndRegrowsARealCache) {
  cache<int, int> numbers(600);
  for (int key = 0; key < 600; ++key) numbers.put(key, key);
  std::atomic<std::size_t> others = 400;
  const memory_governor governor(
      numbers, {.quiet_period = 1ms, .shrink_interval = 0ms, .poll_interval = 1ms, .memory = [&] {
                  return memory_reading{1'000, 1'000 - others - numbers.weight()};
                }});
  yield_until([&] { return numbers.size() <= 500; });
  others = 0;
  yield_until([&] { return numbers.capacity() == 600; });
  EXPECT_GE(numbers.size(), 475U);
}

TEST(Governor, BadOptionsAreNamed) {
  const auto refuses = [](const char* field, const governor_options& options,
                          std::size_t capacity = 600) {
    machine host{.limit = capacity, .history = {}};
    EXPECT_THAT([&] { memory_governor(host, options).poll(); },
                ThrowsMessage<std::invalid_argument>(HasSubstr(field)));
    EXPECT_THAT(host.history, ElementsAre());
  };
  refuses("max_capacity", {}, 0);
  refuses("min_capacity", {.min_capacity = 601});
  refuses("bytes_per_unit", {.bytes_per_unit = 0});
  refuses("reserve", {.reserve = percent{100}});
  refuses("reserve", {.reserve = percent{std::numeric_limits<double>::quiet_NaN()}});
  refuses("dead_band", {.dead_band = percent{-1}});
  refuses("quiet_period", {.quiet_period = -1ms});
  refuses("shrink_step", {.shrink_step = 0});
  refuses("shrink_interval", {.shrink_interval = -1ms});
  refuses("poll_interval", {.poll_interval = -1ms});
  refuses("memory", {.memory = nullptr});
  refuses("clock", {.clock = nullptr});
}

}  // namespace
}  // namespace arcline::test
