#pragma once

#include <algorithm>
#include <chrono>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <utility>

#include <arcline/hybrid_cache/codec.hpp>
#include <arcline/hybrid_cache/options.hpp>
#include <arcline/platform/bytes.hpp>
#include <arcline/platform/errors.hpp>

namespace arcline::detail {

/// Turns entries into L2's keys and values, and back. If the cache has deadlines, each value begins
/// with two of them, in wall-clock time.
template <class Key, class Value, codec_for<Value> ValueCodec, codec_for<Key> KeyCodec>
class hybrid_records {
  using nanoseconds = std::chrono::nanoseconds;

 public:
  using key_type = Key;
  using value_type = Value;

  struct decoded {
    Value value;
    std::optional<nanoseconds> lifetime;  ///< Empty if the cache gives none at a write.
  };

  explicit hybrid_records(const hybrid_cache_options<Key, Value>& options)
      : expires_after_write_(options.expire_after_write || options.lifetime),
        expires_after_access_(options.expire_after_access.has_value()),
        wall_clock_(wall_clock_for(options)) {}

  /// All that the bytes depend on.
  [[nodiscard]] std::string description() const {
    return "keys of " + std::string(KeyCodec::name) + " version " +
           std::to_string(KeyCodec::version) + " and values of " + std::string(ValueCodec::name) +
           " version " + std::to_string(ValueCodec::version) +
           (expires_after_write_ ? ", expiring after a write" : "") +
           (expires_after_access_ ? ", expiring after an access" : "");
  }

  /// Reads in RAM then move a deadline that the record on L2 still has.
  [[nodiscard]] bool go_out_of_date() const noexcept { return expires_after_access_; }
  [[nodiscard]] std::size_t prefix_size() const noexcept {
    return expires_after_write_ || expires_after_access_ ? sizeof(deadlines) : 0;
  }

  /// With what the cache and the allocator keep for each entry.
  [[nodiscard]] static std::size_t weight_of(const Key& key, const Value& value,
                                             bool has_deadlines) {
    constexpr std::size_t bookkeeping = 96;
    return bookkeeping + (has_deadlines ? 32 : 0) + sizeof(Key) + sizeof(Value) +
           heap_size_of<Key, KeyCodec>(key) + heap_size_of<Value, ValueCodec>(value);
  }

  [[nodiscard]] static std::string encode_key(const Key& key) {
    std::string bytes;
    if constexpr (std::floating_point<Key>) {
      KeyCodec::encode(key == Key{} ? Key{} : key, bytes);  // -0.0 is the same key as 0.0.
    } else {
      KeyCodec::encode(key, bytes);
    }
    return bytes;
  }

  /// Appends to `out`. False if the entry has expired.
  template <class Entry>
    requires std::convertible_to<decltype(std::declval<Entry>().value()), const Value&>
  [[nodiscard]] bool encode_value(const Entry& entry, std::string& out) const {
    if (prefix_size() != 0) {
      const nanoseconds now = wall_clock_();  // First, so that a delay makes the deadlines early.
      const nanoseconds left = entry.time_left();
      if (left <= nanoseconds::zero()) return false;
      out +=
          bytes_as_text(bytes_of(deadlines{after(now, left), after(now, entry.write_time_left())}));
    }
    ValueCodec::encode(entry.value(), out);
    return true;
  }

  /// Empty if it has expired, or the codec throws.
  [[nodiscard]] std::optional<decoded> decode(std::span<const std::byte> bytes) const noexcept {
    std::optional<decoded> found;
    if (bytes.size() < prefix_size()) return found;
    static_cast<void>(succeeds([&] {
      found.emplace(decoded{ValueCodec::decode(bytes_as_text(bytes.subspan(prefix_size()))), {}});
    }));
    if (!found || prefix_size() == 0) return found;

    const auto times = from_bytes<deadlines>(bytes);
    const std::int64_t now = std::max<std::int64_t>(wall_clock_().count(), 0);
    if (std::min<std::int64_t>(times.earliest, times.by_write) <= now) return std::nullopt;
    if (expires_after_write_)
      found->lifetime = nanoseconds(times.by_write - (times.by_write == never ? 0 : now));
    return found;
  }

 private:
  static constexpr std::int64_t never = nanoseconds::max().count();

  /// Nanoseconds since 1970.
  struct deadlines {
    little_endian<std::int64_t> earliest;
    little_endian<std::int64_t> by_write;
  };

  static std::int64_t after(nanoseconds now, nanoseconds left) noexcept {
    const std::int64_t start = std::max<std::int64_t>(now.count(), 0);
    return start + std::min<std::int64_t>(left.count(), never - start);
  }

  static std::function<nanoseconds()> wall_clock_for(
      const hybrid_cache_options<Key, Value>& options) {
    const auto system = [] {
      return nanoseconds(std::chrono::system_clock::now().time_since_epoch());
    };
    if (options.wall_clock)
      return [wall = options.wall_clock] { return nanoseconds(wall().time_since_epoch()); };
    if (!options.clock) return system;
    return [clock = options.clock, wall_start = system(), start = options.clock()] {
      return wall_start + std::min<nanoseconds>(clock() - start, nanoseconds::max() - wall_start);
    };
  }

  bool expires_after_write_;
  bool expires_after_access_;
  std::function<nanoseconds()> wall_clock_;
};

}  // namespace arcline::detail
