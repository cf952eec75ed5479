// Compiled once for each part of the matrix, with its forms in ARCLINE_FORMS.

#include <array>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <string>
#include <utility>
#include <vector>

#include <arcline/block_arena.hpp>
#include <arcline/buffer_pool.hpp>
#include <arcline/cache.hpp>
#include <arcline/multilist.hpp>
#include <arcline/vdev_queue.hpp>

#include "matrix/subject.hpp"
#include "support/audit.hpp"
#include "support/forms.hpp"
#include "support/mode.hpp"
#include "support/user_policies.hpp"
#include "vdev_queue/manual_device.hpp"

namespace arcline::test {
namespace {

template <complete_policy Policy, class Replacement>
class cache_adapter final : public any_cache {
  using cache_type = cache<int, record, Policy, Replacement>;

 public:
  explicit cache_adapter(cache_options<int, record> options)
      : cache_(in_this_mode(std::move(options))) {}

  any_handle get(int key) override { return share(cache_.get(key)); }
  any_handle peek(int key) override { return share(cache_.peek(key)); }
  any_handle put(record value) override { return share(cache_.put(value.key, value)); }
  any_handle get_or_load(int key, const std::function<record(int)>& loader) override {
    return share(cache_.get_or_load(key, loader));
  }
  bool erase(int key) override { return cache_.erase(key); }
  std::size_t erase_if(const std::function<bool(int)>& doomed) override {
    return cache_.erase_if(doomed);
  }
  void clear() override { cache_.clear(); }
  void flush() override { cache_.flush(); }
  void reclaim() override { cache_.reclaim(); }
  void set_capacity(std::size_t capacity) override { cache_.set_capacity(capacity); }
  std::size_t size() override { return cache_.size(); }
  cache_stats stats() override { return cache_.stats(); }
  ::testing::AssertionResult audit() override { return is_consistent(cache_); }

 private:
  static any_handle share(typename cache_type::handle handle) {
    if (!handle) return nullptr;
    const record* const value = &*handle;
    return {std::make_shared<typename cache_type::handle>(std::move(handle)), value};
  }

  cache_type cache_;
};

template <complete_policy Policy>
class multilist_adapter final : public any_multilist {
 public:
  explicit multilist_adapter(std::size_t elements) : elements_(elements), list_(5) {}

  void insert(std::size_t element) override { list_.insert(elements_[element]); }
  bool remove(std::size_t element) override { return list_.remove(elements_[element]); }
  bool requeue_an_old_one() override {
    hook* const taken = list_.take_old();
    if (taken != nullptr) list_.insert(*taken);
    return taken != nullptr;
  }
  std::vector<std::size_t> contents() override {
    std::vector<std::size_t> numbers;
    for (std::size_t index = 0; index < list_.sublist_count(); ++index) {
      for (const hook& each : list_.lock(index)) {
        numbers.push_back(static_cast<std::size_t>(&each - elements_.data()));
      }
    }
    return numbers;
  }

 private:
  using hook = multilist_hook<typename Policy::list>;

  std::vector<hook> elements_;
  multilist<hook, Policy> list_;
};

template <complete_policy Policy>
class memory_adapter final : public any_memory {
 public:
  explicit memory_adapter(const pool_options& options)
      : pool_(options), arena_({.block_size = options.buffer_size, .sublists = options.sublists}) {}

  any_block acquire() override { return share(pool_.acquire()); }
  std::size_t buffers_in_use() override { return pool_.stats().in_use; }
  any_block allocate() override { return share(arena_.allocate()); }
  void trim() override { arena_.trim(); }
  std::size_t resident_bytes() override { return arena_.stats().resident_bytes; }

 private:
  template <std::movable Handle>
  static any_block share(Handle handle) {
    std::byte* const first = handle.data();
    return {std::make_shared<Handle>(std::move(handle)), first};
  }

  buffer_pool<Policy> pool_;
  block_arena<Policy> arena_;
};

template <complete_policy Policy>
class queue_adapter final : public any_queue {
 public:
  void submit(io_class kind, std::uint64_t offset, std::function<void(io_result)> done) override {
    if (detail::direction_of(kind) == io_direction::read) {
      queue_.submit_read(offset, byte_, kind, std::move(done));
    } else {
      queue_.submit_write(offset, byte_, kind, std::move(done));
    }
  }
  std::error_code sync() override { return queue_.sync(); }

 private:
  std::array<std::byte, 1> byte_{};
  manual_device disk_{true};
  vdev_queue<manual_device, Policy> queue_{disk_, {.max_queued_requests = 16, .sublists = 3}};
};

template <complete_policy Policy, class Replacement>
void add_subject() {
  subjects().push_back(
      {Policy::name() + '/' + std::string(Replacement::name),
       [](cache_options<int, record> options) -> std::unique_ptr<any_cache> {
         return std::make_unique<cache_adapter<Policy, Replacement>>(std::move(options));
       },
       [](std::size_t elements) -> std::unique_ptr<any_multilist> {
         return std::make_unique<multilist_adapter<Policy>>(elements);
       },
       [](const pool_options& options) -> std::unique_ptr<any_memory> {
         return std::make_unique<memory_adapter<Policy>>(options);
       },
       []() -> std::unique_ptr<any_queue> { return std::make_unique<queue_adapter<Policy>>(); }});
}

template <class... Forms>
bool add_subjects() noexcept {
  (add_subject<typename Forms::policy_type, typename Forms::replacement>(), ...);
  return true;
}

[[maybe_unused]] const bool added = add_subjects<ARCLINE_FORMS>();

}  // namespace
}  // namespace arcline::test
