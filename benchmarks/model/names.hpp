#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "model/heap.hpp"
#include "model/line.hpp"

namespace arcline::model {

/// Names code and data, from the program's debug information.
class namer {
 public:
  struct place {
    std::string object;
    std::size_t offset = 0;
  };

  void label(const void* start, std::size_t size, std::string_view name);

  /// The innermost function that is no part of a lock, a container or the standard library.
  const std::string& code(const call_chain& chain);

  /// By a label; or else by the code that allocated it; or else as a global.
  place data(std::uintptr_t address, const heap& memory);

 private:
  struct labelled {
    std::uintptr_t start;
    std::size_t size;
    std::string name;
  };

  std::vector<labelled> labels_;
  std::map<call_chain, std::string> known_code_;
};

}  // namespace arcline::model
