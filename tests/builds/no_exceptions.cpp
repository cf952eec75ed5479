// Built with -fno-exceptions -fno-rtti. The portable parts must work, and what would throw must
// abort with its message, which ctest looks for.

#include <array>
#include <chrono>
#include <csignal>
#include <cstdlib>
#include <optional>
#include <utility>

#include <arcline/cache.hpp>
#include <arcline/multilist.hpp>

// These give every member that is no template. The others are called below.
template class arcline::cache<int, int>;
template class arcline::multilist<arcline::multilist_hook<arcline::tailq>>;

namespace {

template <class Cache>
bool writes_and_reads(Cache& cache) {
  const auto first = cache.put(1, 10);
  int sum = 0;
  const auto add = [&](int /*key*/, const auto& found) { sum += found ? *found : 0; };
  return *cache.replace(first, 11) == 11 && !cache.insert(1, 12).second &&
         *cache.emplace(2, 20) == 20 && cache.get_many(std::array{1, 2, 3}, add) == 2 &&
         sum == 31 && *cache.get(1) == 11 && *cache.peek(2) == 20 && cache.erase(2) &&
         !cache.contains(2);
}

template <class Cache>
bool loads(Cache& cache) {
  const auto same = [](int key) { return key; };
  auto first = cache.begin_load(3);
  auto second = cache.begin_load(3);
  const bool has_waited = !second.pending.wait_for(std::chrono::seconds(0));
  first.ticket.complete(3);
  return has_waited && *second.pending.get() == 3 &&
         *cache.begin_load(4).ticket.complete_with([] { return 4; }) == 4 &&
         !cache.get_or_load(5, [](int /*key*/) { return std::optional<int>(); }) &&
         *cache.get_or_load(5, same, std::chrono::seconds(1)) == 5;
}

template <class Cache>
bool walks(Cache& cache) {
  int visits = 0;
  const auto count = [&](int /*key*/, int /*value*/) { ++visits; };
  cache.for_each(count);
  cache.for_each_coldest(1, count);
  return visits == 5 && cache.erase_if([](int key, int /*value*/) { return key == 5; }) == 1 &&
         cache.erase_if([](int /*key*/) { return true; }) == 3;
}

template <class Cache>
bool works(arcline::reclaim_mode mode) {
  Cache cache(
      {.capacity = 4, .on_removal = [](int, int, arcline::removal_cause) {}, .reclaim = mode});
  if (!writes_and_reads(cache) || !loads(cache) || !walks(cache)) return false;
  for (int key = 0; key < 10; ++key) cache.put(key, key);
  return cache.size() == 4;
}

bool expires_and_calls_back() {
  std::chrono::steady_clock::time_point now;
  arcline::cache<int, int> cache(
      {.capacity = 4, .expire_after_write = std::chrono::seconds(1), .clock = [&] { return now; }});
  int sum = 0;
  auto ticket = cache.begin_load(1).ticket;
  const auto waiter = ticket.pending().on_ready([&](const auto& done) { sum += *done.get(); });
  ticket.complete(10);
  const auto loader = [](auto keys) { return std::array{std::pair(keys[0], 20)}; };
  cache.get_or_load_many({1, 2}, loader, [&](int /*key*/, auto found) { sum += *found; });
  now += std::chrono::seconds(1);
  return sum == 40 && *cache.compute(1, [](const int* old) { return old == nullptr; }) == 1;
}

bool takes_from_a_multilist() {
  using hook = arcline::multilist_hook<arcline::tailq>;
  hook element;
  arcline::multilist<hook> list(2);
  list.insert(element);
  return list.take_old_if([](hook& /*any*/) { return true; }) == &element;
}

extern "C" void leave_quietly(int /*signal*/) { std::_Exit(EXIT_SUCCESS); }

}  // namespace

int main() {
  if (!works<arcline::cache<int, int>>(arcline::reclaim_mode::background) ||
      !works<arcline::multilist_arc<int, int>>(arcline::reclaim_mode::caller) ||
      !expires_and_calls_back() || !takes_from_a_multilist()) {
    return EXIT_FAILURE;
  }
  static_cast<void>(std::signal(SIGABRT, leave_quietly));
  const arcline::cache<int, int> refused({.capacity = 1, .sublists = 5'000});
  return EXIT_FAILURE;
}
