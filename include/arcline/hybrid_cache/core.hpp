#pragma once

#include <algorithm>
#include <chrono>
#include <concepts>
#include <cstdint>
#include <exception>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <utility>

#include <arcline/hybrid_cache/feed.hpp>
#include <arcline/hybrid_cache/levels.hpp>
#include <arcline/hybrid_cache/stats.hpp>
#include <arcline/platform/compiler.hpp>
#include <arcline/platform/errors.hpp>
#include <arcline/platform/scope.hpp>
#include <arcline/vdev_queue/task_threads.hpp>

namespace arcline::detail {

/// The calls of a hybrid cache that go further than RAM. `hybrid_levels` has the protocol.
template <some_hybrid_levels Levels>
class hybrid_core : public Levels {
  using key_type = typename Levels::key_type;
  using ram_type = typename Levels::ram_type;
  using records_type = typename Levels::records_type;
  using handle = typename ram_type::handle;
  using load_step = typename ram_type::load_step;
  using load_ticket = typename ram_type::load_ticket;
  using pending_load = typename ram_type::pending_load;
  using decoded = std::optional<typename records_type::decoded>;

 public:
  hybrid_core(const typename Levels::options& chosen,
              typename Levels::store_type::device_type* borrowed)
      : Levels(chosen, borrowed), feed(*this, chosen.l2_feed_thread) {
    readers_.start([](const std::function<void()>& start) { start(); });
  }

  ~hybrid_core() { readers_.stop(); }

  /// For a key that RAM has just missed. With `waits`, the step is a hit or nothing.
  [[ARCLINE_NOINLINE]] load_step look_further(const key_type& key, bool waits) {
    const std::string bytes = records_type::encode_key(key);
    const l2_key on_l2 = this->store.key_of(text_as_bytes(bytes));
    if (!this->queue.find(this->ram.hash_of(key), on_l2, false) && !this->store.find(on_l2.hash)) {
      this->store.count(l2_event::miss);
      return {};
    }
    load_step step = waits ? this->ram.begin_own_load(key) : this->ram.begin_load(key);
    if (step.ticket) fetch(step, on_l2, {.waits = waits, .will_load = false});
    if (!step.pending) return step;
    step.pending = as_lookup(std::move(step.pending));
    if (waits) step.hit = await(key, std::exchange(step.pending, {}));
    return step;
  }

  /// The result of a load that another call has begun. Empty if that was a read of L2, and failed.
  std::optional<handle> join(const key_type& key, const pending_load& other) {
#if defined(__cpp_exceptions)
    try {
      return await(key, other);
    } catch (const second_level_miss&) {
      return std::nullopt;
    }
#else
    static_assert(sizeof(Levels) == 0, "arcline: hybrid_cache::get_or_load needs exceptions");
#endif
  }

  /// For a step with a ticket. It keeps that only if the loader is needed. If a read fails, it is
  /// empty with `waits`; without, its pending load throws `second_level_miss`.
  [[ARCLINE_NOINLINE]] void load_from_l2(load_step& step, bool waits) {
    const std::string bytes = records_type::encode_key(step.ticket.key());
    fetch(step, this->store.key_of(text_as_bytes(bytes)), {.waits = waits, .will_load = true});
    if (step.ticket) feed.note_new_value(this->ram.hash_of(step.ticket.key()));
  }

  /// `write_ram` is given the key, and returns the new value's handle.
  handle put(key_type key, std::invocable<key_type&&> auto write_ram) {
    const std::string bytes = records_type::encode_key(key);
    const hash_bits hash = this->ram.hash_of(key);
    typename Levels::queue_type::record_pointer rejected;
    begin_write(hash, bytes);
    const on_exit at_last([&] {
      if (this->queue.end_write(hash, std::move(rejected))) feed.note_queued();
      feed.note_new_value(hash);  // Only now, or the feed might pass it over as being written.
    });
    handle stored = write_ram(std::move(key));
    if (!stored.cached()) rejected = feed.record_for({this->ram, stored});
    return stored;
  }

