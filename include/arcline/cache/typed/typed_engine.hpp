#pragma once

#include <algorithm>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <new>
#include <thread>
#include <type_traits>
#include <utility>

#include <arcline/cache/engine/engine.hpp>
#include <arcline/cache/engine/expire.hpp>
#include <arcline/cache/engine/loads.hpp>
#include <arcline/cache/engine/lookup.hpp>
#include <arcline/cache/engine/put.hpp>
#include <arcline/cache/engine/remove.hpp>
#include <arcline/cache/engine/upkeep.hpp>
#include <arcline/cache/engine/walks.hpp>
#include <arcline/cache/entry/cost.hpp>
#include <arcline/cache/options.hpp>
#include <arcline/cache/typed/keys.hpp>
#include <arcline/platform/compiler.hpp>
#include <arcline/platform/mix.hpp>
#include <arcline/platform/scope.hpp>

namespace arcline::detail {

/// The engine with its keys and values: all that hashes, compares, builds or destroys them.
template <class Key, class Value, replacement_algorithm Algorithm, hash_for<Key> Hash,
          equality_for<Key> Equal>
class typed_engine : public engine<Algorithm> {
 public:
  using key_type = Key;
  using value_type = Value;
  using untyped = engine<Algorithm>;
  using typename untyped::item;
  using typename untyped::load;
  using typename untyped::node;
  using typename untyped::pin;

  struct entry : node {
    /// The value comes from a function, so that it is built in place and need not be movable.
    template <class KeySource, std::invocable MakeValue>
    entry(bool weighed, KeySource&& source, MakeValue& make_value)
        : node(weighed),
          key(static_cast<Key>(std::forward<KeySource>(source))),
          value(make_value()) {}

    const Key key;
    const Value value;
  };

  struct keyed_load : load {
    template <class KeySource>
    keyed_load(const KeySource& source, hash_bits key_hash, std::thread::id thread)
        : load(key_hash, thread), key(static_cast<Key>(source)) {}

    const Key key;
  };

  /// Owns an entry that no other thread has seen.
  class fresh_entry : immovable {
   public:
    template <class KeySource, std::invocable MakeValue>
    [[ARCLINE_ALWAYS_INLINE]] fresh_entry(typed_engine& owner, KeySource&& key,
                                          MakeValue make_value)
        : owner_(&owner) {
      void* const memory = owner.allocate();
      rollback free_memory([&] { owner.deallocate(memory); });
      entry_ = ::new (memory) entry(owner.is_weighed_, std::forward<KeySource>(key), make_value);
      free_memory.keep();
    }

    [[ARCLINE_ALWAYS_INLINE]] ~fresh_entry() {
      if (entry_ != nullptr) owner_->destroy(*entry_);
    }

    /// Null once the engine has taken it.
    [[nodiscard]] const entry* get() const noexcept { return entry_; }

   private:
    friend typed_engine;
    typed_engine* owner_;
    entry* entry_ = nullptr;
  };

  [[ARCLINE_COLD]] typed_engine(cache_options<Key, Value>& options, Hash hasher, Equal equal)
      : untyped(checked({options.capacity,
                         options.sublists,
                         options.reclaim,
                         options.evict_batch_limit,
                         options.overflow_shift,
                         options.backlog_limit,
                         options.hash_seed,
                         bool(options.miss_cost),
                         {options.expire_after_write, options.expire_after_access,
                          options.refresh_after, bool(options.lifetime), bool(options.freshness)},
                         std::move(options.clock)}),
                user_code_for(options)),
        hasher_(std::move(hasher)),
        equal_(std::move(equal)),
        is_weighed_(bool(options.weigher) || bool(options.miss_cost)),
        callbacks_(take_callbacks(options)) {}

  /// Runs the callbacks that are due, and then destroys every value without telling the listener.
  /// Their destructors may still use the cache, so this is not the engine's own destructor.
  void shut_down() noexcept {
    this->stop_threads();
    if (callbacks_) callbacks_->on_removal = nullptr;  // It may own handles.
    this->destroy_everything();
  }

  static const entry& typed(const node& any) noexcept { return static_cast<const entry&>(any); }
  /// Only for a prefetch: the entry may be gone.
  static const void* value_address(const node* any) noexcept {
    return std::addressof(static_cast<const entry*>(any)->value);
  }
  static const Key& key_of(const load& any) noexcept {
    return static_cast<const keyed_load&>(any).key;
  }
  static const Key& key_of(item any) noexcept {
    return any.load() != nullptr ? key_of(*any.load()) : typed(*any.entry()).key;
  }

  /// The inlined hit saves the step of `with_tag`, and so leaves 1 key in 256 to the slower search.
  template <class K>
  [[nodiscard, ARCLINE_ALWAYS_INLINE]] std::uint32_t mixed_hash(const K& key) const {
    return mix_to_32(hash_with(hasher_, key, hash_seed{this->seed()}) ^ this->seed());
  }

