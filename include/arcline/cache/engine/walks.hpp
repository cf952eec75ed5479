// Visiting many entries. A walk holds one index chain or sublist at a time, briefly, and pins what
// it finds there, so that its visitor runs with no lock held.
#pragma once

#include <algorithm>
#include <cstddef>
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
    const on_exit let_go([&] {
      for (const load_start& each : held) {
        if (each.hit) release(each.hit, pin_purpose::look);
        if (each.joined != nullptr) leave_load(*each.joined);
      }
      held.clear();
    });
    index_.visit_next(cursor, [&](chain& locked) {
      if (treatment == on_load::cancel) {
        locked.remove_if([](item each) { return each.load() != nullptr; });
      }
      locked.for_each([&](item each) {
        if (each.entry() == nullptr && treatment != on_load::visit) return;
        // The place is made first, so that a failed allocation leaves nothing to undo.
        if (!cursor.has_passed(each.hash())) share(each, held.emplace_back());
      });
    });
    for (const load_start& each : held) {
      visit(each.hit ? item(*each.hit.entry) : item(*each.joined));
    }
  }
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
  return met.status.is_removed() || visit(met);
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
