#pragma once

#include <iosfwd>
#include <span>

namespace arcline::replay {

/// The whole `replay` command; `arguments` begins with the program's name. Returns the exit code.
int run_command(std::span<const char* const> arguments, std::ostream& out, std::ostream& errors);

}  // namespace arcline::replay
