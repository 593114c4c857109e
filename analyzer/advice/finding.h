// One finding or warning. Code decides by its fields; the sentence is only ever shown.
#pragma once

#include <fmt/format.h>

#include <optional>
#include <string>
#include <vector>

#include "analyzer/advice/catalog.h"
#include "analyzer/trace/policy.h"

namespace readshim {

struct Finding {
  FindingId id;
  std::string message;                    // printable: the evidence, then the reason
  std::string command = {};               // what to run next
  std::optional<Policy> instead = {};     // that would mend it, for a caller that has a command of its own
  bool is_minor = false;                  // this case of it is too small to warn of
  std::vector<std::string> context = {};  // where it was met: an arm, a size of memory
  bool is_ranked = false;                 // by the time that its cause takes
  std::optional<double> saving_seconds = {};  // that time, if the trace has times

  bool operator==(const Finding&) const = default;
  const CatalogEntry& entry() const { return kCatalog[static_cast<size_t>(id)]; }
  Severity severity() const { return is_minor ? Severity::info : entry().severity; }
  // Whether it rules out the policy that the run was under.
  bool bars(const Policy& policy) const {
    return !policy.is_control() &&
           (entry().bars == Bars::always || (entry().bars == Bars::if_stable && policy.vouches()));
  }
  // The same finding, as met in `place`.
  Finding in(const std::string& place) const {
    Finding placed = *this;
    placed.context.insert(placed.context.begin(), place);
    return placed;
  }
};

struct Findings : std::vector<Finding> {
  template <class... Arguments>
  Finding& add(FindingId id, fmt::format_string<Arguments...> message, Arguments&&... arguments) {
    return emplace_back(Finding{id, fmt::format(message, std::forward<Arguments>(arguments)...)});
  }
  bool has(FindingId id) const { return std::ranges::count(*this, id, &Finding::id) > 0; }
  void put_gravest_first() { std::ranges::stable_sort(*this, {}, &Finding::severity); }
};

}  // namespace readshim
