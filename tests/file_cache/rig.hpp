#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <system_error>

#include <gtest/gtest.h>

#include <arcline/file_cache.hpp>

#include "file_cache/support.hpp"
#include "support/forms.hpp"
#include "support/threads.hpp"

namespace arcline::test {

/// A simulated disk that can keep one request back while it serves the others.
class gated_disk : public simulated_disk {
 public:
  using simulated_disk::simulated_disk;

  void start(device_request& request) noexcept {
    if (request.direction == awaited_ && is_armed_.exchange(false)) {
      caught_ = &request;
    } else {
      simulated_disk::start(request);
    }
  }

  void catch_next(io_direction direction) {
    awaited_ = direction;
    is_armed_ = true;
  }
  void await_catch() const {
    yield_until([&] { return caught_ != nullptr; });
  }
  void release() { simulated_disk::start(*caught_.exchange(nullptr)); }

  /// Fails every command of this kind that reaches `from` or beyond.
  void fail(disk_operation operation, std::uint64_t from = 0,
            std::errc error = std::errc::io_error) {
    set_script([=](const disk_command& command) {
      if (command.operation != operation || command.offset + command.size < from) {
        return disk_fault{};
      }
      if (command.offset >= from) return disk_fault{.error = error};
      return disk_fault{.most_bytes = static_cast<std::size_t>(from - command.offset)};
    });
  }

 private:
  std::atomic<io_direction> awaited_ = io_direction::read;
  std::atomic<bool> is_armed_ = false;
  std::atomic<device_request*> caught_ = nullptr;
};

/// A cache of 4 KiB blocks on simulated disks, with one file that holds the pattern and is not
/// cached. Nothing moves unless a call waits for it, and only `feed_l2` feeds L2.
template <class Form>
struct rig {
  using cache_type =
      file_cache<typename Form::policy_type, typename Form::replacement, gated_disk, gated_disk>;

  rig(std::uint64_t size, const file_cache_options& options)
      : files(completed(options), {&disk, options.l2_size != 0 ? &l2_disk : nullptr}),
        file(files.open(disk.default_file(), open_mode::read_write, "table")) {
    file.write(0, patterned(size), {.fill_cache = false});
    file.flush();
  }

  [[nodiscard]] bytes read_block(std::uint64_t number, file_read_options how = {}) const {
    return read_from(file, number * block, block, how);
  }

  /// Reads these blocks one by one, and checks them.
  void read_blocks(std::uint64_t first, std::uint64_t end, file_read_options how = {}) const {
    for (std::uint64_t number = first; number < end; ++number) {
      ASSERT_TRUE(read_block(number, how) == patterned(block, number * block))
          << "block " << number;
    }
  }

  [[nodiscard]] std::uint64_t device_requests(io_class kind = io_class::sync_read) const {
    return file.queue_stats()[kind].device_requests;
  }

  /// Lets the read-ahead finish.
  void settle() {
    while (disk.step() || l2_disk.step()) {
    }
  }

  gated_disk disk;
  gated_disk l2_disk;
  cache_type files;
  typename cache_type::file file;

 private:
  static file_cache_options completed(file_cache_options options) {
    options.block_size = block;
    options.l2_feed_thread = false;
    options.hash_seed = 1;
    return options;
  }
};

struct lazy_files : form<default_policy, lazy_arc> {};

/// ZFS in 2014.
struct single_lock_files : form<single_lock_policy, exact_arc> {};

using both_file_forms = ::testing::Types<lazy_files, single_lock_files>;

}  // namespace arcline::test

#define ARCLINE_SUITE_FOR_BOTH_FILE_FORMS(suite) \
  template <class Form>                          \
  class suite : public ::testing::Test {};       \
  TYPED_TEST_SUITE(suite, ::arcline::test::both_file_forms, )
