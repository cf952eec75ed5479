// The process is killed, or the power is cut.

#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <csignal>
#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <new>
#include <optional>
#include <string>
#include <vector>

#include <gtest/gtest.h>

#include "hybrid_cache/support.hpp"
#include "support/dice.hpp"
#include "support/scratch_directory.hpp"
#include "support/threads.hpp"

namespace arcline::test {
namespace {

TEST(HybridCrashes, AKillStraightAfterAWriteNeverBringsBackTheOldValue) {
  recording_disk disk;
  modelled_hybrid hybrid(by_hand(), disk);
  put_all(hybrid, 0, 10);
  EXPECT_FALSE(hybrid.sync());
  hybrid.put(1, "new");
  hybrid.erase(2);
  hybrid.put(3, std::string(2 * mib, 'x'));  // Neither level has room for it.

  restarted later(disk, by_hand());
  EXPECT_EQ(later.hybrid.l2_status().start, l2_start::after_crash);
  EXPECT_EQ(count_served(later.hybrid, 1, 4), 0U);
  EXPECT_EQ(count_served(later.hybrid, 0, 10), 7U);
}

TEST(HybridCrashes, ManyInARowDoNotTurnTheRing) {
  std::array<std::optional<restarted>, 2> runs;
  recording_disk blank;
  runs[0].emplace(blank, by_hand());
  for (std::size_t run = 0; run < 40; ++run) {
    // NOLINTNEXTLINE(bugprone-unchecked-optional-access): the last round has made it
    restarted& last = *runs.at(run % 2);
    last.hybrid.put(run, value_of(run));
    last.hybrid.feed_l2();
    ASSERT_EQ(runs.at((run + 1) % 2).emplace(last.disk, by_hand()).hybrid.l2_status().restored,
              run + 1);
  }
}

/// Random writes on a disk, with the command at which each began and ended.
class crash_history {
 public:
  static constexpr std::uint64_t keys = 24;

  crash_history(recording_disk& disk, std::size_t value_size)
      : disk_(&disk), value_size_(value_size) {}

  void run(modelled_hybrid& hybrid, int seed, int steps) {
    dice random(seed);
    for (int step = 0; step < steps; ++step) {
      const std::uint64_t key = random.below(keys);
      const std::size_t begin = disk_->commands();
      const int kind = random.below(20);
      if (kind < 11) {
        const std::string value = kind < 9 ? value_of(key, ++versions_, value_size_) : "";
        value.empty() ? static_cast<void>(hybrid.erase(key))
                      : static_cast<void>(hybrid.put(key, value));
        writes_[key].push_back({value, begin, disk_->commands(), syncs_.size()});
      } else if (kind < 16) {
        hybrid.feed_l2();
      } else if (kind < 19) {
        static_cast<void>(hybrid.get(key));
      } else {
        EXPECT_FALSE(hybrid.flush());
        syncs_.push_back(disk_->commands());
      }
    }
  }

  /// With `keeps_all`, a miss is right only for a key that has been written since the last sync.
  [[nodiscard]] ::testing::AssertionResult allows(modelled_hybrid& found, crash kind,
                                                  std::size_t cut, bool keeps_all) {
    const auto syncs =
        static_cast<std::size_t>(std::ranges::upper_bound(syncs_, cut) - syncs_.begin());
    for (const auto& [key, all] : writes_) {
      const std::string got = text_in(found, key);
      bool is_allowed = got.empty() && (!keeps_all || all.front().syncs_before >= syncs);
      for (std::size_t at = 0; at < all.size() && all[at].begin <= cut; ++at) {
        const write* const next = at + 1 < all.size() ? &all[at + 1] : nullptr;
        const bool is_replaced =
            next != nullptr &&
            (kind == crash::kill ? next->end <= cut : next->syncs_before < syncs);
        is_allowed |= (got == all[at].value && !is_replaced) ||
                      (got.empty() && all[at].syncs_before >= syncs);
      }
      if (!is_allowed) {
        return ::testing::AssertionFailure()
               << "after command " << cut << " and crash " << static_cast<int>(kind) << ", key "
               << key << " has \"" << got.substr(0, 12) << '"';
      }
    }
    return ::testing::AssertionSuccess();
  }

