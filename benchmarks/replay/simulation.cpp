#include "replay/simulation.hpp"

#include <algorithm>
#include <list>
#include <memory>
#include <unordered_map>

#include <arcline/cache.hpp>

namespace arcline::replay {
namespace {

constexpr std::size_t run_length = std::size_t{1} << 16U;

/// With the three operations of the real cache that a request may need.
class plain_lru {
 public:
  explicit plain_lru(std::size_t capacity) : capacity_(capacity) {}

  bool get(std::uint64_t key) {
    const auto found = places_.find(key);
    if (found != places_.end()) order_.splice(order_.end(), order_, found->second);
    return found != places_.end();
  }

  void put(std::uint64_t key, std::uint64_t size) {
    erase(key);
    const std::uint64_t weight = std::max<std::uint64_t>(size, 1);
    if (weight > capacity_) return;
    while (weight > capacity_ - weight_) erase(order_.front().key);
    weight_ += weight;
    places_.emplace(key, order_.insert(order_.end(), {key, weight}));
  }

  void erase(std::uint64_t key) {
    const auto found = places_.find(key);
    if (found == places_.end()) return;
    weight_ -= found->second->weight;
    order_.erase(found->second);
    places_.erase(found);
  }

 private:
  struct entry {
    std::uint64_t key;
    std::uint64_t weight;
  };

  std::uint64_t capacity_;
  std::uint64_t weight_ = 0;
  std::list<entry> order_;
  std::unordered_map<std::uint64_t, std::list<entry>::iterator> places_;
};

template <class Cache>
concept replayed_cache = requires(Cache cache, std::uint64_t key, std::uint64_t size) {
  static_cast<bool>(cache.get(key));
  cache.put(key, size);
  cache.erase(key);
};

template <replayed_cache Cache>
simulation::server server_on(const std::shared_ptr<Cache>& cache) {
  return [cache](std::span<const request> requests) {
    std::uint64_t hits = 0;
    for (const request& each : requests) {
      const bool is_hit = each.is_read() && cache->get(each.key);
      if (is_hit) ++hits;
      if (each.wanted == operation::put ||
          each.wanted == (is_hit ? operation::update : operation::fetch)) {
        cache->put(each.key, each.size);
      }
      if (each.wanted == operation::erase) cache->erase(each.key);
    }
    return hits;
  };
}

/// The real cache, with each value being its own weight.
template <replayed_cache Cache>
simulation::server arcline_server(std::size_t capacity) {
  typename Cache::options options;
  options.capacity = capacity;
  options.weigher = [](std::uint64_t /*key*/, std::uint64_t size) { return size; };
  options.hash_seed = 0;
  return server_on(std::make_shared<Cache>(options));
}

}  // namespace

simulation::simulation(std::span<const std::size_t> capacities, turns taken)
    : idle_after_(taken.idle_after), threads_(taken.threads > 1 ? taken.threads : 0) {
  for (const std::size_t capacity : capacities) {
    servers_.push_back({arcline_server<cache<std::uint64_t, std::uint64_t>>(capacity),
                        arcline_server<single_lock_arc<std::uint64_t, std::uint64_t>>(capacity),
                        server_on(std::make_shared<plain_lru>(capacity))});
    results_.push_back({.capacity = capacity});
  }
}

void simulation::serve(request next) {
  if (!pending_.empty() && pending_.back().is_consumers != next.is_consumers) flush();
  if (next.is_read()) ++requests_;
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
  const std::size_t active = requests_ > idle_after_ ? (threads_.size() + 1) / 2 : threads_.size();
  threads_[turns_taken_++ % active].run([&] { serve_pending(); });
}

void simulation::serve_pending() {
  for (std::size_t row = 0; row < servers_.size(); ++row) {
    for (std::size_t column = 0; column < algorithm_names.size(); ++column) {
      results_[row].hits[column] += servers_[row][column](pending_);
    }
  }
  pending_.clear();
}

}  // namespace arcline::replay
