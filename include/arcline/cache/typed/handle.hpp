#pragma once

#include <chrono>
#include <memory>
#include <utility>

#include <arcline/cache/typed/typed_engine.hpp>
#include <arcline/platform/compiler.hpp>

namespace arcline::detail {

/// A pin on one value, which stays valid and unchanged, and is not evicted, for as long as this
/// lives. It may move between threads, but must not outlive its cache.
template <some_typed_engine Engine>
class cache_handle {
  using pin = typename Engine::pin;

 public:
  using key_type = typename Engine::key_type;
  using value_type = typename Engine::value_type;

  cache_handle() = default;
  cache_handle(Engine& owner, pin adopted, pin_purpose purpose) noexcept
      : engine_(&owner), pin_(adopted), purpose_(purpose) {}

  cache_handle(cache_handle&& other) noexcept
      : engine_(other.engine_), pin_(std::exchange(other.pin_, {})), purpose_(other.purpose_) {}

  cache_handle& operator=(cache_handle&& other) noexcept {
    // The old pin goes last: releasing it may run code that looks at this handle.
    cache_handle old(std::move(other));
    std::swap(engine_, old.engine_);
    std::swap(pin_, old.pin_);
    std::swap(purpose_, old.purpose_);
    return *this;
  }

  [[ARCLINE_ALWAYS_INLINE]] ~cache_handle() { reset(); }

  explicit operator bool() const noexcept { return static_cast<bool>(pin_); }

  /// These three need a handle that is not empty.
  const value_type& operator*() const noexcept { return Engine::typed(*pin_.entry).value; }
  const value_type* operator->() const noexcept { return std::addressof(**this); }
  [[nodiscard]] const key_type& key() const noexcept { return Engine::typed(*pin_.entry).key; }

  /// False if the value could not be kept, or has since been replaced or erased, or has expired.
  [[nodiscard]] bool cached() const noexcept {
    return pin_ && !pin_.entry->status.is_removed() && !engine_->is_expired(*pin_.entry);
  }

  /// The time to its deadline: 0 if that has passed or the handle is empty, and `max()` if it has
  /// none.
  [[nodiscard]] std::chrono::nanoseconds expires_in() const noexcept {
    return pin_ ? engine_->time_left(*pin_.entry) : std::chrono::nanoseconds::zero();
  }

  /// A second handle to the same value, or an empty one if this is.
  [[nodiscard]] cache_handle share() const {
    if (!pin_) return {};
    return {*engine_, Engine::pin_by_count(*pin_.entry), pin_purpose::look};
  }

  /// Releases the pin, and leaves the handle empty.
  [[ARCLINE_ALWAYS_INLINE]] void reset() noexcept {
    if (!pin_ || engine_ == nullptr) return;  // The second test quiets a false warning of g++ 12.
    engine_->release(std::exchange(pin_, {}), purpose_);
  }

  /// The entry that a handle pins, if it is one of this engine's.
  friend typename Engine::node* entry_of(const cache_handle& handle, const Engine& owner) noexcept {
    return handle.engine_ == &owner ? handle.pin_.entry : nullptr;
  }

  /// Counts a look as a hit after all, and perhaps as a use.
  [[ARCLINE_ALWAYS_INLINE]] friend void count_as_hit(cache_handle& look,
                                                     pin_purpose purpose) noexcept {
    look.engine_->record_hit(look.pin_, purpose);
    look.purpose_ = purpose;
  }

 private:
  Engine* engine_ = nullptr;
  pin pin_;
  pin_purpose purpose_ = pin_purpose::look;
};

}  // namespace arcline::detail
