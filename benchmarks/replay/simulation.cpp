#include "replay/simulation.hpp"

#include <algorithm>
#include <list>
#include <map>
#include <memory>
#include <unordered_map>

#include <arcline/cache.hpp>

namespace arcline::replay {
namespace {

constexpr std::size_t run_length = std::size_t{1} << 16U;

/// What a cache keeps of a request.
struct stored_value {
  std::uint64_t size;
  double cost;
};

/// With the operations of the real cache that a request may need. Like that, it gives the room of
/// expired values to others before it evicts any.
class plain_lru {
 public:
  plain_lru(std::size_t capacity, std::shared_ptr<const duration> now)
      : capacity_(capacity), now_(std::move(now)) {}

  bool get(std::uint64_t key) {
    expire();
    const auto found = places_.find(key);
    if (found != places_.end()) order_.splice(order_.end(), order_, found->second);
    return found != places_.end();
  }

  void put(std::uint64_t key, stored_value value, duration lifetime = duration::max()) {
    expire();
    erase(key);
    const std::uint64_t weight = std::max<std::uint64_t>(value.size, 1);
    if (weight > capacity_) return;
    while (weight > capacity_ - weight_) erase(order_.front().key);
    weight_ += weight;
    const auto deadline = lifetime == duration::max()
                              ? deadlines_.end()
                              : deadlines_.emplace_hint(deadlines_.end(), *now_ + lifetime, key);
    places_.emplace(key, order_.insert(order_.end(), {key, weight, deadline}));
  }

  void erase(std::uint64_t key) {
    const auto found = places_.find(key);
    if (found == places_.end()) return;
    weight_ -= found->second->weight;
    if (found->second->deadline != deadlines_.end()) deadlines_.erase(found->second->deadline);
    order_.erase(found->second);
    places_.erase(found);
  }

 private:
  using deadline_map = std::multimap<duration, std::uint64_t>;

  struct entry {
    std::uint64_t key;
    std::uint64_t weight;
    deadline_map::iterator deadline;
  };

  void expire() {
    while (!deadlines_.empty() && deadlines_.begin()->first <= *now_)
      erase(deadlines_.begin()->second);
  }

  std::uint64_t capacity_;
  std::shared_ptr<const duration> now_;
  std::uint64_t weight_ = 0;
  std::list<entry> order_;
  std::unordered_map<std::uint64_t, std::list<entry>::iterator> places_;
  deadline_map deadlines_;
};

template <class Cache>
concept replayed_cache = requires(Cache cache, std::uint64_t key, stored_value value) {
  static_cast<bool>(cache.get(key));
  cache.put(key, value);
  cache.put(key, value, duration());
  cache.erase(key);
};

template <replayed_cache Cache>
simulation::server server_on(const std::shared_ptr<Cache>& cache,
                             const std::shared_ptr<duration>& now) {
  return [cache, now](std::span<const request> requests, tally& hits) {
    for (const request& each : requests) {
      *now = each.time;
      const bool is_hit = each.is_read() && cache->get(each.key);
      if (is_hit) hits.add(each);
      if (each.wanted == operation::put ||
          each.wanted == (is_hit ? operation::update : operation::fetch)) {
        const stored_value value{each.size, each.cost};
        each.lifetime == duration::max() ? cache->put(each.key, value)
                                         : cache->put(each.key, value, each.lifetime);
      }
      if (each.wanted == operation::erase) cache->erase(each.key);
    }
  };
}

template <replayed_cache Cache>
simulation::server arcline_server(std::size_t capacity, cache_features with) {
  const auto now = std::make_shared<duration>();
  typename Cache::options options;
  options.capacity = capacity;
  options.weigher = [](std::uint64_t /*key*/, stored_value value) { return value.size; };
  options.hash_seed = 0;
  if (with.miss_cost) {
    options.miss_cost = [](std::uint64_t /*key*/, stored_value value) { return value.cost; };
  }
  if (with.lifetimes) {
    options.expire_after_write = duration::max();
    options.clock = [now] { return std::chrono::steady_clock::time_point(*now); };
  }
  return server_on(std::make_shared<Cache>(options), now);
}

simulation::server lru_server(std::size_t capacity) {
  const auto now = std::make_shared<duration>();
  return server_on(std::make_shared<plain_lru>(capacity, now), now);
}

}  // namespace

simulation::simulation(std::span<const std::size_t> capacities, turns taken, cache_features with)
    : idle_after_(taken.idle_after), threads_(taken.threads > 1 ? taken.threads : 0) {
  using lazy = cache<std::uint64_t, stored_value>;
  using exact = single_lock_arc<std::uint64_t, stored_value>;
  for (const std::size_t capacity : capacities) {
    const cache_features plain{.lifetimes = with.lifetimes};
    servers_.push_back({arcline_server<lazy>(capacity, plain),
                        arcline_server<exact>(capacity, plain), lru_server(capacity)});
    if (with.miss_cost) servers_.back().push_back(arcline_server<lazy>(capacity, with));
    results_.push_back({capacity, std::vector<tally>(servers_.back().size())});
  }
}

double simulation::percent_of(const tally& hits, measure by) const {
  const auto percent = [](double part, double whole) { return whole > 0 ? 100 * part / whole : 0; };
  if (by == measure::bytes) return percent(hits.bytes, reads_.bytes);
  if (by == measure::cost) return percent(hits.cost, reads_.cost);
  return percent(static_cast<double>(hits.requests), static_cast<double>(reads_.requests));
}

void simulation::serve(request next) {
  if (!pending_.empty() && pending_.back().is_consumers != next.is_consumers) flush();
  if (next.is_read()) reads_.add(next);
  pending_.push_back(next);
  if (pending_.size() == (threads_.empty() ? run_length : turns::length)) flush();
}

const std::vector<simulation::result>& simulation::finish() {
  flush();
  return results_;
}

void simulation::flush() {
  if (!pending_.empty() && pending_.back().is_consumers) {
    if (!consumer_) consumer_.emplace();
    consumer_->run([&] { serve_pending(); });
    return;
  }
  if (threads_.empty()) {
    serve_pending();
    return;
  }
  const std::size_t active = requests() > idle_after_ ? (threads_.size() + 1) / 2 : threads_.size();
  threads_[turns_taken_++ % active].run([&] { serve_pending(); });
}

void simulation::serve_pending() {
  for (std::size_t row = 0; row < servers_.size(); ++row) {
    for (std::size_t column = 0; column < servers_[row].size(); ++column) {
      servers_[row][column](pending_, results_[row].hits[column]);
    }
  }
  pending_.clear();
}

}  // namespace arcline::replay
