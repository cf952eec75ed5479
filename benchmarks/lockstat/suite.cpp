// The two illumos reports, taken again with our own lockstat.

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <ostream>
#include <string>
#include <vector>

#include <arcline/lockstat.hpp>

#include "scenarios/queues.hpp"
#include "suites.hpp"
#include "support/figure_table.hpp"
#include "support/scenario_trial.hpp"

namespace arcline::bench {
namespace {

std::map<std::string, std::vector<lockstat::row>>& last_profiles() {
  static std::map<std::string, std::vector<lockstat::row>> profiles;
  return profiles;
}

class table_with_profiles : public figure_table {
 public:
  void print(std::ostream& out) const override {
    figure_table::print(out);
    for (const auto& [name, rows] : last_profiles()) {
      out << '\n' << name << ", last round: ";
      lockstat::report(out, {.max_rows = 4}, rows);
    }
  }
};

figures profile(const std::string& name, const step& work, std::size_t threads) {
  run_for(work, threads, std::chrono::milliseconds(50));
  lockstat::reset();
  const slice measured = run_for(work, threads, std::chrono::milliseconds(300));
  std::uint64_t contended = 0;
  for (const lockstat::row& each : last_profiles()[name] = lockstat::snapshot()) {
    contended += each.contended;
  }
  const auto operations = static_cast<double>(measured.done.operations);
  return {{"M ops/s", operations / measured.elapsed.count() / 1e6},
          {"contended in 1000 ops", 1'000 * static_cast<double>(contended) / operations}};
}

void add_profiles(const std::string& form, const std::function<step()>& prepare) {
  const auto work = std::make_shared<step>();
  for (const std::size_t threads : {2U, 32U}) {
    const std::string name = form + "/threads:" + std::to_string(threads);
    add_experiment(name, [=] {
      if (!*work) *work = prepare();
      return profile(name, *work, threads);
    });
  }
}

}  // namespace

void add_lockstat_suite() {
  add_profiles("illumos/single_lock", profiled_single_lock_job);
  add_profiles("illumos/32_sublists", profiled_multilist_job);
  using pool = submissions<policy<tailq, with_pool_statistics<profiled<std::mutex>>, single>, 15>;
  add_profiles("15_devices/pool_statistics", [] { return prepare_scenario<pool>(1); });
}

std::unique_ptr<table> make_lockstat_table() { return std::make_unique<table_with_profiles>(); }

}  // namespace arcline::bench
