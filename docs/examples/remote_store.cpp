// A device for a slow remote store, and a file cache in front of it. Put your own client's calls in
// `remote_object`.

#include <sys/uio.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <chrono>
#include <condition_variable>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <exception>
#include <iostream>
#include <memory>
#include <mutex>
#include <span>
#include <stop_token>
#include <string>
#include <string_view>
#include <system_error>
#include <thread>
#include <vector>

#include <arcline/file_cache.hpp>

namespace {

using namespace std::chrono_literals;

/// It stands in for one object on a server. Each call takes a round trip, and may throw.
class remote_object : public arcline::device_file {
 public:
  /// Short at the end of the object.
  std::string get(std::uint64_t offset, std::size_t length) {
    const auto lock = round_trip();
    ++gets;
    return data_.substr(std::min<std::size_t>(offset, data_.size()), length);
  }

  void put(std::uint64_t offset, std::string_view bytes) {
    const auto lock = round_trip();
    data_.resize(std::max<std::size_t>(data_.size(), offset + bytes.size()));
    data_.replace(offset, bytes.size(), bytes);
  }

  std::uint64_t size() {
    const auto lock = round_trip();
    return data_.size();
  }

  void resize(std::uint64_t size) {
    const auto lock = round_trip();
    data_.resize(size);
  }

  std::atomic<int> gets = 0;

 private:
  std::unique_lock<std::mutex> round_trip() {
    std::this_thread::sleep_for(20ms);
    return std::unique_lock(mutex_);
  }

  std::mutex mutex_;
  std::string data_;
};

/// An `arcline::storage_device`, with a thread for each connection.
class remote_device {
 public:
  using file = remote_object;

  explicit remote_device(std::size_t connections) : threads_(connections) {
    for (std::jthread& each : threads_) {
      each = std::jthread([this](const std::stop_token& stop) { serve(stop); });
    }
  }

  /// Each request names its object.
  static std::shared_ptr<file> default_file() { return nullptr; }

  /// It must not wait for the server, since its caller may have other requests to start.
  void start(arcline::device_request& request) noexcept {
    const std::lock_guard lock(mutex_);
    waiting_.push_back(&request);
    arrived_.notify_one();
  }

  /// This store has made a write durable by the time that it answers.
  static std::error_code sync(file& /*object*/) noexcept { return {}; }

  static std::uint64_t size(file& object) { return object.size(); }

  static std::error_code truncate(file& object, std::uint64_t size) noexcept try {
    object.resize(size);
    return {};
  } catch (const std::exception&) {
    return std::make_error_code(std::errc::io_error);
  }

 private:
  void serve(const std::stop_token& stop) {
    std::unique_lock lock(mutex_);
    while (arrived_.wait(lock, stop, [&] { return !waiting_.empty(); })) {
      arcline::device_request& request = *waiting_.front();
      waiting_.pop_front();
      lock.unlock();
      while (!request.advance(attempt(request))) {
      }
      request.finish();
      lock.lock();
    }
  }

  /// One call for all the buffers of a merged request. It gives what a system call would: the bytes
  /// moved, 0 at the end of the object, or minus an errno.
  static std::ptrdiff_t attempt(const arcline::device_request& request) noexcept try {
    auto& object = static_cast<file&>(*request.file);
    std::string body;
    if (request.direction == arcline::io_direction::write) {
      for (const iovec& each : request.buffers) {
        body.append(static_cast<const char*>(each.iov_base), each.iov_len);
      }
      object.put(request.offset, body);
    } else {
      body = object.get(request.offset, request.bytes_left());
      std::size_t copied = 0;
      for (const iovec& each : request.buffers) {
        copied += body.copy(static_cast<char*>(each.iov_base), each.iov_len, copied);
      }
    }
    return std::ssize(body);
  } catch (const std::exception&) {
    return -EIO;
  }

  std::mutex mutex_;
  std::condition_variable_any arrived_;
  std::deque<arcline::device_request*> waiting_;
  std::vector<std::jthread> threads_;  // Last, so that they stop first.
};

constexpr std::size_t connections = 64;

/// The defaults suit a disk. A store is slow to answer, but serves many requests at once.
arcline::vdev_options limits_for_a_store() {
  return {
      .sync_read = {32, 32},
      .sync_write = {8, 8},
      .async_read = {8, 16},
      .async_write = {4, 6},
      .scrub = {1, 2},
      .max_active = connections,  // More would wait in the device, where there are no priorities.
      .merge_limit = 8 << 20,
      .read_gap_limit = 1 << 20,  // To fetch a gap is quicker than another round trip.
      .max_age = 10s,
  };
}

}  // namespace

int main() {
  const auto object = std::make_shared<remote_object>();
  object->put(0, "hello, world" + std::string(1 << 20, '.'));

  remote_device store(connections);
  arcline::file_cache<arcline::default_policy, arcline::lazy_arc, remote_device> files(
      {.capacity = 256 << 20, .block_size = 256 << 10, .queue = limits_for_a_store()},
      {.primary = &store});
  const auto file = files.open(object, arcline::open_mode::read_only, "greeting");

  for (const char* const label : {"read: ", "and again: "}) {
    std::string text(12, ' ');
    text.resize(file.read(0, std::as_writable_bytes(std::span(text))));
    std::cout << label << text << '\n';
  }
  std::cout << object->gets << " GET\n";
}
