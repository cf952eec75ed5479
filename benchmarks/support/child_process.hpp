#pragma once

#include <functional>
#include <string>

#include "support/figure_table.hpp"

namespace arcline::bench {

/// Like `add_experiment`, but each run has a forked process of its own, so that it neither reuses
/// nor tidies the memory that an earlier one freed. No other thread may be running.
void add_experiment_in_child(const std::string& name, std::function<figures()> run);

}  // namespace arcline::bench
