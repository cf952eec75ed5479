#pragma once

#include <chrono>
#include <optional>
#include <string>

#include "support/scratch_file.hpp"

namespace arcline::bench {

/// Of direct 4 KiB random reads. Empty if fio is not installed, or cannot use that engine.
std::optional<double> fio_iops(const scratch_file& file, const std::string& engine_and_depth,
                               std::chrono::milliseconds length);

}  // namespace arcline::bench
