#include "analyzer/trace/assurances.h"

#include "analyzer/base/text.h"

namespace readshim {

Assurances Assurances::of(const abi::Rule& rule) {
  Assurances given;
  for (size_t i = 0; i < kAssurances.size(); ++i)
    given |= kAssurances[i].is_set_in(rule) ? only(i) : Assurances();
  return given;
}

Assurances Assurances::operator|(Assurances other) const {
  const unsigned both = bits_ | other.bits_;
  return Assurances((both & kStable.bits_) != 0 ? both & ~kNoRaces.bits_ : both);
}

Assurances Assurances::beyond(Assurances other) const {
  return Assurances(bits_ & ~other.bits_ & ~((other.bits_ & kStable.bits_) != 0 ? kNoRaces.bits_ : 0));
}

Assurances Assurances::less_stable() const { return include(kStable) ? beyond(kStable) | kNoRaces : *this; }

void Assurances::add_to(abi::Rule& rule) const {
  for (const abi::RuleOption& added : beyond(of(rule)).members()) added.field.set(rule, 1);
}

std::vector<abi::RuleOption> Assurances::members() const {
  std::vector<abi::RuleOption> members;
  for (size_t i = 0; i < kAssurances.size(); ++i) {
    if ((bits_ >> i & 1) != 0) members.push_back(kAssurances[i]);
  }
  return members;
}

std::vector<std::string> Assurances::names() const {
  return map_to(members(), [](const abi::RuleOption& option) { return std::string(option.name); });
}

std::vector<std::string> Assurances::options() const {
  return map_to(names(), [](const std::string& name) { return "--" + name; });
}

std::string Assurances::meaning() const {
  return join(map_to(members(), [](const abi::RuleOption& option) { return std::string(option.help); }),
              ", and that ");
}

}  // namespace readshim
