// The cache has no clock. Expiry is built by erasing only the version that was found stale, so
// that a fresh value which another thread has just loaded is not thrown away.

#include <chrono>
#include <iostream>
#include <string>
#include <string_view>

#include <arcline/cache.hpp>

namespace {

using time_point = std::chrono::steady_clock::time_point;

struct quote {
  int rate;
  time_point expires;
};

class quotes {
 public:
  int rate_of(std::string_view currency, time_point now) {
    for (;;) {
      const auto found = cache_.get_or_load(currency, [&](const std::string& /*currency*/) {
        return quote{++fetches_, now + std::chrono::minutes(1)};
      });
      if (now < found->expires) return found->rate;
      cache_.erase(found);
    }
  }

 private:
  arcline::cache<std::string, quote> cache_{1'000};
  int fetches_ = 0;
};

}  // namespace

int main() {
  quotes market;
  const time_point start = std::chrono::steady_clock::now();
  for (const int seconds : {0, 30, 90}) {
    std::cout << "rate " << market.rate_of("EUR", start + std::chrono::seconds(seconds)) << '\n';
  }
}
