#pragma once

// A fixed set of I/O buffers, with waiting and quotas. See docs/buffers.md.

#include <arcline/platform/standard.hpp>

#include <algorithm>
#include <chrono>
#include <concepts>
#include <cstddef>
#include <optional>

#include <arcline/block_arena/block_handle.hpp>
#include <arcline/buffer_pool/options.hpp>
#include <arcline/buffer_pool/stats.hpp>
#include <arcline/buffer_pool/stocks.hpp>
#include <arcline/buffer_pool/waiting_line.hpp>
#include <arcline/platform/compiler.hpp>
#include <arcline/platform/errors.hpp>
#include <arcline/platform/scope.hpp>
#include <arcline/platform/waiting.hpp>
#include <arcline/policy.hpp>

namespace arcline {
namespace detail {

/// What a pool and a quota both are: a way to the pool's buffers, which for a quota leads through
/// its permits. A permit is taken before the buffer and returned after it.
template <complete_policy Policy>
class buffer_source : immovable {
 public:
  using buffer = block_handle<buffer_source, typename Policy::list>;

  /// Waits, first come first served.
  [[nodiscard]] buffer acquire() { return acquire_until(std::nullopt); }

  /// Empty if there is still none after that long.
  template <class Rep, class Period>
  [[nodiscard]] buffer acquire_for(std::chrono::duration<Rep, Period> limit) {
    if (buffer ready = try_acquire()) return ready;  // This spares reading the clock.
    return acquire_until(deadline_after(limit));
  }

  /// Empty if none was free at some moment of the call.
  [[nodiscard]] buffer try_acquire() noexcept {
    return obtain([](auto& line) { return line.stock.try_take(); });
  }

  [[nodiscard]] std::size_t buffer_size() const noexcept { return buffer_size_; }

 protected:
  using buffer_line = waiting_line<buffer_stock<Policy>>;
  using permit_line = waiting_line<permit_stock>;

  buffer_source(buffer_line* buffers, permit_line* permits, std::size_t buffer_size) noexcept
      : buffers_(buffers), permits_(permits), buffer_size_(buffer_size) {}
  ~buffer_source() = default;

  template <closable_stock Stock>
  static pool_stats stats_of(const waiting_line<Stock>& line, std::size_t limit) noexcept {
    const auto counts = line.totals();
    return {limit, limit - std::min(limit, line.stock.size()), counts.waiting, counts.waits,
            counts.timeouts};
  }

 private:
  friend buffer;

  [[ARCLINE_ALWAYS_INLINE]] buffer acquire_until(deadline until) {
    return obtain([&](auto& line) { return line.take(until); });
  }

  template <std::invocable<buffer_line&> TakeFrom>
  [[ARCLINE_ALWAYS_INLINE]] buffer obtain(TakeFrom take_from) {
    if (permits_ != nullptr && !take_from(*permits_)) return {};
    rollback unused([&] { return_permit(); });
    buffer taken(*this, take_from(*buffers_));
    if (taken) unused.keep();
    return taken;
  }

  [[nodiscard]] std::size_t block_size() const noexcept { return buffer_size_; }

  void take_back(block_header<typename Policy::list>& freed) noexcept {
    // Read first: whoever gets a pool's last buffer may go on to destroy the pool.
    permit_line* const permits = permits_;
    buffers_->put(&freed);
    if (permits != nullptr) permits->put(true);
  }

  void return_permit() noexcept {
    if (permits_ != nullptr) permits_->put(true);
  }

  buffer_line* buffers_;
  permit_line* permits_;
  std::size_t buffer_size_;
};

}  // namespace detail

/// Every member but the destructor may be called from any number of threads at once. The pool must
/// outlive its buffers and its quotas.
template <detail::checked_policy Policy = default_policy>
class buffer_pool : public detail::buffer_source<Policy> {
  using source = detail::buffer_source<Policy>;

 public:
  using options = pool_options;

  /// Caps what one subsystem may hold. It reserves nothing, so quotas may add up to more than the
  /// pool. It must outlive the buffers that were taken through it.
  class quota : public source {
   public:
    /// `limit` is in buffers. Outside 1 to 2^24, it throws `std::invalid_argument`.
    quota(buffer_pool& pool, std::size_t limit)
        : source(&pool.line_, &line_, pool.buffer_size()),
          limit_(limit),
          line_("pool.quota", limit) {
      detail::require_within("a quota's limit", limit, 1, detail::max_buffers);
    }

    /// Its waits are those for the quota. A thread that waits for the pool counts as `in_use`.
    [[nodiscard]] pool_stats stats() const noexcept { return source::stats_of(line_, limit_); }

   private:
    std::size_t limit_;
    typename source::permit_line line_;
  };

  /// Throws `std::invalid_argument` for a bad option, or `std::bad_alloc` if mapping fails.
  explicit buffer_pool(const options& chosen = {})
      : source(&line_, nullptr, detail::checked(chosen).buffer_size),
        count_(chosen.buffers),
        line_("pool.waiters", chosen.buffers, chosen.buffer_size, chosen.sublists, chosen.inherit) {
  }

  [[nodiscard]] pool_stats stats() const noexcept { return source::stats_of(line_, count_); }

 private:
  std::size_t count_;
  typename source::buffer_line line_;
};

}  // namespace arcline
