// A caching HTTP proxy for the public pages of one origin, on one thread. It serves GET on the
// loopback address, and shows its own statistics at /metrics. It passes on no cookie and none of a
// client's headers. It knows max-age, stale-while-revalidate and the directives that forbid
// caching, and no other rule of HTTP's caches. It takes bodies of up to 8 MB, and no interim
// response.
//
//   caching_proxy PORT ORIGIN_HOST ORIGIN_PORT

#include <csignal>
#include <cstddef>
#include <exception>
#include <iostream>
#include <span>
#include <string>
#include <utility>

#include <arcline/asio.hpp>
#include <arcline/metrics.hpp>

#include <boost/asio/io_context.hpp>
#include <boost/asio/signal_set.hpp>

#include "http.hpp"
#include "page_cache.hpp"

namespace proxy {
namespace {

using request = http::request<http::string_body>;
using response = http::response<http::string_body>;

response plain_text(http::status status, std::string text) {
  response made(status, 11, std::move(text));
  made.set(http::field::content_type, "text/plain");
  return made;
}

asio::awaitable<response> answer(page_cache& pages, const request& asked) {
  if (asked.method() != http::verb::get) {
    co_return plain_text(http::status::not_implemented, "This proxy serves only GET.\n");
  }
  const std::string target(asked.target());
  if (target == "/metrics") {
    co_return plain_text(http::status::ok, arcline::to_prometheus(pages.stats(), "pages"));
  }
  try {
    const auto found = co_await pages.get(target);
    co_return found->response;
  } catch (const std::exception& error) {
    co_return plain_text(http::status::bad_gateway, std::string(error.what()) + '\n');
  }
}

/// It ends with an error once the client has gone.
asio::awaitable<void> serve(page_cache& pages, tcp::socket socket) {
  beast::tcp_stream client(std::move(socket));
  beast::flat_buffer buffer;
  for (bool stays = true; stays;) {
    request asked;
    client.expires_after(patience);
    co_await http::async_read(client, buffer, asked, asio::use_awaitable);
    response answered = co_await answer(pages, asked);
    stays = asked.keep_alive();
    answered.version(asked.version());
    answered.keep_alive(stays);
    answered.prepare_payload();
    client.expires_after(patience);
    co_await http::async_write(client, answered, asio::use_awaitable);
  }
}

asio::awaitable<void> accept_clients(page_cache& pages, tcp::acceptor door) {
  for (;;) {
    tcp::socket socket = co_await door.async_accept(asio::use_awaitable);
    asio::co_spawn(door.get_executor(), serve(pages, std::move(socket)), asio::detached);
  }
}

tcp::resolver::results_type resolve(const std::string& host, const std::string& port) {
  asio::io_context own;
  return tcp::resolver(own).resolve(host, port);
}

void run(const std::string& port, const std::string& origin_host, const std::string& origin_port) {
  // The cache comes first: destroying the loop ends the loads that are in flight.
  page_cache pages({origin_host + ':' + origin_port, resolve(origin_host, origin_port)}, 64 << 20);
  asio::io_context loop(1);
  asio::signal_set signals(loop, SIGINT, SIGTERM);
  signals.async_wait([&](auto /*error*/, int /*signal*/) { loop.stop(); });
  tcp::acceptor door(loop, *resolve("127.0.0.1", port).begin());
  std::cout << "Listening on " << door.local_endpoint() << '\n' << std::flush;
  asio::co_spawn(loop, accept_clients(pages, std::move(door)), [](const std::exception_ptr& error) {
    if (error) std::rethrow_exception(error);
  });
  loop.run();
}

}  // namespace
}  // namespace proxy

int main(int argc, char** argv) try {
  const std::span arguments(argv, static_cast<std::size_t>(argc));
  if (arguments.size() != 4) {
    std::cerr << "usage: caching_proxy PORT ORIGIN_HOST ORIGIN_PORT\n";
    return 2;
  }
  proxy::run(arguments[1], arguments[2], arguments[3]);
  return 0;
} catch (const std::exception& error) {
  std::cerr << "caching_proxy: " << error.what() << '\n';
  return 1;
}
