#include <fmt/format.h>

#include <algorithm>
#include <filesystem>

#include "analyzer/advice/effect.h"
#include "analyzer/analysis/tally/call_sites.h"
#include "analyzer/analysis/tally/file_ledger.h"
#include "analyzer/base/text.h"
#include "analyzer/base/units.h"
#include "analyzer/report/summary/summary_blocks.h"
#include "analyzer/trace/names.h"

namespace readshim {
namespace {

using namespace units;

Cell latency(const Figures& figures, double q) {
  return figures.latency_ns.count() > 0 ? cell(figures.latency_ns.quantile(q), nanoseconds) : Cell{"-"};
}

Table file_columns(const Summary& summary) {
  const Figures& all = summary.totals;
  return {{{"reads"},
           {"read"},
           {"rewritten", true, all.rewritten_bytes > 0},
           {"mapped", true, all.mapped_bytes > 0},
           {"loaded", true, all.loaded_bytes > 0},
           {"touched"},
           {"in reads", true, all.is_timed},
           {"p50", true, all.is_timed},
           {"p99", true, all.is_timed},
           {"pattern", false},
           {"file", false}},
          {}};
}

std::vector<Cell> file_row(const Figures& figures, const std::string& name) {
  const Pattern& pattern = figures.main_pattern();
  return {cell(figures.read_calls, units::whole),
          cell(figures.read_bytes, bytes),
          cell(ratio(figures.rewritten_bytes, figures.work()), percent),
          cell(figures.mapped_bytes, bytes),
          cell(figures.loaded_bytes, bytes),
          cell(figures.touched_bytes, bytes),
          cell(figures.read_seconds(), units::seconds),
          latency(figures, 0.5),
          latency(figures, 0.99),
          {pattern.reads() > 0 ? pattern.name() : "-"},
          {name}};
}

Table without_hidden_columns(Table table) {
  for (size_t i = table.columns.size(); i-- > 0;) {
    if (table.columns[i].is_shown) continue;
    table.columns.erase(table.columns.begin() + static_cast<ptrdiff_t>(i));
    for (auto& row : table.rows) row.erase(row.begin() + static_cast<ptrdiff_t>(i));
  }
  return table;
}

// A system file that is most of the work, as when hashing a library, is what the user came for.
bool dominates(const Summary& summary, const Figures& figures) {
  return figures.read_bytes >= units::kMiB && figures.read_bytes > summary.totals.read_bytes / 2;
}

// Those that have no row of their own.
struct Remainder {
  std::vector<const FileSummary*> files;
  uint64_t count = 0;

