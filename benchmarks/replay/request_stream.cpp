#include "replay/request_stream.hpp"

#include <algorithm>
#include <chrono>
#include <cmath>

#include "replay/quantities.hpp"

namespace arcline::replay {

void request_stream::send(request next) {
  next.time = now_;
  if (next.lifetime == duration::max()) next.lifetime = options.lifetime.value_or(duration::max());
  ++requests_;
  summary_.writes += next.wanted == operation::put ? 1 : 0;
  summary_.erasures += next.wanted == operation::erase ? 1 : 0;
  if (next.wanted != operation::erase) keys_.add(next.key, next.size);
  sink.accept(next);
}

/// A server logs a request as it ends, so times that go back a little are usual.
bool request_stream::set_time(long double seconds) {
  const long double ticks = (seconds - start_.value_or(seconds)) * duration::period::den;
  if (std::abs(ticks) > max_duration.count()) return false;
  if (!start_) start_ = seconds;
  const duration time(std::llround(ticks));
  late_rows_ += now_ - time > std::chrono::minutes(5) ? 1U : 0U;
  now_ = std::max(now_, time);
  return true;
}

void request_stream::skip(const row_error& error) {
  constexpr std::uint64_t most_shown = 3;
  if (!options.skips_bad_rows) {
    throw trace_error(error.what() + std::string("; --skip-bad-rows leaves such rows out"));
  }
  if (++summary_.skipped_rows <= most_shown) sink.note(error.what() + std::string("; skipped"));
}

trace_summary request_stream::finish() {
  const std::string skipped = std::to_string(summary_.skipped_rows);
  if (summary_.skipped_rows > good_rows_) {
    throw trace_error("most rows are bad, " + skipped +
                      " in all, so the layout is wrong; check --format and the columns");
  }
  if (requests_ == 0) throw trace_error("the trace is empty: it has no requests");
  if (requests_ == summary_.writes + summary_.erasures) throw trace_error("the trace has no reads");
  if (summary_.skipped_rows != 0) sink.note("bad rows skipped: " + skipped);
  if (late_rows_ != 0) {
    sink.note(
        "rows that are over five minutes older than an earlier one: " + std::to_string(late_rows_) +
        "; the clock does not go back for them, so sort the trace by time");
  }
  summary_.distinct_keys = keys_.count();
  summary_.distinct_bytes = keys_.bytes();
  summary_.is_estimate = keys_.is_estimate();
  return summary_;
}

}  // namespace arcline::replay