 private:
  struct write {
    std::string value;  ///< Empty for an erasure.
    std::size_t begin;
    std::size_t end;
    std::size_t syncs_before;
  };

  recording_disk* disk_;
  std::size_t value_size_;
  std::uint64_t versions_ = 0;
  std::map<std::uint64_t, std::vector<write>> writes_;
  std::vector<std::size_t> syncs_;
};

void crash_after_each_command(std::size_t value_size, bool wraps) {
  const hybrid_options options = by_hand(mib, wraps ? 64 * kib : mib);
  recording_disk disk;
  crash_history history(disk, value_size);
  for (int run = 0; run < 2; ++run) {
    modelled_hybrid hybrid(options, disk);
    history.run(hybrid, run, wraps ? 130 : 70);
    EXPECT_EQ(hybrid.stats().l2_reinserted != 0, wraps);
  }
  for (std::size_t cut = 0; cut <= disk.commands(); ++cut) {
    for (const crash kind : {crash::kill, crash::power_cut, crash::torn_cut}) {
      restarted later(disk, options, kind, cut);
      ASSERT_TRUE(history.allows(later.hybrid, kind, cut, !wraps));
      if (kind != crash::torn_cut) continue;
      // A key that had two records must have none once it is erased.
      for (std::uint64_t key = 0; key < crash_history::keys; ++key) later.hybrid.erase(key);
      restarted last(later.disk, options);
      ASSERT_EQ(count_served(last.hybrid, 0, crash_history::keys), 0U) << cut;
    }
  }
}

TEST(HybridCrashes, AfterAnyCommandAllThatWasSyncedIsServedAndNothingThatWasReplaced) {
  crash_after_each_command(100, false);
}

TEST(HybridCrashes, NorIsThatServedOnceTheRingHasWrapped) { crash_after_each_command(1500, true); }

/// One key's values, each in the place that an earlier one had. The run stops at each command.
void expect_no_old_record_under_a_new_entry(recording_disk& disk, modelled_hybrid& hybrid,
                                            const hybrid_options& options, std::uint64_t rounds) {
  for (std::uint64_t version = 1; version <= rounds; ++version) {
    hybrid.erase(1);
    EXPECT_FALSE(hybrid.sync());
    const std::size_t synced = disk.commands();
    hybrid.put(1, value_of(1, version, 7000));
    hybrid.feed_l2();
    for (int attempt = 0; attempt < 20; ++attempt) {
      for (std::size_t cut = synced; cut <= disk.commands(); ++cut) {
        disk.seed = attempt;
        restarted later(disk, options, crash::torn_cut, cut);
        const std::string got = text_in(later.hybrid, 1);
        ASSERT_TRUE(got.empty() || got == value_of(1, version, 7000)) << got.substr(0, 8);
      }
    }
  }
}

TEST(HybridCrashes, AnEntryThatOutlivesItsRecordDoesNotServeTheOneOfTheLastTurn) {
  const hybrid_options options = by_hand(mib, 64 * kib);
  recording_disk disk;
  modelled_hybrid hybrid(options, disk);
  expect_no_old_record_under_a_new_entry(disk, hybrid, options, 6);
}

TEST(HybridCrashes, NorOneThatAnEarlierCrashHadKeptFromCounting) {
  const hybrid_options options = by_hand(mib, mib);
  recording_disk disk;
  put_all(*std::make_unique<modelled_hybrid>(options, disk), 5, 6);
  modelled_hybrid first(options, disk);
  first.put(1, value_of(1, 0, 7000));
  first.feed_l2();
  restarted second(disk, options, crash::kill, disk.commands() - 1);
  ASSERT_EQ(second.hybrid.l2_status().restored, 1U);
  expect_no_old_record_under_a_new_entry(second.disk, second.hybrid, options, 1);
}

/// What a child has told its parent, in memory that outlives it. An odd version is an erasure.
struct child_progress {
  static constexpr std::uint64_t keys = 400;

