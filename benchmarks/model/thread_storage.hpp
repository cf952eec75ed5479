#pragma once

#include <link.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>
#include <vector>

namespace arcline::model {

/// The program's `thread_local` variables. Fibers share one real thread, so each has a copy that is
/// put in place while it runs. Those of shared libraries, `errno` among them, are not included.
class thread_storage {
 public:
  using copy = std::vector<std::byte>;

  thread_storage() { dl_iterate_phdr(read_first_module, this); }

  /// As a new thread finds them.
  [[nodiscard]] const copy& initial() const { return initial_; }

  [[nodiscard]] bool contains(std::uintptr_t address) const {
    return address - reinterpret_cast<std::uintptr_t>(live_.data()) < live_.size();
  }

  void save(copy& to) const { std::memcpy(to.data(), live_.data(), live_.size()); }
  void restore(const copy& from) const { std::memcpy(live_.data(), from.data(), live_.size()); }

 private:
  static int read_first_module(dl_phdr_info* program, std::size_t /*size*/, void* storage) {
    auto& self = *static_cast<thread_storage*>(storage);
    for (const auto& segment : std::span(program->dlpi_phdr, program->dlpi_phnum)) {
      if (segment.p_type != PT_TLS) continue;
      self.live_ = {static_cast<std::byte*>(program->dlpi_tls_data), segment.p_memsz};
      // NOLINTNEXTLINE(performance-no-int-to-ptr): the loader gives addresses as numbers
      const auto* image = reinterpret_cast<const std::byte*>(program->dlpi_addr + segment.p_vaddr);
      self.initial_.resize(segment.p_memsz);
      std::copy_n(image, segment.p_filesz, self.initial_.begin());
    }
    return 1;
  }

  std::span<std::byte> live_;
  copy initial_;
};

}  // namespace arcline::model
