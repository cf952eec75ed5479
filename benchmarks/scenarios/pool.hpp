#pragma once

#include <cstddef>

#include <arcline/buffer_pool.hpp>

#include "scenarios/scenario.hpp"

namespace arcline::bench {

/// FreeBSD's most buffers, and its largest transfer.
inline constexpr pool_options pbufs{.buffers = 256, .buffer_size = std::size_t{128} << 10U};

inline void use_buffer(std::byte* buffer) {
  *buffer = std::byte{1};
  keep(buffer);
}

/// FreeBSD's pbuf experiment: threads take a buffer from one pool, write to it and give it back.
template <complete_policy Policy>
class pbuf_cycle {
 public:
  explicit pbuf_cycle(std::size_t /*threads*/) {}
  void operate(std::size_t /*thread*/) { use_buffer(pool_.acquire().data()); }

 private:
  buffer_pool<Policy> pool_{pbufs};
};

}  // namespace arcline::bench
