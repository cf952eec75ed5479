#pragma once

#include <concepts>
#include <utility>

namespace arcline::detail {

/// A base for types whose address others hold.
class immovable {
 public:
  immovable(const immovable&) = delete;
  immovable(immovable&&) = delete;
  immovable& operator=(const immovable&) = delete;
  immovable& operator=(immovable&&) = delete;

 protected:
  immovable() = default;
  ~immovable() = default;
};

/// Runs `undo` at the end of the scope, unless the work has been kept.
template <std::invocable Undo>
class rollback : immovable {
 public:
  explicit rollback(Undo undo) noexcept : undo_(std::move(undo)) {}
  ~rollback() {
    if (!kept_) undo_();
  }

  void keep() noexcept { kept_ = true; }

 private:
  Undo undo_;
  bool kept_ = false;
};

/// Runs `last` at the end of the scope, however that comes.
template <std::invocable Last>
class on_exit : rollback<Last> {
 public:
  explicit on_exit(Last last) noexcept : rollback<Last>(std::move(last)) {}
};

}  // namespace arcline::detail
