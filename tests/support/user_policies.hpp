#pragma once

// Policies such as a user might write, with nothing of arcline's in them.

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <mutex>
#include <string_view>

namespace arcline::test {

class ring_list {
 public:
  struct node {
    node* before = nullptr;
    node* after = nullptr;
  };

  ring_list() noexcept : head_{&head_, &head_} {}
  ring_list(const ring_list&) = delete;
  ring_list& operator=(const ring_list&) = delete;

  void push_front(node& added) noexcept { insert(added, head_); }
  // NOLINTNEXTLINE(readability-make-member-function-const): it changes the list
  void push_back(node& added) noexcept { insert(added, *head_.before); }
  static void erase(node& member) noexcept {
    member.before->after = member.after;
    member.after->before = member.before;
  }
  node* front() noexcept { return next(head_); }
  node* next(node& member) noexcept { return member.after == &head_ ? nullptr : member.after; }

 private:
  static void insert(node& added, node& before) noexcept {
    added = {&before, before.after};
    before.after->before = &added;
    before.after = &added;
  }

  node head_;
};

/// Knows how many of its kind the calling thread has taken.
class counting_lock {
 public:
  static constexpr std::string_view name = "counting";
  static inline thread_local int taken = 0;

  void lock() {
    mutex_.lock();
    ++taken;
  }
  bool try_lock() {
    if (!mutex_.try_lock()) return false;
    ++taken;
    return true;
  }
  void unlock() { mutex_.unlock(); }

 private:
  std::mutex mutex_;
};

class round_robin {
 public:
  std::size_t operator()(std::uint64_t /*hash*/) const noexcept { return turn_++; }

 private:
  mutable std::atomic<std::size_t> turn_{0};
};

}  // namespace arcline::test
