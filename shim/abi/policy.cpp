#include "shim/abi/policy.h"

#include <algorithm>

namespace readshim::abi {
namespace {

using Error = std::optional<PolicyError>;
using Words = std::span<const std::string_view>;
using namespace std::string_view_literals;

constexpr size_t kNone = std::string_view::npos;

Error parse_value(const RuleOption& option, std::string_view text, Rule& rule) {
  static constexpr std::array kOff{"off"sv};
  std::optional<uint64_t> value = parse_size(text);
  if (option.syntax == RuleOption::word) {
    const auto index = find_word(text, option.words);
    value = index ? std::optional(option.least + *index) : std::nullopt;
  } else if (option.syntax == RuleOption::count) {
    if (text.find_first_not_of("0123456789") != kNone) value.reset();
  } else if (option.syntax == RuleOption::size) {
    if (!value) return PolicyError{"expected a size such as 0 or 64K, not", text};
  } else if (find_word(text, kOff)) {
    value = 0;
  } else if (value < 4096U) {
    return PolicyError{
        value ? "expected 'off' or at least 4K, not" : "expected 'off' or a size such as 128K, not", text};
  }
  if (!value || *value < option.least || *value > option.most)
    return PolicyError{option.complaint, text, option.words};
  option.field.set(rule, *value);
  return std::nullopt;
}

Error parse_option(std::string_view text, Rule& rule) {
  const size_t equals = text.find('=');
  const Words known = traits_of(rule.strategy).options();
  const auto index = find_word(before(text, equals), known);
  if (!index) return PolicyError{"this strategy has no option", trim(before(text, equals)), known};
  const RuleOption& option = option_named(known[*index]);
  if (option.syntax != RuleOption::flag) {
    if (equals == kNone) return PolicyError{"'=' and a value must follow the option", option.name};
    return parse_value(option, trim(from(text, equals + 1)), rule);
  }
  if (equals != kNone) return PolicyError{"no value may follow the option", option.name};
  option.field.set(rule, 1);
  return std::nullopt;
}

// Trims space around a glob, but keeps a last space that is escaped.
Error parse_glob(std::string_view text, Rule& rule) {
  std::string_view glob = trim(text);
  if (glob.empty()) return PolicyError{"a glob must follow", "@"};
  const size_t backslashes = glob.size() - (glob.find_last_not_of('\\') + 1);
  if (backslashes % 2 == 1) {
    if (glob.end() == text.end()) return PolicyError{"nothing follows the backslash in", glob};
    glob = {glob.data(), glob.size() + 1};
  }
  rule.glob = glob;
  return std::nullopt;
}

Error parse_rule(std::string_view text, Rule& rule) {
  const size_t at = text.find('@');
  const std::string_view head = before(text, at);
  const size_t colon = head.find(':');
  const auto strategy = find_word(before(head, colon), kStrategyNames);
  if (!strategy) return PolicyError{"unknown strategy", trim(before(head, colon)), kStrategyNames};
  rule = {};
  rule.strategy = static_cast<StrategyId>(*strategy);
  std::string_view options = from(head, colon);
  while (!options.empty()) {
    options.remove_prefix(1);
    const size_t comma = options.find(',');
    if (auto error = parse_option(before(options, comma), rule)) return error;
    options = from(options, comma);
  }
  if (rule.chunk == 0 && rule.depth != Rule{}.depth)
    return PolicyError{"depth needs a chunk, such as chunk=1M, in", trim(head)};
  return at == kNone ? std::nullopt : parse_glob(from(text, at + 1), rule);
}

size_t end_of_rule(std::string_view text) {
  size_t end = 0;
  while (end < text.size() && text[end] != ';') end += text[end] == '\\' ? 2 : 1;
  return end;
}

}  // namespace

const Rule* Policy::match(std::string_view path, std::string_view alias) const {
  for (const Rule& rule : rules()) {
    if (rule.glob.empty() || glob_matches_file(rule.glob, path, alias)) return &rule;
  }
  return nullptr;
}

Error parse_policy(std::string_view text, Policy& policy) {
  policy.count = 0;
  while (!text.empty()) {
    const size_t end = end_of_rule(text);
    const std::string_view rule = before(text, end);
    text = from(text, end + 1);
    if (trim(rule).empty()) continue;
    if (policy.count == Policy::kMaxRules) return PolicyError{"more than 32 rules, from", trim(rule)};
    if (auto error = parse_rule(rule, policy.storage[policy.count])) return error;
    ++policy.count;
  }
  if (policy.count == 0) return PolicyError{"no strategy in", "", kStrategyNames};
  return std::nullopt;
}

}  // namespace readshim::abi
