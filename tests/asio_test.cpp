#include <array>
#include <chrono>
#include <cstddef>
#include <exception>
#include <future>
#include <memory>
#include <optional>
#include <stdexcept>
#include <thread>
#include <utility>
#include <vector>

#include <gtest/gtest.h>
#include <boost/version.hpp>

#include <arcline/asio.hpp>
#include <arcline/hybrid_cache.hpp>

#include <boost/asio/bind_executor.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/io_context_strand.hpp>
#include <boost/asio/redirect_error.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/asio/strand.hpp>
#include <boost/asio/use_awaitable.hpp>
#include <boost/asio/use_future.hpp>
#if BOOST_VERSION >= 108100
#include <boost/asio/bind_cancellation_slot.hpp>
#include <boost/asio/deferred.hpp>
#endif

#include "support/threads.hpp"

namespace arcline::test {
namespace {

namespace asio = boost::asio;
using namespace std::chrono_literals;
using number_cache = cache<int, int>;
using number = number_cache::handle;

asio::awaitable<int> times_ten(int key) { co_return 10 * key; }

/// A source that answers when it is told to.
class slow_origin {
 public:
  explicit slow_origin(asio::io_context& loop)
      : gate_(loop, asio::steady_timer::time_point::max()) {}

  auto loader() {
    return [this](int key) { return fetch(key); };
  }
  void answer() { gate_.cancel(); }

  int calls = 0;

 private:
  asio::awaitable<int> fetch(int key) {
    ++calls;
    boost::system::error_code cancelled;
    co_await gate_.async_wait(asio::redirect_error(asio::use_awaitable, cancelled));
    if (key < 0) throw std::out_of_range("no such key");
    co_return 10 * key;
  }

  asio::steady_timer gate_;
};

struct answer {
  /// It can only be moved.
  auto handler(const asio::any_io_executor& executor) {
    return asio::bind_executor(executor, [this, own = std::make_unique<int>()](
                                             const std::exception_ptr& thrown, number found) {
      ++calls;
      error = thrown;
      if (found) value = *found;
    });
  }

  void rethrow() const {
    if (error) std::rethrow_exception(error);
  }

  int calls = 0;
  int value = 0;
  std::exception_ptr error;  // NOLINT(bugprone-throw-keyword-missing): `rethrow` does
};

class Asio : public ::testing::Test {
 protected:
  void poll() {
    loop.restart();
    loop.poll();
  }

