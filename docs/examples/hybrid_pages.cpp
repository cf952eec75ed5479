// A cache of RAM and disk that the next run of the program finds warm.

#include <chrono>
#include <filesystem>
#include <iostream>
#include <string>

#include <arcline/hybrid_cache.hpp>

namespace {

void run_the_program() {
  arcline::hybrid_cache<std::string, std::string> pages({
      .capacity = 64 << 20,        // Bytes of RAM.
      .l2_path = "example-pages",  // On an SSD.
      .l2_size = 1 << 30,
      .expire_after_write = std::chrono::hours(1),
  });
  std::cout << pages.l2_status().message << '\n';

  const auto page = pages.get_or_load("/about", [](const std::string& url) {
    std::cout << "rendering " << url << '\n';
    return "About us";
  });
  std::cout << *page << '\n';
}

}  // namespace

int main() {
  run_the_program();
  run_the_program();
  std::filesystem::remove("example-pages");
}
