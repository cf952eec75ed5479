// The common and combined formats of Apache and nginx:
//   [host] client identity user [time] "method url protocol" status bytes ["referer" "agent"] ...

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

#include "replay/error.hpp"
#include "replay/formats.hpp"
#include "replay/quantities.hpp"
#include "replay/rows.hpp"

namespace arcline::replay {
namespace {

namespace log_column {
enum : std::uint8_t { host, client, time, method, url, path, status, bytes, referer, agent, count };
}  // namespace log_column

std::string_view take_word(std::string_view& rest) {
  const std::string_view word = rest.substr(0, rest.find(' '));
  rest = trimmed(rest.substr(word.size()));
  return word;
}

/// A quote within it has a backslash.
bool take_log_string(std::string_view& rest, std::string& into) {
  if (!rest.starts_with('"')) return false;
  std::size_t end = 1;
  while (end < rest.size() && rest[end] != '"') end += rest[end] == '\\' ? 2U : 1U;
  if (end >= rest.size()) return false;
  into = rest.substr(1, end - 1);
  rest = trimmed(rest.substr(end + 1));
  return true;
}

/// The URL is empty if the client sent no request, or sent rubbish.
bool split_log_line(std::string_view text, fields& cells) {
  using namespace log_column;
  cells.resize(count);
  const std::size_t time_end = text.find("] \"");
  const std::size_t time_start = text.rfind('[', time_end);
  if (time_end == std::string_view::npos || time_start == std::string_view::npos) return false;
  cells[log_column::time] = text.substr(time_start + 1, time_end - time_start - 1);

  std::string_view rest = trimmed(text.substr(0, time_start));
  const bool has_host =
      std::ranges::count(rest, ' ') == 3 && rest.find(", ") == std::string_view::npos;
  cells[host] = has_host ? take_word(rest) : "";
  cells[client] = take_word(rest);

  std::string request_line;
  rest = trimmed(text.substr(time_end + 2));
  if (!take_log_string(rest, request_line)) return false;
  cells[status] = take_word(rest);
  cells[bytes] = take_word(rest);
  if (cells[status].size() != 3 || !whole_number(cells[status]) ||
      (cells[bytes] != "-" && !whole_number(cells[bytes])))
    return false;
  for (const std::size_t each : {referer, agent}) {
    cells[each].clear();
    if (rest.starts_with('"') && !take_log_string(rest, cells[each])) return false;
  }

  rest = request_line;
  cells[method] = take_word(rest);
  const bool is_http =
      std::ranges::all_of(cells[method], [](char each) { return each >= 'A' && each <= 'Z'; });
  cells[url] = is_http ? rest.substr(0, rest.rfind(" HTTP/")) : "";
  cells[path] = cells[url].substr(0, cells[url].find('?'));
  // These two answers have no body, whatever the size of the object.
  if (cells[status] == "304" || cells[method] == "HEAD") cells[bytes] = "-";
  return true;
}

}  // namespace

bool looks_like_access_log(line_sample sample) {
  fields cells;
  const auto fitting = std::ranges::count_if(
      sample, [&](const line& each) { return split_log_line(each.text, cells); });
  return fitting != 0 && 2 * static_cast<std::size_t>(fitting) >= sample.size();
}

void read_access_log(line_reader& lines, request_stream& out) {
  trace_options options = out.options;
  if (options.key_column.empty()) options.key_column = "host,url";
  row_reader rows({.width = log_column::count,
                   .names = {"host", "client", "time", "method", "url", "path", "status", "bytes",
                             "referer", "agent"}},
                  options, out);
  std::uint64_t without_url = 0;
  std::uint64_t other_methods = 0;
  std::uint64_t errors = 0;
  fields cells;
  for (line each; lines.next(each);) {
    if (trimmed(each.text).empty()) continue;
    out.try_row([&] {
      if (!split_log_line(each.text, cells)) {
        throw row_error(each.number,
                        "this is not a whole line of an access log: " + excerpt(each.text));
      }
      if (cells[log_column::url].empty()) {
        ++without_url;
        return;
      }
      rows.read(each.number, cells);
      errors += cells[log_column::status].front() >= '4' ? 1U : 0U;
      other_methods +=
          cells[log_column::method] != "GET" && cells[log_column::method] != "HEAD" ? 1U : 0U;
    });
  }
  rows.finish();
  if (without_url != 0)
    out.sink.note("lines left out for having no URL: " + std::to_string(without_url));
  if (errors != 0) {
    out.sink.note("answers with a status of 400 or more that were counted: " +
                  std::to_string(errors) + "; if you would not cache those, filter them out first");
  }
  if (other_methods != 0 && options.operation_column.empty()) {
    out.sink.note("requests other than GET and HEAD that were counted as reads: " +
                  std::to_string(other_methods) +
                  "; pass --op-column method to take them as writes and deletes");
  }
}

}  // namespace arcline::replay
