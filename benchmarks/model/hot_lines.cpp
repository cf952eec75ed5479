#include "model/hot_lines.hpp"

#include <algorithm>
#include <cstddef>
#include <functional>
#include <map>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

namespace arcline::model {
namespace {

struct moved_line {
  std::uintptr_t address;
  const line::traffic* traffic;
};

/// Hottest first.
std::vector<moved_line> those_that_moved(const std::unordered_map<std::uintptr_t, line>& lines) {
  std::vector<moved_line> moved;
  for (const auto& [address, each] : lines) {
    const line::traffic* const traffic = each.counted();
    if (traffic != nullptr && traffic->transfers != 0) moved.push_back({address, traffic});
  }
  std::ranges::sort(moved, std::less<>{}, [](const moved_line& each) {
    return std::pair(~each.traffic->transfers, each.address);
  });
  return moved;
}

/// The longest waiting first.
std::vector<line_user> users_of(const line::traffic& traffic, namer& names) {
  std::map<std::tuple<std::string, std::size_t, bool>, line_user> merged;
  for (const auto& [waiter, transfers] : traffic.waiters) {
    const std::string& function = names.code(waiter.code);
    line_user& user = merged[{function, waiter.offset, waiter.writes}];
    user = {function, waiter.offset, std::max(user.last_byte, waiter.offset + waiter.size - 1),
            waiter.writes, user.transfers + transfers};
  }
  std::multimap<std::uint64_t, line_user, std::greater<>> ranked;
  for (auto& [key, user] : merged) ranked.emplace(user.transfers, user);
  std::vector<line_user> users;
  users.reserve(ranked.size());
  for (auto& [transfers, user] : ranked) users.push_back(std::move(user));
  return users;
}

}  // namespace

void add_hot_lines(const std::unordered_map<std::uintptr_t, line>& lines, const heap& memory,
                   namer& names, prediction& result) {
  std::map<std::pair<std::string, std::string>, hot_lines> groups;
  for (const auto& [address, traffic] : those_that_moved(lines)) {
    std::vector<line_user> users = users_of(*traffic, names);
    const namer::place place = names.data(address + users.front().first_byte, memory);
    hot_lines& group = groups[{place.object, users.front().function}];
    if (group.lines == 0) {
      group = {.object = place.object, .offset = place.offset, .users = std::move(users)};
    }
    ++group.lines;
    group.transfers += traffic->transfers;
    group.false_transfers += traffic->transfers - traffic->true_transfers;
  }
  for (auto& [key, group] : groups) {
    result.transfers += group.transfers;
    result.false_transfers += group.false_transfers;
    result.hottest.push_back(std::move(group));
  }
  std::ranges::sort(result.hottest, std::less<>{}, [](const hot_lines& each) {
    return std::tuple(~each.transfers, each.object, each.users.front().function);
  });
}

}  // namespace arcline::model
