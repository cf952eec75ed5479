// Running the user's loaders, for one key or for a batch.
#pragma once

#include <algorithm>
#include <concepts>
#include <exception>
#include <functional>
#include <optional>
#include <ranges>
#include <span>
#include <tuple>
#include <type_traits>
#include <utility>
#include <vector>

#include <arcline/cache/typed/handle.hpp>
#include <arcline/cache/typed/ticket.hpp>
#include <arcline/platform/errors.hpp>

namespace arcline {

/// What a loader returns if its callers may get a value that is not to be cached.
template <std::move_constructible Value>
struct load_result {
  Value value;
  bool cacheable = true;
};

template <class Value>
load_result(Value, bool) -> load_result<Value>;

namespace detail {

template <class Result>
inline constexpr bool is_optional = false;
template <class Inner>
inline constexpr bool is_optional<std::optional<Inner>> = true;

template <class Result>
inline constexpr bool is_load_result = false;
template <class Inner>
inline constexpr bool is_load_result<load_result<Inner>> = true;

/// A loader's result that may hold no value. Where `Value` is itself that optional, it is a value.
template <class Result, class Value>
concept maybe_value =
    is_optional<std::remove_cvref_t<Result>> && !std::same_as<std::remove_cvref_t<Result>, Value> &&
    std::constructible_from<Value, decltype(*std::declval<Result>())>;

template <class Result, class Value>
concept maybe_cacheable = is_load_result<std::remove_cvref_t<Result>> &&
                          std::constructible_from<Value, decltype((std::declval<Result>().value))>;

template <class Result, class Value>
concept loaded = std::same_as<Result, Value> || maybe_value<Result, Value> ||
                 maybe_cacheable<Result, Value> || std::constructible_from<Value, Result>;

template <class Loader, class Key, class Value>
concept loader_for =
    std::invocable<Loader&, const Key&> && loaded<std::invoke_result_t<Loader&, const Key&>, Value>;

/// It gives a range of pairs, each of a key and what a loader for that key would give.
template <class Loader, class Key, class Value>
concept batch_loader_for =
    std::invocable<Loader&, std::span<const Key>> &&
    requires(std::ranges::range_value_t<std::invoke_result_t<Loader&, std::span<const Key>>> pair) {
      { std::get<0>(pair) } -> std::convertible_to<const Key&>;
      { std::get<1>(std::move(pair)) } -> loaded<Value>;
    };

template <some_typed_engine Engine, loaded<typename Engine::value_type> Result>
cache_handle<Engine> complete_from(load_ticket<Engine>& ticket, Result&& result) {
  using value_type = typename Engine::value_type;
  if constexpr (maybe_value<Result, value_type>) {
    if (result) return ticket.complete(*std::forward<Result>(result));
    ticket.complete_empty();
    return {};
  } else if constexpr (maybe_cacheable<Result, value_type>) {
    if (result.cacheable) return ticket.complete(std::forward<Result>(result).value);
    return ticket.complete_uncached(std::forward<Result>(result).value);
  } else {
    return ticket.complete(std::forward<Result>(result));
  }
}

/// Whether a failed refresh can leave its caller with this.
template <some_typed_engine Engine>
bool is_servable(const cache_handle<Engine>& old) noexcept {
  return old && old.expires_in().count() > 0;
}

/// `old` is empty unless the load is a refresh.
template <some_typed_engine Engine,
          loader_for<typename Engine::key_type, typename Engine::value_type> Loader>
cache_handle<Engine> run_loader(load_ticket<Engine>& ticket, Loader& loader,
                                cache_handle<Engine>& old) {
  using value_type = typename Engine::value_type;
  using result = std::invoke_result_t<Loader&, const typename Engine::key_type&>;
  const auto call = [&]() -> result { return std::invoke(loader, ticket.key()); };
  const auto complete = [&] {
    if constexpr (maybe_value<result, value_type> || maybe_cacheable<result, value_type>) {
      const auto pass_on = [&](std::exception_ptr error) { ticket.fail(std::move(error)); };
      return complete_from(ticket, observing_errors(call, pass_on));
    } else {
      return ticket.complete_with([&] { return static_cast<value_type>(call()); });
    }
  };
  return recovering(complete, [&] { return is_servable(old); }, [&] { return std::move(old); });
}

/// The tickets among some steps, which one call of a loader is to finish.
template <some_typed_engine Engine>
class load_batch {
  using key_type = typename Engine::key_type;
  using step = load_step<Engine>;

 public:
  load_batch(Engine& owner, std::span<step> steps) : engine_(&owner) {
    for (step& each : steps) {
      if (!each.ticket) continue;
      missing_.push_back(each.ticket.key());
      by_hash_.push_back({owner.hash_of(missing_.back()), &each});
    }
    std::ranges::sort(by_hash_, {}, &member::hash);
  }

  /// Leaves each of those steps with its `hit`. An error is thrown unless all have old values.
  template <batch_loader_for<key_type, typename Engine::value_type> Loader>
  void run(Loader& loader) {
    if (missing_.empty()) return;
    // Callbacks wait until this thread holds no ticket, or one could not ask for another of the
    // keys.
    std::optional<waiting_room::delivery> callbacks;
    const auto complete = [&] {
      auto&& results = std::invoke(loader, std::span(std::as_const(missing_)));
      callbacks.emplace(engine_->waiters());
      complete_all<std::invoke_result_t<Loader&, std::span<const key_type>>>(results);
    };
    const auto pass_on = [&](const std::exception_ptr& error) {
      if (!callbacks) callbacks.emplace(engine_->waiters());
      for (const member& each : by_hash_) {
        if (each.own->ticket) each.own->ticket.fail(error);
      }
    };
    const auto are_all_served = [&] {
      return std::ranges::all_of(by_hash_, [](const member& each) {
        return each.is_loaded || is_servable(each.own->hit);
      });
    };
    recovering([&] { observing_errors(complete, pass_on); }, are_all_served, [] {});
  }

 private:
  struct member {
    hash_bits hash;
    step* own;
    bool is_loaded = false;
  };

  /// A key that was not asked for is dropped: with no load in the index, nothing would show that it
  /// had been written meanwhile.
  template <std::ranges::input_range Results>
  void complete_all(std::remove_reference_t<Results>& results) {
    constexpr bool are_ours = !std::is_reference_v<Results> && !std::ranges::view<Results>;
    for (auto&& pair : results) {
      member* const found = unfinished(std::get<0>(pair));
      if (found == nullptr) continue;
      step& own = *found->own;
      if constexpr (are_ours) {
        own.hit = complete_from(own.ticket, std::move(std::get<1>(pair)));
      } else {
        own.hit = complete_from(own.ticket, std::get<1>(std::forward<decltype(pair)>(pair)));
      }
      found->is_loaded = true;
    }
    for (const member& each : by_hash_) {
      if (!each.own->ticket) continue;
      each.own->ticket.complete_empty();
      each.own->hit.reset();
    }
  }

  member* unfinished(const key_type& key) {
    for (member& each :
         std::ranges::equal_range(by_hash_, engine_->hash_of(key), {}, &member::hash)) {
      if (each.own->ticket && engine_->are_equal(each.own->ticket.key(), key)) return &each;
    }
    return nullptr;
  }

  Engine* engine_;
  std::vector<key_type> missing_;
  std::vector<member> by_hash_;
};

}  // namespace detail
}  // namespace arcline
