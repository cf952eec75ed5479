// What a user holds of a load.
#pragma once

#include <chrono>
#include <concepts>
#include <exception>
#include <functional>
#include <optional>
#include <stdexcept>
#include <type_traits>
#include <utility>

#include <arcline/cache/load/waiting_room.hpp>
#include <arcline/cache/typed/handle.hpp>
#include <arcline/cache/typed/typed_engine.hpp>
#include <arcline/platform/errors.hpp>

namespace arcline::detail {

/// A load that somebody else has the ticket for. It must not outlive its cache.
template <some_typed_engine Engine>
class pending_load {
 public:
  pending_load() = default;
  pending_load(Engine& owner, typename Engine::load* joined) noexcept
      : engine_(&owner), load_(joined) {}
  pending_load(pending_load&& other) noexcept
      : engine_(other.engine_), load_(std::exchange(other.load_, nullptr)) {}

  pending_load& operator=(pending_load&& other) noexcept {
    pending_load old(std::move(other));
    std::swap(engine_, old.engine_);
    std::swap(load_, old.load_);
    return *this;
  }

  ~pending_load() {
    if (load_ != nullptr) engine_->leave_load(*load_);
  }

  /// False if empty; the other members then throw `std::logic_error`.
  explicit operator bool() const noexcept { return load_ != nullptr; }

  [[nodiscard]] bool ready() const { return load().is_finished(); }

  /// False if the time ran out first. It and `get` throw `load_cycle` if the load waits for this
  /// thread.
  template <class Rep, class Period>
  [[nodiscard]] bool wait_for(std::chrono::duration<Rep, Period> limit) const {
    const auto& awaited = load();
    return engine_->wait_for(awaited, deadline_after(limit));
  }

  /// Waits, and gives the loaded value, or an empty handle if there was none, or throws the load's
  /// error.
  [[nodiscard]] cache_handle<Engine> get() const {
    const auto& awaited = load();
    return {*engine_, engine_->await_result(awaited), pin_purpose::look};
  }

 private:
  [[nodiscard]] const typename Engine::load& load() const {
    if (load_ == nullptr) raise(std::logic_error("arcline: the pending_load is empty"));
    return *load_;
  }

  Engine* engine_ = nullptr;
  typename Engine::load* load_ = nullptr;
};

/// The duty to finish a load, from any thread. Finishing it empties the ticket; destroying it
/// unfinished gives the waiters `load_abandoned`. It must not outlive its cache.
template <some_typed_engine Engine>
class load_ticket {
  using handle = cache_handle<Engine>;
  using value_type = typename Engine::value_type;

 public:
  load_ticket() = default;
  load_ticket(Engine& owner, typename Engine::load* begun) noexcept
      : engine_(&owner), load_(begun) {}
  load_ticket(load_ticket&& other) noexcept
      : engine_(other.engine_), load_(std::exchange(other.load_, nullptr)) {}

  load_ticket& operator=(load_ticket&& other) noexcept {
    load_ticket old(std::move(other));
    std::swap(engine_, old.engine_);
    std::swap(load_, old.load_);
    return *this;
  }

  ~load_ticket() {
    if (load_ != nullptr) engine_->cancel_load(*load_, true, nullptr);
  }

  /// False once finished; the other members then throw `std::logic_error`.
  explicit operator bool() const noexcept { return load_ != nullptr; }

  [[nodiscard]] const typename Engine::key_type& key() const { return Engine::key_of(load()); }

  /// Caches the value, unless the key was written or erased meanwhile, and gives it to the waiters.
  template <class V = value_type>
    requires std::constructible_from<value_type, V>
  handle complete(V&& value) {
    return complete_with([&] { return static_cast<value_type>(std::forward<V>(value)); });
  }

  /// The same, with the value built in place from what `make_value` returns. If anything throws,
  /// the waiters get that error too.
  template <std::invocable MakeValue>
  handle complete_with(MakeValue make_value) {
    const auto& loaded_key = key();
    Engine& owner = *engine_;
    const auto store = [&] {
      typename Engine::fresh_entry fresh(owner, loaded_key, std::move(make_value));
      return owner.complete_load(load_, fresh);
    };
    const auto pass_on = [&](std::exception_ptr error) { fail(std::move(error)); };
    return {owner, observing_errors(store, pass_on), pin_purpose::use};
  }

  /// There is no such value: nothing is cached, and each waiter gets an empty handle.
  void complete_empty() { cancel(false, nullptr); }

  /// Each waiter gets the error, and the next request for the key loads again.
  void fail(std::exception_ptr error) { cancel(true, std::move(error)); }

 private:
  [[nodiscard]] typename Engine::load& load() const {
    if (load_ == nullptr) refuse();
    return *load_;
  }

  [[noreturn, gnu::noinline]] static void refuse() {
    raise(std::logic_error("arcline: the load_ticket is empty or already finished"));
  }

  void cancel(bool failed, std::exception_ptr error) {
    auto& mine = load();
    load_ = nullptr;
    engine_->cancel_load(mine, failed, std::move(error));
  }

  Engine* engine_ = nullptr;
  typename Engine::load* load_ = nullptr;
};

/// What asking for a key led to. Exactly one member is true.
template <some_typed_engine Engine>
struct load_step {
  cache_handle<Engine> hit;
  pending_load<Engine> pending;
  load_ticket<Engine> ticket;
};

template <class Result>
inline constexpr bool is_optional = false;
template <class Inner>
inline constexpr bool is_optional<std::optional<Inner>> = true;

/// A loader's result that may hold no value. Where `Value` is itself that optional, it is a value.
template <class Result, class Value>
concept maybe_value =
    is_optional<std::remove_cvref_t<Result>> && !std::same_as<std::remove_cvref_t<Result>, Value> &&
    std::constructible_from<Value, decltype(*std::declval<Result>())>;

template <class Loader, class Key, class Value>
concept loader_for = std::invocable<Loader&, const Key&> &&
                     (std::same_as<std::invoke_result_t<Loader&, const Key&>, Value> ||
                      maybe_value<std::invoke_result_t<Loader&, const Key&>, Value> ||
                      std::constructible_from<Value, std::invoke_result_t<Loader&, const Key&>>);

template <some_typed_engine Engine,
          loader_for<typename Engine::key_type, typename Engine::value_type> Loader>
cache_handle<Engine> run_loader(load_ticket<Engine>&& ticket, Loader& loader) {
  using value_type = typename Engine::value_type;
  using result = std::invoke_result_t<Loader&, const typename Engine::key_type&>;
  const auto call = [&]() -> result { return std::invoke(loader, ticket.key()); };
  if constexpr (maybe_value<result, value_type>) {
    result loaded =
        observing_errors(call, [&](std::exception_ptr error) { ticket.fail(std::move(error)); });
    if (loaded) return ticket.complete(*std::forward<result>(loaded));
    ticket.complete_empty();
    return {};
  } else {
    return ticket.complete_with([&] { return static_cast<value_type>(call()); });
  }
}

}  // namespace arcline::detail
