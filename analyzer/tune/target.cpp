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

Effort effort_of(const Policy& policy) { return effort_of(std::ranges::max(map_to(policy.rules(), fix_of))); }

bool takes_all_files(const Policy& policy) {
  return std::ranges::any_of(policy.rules(), [](const abi::Rule& rule) { return rule.glob.empty(); });
}

bool is_simpler(const Policy& a, const Policy& b) {
  const auto size_of = [](const Policy& policy) {
    return std::tuple(takes_all_files(policy), effort_of(policy), policy.rules().size(),
                      policy.text().size());
  };
  return size_of(a) < size_of(b);
}

bool may_stand_in(const Policy& simpler, const Showing& best, double ratio, bool is_measurably_worse) {
  const bool is_much_simpler = takes_all_files(best.policy) || effort_of(simpler) < effort_of(best.policy);
  const auto saved = [](double speedup) { return 1 - 1 / speedup; };
  return !is_measurably_worse &&
         (ratio >= 0.97 ||
          (is_much_simpler && (ratio >= 0.9 || saved(best.speedup * ratio) >= 0.9 * saved(best.speedup))));
}

}  // namespace readshim
