// What the document of a `tune` result has beside its confirming comparison.
#include "analyzer/report/comparison/explanation.h"
#include "analyzer/report/comparison/result_blocks.h"

namespace readshim {
namespace {

// The busiest, and any other that the search looked at.
std::vector<const GroupResult*> groups_to_show(const Result& result) {
  constexpr size_t kBusiest = 4;
  std::vector<const GroupResult*> shown;
  for (const GroupResult& group : result.groups) {
    if (shown.size() < kBusiest || std::ranges::count(result.search, group.glob, &TrialResult::group) > 0)
      shown.push_back(&group);
  }
  return shown;
}

}  // namespace

std::vector<Block> search_blocks(const Result& result) {
  Table groups{{{"files"}, {"reads"}, {"read"}, {"mapped"}, {"in reads"}, {"use", false}, {"group", false}},
               {}};
  for (const GroupResult* group : groups_to_show(result)) {
    groups.rows.push_back({cell(group->files, units::whole),
                           cell(group->read_calls, units::whole),
                           cell(group->read_bytes, units::bytes),
                           cell(group->mapped_bytes, units::bytes),
                           cell(group->seconds_in_reads, units::seconds),
                           {printable(group->use)},
                           {printable(group->glob)}});
  }
  Table tried{{{"stage", false}, {"runs"}, {"seemed"}, {"outcome", false}, {"policy", false}}, {}};
  for (const TrialResult& trial : result.search) {
    tried.rows.push_back({{printable(trial.stage)},
                          cell(trial.runs, units::whole),
                          cell(trial.speedup, units::times),
                          {printable(trial.outcome)},
                          {printable(trial.io) + (trial.reason.empty() ? "" : " (" + trial.reason + ")")}});
  }
  std::vector<Block> blocks;
  if (!groups.rows.empty()) append(blocks, {Heading{"The program's files"}, groups});
  if (!tried.rows.empty()) append(blocks, {Heading{"The search, whose figures flatter what it kept"}, tried});
  return blocks;
}

std::vector<Block> port_blocks(const Result& result) {
  Facts facts;
  for (const GroupResult* group : groups_to_show(result)) {
    facts.add(printable(group->glob),
              group->port + (group->adds ? fmt::format(" Its rule, {}, adds {}.", printable(group->rule),
                                                       in_words(*group->adds))
                                         : ""));
  }
  if (facts.entries.empty() || result.best_so_far.empty()) return {};
  return {Heading{"What a port should do"}, facts};
}

}  // namespace readshim
