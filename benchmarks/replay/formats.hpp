#pragma once

// A reader for each format, and how to tell it. They throw `trace_error`.

#include <cstddef>
#include <span>

#include "replay/bytes.hpp"
#include "replay/lines.hpp"
#include "replay/request_stream.hpp"

namespace arcline::replay {

/// The first lines that are not blank. The `line_reader` still gives them.
using line_sample = std::span<const line>;

bool looks_like_oracle_trace(byte_stream& stream);
void read_oracle_trace(byte_stream& stream, request_stream& out);
void read_binary_keys(byte_stream& stream, std::size_t key_bytes, request_stream& out);

bool looks_like_access_log(line_sample sample);
void read_access_log(line_reader& lines, request_stream& out);

bool looks_like_json(line_sample sample);
void read_json_lines(line_reader& lines, line_sample sample, request_stream& out);

void read_arc_trace(line_reader& lines, request_stream& out);
void read_table(line_reader& lines, line_sample sample, request_stream& out);

}  // namespace arcline::replay
