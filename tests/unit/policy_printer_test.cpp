#include <gtest/gtest.h>

#include <random>
#include <tuple>

#include "analyzer/base/error.h"
#include "analyzer/trace/policy.h"

namespace readshim {
namespace {

auto fields(const abi::Rule& rule) {
  return std::tuple(rule.strategy, rule.advice, rule.populate, rule.nocache, rule.kernel_offset, rule.stable,
                    rule.window, rule.chunk, rule.depth, rule.min_size, rule.glob, rule.via_direct);
}

std::string random_rule(std::mt19937& random) {
  const auto one_of = [&](std::initializer_list<const char*> words) {
    return std::string(words.begin()[random() % words.size()]);
  };
  std::string rule = one_of({"native", "mmap", " MMAP ", "direct", "buffered", "preread"});
  for (size_t i = 0, options = random() % 3; i < options; ++i) {
    rule += i == 0 ? ":" : ",";
    const std::string option =
        one_of({"advice=random", "advice=normal", "populate", "nocache", "stable", "offset=kernel",
                "via=direct", "via=read", "window=", "chunk=", "chunk=1M,depth=9", "min="});
    rule +=
        option.ends_with('=') ? option + one_of({"0", "off", "4097", "64K", "1024k", "1G", "2048T"}) : option;
  }
  for (size_t i = 0, pieces = random() % 4; i < pieces; ++i)
    rule += (i == 0 ? "@" : "") + one_of({"a", "*", "/", "@", ":", ",", " ", "\\ ", "\\;", "\\\\"});
  return rule;
}

TEST(PolicyPrinter, EveryOptionOfEveryStrategyParsesIntoItsOwnField) {
  for (const abi::StrategyTraits& strategy : abi::kStrategies) {
    for (const std::string_view name : strategy.options()) {
      ASSERT_EQ(std::ranges::count(abi::kOptions, name, &abi::RuleOption::name), 1) << name;
      const abi::RuleOption& option = abi::option_named(name);
      const std::string value = option.syntax == abi::RuleOption::flag ? ""
                                : !option.words.empty() ? "=" + std::string(option.words.back())
                                : option.syntax == abi::RuleOption::count ? "=7"
                                                                          : "=8K";
      // A depth needs a chunk.
      const std::string text =
          fmt::format("{}:{}{}{}", strategy.name, name == "depth" ? "chunk=1M," : "", name, value);
      EXPECT_EQ(Policy::parse(text).text(), text);
    }
  }
}

TEST(PolicyPrinter, RoundTrips) {
  std::mt19937 random(1);
  int valid = 0;
  for (int i = 0; i < 10'000; ++i) {
    const std::string text = random_rule(random) + (i % 2 == 0 ? "" : ";" + random_rule(random));
    abi::Policy expected;
    if (abi::parse_policy(text, expected)) continue;
    ++valid;
    const Policy again = Policy::parse(Policy::parse(text).text());
    ASSERT_EQ(again.rules().size(), expected.count) << text;
    for (size_t rule = 0; rule < expected.count; ++rule)
      ASSERT_EQ(fields(again.rules()[rule]), fields(expected.rules()[rule])) << text;
  }
  EXPECT_GT(valid, 2000);
}

TEST(PolicyPrinter, DerivesPolicies) {
  const Policy policy = Policy::parse(" Direct: chunk=1024k, min=64K @d/*.a ; native@*.b; mmap:stable");
  EXPECT_EQ(policy.text(), "direct:chunk=1M@d/*.a;native@*.b;mmap:stable");
  EXPECT_EQ(policy.with(kStable).text(), "direct:chunk=1M,stable@d/*.a;native@*.b;mmap:stable");
  EXPECT_EQ(policy.anchored_at("/x;").text(), R"(direct:chunk=1M@/x\;/d/*.a;native@*.b;mmap:stable)");
  EXPECT_EQ(policy.match({"/blobs/12", {"model.b"}}), &policy.rules()[1]);
  EXPECT_FALSE(policy.is_control());
  EXPECT_TRUE(Policy().is_control());
  EXPECT_THROW(Policy::parse("map"), Error);
}

}  // namespace
}  // namespace readshim
