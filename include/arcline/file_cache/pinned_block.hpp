#pragma once

#include <algorithm>
#include <cstddef>
#include <memory>
#include <span>
#include <utility>

#include <arcline/file_cache/block_store.hpp>
#include <arcline/file_cache/blocks.hpp>
#include <arcline/platform/compiler.hpp>

namespace arcline::detail {

/// A block is shorter than its reader expects if the file has been truncated meanwhile.
[[ARCLINE_ALWAYS_INLINE]] inline std::span<const std::byte> clip(std::span<const std::byte> block,
                                                                 extent part) noexcept {
  const std::size_t end = std::min<std::size_t>(part.end, block.size());
  return block.first(end).subspan(std::min<std::size_t>(part.begin, end));
}

/// Bytes of one block, in the cache's own memory. They stay valid and unchanged for as long as this
/// lives, whatever happens to the file. It may move between threads, but must not outlive its
/// cache.
template <some_block_store Store>
class pinned_block {
 public:
  pinned_block() = default;

  pinned_block(typename Store::handle cached, extent part) noexcept
      : cached_(std::move(cached)), bytes_(clip(cached_->bytes(), part)) {}

  pinned_block(std::shared_ptr<const void> owner, std::span<const std::byte> block,
               extent part) noexcept
      : owner_(std::move(owner)), bytes_(clip(block, part)) {}

  pinned_block(pinned_block&& other) noexcept
      : cached_(std::move(other.cached_)),
        owner_(std::move(other.owner_)),
        bytes_(std::exchange(other.bytes_, {})) {}

  pinned_block& operator=(pinned_block&& other) noexcept {
    cached_ = std::move(other.cached_);
    owner_ = std::move(other.owner_);
    bytes_ = std::exchange(other.bytes_, {});
    return *this;
  }

  ~pinned_block() = default;

  /// False if it has no bytes, as at the end of the file.
  explicit operator bool() const noexcept { return !bytes_.empty(); }

  [[nodiscard]] std::span<const std::byte> bytes() const noexcept { return bytes_; }
  [[nodiscard]] const std::byte* data() const noexcept { return bytes_.data(); }
  [[nodiscard]] std::size_t size() const noexcept { return bytes_.size(); }

  /// Releases the pin, and leaves this empty.
  void reset() noexcept { *this = pinned_block(); }

 private:
  typename Store::handle cached_;
  std::shared_ptr<const void> owner_;  ///< Of a block that was not found in the cache.
  std::span<const std::byte> bytes_;
};

}  // namespace arcline::detail
