// A block cache whose memory comes from an arena, and goes back to the system after a shrink.

#include <algorithm>
#include <cstddef>
#include <iostream>

#include <arcline/block_arena.hpp>
#include <arcline/cache.hpp>

int main() {
  arcline::block_arena<> arena(64 << 10);  // Declared first: it must outlive its blocks.
  arcline::cache<int, arcline::block_arena<>::block> blocks(256);

  const auto read_block = [&](int /*number*/) {
    auto block = arena.allocate();
    std::ranges::fill(block.bytes(), std::byte{0});  // Or pread, with O_DIRECT.
    return block;
  };
  for (int number = 0; number < 256; ++number) blocks.get_or_load(number, read_block);
  std::cout << (arena.stats().resident_bytes >> 20U) << " MiB\n";

  blocks.set_capacity(64);
  arena.trim();  // Or leave it to the arena's thread, which takes a second or two.
  std::cout << (arena.stats().resident_bytes >> 20U) << " MiB\n";
}
