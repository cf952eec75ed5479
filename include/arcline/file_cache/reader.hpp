#pragma once

#include <algorithm>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include <arcline/file_cache/core.hpp>
#include <arcline/file_cache/dirty_writer.hpp>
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
      begin_batch({.blocks = batch,
                   .call_end = all.end,
                   .begins_call = rest == all,
                   .file_end = file_end()},
                  sources);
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
      claim_and_launch([&](group_pointer& own) {
        found = claim(block, own, purpose::held);
        return submitter::waits;
      });
      if (found.cached) return {std::move(found.cached), part};
      if (found.dirty.has(part)) return {std::move(found.dirty.image), found.dirty.bytes, part};
      if (found.dirty.image) {
        auto whole = dirty_writer(*core_, *file_, *name_).complete(block, how_.kind);
        const std::span<const std::byte> bytes = whole->bytes().first(found.dirty.bytes.size());
        return {std::move(whole), bytes, part};
      }
      if (!found.fetched) return {};
      if (std::optional<pin> got = await(found, part)) return std::move(*got);
    }
  }

  /// Empty if that would take I/O, or a wait for a writer.
  std::optional<pin> read_if_ready(std::uint64_t block, extent part) {
    group_pointer none;
    source found = claim(block, none, purpose::if_ready);
    const on_exit unread([&] { abandon({&found, 1}); });
    const bool is_fetched = found.fetched && !found.fetched->error;
    if (!found.cached && !found.dirty.has(part) && !is_fetched) return std::nullopt;
    return collect(found, part);
  }

  /// Sends for as many as there is room for, and gives the block after those.
  std::uint64_t prefetch(block_range wanted) { return read_ahead(wanted, 0); }

 private:
  using group_pointer = std::shared_ptr<group>;

  enum class purpose : std::uint8_t { demand, held, read_ahead, if_ready };

  /// For one disk. Each keeps its file open, and so many show that the disk is behind.
  static constexpr std::size_t max_read_ahead_groups = 64;

  /// A sequential reader's disk reads through this many times the queue's largest gap. By default
  /// that is what a spinning disk reads in half a seek.
  static constexpr std::size_t gaps_read_through = 16;

  [[nodiscard]] std::uint64_t file_end() const noexcept {
    return layout_.blocks_of(0, file_->size()).end;
  }

  [[nodiscard]] bool is_cached(std::uint64_t block) const noexcept {
    return core_->store.blocks.contains(block_key{file_->number, block});
  }

  /// Sends for the fetches that `claims` starts, even if it throws: others may await them. It says
  /// what this thread will do next.
  static void claim_and_launch(std::invocable<group_pointer&> auto claims) {
    group_pointer started;
    const auto launch = [&](submitter then) {
      if (started) started->launch(then);
    };
    launch(
        observing_errors([&] { return claims(started); },
                         [&](const std::exception_ptr& /*error*/) { launch(submitter::goes_on); }));
  }

  /// Claims the blocks and sends for them. The read-ahead follows without waiting for them.
  void begin_batch(demand wanted, std::span<source> sources) {
    block_range ahead;
    claim_and_launch([&](group_pointer& own) {
      wanted.first_unforeseen = claim_all(wanted.blocks.first, sources, own);
      if (!std::ranges::all_of(sources, &source::is_at_hand)) ahead = plan_read_ahead(wanted);
      return ahead.empty() ? submitter::waits : submitter::goes_on;
    });
    if (ahead.empty()) return;
    const std::uint64_t gap = layout_.block_at(file_->disk->options().read_gap_limit);
    // It is only a guess, so the read does not fail for lack of memory for it.
    static_cast<void>(succeeds([&] { read_ahead(ahead, gaps_read_through * gap); }));
  }

  /// Gives the first block that had to be started.
  std::uint64_t claim_all(std::uint64_t block, std::span<source> sources, group_pointer& own) {
    std::uint64_t first_started = no_block;
    for (source& each : sources) {
      // A hit needs no lock. The first is seldom one, or the caller would not be here.
      if (!each.is_at_hand() && !each.fetched && &each != sources.data()) {
        each.cached = core_->store.blocks.peek(block_key{file_->number, block});
      }
      if (!each.is_at_hand()) {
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
    claim_and_launch([&](group_pointer& own) {
      claim_all(block + 1, later, own);
      return submitter::waits;
    });
    return got;
  }

  block_range plan_read_ahead(const demand& wanted) noexcept {
    const std::size_t most = std::min(core_->read_ahead, core_->store.prefetch_limit() / 2);
    if (most == 0) return {};
    const guard lock(file_->streams_lock, "files.streams");
    return file_->streams.follow(wanted, most, layout_.batch(),
                                 [&](std::uint64_t block) { return is_cached(block); });
  }

  /// Runs of up to `max_gap` cached blocks are read too, and dropped. Gives the block that it
  /// stopped at.
  std::uint64_t read_ahead(block_range wanted, std::uint64_t max_gap) {
    const block_range all =
        wanted.at_most(core_->fetches.make_room(static_cast<std::size_t>(wanted.size())));
    block_range rest = all;
    while (!rest.empty() && has_room_to_prefetch() &&
           file_->disk->read_ahead_groups.load(std::memory_order_relaxed) < max_read_ahead_groups) {
      claim_and_launch([&](group_pointer& own) {
        const std::uint64_t end = rest.at_most(layout_.batch()).end;
        while (rest.first < end && has_room_to_prefetch()) {
          block_range gap{rest.first, rest.first};
          while (gap.end < all.end && is_cached(gap.end)) ++gap.end;
          if (gap.size() <= max_gap && gap != all && !is_on_l2(gap.end)) read_through(gap, own);
          if (gap.end < all.end) claim(gap.end++, own, purpose::read_ahead);
          rest.first = gap.end;
        }
        return submitter::goes_on;
      });
    }
    return rest.first;
  }

  /// Others may have taken the room that was made.
  [[nodiscard]] bool has_room_to_prefetch() const noexcept {
    return core_->fetches.prefetched() < core_->store.prefetch_limit();
  }

  [[nodiscard]] bool is_on_l2(std::uint64_t block) const noexcept {
    return core_->l2 && core_->l2->has(file_->in_ram->on_l2, block);
  }

  void read_through(block_range gap, group_pointer& own) {
    for (; !gap.empty() && has_room_to_prefetch(); ++gap.first) {
      const typename table::fetch_pointer added = add_fetch(gap.first, 0, own, true);
      added->is_filler = true;
      core_->fetches.charge(*added);
    }
  }

  /// Empty for a block that is past the end, or that somebody else holds.
  source claim(std::uint64_t block, group_pointer& own, purpose why) {
    dirty_view dirty;
    const auto start = [&]() -> typename table::fetch_pointer {
      const bool is_wanted = why != purpose::held && file_->ranges.is_wanted(block);
      // Only now, when a write or a truncation is either over, or has yet to sweep this shard.
      if (!file_->dirty.empty()) dirty = find_dirty(block);
      const std::uint32_t length = layout_.length_of(block, file_->size());
      if (is_wanted || dirty.image || length == 0 || why == purpose::if_ready) return nullptr;
      return add_fetch(block, length, own, why == purpose::read_ahead);
    };
    const interest of_reader = how_.fill_cache ? interest::read_and_cache : interest::read;
    source found = core_->fetches.claim({file_->number, block},
                                        why == purpose::read_ahead ? interest::later : of_reader,
                                        start, why == purpose::if_ready);
    found.dirty = std::move(dirty);
    return found;
  }

  [[nodiscard]] dirty_view find_dirty(std::uint64_t block) const noexcept {
    const guard lock = file_->dirty.lock();
    const auto* const found = file_->dirty.find(block);
    if (found == nullptr) return {};
    return {found->image, found->image->bytes().first(layout_.length_of(block, file_->size())),
            found->is_whole ? std::nullopt : std::optional(found->changed)};
  }

  typename table::fetch_pointer add_fetch(std::uint64_t block, std::uint32_t length,
                                          group_pointer& own, bool is_read_ahead) {
    if (!own) own = make_group(is_read_ahead);
    auto added = std::make_shared<typename table::fetch>();
    added->key = {file_->number, block};
    added->group = own;
    added->buffer = core_->store.arena.allocate();
    added->bytes = added->buffer.bytes().first(length);
    added->stored = std::min(length, layout_.length_of(block, file_->stored_size()));
    own->add(added);
    return added;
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
    if (found.dirty.has(part)) {
      core_->counters.add(file_event::revisit_hit);
      return pin(std::move(found.dirty.image), found.dirty.bytes, part);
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
