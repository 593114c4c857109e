// One rule of a policy, and its options as data: an option is a field of Rule and a row of kOptions.
#pragma once

#include <type_traits>

#include "shim/abi/strategies.h"

namespace readshim::abi {

enum class Advice : uint8_t { normal, random, sequential, willneed, hugepage, unset };
inline constexpr std::array<std::string_view, 5> kAdviceNames{"normal", "random", "sequential", "willneed",
                                                              "hugepage"};

inline constexpr uint32_t kLargestDepth = 256;

struct Rule {
  StrategyId strategy = StrategyId::native;
  Advice advice = Advice::unset;
  bool populate = false;
  bool nocache = false;
  bool kernel_offset = false;
  bool via_direct = false;
  bool no_prefetch = false;
  // The user's word for what the shim cannot check.
  bool stable = false;
  bool no_races = false;
  bool libc_only = false;
  uint64_t window = 0;  // 0 is off
  uint64_t chunk = 0;   // 0 is off
  uint32_t depth = 4;   // reads in flight, under direct with a chunk
  uint64_t min_size = uint64_t{64} << 10;
  std::string_view glob;  // points into the parsed text; empty matches every file

  bool excludes_races() const { return stable || no_races; }
};

// Reaches a field of any type as a number.
struct RuleField {
  uint64_t (*get)(const Rule& rule);
  void (*set)(Rule& rule, uint64_t value);
};
template <auto kMember>
inline constexpr RuleField kField{[](const Rule& rule) { return static_cast<uint64_t>(rule.*kMember); },
                                  [](Rule& rule, uint64_t value) {
                                    rule.*kMember =
                                        static_cast<std::remove_reference_t<decltype(rule.*kMember)>>(value);
                                  }};

struct RuleOption {
  enum Syntax : uint8_t {
    flag,   // the name alone
    word,   // one of `words`, which stand for the numbers from `least` on
    count,  // from `least` to `most`
    size,   // up to `most`, with a suffix such as K
    piece,  // a size of 4K or more, or "off" for 0
  };
  std::string_view name;
  Syntax syntax;
  RuleField field;
  const char* help;
  std::span<const std::string_view> words = {};
  uint64_t least = 0;
  uint64_t most = UINT64_MAX;
  const char* complaint = "";            // for a value outside those; the value follows it
  const char* lasting_effect = nullptr;  // as for a strategy

  bool is_set_in(const Rule& rule) const { return field.get(rule) != field.get(Rule{}); }
};

inline constexpr std::array<std::string_view, 2> kViaNames{"read", "direct"};
inline constexpr std::array<std::string_view, 1> kOffsetNames{"kernel"};

// In the order in which they are printed.
// clang-format off
inline constexpr auto kOptions = std::to_array<RuleOption>({
    {.name = "advice", .syntax = RuleOption::word, .field = kField<&Rule::advice>,
     .help = "the hint that the kernel gets", .words = kAdviceNames, .complaint = "unknown advice",
     .lasting_effect = "advice stays with a file and its mappings"},
    {.name = "via", .syntax = RuleOption::word, .field = kField<&Rule::via_direct>,
     .help = "how the copy is filled", .words = kViaNames, .complaint = "unknown way to read"},
    {"populate", RuleOption::flag, kField<&Rule::populate>, "map all pages at once"},
    {"window", RuleOption::piece, kField<&Rule::window>, "map a file in pieces of this size"},
    {.name = "chunk", .syntax = RuleOption::piece, .field = kField<&Rule::chunk>,
     .help = "read ahead in pieces of this size", .most = 1 << 30, .complaint = "a chunk is at most 1G, not"},
    {.name = "depth", .syntax = RuleOption::count, .field = kField<&Rule::depth>,
     .help = "keep this many chunks in flight", .least = 1, .most = kLargestDepth,
     .complaint = "a depth is a number from 1 to 256, not"},
    {.name = "nocache", .syntax = RuleOption::flag, .field = kField<&Rule::nocache>,
     .help = "drop what was read from the cache", .lasting_effect = "nocache takes pages out of the cache"},
    {"min", RuleOption::size, kField<&Rule::min_size>, "leave smaller files alone"},
    {.name = "offset", .syntax = RuleOption::word, .field = kField<&Rule::kernel_offset>,
     .help = "keep the file position in the kernel", .words = kOffsetNames, .least = 1,
     .complaint = "unknown offset"},
    {"no-prefetch", RuleOption::flag, kField<&Rule::no_prefetch>, "drop the program's own prefetching"},
    // The assurances come last; see analyzer/trace/assurances.h.
    {"stable", RuleOption::flag, kField<&Rule::stable>, "nobody changes the program's files while they are open"},
    {"no-races", RuleOption::flag, kField<&Rule::no_races>, "nobody writes or truncates a range while it is being read"},
    {"libc-only", RuleOption::flag, kField<&Rule::libc_only>, "the program reaches its files only through libc"},
});
// clang-format on

// What the rule leaves behind once another has taken its place, or null.
inline const char* lasting_effect_of(const Rule& rule) {
  for (const RuleOption& option : kOptions) {
    if (option.lasting_effect != nullptr && option.is_set_in(rule)) return option.lasting_effect;
  }
  return traits_of(rule.strategy).lasting_effect;
}

// `no-prefetch` must know the program's mappings, which a process on standby does not follow.
inline bool suits_standby(const Rule& rule) {
  return lasting_effect_of(rule) == nullptr && !rule.no_prefetch;
}

// The name must be in kOptions; a test checks that for each strategy's.
constexpr const RuleOption& option_named(std::string_view name) {
  return *std::ranges::find(kOptions, name, &RuleOption::name);
}

}  // namespace readshim::abi
