// The misses of many keys go to the source as one query.

#include <iostream>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include <arcline/cache.hpp>

int main() {
  arcline::cache<int, std::string> rows(1'000);
  rows.put(2, "row 2");

  const auto query = [](std::span<const int> missing) {
    std::cout << "one query for " << missing.size() << " keys\n";
    std::vector<std::pair<int, std::string>> found;
    for (const int id : missing) found.emplace_back(id, "row " + std::to_string(id));
    return found;
  };
  rows.get_or_load_many({1, 2, 3}, query, [](int /*id*/, auto row) { std::cout << *row << '\n'; });
}
