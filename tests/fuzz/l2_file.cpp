// Whatever an L2 file holds, a store either refuses it untouched or opens, serves only what was
// stored under each key, and works.
//
// The input is a list of edits to a real file. An edit may put the checksum of its header,
// descriptor or entry right again, or nothing would get past those.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <arcline/l2_store/store.hpp>

#include "fuzz/fuzzer.hpp"

namespace arcline::test {
namespace {

namespace format = detail::l2_format;
using store = detail::l2_store<simulated_disk, default_policy>;
using image = std::vector<std::byte>;

constexpr std::size_t file_size = 64 << 10;
constexpr int keys = 40;

detail::l2_options options() {
  detail::l2_options chosen;
  chosen.size = file_size;
  chosen.write_rate = UINT64_MAX;
  chosen.is_persistent = true;
  chosen.usual_record_size = 4096;
  chosen.index_limit = 1 << 20;
  return chosen;
}

std::string value_for(const std::string& key) { return key + std::string(500, '.'); }

void append(store& l2, const std::string& key) {
  store::writer(l2)->append(l2.key_of(detail::text_as_bytes(key)),
                            detail::text_as_bytes(value_for(key)));
}

bool serves(store& l2, const std::string& key) {
  return l2.read(l2.key_of(detail::text_as_bytes(key)), [&](std::span<const std::byte> value) {
    insist(detail::bytes_as_text(value) == value_for(key));
    return true;
  });
}

image contents_of(simulated_disk& disk) {
  image all(file_size);
  all.resize(vdev_queue<simulated_disk>(disk).read(0, all).bytes);
  return all;
}

const image& original() {
  static const image made = [] {
    simulated_disk disk;
    {
      store l2(options(), &disk);
      for (int key = 0; key < keys; ++key) append(l2, std::to_string(key));
    }
    return contents_of(disk);
  }();
  return made;
}

template <format::ends_in_checksum Struct>
void edit(image& file, std::uint64_t offset, std::uint32_t salt,
          std::span<const std::uint8_t, 4> how) {
  const auto own = std::span(file).subspan(offset, sizeof(Struct));
  own[how[2] % own.size()] = std::byte{how[3]};
  if (how[0] / 8 % 4 == 0) return;
  detail::copy_bytes(detail::bytes_of(format::with_checksum(detail::from_bytes<Struct>(own), salt)),
                     own.data());
}

image edited(std::string_view input) {
  image file = original();
  const auto header = detail::from_bytes<format::header>(file);
  const format::layout layout{header.segment_size, header.segments, header.page};
  std::size_t size = file_size;
  for (; input.size() >= 4; input.remove_prefix(4)) {
    const std::span<const std::uint8_t, 4> how(reinterpret_cast<const std::uint8_t*>(input.data()),
                                               4);
    const std::uint32_t segment = how[1] % layout.segments;
    const std::uint64_t descriptor = format::descriptor_offset(segment);
    const std::size_t anywhere = (std::size_t{256} * how[1]) + how[2];
    switch (how[0] % 8) {
      case 0:
        edit<format::header>(file, 0, 0, how);
        break;
      case 1:
      case 2:
        edit<format::descriptor>(file, descriptor,
                                 static_cast<std::uint32_t>(header.seed) + segment, how);
        break;
      case 3:
        size = anywhere;
        break;
      case 4:
        file[anywhere] = std::byte{how[3]};
        break;
      default:
        edit<format::entry>(
            file, layout.entry_offset(segment, how[1] / 16U),
            detail::from_bytes<format::descriptor>(std::span(file).subspan(descriptor)).salt, how);
    }
  }
  file.resize(size);
  return file;
}

}  // namespace

void fuzz(std::string_view input) {
  const image file = edited(input);
  simulated_disk disk;
  vdev_queue<simulated_disk>(disk).write(0, file);
  std::optional<store> l2;
  const bool is_taken = detail::succeeds([&] { l2.emplace(options(), &disk); });
  const std::uint32_t version = format::version_in(file).value_or(0);
  insist(is_taken == (file.empty() || version == 1 || version == 2));
  insist(l2 || contents_of(disk) == file);
  if (!l2) return;

  for (int key = 0; key < keys; key += 2) serves(*l2, std::to_string(key));
  for (int key = keys; key < 2 * keys; ++key) {
    append(*l2, std::to_string(key));
    insist(serves(*l2, std::to_string(key)));
  }
  insist(!l2->is_dropped());
}

}  // namespace arcline::test
