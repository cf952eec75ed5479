// Direct 4 KiB random reads of a real file, each run beside one of fio's at the same depth.

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <stdexcept>
#include <string>
#include <thread>
#include <vector>

#include <arcline/vdev_queue.hpp>
#if defined(ARCLINE_WITH_URING)
#include <arcline/uring_device.hpp>
#endif

#include "suites.hpp"
#include "support/figure_table.hpp"
#include "support/fio.hpp"
#include "support/latencies.hpp"
#include "support/scratch_file.hpp"

namespace arcline::bench {
namespace {

constexpr std::size_t read_size = 4096;
constexpr std::chrono::milliseconds depth_length(500);

/// Keeps `depth` reads going: each from the callback of the last, or each on a thread that waits.
template <io_device Device>
class reader {
 public:
  explicit reader(std::size_t depth)
      : depth_(depth),
        buffers_(depth * read_size),
        disk_(file_to_read().path(), open_mode::read_only, {.caching = io_mode::direct}),
        queue_(disk_, {.sync_read = {depth, depth}}) {}

  double iops(bool by_callback) {
    const stopwatch::time_point start = stopwatch::now();
    end_ = start + depth_length;
    std::vector<std::jthread> threads;
    for (std::size_t slot = 0; slot < depth_; ++slot) {
      const std::span<std::byte> into = buffers_.bytes().subspan(slot * read_size, read_size);
      if (by_callback) {
        read_by_callback(into);
      } else {
        threads.emplace_back([this, into] {
          while (stopwatch::now() < end_) queue_.read(scratch_file::random_offset(read_size), into);
        });
      }
    }
    threads.clear();
    queue_.drain();
    const std::chrono::duration<double> elapsed = stopwatch::now() - start;
    const vdev_stats stats = queue_.stats();
    if (stats.bytes != stats.requests * read_size || stats.invalid != 0) {
      throw std::runtime_error("a read of the scratch file failed");
    }
    return static_cast<double>(stats.device_requests) / elapsed.count();
  }

 private:
  void read_by_callback(std::span<std::byte> into) {
    queue_.submit_read(scratch_file::random_offset(read_size), into, io_class::sync_read,
                       [this, into](io_result) {
                         if (stopwatch::now() < end_) read_by_callback(into);
                       });
  }

  std::size_t depth_;
  stopwatch::time_point end_;
  detail::page_mapping buffers_;
  Device disk_;
  vdev_queue<Device> queue_;
};

template <io_device Device>
void add_pair(const std::string& name, std::size_t depth, bool by_callback,
              const std::string& fio_flags) {
  const std::string number = std::to_string(depth);
  add_experiment(name + "/depth:" + number, [=] {
    const std::optional<double> theirs = fio_iops(file_to_read(), fio_flags + number, depth_length);
    const double ours = reader<Device>(depth).iops(by_callback);
    figures all{{"k IOPS", ours / 1e3}};
    if (theirs) all.insert(all.end(), {{"fio k IOPS", *theirs / 1e3}, {"ratio", ours / *theirs}});
    return all;
  });
}

}  // namespace

void add_vdev_iops_suite() {
  for (const std::size_t depth : {1U, 10U, 32U}) {
    add_pair<file_device>("file_device/callbacks", depth, true, "--ioengine=psync --numjobs=");
    add_pair<file_device>("file_device/waiting", depth, false, "--ioengine=psync --numjobs=");
#if defined(ARCLINE_WITH_URING)
    add_pair<uring_device>("uring_device/callbacks", depth, true, "--ioengine=io_uring --iodepth=");
#endif
  }
}

}  // namespace arcline::bench
