// One JSON object a line. Its fields are the columns, and one within another has a name such as
// "request.url". A key that is an array stands for a request of each element.

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include <nlohmann/json.hpp>

#include "replay/error.hpp"
#include "replay/formats.hpp"
#include "replay/quantities.hpp"
#include "replay/rows.hpp"

namespace arcline::replay {
namespace {

using nlohmann::json;

constexpr int max_field_depth = 8;

json object_in(const line& given) {
  json parsed = json::parse(given.text, nullptr, false);
  if (!parsed.is_object())
    throw row_error(given.number,
                    "this is not a whole JSON object in UTF-8: " + excerpt(given.text));
  return parsed;
}

void collect_names(const json& object, const std::string& prefix, int depth,
                   std::set<std::string>& names) {
  for (const auto& [name, value] : object.items()) {
    if (names.size() == max_fields) return;
    if (value.is_object() && depth < max_field_depth) {
      collect_names(value, prefix + name + '.', depth + 1, names);
    } else {
      names.insert(prefix + name);
    }
  }
}

/// Null if the object lacks it. A dot may also be part of a name.
const json* find_field(const json& object, std::string_view name) {
  if (const auto found = object.find(name); found != object.end()) return &*found;
  for (std::size_t dot = name.find('.'); dot != std::string_view::npos;
       dot = name.find('.', dot + 1)) {
    const auto outer = object.find(name.substr(0, dot));
    if (outer != object.end() && outer->is_object())
      return find_field(*outer, name.substr(dot + 1));
  }
  return nullptr;
}

std::string text_of(const json* value, const std::string& name, const line& given) {
  if (value == nullptr || value->is_null()) return {};
  if (value->is_string()) return value->get<std::string>();
  if (value->is_structured())
    throw row_error(given.number, "the field " + excerpt(name) + " is not a string or a number");
  return std::string(without_zero_fraction(value->dump()));
}

/// A whole number of over 64 bits has been rounded, and would be taken for its neighbours.
std::string key_text_of(const json* value, const std::string& name, const line& given) {
  constexpr double exact_up_to = 0x1p53;
  if (value != nullptr && value->is_number_float() &&
      std::abs(value->get<double>()) > exact_up_to) {
    throw row_error(given.number, "the number in " + excerpt(name) +
                                      " is too long for a key; write it as a string");
  }
  return text_of(value, name, given);
}

/// A field that a flag names may first come after the sample, unless it is the key.
table_head head_of(line_sample sample, const trace_options& options) {
  std::set<std::string> names;
  for (const line& each : sample) {
    const json parsed = json::parse(each.text, nullptr, false);
    if (parsed.is_object()) collect_names(parsed, "", 0, names);
  }
  const std::uint64_t first_line = sample.empty() ? 1 : sample.front().number;
  if (names.empty()) {
    throw trace_error(first_line,
                      "no line is a JSON object with fields; for an array or indented JSON, pipe "
                      "it through jq -c '.[]' or jq -c .");
  }
  for (const std::string& chosen : columns_chosen(options)) {
    if (std::ranges::count(names, canonical(chosen), canonical) == 0) names.insert(chosen);
  }
  return {.width = names.size(),
          .names = fields(names.begin(), names.end()),
          .line_number = first_line,
          .is_json = true};
}

void read_object(const line& given, const fields& names, row_reader& rows, fields& cells,
                 std::set<std::size_t>& unseen) {
  const json object = object_in(given);
  const std::vector<std::size_t>& key = rows.columns().key;
  const json* const last_of_key = key.empty() ? nullptr : find_field(object, names[key.back()]);
  const bool has_many = last_of_key != nullptr && last_of_key->is_array();
  for (const std::size_t column : rows.columns().all()) {
    const json* const value = find_field(object, names[column]);
    if (value != nullptr) unseen.erase(column);
    if (has_many && column == key.back()) continue;
    cells[column] =
        (std::ranges::count(key, column) != 0 ? key_text_of : text_of)(value, names[column], given);
  }
  if (!has_many) {
    rows.read(given.number, cells);
    return;
  }

  fields elements;
  for (const json& each : *last_of_key) {
    elements.push_back(key_text_of(&each, names[key.back()], given));
    if (elements.back().empty()) throw row_error(given.number, "a key in the array is empty");
  }
  for (const std::string& each : elements) {
    cells[key.back()] = each;
    rows.read(given.number, cells);
  }
}

}  // namespace

/// A whole document counts too, so that it is refused as one.
bool looks_like_json(line_sample sample) {
  const auto begins_object = [](const line& each) {
    std::string_view text = trimmed(each.text);
    if (text.starts_with('[')) text = trimmed(text.substr(1));
    return text.starts_with('{') && trimmed(text.substr(1)).starts_with('"');
  };
  if (sample.empty()) return false;
  const std::string_view first = trimmed(sample.front().text);
  return first == "[" || first == "{" || first == "[{" ||
         2 * static_cast<std::size_t>(std::ranges::count_if(sample, begins_object)) >=
             sample.size();
}

void read_json_lines(line_reader& lines, line_sample sample, request_stream& out) {
  const table_head head = head_of(sample, out.options);
  row_reader rows(head, out.options, out);
  if (out.options.key_column.empty() && !rows.columns().key.empty()) {
    out.sink.note("the key is the field " + excerpt(head.names[rows.columns().key.front()]) +
                  " (else pass --key-column)");
  }
  note_unused_columns(head, rows.columns(), out.sink);
  const std::vector<std::size_t> used = rows.columns().all();
  std::set<std::size_t> unseen(used.begin(), used.end());
  fields cells(head.width);
  for (line each; lines.next(each);) {
    if (!trimmed(each.text).empty())
      out.try_row([&] { read_object(each, head.names, rows, cells, unseen); });
  }
  if (!unseen.empty())
    throw trace_error("no line has the field " + excerpt(head.names[*unseen.begin()]));
  rows.finish();
}

}  // namespace arcline::replay
