// Tells a trace's format, and hands it to that format's reader.

#include "replay/trace.hpp"

#include <cstddef>
#include <string>
#include <utility>
#include <vector>

#include "replay/columns.hpp"
#include "replay/error.hpp"
#include "replay/formats.hpp"
#include "replay/table_layout.hpp"

namespace arcline::replay {
namespace {

trace_format format_of_text(line_sample sample, const trace_options& options) {
  if (options.format != trace_format::detect) return options.format;
  if (options.delimiter) return trace_format::csv;
  if (looks_like_json(sample)) return trace_format::json;
  if (looks_like_access_log(sample)) return trace_format::log;
  return !chooses_columns(options) && looks_like_arc_trace(sample) ? trace_format::arc
                                                                   : trace_format::csv;
}

void require_keys_alone(const trace_options& options, const std::string& trace) {
  if (options.sizes) throw trace_error(trace + " has no sizes");
  if (options.lifetime) throw trace_error(trace + " has no times, which --lifetime needs");
}

void read_text(byte_stream text, request_stream& out) {
  constexpr std::size_t sample_lines = 64;
  line_reader lines(std::move(text));
  const std::vector<line> sample = lines.preview(sample_lines);
  if (sample.empty()) return;
  const trace_format format = format_of_text(sample, out.options);
  if (format == trace_format::json) {
    read_json_lines(lines, sample, out);
  } else if (format == trace_format::log) {
    if (out.options.key_column.empty())
      out.sink.note("read as an access log, with each URL as a key");
    read_access_log(lines, out);
  } else if (format == trace_format::arc) {
    require_keys_alone(out.options, "an ARC trace");
    if (out.options.format == trace_format::detect) {
      out.sink.note(
          "read as an ARC trace of \"first count ignored number\" (else pass --delimiter space and "
          "--key-column)");
    }
    read_arc_trace(lines, out);
  } else {
    read_table(lines, sample, out);
  }
}

}  // namespace

trace_summary read_trace(byte_stream raw, const trace_options& options, const trace_sink& sink) {
  request_stream out(options, sink);
  byte_stream stream = decompressed(std::move(raw));
  const trace_format format = options.format;
  const bool is_oracle = format == trace_format::oracle ||
                         (format == trace_format::detect && looks_like_oracle_trace(stream));
  const bool is_raw = format == trace_format::binary32 || format == trace_format::binary64;
  if ((is_oracle || is_raw || format == trace_format::arc) && chooses_columns(options)) {
    throw trace_error("this format has no columns to choose from");
  }
  if (is_oracle) {
    if (format == trace_format::detect)
      sink.note("read as oracleGeneral records (for raw keys, pass --format binary32 or binary64)");
    read_oracle_trace(stream, out);
  } else if (is_raw) {
    require_keys_alone(options, "a file of raw keys");
    read_binary_keys(stream, format == trace_format::binary32 ? 4 : 8, out);
  } else {
    read_text(as_utf8(std::move(stream)), out);
  }
  return out.finish();
}

}  // namespace arcline::replay
