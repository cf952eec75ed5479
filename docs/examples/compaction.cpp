// One queue serves two files: a table is written in the background, and a read goes ahead of it.

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <iostream>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <arcline/vdev_queue.hpp>

int main() {
  arcline::file_device disk("example-index", arcline::open_mode::create);
  const auto table = arcline::disk_file::open("example-table", arcline::open_mode::create);
  std::filesystem::remove("example-index");  // They last while they are open.
  std::filesystem::remove("example-table");

  const std::vector<std::byte> block(4096);  // A buffer must last until its callback.
  std::atomic<int> written = 0;
  arcline::vdev_queue queue(disk);

  const std::string_view record = "keep me";
  queue.write(0, std::as_bytes(std::span(record)));
  for (std::uint64_t number = 0; number < 64; ++number) {
    queue.submit_write({table, number * block.size()}, block, arcline::io_class::async_write,
                       [&](arcline::io_result result) { written += result.error ? 0 : 1; });
  }

  std::string found(100, '\0');
  found.resize(queue.read(0, std::as_writable_bytes(std::span(found))).bytes);

  queue.drain();
  std::cout << written << " blocks written\nread: " << found << '\n';
  const std::error_code error = queue.sync();
  std::cout << (error ? error.message() : "synced") << '\n';
}
