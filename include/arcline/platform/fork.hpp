#pragma once

// What a child of `fork` must leave alone.

#include <concepts>
#include <memory>
#include <optional>
#include <utility>

#include <arcline/platform/compiler.hpp>
#include <arcline/platform/scope.hpp>

#if !defined(_WIN32)
#include <unistd.h>
#endif

namespace arcline::detail {

/// 0 where there is no `fork`.
inline int this_process() noexcept {
#if !defined(_WIN32)
  return getpid();
#else
  return 0;
#endif
}

/// An object that only the process which made it destroys. A child of `fork` has a copy, and meets
/// its destructor in `exit`. But the child has none of the threads, which may have held locks or
/// been waiting, and the files are still the parent's. So there the object is leaked.
template <std::destructible T>
class process_owned : immovable {
 public:
  template <class... Arguments>
    requires std::constructible_from<T, Arguments...>
  explicit process_owned(Arguments&&... arguments)
      : object_(std::forward<Arguments>(arguments)...) {}

  ~process_owned() {
    if (!is_inherited()) std::destroy_at(&object_);
  }

  /// Whether this is a child's copy. It makes a system call.
  [[nodiscard]] bool is_inherited() const noexcept {
    return object_.owning_process && *object_.owning_process != this_process();
  }

  /// For an object that turns out to need no thread: a child may then use its copy, and destroys
  /// it.
  void allow_in_children() noexcept { object_.owning_process.reset(); }

  [[ARCLINE_ALWAYS_INLINE]] T& operator*() noexcept { return object_; }
  [[ARCLINE_ALWAYS_INLINE]] T* operator->() noexcept { return &object_; }
  [[ARCLINE_ALWAYS_INLINE]] const T* operator->() const noexcept { return &object_; }

 private:
  /// It is derived, so that the number can lie in the padding of an object that is aligned.
  struct with_owner : T {
    using T::T;

    std::optional<int> owning_process = this_process();
  };

  union {
    with_owner object_;  // In a union, so that it is not destroyed unasked.
  };
};

}  // namespace arcline::detail
