#include <cstdint>
#include <filesystem>
#include <fstream>
#include <optional>
#include <ostream>
#include <string>

#include <gtest/gtest.h>

#include <arcline/memory_governor.hpp>

#include "support/scratch_directory.hpp"
#include "support/sizes.hpp"

namespace arcline {

// NOLINTNEXTLINE(misc-use-anonymous-namespace): lookup must find it beside the type
static std::ostream& operator<<(std::ostream& out, const memory_reading& shown) {
  return out << shown.available << " of " << shown.total << (shown.partial ? ", partial" : "");
}

namespace test {
namespace {

using enum memory_limit;

constexpr std::uint64_t v1_unlimited = 9'223'372'036'854'771'712;
constexpr memory_reading bare_host{65'536 * mib, 61'440 * mib, host};

constexpr const char* v1_mount =
    "33 25 0:28 / /sys/fs/cgroup/cpu rw shared:9 - cgroup cgroup rw,cpu,cpuacct\n"
    "34 25 0:29 / /sys/fs/cgroup/memory rw shared:10 - cgroup cgroup rw,memory\n";
constexpr const char* v2_mount = "30 25 0:26 / /sys/fs/cgroup rw - cgroup2 cgroup2 rw,nsdelegate\n";

/// The files of a 64 GiB host, in a directory.
class SystemMemory : public ::testing::Test {
 protected:
  SystemMemory() {
    write("proc/meminfo",
          "MemTotal:       67108864 kB\nMemFree:  1024 kB\nMemAvailable:   62914560 kB\n");
  }

  void write(const std::string& path, const std::string& text) const {
    std::filesystem::create_directories((root / path).parent_path());
    std::ofstream(root / path) << text;
  }

  void join(const std::string& membership, const std::string& mounts) const {
    write("proc/self/cgroup", membership);
    write("proc/self/mountinfo", "22 1 8:1 / / rw - ext4 /dev/sda1 rw\n" + mounts);
  }

  /// Each of these groups has 20 MiB of idle file pages on top of what it uses.
  void v2_group(const std::string& path, const std::string& limit, std::uint64_t used) const {
    write(path + "/memory.max", limit + '\n');
    write(path + "/memory.high", "max\n");
    write(path + "/memory.current", std::to_string(used + (20 * mib)) + '\n');
    write(path + "/memory.stat", "anon 1\nactive_file 7\ninactive_file 20971520\n");
  }

  void v1_group(const std::string& path, std::uint64_t limit, std::uint64_t used,
                std::uint64_t inherited = v1_unlimited) const {
    write(path + "/memory.limit_in_bytes", std::to_string(limit) + '\n');
    write(path + "/memory.usage_in_bytes", std::to_string(used + (20 * mib)) + '\n');
    write(path + "/memory.stat", "inactive_file 1\nhierarchical_memory_limit " +
                                     std::to_string(inherited) +
                                     "\ntotal_inactive_file 20971520\n");
  }

  void in_a_v2_group() const {
    join("0::/app\n", v2_mount);
    v2_group("sys/fs/cgroup/app", "536870912", 100 * mib);
  }

