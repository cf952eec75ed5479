#pragma once

#include <atomic>
#include <chrono>
#include <concepts>
#include <cstddef>
#include <span>
#include <utility>
#include <vector>

#include <arcline/cache.hpp>

#include "support/dice.hpp"
#include "support/history.hpp"
#include "support/threads.hpp"

namespace arcline::test {

/// Makes values expire after so many readings of the history's clock, and be refreshed halfway.
inline void use_deadlines(cache_options<int, record>& options, history& log, int lifetime) {
  log.set_lifetime(lifetime);
  options.expire_after_write = std::chrono::milliseconds(lifetime);
  options.refresh_after = std::chrono::milliseconds(lifetime / 2);
  options.clock = [&log] { return log.time(); };
}

/// One thread's random calls on the first few keys of a cache of records, written into a history.
template <class Cache>
  requires std::same_as<typename Cache::mapped_type, record>
class random_caller {
  using handle = typename Cache::handle;

 public:
  random_caller(Cache& cache, history& log, int keys, int thread, int seed)
      : cache_(&cache), log_(&log), keys_(keys), thread_(thread), random_((seed * 64) + thread) {}

  void call() {
    const int key = random_.below(keys_);
    const int roll = random_.below(100);
    began_ = log_->now();
    const record fresh{key, began_};
    if (roll < 25) {
      saw(key, cache_->get(key));
    } else if (roll < 30) {
      saw(key, cache_->peek(key));
    } else if (roll < 55) {
      load(fresh);
    } else if (roll < 60) {
      compute(fresh);
    } else if (roll < 70) {
      cache_->put(key, fresh);
      wrote(key);
    } else if (roll < 76) {
      auto [prevailing, is_new] = cache_->insert(key, fresh);
      if (is_new) wrote(key);
      saw(key, std::move(prevailing));
    } else if (roll < 82) {
      if (cache_->replace(cache_->peek(key), fresh)) wrote(key);
    } else if (roll < 92) {
      cache_->erase(key);
      wrote(key);
    } else {
      change_all(key, roll - 92);
    }
  }

 private:
  /// A load takes its place among the writes before its loader runs: a later write wins over it.
  /// But a refresh leaves the old value there until it ends, and a lifetime counts from the end.
  void load(record fresh) {
    bool has_loaded = false;
    const auto loader = [&](int key) {
      has_loaded = true;
      if (!log_->has_lifetime()) wrote(key);
      return fresh;
    };
    handle loaded = by_any_means(fresh.key, loader);
    if (has_loaded && log_->has_lifetime()) wrote(fresh.key);
    saw(fresh.key, std::move(loaded));
  }

  handle by_any_means(int key, std::invocable<int> auto loader) {
    const int manner = random_.below(3);
    if (manner == 0) return cache_->get_or_load(key, loader);
    handle loaded;
    if (manner == 1) {
      const auto batch = [&](std::span<const int>) {
        return std::vector{std::pair(key, loader(key))};
      };
      cache_->get_or_load_many({key, key}, batch,
                               [&](int, handle each) { loaded = std::move(each); });
      return loaded;
    }
    auto step = cache_->begin_load(key);
    if (step.ticket) return step.ticket.complete(loader(key));
    if (step.hit) return std::move(step.hit);
    std::atomic<bool> is_ready = false;
    const auto waiter = step.pending.on_ready([&] { is_ready = true; });
    yield_until([&] { return is_ready.load(); });
    return step.pending.get();
  }

  /// Each run of its function is a read.
  void compute(record fresh) {
    cache_->compute(fresh.key, [&](const record* old) {
      if (old != nullptr) log_->add(thread_, {*old, false, began_, log_->now()});
      return fresh;
    });
    wrote(fresh.key);
  }

  void change_all(int key, int manner) {
    if (manner < 2) {
      cache_->erase_if([&](int each) { return each == key; });
      wrote(key);
    } else if (manner == 2) {
      cache_->clear();
      for (int each = 0; each < keys_; ++each) wrote(each);
    } else if (manner == 3) {
      cache_->flush();
    } else if (manner == 4) {
      cache_->reclaim();
    } else {
      cache_->set_capacity(1 + static_cast<std::size_t>(random_.below(keys_ - 1)));
    }
  }

  void wrote(int key) { log_->add(thread_, {{key, began_}, true, began_, log_->now()}); }

  /// Another key's value becomes a version that was never written. Some handles are kept a while.
  void saw(int key, handle found) {
    if (!found) return;
    const int version = found->key == key ? found->version : -1;
    log_->add(thread_, {{key, version}, false, began_, log_->now()});
    if (random_.below(4) == 0) kept_ = random_.below(2) == 0 ? std::move(found) : handle();
  }

  Cache* cache_;
  history* log_;
  int keys_;
  int thread_;
  dice random_;
  int began_ = 0;
  handle kept_;
};

}  // namespace arcline::test
