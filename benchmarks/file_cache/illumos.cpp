// The job of illumos 5497: 32 threads copy out random cached 8 KiB blocks of their files.

#include <algorithm>
#include <bit>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <deque>
#include <functional>
#include <memory>
#include <mutex>
#include <random>
#include <span>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include <arcline/file_cache.hpp>
#include <arcline/lockstat.hpp>

#include "suites.hpp"
#include "support/measure.hpp"
#include "support/memory.hpp"
#include "support/scratch_file.hpp"

namespace arcline::bench {
namespace {

constexpr std::size_t job_threads = 32;
constexpr std::size_t block_size = 8192;

std::size_t file_bytes() { return static_cast<std::size_t>(illumos_file_mib()) * mib; }

/// A file for each thread, or one for all.
class job {
 public:
  job(std::size_t count, std::size_t size) : file_size(size), requests_(job_threads) {
    while (files.size() < count) files.emplace_back(file_size);
    for (std::size_t thread = 0; thread < job_threads; ++thread) {
      std::mt19937_64 random(thread);
      std::uniform_int_distribution<std::uint32_t> draw(
          0, static_cast<std::uint32_t>(file_size / block_size) - 1);
      requests_[thread].resize(stream_length);
      std::ranges::generate(requests_[thread], [&] { return draw(random); });
    }
  }

  /// Every contender runs in this loop. `read` is given the thread's number, an offset and a
  /// buffer.
  template <std::invocable<std::size_t, std::uint64_t, std::span<std::byte>> Read>
  [[nodiscard]] step steps_of(Read read) const {
    auto buffers = std::make_shared<detail::page_mapping>(job_threads * block_size);
    auto positions = std::make_shared<std::vector<detail::padded<std::size_t>>>(job_threads);
    return [this, read = std::move(read), buffers, positions](std::size_t thread) {
      constexpr std::size_t reads = 32;
      const std::span<std::byte> into = buffers->bytes().subspan(thread * block_size, block_size);
      std::size_t& position = (*positions)[thread].value;
      for (std::size_t done = 0; done < reads; ++done) {
        const std::uint64_t offset =
            std::uint64_t{requests_[thread][position++ % stream_length]} * block_size;
        read(thread, offset, into);
        scratch_file::check_start(into, offset);
      }
      return tally{.operations = reads};
    };
  }

  [[nodiscard]] std::size_t bytes() const { return files.size() * file_size; }

  std::size_t file_size;
  std::deque<scratch_file> files;

 private:
  static constexpr std::size_t stream_length = std::size_t{1} << 16U;

