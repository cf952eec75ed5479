#include "support/child_process.hpp"

#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstddef>
#include <exception>
#include <iomanip>
#include <iostream>
#include <sstream>
#include <stdexcept>
#include <system_error>
#include <utility>

namespace arcline::bench {
namespace {

[[noreturn]] void report_and_exit(const std::function<figures()>& run, int to_parent) noexcept {
  try {
    std::ostringstream lines;
    lines.precision(17);
    for (const auto& [name, value] : run()) lines << std::quoted(name) << ' ' << value << '\n';
    const std::string text = lines.str();
    _exit(std::cmp_equal(write(to_parent, text.data(), text.size()), text.size()) ? 0 : 1);
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    _exit(1);
  }
}

figures read_figures(int from_child) {
  std::stringstream lines;
  std::array<char, 256> buffer{};
  for (ssize_t got = 0; (got = read(from_child, buffer.data(), buffer.size())) > 0;) {
    lines.write(buffer.data(), got);
  }
  figures all;
  for (figures::value_type each; lines >> std::quoted(each.first) >> each.second;)
    all.push_back(each);
  return all;
}

figures run_in_child(const std::string& name, const std::function<figures()>& run) {
  std::array<int, 2> ends{};
  const pid_t child = pipe(ends.data()) == 0 ? fork() : -1;
  if (child < 0) throw std::system_error(errno, std::generic_category(), "cannot start a process");
  if (child == 0) report_and_exit(run, ends[1]);
  close(ends[1]);
  figures results = read_figures(ends[0]);
  close(ends[0]);
  int status = 0;
  if (waitpid(child, &status, 0) != child || status != 0) {
    throw std::runtime_error("the process that measured " + name + " failed");
  }
  return results;
}

}  // namespace

void add_experiment_in_child(const std::string& name, std::function<figures()> run) {
  add_experiment(name, [name, run = std::move(run)] { return run_in_child(name, run); });
}

}  // namespace arcline::bench