  scratch_directory scratch;
  std::filesystem::path root = scratch.path;
  system_memory read{root.string()};
};

TEST_F(SystemMemory, WithNoCgroupItIsTheHosts) { EXPECT_EQ(read(), bare_host); }

TEST_F(SystemMemory, V2) {
  in_a_v2_group();
  EXPECT_EQ(read(), (memory_reading{512 * mib, 412 * mib, cgroup_v2}));
  write("sys/fs/cgroup/app/memory.high", "268435456\n");
  EXPECT_EQ(read(), (memory_reading{256 * mib, 156 * mib, cgroup_v2}));
  v2_group("sys/fs/cgroup/app", "536870912", 600 * mib);
  EXPECT_EQ(read(), (memory_reading{512 * mib, 0, cgroup_v2}));
}

TEST_F(SystemMemory, SlabThatTheKernelCanReclaimIsAvailable) {
  in_a_v2_group();
  v2_group("sys/fs/cgroup/app", "134217728", 108 * mib);
  write("sys/fs/cgroup/app/memory.stat",
        "slab_unreclaimable 1048576\nslab_reclaimable 121634816\ninactive_file 2097152\n");
  EXPECT_EQ(read(), (memory_reading{128 * mib, 118 * mib, cgroup_v2}));
  write("sys/fs/cgroup/app/memory.stat",
        "slab_reclaimable 18446744073709551615\ninactive_file 2097152\n");
  EXPECT_EQ(read(), (memory_reading{128 * mib, 128 * mib, cgroup_v2}));
}

TEST_F(SystemMemory, AGroupThatCannotBeFoundIsReported) {
  v2_group("sys/fs/cgroup", "1073741824", 100 * mib);
  const std::string from_outside = "30 25 0:26 /../.. /sys/fs/cgroup rw - cgroup2 cgroup2 rw\n";
  join("0::/\n", from_outside);
  for (int poll = 0; poll < 2; ++poll) {
    EXPECT_EQ(read(), (memory_reading{1'024 * mib, 924 * mib, cgroup_v2, true}));
  }
  join("0::/../elsewhere\n", v2_mount);
  EXPECT_EQ(read(), (memory_reading{1'024 * mib, 924 * mib, cgroup_v2, true}));
  join("0::/not/mounted\n", "");
  EXPECT_EQ(read(), (memory_reading{bare_host.total, bare_host.available, host, true}));
  join("0::/\n", "");
  EXPECT_EQ(read(), bare_host);

  v2_group("own", "536870912", 100 * mib);
  join("0::/\n", "31 25 0:26 / /own rw - cgroup2 cgroup2 rw\n" + from_outside);
  EXPECT_EQ(read(), (memory_reading{512 * mib, 412 * mib, cgroup_v2}));
}

TEST_F(SystemMemory, V1AloneOrOnAHybridHost) {
  v1_group("sys/fs/cgroup/memory", v1_unlimited, 4'000 * mib);
  v1_group("sys/fs/cgroup/memory/a:b", 512 * mib, 100 * mib);
  v2_group("sys/fs/cgroup/unified/other", "1048576", 0);
  for (const char* const unified : {"", "0::/other\n"}) {
    join(std::string(unified) + "5:cpu,cpuacct:/\n4:blkio,memory:/a:b\n" + unified,
         v1_mount + std::string("35 25 0:30 / /sys/fs/cgroup/unified rw - cgroup2 none rw\n"));
    EXPECT_EQ(read(), (memory_reading{512 * mib, 412 * mib, cgroup_v1}));
  }
}

TEST_F(SystemMemory, AnUnlimitedGroupLeavesTheHosts) {
  join("0::/app\n", v2_mount);
  v2_group("sys/fs/cgroup/app", "max", 100 * mib);
  EXPECT_EQ(read(), bare_host);
  join("4:memory:/app\n", v1_mount);
  v1_group("sys/fs/cgroup/memory/app", v1_unlimited, 100 * mib);
  EXPECT_EQ(read(), bare_host);
}

TEST_F(SystemMemory, EachLevelIsJudgedAgainstItsOwnUse) {
  join("0::/pod/app\n", v2_mount);
  v2_group("sys/fs/cgroup/pod", "536870912", 300 * mib);
  v2_group("sys/fs/cgroup/pod/app", "max", 100 * mib);
  EXPECT_EQ(read(), (memory_reading{512 * mib, 212 * mib, cgroup_v2}));
  v2_group("sys/fs/cgroup/pod", "1073741824", 1'000 * mib);
  v2_group("sys/fs/cgroup/pod/app", "536870912", 100 * mib);
  EXPECT_EQ(read(), (memory_reading{512 * mib, 24 * mib, cgroup_v2}));
  write("proc/meminfo", "MemTotal: 67108864 kB\nMemAvailable: 1024 kB\n");
  EXPECT_EQ(read(), (memory_reading{512 * mib, mib, host}));
}

TEST_F(SystemMemory, AContainersMountMayAlreadyBeItsGroup) {
  v1_group("my groups", v1_unlimited, 100 * mib, 512 * mib);
  v1_group("my groups/docker/abc", 64 * mib, 0);  // Not ours: the path counts from the true root.
  for (const std::string path : {"/docker/abc", "/docker/abcd", "/../../elsewhere"}) {
    join("4:memory:" + path + '\n',
         "34 25 0:29 /docker/abc /my\\040groups ro master:1 - cgroup cgroup rw,memory\n");
    EXPECT_EQ(read(), (memory_reading{512 * mib, 412 * mib, cgroup_v1})) << path;
  }
}

TEST_F(SystemMemory, FilesSavedByAnEditorReadTheSame) {
  join("\r\n0::/app\r\n", "30 25 0:26 / /sys/fs/cgroup rw - cgroup2 cgroup2 rw\r\n");
  v2_group("sys/fs/cgroup/app", " 536870912 \r", 100 * mib);
  write("sys/fs/cgroup/app/memory.high", "max");
  EXPECT_EQ(read(), (memory_reading{512 * mib, 412 * mib, cgroup_v2}));
}

TEST_F(SystemMemory, AMissingOrGarbledFileNeverLooksLikeAShortage) {
  for (const std::string file :
       {"proc/meminfo", "proc/self/cgroup", "proc/self/mountinfo", "sys/fs/cgroup/app/memory.max",
        "sys/fs/cgroup/app/memory.high", "sys/fs/cgroup/app/memory.current",
        "sys/fs/cgroup/app/memory.stat"}) {
    for (const std::string damage :
         {"missing", "a directory", "", "\n", "-1", "12 monkeys", "0x10", "99999999999999999999999",
          "MemTotal: 0 kB\nMemAvailable: 6", "inactive_file", "\xff\xfe\1"}) {
      std::filesystem::remove_all(root);
      write("proc/meminfo", "MemTotal: 67108864 kB\nMemAvailable: 62914560 kB\n");
      in_a_v2_group();
      std::filesystem::remove(root / file);
      if (damage != "missing") write(damage == "a directory" ? file + "/child" : file, damage);

      const memory_reading seen = system_memory(root.string())().value_or(memory_reading{});
      SCOPED_TRACE(::testing::Message() << file << ": " << damage);
      EXPECT_GE(seen.available, 412 * mib);
      EXPECT_TRUE(seen.partial || damage == "missing");
      const bool limit_is_lost = file.starts_with("proc/self") || file.ends_with("max");
      EXPECT_EQ(seen.total, limit_is_lost ? bare_host.total : 512 * mib);
    }
  }
}

TEST_F(SystemMemory, APathThatNoKernelWouldWriteIsNotFollowed) {
  in_a_v2_group();
  std::string deep = "0::";
  for (int level = 0; level < 100'000; ++level) deep += "/a";
  write("proc/self/cgroup", deep);
  EXPECT_TRUE(read().value_or(memory_reading{}).partial);
}

TEST_F(SystemMemory, WithNothingToReadThereIsNoReading) {
  std::filesystem::remove_all(root);
  EXPECT_EQ(read(), std::nullopt);
}

TEST(SystemMemoryHere, AgreesWithTheKernelOnTheHostsSize) {
  const memory_reading seen = system_memory()().value_or(memory_reading{});
  EXPECT_GT(seen.available, 0U);
  EXPECT_LE(seen.available, seen.total);
  EXPECT_LE(seen.total, static_cast<std::uint64_t>(sysconf(_SC_PHYS_PAGES) * getpagesize()));
}

}  // namespace
}  // namespace test
}  // namespace arcline