  template <class K>
  [[nodiscard, ARCLINE_ALWAYS_INLINE]] hash_bits hash_of(const K& key) const {
    return with_tag(mixed_hash(key));
  }

  /// For a write that is given a lifetime.
  void require_write_deadline() const {
    if (this->expiry() != nullptr && this->expiry()->has_write_deadline()) return;
    require(false, "a put with a lifetime needs the option expire_after_write or lifetime");
  }

  [[nodiscard]] bool are_equal(const Key& one, const Key& other) const {
    return bool(equal_(one, other));
  }

  template <on_miss Miss, class K>
  [[nodiscard, ARCLINE_ALWAYS_INLINE]] pin find(const K& key, std::uint32_t mixed) {
    // A cache with deadlines shares the call of a miss: one of its own would slow every other hit.
    if (this->expiry() == nullptr) [[likely]] {
      const auto& home = this->home_of(mixed);
      const pin found = this->try_find(home, mixed, holds_key(key));
      if (found) [[likely]] {
        return found;
      }
      if constexpr (Miss == on_miss::load) {
        if (home.next() == nullptr && home.likely_slot(mixed) == nullptr) return {};
      }
    }
    using passed = std::conditional_t<std::is_scalar_v<K>, K, const K&>;
    return find_or_miss<Miss, passed>(key, mixed);
  }

  /// Returns the pin, and whether the value got in. With `keeps_old`, the pin may be on that.
  [[ARCLINE_ALWAYS_INLINE]] std::pair<pin, bool> put(fresh_entry& fresh, bool keeps_old = false,
                                                     const cache_duration* lifetime = nullptr) {
    entry& made = *fresh.entry_;
    made.hash = hash_of(made.key);
    const auto matches = same_key(made.key);
    typename untyped::write done(matches, keeps_old);
    prepare(made, done, lifetime);
    const pin stored = untyped::put(made, done);
    if (!keeps_old || stored.entry == &made) fresh.entry_ = nullptr;
    return {{not_null(stored.entry), stored.hazard}, done.added_weight != 0};
  }

  /// Empty unless `version` is still its key's value.
  pin replace(node& version, fresh_entry& fresh, bool keeps_deadline) {
    fresh.entry_->hash = version.hash;
    typename untyped::write done{item(version)};
    done.keeps_deadline = keeps_deadline;
    prepare(*fresh.entry_, done);
    const pin stored = untyped::put(*fresh.entry_, done);
    if (stored) fresh.entry_ = nullptr;
    return stored;
  }

  template <class K>
  bool erase(const K& key, hash_bits hash, on_value treatment = on_value::erase) {
    return untyped::erase(hash, same_key(key), treatment);
  }

  bool erase(const node& version) noexcept {
    return untyped::erase(version.hash, [&](item each) { return each.entry() == &version; });
  }

  /// Returns the new load if it has begun, and else fills `other`. `runner` will run the loader.
  template <class K>
  [[ARCLINE_ALWAYS_INLINE]] load* begin_load(const K& key, hash_bits hash, std::thread::id runner,
                                             typename untyped::load_start& other) {
    // Made before the lock is taken, because copying the key runs the user's code.
    void* const memory = this->allocate_load();
    rollback free_memory([&] { this->deallocate_load(memory); });
    auto* const mine = ::new (memory) keyed_load(key, hash, runner);
    rollback destroy_load([&] { mine->~keyed_load(); });
    if (!untyped::begin_load(*mine, same_key(key), other)) return nullptr;
    destroy_load.keep();
    free_memory.keep();
    return mine;
  }

  /// If it throws, the load is still the caller's.
  [[ARCLINE_ALWAYS_INLINE]] pin complete_load(load*& mine, fresh_entry& fresh, bool is_cacheable,
                                              const cache_duration* lifetime) {
    fresh.entry_->hash = mine->hash;
    typename untyped::write done{item(*mine)};
    if (!is_cacheable) done.forgo();
    prepare(*fresh.entry_, done, lifetime);
    mine = nullptr;
    return untyped::put(*std::exchange(fresh.entry_, nullptr), done);
  }

 private:
  friend cache_inspector;

  /// Held apart, since many caches have none, and in libc++ each takes 48 bytes even then.
  struct callbacks {
    std::function<std::size_t(const Key&, const Value&)> weigher;
    std::function<double(const Key&, const Value&)> miss_cost;
    std::function<cache_duration(const Key&, const Value&)> lifetime;
    std::function<cache_duration(const Key&, const Value&)> freshness;
    std::function<void(const Key&, const Value&, removal_cause)> on_removal;
  };

  static std::unique_ptr<callbacks> take_callbacks(cache_options<Key, Value>& options) {
    const bool has_any = options.weigher || options.miss_cost || options.lifetime ||
                         options.freshness || options.on_removal;
    if (!has_any) return nullptr;
    return std::make_unique<callbacks>(callbacks{
        std::move(options.weigher), std::move(options.miss_cost), std::move(options.lifetime),
        std::move(options.freshness), std::move(options.on_removal)});
  }

