// It must not compile, with the ARCLINE_PARTS that ctest gives it.

#include <arcline/policy.hpp>

namespace arcline::test {

struct unerasable : tailq {
  void erase(node&) = delete;
};

struct untriable {
  void lock() {}
  void unlock() {}
};

#if defined(ARCLINE_PARTS)
using wrong = policy<ARCLINE_PARTS>;
#endif

}  // namespace arcline::test
