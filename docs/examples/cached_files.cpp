// A file is written and read through the cache, and then read back from the second level.

#include <cstddef>
#include <filesystem>
#include <iostream>
#include <span>
#include <string>
#include <string_view>

#include <arcline/file_cache.hpp>

int main() {
  arcline::file_cache<>::options options;
  options.capacity = 64 << 20;
  options.l2_path = "example-l2";  // On an SSD, in front of slower disks.
  options.l2_size = 256 << 20;
  options.l2_feed_thread = false;  // Only so that this example knows when L2 has the block.
  arcline::file_cache<> files(options);

  const auto file = files.open("example-data", arcline::open_mode::create);
  std::filesystem::remove("example-data");  // They last while they are open.
  std::filesystem::remove("example-l2");

  const std::string_view greeting = "hello, world";
  file.write(0, std::as_bytes(std::span(greeting)));
  file.sync();

  std::string text(100, '\0');
  text.resize(file.read(0, std::as_writable_bytes(std::span(text))));
  std::cout << "read: " << text << '\n';

  if (const auto pinned = file.pin(7)) {  // No copy: these are the cache's own bytes.
    const std::string_view rest(reinterpret_cast<const char*>(pinned.data()), pinned.size());
    std::cout << "pinned: " << rest << '\n';
  }

  files.feed_l2();
  files.flush();  // Empties RAM.
  text.resize(file.read(0, std::as_writable_bytes(std::span(text))));
  std::cout << "from L2: " << text << '\n' << files.stats().l2_hits << " L2 hit\n";
}
