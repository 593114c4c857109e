#include "analyzer/run/tracing/switchboard.h"

#include <algorithm>

#include "analyzer/base/error.h"
#include "analyzer/base/text.h"

namespace readshim {

Switchboard::Switchboard(const std::vector<Policy>& choices, const std::optional<User>& user)
    : rules_of_{{Policy(), 1}}, board_(user, "--live") {
  std::vector<std::string> texts{Policy().text()};
  size_t rules = 1;
  for (const Policy& choice : choices) {
    if (std::ranges::any_of(rules_of_, [&](const auto& known) { return known.first == choice; })) continue;
    const size_t count = choice.rules().size();
    if (rules + count > abi::Policy::kMaxRules)
      fail("--live takes {} rules in all its arms; compare fewer at a time", abi::Policy::kMaxRules - 1);
    rules_of_.emplace_back(choice, ((uint64_t{1} << count) - 1) << rules);
    texts.push_back(choice.text());
    rules += count;
  }
  joined_ = Policy::parse(join(texts, ";"));
  switch_to(Policy(), false);
}

void Switchboard::switch_to(const Policy& choice, bool logs_reads) {
  for (const auto& [policy, rules] : rules_of_) {
    if (policy == choice) board_->order = rules | (logs_reads ? abi::Switchboard::kLogReads : 0);
  }
}

ReadCounts Switchboard::counts() const {
  ReadCounts sum;
  for (const abi::Switchboard::Counter& counter : board_->counters) {
    sum.calls += counter.calls;
    sum.bytes += counter.bytes;
    sum.rewritten_bytes += counter.rewritten_bytes;
  }
  return sum;
}

}  // namespace readshim
