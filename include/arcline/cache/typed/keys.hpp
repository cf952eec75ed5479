#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <tuple>
#include <type_traits>
#include <utility>

#include <arcline/platform/compiler.hpp>
#include <arcline/platform/hash_bytes.hpp>
#include <arcline/platform/mix.hpp>

namespace arcline {

namespace detail {

/// A cache's secret, for those of our hashes that make one word of many: mixing their result with
/// it would be too late.
struct hash_seed {
  std::uint64_t bits;
};

/// One of ours, and not a class derived from it, whose own overloads would take no seed.
template <class Hash>
concept seeded_hash = std::same_as<typename Hash::seeded_as, Hash>;

template <class Hash, class Key>
[[ARCLINE_ALWAYS_INLINE]] inline std::uint64_t hash_with(const Hash& hasher, const Key& key,
                                                         hash_seed seed) {
  if constexpr (seeded_hash<Hash>) {
    return hasher(key, seed);
  } else {
    return static_cast<std::uint64_t>(hasher(key));
  }
}

}  // namespace detail

/// The cache's default hash: `std::hash`, with pairs and tuples, and a quicker one for strings
/// that takes views too. The cache mixes every hash, so this need not.
template <class Key>
struct hash : std::hash<Key> {};

/// On a 32-bit platform, `std::hash` drops the top half of a 64-bit number.
template <std::integral Key>
  requires(sizeof(Key) == 8 && sizeof(std::size_t) < 8)
struct hash<Key> {
  using seeded_as = hash;
  std::size_t operator()(Key number, detail::hash_seed seed = {}) const noexcept {
    return detail::mix_to_32(static_cast<std::uint64_t>(number) ^ seed.bits);
  }
};

template <class Char>
struct hash<std::basic_string_view<Char>> {
  using is_transparent = void;
  using seeded_as = hash;
  std::size_t operator()(std::basic_string_view<Char> text,
                         detail::hash_seed seed = {}) const noexcept {
    return static_cast<std::size_t>(detail::hash_bytes(std::as_bytes(std::span(text)), seed.bits));
  }
};

template <class Char, class Allocator>
struct hash<std::basic_string<Char, std::char_traits<Char>, Allocator>>
    : hash<std::basic_string_view<Char>> {
  using seeded_as = hash;
};

namespace detail {

template <class Field>
concept hashable_field = std::invocable<const hash<std::remove_cvref_t<Field>>&, const Field&>;

template <hashable_field... Fields>
std::size_t hash_fields(hash_seed seed, const Fields&... fields) {
  std::uint64_t so_far = seed.bits;
  ((so_far = combine(so_far, hash_with(hash<Fields>{}, fields, seed))), ...);
  return static_cast<std::size_t>(so_far);
}

}  // namespace detail

template <detail::hashable_field First, detail::hashable_field Second>
struct hash<std::pair<First, Second>> {
  using seeded_as = hash;
  std::size_t operator()(const std::pair<First, Second>& key, detail::hash_seed seed = {}) const {
    return detail::hash_fields(seed, key.first, key.second);
  }
};

template <detail::hashable_field... Fields>
struct hash<std::tuple<Fields...>> {
  using seeded_as = hash;
  std::size_t operator()(const std::tuple<Fields...>& key, detail::hash_seed seed = {}) const {
    return std::apply([&](const auto&... fields) { return detail::hash_fields(seed, fields...); },
                      key);
  }
};

namespace detail {

template <class Hash, class Key>
concept hash_for = requires(const Hash hasher, const Key& key) {
  { hasher(key) } -> std::convertible_to<std::size_t>;
};

template <class Equal, class Key, class Other = Key>
concept equality_for = std::predicate<const Equal&, const Key&, const Other&>;

template <class Hash, class Key>
struct hash_complaints : std::true_type {
  static_assert(hash_for<Hash, Key>,
                "arcline: the key needs a hash: specialise std::hash, or name a Hash whose "
                "operator() is const and takes a const Key&");
};

template <class Equal, class Key>
struct equality_complaints : std::true_type {
  static_assert(equality_for<Equal, Key>,
                "arcline: the key needs a const operator==, or an Equal whose operator() is const");
};

/// These two stop the build, with an error that names the need, rather than be false.
template <class Hash, class Key>
concept checked_hash = hash_complaints<Hash, Key>::value && hash_for<Hash, Key>;
template <class Equal, class Key>
concept checked_equality = equality_complaints<Equal, Key>::value && equality_for<Equal, Key>;

/// `Other` can be hashed and compared as it is, with no `Key` made from it.
template <class Other, class Key, class Hash, class Equal>
concept direct_key = std::same_as<Other, Key> || (requires {
                       typename Hash::is_transparent;
                       typename Equal::is_transparent;
                     } && hash_for<Hash, Other> && equality_for<Equal, Key, Other>);

template <class Other, class Key, class Hash, class Equal>
concept lookup_key = direct_key<Other, Key, Hash, Equal> || std::convertible_to<const Other&, Key>;

}  // namespace detail
}  // namespace arcline
