#pragma once

#include <concepts>
#include <memory>
#include <type_traits>
#include <utility>

namespace arcline::detail {

template <class Signature>
class function_ref;

/// A reference to a function object that outlives it, as in C++26. Code that takes one is compiled
/// once, whatever it is given.
template <class Result, class... Arguments>
class function_ref<Result(Arguments...)> {
 public:
  /// It must not be called.
  function_ref() = default;

  template <class Function>
    requires(!std::same_as<Function, function_ref>) &&
                std::is_invocable_r_v<Result, const Function&, Arguments...>
  function_ref(const Function& function) noexcept
      : function_(std::addressof(function)), call_([](const void* erased, Arguments... arguments) {
          return (*static_cast<const Function*>(erased))(std::forward<Arguments>(arguments)...);
        }) {}

  Result operator()(Arguments... arguments) const {
    return call_(function_, std::forward<Arguments>(arguments)...);
  }

 private:
  const void* function_;
  Result (*call_)(const void*, Arguments...);
};

}  // namespace arcline::detail
