#include <string>
#include <type_traits>
#include <vector>

#include "model/model.hpp"
#include "scenarios/compared.hpp"

std::vector<arcline::model::named_workload> arcline::model::workloads() {
  std::vector<named_workload> all;
  bench::visit_compared_forms([&]<workload Workload>(const std::string& name, const char* form,
                                                     std::type_identity<Workload> /*type*/) {
    all.push_back({name + '/' + form, set_up_of<Workload>, bench::warm_up_of<Workload>,
                   bench::weight_of<Workload>});
  });
  return all;
}
