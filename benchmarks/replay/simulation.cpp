#include "replay/simulation.hpp"

#include <algorithm>
#include <list>
#include <memory>
#include <unordered_map>

#include <arcline/cache.hpp>

namespace arcline::replay {
namespace {

constexpr std::size_t run_length = std::size_t{1} << 16U;

/// The real cache, with each value being its own weight.
template <class Cache>
simulation::server arcline_server(std::size_t capacity) {
  typename Cache::options options;
  options.capacity = capacity;
  options.weigher = [](std::uint64_t /*key*/, std::uint64_t size) { return size; };
  options.hash_seed = 0;
  return [cache = std::make_shared<Cache>(options)](std::span<const request> requests) {
    std::uint64_t hits = 0;
    for (const request& each : requests) {
      if (cache->get(each.key)) {
        ++hits;
      } else {
        cache->put(each.key, each.size);
      }
    }
    return hits;
  };
}

class plain_lru {
 public:
  explicit plain_lru(std::size_t capacity) : capacity_(capacity) {}

  bool serve(request next) {
    if (const auto found = places_.find(next.key); found != places_.end()) {
      order_.splice(order_.end(), order_, found->second);
      return true;
    }
    next.size = std::max<std::uint64_t>(next.size, 1);
    if (next.size > capacity_) return false;
    for (; next.size > capacity_ - weight_; order_.pop_front()) {
      weight_ -= order_.front().size;
      places_.erase(order_.front().key);
    }
    weight_ += next.size;
    places_.emplace(next.key, order_.insert(order_.end(), next));
    return false;
  }

 private:
  std::uint64_t capacity_;
  std::uint64_t weight_ = 0;
  std::list<request> order_;
  std::unordered_map<std::uint64_t, std::list<request>::iterator> places_;
};

simulation::server lru_server(std::size_t capacity) {
  return [lru = std::make_shared<plain_lru>(capacity)](std::span<const request> requests) {
    std::uint64_t hits = 0;
    for (const request& each : requests) hits += lru->serve(each) ? 1U : 0U;
    return hits;
  };
}

}  // namespace

simulation::simulation(std::span<const std::size_t> capacities, turns taken)
    : idle_after_(taken.idle_after), threads_(taken.threads > 1 ? taken.threads : 0) {
  for (const std::size_t capacity : capacities) {
    servers_.push_back({arcline_server<cache<std::uint64_t, std::uint64_t>>(capacity),
                        arcline_server<single_lock_arc<std::uint64_t, std::uint64_t>>(capacity),
                        lru_server(capacity)});
    results_.push_back({.capacity = capacity});
  }
}

void simulation::serve(request next) {
  ++requests_;
  pending_.push_back(next);
  if (pending_.size() == (threads_.empty() ? run_length : turns::length)) flush();
}

const std::vector<simulation::result>& simulation::finish() {
  flush();
  return results_;
}

void simulation::flush() {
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
