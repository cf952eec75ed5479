// Uses a cache from TBB tasks, with a loader that does parallel work of its own.
//
// While a loader waits for its inner loop, TBB lends its thread to other tasks, the outer loop's
// among them. If one of those asks for a key that is being loaded, it waits on top of the loader's
// stack, and that load can never end. The cache then throws `load_cycle` rather than hang. With
// `isolate`, the thread takes only the inner loop's tasks.

#include <atomic>
#include <cstddef>
#include <iostream>
#include <vector>

#include <oneapi/tbb/parallel_for.h>
#include <oneapi/tbb/task_arena.h>

#include <arcline/cache.hpp>

int main() {
  arcline::cache<std::size_t, std::vector<std::size_t>> tables(100);

  const auto multiples_of = [](std::size_t factor) {
    std::vector<std::size_t> table(100'000);
    tbb::this_task_arena::isolate([&] {
      tbb::parallel_for(std::size_t{0}, table.size(),
                        [&](std::size_t row) { table[row] = row * factor; });
    });
    return table;
  };

  std::atomic<int> right_answers = 0;
  tbb::parallel_for(std::size_t{0}, std::size_t{1'000}, [&](std::size_t row) {
    // A handle may be released on any thread, so tasks can pass it on.
    const auto table = tables.get_or_load(row % 8, multiples_of);
    if (table->at(row) == row * (row % 8)) ++right_answers;
  });
  std::cout << tables.stats().loads << " loads for " << right_answers << " lookups\n";
}
