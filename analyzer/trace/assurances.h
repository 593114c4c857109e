// The user's word for what the shim cannot check. readshim suggests these, and never adds one by itself.
#pragma once

#include <array>
#include <string>
#include <vector>

#include "shim/abi/policy.h"

namespace readshim {

inline constexpr auto kAssurances = std::span(abi::kOptions).last<3>();

// A set of those. `stable` includes `no-races`.
class Assurances {
 public:
  constexpr Assurances() = default;
  static constexpr Assurances only(size_t index) { return Assurances(1U << index); }
  static Assurances of(const abi::Rule& rule);

  explicit operator bool() const { return bits_ != 0; }
  bool operator==(const Assurances&) const = default;
  Assurances operator|(Assurances other) const;
  Assurances& operator|=(Assurances other) { return *this = *this | other; }
  // Those of this set that `other` does not give.
  Assurances beyond(Assurances other) const;
  bool include(Assurances other) const { return !other.beyond(*this); }
  // For a file that has been seen to change.
  Assurances less_stable() const;

  void add_to(abi::Rule& rule) const;
  std::vector<std::string> names() const;
  // For a command line: "--stable".
  std::vector<std::string> options() const;
  // Completes "your word that ...".
  std::string meaning() const;

 private:
  constexpr explicit Assurances(unsigned bits) : bits_(bits) {}
  std::vector<abi::RuleOption> members() const;

  unsigned bits_ = 0;
};

inline constexpr Assurances kStable = Assurances::only(0), kNoRaces = Assurances::only(1),
                            kLibcOnly = Assurances::only(2);

}  // namespace readshim