  void add(const FileSummary& file) {
    files.push_back(&file);
    count += file.members;
  }
};

void note_the_rest(Table& table, size_t all, const std::string& noun) {
  if (all <= table.rows.size()) return;
  std::vector<Cell> row(table.columns.size());
  row.back() = {fmt::format("({}; see --top)", count(all - table.rows.size(), noun))};
  table.rows.push_back(row);
}

}  // namespace

std::string file_name(const Summary& summary, const FileSummary& file) {
  return printable(summary.run.hosts.size() > 1 ? fmt::format("{}:{}", file.host, file.path) : file.path) +
         (file.is_replaced        ? " (since replaced)"
          : file.is_shared_memory ? " (shared memory)"
                                  : "");
}

std::string describe_frame(const SourceFrame& frame) {
  std::string label = frame.label();
  // The parameters of a C++ function are long, and seldom help.
  const size_t parameters = label.find('(', label.rfind("namespace)") + 1);
  if (frame.function && parameters != std::string::npos && !label.substr(0, parameters).ends_with("operator"))
    label.resize(parameters);
  if (frame.file && frame.line)
    label += fmt::format(" ({}:{})", std::filesystem::path(*frame.file).filename().string(), *frame.line);
  return printable(label);
}

// Where reads are unknown: the files that it has open or mapped, and how much of each is cached.
static Table held_file_table(const Summary& summary, size_t rows) {
  Table table{{{"size"},
               {"cached at first"},
               {"at the end"},
               {"mapped"},
               {"present before"},
               {"touched since"},
               {"file", false}},
              {}};
  std::vector<const FileSummary*> files =
      FileSet(summary, [](const FileSummary& file) { return file.members == 1; }).files;
  std::ranges::stable_sort(files, std::greater(), [](const FileSummary* file) {
    return std::pair(file->touched_since_bytes().value_or(0), file->size);
  });
  for (const FileSummary* file : std::span(files).first(std::min(rows, files.size()))) {
    table.rows.push_back({cell(file->size, bytes),
                          cell(file->resident_at_first_use, bytes),
                          cell(file->resident_at_end, bytes),
                          cell(file->mapped_bytes, bytes),
                          cell(file->present_before_bytes, bytes),
                          cell(file->touched_since_bytes(), bytes),
                          {file_name(summary, *file)}});
  }
  note_the_rest(table, FileSet(summary).count, "more file");
  return table;
}

Table folded_file_table(const Summary& summary, size_t rows) {
  if (summary.coverage.has(abi::kGapReads)) return held_file_table(summary, rows);
  Table table = file_columns(summary);
  const auto is_shown = [&](const FileSummary& file) { return !file.is_system || dominates(summary, file); };
  // A folded file can have a row only if all have one, since the rest could not be added up without it.
  const bool shows_all = rows >= summary.file_count();
  if (shows_all) {
    for_each_file(summary, [&](const FileSummary& file) {
      if (file.group != kNoGroup && is_shown(file))
        table.rows.push_back(file_row(file, file_name(summary, file)));
      return true;
    });
  }
  Remainder rest;
  Remainder system;
  for (const FileSummary& file : summary.files) {
    if (file.group == kNoGroup || (shows_all && is_shown(file))) continue;
    if (!is_shown(file)) {
      system.add(file);
    } else if (table.rows.size() < rows && file.members == 1) {
      table.rows.push_back(file_row(file, file_name(summary, file)));
    } else {
      rest.add(file);
    }
  }
  if (rest.count > 0)
    table.rows.push_back(file_row(add_up(rest.files), "(" + count(rest.count, "more file") + ")"));
  if (system.count > 0)
    table.rows.push_back(file_row(add_up(system.files), "(" + count(system.count, "system file") + ")"));
  return without_hidden_columns(table);
}

Table sortable_file_table(const Summary& summary, size_t rows) {
  if (summary.coverage.has(abi::kGapReads)) return held_file_table(summary, rows);
  Table table = file_columns(summary);
  table.is_sortable = true;
  for_each_file(summary, [&](const FileSummary& file) {
    table.rows.push_back(file_row(file, file_name(summary, file)));
    return table.rows.size() < rows;
  });
  note_the_rest(table, summary.file_count(), "more file");
  return without_hidden_columns(table);
}

Table group_table(const Summary& summary, size_t rows) {
  if (summary.coverage.has(abi::kGapReads)) return held_file_table(summary, rows);
  Table table = file_columns(summary);
  table.columns.back().title = "group";
  table.columns.insert(table.columns.begin(), {"files"});
  const auto add_row = [&](const Cell& files, const Figures& figures, const std::string& name) {
    table.rows.push_back(file_row(figures, name));
    table.rows.back().insert(table.rows.back().begin(), files);
  };
  const uint64_t all_work = summary.totals.work();
  std::vector<Remainder*> remainders(summary.groups.size());
  Remainder rest;
  Remainder system;
  size_t shown = 0;
  for (const Group& group : summary.groups) {
    const bool is_systems =
        group.is_system && !dominates(summary, group) && summary.scope.grouped_by != GroupRule::By::glob;
    if (is_systems || shown == rows) {
      remainders[group.id] = is_systems ? &system : &rest;
      continue;
    }
    ++shown;
    add_row(cell(group.files, units::whole), group, printable(group.name));
    for (const FileSummary& file : summary.single_files()) {
      if (file.work() <= all_work / 10) break;
      if (file.group == group.id && group.files > 1)
        add_row({}, file, "\\_ " + printable(abi::base_name(file.path)));
    }
  }
  for (const FileSummary& file : summary.files) {
    if (file.group != kNoGroup && remainders[file.group] != nullptr) remainders[file.group]->add(file);
  }
  if (rest.count > 0) {
    add_row(cell(rest.count, units::whole), add_up(rest.files),
            "(" + count(static_cast<uint64_t>(std::ranges::count(remainders, &rest)), "more group") + ")");
  }
  if (system.count > 0) add_row(cell(system.count, units::whole), add_up(system.files), "(system files)");
  return without_hidden_columns(table);
}

Table process_table(const Summary& summary, size_t rows) {
  Table table{{{"pid"}, {"reads"}, {"read"}, {"rewritten"}, {"in reads"}, {"end", false}, {"command", false}},
              {}};
  for (const ProcessSummary& process :
       std::span(summary.processes).first(std::min(rows, summary.processes.size()))) {
    const std::string branch =
        process.depth > 0 ? std::string(size_t{2} * (process.depth - 1), ' ') + "\\_ " : "";
    table.rows.push_back(
        {{(summary.run.hosts.size() > 1 ? printable(process.host) + ":" : "") + std::to_string(process.pid)},
         cell(process.read_calls, units::whole),
         cell(process.read_bytes, bytes),
         cell(ratio(process.rewritten_bytes, process.read_bytes.value_or(0)), percent),
         cell(process.read_seconds, units::seconds),
         {name_of(process.ending)},
         {branch + shorten(shell_command(process.command), 100)}});
  }
  note_the_rest(table, summary.processes.size(), "more process");
  return table;
}

Table site_table(const Summary& summary, size_t rows) {
  constexpr size_t kCallersShown = 3;
  Table table{{{"reads"},
               {"read"},
               {"in reads"},
               {"asked to map", true, summary.totals.mapped_bytes > 0},
               {"faults", true, std::ranges::any_of(summary.call_sites, &CallSite::faults)},
               {"call site", false}},
              {}};
  for (const CallSite& site :
       std::span(summary.call_sites).first(std::min(rows, summary.call_sites.size()))) {
    std::vector<std::string> names;
    for (const SourceFrame& frame : telling_frames(site)) {
      if (names.size() <= kCallersShown) names.push_back(shorten(describe_frame(frame), 120));
    }
    table.rows.push_back({cell(site.read_calls, units::whole),
                          cell(site.read_bytes, bytes),
                          cell(site.read_ns, nanoseconds),
                          cell(site.mmap_bytes, bytes),
                          cell(site.faults, units::whole),
                          {join(names, " < ")}});
  }
  note_the_rest(table, summary.call_sites.size(), "more call site");
  return without_hidden_columns(table);
}

}  // namespace readshim