  bool erase(const key_type& key) {
    const hash_bits hash = this->ram.hash_of(key);
    const bool was_below = begin_write(hash, records_type::encode_key(key));
    const on_exit at_last([&] { this->queue.end_write(hash, nullptr); });
    return this->ram.erase(key) || was_below;
  }

  void clear() noexcept {
    this->queue.begin_clear();
    const typename Levels::store_type::writer log(this->store);
    log->clear();
    this->ram.clear();
    this->queue.end_clear();
    this->charge_index();
  }

  [[nodiscard]] hybrid_cache_stats stats() const noexcept {
    const auto less = [](std::uint64_t all, std::uint64_t some) {
      return all - std::min(all, some);
    };
    hybrid_cache_stats all;
    static_cast<cache_stats&>(all) = this->ram.stats();
    this->store.describe(all);
    all.hits += all.l2_hits;
    all.misses = all.l2_misses + all.joined_loads;
    all.loads = less(all.loads, this->counters.total(hybrid_event::read));
    all.load_errors = less(all.load_errors, this->counters.total(hybrid_event::failed_read));
    all.weight += all.l2_hdr_size;
    all.capacity = this->capacity();
    all.l2_queued_size = this->queue.memory();
    all.l2_rejections = this->counters.total(hybrid_event::rejection);
    return all;
  }

  hybrid_feed<Levels> feed;

 private:
  struct manner {
    bool waits;
    bool will_load;
  };

  handle await(const key_type& key, const pending_load& other) {
    readers_.help_until(this->ram.hash_of(key),
                        [&](std::chrono::milliseconds limit) { return other.wait_for(limit); });
    return other.get();
  }

  /// True if the queue or L2 had a value.
  bool begin_write(hash_bits hash, const std::string& key) {
    const std::uint64_t l2_hash = this->store.key_of(text_as_bytes(key)).hash;
    const bool was_queued = this->queue.begin_write(hash, l2_hash);
    return this->store.erase(l2_hash) || was_queued;
  }

  /// The queue comes first, since a record leaves it only once L2 has it.
  void fetch(load_step& step, l2_key key, manner how) {
    const hash_bits hash = this->ram.hash_of(step.ticket.key());
    const auto queued = this->queue.find(hash, key, how.will_load);
    if (!queued && how.will_load && !this->store.find(key.hash))
      return this->store.count(l2_event::miss);

    this->counters.add(hybrid_event::read);
    decoded found = queued ? this->records.decode(queued->value()) : std::nullopt;
    if (queued && !found) this->queue.remove(*queued);
    if (found || how.waits) {
      step.hit = finish(step.ticket, found ? std::move(found) : read(key), how);
      return;
    }
    step.pending = step.ticket.pending();
    readers_.submit([this, bytes = std::string(bytes_as_text(key.bytes)),
                     l2_hash = key.hash] { return read({text_as_bytes(bytes), l2_hash}); },
                    [this, ticket = std::move(step.ticket), how](decoded got) mutable {
                      finish(ticket, std::move(got), how);
                    },
                    hash);
  }

  /// A lack of memory for it is a miss like any other.
  decoded read(l2_key key) noexcept {
    decoded found;
    const auto decode = [&](std::span<const std::byte> value) {
      if (decoded got = this->records.decode(value)) found.emplace(std::move(*got));
      return found.has_value();
    };
    if (!succeeds([&] { this->store.read(key, decode); })) this->store.erase(key.hash);
    return found;
  }

  handle finish(load_ticket& ticket, decoded found, manner how) {
    if (!found) {
      // A loader asks again, and its miss is counted then.
      if (!how.will_load) this->store.count(l2_event::miss);
      this->counters.add(hybrid_event::failed_read);
      ticket.fail(std::make_exception_ptr(second_level_miss()));
      return {};
    }
    this->store.count(l2_event::hit);
    return found->lifetime ? ticket.complete(std::move(found->value), *found->lifetime)
                           : ticket.complete(std::move(found->value));
  }

  task_threads readers_;
};

}  // namespace arcline::detail
