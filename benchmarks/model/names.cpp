#include "model/names.hpp"

#include <backtrace.h>
#include <cxxabi.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <memory>
#include <ranges>

#include <arcline/platform/function_name.hpp>

namespace arcline::model {
namespace {

/// Without debug information, things only lack their names.
void ignore_error(void* /*data*/, const char* /*message*/, int /*number*/) {}

backtrace_state* program() {
  static backtrace_state* const state = backtrace_create_state(nullptr, 0, ignore_error, nullptr);
  return state;
}

std::string readable(const char* symbol) {
  if (!std::string_view(symbol).starts_with("_Z")) return detail::short_function_name(symbol);
  const std::unique_ptr<char, void (*)(void*)> signature(
      abi::__cxa_demangle(symbol, nullptr, nullptr, nullptr), std::free);
  return signature ? detail::short_function_name(signature.get()) : "";
}

bool is_plumbing(std::string_view file) {
  constexpr std::array<std::string_view, 6> folders{"/include/c++/",   "/bits/",
                                                    "/boost/",         "arcline/platform/",
                                                    "arcline/policy/", "benchmarks/model/machine"};
  return std::ranges::any_of(folders, [&](std::string_view folder) {
    return file.find(folder) != std::string_view::npos;
  });
}

/// Called for each function at an address, from the innermost inlined one outwards.
int take_frame(void* name, std::uintptr_t /*code*/, const char* file, int line,
               const char* function) {
  if (file == nullptr || function == nullptr || is_plumbing(file)) return 0;
  const std::string_view path = file;
  const std::string place =
      std::string(path.substr(path.rfind('/') + 1)) + ':' + std::to_string(line);
  const std::string shown = readable(function);
  *static_cast<std::string*>(name) = shown.empty() ? place : shown + " (" + place + ')';
  return 1;
}

void take_symbol(void* place, std::uintptr_t address, const char* symbol, std::uintptr_t start,
                 std::uintptr_t /*size*/) {
  if (symbol != nullptr) *static_cast<namer::place*>(place) = {readable(symbol), address - start};
}

}  // namespace

void namer::label(const void* start, std::size_t size, std::string_view name) {
  labels_.push_back({reinterpret_cast<std::uintptr_t>(start), size, std::string(name)});
}

const std::string& namer::code(const call_chain& chain) {
  const auto [known, is_new] = known_code_.try_emplace(chain, "unknown code");
  for (const std::uintptr_t after_call : chain) {
    if (!is_new || after_call == 0 ||
        backtrace_pcinfo(program(), after_call - 1, take_frame, ignore_error, &known->second) !=
            0) {
      break;
    }
  }
  return known->second;
}

namer::place namer::data(std::uintptr_t address, const heap& memory) {
  for (const labelled& each : labels_ | std::views::reverse) {
    if (address - each.start < each.size) return {each.name, address - each.start};
  }
  if (const auto* const block = memory.block_at(address)) {
    const std::string& maker = code(block->second.made_by);
    return {maker.find("set_up_of (model.hpp:") != std::string::npos ? "the workload"
                                                                     : "allocated in " + maker,
            address - block->first};
  }
  place global;
  backtrace_syminfo(program(), address, take_symbol, ignore_error, &global);
  return global.object.empty() ? place{"a stack or a mapping"} : global;
}

}  // namespace arcline::model