  std::array<std::atomic<std::uint64_t>, keys> finished{};
  std::array<std::atomic<std::uint64_t>, keys> begun{};
  std::atomic<std::uint64_t> steps{0};
};

[[noreturn]] void write_until_killed(const hybrid_options& options, child_progress& progress,
                                     int seed) {
  alarm(120);  // It only keeps an orphan from running on.
  real_hybrid hybrid(options);
  on_threads(2, [&](int thread) {
    for (dice random((2 * seed) + thread);; ++progress.steps) {
      const std::uint64_t key =
          (2 * random.below(child_progress::keys / 2)) + static_cast<unsigned>(thread);
      const std::uint64_t version = (progress.begun.at(key) | 1U) + (random.below(4) == 0 ? 2 : 1);
      progress.begun.at(key) = version;
      version % 2 == 0 ? static_cast<void>(hybrid.put(key, value_of(key, version, 600)))
                       : static_cast<void>(hybrid.erase(key));
      progress.finished.at(key) = version;
      static_cast<void>(hybrid.get(random.below(child_progress::keys)));
      if (random.below(40) == 0) hybrid.feed_l2();
    }
  });
  _exit(1);
}

// Nothing would be written to erase it again.
TEST(HybridCrashes, WhatTheRingHasDroppedDoesNotComeBackAfterAPowerCut) {
  recording_disk disk;
  const hybrid_options options = by_hand(64 * kib, 256 * kib);
  modelled_hybrid hybrid(options, disk);
  hybrid.put(0, "old");
  EXPECT_FALSE(hybrid.flush());
  for (std::uint64_t key = 1; key < 400; ++key) {
    hybrid.put(key, value_of(key, 0, 1000));
    hybrid.feed_l2();
  }
  ASSERT_FALSE(hybrid.erase(0));
  restarted later(disk, options, crash::power_cut);
  EXPECT_FALSE(later.hybrid.get(0));
}

TEST(HybridCrashes, AnErasureThatCannotBeWrittenWipesTheFileBeforeItReturns) {
  recording_disk disk;
  modelled_hybrid hybrid(by_hand(), disk);
  hybrid.put(0, "old");
  EXPECT_FALSE(hybrid.flush());
  disk.fail(disk_operation::write, 8 * kib);
  hybrid.erase(0);
  EXPECT_EQ(disk.size(*disk.default_file()), 4 * kib);
}

TEST(HybridKills, AChildThatPutsAndErasesIsKilledAHundredTimesAndLeavesNoStaleValue) {
  const scratch_directory scratch;
  const hybrid_options options{
      .capacity = 64 * kib, .l2_path = scratch.path / "l2", .l2_size = mib};
  void* const shared = mmap(nullptr, sizeof(child_progress), PROT_READ | PROT_WRITE,
                            MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  const detail::on_exit unmap([&] { munmap(shared, sizeof(child_progress)); });
  auto& progress = *::new (shared) child_progress;
  dice random(1);
  std::uint64_t served = 0;
  for (int round = 0; round < 100; ++round) {
    const std::uint64_t goal = progress.steps + 1 + random.below(600U);
    const pid_t child = fork();
    if (child == 0) write_until_killed(options, progress, round);
    int status = 0;
    yield_until([&] { return progress.steps >= goal || waitpid(child, &status, WNOHANG) != 0; });
    ASSERT_GE(progress.steps, goal) << "the child ended with " << status;
    kill(child, SIGKILL);
    waitpid(child, &status, 0);

    real_hybrid hybrid(options);
    ASSERT_EQ(hybrid.l2_status().start, l2_start::after_crash);
    ASSERT_EQ(hybrid.l2_status().damaged, 0U);
    for (std::uint64_t key = 0; key < child_progress::keys; ++key) {
      const auto found = hybrid.get(key);
      if (!found) continue;
      const std::uint64_t version = std::stoull(*found);
      ASSERT_TRUE(version >= progress.finished.at(key) && *found == value_of(key, version, 600))
          << found->substr(0, 20) << ", after version " << progress.finished.at(key);
      ++served;
    }
    ASSERT_EQ(hybrid.stats().l2_cksum_bad, 0U);
  }
  EXPECT_GT(served, 100 * child_progress::keys / 4);
}

}  // namespace
}  // namespace arcline::test