  std::chrono::steady_clock::time_point now;
  number_cache numbers{{.capacity = 10, .refresh_after = 1s, .clock = [this] { return now; }}};
  asio::io_context loop;
  slow_origin origin{loop};
};

asio::awaitable<void> ask(number_cache* numbers, slow_origin* origin, int key, int* result) {
  try {
    const auto found =
        co_await async_get_or_load(*numbers, key, origin->loader(), asio::use_awaitable);
    *result = *found;
  } catch (const std::out_of_range&) {
    *result = -1;
  }
}

TEST_F(Asio, CoroutinesOnOneThreadShareALoadAndItsError) {
  std::array<int, 4> results{};
  for (std::size_t each = 0; each < results.size(); ++each) {
    asio::co_spawn(loop, ask(&numbers, &origin, each < 2 ? 1 : -1, &results.at(each)),
                   asio::detached);
  }
  poll();
  EXPECT_EQ(origin.calls, 2);
  origin.answer();
  loop.run();
  EXPECT_EQ(results, (std::array{10, 10, -1, -1}));
  EXPECT_EQ(numbers.size(), 1U);
}

TEST_F(Asio, EvenAHitCompletesOnlyThroughTheHandlersExecutor) {
  numbers.put(1, 11);
  asio::io_context other;
  std::array<answer, 2> answers;
  for (const int key : {1, 2}) {
    async_get_or_load(loop.get_executor(), numbers, key, times_ten,
                      answers.at(key == 1 ? 0 : 1).handler(other.get_executor()));
  }
  loop.run();
  EXPECT_EQ(numbers.get_copy(2), 20);
  EXPECT_EQ(answers[0].calls + answers[1].calls, 0);
  other.run();
  EXPECT_EQ(answers[0].value + answers[1].value, 31);
}

TEST_F(Asio, AWaitKeepsItsLoopRunning) {
  auto ticket = numbers.begin_load(1).ticket;
  answer joined;
  async_get_or_load(numbers, 1, origin.loader(), joined.handler(loop.get_executor()));
  poll();
  EXPECT_FALSE(loop.stopped());
  const std::jthread elsewhere([&] { ticket.complete(11); });
  loop.run();
  EXPECT_EQ(joined.value, 11);
}

TEST_F(Asio, NobodyWaitsForARefresh) {
  numbers.put(1, 11);
  now += 1s;
  std::array<answer, 2> answers;
  for (answer& each : answers) {
    async_get_or_load(numbers, 1, origin.loader(), each.handler(loop.get_executor()));
  }
  poll();
  EXPECT_EQ(answers[0].value + answers[1].value, 22);
  origin.answer();
  loop.run();
  EXPECT_EQ(origin.calls, 1);
  EXPECT_EQ(numbers.get_copy(1), 10);
}

TEST_F(Asio, FailLoadsEndsTheWaitOfTheCallerWhoBeganIt) {
  answer first;
  async_get_or_load(numbers, 1, origin.loader(), first.handler(loop.get_executor()));
  poll();
  numbers.fail_loads();
  poll();
  EXPECT_THROW(first.rethrow(), load_cancelled);
}

TEST_F(Asio, TheLoaderDoesNotRunInsideTheCall) {
  answer first;
  asio::post(loop, [&] {
    async_get_or_load(numbers, 1, origin.loader(), first.handler(loop.get_executor()));
    EXPECT_EQ(origin.calls, 0);
  });
  poll();
  EXPECT_EQ(origin.calls, 1);
}

TEST_F(Asio, AStrandOfTheOlderKindBelongsToItsLoop) {
  auto outside = numbers.begin_load(2).ticket;
  int calls = 0;
  {
    asio::io_context own;
    asio::io_context::strand strand(own);
    for (const int key : {1, 2}) {
      async_get_or_load(numbers, key, times_ten,
                        asio::bind_executor(strand, [&](const std::exception_ptr&, number) {
                          calls += strand.running_in_this_thread() ? 1 : 100;
                        }));
    }
    own.poll();
  }
  outside.complete(20);
  EXPECT_EQ(calls, 1);
}

TEST_F(Asio, ALoopThatIsDestroyedAbandonsItsLoadsAndDropsItsWaits) {
  auto outside = numbers.begin_load(3).ticket;
  std::array<answer, 3> dropped;
  answer survivor;
  {
    asio::io_context doomed;
    const auto hang = [&](int /*key*/) -> asio::awaitable<int> {
      asio::steady_timer never(doomed, asio::steady_timer::time_point::max());
      co_await never.async_wait(asio::use_awaitable);
      co_return 0;
    };
    for (int key = 1; answer & each : dropped) {
      doomed.restart();
      doomed.poll();
      async_get_or_load(numbers, key++, hang, each.handler(doomed.get_executor()));
    }
    async_get_or_load(numbers, 4, hang, dropped[0].handler(doomed.get_executor()));
    async_get_or_load(numbers, 1, hang, survivor.handler(loop.get_executor()));
  }
  outside.complete(30);
  loop.run();
  EXPECT_THROW(survivor.rethrow(), load_abandoned);
  EXPECT_EQ(dropped[0].calls + dropped[1].calls + dropped[2].calls, 0);
  EXPECT_EQ(numbers.loads_in_flight(), 0U);
}

template <class T>
struct counting_allocator {
  using value_type = T;

  explicit counting_allocator(int* live) : blocks(live) {}
  template <class Other>
  explicit(false) counting_allocator(const counting_allocator<Other>& other)
      : blocks(other.blocks) {}
  bool operator==(const counting_allocator&) const = default;

  T* allocate(std::size_t count) { return ++*blocks, std::allocator<T>().allocate(count); }
  void deallocate(T* block, std::size_t count) {
    --*blocks;
    std::allocator<T>().deallocate(block, count);
  }

  int* blocks;
};

struct allocating_handler {
  using allocator_type = counting_allocator<void>;

  [[nodiscard]] allocator_type get_allocator() const noexcept { return allocator_type(blocks); }
  void operator()(const std::exception_ptr& /*error*/, number /*found*/) const {
    *at_call = *blocks;
  }

