#include "shim/abi/policy.h"

#include <algorithm>

namespace readshim::abi {
namespace {

using Error = std::optional<PolicyError>;
using Words = std::span<const std::string_view>;
using namespace std::string_view_literals;

constexpr size_t kNone = std::string_view::npos;

Words options_of(StrategyId strategy) {
  const auto& options = kStrategyOptions[static_cast<size_t>(strategy)];
  return {options.begin(), std::ranges::find(options, ""sv)};
}

Error parse_piece_size(std::string_view value, uint64_t largest, uint64_t& size) {
  static constexpr std::array kOff{"off"sv};
  const auto parsed = find_word(value, kOff) ? std::optional<uint64_t>(0) : parse_size(value);
  if (!parsed) return PolicyError{"expected 'off' or a size such as 128K, not", value};
  if (*parsed < 4096 && !find_word(value, kOff))
    return PolicyError{"expected 'off' or at least 4K, not", value};
  if (*parsed > largest) return PolicyError{"a chunk is at most 1G, not", value};
  size = *parsed;
  return std::nullopt;
}

Error parse_depth(std::string_view value, uint32_t& depth) {
  const auto parsed = value.find_first_not_of("0123456789") == kNone ? parse_size(value) : std::nullopt;
  if (!parsed || *parsed == 0 || *parsed > kLargestDepth)
    return PolicyError{"a depth is a number from 1 to 256, not", value};
  depth = static_cast<uint32_t>(*parsed);
  return std::nullopt;
}

Error parse_value(std::string_view name, std::string_view value, Rule& rule) {
  if (name == "window") return parse_piece_size(value, UINT64_MAX, rule.window);
  if (name == "chunk") return parse_piece_size(value, uint64_t{1} << 30, rule.chunk);
  if (name == "depth") return parse_depth(value, rule.depth);
  if (name == "advice") {
    const auto advice = find_word(value, kAdviceNames);
    if (!advice) return PolicyError{"unknown advice", value, kAdviceNames};
    rule.advice = static_cast<Advice>(*advice);
  } else if (name == "via") {
    static constexpr std::array kWays{"read"sv, "direct"sv};
    const auto way = find_word(value, kWays);
    if (!way) return PolicyError{"unknown way to read", value, kWays};
    rule.via_direct = *way == 1;
  } else if (name == "offset") {
    static constexpr std::array kOffsets{"kernel"sv};
    if (!find_word(value, kOffsets)) return PolicyError{"unknown offset", value, kOffsets};
    rule.kernel_offset = true;
  } else {
    const auto size = parse_size(value);
    if (!size) return PolicyError{"expected a size such as 0 or 64K, not", value};
    rule.min_size = *size;
  }
  return std::nullopt;
}

// Null for an option that takes a value.
bool* flag_named(std::string_view name, Rule& rule) {
  if (name == "populate") return &rule.populate;
  if (name == "nocache") return &rule.nocache;
  if (name == "no-races") return &rule.no_races;
  if (name == "libc-only") return &rule.libc_only;
  return name == "stable" ? &rule.stable : nullptr;
}

Error parse_option(std::string_view text, Rule& rule) {
  const size_t equals = text.find('=');
  const Words known = options_of(rule.strategy);
  const auto index = find_word(before(text, equals), known);
  if (!index) return PolicyError{"this strategy has no option", trim(before(text, equals)), known};
  const std::string_view name = known[*index];
  if (bool* flag = flag_named(name, rule)) {
    if (equals != kNone) return PolicyError{"no value may follow the option", name};
    *flag = true;
    return std::nullopt;
  }
  if (equals == kNone) return PolicyError{"'=' and a value must follow the option", name};
  return parse_value(name, trim(from(text, equals + 1)), rule);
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
