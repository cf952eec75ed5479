#pragma once

#include <array>
#include <bit>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include <arcline/platform/bytes.hpp>
#include <arcline/platform/errors.hpp>

namespace arcline {

/// How a `hybrid_cache` turns a key or a value into bytes. Specialise it, or name a class like it:
///
///   static constexpr std::string_view name = "point";
///   static constexpr std::uint32_t version = 1;  // Records of any other are dropped.
///   static void encode(const point& value, std::string& out);  // Appends.
///   static point decode(std::string_view bytes);  // If it throws, that is a miss.
///   static std::size_t heap_size(const point& value);  // Optional: memory beyond its sizeof.
template <class T>
struct codec {};

namespace detail {

/// A `long double` has padding, and another size on each platform.
template <class T>
concept plain_number = std::is_arithmetic_v<T> && !std::same_as<T, long double>;

template <class T>
concept byte_like =
    std::same_as<T, std::byte> || (std::integral<T> && sizeof(T) == 1 && !std::same_as<T, bool>);

/// A string or a vector.
template <class Bytes>
  requires byte_like<typename Bytes::value_type>
struct bytes_codec {
  static constexpr std::string_view name = "bytes";
  static constexpr std::uint32_t version = 1;

  static void encode(const Bytes& value, std::string& out) {
    out += bytes_as_text(std::as_bytes(std::span(value)));
  }
  static Bytes decode(std::string_view bytes) {
    const auto* const first = reinterpret_cast<const typename Bytes::value_type*>(bytes.data());
    return Bytes(first, first + bytes.size());
  }
  static std::size_t heap_size(const Bytes& value) noexcept { return value.capacity(); }
};

template <plain_number Number>
consteval std::string_view name_of_number() {
  constexpr std::size_t width = std::countr_zero(sizeof(Number));
  if (std::same_as<Number, bool>) return "bool";
  if (std::floating_point<Number>)
    return std::array{"", "float16", "float32", "float64", "float128"}[width];
  if (std::is_signed_v<Number>)
    return std::array{"int8", "int16", "int32", "int64", "int128"}[width];
  return std::array{"uint8", "uint16", "uint32", "uint64", "uint128"}[width];
}

template <class Codec, class T>
concept codec_for = requires(const T& value, std::string& out, std::string_view bytes) {
  { Codec::name } -> std::convertible_to<std::string_view>;
  { Codec::version } -> std::convertible_to<std::uint32_t>;
  Codec::encode(value, out);
  { Codec::decode(bytes) } -> std::convertible_to<T>;
};

template <class Codec, class T>
struct codec_complaints : std::true_type {
  static_assert(
      codec_for<Codec, T>,
      "arcline: the key and the value each need a codec: specialise arcline::codec, or name a "
      "class, "
      "with a static name, version, encode(const T&, std::string&) and decode(std::string_view)");
};

/// It stops the build, with an error that names the need, rather than be false.
template <class Codec, class T>
concept checked_codec = codec_complaints<Codec, T>::value && codec_for<Codec, T>;

/// Without a `heap_size`, the size of its bytes stands in.
template <class T, codec_for<T> Codec>
std::size_t heap_size_of(const T& value) {
  if constexpr (requires { Codec::heap_size(value); }) {
    return Codec::heap_size(value);
  } else {
    std::string bytes;
    Codec::encode(value, bytes);
    return bytes.size();
  }
}

}  // namespace detail

template <detail::plain_number Number>
struct codec<Number> {
  static constexpr std::string_view name = detail::name_of_number<Number>();
  static constexpr std::uint32_t version = 1;

  static void encode(Number value, std::string& out) {
    out += detail::bytes_as_text(detail::bytes_of(detail::little_endian<Number>(value)));
  }
  static Number decode(std::string_view bytes) {
    if (bytes.size() != sizeof(Number))
      detail::raise(std::length_error("arcline: a number has the wrong size"));
    return detail::from_bytes<detail::little_endian<Number>>(detail::text_as_bytes(bytes));
  }
  static std::size_t heap_size(Number /*value*/) noexcept { return 0; }
};

template <detail::byte_like Char, class Traits, class Allocator>
struct codec<std::basic_string<Char, Traits, Allocator>>
    : detail::bytes_codec<std::basic_string<Char, Traits, Allocator>> {};

template <detail::byte_like Byte, class Allocator>
struct codec<std::vector<Byte, Allocator>> : detail::bytes_codec<std::vector<Byte, Allocator>> {};

}  // namespace arcline
