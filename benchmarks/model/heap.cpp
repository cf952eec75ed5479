#include "model/heap.hpp"

#include <sys/mman.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <iterator>
#include <new>
#include <system_error>

namespace arcline::model {
namespace {

constexpr std::size_t region_size = std::size_t{64} << 30U;
constexpr std::size_t chunk_size = std::size_t{64} << 10U;  // At least a page.
constexpr std::size_t stack_size = std::size_t{1} << 20U;
constexpr std::size_t granule = 16;

/// Before each block, as in glibc's malloc.
struct header {
  std::size_t size;
  std::size_t alignment;
};

std::byte* region = nullptr;
std::byte* unclaimed = nullptr;  // Below it are blocks that outlived their runs.

void map(void* where, std::size_t size, int flags) {
  if (mmap(where, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | flags,
           -1, 0) != where) {
    throw std::system_error(errno, std::generic_category(), "cannot map the model's heap");
  }
}

std::byte* first_unclaimed() {
  if (region == nullptr) {
    // NOLINTNEXTLINE(performance-no-int-to-ptr): far from where the kernel puts anything
    auto* const fixed = reinterpret_cast<std::byte*>(std::uintptr_t{1} << 37U);
    map(fixed, region_size, MAP_FIXED_NOREPLACE);
    region = unclaimed = fixed;
  }
  return unclaimed;
}

constexpr std::size_t round_up(std::size_t number, std::size_t step) {
  return (number + step - 1) / step * step;
}

header header_of(const void* memory) {
  header found{};
  std::memcpy(&found, static_cast<const std::byte*>(memory) - sizeof found, sizeof found);
  return found;
}

}  // namespace

heap::heap() : top_(first_unclaimed()) {}

heap::~heap() {
  if (in_use_ != 0) {
    unclaimed = top_;
  } else if (top_ != unclaimed) {
    map(unclaimed, static_cast<std::size_t>(top_ - unclaimed), MAP_FIXED);
  }
}

void* heap::allocate(std::size_t cpu, std::size_t size, std::size_t alignment,
                     const call_chain& code) {
  if (size > region_size || alignment > region_size) return nullptr;
  const header kind{round_up(std::max<std::size_t>(size, 1), granule),
                    std::max(alignment, granule)};
  std::vector<std::byte*>& free = stocks_[cpu].free[{kind.size, kind.alignment}];
  std::byte* const memory =
      free.empty() ? carve(stocks_[cpu], kind.size, kind.alignment) : free.back();
  if (memory == nullptr) return nullptr;
  if (!free.empty()) free.pop_back();
  std::memcpy(memory - sizeof kind, &kind, sizeof kind);
  blocks_[reinterpret_cast<std::uintptr_t>(memory)] = {kind.size, code};
  ++in_use_;
  return memory;
}

void heap::deallocate(std::size_t cpu, void* memory) {
  if (memory < unclaimed) return;
  const header kind = header_of(memory);
  stocks_[cpu].free[{kind.size, kind.alignment}].push_back(static_cast<std::byte*>(memory));
  --in_use_;
}

void heap::retire(const void* memory) {
  if (memory >= unclaimed) --in_use_;
}

std::span<std::byte> heap::allocate_stack() {
  std::byte* const guard = extend(chunk_size + stack_size);
  if (guard == nullptr || mprotect(guard, chunk_size, PROT_NONE) != 0) throw std::bad_alloc();
  return {guard + chunk_size, stack_size};
}

const std::pair<const std::uintptr_t, heap::block>* heap::block_at(std::uintptr_t address) const {
  const auto after = blocks_.upper_bound(address);
  if (after == blocks_.begin()) return nullptr;
  const auto& before = *std::prev(after);
  return address - before.first < before.second.size ? &before : nullptr;
}

bool heap::owns(const void* memory) noexcept {
  const auto distance =
      reinterpret_cast<std::uintptr_t>(memory) - reinterpret_cast<std::uintptr_t>(region);
  return region != nullptr && distance < region_size;
}

std::size_t heap::size_of(const void* memory) noexcept { return header_of(memory).size; }

std::byte* heap::carve(cpu_stock& stock, std::size_t size, std::size_t alignment) {
  if (const std::size_t most = sizeof(header) + alignment + size;
      std::cmp_less(stock.end - stock.next, most)) {
    const std::size_t length = round_up(most, chunk_size);
    std::byte* const chunk = extend(length);
    if (chunk == nullptr) return nullptr;
    stock.next = chunk;
    stock.end = chunk + length;
  }
  const auto address = reinterpret_cast<std::uintptr_t>(stock.next);
  std::byte* const memory = stock.next + (round_up(address + sizeof(header), alignment) - address);
  stock.next = memory + size;
  return memory;
}

std::byte* heap::extend(std::size_t size) {
  if (std::cmp_less(region + region_size - top_, size)) return nullptr;
  return std::exchange(top_, top_ + size);
}

}  // namespace arcline::model
