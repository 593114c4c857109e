// Reading a result's JSON. It may be from an earlier release or have been edited, so nothing in it is
// trusted.
#pragma once

#include <string>
#include <vector>

#include "analyzer/analysis/summary/summary.h"
#include "analyzer/base/json.h"
#include "analyzer/compare/statistics.h"

namespace readshim {

// Nothing if `path` is not JSON, as a trace is not. Throws Error for JSON that is no result.
std::optional<Json> load_result(const std::string& path);

// The command that made it: "compare", "tune", "replay" or "diff".
std::string kind_of(const Json& result);

// A value in a result. One that is missing, or is of another type than is asked for, counts as null.
class Field {
 public:
  explicit Field(const Json& json) : json_(&json) {}

  Field operator[](const char* key) const;
  std::vector<Field> items() const;
  const Json& json() const { return *json_; }

  explicit operator bool() const { return !json_->is_null(); }
  std::optional<double> number() const;
  std::optional<bool> flag() const;
  // The user's own text, as the bytes that it stands for.
  std::string bytes() const;
  // The same, printable.
  std::string name() const;
  // A sentence or a command of ours, whose escapes must stay as they are. Printable.
  std::string words() const;
  // An array of words, for a shell.
  std::string command() const;
  Accuracy accuracy() const;
  std::optional<Speedup> speedup() const;
  std::vector<Finding> findings() const;

 private:
  const Json* json_;
};

}  // namespace readshim
