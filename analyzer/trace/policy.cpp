#include "analyzer/trace/policy.h"

#include <algorithm>

#include "analyzer/base/error.h"
#include "analyzer/base/text.h"
#include "analyzer/base/units.h"

namespace readshim {
namespace {

std::string option_text(const abi::RuleOption& option, uint64_t value) {
  if (option.syntax == abi::RuleOption::flag) return std::string(option.name);
  if (option.syntax == abi::RuleOption::word)
    return fmt::format("{}={}", option.name, option.words[value - option.least]);
  return fmt::format(
      "{}={}", option.name,
      option.syntax == abi::RuleOption::count ? std::to_string(value) : units::size_word(value));
}

std::string rule_text(const abi::Rule& rule) {
  std::vector<std::string> options;
  for (const abi::RuleOption& option : abi::kOptions) {
    if (option.is_set_in(rule)) options.push_back(option_text(option, option.field.get(rule)));
  }
  return fmt::format("{}{}{}{}{}", abi::traits_of(rule.strategy).name, options.empty() ? "" : ":",
                     join(options, ","), rule.glob.empty() ? "" : "@", rule.glob);
}

}  // namespace

bool FileNames::match(std::string_view glob) const {
  const auto matches = [&](const std::string& name) { return abi::glob_matches(glob, name); };
  return matches(path) || std::ranges::any_of(other_names, matches);
}

Policy Policy::parse(std::string_view text) {
  Policy policy;
  policy.source_ = std::make_shared<const std::string>(text);
  abi::Policy parsed;
  if (const auto error = abi::parse_policy(*policy.source_, parsed)) {
    if (text == "prefetch" || text == "no-prefetch")
      fail("'{}' is no policy; use {}", text,
           text == "prefetch" ? "compare --prefetch" : "--io native:no-prefetch");
    fail("bad policy '{}': {} '{}'; {}", excerpt(text), error->problem, excerpt(error->word, 100),
         error->choices.empty() ? "see readshim run --help" : suggest(error->word, error->choices));
  }
  policy.rules_.assign(parsed.rules().begin(), parsed.rules().end());
  policy.is_as_written_ = true;
  return policy;
}

std::string Policy::text() const { return join(map_to(rules_, rule_text), ";"); }

const abi::Rule* Policy::match(const FileNames& names) const {
  const auto found = std::ranges::find_if(
      rules_, [&](const abi::Rule& rule) { return rule.glob.empty() || names.match(rule.glob); });
  return found == rules_.end() ? nullptr : &*found;
}

Assurances Policy::assurances() const {
  Assurances given;
  for (const abi::Rule& rule : rules_) given |= Assurances::of(rule);
  return given;
}

bool Policy::is_control() const {
  return std::ranges::all_of(rules_, [](const abi::Rule& rule) {
    return !abi::rewrites(rule.strategy) && rule.advice == abi::Advice::unset && !rule.no_prefetch;
  });
}

bool Policy::reads_from(abi::Source source) const {
  return std::ranges::any_of(rules_,
                             [&](const abi::Rule& rule) { return abi::reads_from(rule.strategy, source); });
}

Policy Policy::changed(const std::function<void(abi::Rule&)>& change) const {
  Policy policy = *this;
  std::ranges::for_each(policy.rules_, change);
  policy.is_as_written_ = false;
  return policy;
}

Policy Policy::with(Assurances assurances) const {
  if (!assurances) return *this;
  return changed([&](abi::Rule& rule) {
    if (abi::rewrites(rule.strategy)) assurances.add_to(rule);
  });
}

Policy Policy::anchored_at(std::string_view folder) const {
  const std::string written = spelling();
  abi::Policy parsed;
  abi::parse_policy(written, parsed);
  std::string anchored;
  abi::anchor_policy(written, parsed, folder, [&](char c) { anchored += c; });
  return parse(anchored);
}

}  // namespace readshim