  static typename untyped::user_code user_code_for(const cache_options<Key, Value>& options) {
    std::size_t prefix = options.weigher ? weight_prefix : 0;
    if (options.miss_cost) prefix = cost_prefix;
    typename untyped::user_code code{
        .layout = {sizeof(entry), alignof(entry), prefix, nullptr},
        .load_size = sizeof(keyed_load),
        .load_alignment = alignof(keyed_load),
        .destroy_load = [](load& ended) noexcept { static_cast<keyed_load&>(ended).~keyed_load(); },
        .on_removal = nullptr};
    if constexpr (!std::is_trivially_destructible_v<Key> ||
                  !std::is_trivially_destructible_v<Value>) {
      code.layout.destroy = [](node& gone) noexcept { typed(gone).~entry(); };
    }
    if (!options.on_removal) return code;
    code.on_removal = [](const untyped& self, const node& gone) {
      const auto& listener = static_cast<const typed_engine&>(self).callbacks_->on_removal;
      listener(typed(gone).key, typed(gone).value, gone.cause());
    };
    return code;
  }

  template <class K>
  auto holds_key(const K& key) const noexcept {
    return [this, &key](const node& each) { return bool(equal_(typed(each).key, key)); };
  }

  template <class K>
  auto same_key(const K& key) const noexcept {
    return [this, &key](item each) { return bool(equal_(key_of(each), key)); };
  }

  /// A miss does not pay for the stack frame of the search.
  template <on_miss Miss, class Passed>
  [[ARCLINE_NOINLINE, ARCLINE_FLATTEN]] pin find_or_miss(Passed key, std::uint32_t mixed) {
    if (this->expiry() != nullptr) [[unlikely]] {
      return find_unexpired<Miss, Passed>(key, mixed);
    }
    if (!this->plainly_lacks(with_tag(mixed))) {
      return search<Miss, Passed>(key, with_tag(mixed));
    }
    if constexpr (Miss == on_miss::count) this->record_miss(with_tag(mixed));
    return {};
  }

  template <on_miss Miss, class Passed>
  [[ARCLINE_NOINLINE]] pin find_unexpired(Passed key, std::uint32_t mixed) {
    pin found = this->try_find(this->home_of(mixed), mixed, holds_key(key));
    if (!found) found = search<Miss, Passed>(key, with_tag(mixed));
    if (found && this->template may_serve<Miss>(*found.entry)) [[likely]] {
      return found;
    }
    this->end_expiring_miss(found, Miss);
    return {};
  }

  template <on_miss Miss, class Passed>
  [[ARCLINE_NOINLINE]] pin search(Passed key, hash_bits hash) {
    const auto* const second = this->home_of(hash).next();
    pin found = second == nullptr ? pin{} : this->try_find(*second, hash, holds_key(key));
    if (!found && !this->lacks(hash)) found = untyped::find(hash, same_key(key));
    if (found) return found;
    if constexpr (Miss == on_miss::count) this->record_miss(hash);
    return {};
  }

  /// Asks the user's functions about a new value. If none of them throws, the write must be made.
  [[ARCLINE_ALWAYS_INLINE]] void prepare(entry& made, typename untyped::write& done,
                                         const cache_duration* lifetime = nullptr) {
    weigh(made);
    if (this->expiry() != nullptr) [[unlikely]] {
      this->begin_expiring_write(made, done, lifetimes_of(made, lifetime));
    }
  }

  /// A lifetime that is given takes the place of those from the options.
  [[ARCLINE_NOINLINE]] lifetimes lifetimes_of(const entry& made,
                                              const cache_duration* given) const {
    lifetimes own = this->expiry()->defaults();
    if (given != nullptr) {
      own.expiry = span_of(*given);
    } else if (callbacks_ && callbacks_->lifetime) {
      own.expiry = std::min(own.expiry, span_of(callbacks_->lifetime(made.key, made.value)));
    }
    if (callbacks_ && callbacks_->freshness) {
      own.freshness = std::min(own.freshness, span_of(callbacks_->freshness(made.key, made.value)));
    }
    return own;
  }

  [[ARCLINE_ALWAYS_INLINE]] void weigh(entry& made) const {
    if (!is_weighed_) return;
    const auto& weigher = callbacks_->weigher;
    const auto& miss_cost = callbacks_->miss_cost;
    made.set_weight(weigher ? std::max<std::size_t>(1, weigher(made.key, made.value)) : 1);
    if (miss_cost) made.set_log_cost(log_cost_of(miss_cost(made.key, made.value), made.weight()));
  }

  [[ARCLINE_NO_UNIQUE_ADDRESS]] Hash hasher_;
  [[ARCLINE_NO_UNIQUE_ADDRESS]] Equal equal_;
  bool is_weighed_;
  std::unique_ptr<callbacks> callbacks_;  ///< Null if the options had none.
};

template <class Engine>
concept some_typed_engine = cache_node<typename Engine::node> && requires {
  typename Engine::key_type;
  typename Engine::value_type;
};

}  // namespace arcline::detail
