// On the simulated disk, a test can see what a power cut leaves behind.

#include <iostream>
#include <span>
#include <string>
#include <string_view>

#include <arcline/vdev_queue.hpp>

int main() {
  using namespace std::string_view_literals;
  arcline::simulated_disk disk;
  arcline::vdev_queue queue(disk);

  queue.write(0, std::as_bytes(std::span("first"sv)));
  if (queue.sync()) return 1;
  queue.write(5, std::as_bytes(std::span(" and second"sv)));
  disk.cut_power();

  std::string left(100, '\0');
  left.resize(queue.read(0, std::as_writable_bytes(std::span(left))).bytes);
  std::cout << left << '\n';
}
