#include "analyzer/trace/assurances.h"

#include "analyzer/base/text.h"

namespace readshim {

Assurances Assurances::of(const abi::Rule& rule) {
  Assurances given;
  for (size_t i = 0; i < kAssurances.size(); ++i)
    given |= rule.*kAssurances[i].given ? only(i) : Assurances();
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
  const Assurances added = beyond(of(rule));
  for (size_t i = 0; i < kAssurances.size(); ++i) rule.*kAssurances[i].given |= (added.bits_ >> i & 1) != 0;
}

std::vector<std::string> Assurances::each(const char* Assurance::*text) const {
  std::vector<std::string> texts;
  for (size_t i = 0; i < kAssurances.size(); ++i) {
    if ((bits_ >> i & 1) != 0) texts.emplace_back(kAssurances[i].*text);
  }
  return texts;
}

std::vector<std::string> Assurances::names() const { return each(&Assurance::name); }

std::vector<std::string> Assurances::options() const {
  std::vector<std::string> options = names();
  for (std::string& option : options) option.insert(0, "--");
  return options;
}

std::string Assurances::meaning() const { return join(each(&Assurance::meaning), ", and that "); }

}  // namespace readshim
