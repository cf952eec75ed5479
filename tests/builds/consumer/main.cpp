#include <iostream>

#include <arcline/cache.hpp>

int main() {
  arcline::cache<int, int> squares(10);
  std::cout << *squares.get_or_load(7, [](int side) { return side * side; }) << " from "
            << ARCLINE_VERSION_MAJOR << '.' << ARCLINE_VERSION_MINOR << '.'
            << ARCLINE_VERSION_PATCH;
#if defined(FROM_OWN_BOOST)
  std::cout << " with its own Boost";
#endif
}
