#pragma once

#include <cstddef>
#include <cstdint>

#include <gtest/gtest.h>

#include <arcline/file_cache.hpp>

#include "file_cache/support.hpp"
#include "support/forms.hpp"
#include "support/gated_disk.hpp"

namespace arcline::test {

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
