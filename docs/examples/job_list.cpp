// A multilist of jobs that the program owns.

#include <array>
#include <cstddef>
#include <iostream>

#include <arcline/multilist.hpp>

namespace {

struct job : arcline::multilist_hook<> {
  explicit job(int number) : id(number) {}
  int id;
};

}  // namespace

int main() {
  std::array jobs{job(1), job(2), job(3)};
  arcline::multilist<job> waiting;  // By default, each thread inserts into a sublist of its own.
  for (job& each : jobs) waiting.insert(each);

  if (const job* next = waiting.take_old()) std::cout << "took " << next->id << '\n';
  if (waiting.remove(jobs[1])) std::cout << "cancelled " << jobs[1].id << '\n';

  for (std::size_t index = 0; index < waiting.sublist_count(); ++index) {
    for (const job& each : waiting.lock(index)) std::cout << "left " << each.id << '\n';
  }
}
