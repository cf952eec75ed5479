#include "replay/command.hpp"

#include <cstddef>
#include <cstdint>
#include <exception>
#include <filesystem>
#include <functional>
#include <map>
#include <optional>
#include <ostream>
#include <string>
#include <string_view>
#include <system_error>
#include <utility>
#include <vector>

#include <CLI/CLI.hpp>

#include "replay/error.hpp"
#include "replay/quantities.hpp"
#include "replay/results.hpp"
#include "replay/simulation.hpp"
#include "replay/trace.hpp"

namespace arcline::replay {
namespace {

constexpr std::size_t max_capacities = 64;

using teller = std::function<void(std::string_view)>;

struct settings {
  std::string path;
  trace_options trace;
  std::vector<std::size_t> capacities;
  turns taken;
  bool has_capacity_in_bytes = false;
  bool miss_cost = false;
  bool byte_hits = false;
  bool csv = false;
};

amount parse_amount(const std::string& flag, const std::string& text) {
  if (const std::optional<amount> found = amount_in(text)) return *found;
  throw CLI::ValidationError(
      flag, excerpt(text) + " is not a whole number such as 5000, 64k, 64MB or 512MiB" +
                (flag == "--capacity" ? " (commas separate capacities)" : ""));
}

duration parse_duration(const std::string& flag, const std::string& text) {
  // A unit may stand alone.
  const std::optional<duration> found =
      duration_in(text).has_value() ? duration_in(text) : duration_in('1' + text);
  if (found && *found > duration::zero() && !text.empty()) return *found;
  throw CLI::ValidationError(
      flag, excerpt(text) + " is not a length of time such as 100ns, ms, 60s, 5m, 2h or 1d");
}

void describe_column_flags(CLI::App& app, trace_options& trace) {
  const auto add = [&](const std::string& flag, std::string& choice, const std::string& help) {
    return app.add_option(flag, choice, help)
        ->type_name("COLUMN")
        ->group("Columns, each by its name or its number from 1");
  };
  add("--key-column", trace.key_column, "The key; or its parts, between commas");
  add("--size-column", trace.size_column, "The size; implies --sizes");
  add("--cost-column", trace.cost_column, "The cost of a miss; adds a cache that is told of it");
  add("--op-column", trace.operation_column, "Whether the row reads, writes or deletes");
  add("--count-column", trace.count_column, "How many times the row is repeated");
  add("--time-column", trace.time_column, "The time, for lifetimes: a number or a date");
  add("--lifetime-column,--ttl-column", trace.lifetime_column,
      "The value's lifetime in seconds; 0 for none");
  CLI::Option* const offset = add("--offset-column", trace.offset_column,
                                  "The start of a range of bytes, which is read as blocks");
  add("--length-column", trace.length_column, "The length of that range")->needs(offset);
  app.add_option_function<std::string>(
         "--block-size",
         [&](const std::string& text) {
           trace.block_size = parse_amount("--block-size", text).number;
           if (trace.block_size == 0)
             throw CLI::ValidationError("--block-size", "it must not be 0");
         },
         "Of the blocks in a range; 4KiB by default")
      ->needs(offset);
  app.add_option_function<std::string>(
      "--lifetime,--ttl",
      [&](const std::string& text) { trace.lifetime = parse_duration("--lifetime", text); },
      "Values expire this long after they are stored, such as 60s or 2h");
  app.add_option_function<std::string>(
      "--time-unit",
      [&](const std::string& text) { trace.time_unit = parse_duration("--time-unit", text); },
      "Of times that are numbers, such as ms or 100ns; seconds by default");
}

void describe_flags(CLI::App& app, settings& chosen) {
  using enum trace_format;
  static const std::map<std::string, trace_format> formats{
      {"detect", detect}, {"keys", keys},         {"arc", arc},
      {"csv", csv},       {"oracle", oracle},     {"log", trace_format::log},
      {"json", json},     {"binary32", binary32}, {"binary64", binary64}};
  static const std::map<std::string, char> delimiters{
      {"comma", ','}, {",", ','},     {"semicolon", ';'}, {";", ';'},    {"tab", '\t'},
      {"\t", '\t'},   {"space", ' '}, {" ", ' '},         {"pipe", '|'}, {"|", '|'}};
  trace_options& trace = chosen.trace;

  app.add_option("file", chosen.path,
                 "An access log, JSON lines, a table or a list of keys, perhaps compressed; - for "
                 "standard input")
      ->required();
  app.add_option_function<std::vector<std::string>>(
         "-c,--capacity",
         [&](const std::vector<std::string>& texts) {
           if (texts.size() > max_capacities) {
             throw CLI::ValidationError("--capacity", "at most 64 capacities in one run");
           }
           for (const std::string& text : texts) {
             const amount capacity = parse_amount("--capacity", text);
             chosen.capacities.push_back(capacity.number);
             chosen.has_capacity_in_bytes |= capacity.is_in_bytes;
           }
         },
         "In entries, such as 1000,64k; or with --sizes in bytes, such as 64MB,1GiB")
      ->delimiter(',')
      ->allow_extra_args(false);
  app.add_option_function<std::string>(
         "--format", [&](const std::string& name) { trace.format = formats.at(name); },
         "The trace's format, if detection fails")
      ->check(CLI::IsMember(formats));
  app.add_flag("--sizes", trace.sizes, "Weigh each entry by its size, and show the bytes that hit");
  describe_column_flags(app, trace);
  app.add_flag("--miss-cost", chosen.miss_cost, "Add a cache whose miss_cost is 1; implies --sizes")
      ->disable_flag_override()
      ->excludes("--cost-column");
  app.add_flag("--byte-hits", chosen.byte_hits,
               "Add the bytes that hit to the CSV; implies --sizes");
  app.add_flag("--skip-bad-rows", trace.skips_bad_rows,
               "Leave out and count the rows that cannot be read");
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

/// It reports each million requests, and after ten of those each ten million.
class progress {
 public:
  progress(const std::string& path, teller tell) : tell_(std::move(tell)) {
    std::error_code not_a_file;
    const std::uintmax_t size = std::filesystem::file_size(path, not_a_file);
    if (path != "-" && !not_a_file) file_size_ = size;
  }

  void add_bytes(std::size_t count) { bytes_ += count; }

  void add_request() {
    constexpr std::uint64_t million = 1'000'000;
    ++requests_;
    if (requests_ % (requests_ < 10 * million ? million : 10 * million) != 0) return;
    std::string line = std::to_string(requests_ / million) + " million requests so far";
    if (file_size_ != 0)
      line += ", from " + std::to_string(100 * bytes_ / file_size_) + "% of the file";
    tell_(line);
  }

 private:
  teller tell_;
  std::uintmax_t file_size_ = 0;
  std::uintmax_t bytes_ = 0;
  std::uint64_t requests_ = 0;
};

void replay_file(const settings& chosen, const teller& tell, std::ostream& out) {
  const trace_options& trace = chosen.trace;
  simulation replayed(chosen.capacities, chosen.taken,
                      {.miss_cost = chosen.miss_cost || !trace.cost_column.empty(),
                       .lifetimes = trace.has_lifetimes()});
  progress made(chosen.path, tell);
  const auto read = [&made, file = open_file(chosen.path)](std::span<char> into) {
    const std::size_t count = file(into);
    made.add_bytes(count);
    return count;
  };
  const auto serve = [&](request next) {
    replayed.serve(next);
    made.add_request();
  };
  const trace_summary summary = read_trace(byte_stream(read), trace, {serve, tell});

  if (chosen.has_capacity_in_bytes && !trace.sizes) {
    tell("a capacity is given in bytes, but without --sizes it counts entries");
  }
  if (chosen.csv) tell(describe(summary, trace.sizes));
  const bool shows_cost = !trace.cost_column.empty();
  // A script that reads the CSV gets more columns only if it asks for them.
  const bool shows_bytes =
      trace.sizes && (!chosen.csv || chosen.byte_hits || chosen.miss_cost || shows_cost);
  print_results(replayed, summary, {chosen.csv, trace.sizes, shows_bytes, shows_cost}, out);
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
  chosen.trace.sizes |= chosen.miss_cost || chosen.byte_hits || !chosen.trace.size_column.empty();
  if (chosen.capacities.empty()) chosen.capacities = default_capacities(chosen.trace.sizes);

  const auto tell = [&](std::string_view message) {
    errors << (chosen.path == "-" ? "standard input" : printable(chosen.path)) << ": " << message
           << '\n';
  };
  try {
    replay_file(chosen, tell, out);
  } catch (const std::exception& error) {
    tell(error.what());
    return 1;
  }
  if (out.flush()) return 0;
  errors << "cannot write the results\n";
  return 1;
}

}  // namespace arcline::replay
