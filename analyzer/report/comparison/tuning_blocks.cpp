#include "analyzer/report/comparison/tuning_blocks.h"

#include <fmt/format.h>

#include "analyzer/base/units.h"
#include "analyzer/report/comparison/explanation.h"

namespace readshim {
namespace {

constexpr size_t kBusiest = 4;

// The busiest, and any other that the search looked at.
std::vector<Field> groups_to_show(Field result) {
  std::vector<Field> shown;
  for (const Field group : result["groups"].items()) {
    bool is_wanted = shown.size() < kBusiest;
    for (const Field trial : result["search"].items())
      is_wanted = is_wanted || trial["group"].bytes() == group["glob"].bytes();
    if (is_wanted) shown.push_back(group);
  }
  return shown;
}

}  // namespace

std::vector<Block> search_blocks(Field result) {
  Table groups{{{"files"}, {"reads"}, {"read"}, {"mapped"}, {"in reads"}, {"use", false}, {"group", false}},
               {}};
  for (const Field group : groups_to_show(result)) {
    groups.rows.push_back({figure(group["files"].number(), units::whole),
                           figure(group["read_calls"].number(), units::whole),
                           figure(group["read_bytes"].number(), units::bytes),
                           figure(group["mapped_bytes"].number(), units::bytes),
                           figure(group["read_seconds"].number(), units::seconds),
                           {group["use"].name()},
                           {group["glob"].name()}});
  }
  Table tried{{{"stage", false}, {"runs"}, {"seemed"}, {"outcome", false}, {"policy", false}}, {}};
  for (const Field trial : result["search"].items()) {
    tried.rows.push_back(
        {{trial["stage"].name()},
         figure(trial["runs"].number(), units::whole),
         figure(trial["speedup"].number(), units::times),
         {trial["outcome"].name()},
         {trial["io"].name() + (trial["reason"] ? " (" + trial["reason"].words() + ")" : "")}});
  }
  std::vector<Block> blocks;
  if (!groups.rows.empty()) blocks.insert(blocks.end(), {Heading{"The program's files"}, groups});
  if (!tried.rows.empty())
    blocks.insert(blocks.end(), {Heading{"The search, whose figures flatter what it kept"}, tried});
  return blocks;
}

std::vector<Block> port_blocks(Field result) {
  Facts facts;
  for (const Field group : groups_to_show(result)) {
    std::string text = group["port"].words();
    if (const auto adds = group["adds"].speedup())
      text += fmt::format(" Its rule, {}, adds {}.", group["rule"].name(), describe(*adds));
    facts.entries.emplace_back(group["glob"].name(), text);
  }
  if (facts.entries.empty() || !result["best_so_far"]) return {};
  return {Heading{"What a port should do"}, facts};
}

}  // namespace readshim
