#include "analyzer/tune/target.h"

#include <algorithm>
#include <map>

#include "analyzer/base/text.h"

namespace readshim {

Policy policy_of(const std::vector<Target>& targets, const Choice& choice) {
  std::map<std::string, std::string> by_glob;
  for (size_t i = 0; i < targets.size(); ++i) {
    const std::optional<Policy>& rule = choice[i];
    if (!rule) continue;
    by_glob[targets[i].glob] = rule->text();
    for (const std::string& glob : targets[i].neighbours) by_glob.try_emplace(glob, "native");
  }
  std::multimap<std::pair<bool, int64_t>, std::string> in_order;
  for (const auto& [glob, rule] : by_glob) {
    // A glob of a base name is used only where it matches no other group's files.
    const bool has_folder = glob.find('/') != std::string::npos;
    const int64_t letters = std::ssize(glob) - std::ranges::count(glob, '*');
    in_order.emplace(std::pair(has_folder, -letters), join({rule, glob}, "@"));
  }
  const auto rules = map_to(in_order, [](const auto& entry) { return entry.second; });
  return rules.empty() ? Policy() : Policy::parse(join(rules, ";"));
}

bool is_shorter(const Policy& a, const Policy& b) {
  return std::pair(a.rules().size(), a.text().size()) < std::pair(b.rules().size(), b.text().size());
}

}  // namespace readshim
