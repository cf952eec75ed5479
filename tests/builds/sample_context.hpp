#pragma once

// What the samples in the docs take for granted. `.ci/docs.py` compiles them, and links nothing.

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include <arcline/buffer_pool.hpp>
#include <arcline/cache.hpp>
#include <arcline/multilist.hpp>
#include <arcline/vdev_queue.hpp>

namespace sample_context {

extern arcline::cache<int, std::string> cache, users;
extern arcline::cache<int, int> counts;
extern int key;
extern std::vector<int> ids, missing;
void greet(const std::string& user);
void sell();

extern std::filesystem::path path, other_path;
extern std::uint64_t offset;
extern std::span<std::byte> buffer, bytes;
extern arcline::simulated_disk disk;
extern arcline::file_device disk1, disk2;
extern arcline::vdev_queue<arcline::file_device> queue;
extern arcline::buffer_pool<> pool;

struct job : arcline::multilist_hook<> {};
extern arcline::multilist<job> waiting;
extern std::size_t index;
void inspect(const job& each);

}  // namespace sample_context
