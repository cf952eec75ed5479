// The latency of sync reads of one file, while async writes and a scrub flood another.

#include <algorithm>
#include <atomic>
#include <chrono>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <thread>
#include <utility>

#include <arcline/vdev_queue.hpp>

#include "suites.hpp"
#include "support/figure_table.hpp"
#include "support/latencies.hpp"
#include "support/scratch_file.hpp"

namespace arcline::bench {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t record_size = std::size_t{128} << 10U;
constexpr std::size_t probe_size = 4096;

/// 32 MiB of writes, which is half the dirty limit, and 8 MiB of scrub.
constexpr std::size_t writes_outstanding = 256;
constexpr std::size_t scrubs_outstanding = 64;

/// With limits that never bind and no merging, every request goes straight to the device's own
/// line, which is first in, first out.
vdev_options plain_fifo() {
  constexpr io_class_limits open{4096, 4096};
  return {.sync_read = open,
          .sync_write = open,
          .async_read = open,
          .async_write = open,
          .max_active = 4096,
          .merge_limit = 0,
          .max_age = 24h};
}

template <io_device Device>
class flooded_disk {
 public:
  using file = std::shared_ptr<typename Device::file>;

  flooded_disk(Device& disk, file flooded, bool is_fifo)
      : flooded_(std::move(flooded)),
        scrub_class_(is_fifo ? io_class::async_read : io_class::scrub),
        queue_(disk, is_fifo ? plain_fifo() : vdev_options{}) {
    std::ranges::fill(memory_.bytes(), std::byte{1});
    for (std::size_t slot = 0; slot < writes_outstanding; ++slot) keep_writing();
    for (std::size_t slot = 1; slot <= scrubs_outstanding; ++slot) keep_scrubbing(record(slot));
  }

  flooded_disk(const flooded_disk&) = delete;
  flooded_disk& operator=(const flooded_disk&) = delete;
  ~flooded_disk() { is_flooding_ = false; }

  /// One read at a time, with a rest after each. `now` and `rest` are on the device's clock.
  figures measure(std::size_t reads, std::invocable auto now, std::invocable auto rest) {
    latencies times(reads);
    const io_time start = now();
    for (std::size_t done = 0; done < reads; ++done) {
      const io_time asked = now();
      queue_.read(scratch_file::random_offset(probe_size),
                  record(scrubs_outstanding + 1).first(probe_size));
      times.add(now() - asked);
      rest();
    }
    const std::chrono::duration<double, std::micro> elapsed = now() - start;
    const vdev_stats stats = queue_.stats();
    const auto rate = [&](io_class kind) {
      return static_cast<double>(stats[kind].bytes) / elapsed.count();
    };
    return {{"read p50 ms", times.percentile(50) / 1e3},
            {"read p99 ms", times.percentile(99) / 1e3},
            {"writes MB/s", rate(io_class::async_write)},
            {"scrub MB/s", rate(scrub_class_)}};
  }

 private:
  [[nodiscard]] std::span<std::byte> record(std::size_t slot) const {
    return memory_.bytes().subspan(slot * record_size, record_size);
  }

  void keep_writing() {
    queue_.submit_write({flooded_, scratch_file::random_offset(record_size)}, record(0),
                        io_class::async_write, [this](io_result) {
                          if (is_flooding_) keep_writing();
                        });
  }

  void keep_scrubbing(std::span<std::byte> into) {
    const std::uint64_t offset = scrubbed_.fetch_add(record_size) % scratch_file::usual_size;
    queue_.submit_read({flooded_, offset}, into, scrub_class_, [this, into](io_result) {
      if (is_flooding_) keep_scrubbing(into);
    });
  }

  file flooded_;
  io_class scrub_class_;
  detail::page_mapping memory_{(scrubs_outstanding + 2) * record_size};
  std::atomic<bool> is_flooding_ = true;
  std::atomic<std::uint64_t> scrubbed_ = 0;
  vdev_queue<Device> queue_;
};

figures on_the_model(bool is_fifo) {
  simulated_disk disk({.keeps_data = false, .file_size = scratch_file::usual_size});
  return flooded_disk(disk, disk.create_file(), is_fifo)
      .measure(300, [&] { return disk.now(); }, [&] { disk.run_for(100ms); });
}

figures on_real_files(bool is_fifo) {
  file_device disk(file_to_read().path(), open_mode::read_only, {.caching = io_mode::direct});
  const auto flooded =
      disk_file::open(file_to_flood().path(), open_mode::read_write, io_mode::direct);
  return flooded_disk(disk, flooded, is_fifo)
      .measure(200, [] { return stopwatch::now(); }, [] { std::this_thread::sleep_for(2ms); });
}

}  // namespace

void add_vdev_flood_suite() {
  for (const bool is_fifo : {true, false}) {
    add_experiment(std::string("model_of_a_disk/") + (is_fifo ? "fifo" : "vdev_queue"),
                   [=] { return on_the_model(is_fifo); });
  }
  for (const bool is_fifo : {true, false}) {
    add_experiment(std::string("real_files/") + (is_fifo ? "fifo" : "vdev_queue"),
                   [=] { return on_real_files(is_fifo); });
  }
}

}  // namespace arcline::bench
