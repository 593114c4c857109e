// One command's options, on top of Boost.Program_options.
#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "analyzer/base/text.h"

namespace readshim {

using Arguments = std::vector<std::string>;

// As the name of an option's value, this gets a policy completed in the shell.
inline constexpr std::string_view kPolicyValue = "POLICY";

struct Option {
  const char* names;  // "output,o"
  const char* value;  // its name in the help; null for a switch
  std::string help;
  std::span<const std::string_view> choices =
      {};  // if the value is one of a few words. The first is the default.
  bool repeats = false;

  std::string long_name() const { return split(names, ',')[0]; }
};

struct CommandSpec {
  const char* name;
  const char* summary;
  const char* operands;
  bool runs_a_command;  // options end at the first word that is not one
  std::vector<Option> options;
  std::string details;
  // Options of other commands that a user may well try here, each with the reason why this one lacks it.
  std::vector<std::pair<std::string, std::string>> refused = {};
};

class CommandLine {
 public:
  // Throws Error.
  CommandLine(const CommandSpec& spec, const Arguments& arguments);

  const char* verb() const { return spec_.name; }
  bool has(const std::string& name) const;
  std::string text(const std::string& name, const std::string& otherwise = "") const;
  std::vector<std::string> all(const std::string& name) const;
  // Each option and its value, in the order in which they were given.
  const std::vector<std::pair<std::string, std::string>>& given() const { return given_; }
  const Arguments& operands() const { return operands_; }

  // These throw Error for a value that does not fit.
  std::optional<uint64_t> count(const std::string& name, uint64_t least, uint64_t most) const;
  std::vector<uint64_t> counts(const std::string& name, uint64_t least, uint64_t most) const;
  // A number with ms, s or m; bare, it is seconds.
  std::optional<double> seconds(const std::string& name) const;
  // The same, but 0 means no limit, and is infinite.
  std::optional<double> limit(const std::string& name) const;
  template <class Enum>
  Enum choice(const std::string& name) const {
    return static_cast<Enum>(index_of(name));
  }
  // The one optional operand, which names a trace.
  std::string trace() const;

 private:
  size_t index_of(const std::string& name) const;

  const CommandSpec& spec_;
  std::vector<std::pair<std::string, std::string>> given_;
  Arguments operands_;
};

std::string help_for(const CommandSpec& spec);

inline constexpr const char* kDefaultTrace = "readshim.trace";

}  // namespace readshim
