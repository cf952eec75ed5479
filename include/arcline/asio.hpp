#pragma once

// Loads as Boost.Asio's asynchronous operations, from Boost 1.74 on. See docs/event_loops.md.

#include <arcline/platform/standard.hpp>

#include <concepts>
#include <exception>
#include <memory>
#include <type_traits>
#include <utility>

#include <arcline/asio/config.hpp>

#include <boost/asio/any_io_executor.hpp>
#include <boost/asio/associated_executor.hpp>
#include <boost/asio/async_result.hpp>
#include <boost/asio/awaitable.hpp>
#include <boost/asio/co_spawn.hpp>
#include <boost/asio/detached.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/system_executor.hpp>
#include <boost/asio/this_coro.hpp>
#include <boost/asio/use_awaitable.hpp>

#include <arcline/asio/wait_operation.hpp>
#include <arcline/cache.hpp>

namespace arcline {
namespace detail {

template <class Result, class Value>
inline constexpr bool is_awaitable_of = false;
template <class Inner, class Value>
inline constexpr bool is_awaitable_of<boost::asio::awaitable<Inner>, Value> = loaded<Inner, Value>;

template <class Loader, class Cache>
struct async_loader_complaints : std::true_type {
  static_assert(
      requires(Loader loader, const typename Cache::key_type& key) {
        requires is_awaitable_of<decltype(loader(key)), typename Cache::mapped_type>;
      },
      "arcline: the loader must take a key, and return a boost::asio::awaitable<T> whose T a plain "
      "loader could return");
};

/// It stops the build, with an error that names the need, rather than be false.
template <class Loader, class Cache>
concept async_loader_for =
    std::move_constructible<Loader> && async_loader_complaints<Loader, Cache>::value;

// g++ 12 warns of a coroutine's own frame if that holds a type from an unnamed namespace.
#if defined(__GNUC__) && !defined(__clang__)
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wsubobject-linkage"
#endif

/// It belongs to no caller, so cancelling one leaves it running. If its event loop is destroyed,
/// so is the ticket, and those who wait get `load_abandoned`.
template <loading_cache Cache, async_loader_for<Cache> Loader>
boost::asio::awaitable<void> run_async_loader(typename Cache::load_ticket ticket, Loader loader) {
  try {
    // A newer `co_spawn` may start at once, and the loader is not to run inside the caller's call.
    const boost::asio::any_io_executor own = co_await boost::asio::this_coro::executor;
    co_await boost::asio::post(own, boost::asio::use_awaitable);
    auto result = co_await loader(ticket.key());
    const auto held = hold_open(ticket);
    complete_from(ticket, std::move(result));
  } catch (...) {
    if (!ticket) co_return;  // Completing it has failed, and the waiters have that error.
    const auto held = hold_open(ticket);
    ticket.fail(std::current_exception());
  }
}

template <loading_cache Cache>
struct start_load {
  template <class Handler, async_loader_for<Cache> Loader>
  void operator()(Handler handler, const typename Cache::key_type& key, Loader loader) const {
    static_assert(std::invocable<Handler, std::exception_ptr, typename Cache::handle>,
                  "arcline: the completion handler must take a std::exception_ptr and a handle");
    const boost::asio::any_io_executor home = executor_for(handler);
    typename Cache::load_step step = cache->begin_load(key);
    if (step.ticket) {
      if (!step.hit) step.pending = step.ticket.pending();
      boost::asio::co_spawn(loader_executor ? loader_executor : home,
                            run_async_loader<Cache>(std::move(step.ticket), std::move(loader)),
                            boost::asio::detached);
    }
    if (step.pending) {
      wait_operation<Cache, Handler>::start(std::move(handler), home, std::move(step.pending));
    } else {
      boost::asio::post(
          load_completion<Cache, Handler>{std::move(handler), home, nullptr, std::move(step.hit)});
    }
  }

