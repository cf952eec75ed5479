#include "replay/patterns.hpp"

#include <algorithm>
#include <array>
#include <compare>
#include <functional>
#include <numeric>
#include <queue>
#include <stdexcept>
#include <vector>

#include "support/dice.hpp"

namespace arcline::replay {
namespace {

using enum operation;

/// That percentage of the capacity, and at least 1.
std::uint64_t part(std::uint64_t capacity, std::uint64_t percent) {
  return std::max<std::uint64_t>(1, ((capacity * percent) + 50) / 100);
}

/// The same, but less than all of it.
std::uint64_t fitting_part(std::uint64_t capacity, std::uint64_t percent) {
  return std::min(capacity - 1, part(capacity, percent));
}

request to(operation wanted, std::uint64_t key) { return {.key = key, .wanted = wanted}; }

/// Ranks by Zipf's law, with an exponent of 1.
class zipf {
 public:
  explicit zipf(std::uint64_t ranks) : sums_(ranks) {
    for (std::uint64_t rank = 0; rank < ranks; ++rank) sums_[rank] = (1ULL << 40U) / (rank + 1);
    std::partial_sum(sums_.begin(), sums_.end(), sums_.begin());
  }

  std::uint64_t draw() {
    const auto found = std::ranges::upper_bound(sums_, random_.below(sums_.back()));
    return static_cast<std::uint64_t>(found - sums_.begin());
  }

 private:
  std::vector<std::uint64_t> sums_;
  dice random_;
};

/// A key that is to be met again. A `schedule` gives the earliest first.
struct appointment {
  auto operator<=>(const appointment&) const = default;

