// It must not compile, with the ARCLINE_WRONG type that ctest gives it.

#include <cstddef>

#include <arcline/policy.hpp>

namespace arcline::test {

struct unerasable : tailq {
  void erase(node&) = delete;
};

struct untriable {
  void lock() {}
  void unlock() {}
};

struct bare_key {};

struct bare_key_hash {
  std::size_t operator()(bare_key /*key*/) const { return 0; }
};

#if defined(ARCLINE_WRONG)
using wrong = ARCLINE_WRONG;
#endif

}  // namespace arcline::test
