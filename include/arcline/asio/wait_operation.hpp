#pragma once

#include <atomic>
#include <concepts>
#include <exception>
#include <memory>
#include <mutex>
#include <type_traits>
#include <utility>

#include <arcline/asio/config.hpp>

#include <boost/asio/any_io_executor.hpp>
#include <boost/asio/associated_allocator.hpp>
#include <boost/asio/associated_executor.hpp>
#include <boost/asio/dispatch.hpp>
#include <boost/asio/error.hpp>
#include <boost/asio/execution.hpp>
#include <boost/asio/execution_context.hpp>
#include <boost/asio/executor_work_guard.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/prefer.hpp>
#include <boost/asio/query.hpp>
#include <boost/system/system_error.hpp>
#include <boost/version.hpp>

#if BOOST_VERSION >= 107700
#include <boost/asio/associated_cancellation_slot.hpp>
#endif

#include <arcline/cache.hpp>
#include <arcline/platform/links.hpp>
#include <arcline/platform/scope.hpp>

namespace arcline::detail {

template <class Cache>
concept loading_cache = requires(Cache& cache, const typename Cache::key_type& key) {
  { cache.begin_load(key) } -> std::same_as<typename Cache::load_step>;
};

/// It has an execution context, so its operations can be ended when that is destroyed.
template <class Executor>
concept io_executor = boost::asio::can_query<Executor, boost::asio::execution::context_t>::value &&
                      std::convertible_to<Executor, boost::asio::any_io_executor>;

/// Such as `io_context::strand`, which has a context but is of Asio's older kind.
template <class Executor>
concept context_strand = requires(Executor strand) {
  { strand.context().get_executor() } -> io_executor;
};

/// A handler with its arguments. It has the handler's executor and allocator.
template <loading_cache Cache, std::invocable<std::exception_ptr, typename Cache::handle> Handler>
struct load_completion {
  using executor_type = boost::asio::associated_executor_t<Handler, boost::asio::any_io_executor>;
  using allocator_type = boost::asio::associated_allocator_t<Handler>;

  [[nodiscard]] executor_type get_executor() const noexcept {
    return boost::asio::get_associated_executor(handler, home);
  }
  [[nodiscard]] allocator_type get_allocator() const noexcept {
    return boost::asio::get_associated_allocator(handler);
  }
  void operator()() { std::move(handler)(std::move(error), std::move(value)); }

  Handler handler;
  boost::asio::any_io_executor home;
  std::exception_ptr error;  // NOLINT(bugprone-throw-keyword-missing): it is for the handler
  typename Cache::handle value;
};

/// The waits of one event loop. If that is destroyed first, so are they: the loads may go on
/// elsewhere, and must not post to it.
///
/// Locking: one mutex, which is not held while a wait is destroyed.
class wait_service : public boost::asio::execution_context::service {
 public:
  struct wait : unlinkable, immovable {
    virtual void destroy() noexcept = 0;

   protected:
    ~wait() = default;
  };

  using key_type = wait_service;
  explicit wait_service(boost::asio::execution_context& owner) : service(owner) {}

  void add(wait& begun) noexcept {
    const std::lock_guard lock(mutex_);
    waits_.push_back(begun);
  }

  void remove(wait& ended) noexcept {
    const std::lock_guard lock(mutex_);
    ended.unlink();
  }

 private:
  void shutdown() override {
    const auto first = [&] {
      const std::lock_guard lock(mutex_);
      return waits_.empty() ? nullptr : &waits_.front();
    };
    while (wait* const each = first()) each->destroy();
  }

  std::mutex mutex_;
  unlinkable_list<wait> waits_;
};

/// One handler's wait for a load. It lives in memory from the handler's allocator, and ends on the
/// handler's executor, which is also where Asio requires a cancellation to come from.
template <loading_cache Cache, std::invocable<std::exception_ptr, typename Cache::handle> Handler>
class wait_operation final : wait_service::wait {
  using completion = load_completion<Cache, Handler>;
  using allocator = typename std::allocator_traits<
      typename completion::allocator_type>::template rebind_alloc<wait_operation>;
  using pending_load = typename Cache::pending_load;

 public:
  static void start(Handler handler, const boost::asio::any_io_executor& home,
                    pending_load joined) {
    auto& service = boost::asio::use_service<wait_service>(
        boost::asio::query(home, boost::asio::execution::context));
    allocator memory(boost::asio::get_associated_allocator(handler));
    wait_operation* const place = memory.allocate(1);
    rollback free_memory([&] { memory.deallocate(place, 1); });
    auto* const self =
        ::new (place) wait_operation(std::move(handler), home, std::move(joined), service);
    free_memory.keep();
    rollback give_up([&] { self->destroy(); });
    self->waiter_ = self->joined_.on_ready([self] { self->decide(outcome::ready); });
#if BOOST_VERSION >= 107700
    auto slot = boost::asio::get_associated_cancellation_slot(self->done_.handler);
    if (slot.is_connected()) {
      slot.assign([self](boost::asio::cancellation_type type) {
        if (type != boost::asio::cancellation_type::none) self->decide(outcome::cancelled);
      });
    }
#endif
    give_up.keep();
    self->arrive();
  }

 private:
  enum class outcome : unsigned char { open, ready, cancelled };

  wait_operation(Handler&& handler, const boost::asio::any_io_executor& home, pending_load joined,
                 wait_service& service)
      : done_{std::move(handler), home, nullptr, {}},
        home_work_(boost::asio::prefer(home, boost::asio::execution::outstanding_work_t::tracked)),
        handler_work_(done_.get_executor()),
        service_(&service),
        joined_(std::move(joined)) {
    service.add(*this);
  }
  ~wait_operation() = default;

  void decide(outcome first) {
    outcome open = outcome::open;
    if (outcome_.compare_exchange_strong(open, first)) arrive();
  }

  /// The outcome may come on another thread before `start` has ended. The later of the two posts.
  void arrive() {
    if (!has_one_arrived_.exchange(true)) return;
    if constexpr (context_strand<typename completion::executor_type>) {
      boost::asio::post(done_.get_executor(), [this] { complete_and_destroy(); });
    } else {
      boost::asio::post(boost::asio::any_io_executor(done_.home),
                        [this] { complete_and_destroy(); });
    }
  }

  void complete_and_destroy() {
#if BOOST_VERSION >= 107700
    boost::asio::get_associated_cancellation_slot(done_.handler).clear();
#endif
    waiter_.cancel();
    try {
      if (outcome_ == outcome::cancelled) {
        throw boost::system::system_error(boost::asio::error::operation_aborted);
      }
      done_.value = joined_.get();
    } catch (...) {
      done_.error = std::current_exception();
    }
    const auto work = std::move(handler_work_);
    boost::asio::dispatch(destroy_but_the_handler());
  }

  void destroy() noexcept override { static_cast<void>(destroy_but_the_handler()); }

  /// The handler may own the memory, so it outlives that.
  completion destroy_but_the_handler() noexcept {
    waiter_.cancel();
    service_->remove(*this);
    allocator memory(done_.get_allocator());
    completion done = std::move(done_);
    this->~wait_operation();
    memory.deallocate(this, 1);
    return done;
  }

  completion done_;
  boost::asio::any_io_executor home_work_;
  boost::asio::executor_work_guard<typename completion::executor_type> handler_work_;
  wait_service* service_;
  pending_load joined_;
  load_waiter waiter_;
  std::atomic<outcome> outcome_{outcome::open};
  std::atomic<bool> has_one_arrived_{false};
};

}  // namespace arcline::detail
