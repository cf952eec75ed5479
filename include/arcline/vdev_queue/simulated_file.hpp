#pragma once

#include <algorithm>
#include <array>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <map>
#include <span>
#include <utility>

#include <arcline/vdev_queue/device.hpp>

namespace arcline {

class simulated_disk;

/// A sparse file in memory, in which writes are lost unless they are synced. Only its disk touches
/// the contents, under the disk's lock.
class simulated_file : public device_file {
 public:
  using device_file::device_file;

 private:
  friend simulated_disk;

  static constexpr std::size_t page_size = 4096;
  using page = std::array<std::byte, page_size>;

  struct version {
    std::map<std::uint64_t, page> pages;
    std::uint64_t size = 0;
  };

  static void for_each_page(
      std::uint64_t offset, std::span<std::byte> bytes,
      std::invocable<std::uint64_t, std::size_t, std::span<std::byte>> auto visit) {
    while (!bytes.empty()) {
      const auto within = static_cast<std::size_t>(offset % page_size);
      const std::size_t length = std::min(bytes.size(), page_size - within);
      visit(offset / page_size, within, bytes.first(length));
      offset += length;
      bytes = bytes.subspan(length);
    }
  }

  [[nodiscard]] const page& current(std::uint64_t number) const noexcept {
    static constexpr page hole{};
    for (const version* each : {&unsynced_, &durable_}) {
      if (const auto found = each->pages.find(number); found != each->pages.end()) {
        return found->second;
      }
    }
    return hole;
  }

  [[nodiscard]] std::uint64_t size() const noexcept {
    return std::max(unsynced_.size, durable_.size);
  }

  void read(std::uint64_t offset, std::span<std::byte> into) const noexcept {
    for_each_page(offset, into, [&](std::uint64_t number, std::size_t within, auto piece) {
      std::copy_n(&current(number)[within], piece.size(), piece.begin());
    });
  }

  void write(std::uint64_t offset, std::span<std::byte> from) {
    for_each_page(offset, from, [&](std::uint64_t number, std::size_t within, auto piece) {
      page& changed = unsynced_.pages.try_emplace(number, current(number)).first->second;
      std::ranges::copy(piece, &changed[within]);
    });
  }

  void truncate(std::uint64_t size) noexcept {
    for (version* each : {&unsynced_, &durable_}) {
      auto cut = each->pages.lower_bound(size / page_size);
      if (cut != each->pages.end() && cut->first == size / page_size) {
        std::ranges::fill(std::span((cut++)->second).subspan(size % page_size), std::byte{});
      }
      each->pages.erase(cut, each->pages.end());
    }
    unsynced_.size = std::min(unsynced_.size, size);
    durable_.size = size;
  }

  void make_durable() noexcept {
    unsynced_.pages.merge(durable_.pages);  // It keeps its own where both have a page.
    durable_ = {std::move(unsynced_.pages), size()};
    drop_unsynced();
  }

  void drop_unsynced() noexcept { unsynced_ = {}; }

  version durable_;
  version unsynced_;
  bool has_lost_writes_ = false;
};

}  // namespace arcline
