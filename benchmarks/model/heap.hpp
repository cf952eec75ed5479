#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <map>
#include <span>
#include <utility>
#include <vector>

#include <arcline/platform/scope.hpp>

#include "model/line.hpp"

namespace arcline::model {

/// The memory of one run. Addresses are the same each time, since they decide what shares a line
/// and how a pointer hashes. Like a real allocator it packs one CPU's small blocks at 16 bytes, and
/// keeps different CPUs' apart.
class heap : detail::immovable {
 public:
  struct block {
    std::size_t size;
    call_chain made_by;
  };

  heap();

  /// The next run gets the same addresses, unless a block is still in use, as by a static.
  ~heap();

  /// Null when there is no room.
  void* allocate(std::size_t cpu, std::size_t size, std::size_t alignment, const call_chain& code);
  void deallocate(std::size_t cpu, void* memory);

  /// Frees a block, but never hands it out again.
  void retire(const void* memory);
  [[nodiscard]] std::size_t blocks_in_use() const { return in_use_; }

  /// Memory for a fiber, above a page that faults.
  std::span<std::byte> allocate_stack();

  /// The block that holds the address, with its own; null if there is none.
  [[nodiscard]] const std::pair<const std::uintptr_t, block>* block_at(
      std::uintptr_t address) const;

  /// Whether this or an earlier run handed the memory out.
  static bool owns(const void* memory) noexcept;
  static std::size_t size_of(const void* memory) noexcept;

 private:
  struct cpu_stock {
    std::byte* next = nullptr;
    std::byte* end = nullptr;
    std::map<std::pair<std::size_t, std::size_t>, std::vector<std::byte*>>
        free;  ///< By size and alignment.
  };

  std::byte* carve(cpu_stock& stock, std::size_t size, std::size_t alignment);
  std::byte* extend(std::size_t size);

  std::byte* top_;
  std::size_t in_use_ = 0;
  std::array<cpu_stock, max_cpus> stocks_;
  std::map<std::uintptr_t, block> blocks_;
};

}  // namespace arcline::model
