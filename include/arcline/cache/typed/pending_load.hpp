// The ways of waiting for a load: blocking, by a callback, and in a coroutine.
#pragma once

#include <atomic>
#include <chrono>
#include <concepts>
#include <coroutine>
#include <memory>
#include <optional>
#include <stdexcept>
#include <type_traits>
#include <utility>
#include <version>

#if defined(__cpp_lib_jthread)
#include <stop_token>
#endif

#include <arcline/cache/load/errors.hpp>
#include <arcline/cache/load/waiting_room.hpp>
#include <arcline/cache/typed/handle.hpp>
#include <arcline/cache/typed/typed_engine.hpp>
#include <arcline/platform/errors.hpp>
#include <arcline/platform/waiting.hpp>

namespace arcline {

/// Keeps a callback waiting for a load. Destroying it or assigning to it cancels the callback, and
/// waits if that is running on another thread. The callback itself may do so.
class [[nodiscard]] load_waiter {
 public:
  load_waiter() = default;

  /// Adds the callback, which may therefore run before this returns.
  load_waiter(detail::waiting_room& room, detail::load_progress& load,
              std::unique_ptr<detail::continuation> callback) noexcept
      : callback_(callback.release(), {&room}) {
    room.add(load, *callback_);
  }

  void cancel() noexcept { callback_.reset(); }

 private:
  struct canceller {
    void operator()(detail::continuation* callback) const noexcept {
      // Acquire, of the release in `waiting_room::delivery`.
      if (!callback->has_run.load(std::memory_order_acquire)) room->cancel(*callback);
      delete callback;
    }

    detail::waiting_room* room;
  };

  std::unique_ptr<detail::continuation, canceller> callback_;
};

namespace detail {

/// A load that somebody else has the ticket for. It must not outlive its cache.
template <some_typed_engine Engine>
class pending_load {
  using handle = cache_handle<Engine>;

 public:
  pending_load() = default;
  pending_load(Engine& owner, typename Engine::load* joined) noexcept
      : engine_(&owner), load_(joined) {}
  pending_load(pending_load&& other) noexcept
      : engine_(other.engine_),
        load_(std::exchange(other.load_, nullptr)),
        is_lookup_(other.is_lookup_) {}

  pending_load& operator=(pending_load&& other) noexcept {
    pending_load old(std::move(other));
    std::swap(engine_, old.engine_);
    std::swap(load_, old.load_);
    std::swap(is_lookup_, old.is_lookup_);
    return *this;
  }

  ~pending_load() {
    if (load_ != nullptr) engine_->leave_load(*load_);
  }

  /// False if empty; the other members then throw `std::logic_error`.
  explicit operator bool() const noexcept { return load_ != nullptr; }

  [[nodiscard]] bool ready() const { return load().is_finished(); }

  /// False if the time ran out first. Each wait that blocks throws `load_cycle` if the load waits
  /// for this thread.
  template <class Rep, class Period>
  [[nodiscard]] bool wait_for(std::chrono::duration<Rep, Period> limit) const {
    return wait_until(deadline_after(limit));
  }

  /// Waits, and gives the loaded value, or an empty handle if there was none, or throws the load's
  /// error.
  [[nodiscard]] handle get() const {
    static_cast<void>(wait_until(std::nullopt));
    if (is_lookup_ && load_->waiters().failed) return {};
    return {*engine_, engine_->result_of(*load_), pin_purpose::look};
  }

#if defined(__cpp_lib_jthread)
  /// False if a stop ends the wait before the load has finished.
  [[nodiscard]] bool wait(const std::stop_token& stop) const {
    if constexpr (must_poll_stop_tokens) {
      constexpr std::chrono::milliseconds interval(10);
      while (!ready() && !stop.stop_requested()) static_cast<void>(wait_for(interval));
      return ready();
    } else {
      auto& awaited = load();
      waiting_room::sleeper self;
      const std::stop_callback on_stop(stop, [&] { engine_->waiters().interrupt(self); });
      return engine_->waiters().sleep(self, awaited, std::nullopt);
    }
  }

  /// Throws `load_cancelled` where `wait` would return false.
  [[nodiscard]] handle get(const std::stop_token& stop) const {
    if (!wait(stop)) raise(load_cancelled());
    return get();
  }
#endif

  /// Calls `callback()` or `callback(pending)` once, with no lock held, on the thread that finishes
  /// the load; or on this one, if it has finished. Callbacks do not nest: one that falls due inside
  /// another runs after it. The waiter does not need this object to live.
  template <std::move_constructible Callback>
    requires std::invocable<Callback&> || std::invocable<Callback&, const pending_load&>
  load_waiter on_ready(Callback callback) const {
    struct call : continuation {
      call(pending_load joined, Callback function)
          : parts(std::in_place, std::move(joined), std::move(function)) {}

      /// The parts are moved out, since the callback may destroy its waiter.
      void resume() override {
        // NOLINTNEXTLINE(bugprone-unchecked-optional-access): it runs once
        auto [joined, function] = std::move(*parts);
        parts.reset();
        if constexpr (std::invocable<Callback&>) {
          function();
        } else {
          function(std::as_const(joined));
        }
      }

      std::optional<std::pair<pending_load, Callback>> parts;
    };
    auto made = std::make_unique<call>(share(), std::move(callback));
    return {engine_->waiters(), *load_, std::move(made)};
  }

  /// Gives what `get` does. The coroutine goes on where `on_ready` would call back. Destroying it
  /// while it is suspended cancels its wait.
  auto operator co_await() const { return awaiter(share()); }

  /// For one who has asked for no load, and to whom its failure is only a miss.
  friend pending_load as_lookup(pending_load joined) noexcept {
    joined.is_lookup_ = true;
    return joined;
  }

 private:
  class awaiter : continuation {
   public:
    explicit awaiter(pending_load joined) noexcept : joined_(std::move(joined)) {}
    ~awaiter() override { leave(); }

    [[nodiscard]] bool await_ready() const { return joined_.ready(); }

    bool await_suspend(std::coroutine_handle<> suspended) noexcept {
      suspended_ = suspended;
      return joined_.engine_->waiters().try_add(*joined_.load_, *this);
    }

    handle await_resume() {
      leave();
      return joined_.get();
    }

   private:
    void resume() override { suspended_.resume(); }

    void leave() noexcept {
      if (std::exchange(suspended_, nullptr)) joined_.engine_->waiters().cancel(*this);
    }

    pending_load joined_;
    std::coroutine_handle<> suspended_;
  };

  [[nodiscard]] typename Engine::load& load() const {
    if (load_ == nullptr) raise(std::logic_error("arcline: the pending_load is empty"));
    return *load_;
  }

  [[nodiscard]] pending_load share() const {
    auto& shared = load();
    pending_load second(*engine_, engine_->join_load(shared));
    second.is_lookup_ = is_lookup_;
    return second;
  }

  [[nodiscard]] bool wait_until(deadline until) const {
    auto& awaited = load();
    waiting_room::sleeper self;
    return engine_->waiters().sleep(self, awaited, until);
  }

  Engine* engine_ = nullptr;
  typename Engine::load* load_ = nullptr;
  bool is_lookup_ = false;
};

}  // namespace detail
}  // namespace arcline
