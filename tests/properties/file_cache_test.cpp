#include <algorithm>
#include <cstddef>
#include <span>

#include <gtest/gtest.h>

#include "file_cache/rig.hpp"
#include "properties/sequences.hpp"

namespace arcline::test {
namespace {

/// A cached file with an L2, beside its bytes as they are and as they were at the last sync.
template <class Form>
class file_and_model {
 public:
  explicit file_and_model(write_mode writes)
      : rig_(model_.size(), {.capacity = room_for(64),
                             .l2_size = 13 * block,
                             .l2_write_rate = UINT64_MAX,
                             .writes = writes}) {
    rig_.file.sync();
  }

  void take(const step& next) {
    const std::size_t offset = next.second % 2 == 0 ? next.first : next.first / block * block;
    const std::size_t size =
        next.second % 4 == 1 ? block : next.second / (next.kind % 3 == 0 ? 4 : 64);
    const bool fills = next.kind / 16 % 4 != 0;
    switch (next.kind % 16) {
      case 0:
      case 1:
      case 2:
        return write(offset, patterned(size, next.kind), fills);
      case 3:
        model_.resize(offset);
        durable_.resize(offset);  // On the simulated disk, it needs no sync.
        return rig_.file.truncate(offset);
      case 4:
        durable_ = model_;
        return rig_.file.sync();
      case 5:
        return rig_.file.invalidate(offset, size);
      case 6:
        return rig_.files.flush();
      case 7:
        return rig_.files.set_capacity(room_for(next.first % 2 == 0 ? 64 : next.second % 12));
      case 8:
      case 9:
        rig_.files.feed_l2();
        return;
      case 10:
        return claim(std::ranges::equal(rig_.file.pin(offset).bytes(),
                                        expected(offset, block - (offset % block))));
      default:
        // Three in a row start the read-ahead.
        for (std::size_t at = offset; at < offset + (3 * size); at += size) {
          claim(std::ranges::equal(read_from(rig_.file, at, size, {.fill_cache = fills}),
                                   expected(at, size)));
        }
    }
  }

  void audit() {
    rig_.settle();
    claim(rig_.file.size() == model_.size());
    claim(is_sound(rig_.files));
  }

  void cut_power() {
    claim(read_from(rig_.file, 0, model_.size() + 1) == model_);
    rig_.disk.cut_power();
    bytes on_disk(durable_.size() + 1);
    on_disk.resize(vdev_queue<simulated_disk>(rig_.disk).read(0, on_disk).bytes);
    claim(on_disk == durable_);
  }

 private:
  void write(std::size_t offset, const bytes& data, bool fills) {
    rig_.file.write(offset, data, {.fill_cache = fills});
    if (data.empty()) return;
    model_.resize(std::max(model_.size(), offset + data.size()));
    std::ranges::copy(data, &model_[offset]);
  }

  [[nodiscard]] std::span<const std::byte> expected(std::size_t offset, std::size_t size) const {
    const auto rest = std::span(model_).subspan(std::min(offset, model_.size()));
    return rest.first(std::min(size, rest.size()));
  }

  bytes model_ = patterned(10 * block);
  bytes durable_ = model_;
  rig<Form> rig_;
};

ARCLINE_SUITE_FOR_BOTH_FILE_FORMS(FileProperties);

TYPED_TEST(FileProperties, ItAgreesWithAVectorAndAPowerCutLeavesWhatWasSynced) {
  for (const write_mode writes : {write_mode::through, write_mode::back}) {
    EXPECT_TRUE(holds_for_every_sequence([&](std::span<const step> steps) {
      file_and_model<TypeParam> both(writes);
      take_and_audit(both, steps);
      both.cut_power();
    }));
  }
}

}  // namespace
}  // namespace arcline::test
