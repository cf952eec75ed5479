#pragma once

// The proxy's whole cache layer. The origin's Cache-Control decides how long each page is kept.

#include <chrono>
#include <cstddef>
#include <string>
#include <utility>

#include <arcline/asio.hpp>

#include "http.hpp"

namespace proxy {

class page_cache {
  using pages = arcline::cache<std::string, page>;

 public:
  page_cache(origin source, std::size_t bytes)
      : source_(std::move(source)),
        pages_(
            {.capacity = bytes, .weigher = weight, .lifetime = lifetime, .freshness = freshness}) {}

  /// Requests for one target share one call to the origin, and nobody waits for a stale page's.
  asio::awaitable<pages::handle> get(const std::string& target) {
    const auto fetch = [this](const std::string& missing) { return source_.fetch(missing); };
    return arcline::async_get_or_load(pages_, target, fetch, asio::use_awaitable);
  }

  [[nodiscard]] arcline::cache_stats stats() const { return pages_.stats(); }

 private:
  static std::size_t weight(const std::string& target, const page& fetched) {
    return target.size() + fetched.bytes;
  }
  static std::chrono::seconds freshness(const std::string& /*target*/, const page& fetched) {
    return fetched.max_age;
  }
  static std::chrono::seconds lifetime(const std::string& /*target*/, const page& fetched) {
    return fetched.max_age + fetched.stale_while_revalidate;
  }

  origin source_;
  pages pages_;
};

}  // namespace proxy
