// The latency of sync reads of one file, while async writes, and perhaps a scrub, flood another.

#include <algorithm>
#include <atomic>
#include <chrono>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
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

/// Half the dirty limit.
constexpr std::size_t write_bytes_outstanding = std::size_t{32} << 20U;

struct flood {
  vdev_options options{};
  std::size_t write_size = record_size;
  std::size_t scrubs = 0;  ///< Outstanding, of a record each.
  io_class scrub_class = io_class::scrub;
};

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

  flooded_disk(Device& disk, file flooded, const flood& load)
      : flooded_(std::move(flooded)), load_(load), queue_(disk, load.options) {
    std::ranges::fill(memory_.bytes(), std::byte{1});
    std::ranges::fill(written_.bytes(), std::byte{1});
    for (std::size_t sent = 0; sent < write_bytes_outstanding; sent += load.write_size)
      keep_writing();
    for (std::size_t slot = 1; slot <= load.scrubs; ++slot) keep_scrubbing(record(slot));
  }

  flooded_disk(const flooded_disk&) = delete;
  flooded_disk& operator=(const flooded_disk&) = delete;
  ~flooded_disk() { is_flooding_ = false; }

  /// One read at a time, with a rest after each. `now` and `rest` are on the device's clock.
  figures measure(std::size_t reads, std::invocable auto now, std::invocable auto rest) {
    latencies times(reads);
    const vdev_stats before = queue_.stats();
    const io_time start = now();
    for (std::size_t done = 0; done < reads; ++done) {
      const io_time asked = now();
      queue_.read(scratch_file::random_offset(probe_size), record(0).first(probe_size));
      times.add(now() - asked);
      rest();
    }
    const std::chrono::duration<double, std::micro> elapsed = now() - start;
    const vdev_stats after = queue_.stats();
    const auto rate = [&](io_class kind) {
      return static_cast<double>(after[kind].bytes - before[kind].bytes) / elapsed.count();
    };
    figures all{{"read p50 ms", times.percentile(50) / 1e3},
                {"read p99 ms", times.percentile(99) / 1e3},
                {"writes MB/s", rate(io_class::async_write)}};
    if (load_.scrubs != 0) all.emplace_back("scrub MB/s", rate(load_.scrub_class));
    return all;
  }

 private:
  [[nodiscard]] std::span<std::byte> record(std::size_t slot) const {
    return memory_.bytes().subspan(slot * record_size, record_size);
  }

  void keep_writing() {
    queue_.submit_write({flooded_, scratch_file::random_offset(load_.write_size)}, written_.bytes(),
                        io_class::async_write, [this](io_result) {
                          if (is_flooding_) keep_writing();
                        });
  }

  void keep_scrubbing(std::span<std::byte> into) {
    const std::uint64_t offset = scrubbed_.fetch_add(record_size) % scratch_file::usual_size;
    queue_.submit_read({flooded_, offset}, into, load_.scrub_class, [this, into](io_result) {
      if (is_flooding_) keep_scrubbing(into);
    });
  }

  file flooded_;
  flood load_;
  detail::page_mapping memory_{(load_.scrubs + 1) * record_size};
  detail::page_mapping written_{load_.write_size};
  std::atomic<bool> is_flooding_ = true;
  std::atomic<std::uint64_t> scrubbed_ = 0;
  vdev_queue<Device> queue_;
};

figures on_a_spinning_disk(const flood& load) {
  simulated_disk disk({.keeps_data = false, .file_size = scratch_file::usual_size});
  return flooded_disk(disk, disk.create_file(), load)
      .measure(300, [&] { return disk.now(); }, [&] { disk.run_for(100ms); });
}

/// The measurement begins at the moment that the disk slows down.
figures on_a_fast_disk(const flood& load, std::uint64_t slowdown) {
  constexpr std::uint64_t speed = 500'000'000;
  simulated_disk disk({.seek_time = 50us,
                       .bytes_per_second = speed,
                       .keeps_data = false,
                       .file_size = scratch_file::usual_size});
  flooded_disk busy(disk, disk.create_file(), load);
  disk.run_for(1s);
  disk.set_bytes_per_second(speed / slowdown);
  const auto rest = [&] {
    disk.run_for(std::chrono::microseconds(detail::thread_random() % 10'000));
  };
  return busy.measure(2'000, [&] { return disk.now(); }, rest);
}

figures on_real_files(const flood& load, std::size_t reads) {
  file_device disk(file_to_read().path(), open_mode::read_only, {.caching = io_mode::direct});
  const auto flooded =
      disk_file::open(file_to_flood().path(), open_mode::read_write, io_mode::direct);
  return flooded_disk(disk, flooded, load)
      .measure(reads, [] { return stopwatch::now(); }, [] { std::this_thread::sleep_for(2ms); });
}

}  // namespace

void add_vdev_flood_suite() {
  const flood fifo{.options = plain_fifo(), .scrubs = 64, .scrub_class = io_class::async_read};
  const flood scheduled{.scrubs = 64};
  add_experiment("model_of_a_disk/fifo", [=] { return on_a_spinning_disk(fifo); });
  add_experiment("model_of_a_disk/vdev_queue", [=] { return on_a_spinning_disk(scheduled); });
  add_experiment("real_files/fifo", [=] { return on_real_files(fifo, 200); });
  add_experiment("real_files/vdev_queue", [=] { return on_real_files(scheduled, 200); });
}

void add_vdev_goal_suite() {
  const auto add_rows = [](const std::string& disk, std::initializer_list<std::size_t> sizes_in_kib,
                           auto measure) {
    for (const std::size_t size : sizes_in_kib) {
      for (const auto goal : {0ms, 2ms}) {
        const flood load{.options = {.latency_goal = goal}, .write_size = size << 10U};
        add_experiment(
            disk + '/' + std::to_string(size) + "_KiB/" + (goal == 0ms ? "no_goal" : "2_ms"),
            [=] { return measure(load); });
      }
    }
  };
  add_rows("model", {128, 1'024, 16'384},
           [](const flood& load) { return on_a_fast_disk(load, 1); });
  add_rows("model_slowed", {1'024}, [](const flood& load) { return on_a_fast_disk(load, 10); });
  add_rows("real_files", {128, 1'024, 16'384},
           [](const flood& load) { return on_real_files(load, 400); });
}

}  // namespace arcline::bench