  /// The handler's own, if that is one which can run I/O.
  template <std::move_constructible Handler>
  [[nodiscard]] boost::asio::any_io_executor executor_for(const Handler& handler) const {
    using own = boost::asio::associated_executor_t<Handler, boost::asio::any_io_executor>;
    if constexpr (io_executor<own>) {
      return boost::asio::get_associated_executor(handler, default_executor());
    } else if constexpr (context_strand<own>) {
      return boost::asio::get_associated_executor(handler).context().get_executor();
    } else {
      return default_executor();
    }
  }

  [[nodiscard]] boost::asio::any_io_executor default_executor() const {
    return loader_executor ? loader_executor : boost::asio::system_executor();
  }

  Cache* cache;
  boost::asio::any_io_executor loader_executor;
};

/// Its loads may be reads of a second level, after which the loader is needed after all.
template <class Cache>
concept two_level_cache =
    loading_cache<Cache> && requires(const Cache& cache) { cache.l2_status(); };

/// Lets several attempts have one loader.
template <class Loader, class Key>
  requires std::invocable<Loader&, const Key&>
struct shared_loader {
  auto operator()(const Key& key) const { return (*loader)(key); }

  std::shared_ptr<Loader> loader;
};

template <two_level_cache Cache, async_loader_for<Cache> Loader>
boost::asio::awaitable<typename Cache::handle> load_from_two_levels(start_load<Cache> start,
                                                                    typename Cache::key_type key,
                                                                    Loader loader) {
  const shared_loader<Loader, typename Cache::key_type> shared{
      std::make_shared<Loader>(std::move(loader))};
  for (;;) {
    try {
      co_return co_await boost::asio::async_initiate<
          const boost::asio::use_awaitable_t<>&, void(std::exception_ptr, typename Cache::handle)>(
          start, boost::asio::use_awaitable, key, shared);
    } catch (const second_level_miss&) {
      continue;
    }
  }
}

#if defined(__GNUC__) && !defined(__clang__)
#pragma GCC diagnostic pop
#endif

template <loading_cache Cache>
struct start_any_load {
  template <class Handler, async_loader_for<Cache> Loader>
  void operator()(Handler handler, const typename Cache::key_type& key, Loader loader) const {
    if constexpr (two_level_cache<Cache>) {
      const boost::asio::any_io_executor home = start.executor_for(handler);
      boost::asio::co_spawn(home, load_from_two_levels(start, key, std::move(loader)),
                            std::move(handler));
    } else {
      start(std::move(handler), key, std::move(loader));
    }
  }

  start_load<Cache> start;
};

}  // namespace detail

/// `cache.get_or_load` that never blocks. `loader(key)` returns a `boost::asio::awaitable` of what
/// a plain loader would, and runs on `executor`. The signature is `void(std::exception_ptr,
/// handle)`. A value that is due a refresh is given at once, while the loader runs.
template <detail::loading_cache Cache, class K = typename Cache::key_type,
          detail::async_loader_for<Cache> Loader, class Token>
  requires std::constructible_from<typename Cache::key_type, K>
auto async_get_or_load(boost::asio::any_io_executor executor, Cache& cache, K&& key, Loader loader,
                       Token&& token) {
  return boost::asio::async_initiate<Token, void(std::exception_ptr, typename Cache::handle)>(
      detail::start_any_load<Cache>{{&cache, std::move(executor)}}, token,
      static_cast<typename Cache::key_type>(std::forward<K>(key)), std::move(loader));
}

/// The loader runs on the completion handler's executor, or on the system's if that has none.
template <detail::loading_cache Cache, class K = typename Cache::key_type,
          detail::async_loader_for<Cache> Loader, class Token>
  requires std::constructible_from<typename Cache::key_type, K>
auto async_get_or_load(Cache& cache, K&& key, Loader loader, Token&& token) {
  return async_get_or_load({}, cache, std::forward<K>(key), std::move(loader),
                           std::forward<Token>(token));
}

}  // namespace arcline
