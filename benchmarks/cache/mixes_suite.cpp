// The cache beside its rivals on more than small numbers: strings, weights, writes, loads and size.

#include <concepts>
#include <cstddef>
#include <functional>
#include <memory>
#include <set>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include <arcline/platform/cpu.hpp>

#include "cache/entries.hpp"
#include "cache/field.hpp"
#include "suites.hpp"
#include "support/measure.hpp"

namespace arcline::bench {
namespace {

void add_columns(const std::string& name, const workload& (*work)(),
                 const std::vector<contender>& field) {
  for (const std::size_t threads : std::set<std::size_t>{1, detail::cpu_count()}) {
    for (const contender& each : field) add(trial_of(each, name, work, threads));
  }
}

template <cache_item Item, fetching_cache Ours = arcline_cache<Item>>
std::vector<contender> fetching_field() {
  std::vector<contender> field;
  for_each_in_field<Item, Ours>([&]<class Cache>(const char* name, std::type_identity<Cache>) {
    field.push_back(make_contender<Cache>(name));
  });
  return field;
}

std::vector<contender> overwriting_field() {
  std::vector<contender> field;
  for_each_in_field<plain_item>([&]<class Cache>(const char* name, std::type_identity<Cache>) {
    if constexpr (std::same_as<Cache, absent>) {
      field.push_back({name, nullptr});
    } else if constexpr (overwriting_cache<Cache>) {
      field.push_back({name, [](const workload& work, std::size_t threads) -> step {
                         return std::bind_front(&server<Cache>::serve_with_writes,
                                                std::make_shared<server<Cache>>(work, threads));
                       }});
    }
  });
  return field;
}

/// A contender whose trials all use the one cache of this type, filled when the first is run.
template <fetching_cache Cache>
contender sharing(std::string name, tally (server<Cache>::*serve)(std::size_t)) {
  return {std::move(name), [serve](const workload& work, std::size_t /*threads*/) -> step {
            // Never destroyed: freeing millions of entries would hold up the exit for seconds.
            static auto* const shared = new server<Cache>(work, detail::cpu_count());
            return std::bind_front(serve, shared);
          }};
}

std::vector<contender> large_field() {
  using ours = arcline_cache<plain_item>;
  std::vector<contender> field;
  for_each_in_field<plain_item>([&]<class Cache>(const char* name, std::type_identity<Cache>) {
    if constexpr (std::same_as<Cache, absent>) {
      field.push_back({name, nullptr});
    } else {
      field.push_back(sharing<Cache>(name, &server<Cache>::serve));
    }
  });
  field.insert(field.begin() + 1,
               sharing<ours>("arcline_batched", &server<ours>::serve_in_batches));
  return field;
}

const workload& large() {
  static const workload made = uniform_hits(entries_or(10'000'000));
  return made;
}

}  // namespace

void add_mixes_suite() {
  add_columns("large", large, large_field());  // First, as it has every row of the table.
  add_columns("strings", named_zipf_hits, fetching_field<string_item>());
  add_columns("strings_churn", named_churn, fetching_field<string_item>());
  add_columns("weights", churn, fetching_field<weighted_item>());
  add_columns("writes", zipf_writes, overwriting_field());
  add_columns("get_or_load", churn, fetching_field<plain_item, loading_cache>());
}

}  // namespace arcline::bench
