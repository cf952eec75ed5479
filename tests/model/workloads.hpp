#pragma once

#include <cstddef>
#include <vector>

#include "model/model.hpp"

namespace arcline::test::modelled {

model::operation packed_counters(std::size_t cpus);
model::operation padded_counters(std::size_t cpus);
model::operation one_counter(std::size_t cpus);
model::operation copied_halves(std::size_t cpus);
model::operation packed_sublists(std::size_t cpus);
model::operation padded_sublists(std::size_t cpus);
model::operation hashed_pool(std::size_t cpus);
model::operation default_pool(std::size_t cpus);

// These throw `std::logic_error` if the model's stand-ins break a promise of the real ones.
std::vector<model::set_up> exclusive_locks();
model::operation strict_turns(std::size_t cpus);
model::operation own_identities(std::size_t cpus);

model::operation millisecond_waits(std::size_t cpus);
model::operation sleeps_for_ever(std::size_t cpus);
model::operation spins_for_ever(std::size_t cpus);
model::operation starts_a_thread(std::size_t cpus);
model::operation shares_a_thread_local(std::size_t cpus);
model::operation takes_a_posix_spinlock(std::size_t cpus);
model::operation throws_on_cpu_1(std::size_t cpus);

}  // namespace arcline::test::modelled
