#include <cstddef>
#include <iostream>
#include <span>

#include "replay/command.hpp"

int main(int argc, const char* const* argv) {
  return arcline::replay::run_command(std::span(argv, static_cast<std::size_t>(argc)), std::cout,
                                      std::cerr);
}
