#pragma once

#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "analyzer/trace/assurances.h"
#include "shim/abi/policy.h"

namespace readshim {

struct FileNames {
  std::string path;
  // Its other paths, and the base names of symbolic links that it was opened by.
  std::vector<std::string> other_names = {};

  bool match(std::string_view glob) const;
};

// A valid policy. Unlike abi::Policy it keeps its own text alive, so it can be copied and stored.
class Policy {
 public:
  // `native`.
  Policy() = default;
  // Throws Error, which names the word at fault.
  static Policy parse(std::string_view text);

  // The shortest spelling that parses to an equal policy.
  std::string text() const;
  // As it was written, if it has not been changed since, other than by anchoring.
  std::string spelling() const { return is_as_written_ ? *source_ : text(); }
  std::span<const abi::Rule> rules() const { return rules_; }
  // The first rule that takes the file by any of its names, or null.
  const abi::Rule* match(const FileNames& names) const;
  bool reads_from(abi::Source source) const;
  bool replaces_mappings() const {
    return std::ranges::any_of(rules_, abi::replaces_mappings, &abi::Rule::strategy);
  }
  // Those that any rule gives.
  Assurances assurances() const;
  bool vouches() const { return assurances().include(kStable); }
  // Whether it rewrites and advises nothing.
  bool is_control() const;

  // A copy, with `change` applied to each rule.
  Policy changed(const std::function<void(abi::Rule&)>& change) const;
  // Every rule that is not `native` gains these.
  Policy with(Assurances assurances) const;
  // Relative globs start from `folder`, which must be absolute.
  Policy anchored_at(std::string_view folder) const;

  bool operator==(const Policy& other) const { return text() == other.text(); }

 private:
  std::shared_ptr<const std::string> source_;  // the rules' globs point into it
  std::vector<abi::Rule> rules_ = std::vector<abi::Rule>(1);
  bool is_as_written_ = false;
};

}  // namespace readshim
