// Compaction may hold half of the buffers, so there are always some for reads.

#include <chrono>
#include <iostream>
#include <utility>
#include <vector>

#include <arcline/buffer_pool.hpp>

int main() {
  using pool_type = arcline::buffer_pool<>;
  pool_type pool({.buffers = 8, .buffer_size = 128 << 10});
  pool_type::quota compaction(pool, 4);

  std::vector<pool_type::buffer> merging;
  while (auto buffer = compaction.try_acquire()) merging.push_back(std::move(buffer));
  std::cout << "compaction holds " << merging.size() << '\n';
  if (!compaction.acquire_for(std::chrono::milliseconds(1))) std::cout << "and gets no more\n";

  const auto reading = pool.acquire();
  std::cout << "a read gets " << reading.bytes().size() << " bytes\n";
}
