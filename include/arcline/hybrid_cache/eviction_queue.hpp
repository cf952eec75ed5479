#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include <arcline/cache/entry/entry.hpp>
#include <arcline/l2_store/log.hpp>
#include <arcline/platform/bytes.hpp>
#include <arcline/platform/cache_line.hpp>
#include <arcline/platform/errors.hpp>
#include <arcline/platform/scope.hpp>
#include <arcline/policy.hpp>
#include <arcline/policy/guard.hpp>

namespace arcline::detail {

/// A value that has left RAM, as the bytes that L2 is to have.
struct evicted_record {
  [[nodiscard]] l2_key key() const noexcept {
    return {text_as_bytes(bytes).first(key_size), l2_hash};
  }
  [[nodiscard]] std::span<const std::byte> value() const noexcept {
    return text_as_bytes(bytes).subspan(key_size);
  }
  [[nodiscard]] std::size_t memory() const noexcept { return bytes.capacity() + 128; }

  hash_bits hash = 0;  ///< RAM's.
  std::uint64_t l2_hash = 0;
  std::size_t key_size = 0;
  std::string bytes;  ///< The key, and then the value.
  /// The same in a copy that has taken its place in the queue. Under the stripe's lock.
  mutable std::uint64_t serial = 0;
};

/// The values between RAM and L2, and the writes that must overtake them.
///
/// A value is *in transit* from the moment that RAM evicts it until it is queued here or dropped. A
/// write finds it in neither place then, so it is listed, and is refused if a write of its key is
/// under way at any time meanwhile. Keys are known by RAM's 32-bit hash, so very rarely another
/// key's value is refused too.
///
/// Locking: one lock for each stripe, under which nothing else is taken.
template <complete_policy Policy>
class eviction_queue : immovable {
 public:
  using record_pointer = std::shared_ptr<const evicted_record>;

  /// Of memory. One record may take it over that.
  static constexpr std::size_t limit = std::size_t{8} << 20U;

  [[nodiscard]] std::size_t memory() const noexcept { return memory_.load(); }
  [[nodiscard]] bool is_full() const noexcept { return memory() >= limit; }

  /// Without memory it is not listed, and so is refused.
  void begin_transit(hash_bits hash, const void* entry) noexcept {
    stripe& home = stripe_of(hash);
    const guard lock = lock_of(home);
    if (is_being_written(home, hash)) return;
    static_cast<void>(succeeds([&] { home.in_transit.push_back({hash, entry}); }));
  }

  /// Queues the record, unless it is null or is refused. True if it has.
  bool end_transit(hash_bits hash, const void* entry, record_pointer record) noexcept {
    stripe& home = stripe_of(hash);
    const guard lock = lock_of(home);
    return std::erase_if(home.in_transit, [&](transit each) { return each.entry == entry; }) != 0 &&
           record && add(home, std::move(record));
  }

  /// Takes the key's value out of the queue, and says whether there was one. Until `end_write`, no
  /// value of that key gets in.
  bool begin_write(hash_bits hash, std::uint64_t l2_hash) {
    stripe& home = stripe_of(hash);
    const guard lock = lock_of(home);
    if (const auto other = write_of(home, hash); other != home.writes.end()) {
      ++other->count;
      other->is_alone = false;
    } else {
      home.writes.push_back({hash, 1, home.clearers == 0});
    }
    refuse_in_transit(home, hash);
    return remove_if(home, [&](const slot& each) { return each.l2_hash == l2_hash; });
  }

  /// `rejected` is the write's own value if RAM had no room for it. It is queued unless the key has
  /// had another write meanwhile.
  bool end_write(hash_bits hash, record_pointer rejected) noexcept {
    stripe& home = stripe_of(hash);
    const guard lock = lock_of(home);
    const auto own = write_of(home, hash);
    const bool is_alone = own->is_alone;
    if (--own->count == 0) home.writes.erase(own);
    return is_alone && rejected && add(home, std::move(rejected));
  }

  /// These two are a write of every key.
  void begin_clear() noexcept {
    for (stripe& each : stripes_) {
      const guard lock = lock_of(each);
      ++each.clearers;
      for (write& other : each.writes) other.is_alone = false;
      each.in_transit.clear();
      remove_if(each, [](const slot& /*any*/) { return true; });
    }
  }
  void end_clear() noexcept {
    for (stripe& each : stripes_) {
      const guard lock = lock_of(each);
      --each.clearers;
    }
  }

