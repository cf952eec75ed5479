#pragma once

#include <algorithm>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include <arcline/file_cache/core.hpp>
#include <arcline/file_cache/pinned_block.hpp>
#include <arcline/platform/file.hpp>
#include <arcline/platform/scope.hpp>
#include <arcline/policy/guard.hpp>

namespace arcline::detail {

/// One call's reading of a file, from its first block that is not in RAM.
template <some_file_cache_core Core>
class file_reader {
  using file = typename Core::file;
  using group = typename Core::group;
  using table = fetch_table<group>;
  using source = typename table::source;

 public:
  using pin = pinned_block<typename Core::store_type>;

  /// `name` is for errors.
  file_reader(Core& core, file& from, const std::string& name, file_read_options how) noexcept
      : core_(&core), file_(&from), name_(&name), how_(how), layout_(core.store.layout) {}

  /// Gives `consume` the bytes from `begin` to `end`, a block at a time, and returns how many. They
  /// are fewer only if the file has been truncated meanwhile.
  std::size_t read(std::uint64_t begin, std::uint64_t end, std::invocable<pin> auto consume) {
    const block_range all = layout_.blocks_of(begin, end);
    std::size_t done = 0;
    for (block_range rest = all; !rest.empty();) {
      const block_range batch = rest.at_most(layout_.batch());
      std::vector<source> sources(static_cast<std::size_t>(batch.size()));
      const on_exit unread([&] { abandon(sources); });
      begin_batch({.blocks = batch, .call_end = all.end, .begins_call = rest == all}, sources);
      for (std::span<source> left = sources; !left.empty(); left = left.subspan(1), ++rest.first) {
        const extent part = layout_.part_of(rest.first, begin, end);
        std::optional<pin> got = collect(left.front(), part);
        if (!got) got = read_in_turn(rest.first, part, left.subspan(1));
        const std::size_t size = got->size();
        consume(std::move(*got));
        done += size;
        if (size < part.size()) return done;
      }
    }
    return done;
  }

  /// For one who holds the block's range, which no change can then overlap.
  pin read_held(std::uint64_t block, extent part) {
    for (;;) {
      source found;
      const on_exit unread([&] { abandon({&found, 1}); });
      {
        launcher own;
        found = claim(block, own, purpose::held);
      }
      if (found.cached) return {std::move(found.cached), part};
      if (!found.fetched) return {};
      if (std::optional<pin> got = await(found, part)) return std::move(*got);
    }
  }

 private:
  enum class purpose : std::uint8_t { demand, held, read_ahead };

  /// For one disk. Each keeps its file open, and so many show that the disk is behind.
  static constexpr std::size_t max_read_ahead_groups = 64;

  /// Launches the fetches that were started in its scope, however that ends: others may await them.
  struct launcher : immovable {
    launcher() = default;
    ~launcher() {
      if (started) started->launch(then);
    }

    std::shared_ptr<group> started;
    submitter then = submitter::waits;
  };

  /// Claims the blocks and sends for them. The read-ahead follows without waiting for them.
  void begin_batch(demand wanted, std::span<source> sources) {
    block_range ahead;
    {
      launcher own;
      wanted.first_unforeseen = claim_all(wanted.blocks.first, sources, own);
      ahead = plan_read_ahead(wanted);
      if (!ahead.empty()) own.then = submitter::goes_on;
    }
    // It is only a guess, so the read does not fail for lack of memory for it.
    if (!ahead.empty()) static_cast<void>(succeeds([&] { read_ahead(ahead); }));
  }

  /// Gives the first block that had to be started.
  std::uint64_t claim_all(std::uint64_t block, std::span<source> sources, launcher& own) {
    std::uint64_t first_started = no_block;
    for (source& each : sources) {
      if (!each.cached) {
        const source before = std::exchange(each, claim(block, own, purpose::demand));
        if (before.fetched && before.fetched != each.fetched) {
          core_->fetches.abandon(*before.fetched);
        }
      }
      if (each.is_new) first_started = std::min(first_started, block);
      if (each.fetched && !each.is_new) hurry(*each.fetched->group);
      ++block;
    }
    return first_started;
  }

  /// For a block that a change has been in the way of. The same change has probably been in the way
  /// of the `later` ones too, so they are claimed afresh, and can still go out together.
  pin read_in_turn(std::uint64_t block, extent part, std::span<source> later) {
    pin got;
    {
      const range_lock::hold turn(file_->ranges, {block, block + 1});
      got = read_held(block, part);
    }
    launcher own;
    claim_all(block + 1, later, own);
    return got;
  }

