#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <source_location>
#include <string_view>

#include <arcline/block_arena/slab.hpp>
#include <arcline/multilist.hpp>
#include <arcline/platform/compiler.hpp>
#include <arcline/platform/cpu.hpp>

namespace arcline::detail {

/// Free blocks on a multilist. Each sublist is a stack, so that a thread gets back the block that
/// is still in its CPU's cache; its top is the front, which every list removes in constant time.
template <complete_policy Policy>
class free_blocks {
  using site = std::source_location;

 public:
  using header = block_header<typename Policy::list>;
  using stack = typename multilist<header, Policy>::locked_sublist;

  free_blocks(std::size_t sublists, std::string_view name) : stacks_(sublists, name) {}

  static void push(stack& locked, header& block) noexcept { locked.push_oldest(block); }

  static header* pop(stack& locked) noexcept {
    header* const top = locked.oldest();
    if (top != nullptr) locked.remove(*top);
    return top;
  }

  [[nodiscard]] stack lock(std::size_t index, site caller = site::current()) noexcept {
    return stacks_.lock(index, caller);
  }

  /// The stack that this block goes on, from this thread.
  [[nodiscard]] stack lock_home(const header& block, site caller = site::current()) noexcept {
    return lock(stacks_.select(reinterpret_cast<std::uintptr_t>(&block)), caller);
  }

  /// Takes from the caller's own stack, or else from another. Null only if all were empty at one
  /// moment. `popped` sees the stack, still locked.
  [[ARCLINE_ALWAYS_INLINE]] header* take(std::invocable<const stack&> auto popped,
                                         site caller = site::current()) noexcept {
    const std::size_t home = stacks_.select(thread_random());
    header* const own = take_from(home, popped, caller);
    return own != nullptr ? own : take_elsewhere(home, popped, caller);
  }

  [[nodiscard]] std::size_t stack_count() const noexcept { return stacks_.sublist_count(); }
  [[nodiscard]] std::size_t size() const noexcept { return stacks_.size(); }

 private:
  [[ARCLINE_ALWAYS_INLINE]] header* take_from(std::size_t index,
                                              std::invocable<const stack&> auto popped,
                                              site caller) noexcept {
    stack locked = lock(index, caller);
    header* const top = pop(locked);
    popped(locked);
    return top;
  }

  [[ARCLINE_NOINLINE]] header* take_elsewhere(std::size_t home,
                                              std::invocable<const stack&> auto popped,
                                              site caller) noexcept {
    do {
      for (std::size_t step = 1; step <= stack_count(); ++step) {
        const std::size_t index = (home + step) % stack_count();
        if (stacks_.sublist_size(index) == 0) continue;
        if (header* const taken = take_from(index, popped, caller)) return taken;
      }
    } while (!stacks_.empty());
    return nullptr;
  }

  multilist<header, Policy> stacks_;
};

}  // namespace arcline::detail
