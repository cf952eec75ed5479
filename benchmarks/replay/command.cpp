#include "replay/command.hpp"

#include <cctype>
#include <cstddef>
#include <exception>
#include <iomanip>
#include <limits>
#include <map>
#include <ostream>
#include <string>
#include <string_view>
#include <vector>

#include <CLI/CLI.hpp>

#include "replay/error.hpp"
#include "replay/lines.hpp"
#include "replay/simulation.hpp"
#include "replay/trace.hpp"

namespace arcline::replay {
namespace {

constexpr std::size_t max_capacities = 64;

struct settings {
  std::string path;
  trace_options trace;
  std::vector<std::size_t> capacities;
  turns taken;
  bool miss_cost = false;
  bool csv = false;
};

std::size_t parse_capacity(const std::string& text) {
  static const std::map<std::string, std::size_t, std::less<>> units{
      {"", 1},
      {"k", 1'000},
      {"m", 1'000'000},
      {"g", 1'000'000'000},
      {"kib", 1U << 10U},
      {"mib", 1U << 20U},
      {"gib", 1U << 30U},
      {"tib", std::size_t{1} << 40U}};
  const std::size_t digits = std::min(text.find_first_not_of("0123456789"), text.size());
  std::string suffix = text.substr(digits);
  for (char& each : suffix)
    each = static_cast<char>(std::tolower(static_cast<unsigned char>(each)));
  const auto number = whole_number(std::string_view(text).substr(0, digits));
  const auto unit = units.find(suffix);
  // A leading zero is most likely the tail of "10,000", which the comma has split.
  const bool padded = digits > 1 && text.front() == '0';
  if (!number || padded || unit == units.end() ||
      *number > std::numeric_limits<std::size_t>::max() / unit->second) {
    throw CLI::ValidationError("--capacity", excerpt(text) +
                                                 " is not a whole number such as 5000, 64k, 2M or "
                                                 "512MiB (commas separate capacities)");
  }
  return *number * unit->second;
}

void describe_flags(CLI::App& app, settings& chosen) {
  static const std::map<std::string, trace_format> formats{{"detect", trace_format::detect},
                                                           {"keys", trace_format::keys},
                                                           {"arc", trace_format::arc},
                                                           {"csv", trace_format::csv},
                                                           {"oracle", trace_format::oracle}};
  static const std::map<std::string, char> delimiters{
      {"comma", ','}, {",", ','},     {"semicolon", ';'}, {";", ';'},    {"tab", '\t'},
      {"\t", '\t'},   {"space", ' '}, {" ", ' '},         {"pipe", '|'}, {"|", '|'}};
  trace_options& trace = chosen.trace;

  app.add_option("file", chosen.path, "The trace: plain, gzip or zstd; - for standard input")
      ->required();
  app.add_option_function<std::vector<std::string>>(
         "-c,--capacity",
         [&](const std::vector<std::string>& texts) {
           if (texts.size() > max_capacities) {
             throw CLI::ValidationError("--capacity", "at most 64 capacities in one run");
           }
           for (const std::string& text : texts) chosen.capacities.push_back(parse_capacity(text));
         },
         "Capacities, such as 1000,64k or 512MiB; by default 100 to 1M, or 1MiB to 4GiB")
      ->delimiter(',')
      ->allow_extra_args(false);
  app.add_option_function<std::string>(
         "--format", [&](const std::string& name) { trace.format = formats.at(name); },
         "The trace's format, if detection fails")
      ->check(CLI::IsMember(formats));
  app.add_option("--key-column", trace.key_column, "The key's column, by name or from 1");
  app.add_option("--size-column", trace.size_column, "The size's column; implies --sizes");
  app.add_flag("--sizes", trace.sizes, "Weigh each entry by its size");
  CLI::Option* const costs = app.add_option("--cost-column", trace.cost_column,
                                            "Add a cache whose miss_cost is in this column");
  app.add_flag("--miss-cost", chosen.miss_cost,
               "Add a cache whose miss_cost is 1, and show the bytes that hit; implies --sizes")
      ->disable_flag_override()
      ->excludes(costs);
  app.add_flag("--text-keys", trace.text_keys, "Take keys as text even where most are numbers");
  app.add_option_function<std::string>(
         "--delimiter", [&](const std::string& name) { trace.delimiter = delimiters.at(name); },
         "comma, semicolon, tab, space or pipe")
      ->check([](const std::string& name) {
        return delimiters.contains(name) ? "" : "must be comma, semicolon, tab, space or pipe";
      });
  auto* const header =
      app.add_flag_callback("--header", [&] { trace.header = true; }, "The table has a header");
  app.add_flag_callback(
         "--no-header", [&] { trace.header = false; }, "The first row is a request")
      ->excludes(header);
  auto* const threads =
      app.add_option("--threads", chosen.taken.threads, "Threads that take turns of 128 requests")
          ->check(CLI::Range(std::size_t{1}, turns::max_threads));
  app.add_option("--idle-after", chosen.taken.idle_after,
                 "Half of the threads go idle after this many requests")
      ->check(CLI::NonNegativeNumber)
      ->needs(threads);
  app.add_flag("--csv", chosen.csv, "Print CSV in place of a table");
}

std::vector<std::size_t> default_capacities(bool sizes) {
  constexpr std::size_t mib = std::size_t{1} << 20U;
  if (sizes) return {mib, 8 * mib, 64 * mib, 512 * mib, 4096 * mib};
  return {100, 1'000, 10'000, 100'000, 1'000'000};
}

struct shown_measure {
  measure by;
  std::string_view title;
  std::string_view suffix;  ///< Of its columns in CSV.
};

std::vector<shown_measure> measures_for(const settings& chosen) {
  std::vector<shown_measure> shown{{measure::requests, "", ""}};
  if (chosen.miss_cost && chosen.trace.sizes) {
    shown.push_back({measure::bytes, "\nPercent of the bytes that hit\n\n", "_bytes"});
  }
  if (!chosen.trace.cost_column.empty()) {
    shown.push_back({measure::cost, "\nPercent of the cost that hits saved\n\n", "_cost"});
  }
  return shown;
}

/// One row for each capacity, with these measures side by side.
void print_rows(simulation& replayed, std::span<const shown_measure> measures, bool csv,
                std::ostream& out) {
  const auto cell = [&](const auto& content, bool first = false) {
    if (csv) {
      out << (first ? "" : ",") << content;
    } else {
      out << std::setw(first ? 14 : 11) << content;
    }
  };
  const std::vector<simulation::result>& rows = replayed.finish();
  cell("capacity", true);
  for (const shown_measure& shown : measures) {
    for (const std::string_view name : std::span(algorithm_names).first(rows.front().hits.size())) {
      cell(name);
      if (csv) out << shown.suffix;
    }
  }
  out << '\n' << std::fixed << std::setprecision(2);
  for (const simulation::result& row : rows) {
    cell(row.capacity, true);
    for (const shown_measure& shown : measures) {
      for (const tally& hits : row.hits) cell(replayed.percent_of(hits, shown.by));
    }
    out << '\n';
  }
}

void print(simulation& replayed, const settings& chosen, std::ostream& out) {
  const std::vector<shown_measure> measures = measures_for(chosen);
  if (chosen.csv) {
    print_rows(replayed, measures, true, out);
    return;
  }
  out << "Percent hits of " << replayed.requests() << " requests from a cold start; capacity in "
      << (chosen.trace.sizes ? "bytes" : "entries") << "\n\n";
  for (const shown_measure& shown : measures) {
    print_rows(replayed, {&shown, 1}, false, out << shown.title);
  }
}

}  // namespace

int run_command(std::span<const char* const> arguments, std::ostream& out, std::ostream& errors) {
  settings chosen;
  CLI::App app("What hit ratio would the cache have on this trace?", "benchmarks/run replay");
  describe_flags(app, chosen);
  try {
    app.parse(static_cast<int>(arguments.size()), arguments.data());
  } catch (const CLI::ParseError& error) {
    return app.exit(error, out, errors) == 0 ? 0 : 2;
  }
  chosen.trace.sizes |= chosen.miss_cost || !chosen.trace.size_column.empty();
  chosen.miss_cost |= !chosen.trace.cost_column.empty();
  if (chosen.capacities.empty()) chosen.capacities = default_capacities(chosen.trace.sizes);

  const auto tell = [&](std::string_view message) {
    errors << (chosen.path == "-" ? "standard input" : printable(chosen.path)) << ": " << message
           << '\n';
  };
  try {
    simulation replayed(chosen.capacities, chosen.taken, chosen.miss_cost);
    read_trace(open_file(chosen.path), chosen.trace,
               {[&](request next) { replayed.serve(next); }, tell});
    print(replayed, chosen, out);
  } catch (const std::exception& error) {
    tell(error.what());
    return 1;
  }
  if (out.flush()) return 0;
  errors << "cannot write the results\n";
  return 1;
}

}  // namespace arcline::replay
