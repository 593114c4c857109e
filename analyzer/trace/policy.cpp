#include "analyzer/trace/policy.h"

#include <algorithm>

#include "analyzer/base/error.h"
#include "analyzer/base/text.h"

namespace readshim {
namespace {

std::string size_text(uint64_t size) {
  std::string unit;
  for (const char larger : std::string_view("KMGT")) {
    if (size == 0 || size % 1024 != 0) break;
    size /= 1024;
    unit.assign(1, larger);
  }
  return std::to_string(size) + unit;
}

std::string rule_text(const abi::Rule& rule) {
  std::vector<std::string> options;
  if (rule.advice != abi::Advice::unset)
    options.push_back(fmt::format("advice={}", abi::kAdviceNames[static_cast<size_t>(rule.advice)]));
  if (rule.via_direct) options.emplace_back("via=direct");
  if (rule.populate) options.emplace_back("populate");
  if (rule.window != 0) options.push_back("window=" + size_text(rule.window));
  if (rule.chunk != 0) options.push_back("chunk=" + size_text(rule.chunk));
  if (rule.depth != abi::Rule{}.depth) options.push_back(fmt::format("depth={}", rule.depth));
  if (rule.nocache) options.emplace_back("nocache");
  if (rule.min_size != abi::Rule{}.min_size) options.push_back("min=" + size_text(rule.min_size));
  if (rule.kernel_offset) options.emplace_back("offset=kernel");
  for (const Assurance& assurance : kAssurances) {
    if (rule.*assurance.given) options.emplace_back(assurance.name);
  }
  return fmt::format("{}{}{}{}{}", abi::kStrategyNames[static_cast<size_t>(rule.strategy)],
                     options.empty() ? "" : ":", join(options, ","), rule.glob.empty() ? "" : "@", rule.glob);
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
    fail("bad policy '{}': {} '{}'; {}", shorten(printable(text), 200), error->problem,
         shorten(printable(error->word), 100),
         error->choices.empty() ? "see readshim run --help" : suggest(error->word, error->choices));
  }
  policy.rules_.assign(parsed.rules().begin(), parsed.rules().end());
  policy.is_as_written_ = true;
  return policy;
}

std::string Policy::text() const {
  std::vector<std::string> parts(rules_.size());
  std::ranges::transform(rules_, parts.begin(), rule_text);
  return join(parts, ";");
}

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
    return rule.strategy == abi::StrategyId::native && rule.advice == abi::Advice::unset;
  });
}

bool Policy::uses(abi::StrategyId strategy) const {
  return std::ranges::count(rules_, strategy, &abi::Rule::strategy) > 0;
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
    if (rule.strategy != abi::StrategyId::native) assurances.add_to(rule);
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
