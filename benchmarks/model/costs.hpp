#pragma once

#include <array>
#include <string_view>

namespace arcline::model {

/// All that the model knows of time, in nanoseconds. `benchmarks/run costs` measures each; these
/// are from a virtual machine with two AMD EPYC cores.
struct costs {
  double hit = 0.392;        ///< A load or store to a line at hand, and the arithmetic around it.
  double atomic = 3.04;      ///< A locked instruction on such a line.
  double transfer = 25.2;    ///< A line's way from one CPU to another.
  double pause = 30;         ///< The instruction for spin loops.
  double clock = 31;         ///< Reading the time.
  double system_call = 514;  ///< One that finds nothing to do.
  double wake_call = 2'600;  ///< One that wakes a thread.
  double wake = 4'890;       ///< From that call until the thread runs.
};

struct named_cost {
  std::string_view name;
  double costs::* field;
};

inline constexpr std::array cost_names{named_cost{"hit", &costs::hit},
                                       named_cost{"atomic", &costs::atomic},
                                       named_cost{"transfer", &costs::transfer},
                                       named_cost{"pause", &costs::pause},
                                       named_cost{"clock", &costs::clock},
                                       named_cost{"system_call", &costs::system_call},
                                       named_cost{"wake_call", &costs::wake_call},
                                       named_cost{"wake", &costs::wake}};

}  // namespace arcline::model
