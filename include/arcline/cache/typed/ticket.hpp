#pragma once

#include <concepts>
#include <exception>
#include <stdexcept>
#include <utility>

#include <arcline/cache/typed/handle.hpp>
#include <arcline/cache/typed/pending_load.hpp>
#include <arcline/cache/typed/typed_engine.hpp>
#include <arcline/platform/compiler.hpp>
#include <arcline/platform/errors.hpp>

namespace arcline::detail {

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

  /// For a caller who hands the ticket on, and then waits like any other.
  [[nodiscard]] pending_load<Engine> pending() const {
    auto& mine = load();
    return {*engine_, engine_->join_load(mine)};
  }

  /// Caches the value, unless the key was written or erased meanwhile, and gives it to the waiters.
  template <class V = value_type>
    requires std::constructible_from<value_type, V>
  handle complete(V&& value) {
    return complete_with([&] { return static_cast<value_type>(std::forward<V>(value)); });
  }

  /// The same, with a lifetime as for `put`. If that is refused, the ticket is still unfinished.
  template <class V = value_type>
    requires std::constructible_from<value_type, V>
  handle complete(V&& value, cache_duration lifetime) {
    static_cast<void>(load());
    engine_->require_write_deadline();
    return store([&] { return static_cast<value_type>(std::forward<V>(value)); }, true, &lifetime);
  }

  /// The same, with the value built in place from what `make_value` returns. If anything throws,
  /// the waiters get that error too.
  template <std::invocable MakeValue>
  handle complete_with(MakeValue make_value) {
    return store(std::move(make_value), true);
  }

  /// Gives the value to the waiters and does not cache it. A stale value goes.
  template <class V = value_type>
    requires std::constructible_from<value_type, V>
  handle complete_uncached(V&& value) {
    return store([&] { return static_cast<value_type>(std::forward<V>(value)); }, false);
  }

  /// There is no such value: each waiter gets an empty handle, and a stale value goes.
  void complete_empty() { cancel(false, nullptr); }

  /// Each waiter gets the error, and the next request for the key loads again.
  void fail(std::exception_ptr error) { cancel(true, std::move(error)); }

  /// While the result lives, the cache's destructor waits. It is for a thread that nobody can join.
  friend auto hold_open(const load_ticket& ticket) noexcept { return ticket.engine_->hold_open(); }

 private:
  template <std::invocable MakeValue>
  [[ARCLINE_ALWAYS_INLINE]] handle store(MakeValue make_value, bool is_cacheable,
                                         const cache_duration* lifetime = nullptr) {
    const auto& loaded_key = key();
    Engine& owner = *engine_;
    const auto build_and_store = [&] {
      typename Engine::fresh_entry fresh(owner, loaded_key, std::move(make_value));
      return owner.complete_load(load_, fresh, is_cacheable, lifetime);
    };
    const auto pass_on = [&](std::exception_ptr error) { fail(std::move(error)); };
    return {owner, observing_errors(build_and_store, pass_on), pin_purpose::use};
  }

  [[nodiscard]] typename Engine::load& load() const {
    if (load_ == nullptr) refuse();
    return *load_;
  }

  [[noreturn, ARCLINE_NOINLINE]] static void refuse() {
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

/// What asking for a key led to. One member is true; or, for a value that is due a refresh, both
/// `hit` and `ticket`.
template <some_typed_engine Engine>
struct load_step {
  cache_handle<Engine> hit;
  pending_load<Engine> pending;
  load_ticket<Engine> ticket;
};

}  // namespace arcline::detail
