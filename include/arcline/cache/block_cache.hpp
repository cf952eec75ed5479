#pragma once

#include <chrono>
#include <concepts>
#include <cstddef>
#include <functional>
#include <thread>
#include <utility>
#include <vector>

#include <arcline/cache.hpp>
#include <arcline/platform/compiler.hpp>
#include <arcline/platform/scope.hpp>

namespace arcline::detail {

/// A cache of large values, with the further operations that the file cache, the hybrid cache
/// and the database adapters need. Removed values do not wait for a batch to fill.
template <class Key, class Value, complete_policy Policy, replacement_for<Policy> Replacement,
          hash_for<Key> Hash, equality_for<Key> Equal = std::equal_to<>>
class block_cache : public cache<Key, Value, Policy, Replacement, Hash, Equal> {
  using base = cache<Key, Value, Policy, Replacement, Hash, Equal>;
  using engine = typename base::engine;

 public:
  using typename base::handle;

  using eviction_observer = typename engine::eviction_observer;

  /// An entry that is pinned, or is being shown to an observer.
  class entry_view {
   public:
    entry_view(const block_cache& owner, const typename engine::node& entry) noexcept
        : engine_(&*owner.engine_), entry_(&entry) {}
    entry_view(const block_cache& owner, const handle& held) noexcept
        : entry_view(owner, *entry_of(held, *owner.engine_)) {}

    [[nodiscard]] const Key& key() const noexcept { return engine::typed(*entry_).key; }
    [[nodiscard]] const Value& value() const noexcept { return engine::typed(*entry_).value; }
    [[nodiscard]] bool is_cached() const noexcept { return !entry_->status.is_removed(); }
    [[nodiscard]] hash_bits hash() const noexcept { return entry_->hash; }
    [[nodiscard]] std::chrono::nanoseconds time_left() const noexcept {
      return engine_->time_left(*entry_);
    }
    [[nodiscard]] std::chrono::nanoseconds write_time_left() const noexcept {
      return engine_->write_time_left(*entry_);
    }

   private:
    const engine* engine_;
    const typename engine::node* entry_;
  };
  using node = typename engine::node;

  explicit block_cache(typename base::options chosen) : base(std::move(chosen)) {
    this->engine_->destroy_promptly();
  }

  void observe_evictions(eviction_observer& observer) noexcept {
    this->engine_->observe_evictions(observer);
  }

  void require_write_deadline() const { this->engine_->require_write_deadline(); }

  [[nodiscard]] hash_bits hash_of(const Key& key) const { return this->engine_->hash_of(key); }

  /// As `begin_load`, for a caller who will finish the ticket on this thread.
  template <class K>
    requires lookup_key<K, Key, Hash, Equal>
  [[nodiscard]] typename base::load_step begin_own_load(const K& key) {
    return this->step_for(key, std::this_thread::get_id());
  }

  /// Counts a handle from `peek` as a hit after all, and perhaps as a use.
  [[ARCLINE_ALWAYS_INLINE]] static void count_hit(handle& peeked, bool is_use) noexcept {
    count_as_hit(peeked, is_use ? pin_purpose::use : pin_purpose::look);
  }

  /// Like `put`, and says whether the value got in. Its handle cannot tell, since the value may be
  /// replaced at once. If this throws, `on_error` sees the key before that is destroyed.
  template <class K, std::invocable<const Key&> OnError>
    requires std::constructible_from<Key, K>
  std::pair<handle, bool> try_put(K&& key, Value value, OnError on_error) {
    typename engine::fresh_entry fresh(*this->engine_, std::forward<K>(key),
                                       [&] { return std::move(value); });
    const on_exit if_not_taken([&] {
      if (fresh.get() != nullptr) on_error(fresh.get()->key);
    });
    const auto [stored, is_cached] = this->engine_->put(fresh);
    return {handle(*this->engine_, stored, pin_purpose::use), is_cached};
  }

  /// Visits those of the `depth` oldest entries of each list that eviction would not spare.
  void for_each_near_eviction(std::size_t depth,
                              std::invocable<const Key&, const Value&> auto visit) {
    this->engine_->walk_near_eviction(depth, [&](const typename engine::node& each) {
      visit(engine::typed(each).key, engine::typed(each).value);
    });
  }

  /// As `for_each`, but perhaps `only` for one hash. It gives the hashes of the loads that it
  /// meets.
  std::vector<hash_bits> for_each_entry(std::invocable<const entry_view&> auto visit,
                                        std::optional<hash_bits> only = std::nullopt) {
    std::vector<hash_bits> loading;
    const auto sort_out = [&](typename engine::item each) {
      each.entry() != nullptr ? visit(entry_view(*this, *each.entry()))
                              : loading.push_back(each.hash());
    };
    if (only) {
      std::vector<typename engine::load_start> held;
      this->engine_->walk_hash(*only, on_load::visit, held, sort_out);
    } else {
      this->engine_->walk(on_load::visit, sort_out);
    }
    return loading;
  }

  /// Of the cached entries that have a handle. It reads the whole index.
  [[nodiscard]] std::size_t pinned_weight() const { return this->engine_->pinned_weight(); }

  /// Whether the value has no other handle just now.
  [[nodiscard]] bool is_only_handle(handle& held) noexcept {
    auto& entry = *entry_of(held, *this->engine_);
    // As a counted pin, this one can be told from the others.
    held = handle(*this->engine_, engine::pin_by_count(entry), pin_purpose::look);
    return this->engine_->has_one_pin(entry);
  }

  /// Destroys the removed values whose last handle has gone.
  void destroy_removed() noexcept { this->engine_->destroy_retired(); }
};

}  // namespace arcline::detail
