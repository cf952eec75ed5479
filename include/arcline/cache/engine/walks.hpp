// Visiting many entries. A walk holds one index chain or sublist at a time, briefly, and pins what
// it finds there, so that its visitor runs with no lock held.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

#include <arcline/cache/engine/engine.hpp>
#include <arcline/cache/engine/loads.hpp>
#include <arcline/platform/function_ref.hpp>
#include <arcline/platform/scope.hpp>

namespace arcline::detail {

/// Visits each key that stays throughout exactly once, and others at most once.
template <replacement_algorithm R>
void engine<R>::walk(on_load treatment, function_ref<void(item)> visit) {
  std::vector<load_start> held;
  for (index_cursor cursor; cursor;) {
    const auto collect = [&](chain& locked) {
      if (treatment == on_load::cancel) {
        locked.remove_if([](item each) { return each.load() != nullptr; });
      }
      locked.for_each([&](item each) {
        if (each.entry() == nullptr && treatment != on_load::visit) return;
        // The place is made first, so that a failed allocation leaves nothing to undo.
        if (!cursor.has_passed(each.hash())) share(each, held.emplace_back());
      });
    };
    visit_chain(held, [&] { index_.visit_next(cursor, collect); }, visit);
  }
}

/// Visits what `collect` puts into `held`, unless that has expired, and lets go of it.
template <replacement_algorithm R>
void engine<R>::visit_chain(std::vector<load_start>& held, function_ref<void()> collect,
                            function_ref<void(item)> visit) {
  const on_exit let_go([&] {
    for (const load_start& each : held) {
      if (each.hit) release(each.hit, pin_purpose::look);
      if (each.joined != nullptr) leave_load(*each.joined);
    }
    held.clear();
  });
  collect();
  for (const load_start& each : held) {
    if (!each.hit) {
      visit(item(*each.joined));
    } else if (!is_expired(*each.hit.entry)) {
      visit(item(*each.hit.entry));
    }
  }
}

/// Until `visit` returns false. A list need not be walkable from its new end, so this ranks the
/// hashes of the whole index, and then looks each up. That pins no more than it is visiting.
template <replacement_algorithm R>
void engine<R>::walk_hottest(function_ref<bool(const node&)> visit) {
  struct ranked_hash {
    hash_bits hash;
    std::uint32_t rank;
  };
  std::vector<ranked_hash> order;
  for (index_cursor cursor; cursor;) {
    index_.visit_next(cursor, [&](const chain& locked) {
      locked.for_each([&](item each) {
        if (each.entry() == nullptr || cursor.has_passed(each.hash())) return;
        order.push_back({each.hash(), replacement_.rank_of(*each.entry())});
      });
    });
  }
  // Keys that share a hash are visited together, at the rank of the hottest.
  std::ranges::sort(order, {}, [](ranked_hash each) { return std::pair(each.hash, each.rank); });
  order.erase(std::ranges::unique(order, {}, &ranked_hash::hash).begin(), order.end());
  std::ranges::sort(order, {}, &ranked_hash::rank);

  std::vector<load_start> held;
  bool goes_on = true;
  for (auto next = order.begin(); goes_on && next != order.end(); ++next) {
    walk_hash(next->hash, on_load::skip, held,
              [&](item each) { goes_on = goes_on && visit(*each.entry()); });
  }
}

/// Visits those of one hash. `held` is empty, and only spares an allocation for each call.
template <replacement_algorithm R>
void engine<R>::walk_hash(hash_bits hash, on_load treatment, std::vector<load_start>& held,
                          function_ref<void(item)> visit) {
  const auto collect = [&] {
    index_.lock(hash).for_each([&](item each) {
      const bool is_wanted = each.entry() != nullptr || treatment == on_load::visit;
      if (is_wanted && each.hash() == hash) share(each, held.emplace_back());
    });
  };
  visit_chain(held, collect, visit);
}

/// In about the order of eviction, until `visit` returns false.
template <replacement_algorithm R>
void engine<R>::walk_coldest(function_ref<bool(const node&)> visit) {
  replacement_.walk_coldest([&](node& met) { return visit_counted(met, visit); });
}

/// Of the `depth` oldest entries of each list, those that eviction would not spare.
template <replacement_algorithm R>
void engine<R>::walk_near_eviction(std::size_t depth, function_ref<void(const node&)> visit) {
  const auto visit_all = [&](const node& met) { return visit(met), true; };
  replacement_.walk_near_eviction(depth, [&](node& met) { return visit_counted(met, visit_all); });
}

template <replacement_algorithm R>
bool engine<R>::visit_counted(node& met, function_ref<bool(const node&)> visit) {
  const on_exit let_go([&] { release({&met, nullptr}, pin_purpose::look); });
  return met.status.is_removed() || is_expired(met) || visit(met);
}

/// It reads the whole index: to keep a total, each hit would have to write a shared line.
template <replacement_algorithm R>
std::size_t engine<R>::pinned_weight() {
  std::vector<const void*> named;
  hazards_.scan([&](const void* entry) { named.push_back(entry); });
  std::ranges::sort(named);
  std::size_t sum = 0;
  const auto add = [&](const node* entry) {
    if (entry->status.counted_pins() != 0 ||
        std::ranges::binary_search(named, static_cast<const void*>(entry))) {
      sum += entry->weight();
    }
  };
  for (index_cursor cursor; cursor;) {
    index_.visit_next(cursor, [&](const chain& locked) {
      locked.for_each([&](item each) {
        if (each.entry() != nullptr && !cursor.has_passed(each.hash())) add(each.entry());
      });
    });
  }
  return sum;
}

/// For the holder of a counted pin: whether that is the entry's only one.
template <replacement_algorithm R>
bool engine<R>::has_one_pin(node& counted) const noexcept {
  return counted.status.counted_pins() == 1 && !hazards_.names(&counted);
}

}  // namespace arcline::detail
