#include <fmt/format.h>

#include "analyzer/base/text.h"
#include "analyzer/cli/commands.h"
#include "analyzer/trace/assurances.h"

namespace readshim {
namespace {

std::string usage_of(const abi::RuleOption& option) {
  if (option.syntax == abi::RuleOption::flag) return std::string(option.name);
  if (option.syntax == abi::RuleOption::word)
    return fmt::format("{}={}", option.name, join({option.words.begin(), option.words.end()}, "|"));
  return fmt::format("{}={}", option.name, option.syntax == abi::RuleOption::count ? "N" : "SIZE");
}

}  // namespace

std::string policy_help() {
  std::string text =
      "A policy is rules joined by ';'. A rule is STRATEGY[:OPTION,...][@GLOB], and the first that matches "
      "a\nfile serves it.\n\n";
  for (const abi::StrategyTraits& strategy : abi::kStrategies) {
    std::vector<std::string> options(strategy.options().begin(), strategy.options().end());
    std::erase_if(options, [](const std::string& name) {
      return std::ranges::count(kAssurances, name, &abi::RuleOption::name) > 0;
    });
    text += fmt::format("  {:<11}{:<33}{}\n", strategy.name, strategy.help, join(options, ", "));
  }
  text += "\n";
  for (const abi::RuleOption& option : abi::kOptions) {
    if (&option == kAssurances.data())
      text +=
          "\nWhere the shim cannot know that a rewrite is safe, it makes the real call until you give your "
          "word:\n";
    text += fmt::format("  {:<17}  {}\n", usage_of(option), option.help);
  }
  return text +
         "preread, buffered:chunk, NFS and container images need stable, and mmap on XFS needs no-races.\n";
}

std::vector<std::string> complete_policy(const std::string& start) {
  const std::string_view rule = abi::from(start, start.rfind(';') + 1);
  const std::string done = start.substr(0, start.find_last_of(";:,") + 1);
  const auto strategy = abi::find_word(abi::before(rule, rule.find(':')), abi::kStrategyNames);
  if (rule.find(':') == std::string::npos)
    return map_to(abi::kStrategyNames, [&](std::string_view name) { return done + std::string(name); });
  std::vector<std::string> policies;
  for (const std::string_view name :
       strategy ? abi::kStrategies[*strategy].options() : std::span<const std::string_view>()) {
    const abi::RuleOption& option = abi::option_named(name);
    for (const std::string_view word : option.words)
      policies.push_back(fmt::format("{}{}={}", done, name, word));
    if (option.words.empty())
      policies.push_back(
          fmt::format("{}{}{}", done, name, option.syntax == abi::RuleOption::flag ? "" : "="));
  }
  return policies;
}

}  // namespace readshim
