#pragma once

// Records concurrent calls on a few keys, and checks that some order of each key's writes explains
// every hit. A miss is always allowed, since the entry may have been evicted.

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstddef>
#include <limits>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace arcline::test {

/// A value that no other write has, and that can tell which key it was made for.
struct record {
  int key = 0;
  int version = 0;
};

class history {
 public:
  struct event {
    record value;
    bool is_write;
    int began;
    int ended;
  };

  explicit history(int threads) : events_(static_cast<std::size_t>(threads)) {}

  /// Later than every earlier reading, so it serves as a version too.
  int now() { return ++clock_; }

  /// For a cache's clock, on which each reading so far has taken a millisecond.
  [[nodiscard]] std::chrono::steady_clock::time_point time() const {
    return std::chrono::steady_clock::time_point(std::chrono::milliseconds(clock_));
  }

  /// No read may begin this long after the write of its version has ended.
  void set_lifetime(int readings) { lifetime_ = readings; }
  [[nodiscard]] bool has_lifetime() const { return lifetime_.has_value(); }

  /// A removal is the write of a version that nobody reads.
  void add(int thread, const event& happened) {
    events_.at(static_cast<std::size_t>(thread)).push_back(happened);
  }

  /// A version comes before another if any call on it ended before any call on the other began.
  /// There is an order unless two versions each come before the other.
  [[nodiscard]] std::optional<std::string> fault() const {
    for (const auto& [key, versions] : lives_by_key()) {
      for (const auto& [version, one] : versions) {
        const auto named = [&](const std::string& what) {
          return "version " + std::to_string(version) + " of key " + std::to_string(key) + what;
        };
        if (one.first_end < one.write_began) return named(" was read before it was written");
        if (lifetime_ && one.last_begin - one.write_ended >= *lifetime_) {
          return named(" was read after its deadline");
        }
        if (one.last_begin < one.first_end) continue;  // Such a pair is found from its other side.
        for (const auto& [rival, other] : versions) {
          if (rival != version && one.first_end < other.last_begin &&
              other.first_end < one.last_begin) {
            return named(" was read after version " + std::to_string(rival) + " had replaced it");
          }
        }
      }
    }
    return std::nullopt;
  }

 private:
  /// Of one version: its write, and the reads that gave it.
  struct life {
    int write_began = std::numeric_limits<int>::max();
    int write_ended = 0;
    int first_end = std::numeric_limits<int>::max();
    int last_begin = 0;
  };

  [[nodiscard]] std::map<int, std::map<int, life>> lives_by_key() const {
    std::map<int, std::map<int, life>> lives;
    for (const auto& own : events_) {
      for (const event& each : own) {
        life& known = lives[each.value.key][each.value.version];
        if (each.is_write) known.write_began = each.began;
        if (each.is_write) known.write_ended = each.ended;
        known.first_end = std::min(known.first_end, each.ended);
        known.last_begin = std::max(known.last_begin, each.began);
      }
    }
    return lives;
  }

  std::atomic<int> clock_ = 0;
  std::optional<int> lifetime_;
  std::vector<std::vector<event>> events_;
};

}  // namespace arcline::test
