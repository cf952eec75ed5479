#pragma once

#include <algorithm>
#include <atomic>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>

#include <arcline/cache/block_cache.hpp>
#include <arcline/hybrid_cache/eviction_queue.hpp>
#include <arcline/hybrid_cache/options.hpp>
#include <arcline/hybrid_cache/records.hpp>
#include <arcline/l2_store/store.hpp>
#include <arcline/platform/scope.hpp>
#include <arcline/platform/striped.hpp>

namespace arcline::detail {

enum class hybrid_event : std::uint8_t { read, failed_read, rejection, count };

/// The three places where a hybrid cache's values are, and the budget that RAM shares with L2's
/// index.
///
/// A value goes from RAM through the eviction queue to L2, and is read back from either. Whatever
/// those two have for a key is its current value. A write keeps that so in four steps: it begins
/// in the queue, which drops the key's value and refuses it from then on; it erases the key on L2;
/// it writes RAM; and it ends in the queue. A read of L2 is a load in RAM, so the third step
/// cancels one that began earlier, and one that begins later finds nothing old.
///
/// Locking: L2's writer, under which codecs may run; and then those of RAM, of the queue and of
/// the rest of L2.
template <class Records, storage_device Device, complete_policy Policy,
          replacement_for<Policy> Replacement>
  requires std::move_constructible<typename Records::value_type>
class hybrid_levels : immovable {
 public:
  using key_type = typename Records::key_type;
  using value_type = typename Records::value_type;
  using records_type = Records;
  using options = hybrid_cache_options<key_type, value_type>;
  using ram_type = block_cache<key_type, value_type, Policy, Replacement, hash<key_type>>;
  using store_type = l2_store<Device, Policy>;
  using queue_type = eviction_queue<Policy>;

  hybrid_levels(const options& chosen, Device* borrowed)
      : records(chosen),
        ram({.capacity = chosen.capacity,
             .sublists = chosen.sublists,
             .weigher =
                 [has_deadlines = records.prefix_size() != 0](const key_type& key,
                                                              const value_type& value) {
                   return Records::weight_of(key, value, has_deadlines);
                 },
             .hash_seed = chosen.hash_seed,
             .expire_after_write = chosen.expire_after_write,
             .expire_after_access = chosen.expire_after_access,
             .lifetime = chosen.lifetime,
             .clock = chosen.clock}),
        store({.path = chosen.l2_path,
               .size = chosen.l2_size,
               .write_rate = chosen.l2_write_rate,
               .caching = chosen.caching,
               .is_persistent = true,
               .contents = records.description(),
               .usual_record_size = l2_format::least_page,
               .index_limit = chosen.capacity / 2},
              borrowed),
        capacity_(chosen.capacity) {
    charge_index();
  }

  /// Relaxed: a reader without L2's writer only needs a recent value.
  [[nodiscard]] std::size_t capacity() const noexcept {
    return capacity_.load(std::memory_order_relaxed);
  }

  void set_capacity(std::size_t bytes) noexcept {
    const typename store_type::writer log(store);
    capacity_.store(bytes, std::memory_order_relaxed);
    log->set_index_limit(bytes / 2);
    charge_index();
  }

  /// Hold L2's writer. The index is charged a step ahead, so that RAM's share seldom changes.
  void charge_index() noexcept {
    // A step evicts that much, which must fit in the queue.
    const std::size_t step = std::min(capacity() / 128, queue_type::limit / 8);
    const std::size_t used = store.index_memory();
    const std::size_t charged = capacity() - std::min(ram.capacity(), capacity());
    if (ram.capacity() <= capacity() && charged >= used + (step / 2) &&
        charged <= used + (2 * step))
      return;
    const std::size_t left = capacity() - std::min(used + step, capacity());
    if (left != ram.capacity()) ram.set_capacity(left);
  }

  /// Null if the entry has expired, or is too large for L2.
  [[nodiscard]] typename queue_type::record_pointer encode(
      const typename ram_type::entry_view& entry, std::string key) {
    auto made = std::make_shared<evicted_record>();
    made->hash = entry.hash();
    made->l2_hash = store.key_of(text_as_bytes(key)).hash;
    made->key_size = key.size();
    made->bytes = std::move(key);
    if (!records.encode_value(entry, made->bytes)) return nullptr;
    if (store.can_hold(made->key_size, made->value().size())) return made;
    counters.add(hybrid_event::rejection);
    return nullptr;
  }

  const Records records;
  ram_type ram;
  queue_type queue;
  store_type store;
  striped_counters<hybrid_event> counters;

 private:
  std::atomic<std::size_t> capacity_;
};

template <class Levels>
concept some_hybrid_levels =
    some_l2_store<typename Levels::store_type> && requires { typename Levels::ram_type; };

}  // namespace arcline::detail