  [[nodiscard]] bool is_being_written(hash_bits hash) noexcept {
    stripe& home = stripe_of(hash);
    const guard lock = lock_of(home);
    return is_being_written(home, hash);
  }

  /// Null if it has none. With `will_load`, a value that is on its way here is then refused, as for
  /// a write.
  [[nodiscard]] record_pointer find(hash_bits hash, l2_key key, bool will_load) noexcept {
    stripe& home = stripe_of(hash);
    const guard lock = lock_of(home);
    const auto found = std::ranges::find(home.queued, key.hash, &slot::l2_hash);
    if (found != home.queued.end() &&
        bytes_as_text(found->record->key().bytes) == bytes_as_text(key.bytes)) {
      return found->record;
    }
    if (!will_load) return nullptr;
    refuse_in_transit(home, hash);
    if (const auto other = write_of(home, hash); other != home.writes.end())
      other->is_alone = false;
    return nullptr;
  }

  /// That record, or a later copy of its value.
  [[nodiscard]] bool has(const evicted_record& record) noexcept {
    stripe& home = stripe_of(record.hash);
    const guard lock = lock_of(home);
    return std::ranges::any_of(
        home.queued, [&](const slot& each) { return each.record->serial == record.serial; });
  }

  void remove(const evicted_record& record) noexcept {
    stripe& home = stripe_of(record.hash);
    const guard lock = lock_of(home);
    remove_if(home, [&](const slot& each) { return each.record.get() == &record; });
  }

  /// Whole stripes in turn, until it has that many bytes. They stay queued. For one thread at a
  /// time.
  [[nodiscard]] std::vector<record_pointer> peek(std::uint64_t bytes) {
    std::vector<record_pointer> some;
    std::uint64_t taken = 0;
    for (std::size_t step = 0; step < stripes_.size() && taken < bytes; ++step) {
      stripe& next = stripes_[cursor_++ % stripes_.size()];
      const guard lock = lock_of(next);
      for (auto each = next.queued.begin(); each != next.queued.end() && taken < bytes; ++each) {
        some.push_back(each->record);
        taken += each->record->bytes.size();
      }
    }
    return some;
  }

 private:
  struct slot {
    std::uint64_t l2_hash;
    record_pointer record;
  };

  struct transit {
    hash_bits hash;
    const void* entry;
  };

  /// All those of one key that are under way.
  struct write {
    hash_bits hash;
    std::uint32_t count;
    bool is_alone;
  };

  struct alignas(cache_line_size) stripe {
    typename Policy::lock lock;
    std::uint32_t clearers = 0;
    std::uint64_t last_serial = 0;
    std::vector<write> writes;
    std::vector<transit> in_transit;
    std::vector<slot> queued;
  };

  stripe& stripe_of(hash_bits hash) noexcept { return stripes_[(hash >> 8U) % stripes_.size()]; }
  guard<typename Policy::lock> lock_of(stripe& one) noexcept {
    return {one.lock, "hybrid.queue", static_cast<std::size_t>(&one - stripes_.data())};
  }

  // The rest need the stripe's lock.

  static auto write_of(stripe& home, hash_bits hash) noexcept {
    return std::ranges::find(home.writes, hash, &write::hash);
  }
  static bool is_being_written(stripe& home, hash_bits hash) noexcept {
    return home.clearers != 0 || write_of(home, hash) != home.writes.end();
  }
  static void refuse_in_transit(stripe& home, hash_bits hash) noexcept {
    std::erase_if(home.in_transit, [&](transit each) { return each.hash == hash; });
  }

  /// It takes the place of an earlier copy, which can differ only in its deadline.
  bool add(stripe& home, record_pointer record) noexcept {
    const auto earlier = std::ranges::find(home.queued, record->l2_hash, &slot::l2_hash);
    record->serial = earlier == home.queued.end() ? ++home.last_serial : earlier->record->serial;
    remove_if(home, [&](const slot& each) { return each.l2_hash == record->l2_hash; });
    if (!succeeds([&] { home.queued.push_back({record->l2_hash, record}); })) return false;
    memory_ += record->memory();
    return true;
  }

  bool remove_if(stripe& home, std::predicate<const slot&> auto doomed) noexcept {
    return 0 != std::erase_if(home.queued, [&](const slot& each) {
             return doomed(each) && (memory_ -= each.record->memory(), true);
           });
  }

  std::array<stripe, 128> stripes_;
  std::size_t cursor_ = 0;
  std::atomic<std::size_t> memory_{0};  ///< Seq_cst, as `worker::ring` needs.
};

}  // namespace arcline::detail
