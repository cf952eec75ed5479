#pragma once

#include <memory>
#include <utility>

#include <arcline/cache/engine/engine.hpp>
#include <arcline/cache/engine/upkeep.hpp>

namespace arcline::detail {

/// Whether the replacement was told of a pin, and so must be told of its release.
enum class pin_purpose : bool { look, use };

/// A pin on one value, which stays valid and unchanged, and is not evicted, for as long as this
/// lives. It may move between threads, but must not outlive its cache.
template <some_cache_core Core>
class cache_handle {
  using pin = typename Core::pin;

 public:
  using key_type = typename Core::key_type;
  using value_type = typename Core::value_type;

  cache_handle() = default;
  cache_handle(Core& core, pin adopted, pin_purpose purpose) noexcept
      : core_(&core), pin_(adopted), purpose_(purpose) {}

  cache_handle(cache_handle&& other) noexcept
      : core_(other.core_), pin_(std::exchange(other.pin_, {})), purpose_(other.purpose_) {}

  cache_handle& operator=(cache_handle&& other) noexcept {
    // The old pin goes last: releasing it may run code that looks at this handle.
    cache_handle old(std::move(other));
    std::swap(core_, old.core_);
    std::swap(pin_, old.pin_);
    std::swap(purpose_, old.purpose_);
    return *this;
  }

  [[gnu::always_inline]] ~cache_handle() { reset(); }

  explicit operator bool() const noexcept { return static_cast<bool>(pin_); }

  /// These three need a handle that is not empty.
  const value_type& operator*() const noexcept { return pin_.held->value; }
  const value_type* operator->() const noexcept { return std::addressof(pin_.held->value); }
  [[nodiscard]] const key_type& key() const noexcept { return pin_.held->key; }

  /// False if the value could not be kept, or has since been replaced or erased.
  [[nodiscard]] bool cached() const noexcept { return pin_ && !pin_.held->status.is_removed(); }

  /// Releases the pin, and leaves the handle empty.
  [[gnu::always_inline]] void reset() noexcept {
    if (!pin_ || core_ == nullptr) return;  // The second test quiets a false warning of g++ 12.
    Core& core = *core_;
    const pin released = std::exchange(pin_, {});
    if (purpose_ == pin_purpose::use) core.replacement.on_release(*released.held);
    const bool may_be_last = core.unpin(released);
    if (core.room.overdue()) [[unlikely]] {
      trim_after_release(core, may_be_last);
    }
  }

  /// The entry that a handle pins, if it is one of this cache's.
  friend typename Core::entry* entry_of(const cache_handle& handle, const Core& core) noexcept {
    return handle.core_ == &core ? handle.pin_.held : nullptr;
  }

  /// Counts a look as a hit after all, and perhaps as a use.
  [[gnu::always_inline]] friend void count_as_hit(cache_handle& look,
                                                  pin_purpose purpose) noexcept {
    look.core_->count_hit(look.pin_);
    if (purpose == pin_purpose::use) look.core_->replacement.on_pin(*look.pin_.held);
    look.purpose_ = purpose;
  }

 private:
  Core* core_ = nullptr;
  pin pin_;
  pin_purpose purpose_ = pin_purpose::look;
};

}  // namespace arcline::detail
