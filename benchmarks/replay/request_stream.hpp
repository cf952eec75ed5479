#pragma once

#include <concepts>
#include <cstdint>
#include <optional>
#include <string>

#include "replay/distinct_keys.hpp"
#include "replay/error.hpp"
#include "replay/trace.hpp"

namespace arcline::replay {

/// Where the readers of all formats send their requests. It keeps the time and the counts.
class request_stream {
 public:
  request_stream(const trace_options& chosen, const trace_sink& out) : options(chosen), sink(out) {}

  /// It gets the current time, and the usual lifetime unless it has its own.
  void send(request next);

  /// In seconds since any start. False if that is too far from the first.
  [[nodiscard]] bool set_time(long double seconds);

  /// Runs the reading of one row, which sends nothing if it throws a `row_error`.
  void try_row(std::invocable auto read) {
    try {
      read();
      ++good_rows_;
    } catch (const row_error& error) {
      skip(error);
    }
  }

  [[nodiscard]] std::uint64_t requests() const { return requests_; }
  [[nodiscard]] const distinct_keys& keys() const { return keys_; }

  trace_summary finish();

  const trace_options& options;
  const trace_sink& sink;

 private:
  void skip(const row_error& error);

  trace_summary summary_;
  distinct_keys keys_;
  std::uint64_t requests_ = 0;
  std::uint64_t good_rows_ = 0;
  std::optional<long double> start_;
  duration now_{};
  std::uint64_t late_rows_ = 0;
};

}  // namespace arcline::replay
