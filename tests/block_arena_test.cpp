#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <new>
#include <span>
#include <stdexcept>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <arcline/block_arena.hpp>

#include "support/child.hpp"
#include "support/poison.hpp"
#include "support/process.hpp"
#include "support/sizes.hpp"
#include "support/threads.hpp"

namespace arcline::test {
namespace {

using namespace std::chrono_literals;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::ThrowsMessage;

using arena = block_arena<>;
using blocks = std::vector<arena::block>;

static_assert(!std::is_copy_constructible_v<arena::block>);
static_assert(std::is_nothrow_move_constructible_v<arena::block>);

constexpr std::byte ink{0x5a};

std::size_t page() { return detail::page_size(); }

TEST(BlockArena, NoOptionsAreTheDefaultOnes) { EXPECT_EQ(arena().block_size(), 8192U); }

arena_options by_hand(std::size_t block_size) {
  return {.block_size = block_size, .release_interval = 0ms};
}

blocks take_and_fill(arena& from, std::size_t count) {
  blocks taken(count);
  for (arena::block& each : taken) std::ranges::fill((each = from.allocate()).bytes(), ink);
  return taken;
}

bool are_intact(const blocks& held) {
  return std::ranges::all_of(held, [](const arena::block& each) {
    return !each || (each.bytes().front() == ink && each.bytes().back() == ink);
  });
}

/// The kernel's own account, of the pages that begin at these addresses.
std::size_t resident_among(const std::vector<std::byte*>& pages) {
  return static_cast<std::size_t>(std::ranges::count_if(pages, [](std::byte* start) {
    unsigned char flags = 0;
    EXPECT_EQ(mincore(start, 1, &flags), 0);
    return (flags & 1U) != 0;
  }));
}

std::vector<std::byte*> addresses_of(const blocks& held) {
  std::vector<std::byte*> starts(held.size());
  std::ranges::transform(held, starts.begin(), &arena::block::data);
  return starts;
}

TEST(BlockArena, IdleBlocksAreKeptUpToTheFloor) {
  arena floored(by_hand(mib));
  floored.set_floor(10 * mib);
  take_and_fill(floored, 30);
  floored.release_idle();
  EXPECT_EQ(floored.release_idle(), 20 * mib);
  EXPECT_EQ(floored.release_idle(), 0U);
  EXPECT_EQ(floored.trim(), 10 * mib);
}

TEST(BlockArena, BlocksInHugePagesGoBackOneByOneAndCannotBeFilledInAgain) {
  arena huge({.block_size = 2 * page(), .release_interval = 0ms, .huge_pages = true});
  blocks held = take_and_fill(huge, 1024);
  const std::vector<std::byte*> starts = addresses_of(held);
  // Some kernels have none, and qemu-user drops the request.
  const detail::page_mapping probe(page());
  madvise(probe.bytes().data(), page(), MADV_HUGEPAGE);
  const bool is_possible = mapping_flags_at(probe.bytes().data()).find(" hg") != std::string::npos;
  EXPECT_EQ(mapping_flags_at(starts[0]).find(" hg") != std::string::npos, is_possible);
  for (std::size_t number = 0; number < held.size(); number += 2) held[number].reset();
  huge.trim();
  EXPECT_EQ(resident_among(starts), 512U);
  EXPECT_EQ(mapping_flags_at(starts[0]).find(" nh") != std::string::npos, is_possible);
  EXPECT_TRUE(are_intact(held));
}

TEST(BlockArena, BlocksAreApartAndAlignedForDirectIo) {
  for (const auto& [size, alignment] : std::vector<std::pair<std::size_t, std::size_t>>{
           {1, 512}, {512, 512}, {1'000, 1'024}, {4'096, 4'096}, {6'000, 4'096}, {mib, 4'096}}) {
    arena memory(size);
    const blocks held = take_and_fill(memory, 70);
    std::vector<std::byte*> starts = addresses_of(held);
    std::ranges::sort(starts);
    for (std::size_t at = 0; at < starts.size(); ++at) {
      ASSERT_EQ(held[at].size(), size);
      ASSERT_EQ(reinterpret_cast<std::uintptr_t>(starts[at]) % alignment, 0U);
      ASSERT_TRUE(at == 0 || starts[at - 1] + size <= starts[at]);
    }
    EXPECT_EQ(memory.stats().blocks_in_use, 70U);
  }
}

TEST(BlockArena, FreedBlocksAreReusedWithNoSystemCallWhoeverFreedThem) {
  arena memory(by_hand(8'192));
  blocks held = take_and_fill(memory, 1'000);
  const arena_stats before = memory.stats();
  for (int round = 0; round < 20; ++round) {
    on_threads(1, [&](int /*thread*/) { held.clear(); });
    on_threads(1, [&](int /*thread*/) { held = take_and_fill(memory, 1'000); });
  }
  const arena_stats after = memory.stats();
  EXPECT_EQ(after.resident_bytes, before.resident_bytes);
  EXPECT_EQ(after.map_calls, 1U);
  EXPECT_EQ(after.release_calls, 0U);
}

TEST(BlockArena, AChildOfForkInheritsWhatTheOptionSays) {
  if (drops_fork_advice()) GTEST_SKIP() << "qemu-user drops the advice";
  for (const inheritance inherit : {inheritance::zero, inheritance::copy, inheritance::none}) {
    auto memory = std::make_unique<arena>(
        arena_options{.block_size = page(), .release_interval = 0ms, .inherit = inherit});
    arena::block held = memory->allocate();
    std::byte* const start = held.data();
    *start = ink;
    EXPECT_EQ(child_sees(start), inherit == inheritance::copy);
    EXPECT_TRUE(holds_in_child([&] {
      if (inherit != inheritance::none)
        return *start == (inherit == inheritance::copy ? ink : std::byte{});
      // The addresses are free in the child, and what it puts there must outlast the arena.
      constexpr int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE;
      if (mmap(start, page(), PROT_READ, flags, -1, 0) != start) return false;
      held.reset();
      memory.reset();
      return msync(start, page(), MS_ASYNC) == 0;
    }));
  }
  EXPECT_THROW(arena({.inherit = inheritance{7}}), std::invalid_argument);
}

TEST(BlockArena, AHandleMovesAndResets) {
  arena memory(by_hand(100));
  arena::block first = memory.allocate();
  std::byte* const start = first.data();
  arena::block second = memory.allocate();
  second = std::move(first);
  EXPECT_EQ(second.data(), start);
  EXPECT_EQ(memory.stats().blocks_in_use, 1U);
  second.reset();
  EXPECT_FALSE(second);
  EXPECT_TRUE(second.bytes().empty());
  EXPECT_EQ(memory.allocate().data(), start) << "the warmest block comes back first";
}

TEST(BlockArena, ResidentMemoryFallsInBatchesAfterALastingShrink) {
  arena memory({.block_size = page(), .release_interval = 0ms, .max_release = 8 * mib});
  const std::size_t count = 32 * mib / page();
  blocks held = take_and_fill(memory, count);
  const std::vector<std::byte*> pages = addresses_of(held);
  EXPECT_EQ(memory.release_idle(), 0U);
  held.resize(count / 4);

  EXPECT_EQ(memory.release_idle(), 0U) << "they have not been idle for a whole interval";
  for (std::size_t batch = 1; batch <= 3; ++batch) {
    EXPECT_EQ(memory.release_idle(), 8 * mib);
    EXPECT_EQ(resident_among(pages), count - (batch * count / 4));
    EXPECT_EQ(memory.stats().release_calls, batch);
  }
  EXPECT_EQ(memory.stats().resident_bytes, 8 * mib);
  EXPECT_EQ(memory.stats().released_bytes, 24 * mib);
  EXPECT_TRUE(are_intact(held));
}

TEST(BlockArena, BlocksThatAreNeededAgainAndAgainOrAreFewAreKept) {
  arena memory(by_hand(8'192));
  for (int swing = 0; swing < 10; ++swing) {
    take_and_fill(memory, swing == 0 ? 2'100 : 2'000);
    EXPECT_EQ(memory.release_idle(), 0U);
  }
  EXPECT_EQ(memory.stats().release_calls, 0U);
}

TEST(BlockArena, ItsOwnThreadGivesMemoryBackThoughNobodyCalls) {
  arena memory({.block_size = page(), .release_interval = 1ms, .min_release = 0});
  const std::vector<std::byte*> pages = addresses_of(take_and_fill(memory, 500));
  yield_until([&] { return memory.stats().resident_bytes == 0; });
  EXPECT_EQ(resident_among(pages), 0U);
}

TEST(BlockArena, TrimGivesBackScatteredBlocksAndSparesTheirNeighbours) {
  for (const std::size_t blocks_per_page : {1U, 4U}) {
    arena memory(by_hand(page() / blocks_per_page));
    blocks held = take_and_fill(memory, 3'072 * blocks_per_page);
    // Of every three pages: one is freed, one is held, and one keeps only its last block.
    for (arena::block& each : held) {
      const auto address = reinterpret_cast<std::uintptr_t>(each.data());
      const bool is_last = (address + each.size()) % page() == 0;
      if (address / page() % 3 == 0 || (address / page() % 3 == 1 && !is_last)) each.reset();
    }
    EXPECT_EQ(memory.trim(), 1'024 * page());
    EXPECT_TRUE(are_intact(held));

    const blocks more = take_and_fill(memory, 2'048 * blocks_per_page);
    EXPECT_TRUE(are_intact(held));
    held.clear();
    memory.trim();
    EXPECT_TRUE(are_intact(more));
  }
}

TEST(BlockArena, TheLongestRunsOfWholePagesAreChosen) {
  using detail::block_run;
  const detail::block_geometry halves{.stride = 50, .group = 2, .page = 100};
  const std::vector<std::size_t> idle{50, 100, 150, 200, 350, 500, 550, 600, 650, 700, 750, 900};
  EXPECT_THAT(longest_runs(idle, halves, 100), ElementsAre(block_run{5, 6}, block_run{1, 2}));
  EXPECT_THAT(longest_runs(idle, halves, 3), ElementsAre(block_run{5, 4}));
}

TEST(BlockArena, AKernelThatTakesOneRangeACallGetsABoundedNumberOfCalls) {
  const detail::page_mapping pages(10 * page());
  std::ranges::fill(pages.bytes(), ink);
  std::vector<std::span<std::byte>> ranges;
  for (std::size_t at = 0; at < 10; at += 2) {
    ranges.push_back(pages.bytes().subspan(at * page(), page()));
  }
  EXPECT_EQ(detail::discard_pages(ranges, 3, false), 3U);
  EXPECT_EQ(std::ranges::count(ranges, 0U, &detail::page_range::size), 3);
  for (std::size_t at = 0; at < 10; ++at) {
    EXPECT_EQ(pages.bytes()[at * page()], at % 2 == 0 && at < 6 ? std::byte{0} : ink);
  }
}

TEST(BlockArena, ALockedPageKeepsOnlyItsOwnRun) {
  arena memory(by_hand(page()));
  blocks held = take_and_fill(memory, 96);
  std::ranges::sort(held, std::less<>{}, &arena::block::data);
  // The sanitizers make mlock itself do nothing.
  ASSERT_EQ(syscall(SYS_mlock, held[0].data(), page()), 0);
  const arena::block between = std::move(held[63]);
  held.clear();
  EXPECT_EQ(memory.trim(), 32 * page());
  EXPECT_EQ(memory.stats().blocks_in_use, 1U);
}

TEST(BlockArena, AFailedMappingLeavesItUsable) {
  arena memory(by_hand(32 * mib));
  blocks held(2);
  for (arena::block& each : held) each = memory.allocate();

  rlimit before{};
  ASSERT_EQ(getrlimit(RLIMIT_AS, &before), 0);
  const rlimit tight{(std::stoull(field_of("/proc/self/status", "VmSize:")) * 1'024) + (16 * mib),
                     before.rlim_max};
  ASSERT_EQ(setrlimit(RLIMIT_AS, &tight), 0);
  if (rlimit now{}; getrlimit(RLIMIT_AS, &now) == 0 && now.rlim_cur != tight.rlim_cur) {
    GTEST_SKIP() << "qemu-user drops the limit";
  }
  EXPECT_THROW(static_cast<void>(memory.allocate()), std::bad_alloc);
  held.pop_back();
  EXPECT_NO_THROW(held.push_back(memory.allocate()));
  ASSERT_EQ(setrlimit(RLIMIT_AS, &before), 0);

  held.push_back(memory.allocate());
  EXPECT_EQ(memory.stats().blocks_in_use, 3U);
  EXPECT_EQ(memory.stats().map_calls, 2U);
}

TEST(BlockArena, FreeBlocksArePoisoned) {
  if (!sees_poison()) GTEST_SKIP() << "needs AddressSanitizer";
  arena memory(by_hand(1'000));
  arena::block block = memory.allocate();
  const std::span<std::byte> bytes = block.bytes();
  EXPECT_EQ(poisoned_bytes({bytes.data(), 1'024}), 24U);
  block.reset();
  EXPECT_EQ(poisoned_bytes(bytes), 1'000U);
  memory.trim();
  EXPECT_EQ(poisoned_bytes(bytes), 1'000U);
}

TEST(BlockArena, BadOptionsAreNamed) {
  const auto refuses = [](const char* field, const arena_options& options) {
    EXPECT_THAT([&] { return arena(options).block_size(); },
                ThrowsMessage<std::invalid_argument>(HasSubstr(field)));
  };
  refuses("block_size", {.block_size = 0});
  refuses("block_size", {.block_size = detail::max_block_size + 1});
  refuses("sublists", {.sublists = max_sublists + 1});
  refuses("release_interval", {.release_interval = -1ms});
  refuses("min_release", {.min_release = 2, .max_release = 1});
  refuses("max_release", {.min_release = 0, .max_release = 0});
}

}  // namespace
}  // namespace arcline::test
