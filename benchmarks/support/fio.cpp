#include "support/fio.hpp"

#include <array>
#include <cstddef>
#include <cstdio>
#include <sstream>

namespace arcline::bench {

/// The command has none of a user's text.
std::optional<double> fio_iops(const scratch_file& file, const std::string& engine_and_depth,
                               std::chrono::milliseconds length) {
  const std::string command =
      "fio --name=reads --readonly --rw=randread --bs=4k --direct=1 --norandommap --randrepeat=0"
      " --invalidate=0 --thread --group_reporting --time_based --output-format=terse --runtime=" +
      std::to_string(length.count()) + "ms --filename=" + file.path().string() + ' ' +
      engine_and_depth + " 2>/dev/null";
  std::FILE* const output = popen(command.c_str(), "r");  // NOLINT(*-command-processor): see above
  if (output == nullptr) return std::nullopt;
  std::array<char, 8192> line{};
  const std::size_t size = std::fread(line.data(), 1, line.size(), output);
  if (pclose(output) != 0) return std::nullopt;

  std::istringstream fields(std::string(line.data(), size));
  std::string field;
  for (int number = 1; number <= 8; ++number) std::getline(fields, field, ';');
  return fields ? std::optional(std::stod(field)) : std::nullopt;
}

}  // namespace arcline::bench
