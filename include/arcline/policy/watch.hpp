#pragma once

// A lock that is no object of its own, such as a bit in an index bucket, cannot be of the policy's
// lock type. That type may still follow its acquisitions, by specialising `watch_for`.

#include <concepts>
#include <type_traits>

#include <arcline/policy/concepts.hpp>
#include <arcline/policy/locks.hpp>

namespace arcline::detail {

/// Follows one acquisition. Made without a site, it follows nothing.
template <class Watch>
concept lock_watch = std::semiregular<Watch> && std::constructible_from<Watch, const lock_site&> &&
                     requires(Watch watch) {
                       { watch.waiting() } noexcept;  // It may be called more than once.
                       { watch.refused() } noexcept;
                       { watch.acquired() } noexcept;
                       { watch.released() } noexcept;
                     };

struct no_watch {
  no_watch() = default;
  explicit no_watch(const lock_site& /*site*/) noexcept {}

  void waiting() noexcept {}
  void refused() noexcept {}
  void acquired() noexcept {}
  void released() noexcept {}
};

template <lock_policy Lock>
struct watch_for : std::type_identity<no_watch> {};

template <lock_policy Lock>
struct watch_for<cache_aligned<Lock>> : watch_for<Lock> {};

}  // namespace arcline::detail