  int* blocks;
  int* at_call;
};

TEST_F(Asio, TheHandlersMemoryIsUsedAndFreedBeforeItsCall) {
  for (const char* const kind : {"a load", "a hit"}) {
    int blocks = 0;
    int at_call = -1;
    async_get_or_load(numbers, 1, times_ten,
                      asio::bind_executor(loop, allocating_handler{&blocks, &at_call}));
    EXPECT_EQ(blocks, 1) << kind;
    poll();
    EXPECT_EQ(at_call, 0) << kind;
  }
}

TEST(AsioWithNoLoop, TheCacheCanBeDestroyedAsSoonAsTheFutureIsReady) {
  const auto nothing = [](int /*key*/) -> asio::awaitable<std::optional<int>> {
    co_return std::nullopt;
  };
  for (int round = 0; round < 50; ++round) {
    number_cache numbers(10);
    EXPECT_FALSE(async_get_or_load(numbers, 2, nothing, asio::use_future).get());
    EXPECT_EQ(*async_get_or_load(numbers, 1, times_ten, asio::use_future).get(), 10);
  }
}

TEST(AsioOnThreads, EachHandlerRunsOnceOnItsStrand) {
  number_cache numbers(4);
  asio::io_context loop;
  std::vector<int> calls(8);
  for (int& own : calls) {
    const auto strand = asio::make_strand(loop);
    const auto done = [&own, strand](const std::exception_ptr& /*error*/, number found) {
      EXPECT_TRUE(strand.running_in_this_thread() && *found == 10 * found.key());
      ++own;
    };
    for (int key = 0; key < 100; ++key) {
      asio::post(strand, [&numbers, strand, done, key] {
        async_get_or_load(numbers, key, times_ten, asio::bind_executor(strand, done));
      });
    }
  }
  on_threads(3, [&](int /*thread*/) { loop.run(); });
  EXPECT_EQ(calls, std::vector(8, 100));
}

#if BOOST_VERSION >= 108100

TEST_F(Asio, ACancelledCallerReturnsAtOnceAndTheOthersGetTheValue) {
  std::array<asio::cancellation_signal, 3> signals;
  std::array<answer, 3> answers;
  for (std::size_t each = 0; each < answers.size(); ++each) {
    async_get_or_load(numbers, 1, origin.loader(),
                      asio::bind_cancellation_slot(signals.at(each).slot(),
                                                   answers.at(each).handler(loop.get_executor())));
  }
  signals[0].emit(asio::cancellation_type::terminal);  // This one began the load.
  signals[0].emit(asio::cancellation_type::terminal);
  signals[1].emit(asio::cancellation_type::total);
  poll();
  EXPECT_THROW(answers[0].rethrow(), boost::system::system_error);
  EXPECT_THROW(answers[1].rethrow(), boost::system::system_error);
  origin.answer();
  loop.run();
  signals[2].emit(asio::cancellation_type::terminal);
  EXPECT_EQ(answers[2].value, 10);
  for (const answer& each : answers) EXPECT_EQ(each.calls, 1);
}

TEST_F(Asio, ADeferredOperationHasItsOwnKeyAndBeginsLater) {
  int key = 1;
  auto operation = async_get_or_load(numbers, key, times_ten, asio::deferred);
  key = 2;
  EXPECT_EQ(numbers.stats().loads, 0U);
  answer later;
  std::move(operation)(later.handler(loop.get_executor()));
  loop.run();
  EXPECT_EQ(later.value, 5 * key);
}

#endif

TEST(AsioHybrid, TheLoaderRunsOnlyIfL2LacksTheValueOrCannotGiveIt) {
  using hybrid = hybrid_cache<int, int, codec<int>, codec<int>, simulated_disk>;
  simulated_disk disk;
  hybrid both({.l2_size = 1 << 20, .l2_feed_thread = false}, disk);
  both.put(1, -1);
  both.put(2, -2);
  EXPECT_FALSE(both.flush());

  asio::io_context loop;
  const auto fetch = [&](int key) {
    int got = 0;
    async_get_or_load(loop.get_executor(), both, key, times_ten,
                      [&](const std::exception_ptr& /*error*/, hybrid::handle value) {
                        got = value ? *value : 0;
                      });
    loop.restart();
    loop.run();
    return got;
  };
  EXPECT_EQ(fetch(1), -1);
  disk.set_script([](const disk_command& command) {
    return disk_fault{command.operation == disk_operation::read ? std::errc::io_error
                                                                : std::errc{}};
  });
  EXPECT_EQ(fetch(2), 20);
  EXPECT_EQ(fetch(3), 30);
  EXPECT_EQ(both.stats().loads, 2U);
}

}  // namespace
}  // namespace arcline::test