  block_range plan_read_ahead(const demand& wanted) noexcept {
    const std::size_t most = std::min(core_->read_ahead, core_->store.prefetch_limit() / 2);
    if (most == 0) return {};
    const guard lock(file_->streams_lock, "files.streams");
    const block_range ahead = file_->streams.follow(wanted, most, layout_.batch());
    return {ahead.first, std::min(ahead.end, layout_.blocks_of(0, file_->size()).end)};
  }

  void read_ahead(block_range rest) {
    rest = rest.at_most(core_->fetches.make_room(static_cast<std::size_t>(rest.size())));
    while (!rest.empty() &&
           file_->disk->read_ahead_groups.load(std::memory_order_relaxed) < max_read_ahead_groups) {
      launcher own;
      own.then = submitter::goes_on;
      for (const std::uint64_t end = rest.at_most(layout_.batch()).end; rest.first < end;) {
        if (core_->fetches.prefetched() >= core_->store.prefetch_limit())
          return;  // Others took the room.
        claim(rest.first++, own, purpose::read_ahead);
      }
    }
  }

  /// Empty for a block that is past the end, or that somebody else holds.
  source claim(std::uint64_t block, launcher& own, purpose why) {
    const block_key key{file_->number, block};
    const auto start = [&]() -> typename table::fetch_pointer {
      if (why != purpose::held && file_->ranges.is_wanted(block)) return nullptr;
      // Only now, when a truncation is either over, or has yet to sweep this shard.
      const std::uint32_t length = layout_.length_of(block, file_->size());
      if (length == 0) return nullptr;
      if (!own.started) own.started = make_group(why == purpose::read_ahead);

      auto added = std::make_shared<typename table::fetch>();
      added->key = key;
      added->group = own.started;
      added->buffer = core_->store.arena.allocate();
      added->bytes = added->buffer.bytes().first(length);
      own.started->add(added);
      return added;
    };
    const interest of_reader = how_.fill_cache ? interest::read_and_cache : interest::read;
    return core_->fetches.claim(key, why == purpose::read_ahead ? interest::later : of_reader,
                                start);
  }

  std::shared_ptr<group> make_group(bool is_read_ahead) const {
    const io_class kind = is_read_ahead ? std::max(how_.kind, io_class::async_read) : how_.kind;
    return std::make_shared<group>(*file_, core_->l2.get(), core_->counters, layout_, kind,
                                   is_read_ahead);
  }

  void hurry(group& joined) const noexcept {
    if (how_.kind == io_class::sync_read) joined.promote();
  }

  /// Empty if the reader must take its turn.
  std::optional<pin> collect(source& found, extent part) {
    if (found.cached) {
      core_->store.count_hit(found.cached, part, how_.fill_cache);
      return pin(std::move(found.cached), part);
    }
    core_->counters.add(found.is_revisit ? file_event::revisit_hit : file_event::miss);
    if (!found.fetched) return std::nullopt;
    if (found.fetched->group->is_read_ahead && !found.is_revisit) {
      core_->counters.add(file_event::prefetch_hit);
    }
    return await(found, part);
  }

  /// Empty if the block must be read again: it has changed, or only its read-ahead has failed.
  std::optional<pin> await(source& found, extent part) {
    hurry(*found.fetched->group);
    found.fetched->group->wait();
    typename table::fetch_pointer done = std::move(found.fetched);
    using enum delivery;
    const delivery outcome = core_->fetches.take(*done, file_->in_ram, part, how_.fill_cache);
    if (outcome == stale || (outcome == failed && done->group->is_read_ahead)) return std::nullopt;
    if (outcome == failed) raise_for_path(done->error, "cannot read", *name_);
    if (outcome == newly_cached) core_->note_arrival(done->key);
    if (outcome == kept_prefetched) core_->fetches.make_room(0);
    const std::span<const std::byte> bytes = done->bytes;
    return pin(std::move(done), bytes, part);
  }

  void abandon(std::span<source> unread) noexcept {
    for (const source& each : unread) {
      if (each.fetched) core_->fetches.abandon(*each.fetched);
    }
  }

  Core* core_;
  file* file_;
  const std::string* name_;
  file_read_options how_;
  block_layout layout_;
};

}  // namespace arcline::detail