  std::uint64_t time;
  std::uint64_t key;
  std::uint64_t number;
};
using schedule = std::priority_queue<appointment, std::vector<appointment>, std::greater<>>;

// docs/hit_ratios.md describes each pattern. First, those in which every miss fills.

template <std::uint64_t Percent>
request_source loop(std::uint64_t capacity) {
  const std::uint64_t keys =
      Percent < 100 ? part(capacity, Percent) : std::max(part(capacity, Percent), capacity + 1);
  return [keys, step = 0ULL]() mutable { return to(fetch, step++ % keys); };
}

template <std::uint64_t Percent>
request_source sweeps(std::uint64_t capacity) {
  return [keys = part(capacity, Percent), step = 0ULL]() mutable {
    const std::uint64_t place = step++ % (2 * keys);
    return to(fetch, std::min(place, (2 * keys) - 1 - place));
  };
}

request_source scans(std::uint64_t capacity) {
  return [capacity, step = 0ULL, random = dice()]() mutable {
    const bool is_scanning = ++step % (5 * capacity) >= 3 * capacity;
    return to(fetch, is_scanning ? capacity + step : random.below(part(capacity, 60)));
  };
}

template <std::uint64_t Percent, std::uint64_t ReadsAStep>
request_source window(std::uint64_t capacity) {
  return [width = part(capacity, Percent), step = 0ULL, random = dice()]() mutable {
    return to(fetch, (step++ / ReadsAStep) + random.below(width));
  };
}

template <std::uint64_t Percent, std::uint64_t StridePercent>
request_source slide(std::uint64_t capacity) {
  return [width = fitting_part(capacity, Percent), stride = part(capacity, StridePercent),
          step = 0ULL]() mutable {
    const std::uint64_t key = (step / width * stride) + (step % width);
    ++step;
    return to(fetch, key);
  };
}

template <std::uint64_t Percent, std::uint64_t ReadsAKey>
request_source jumps(std::uint64_t capacity) {
  return [width = fitting_part(capacity, Percent), step = 0ULL, random = dice()]() mutable {
    return to(fetch, (step++ / (ReadsAKey * width) * width) + random.below(width));
  };
}

template <std::uint64_t Percent>
request_source echo(std::uint64_t capacity) {
  return [lag = part(capacity, Percent / 2), step = 0ULL]() mutable {
    ++step;
    return to(fetch, (step / 2) + (step % 2 == 0 ? lag : 0));
  };
}

/// Each turn of a conversation reads all its keys so far, and one more.
request_source conversations(std::uint64_t capacity) {
  constexpr std::uint64_t most_turns = 16;
  return [capacity, waiting = schedule(), turn = appointment{}, read = 0ULL, time = 0ULL,
          random = dice()]() mutable {
    if (read == turn.number) {
      if (turn.number != 0 && turn.number < most_turns && random.below(5) < 2) {
        const std::uint64_t pause = part(capacity, 10) + random.below(part(capacity, 60));
        waiting.push({time + pause, turn.key, turn.number + 1});
      }
      turn = {++time, most_turns * time, 1};
      if (!waiting.empty() && waiting.top().time <= time) {
        turn = waiting.top();
        waiting.pop();
      }
      read = 0;
    }
    return to(fetch, turn.key + read++);
  };
}

/// Every `OneIn`th request, at random, is `Other`.
template <operation Usual, operation Other = Usual, std::uint64_t OneIn = 1>
request_source steady_zipf(std::uint64_t capacity) {
  return [ranks = zipf(16 * capacity), random = dice(1)]() mutable {
    return to(random.below(OneIn) == 0 ? Other : Usual, ranks.draw());
  };
}

request_source drifting_zipf(std::uint64_t capacity) {
  const std::uint64_t keys = 16 * capacity;
  return [keys, ranks = zipf(keys), step = 0ULL]() mutable {
    return to(fetch, keys + (step++ / 10) - ranks.draw());
  };
}

request_source jumping_zipf(std::uint64_t capacity) {
  const std::uint64_t keys = 4 * capacity;
  return [keys, ranks = zipf(keys), step = 0ULL]() mutable {
    return to(fetch, (step++ / (2 * keys) * keys) + ranks.draw());
  };
}

template <std::uint64_t Percent>
request_source hot_set(std::uint64_t capacity) {
  return [keys = part(capacity, Percent), random = dice()]() mutable {
    return to(fetch, random.below(keys));
  };
}

// Those that write first.

template <std::uint64_t Percent, operation Read = get, std::uint64_t ReadsAKey = 1>
request_source batches(std::uint64_t capacity) {
  return [size = part(capacity, Percent), step = 0ULL]() mutable {
    const std::uint64_t round = (1 + ReadsAKey) * size;
    const request next =
        to(step % round < size ? put : Read, (step / round * size) + (step % size));
    ++step;
    return next;
  };
}

/// The reader is `Percent` behind the writer. They take turns of a twentieth of the capacity.
template <std::uint64_t Percent, bool Erases>
request_source queue(std::uint64_t capacity) {
  constexpr std::array steps{put, get, erase};
  return [lag = part(capacity, Percent), turn = part(capacity, 5), steps, step = 0ULL]() mutable {
    const std::uint64_t round = (Erases ? 3 : 2) * turn;
    const operation wanted = steps.at(step % round / turn);
    const std::uint64_t key = (step / round * turn) + (step % turn) + (wanted == put ? lag : 0);
    ++step;
    return request{.key = key, .wanted = wanted, .is_consumers = wanted != put};
  };
}

template <std::uint64_t Percent, bool LogsOut>
request_source sessions(std::uint64_t capacity) {
  return [gap = part(capacity, Percent), due = schedule(), time = 0ULL, random = dice()]() mutable {
    if (due.empty() || due.top().time > time) {
      ++time;
      due.push({time + 1 + random.below(gap), time, 5});
      return to(put, time);
    }
    const auto [when, key, left] = due.top();
    due.pop();
    if (left > 1) due.push({time + 1 + random.below(gap), key, left - 1});
    return to(LogsOut && left == 1 && key % 2 == 1 ? erase : update, key);
  };
}

request_source log_tail(std::uint64_t capacity) {
  return [written = 2 * capacity, read = part(capacity, 50), step = 0ULL]() mutable {
    const std::uint64_t first = step / (written + read) * written;
    const std::uint64_t place = step++ % (written + read);
    return place < written ? to(put, first + place) : to(get, first + place - read);
  };
}

request_source latest(std::uint64_t capacity) {
  return [ranks = zipf(4 * capacity), newest = 4 * capacity, random = dice(1)]() mutable {
    return random.below(4) == 0 ? to(put, ++newest) : to(get, newest - ranks.draw());
  };
}

request_source never_read(std::uint64_t /*capacity*/) {
  return [step = 0ULL]() mutable { return to(put, step++); };
}

/// Half of the requests come from each, on keys of its own.
template <pattern_start First, pattern_start Second>
request_source mixed(std::uint64_t capacity) {
  return [sources = std::array{First(capacity), Second(capacity)}, random = dice(2)]() mutable {
    const std::size_t side = random.below(sources.size());
    request next = sources.at(side)();
    next.key = (2 * next.key) + side;
    return next;
  };
}

constexpr std::array all{pattern{"loop_0.9", loop<90>},
                         pattern{"loop_1.1", loop<110>},
                         pattern{"loop_2", loop<200>},
                         pattern{"loop_5", loop<500>},
                         pattern{"sweeps_1.5", sweeps<150>},
                         pattern{"sweeps_3", sweeps<300>},
                         pattern{"scans", scans},
                         pattern{"window", window<80, 4>},
                         pattern{"window_0.95", window<95, 10>},
                         pattern{"slide_0.6", slide<60, 30>},
                         pattern{"slide_0.9", slide<90, 10>},
                         pattern{"jumps_0.5", jumps<50, 5>},
                         pattern{"jumps_0.9", jumps<90, 3>},
                         pattern{"echo", echo<60>},
                         pattern{"echo_0.9", echo<90>},
                         pattern{"conversations", conversations},
                         pattern{"zipf", steady_zipf<fetch>},
                         pattern{"drift", drifting_zipf},
                         pattern{"zipf_jumps", jumping_zipf},
                         pattern{"zipf_puts", steady_zipf<fetch, put, 4>},
                         pattern{"zipf_erases", steady_zipf<fetch, erase, 10>},
                         pattern{"zipf_no_fill", steady_zipf<get, put, 4>},
                         pattern{"batch_0.01", batches<1>},
                         pattern{"batch_0.5", batches<50>},
                         pattern{"batch_0.9", batches<90>},
                         pattern{"batch_fills", batches<70, fetch>},
                         pattern{"batch_rereads", batches<60, get, 4>},
                         pattern{"queue", queue<40, false>},
                         pattern{"queue_erases", queue<50, true>},
                         pattern{"sessions", sessions<5, false>},
                         pattern{"logouts", sessions<20, true>},
                         pattern{"log_tail", log_tail},
                         pattern{"latest", latest},
                         pattern{"zipf+puts", mixed<steady_zipf<fetch>, never_read>},
                         pattern{"zipf+batch", mixed<steady_zipf<fetch>, batches<20>>},
                         pattern{"hot+batch", mixed<hot_set<40>, batches<30>>},
                         pattern{"hot+slide", mixed<hot_set<30>, slide<50, 10>>}};

}  // namespace

std::span<const pattern> patterns() { return all; }

const pattern& pattern_named(std::string_view name) {
  const auto found = std::ranges::find(patterns(), name, &pattern::name);
  if (found == patterns().end()) throw std::invalid_argument("there is no such pattern");
  return *found;
}

hit_percents percent_hits(std::span<const pattern> phases, std::size_t capacity,
                          std::size_t threads) {
  constexpr std::uint64_t keys_a_phase = std::uint64_t{1} << 48U;
  simulation served({&capacity, 1}, {.threads = threads});
  for (std::uint64_t first_key = 0; const pattern& phase : phases) {
    const request_source source = phase.start(capacity);
    for (const std::uint64_t last = served.requests() + phase_reads(capacity);
         served.requests() < last;) {
      request next = source();
      next.key += first_key;
      served.serve(next);
    }
    first_key += keys_a_phase;
  }
  hit_percents percents{};
  std::ranges::transform(served.finish().front().hits, percents.begin(), [&](const tally& hits) {
    return served.percent_of(hits, measure::requests);
  });
  return percents;
}

double lead_of_lazy_arc(const hit_percents& percents) {
  return percents.front() - std::ranges::max(std::span(percents).subspan(1));
}

}  // namespace arcline::replay
