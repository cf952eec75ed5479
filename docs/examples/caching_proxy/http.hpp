#pragma once

// Fetching a page from the origin. Nothing here knows of the cache.

#include <charconv>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <stdexcept>
#include <string>
#include <string_view>

#include <arcline/asio.hpp>  // First, for the sake of older versions of Boost.

#include <boost/algorithm/string/case_conv.hpp>
#include <boost/asio/awaitable.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/use_awaitable.hpp>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/core/tcp_stream.hpp>
#include <boost/beast/http.hpp>

namespace proxy {

namespace asio = boost::asio;
namespace beast = boost::beast;
namespace http = beast::http;
using asio::ip::tcp;

constexpr std::chrono::seconds patience{30};

/// With no lifetime, it is not cached.
struct page {
  http::response<http::string_body> response;
  std::size_t bytes = 0;
  std::chrono::seconds max_age{};
  std::chrono::seconds stale_while_revalidate{};
};

/// 0 if the directive is absent or malformed.
inline std::chrono::seconds seconds_after(std::string_view name, std::string_view directives) {
  std::uint32_t count = 0;
  if (const std::size_t at = directives.find(name); at != std::string_view::npos) {
    std::from_chars(directives.data() + at + name.size(), directives.data() + directives.size(),
                    count);
  }
  return std::chrono::seconds(count);
}

inline void read_cache_control(page& fetched) {
  std::string directives;
  for (const auto& field : fetched.response) {
    if (field.name() == http::field::cache_control) directives += std::string(field.value()) + ',';
  }
  boost::algorithm::to_lower(directives);
  for (const char* const ban : {"no-store", "no-cache", "private"}) {
    if (directives.find(ban) != std::string::npos) return;
  }
  fetched.max_age = seconds_after("max-age=", directives);
  fetched.stale_while_revalidate = seconds_after("stale-while-revalidate=", directives);
}

struct origin {
  /// It throws for a server's error too, so that a stale page is kept in its place.
  [[nodiscard]] asio::awaitable<page> fetch(std::string target) const {
    beast::tcp_stream stream(co_await asio::this_coro::executor);
    stream.expires_after(patience);
    co_await stream.async_connect(addresses, asio::use_awaitable);
    http::request<http::string_body> request(http::verb::get, target, 11);
    request.set(http::field::host, host);
    request.keep_alive(false);
    co_await http::async_write(stream, request, asio::use_awaitable);

    beast::flat_buffer buffer;
    page fetched;
    fetched.bytes =
        co_await http::async_read(stream, buffer, fetched.response, asio::use_awaitable);
    if (fetched.response.result_int() >= 500) {
      throw std::runtime_error("the origin answered " +
                               std::to_string(fetched.response.result_int()));
    }
    fetched.response.erase(http::field::set_cookie);  // Many clients may get this one response.
    read_cache_control(fetched);
    co_return fetched;
  }

  std::string host;
  tcp::resolver::results_type addresses;
};

}  // namespace proxy
