#pragma once

#include <cstdint>
#include <unordered_map>

#include "model/heap.hpp"
#include "model/line.hpp"
#include "model/model.hpp"
#include "model/names.hpp"

namespace arcline::model {

/// Sums the lines' transfers into the prediction, and lists them by name.
void add_hot_lines(const std::unordered_map<std::uintptr_t, line>& lines, const heap& memory,
                   namer& names, prediction& result);

}  // namespace arcline::model
