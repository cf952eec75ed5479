// A file cache whose second level outlasts it.

#include <filesystem>
#include <fstream>
#include <iostream>
#include <span>
#include <string>

#include <arcline/file_cache.hpp>

namespace {

void start_and_read() {
  arcline::file_cache<> files(
      {.l2_path = "example-kept", .l2_size = 256 << 20, .l2_persistent = true});
  std::string text(5, ' ');
  files.open("example-table").read(0, std::as_writable_bytes(std::span(text)));
  std::cout << text << (files.stats().l2_hits != 0 ? ", from L2\n" : ", from the file\n");
}

}  // namespace

int main() {
  std::ofstream("example-table") << "first";
  start_and_read();
  start_and_read();

  std::ofstream("example-table") << "later";  // The cache notices, though it was not running.
  start_and_read();

  std::filesystem::remove("example-table");
  std::filesystem::remove("example-kept");
}
