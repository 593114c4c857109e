#include "analyzer/run/tracing/switchboard.h"

#include <algorithm>

#include "analyzer/base/error.h"

namespace readshim {

void ReadCounts::add(const abi::Switchboard& board) {
  for (const abi::Switchboard::Counter& counter : board.counters) {
    calls += counter.calls;
    bytes += counter.bytes;
    rewritten_bytes += counter.rewritten_bytes;
    read_ns += counter.read_ns;
  }
}

bool Choices::has(const Policy& choice) const {
  return std::ranges::any_of(rules_of_, [&](const auto& known) { return known.first == choice; });
}

bool Choices::add(const Policy& choice) {
  if (has(choice)) return true;
  const size_t before = joined_.rules().size();
  const size_t count = choice.rules().size();
  if (before + count > abi::Policy::kMaxRules) return false;
  rules_of_.emplace_back(choice, ((uint64_t{1} << count) - 1) << before);
  joined_ = Policy::parse(joined_.text() + ";" + choice.text());
  return true;
}

uint64_t Choices::order_for(const Policy& choice, bool logs_reads) const {
  const auto found =
      std::ranges::find_if(rules_of_, [&](const auto& known) { return known.first == choice; });
  return (found != rules_of_.end() ? found->second : 1) | (logs_reads ? abi::Switchboard::kLogReads : 0);
}

Choices choices_of(const std::vector<Policy>& policies) {
  Choices choices;
  for (const Policy& policy : policies) {
    if (!choices.add(policy))
      fail("--live takes {} rules in all its arms; compare fewer at a time", abi::Policy::kMaxRules - 1);
  }
  return choices;
}

Switchboard::Switchboard(const std::vector<Policy>& choices, const std::optional<User>& user)
    : choices_(choices_of(choices)), board_(user, "--live") {
  board_->order = choices_.order_for(Policy(), false);
}

ReadCounts Switchboard::counts() const {
  ReadCounts sum;
  sum.add(*board_.operator->());
  return sum;
}

}  // namespace readshim
