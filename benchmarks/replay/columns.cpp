#include "replay/columns.hpp"

#include <algorithm>
#include <concepts>
#include <string_view>

#include "replay/error.hpp"
#include "replay/quantities.hpp"

namespace arcline::replay {
namespace {

/// The lists of names have a space on each side of each.
struct column_kind {
  std::string_view noun;  ///< As in its flag.
  std::string trace_options::* choice;
  std::string_view usual_names;
  /// In a table, they count only if no column has a usual name. They may follow a dot.
  std::string_view other_names;
};

constexpr column_kind key_kind{"key", &trace_options::key_column,
                               " key keys id lbn lba obj_id object_id block url ",
                               " key url cachekey cache_key uri path request_uri "};

/// By `role`.
constexpr std::array<column_kind, 8> kinds{{
    {"size", &trace_options::size_column, " size obj_size object_size bytes ",
     " size bytes objectsize value_size body_bytes_sent bytes_sent "},
    {"cost", &trace_options::cost_column, "", ""},
    {"op", &trace_options::operation_column, " op operation command cmd method ",
     " method request_method "},
    {"count", &trace_options::count_column, " op_count count repeat repeats ", ""},
    {"time", &trace_options::time_column, " time timestamp ts op_time ",
     " time timestamp @timestamp datetime date time_local time_iso8601 "},
    {"lifetime", &trace_options::lifetime_column, " ttl lifetime max_age ", " ttl "},
    {"offset", &trace_options::offset_column, " offset ", ""},
    {"length", &trace_options::length_column, " length len ", " size bytes "},
}};

const column_kind& kind_of(role wanted) { return kinds.at(static_cast<std::size_t>(wanted)); }

std::string flag_of(const column_kind& kind) { return "--" + std::string(kind.noun) + "-column"; }

bool is_among(std::string_view name, std::string_view names) {
  return names.find(' ' + canonical(name) + ' ') != std::string_view::npos;
}

std::vector<std::size_t> columns_where(const table_head& head,
                                       std::predicate<std::string_view> auto matches) {
  std::vector<std::size_t> found;
  for (std::size_t column = 0; column < head.names.size(); ++column) {
    if (matches(head.names[column])) found.push_back(column);
  }
  return found;
}

std::vector<std::size_t> columns_named(const table_head& head, std::string_view wanted) {
  return columns_where(head,
                       [&](std::string_view name) { return canonical(name) == canonical(wanted); });
}

/// A JSON object often has an "id" of its own beside the key, so there all names count alike.
std::vector<std::size_t> columns_like(const table_head& head, const column_kind& kind) {
  const auto is_usual = [&](std::string_view name) { return is_among(name, kind.usual_names); };
  std::vector<std::size_t> usual = columns_where(head, is_usual);
  if (!usual.empty() && !head.is_json) return usual;
  return columns_where(head, [&](std::string_view name) {
    return is_usual(name) || is_among(name.substr(name.rfind('.') + 1), kind.other_names);
  });
}

std::string list_of(const fields& names) {
  constexpr std::size_t most = 40;
  std::string list;
  for (std::size_t at = 0; at < std::min(names.size(), most); ++at)
    list += (at == 0 ? "" : ", ") + excerpt(names[at]);
  return names.size() > most ? list + " and more" : list;
}

/// An empty choice asks for the one that has such a column's name.
std::size_t find_column(const table_head& head, const column_kind& kind, std::string_view choice) {
  const std::string flag = flag_of(kind);
  const std::string noun(kind.noun);
  const std::string width = std::to_string(head.width);
  if (const auto number = whole_number(choice); number && !head.is_json) {
    if (*number >= 1 && *number <= head.width) return *number - 1;
    throw trace_error(head.line_number, flag + " is " + std::to_string(*number) +
                                            ", but the columns are numbered 1 to " + width);
  }
  if (head.names.empty()) {
    throw trace_error(
        head.line_number,
        head.width == 1
            ? "no columns were found; pass --delimiter"
            : "no header names the " + noun + " column" +
                  (choice.empty() ? "" : ' ' + excerpt(choice)) + "; pass " + flag +
                  " with a number from 1 to " + width +
                  (&kind == &key_kind ? ", or --format keys if each whole line is a key" : ""));
  }
  const std::vector<std::size_t> matches =
      choice.empty() ? columns_like(head, kind) : columns_named(head, choice);
  if (matches.size() == 1) return matches.front();
  fields candidates = matches.empty() ? head.names : fields();
  for (const std::size_t each : matches) candidates.push_back(head.names[each]);
  throw trace_error(
      head.line_number,
      (matches.empty() ? "no column" : "more than one column") +
          (choice.empty() ? " looks like the " + noun : " is named " + excerpt(choice)) +
          "; pass " + flag + (head.is_json ? " with one of " : " with a number or one of ") +
          list_of(candidates));
}

fields key_choices(const trace_options& options) {
  fields each;
  split(options.key_column, ',', each);
  return each;
}

std::vector<std::size_t> find_key(const table_head& head, const trace_options& options) {
  const std::string& choice = options.key_column;
  if (choice.empty() && !options.offset_column.empty()) return {};
  if (choice.empty() && head.width == 1 && !head.is_json) return {0};
  if (choice.empty() || !columns_named(head, choice).empty())
    return {find_column(head, key_kind, choice)};
  std::vector<std::size_t> columns;
  for (const std::string& each : key_choices(options))
    columns.push_back(find_column(head, key_kind, each));
  return columns;
}

}  // namespace

std::vector<std::size_t> column_map::all() const {
  std::vector<std::size_t> columns = key;
  for (const std::optional<std::size_t> each : others) {
    if (each) columns.push_back(*each);
  }
  return columns;
}

std::vector<std::string> columns_chosen(const trace_options& options) {
  std::vector<std::string> chosen;
  for (const column_kind& kind : kinds) {
    if (!(options.*kind.choice).empty()) chosen.push_back(options.*kind.choice);
  }
  return chosen;
}

bool chooses_columns(const trace_options& options) {
  return !options.key_column.empty() || !columns_chosen(options).empty();
}

bool names_a_column(const fields& cells, const trace_options& options) {
  fields chosen = columns_chosen(options);
  chosen.push_back(options.key_column);
  for (const std::string& each : key_choices(options)) chosen.push_back(each);
  return std::ranges::any_of(cells, [&](const std::string& cell) {
    if (cell.empty() || is_integer(cell)) return false;
    return is_among(cell, key_kind.usual_names) ||
           is_among(cell, kind_of(role::size).usual_names) ||
           (cells.size() > 1 && is_among(cell, key_kind.other_names)) ||
           std::ranges::count(chosen, canonical(cell), canonical) != 0;
  });
}

column_map find_columns(const table_head& head, const trace_options& options) {
  column_map found{find_key(head, options), {}};
  const auto find = [&](role wanted, bool is_needed) {
    const column_kind& kind = kind_of(wanted);
    if (!is_needed && (options.*kind.choice).empty()) return;
    if (head.width == 1 && !head.is_json) {
      throw trace_error(head.line_number,
                        "there is one column, so no " + std::string(kind.noun) + 's');
    }
    found[wanted] = find_column(head, kind, options.*kind.choice);
  };
  const bool has_ranges = !options.offset_column.empty();
  find(role::size, options.sizes && !has_ranges);
  find(role::length, has_ranges && !found[role::size]);
  find(role::time, options.has_lifetimes());
  for (const role each : {role::cost, role::operation, role::count, role::lifetime, role::offset})
    find(each, false);
  if (has_ranges && !found[role::length]) found[role::length] = found[role::size];
  return found;
}

void note_unused_columns(const table_head& head, const column_map& used, const trace_sink& sink) {
  const std::vector<std::size_t> taken = used.all();
  // Without names, only a wide table is likely to have more than a time, a key and a size.
  const bool may_have_any = head.names.empty() && head.width > 3 && taken.size() < head.width;
  std::string flags;
  for (const role each : {role::size, role::operation, role::count, role::lifetime, role::offset}) {
    if (used[each] || (each == role::size && used[role::offset])) continue;
    std::vector<std::size_t> likely = columns_like(head, kind_of(each));
    std::erase_if(likely,
                  [&](std::size_t column) { return std::ranges::count(taken, column) != 0; });
    if (likely.empty() && !may_have_any) continue;
    flags += (flags.empty() ? "" : ", ") + flag_of(kind_of(each));
    if (!likely.empty()) flags += ' ' + excerpt(head.names[likely.front()]);
  }
  if (!flags.empty()) sink.note("other columns are ignored; if they matter, pass " + flags);
}

}  // namespace arcline::replay
