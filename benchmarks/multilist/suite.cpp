#include <cstddef>
#include <cstdint>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include <arcline/multilist.hpp>
#include <arcline/platform/cpu.hpp>

#include "suites.hpp"
#include "support/measure.hpp"

namespace arcline::bench {
namespace {

/// A multilist of a fixed length, whose elements are taken off and put back.
template <complete_policy Policy>
class requeuing {
 public:
  explicit requeuing(std::size_t length) : elements_(length) {
    for (element& each : elements_) list_.insert(each);
  }

  /// As an eviction does: constant time for every list.
  tally oldest() {
    for (std::uint64_t done = 0; done < count; ++done) {
      if (element* const taken = list_.take_old()) list_.insert(*taken);
    }
    return {count, 0};
  }

  /// As a hit in `exact_arc` does: linear in the sublist's length for `slist`.
  tally any() {
    for (std::uint64_t done = 0; done < count; ++done) {
      element& chosen = elements_[detail::thread_random() % elements_.size()];
      if (list_.remove(chosen)) list_.insert(chosen);
    }
    return {count, 0};
  }

 private:
  static constexpr std::uint64_t count = 256;

  struct alignas(detail::fetch_size) element : multilist_hook<typename Policy::list> {};

  std::vector<element> elements_;
  multilist<element, Policy> list_;
};

template <complete_policy Policy>
void add_rows() {
  using subject = requeuing<Policy>;
  const auto add_row = [](const std::string& name, tally (subject::*work)(), std::size_t length) {
    add({name + '_' + std::to_string(length), detail::cpu_count(), Policy::name(), [=]() -> step {
           return [work, list = std::make_shared<subject>(length)](std::size_t /*thread*/) {
             return (*list.*work)();
           };
         }});
  };
  add_row("oldest_of", &subject::oldest, 16'384);
  for (const std::size_t length : {256U, 2'048U, 16'384U}) add_row("any_of", &subject::any, length);
}

}  // namespace

void add_multilist_suite() {
  add_rows<single_lock_policy>();
  add_rows<policy<slist, std::mutex, single>>();
  add_rows<policy<tailq, std::mutex, by_hash>>();
  add_rows<multilist_policy>();
  add_rows<policy<slist, cache_aligned<std::mutex>, by_hash>>();
  add_rows<policy<tailq, cache_aligned<spinlock>, by_hash>>();
}

}  // namespace arcline::bench