  std::vector<std::vector<std::uint32_t>> requests_;
};

const job& own_files() {
  static const job made(job_threads, file_bytes());
  return made;
}

const job& one_file() {
  static const job made(1, file_bytes());
  return made;
}

/// While a thread runs, much of a small file stays in the CPU's caches. This one cannot.
const job& one_large_file() {
  static const job made(1, job_threads * file_bytes());
  return made;
}

template <complete_policy Policy, class Replacement>
step through_file_cache(const job& work, std::size_t sublists) {
  using cache_type = file_cache<Policy, Replacement>;
  cache_type cache({.capacity = work.bytes() + (work.bytes() / 4),
                    .block_size = block_size,
                    .sublists = sublists});
  std::vector<typename cache_type::file> files;
  files.reserve(job_threads);
  std::vector<std::byte> buffer(mib);
  for (const scratch_file& each : work.files) {
    const auto& opened = files.emplace_back(cache.open(each.path()));
    for (std::uint64_t at = 0; at < work.file_size; at += mib) opened.read(at, buffer);
  }
  if (cache.stats().entries != work.bytes() / block_size) {
    throw std::runtime_error("the files are not all cached");
  }
  while (files.size() < job_threads) files.push_back(files.front());
  return work.steps_of(
      [files = std::move(files)](std::size_t thread, std::uint64_t offset,
                                 std::span<std::byte> into) { files[thread].read(offset, into); });
}

/// Each thread has its own descriptor, so that none counts references on another's.
step through_page_cache(const job& work) {
  std::vector<std::shared_ptr<disk_file>> files;
  files.reserve(job_threads);
  while (files.size() < job_threads) {
    files.push_back(disk_file::open(work.files[files.size() % work.files.size()].path()));
  }
  std::vector<std::byte> buffer(mib);
  for (std::size_t file = 0; file < work.files.size(); ++file) {
    for (std::uint64_t at = 0; at < work.file_size; at += mib) {
      read_whole(files[file]->descriptor(), at, buffer);
    }
  }
  return work.steps_of([files = std::move(files)](std::size_t thread, std::uint64_t offset,
                                                  std::span<std::byte> into) {
    read_whole(files[thread]->descriptor(), offset, into);
  });
}

step through_memcpy(const job& work) {
  auto memory = std::make_shared<detail::page_mapping>(work.bytes());
  memory->use_huge_pages();  // As the cache does.
  std::vector<const std::byte*> starts(job_threads);
  for (std::size_t file = 0; file < work.files.size(); ++file) {
    const auto opened = disk_file::open(work.files[file].path());
    const std::span<std::byte> copy =
        memory->bytes().subspan(file * work.file_size, work.file_size);
    for (std::size_t at = 0; at < copy.size(); at += mib) {
      read_whole(opened->descriptor(), at, copy.subspan(at, mib));
    }
    for (std::size_t thread = file; thread < job_threads; thread += work.files.size()) {
      starts[thread] = copy.data();
    }
  }
  // The size is a variable, so that this calls the same memcpy as the cache, and no inline copy.
  return work.steps_of([memory, starts, size = block_size](std::size_t thread, std::uint64_t offset,
                                                           std::span<std::byte> into) {
    std::memcpy(into.data(), starts[thread] + offset, size);
  });
}

struct row {
  std::string name;
  std::function<step(const job&)> prepare;
};

void add_columns(const std::string& name, const job& (*work)(),
                 const std::vector<std::size_t>& cpus) {
  const std::vector<row> rows{
      {"files_default",
       [](const job& each) { return through_file_cache<default_policy, lazy_arc>(each, 0); }},
      {"files_multilist",
       [](const job& each) {
         return through_file_cache<multilist_policy, exact_arc>(each, job_threads);
       }},
      {"files_single_lock",
       [](const job& each) { return through_file_cache<single_lock_policy, exact_arc>(each, 0); }},
      {"pread", through_page_cache},
      {"memcpy", through_memcpy}};
  // A row's columns share one copy of the data.
  const auto prepared = std::make_shared<std::vector<step>>(rows.size());
  for (const std::size_t count : cpus) {
    for (std::size_t number = 0; number < rows.size(); ++number) {
      const auto prepare = [prepared, number, work, make = rows[number].prepare] {
        step& once = (*prepared)[number];
        if (!once) once = make(work());
        return once;
      };
      add({name + '_' + std::to_string(count) + (count == 1 ? "_cpu" : "_cpus"), job_threads,
           rows[number].name, prepare, count});
    }
  }
}

}  // namespace

int& illumos_file_mib() {
  // Each of the five rows holds a copy of all the files.
  static int size = static_cast<int>(
      std::clamp<std::size_t>(std::bit_floor(memory_bytes() / 16 / job_threads / mib), 1, 32));
  return size;
}

step profiled_single_lock_job() {
  return through_file_cache<policy<tailq, profiled<std::mutex>, single>, exact_arc>(own_files(), 0);
}

step profiled_multilist_job() {
  using padded = policy<tailq, cache_aligned<profiled<std::mutex>>, by_hash>;
  return through_file_cache<padded, exact_arc>(own_files(), job_threads);
}

void add_illumos_columns() {
  if (job_threads * file_bytes() > memory_bytes()) {
    throw std::invalid_argument("--illumos_mib: 32 such files are larger than memory");
  }
  add_columns("illumos", own_files, cpu_counts());
  add_columns("one_file", one_file, {detail::cpu_count()});
}

void add_illumos_suite() {
  add_illumos_columns();
  add_columns("large_file", one_large_file, {detail::cpu_count()});
}

}  // namespace arcline::bench
