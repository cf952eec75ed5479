#pragma once

#include <algorithm>
#include <cstddef>
#include <string>
#include <string_view>

namespace arcline::detail {

/// Takes "operator<", "operator()" or the like off the front of `text`, if it is there.
inline std::string_view take_operator(std::string_view& text) {
  constexpr std::string_view word = "operator";
  if (!text.starts_with(word)) return {};
  const std::string_view rest = text.substr(word.size());
  std::size_t length = std::min(rest.find_first_not_of("+-*/%^&|~!=<>,[]"), rest.size());
  if (rest.starts_with("()")) length = 2;
  if (rest.starts_with(' ')) length = std::min(rest.find_first_of("(<"), rest.size());
  if (length == 0) return {};
  const std::string_view taken = text.substr(0, word.size() + length);
  text.remove_prefix(taken.size());
  return taken;
}

/// Takes a bracketed group, with those inside it, off the front of `text`.
inline std::string_view take_group(std::string_view& text) {
  std::size_t length = 0;
  for (int depth = 0; length < text.size();) {
    const char each = text[length++];
    if (std::string_view("(<[{").find(each) != std::string_view::npos) ++depth;
    if (std::string_view(")>]}").find(each) != std::string_view::npos && --depth == 0) break;
  }
  const std::string_view taken = text.substr(0, length);
  text.remove_prefix(length);
  return taken;
}

/// A function's qualified name, from a signature as g++, clang++ or the demangler spells it: no
/// return type, parameters or template arguments. A lambda is "outer::lambda".
inline std::string short_function_name(std::string_view signature) {
  std::string name;
  bool had_parameters = false;
  while (!signature.empty()) {
    const char next = signature.front();
    const bool begins_part = name.empty() || name.ends_with("::");
    if (const std::string_view whole = begins_part ? take_operator(signature) : "";
        !whole.empty()) {
      name += whole;
    } else if (std::string_view("(<[{").find(next) != std::string_view::npos) {
      const std::string_view group = take_group(signature).substr(1);
      const bool is_lambda = group.starts_with("lambda") || group.starts_with("anonymous class");
      if (begins_part && is_lambda) name += "lambda";
      if (begins_part && !is_lambda && signature.starts_with("::")) signature.remove_prefix(2);
      had_parameters = is_lambda || (next == '(' && !begins_part && name != "decltype") ||
                       (had_parameters && next != '(');
    } else if (had_parameters && !signature.starts_with("::")) {
      // Qualifiers. Only a local class or a lambda can follow them.
      const std::size_t end = signature.find_first_of(":[", 1);
      if (end == std::string_view::npos || signature[end] == '[') break;
      signature.remove_prefix(end);
    } else {
      had_parameters = false;
      name += next;
      if (next == ' ' || next == '*' || next == '&') name.clear();  // That was the return type.
      signature.remove_prefix(1);
    }
  }
  if (name.ends_with("lambda::operator()")) name.erase(name.rfind("::"));

  for (const std::string_view ours : {"arcline::detail::", "arcline::"}) {
    if (name.starts_with(ours)) return name.substr(ours.size());
  }
  return name;
}

}  // namespace arcline::detail
