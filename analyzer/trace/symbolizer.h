// From addresses in modules to functions, files and lines.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <tuple>
#include <vector>

#include "analyzer/base/mounts.h"

namespace readshim {

struct SourceFrame {
  std::optional<std::string> function;
  std::optional<std::string> file;
  std::optional<int> line;
  std::optional<std::string> module;  // none for generated code
  uint64_t offset = 0;
  bool inlined = false;

  // The function, or module+offset.
  std::string label() const;
};

// The labels, outermost first, joined by semicolons.
std::string fold_stack(const std::vector<SourceFrame>& frames);

struct ModuleName {
  std::string path;
  std::string build_id;  // raw bytes
  bool operator<(const ModuleName& other) const {
    return std::tie(path, build_id) < std::tie(other.path, other.build_id);
  }
};

class Symbolizer {
 public:
  explicit Symbolizer(const ForeignMounts* mounts = nullptr);
  ~Symbolizer();

  // The frames at a return address, innermost first: more than one where calls were inlined.
  const std::vector<SourceFrame>& frames_at(const ModuleName& module, uint64_t address);

  // Modules that are gone or were rebuilt since the trace, and so have no names.
  std::vector<std::string> changed_modules() const;

 private:
  class Module;
  const ForeignMounts* mounts_;
  std::map<ModuleName, std::unique_ptr<Module>> modules_;
};

}  // namespace readshim
