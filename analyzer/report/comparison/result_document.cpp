// A Result as text, Markdown or a page.
#include "analyzer/report/comparison/result_blocks.h"
#include "analyzer/run/memory/page_cache.h"

namespace readshim {
namespace {

using units::bytes;
using Blocks = std::vector<Block>;

std::string cache_text(const Result& result) {
  std::string text = result.swept == &kCacheCondition ? "swept" : kCacheCondition.word(result.conditions);
  if (result.cache_files)
    text += fmt::format(": {}, {}", units::count(*result.cache_files, "file"),
                        Amount(result.cache_bytes).in_brief(bytes));
  if (!result.file_system.empty()) text += " on " + printable(result.file_system);
  if (result.read_ahead_bytes) text += ", read-ahead " + bytes(*result.read_ahead_bytes);
  if (result.bytes_per_fault) text += ", folios of " + describe_folios(*result.bytes_per_fault);
  return text;
}

std::string replayed_text(const Replayed& replayed) {
  std::vector<std::string> parts;
  if (replayed.read_calls > 0 || replayed.touches == 0)
    parts.push_back(
        fmt::format("{} in {}", bytes(replayed.read_bytes), units::count(replayed.read_calls, "read")));
  if (replayed.touches > 0) parts.push_back(bytes(replayed.touched_bytes) + " in first touches");
  return fmt::format("{} of {}, by {}{}, from {}", join(parts, " and "), units::count(replayed.files, "file"),
                     units::count(replayed.threads, "thread"),
                     replayed.depth > 1 ? fmt::format(" at a depth of up to {}", replayed.depth) : "",
                     printable(replayed.trace));
}

Facts setting_of(const Result& result) {
  Facts facts;
  facts.add("made",
            printable(fmt::format(
                "{}{}under Linux {}, by readshim {}", result.date.empty() ? "" : result.date + " ",
                result.host.empty() ? "" : "on " + result.host + " ", result.kernel, result.version)));
  facts.add("cache", cache_text(result));
  if (const auto cap = result.conditions.memory_bytes; cap && result.swept != &kMemoryCondition)
    facts.add("memory cap", bytes(*cap) + ", with the page cache and no swap");
  if (const Device& device = result.conditions.device; device.is_given())
    facts.add("device",
              (result.swept == &kDeviceCondition ? "swept" : device.label()) +
                  (device.is_capped() ? "; each disk is capped to that"
                   : device.is_estimated()
                       ? "; times there are estimated, and all other figures are from this machine's disk"
                       : ""));
  if (result.replayed) facts.add("replayed", replayed_text(*result.replayed));
  const Result::Server server = result.server.value_or(Result::Server{});
  facts.add("user", printable(result.user));
  facts.add("load", printable(server.load));
  if (result.input)
    facts.add("input", result.input->empty() ? "the file on standard input" : printable(*result.input));
  const std::vector<ArmResult>& arms = result.arms;
  const std::vector<MetricResult>& metrics = arms[0].metrics;
  if (server.pid) facts.add("process", fmt::format("{}, under the traffic that it has", *server.pid));
  if (server.ready_seconds) facts.add("ready after", units::seconds(*server.ready_seconds));
  if (result.runs_are_slices())
    facts.add(
        "ranked by",
        fmt::format("{}, in slices of {}; the baseline is native",
                    result.ranked_by == Score::request_latency
                        ? fmt::format("p{} of the latencies in {}", server.percentile.value_or(0),
                                      printable(server.latencies))
                    : result.ranked_by == Score::read_speed ? "the time that reads take for each byte"
                                                            : "the bytes that the server reads in a second",
                    Quantity(server.slice_seconds).in_brief(units::seconds)));
  if (result.ranked_by == Score::ready_seconds)
    facts.add("ranked by", "the time until " + printable(server.ready) + " succeeds");
  if (result.ranked_by == Score::metric)
    facts.add("ranked by",
              fmt::format("{} ({} is better)", metrics.empty() ? "a metric" : printable(metrics[0].pattern),
                          result.higher_is_better ? "higher" : "lower"));
  for (size_t i = 1; i < metrics.size(); ++i)
    facts.add(fmt::format("metric {}", i + 1), printable(metrics[i].pattern));
  for (size_t i = 0; i < arms.size(); ++i) {
    if (const std::string name = printable(arms[i].io); name != label_at(arms, i))
      facts.add(label_at(arms, i), name);
  }
  for (size_t i = 0; i < arms.size() && result.swept == nullptr; ++i) {
    std::vector<std::string> matches;
    for (const MetricResult& metric : arms[i].metrics) {
      if (!metric.last_match.empty()) matches.push_back("'" + printable(metric.last_match) + "'");
    }
    if (!matches.empty()) facts.add("last match", label_at(arms, i) + ": " + join(matches, ", "));
  }
  return facts;
}

Blocks paragraphs_of(const Conclusion& conclusion, bool is_verdict) {
  Blocks blocks{Paragraph{conclusion.sentence, is_verdict}};
  for (const std::string& reason : conclusion.reasons) blocks.emplace_back(Paragraph{reason});
  return blocks;
}

Blocks verdict_of(const Result& result, bool as_page) {
  Blocks blocks = paragraphs_of(result, true);
  if (result.swept != nullptr)
    blocks.insert(blocks.begin() + 1,
                  {Paragraph{fmt::format(
                       "{}, and bytes {}from the device:",
                       result.ranked_by == Score::estimated_seconds ? "Estimated speed-ups" : "Speed-ups",
                       result.swept == &kDeviceCondition ? "and requests " : "")},
                   sweep_table(result)});
  if (!result.preload_line.empty())
    append(blocks, {Paragraph{result.server && result.server->pid
                                  ? "To apply it, start the service with these in place of READSHIM_STANDBY:"
                                  : "To apply it:"},
                    Code{result.preload_line}});
  if (!result.own_setting.empty()) blocks.emplace_back(Paragraph{result.own_setting});
  if (!result.own_setting_command.empty()) blocks.emplace_back(Code{result.own_setting_command});
  if (!result.replay_commands.empty())
    append(blocks, {Paragraph{"To estimate a real port to mmap:"}, Code{result.replay_commands}});
  blocks.insert(as_page ? blocks.begin() + 1 : blocks.end(), FindingList{result.warnings});
  return blocks;
}

Paragraph footnote(const Result& result) {
  if (result.runs_are_slices()) return {"* From one logged slice of each arm, before the timed ones."};
  return {fmt::format(
      "* From one run of each arm, apart from the timed ones. Memory is of all its processes. Throughput is "
      "its bytes "
      "over the median time.{}",
      result.server && !result.server->load.empty()
          ? " The time is the load's. The rest is the server's in that time, but memory is of its whole life."
          : "")};
}

Blocks sweep_evidence(const Result& result, const Condition& condition, bool as_page) {
  Blocks blocks = as_page && &condition == &kMemoryCondition ? memory_charts(result) : Blocks();
  blocks.emplace_back(setting_of(result));
  for (const Conclusion& value : result.by_value) {
    std::vector<ArmResult> arms = result.arms;
    std::erase_if(arms, [&](const ArmResult& arm) { return arm.conditions != value.conditions; });
    if (arms.empty()) continue;
    append(blocks, {Heading{"At " + condition.label(value.conditions)}, arm_table(result, arms)});
    append(blocks, paragraphs_of(value, false));
  }
  blocks.emplace_back(footnote(result));
  if (!as_page) blocks.emplace_back(Heading{fmt::format("Across the {}s", condition.words.value)});
  return blocks;
}

Blocks evidence_of(const Result& result, bool as_page) {
  if (result.swept != nullptr) return sweep_evidence(result, *result.swept, as_page);
  Blocks blocks = search_blocks(result);
  if (result.kind == Result::Kind::tune) {
    if (result.arms.size() == 1) return blocks;
    blocks.emplace_back(Heading{"The confirmation, on fresh runs"});
  }
  if (as_page) append(blocks, run_charts(result));
  append(blocks, {setting_of(result), arm_table(result, result.arms), footnote(result)});
  return blocks;
}

}  // namespace

Document document_of(const Result& result, bool as_page) {
  Document document{
      std::string(Result::kKindNames[static_cast<size_t>(result.kind)]), shell_command(result.command), {}};
  // A page is read from its top, and a terminal shows its end.
  std::array parts{evidence_of(result, as_page), port_blocks(result), verdict_of(result, as_page)};
  if (as_page) std::ranges::reverse(parts);
  for (const Blocks& part : parts) append(document.blocks, part);
  return document;
}

}  // namespace readshim
