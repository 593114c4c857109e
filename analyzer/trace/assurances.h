// The user's word for what the shim cannot check. readshim suggests these, and never adds one by itself.
#pragma once

#include <array>
#include <string>
#include <vector>

#include "shim/abi/policy.h"

namespace readshim {

struct Assurance {
  const char* name;  // an option of a rule, and of compare and tune
  const char* meaning;
  bool abi::Rule::*given;
};
inline constexpr std::array<Assurance, 3> kAssurances{{
    {"stable", "nobody changes the program's files while they are open", &abi::Rule::stable},
    {"no-races", "nobody writes or truncates a range while it is being read", &abi::Rule::no_races},
    {"libc-only", "the program reaches its files only through libc", &abi::Rule::libc_only},
}};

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
  std::vector<std::string> each(const char* Assurance::*text) const;

  unsigned bits_ = 0;
};

inline constexpr Assurances kStable = Assurances::only(0), kNoRaces = Assurances::only(1),
                            kLibcOnly = Assurances::only(2);

}  // namespace readshim
