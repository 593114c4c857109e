#include "analyzer/advice/effect.h"

#include <fmt/format.h>

#include <algorithm>

#include "analyzer/advice/findings.h"
#include "analyzer/advice/preread_use.h"
#include "analyzer/advice/rule_limits.h"
#include "analyzer/base/text.h"
#include "analyzer/base/units.h"
#include "analyzer/trace/names.h"

namespace readshim {
namespace {

using abi::Reason;
using units::percent;
using units::ratio;

// The kernel does not count reads through io_uring or AIO, so there any part of an open file may have been
// read.
uint64_t unseen_work(const Summary& summary) {
  uint64_t bytes = summary.coverage.material_unseen_bytes();
  if (!summary.coverage.has_asynchronous_reads()) return bytes;
  for (const FileSummary& file : summary.files) {
    if (!file.is_system) bytes += excess(file.size, file.read_bytes + file.mapped_bytes);
  }
  return bytes;
}

// Small reads can be most of the time although they are few of the bytes, so their number counts too.
bool is_material(uint64_t bytes, uint64_t calls, uint64_t work, const Figures& all) {
  return ratio(bytes, work) >= 0.02 || (calls >= 1000 && ratio(calls, all.read_calls) >= 0.05);
}

bool advice_is_material(const Summary& summary, const Figures& own) {
  const FileSet advised(summary, [](const FileSummary& file) { return file.advice_applied > 0; });
  // Advice is given to the file, so it also reaches reads that the shim cannot see.
  return !advised.files.empty() &&
         (!summary.coverage.saw(Seen::most) ||
          is_material(advised.sum.read_bytes + advised.sum.mapped_bytes, advised.sum.read_calls,
                      own.read_bytes + own.mapped_bytes, own));
}

// Under --live, the trace also has what other arms dropped before this one's turn.
Figures without_prefetch(const Summary& summary) {
  return FileSet(summary,
                 [&](const FileSummary& file) {
                   const abi::Rule* rule = summary.run.policy.match(file);
                   return rule != nullptr && rule->no_prefetch;
                 })
      .sum;
}

// A strategy can serve a read and still refuse an option, as `direct:chunk` does on a writable descriptor.
// Then the arm is not the one that was asked for.
std::optional<Reason> refused_option(const Summary& summary) {
  const Figures taken =
      FileSet(summary, [](const FileSummary& file) { return abi::serves_reads(file.strategy); }).sum;
  const auto reason = taken.main_fallback();
  if (!reason || taken.fallback_bytes.at(*reason) <= taken.read_bytes / 2) return std::nullopt;
  const bool served_all_the_same =
      taken.rewritten_bytes > taken.read_bytes / 2 && words_for(*reason).lifted_by;
  return served_all_the_same || reason == Reason::chunk_on_writable || reason == Reason::written_unseen ||
                 reason == Reason::residency_hidden
             ? reason
             : std::nullopt;
}

void blame(Reason reason, const Summary& summary, Effect& effect) {
  const Remedy remedy = remedy_for(summary, reason);
  effect.why_not = fmt::format("{}; {}", words_for(reason).meaning,
                               remedy.text.empty() ? "no policy can change that" : remedy.text);
  effect.instead = remedy.policy;
}

// With all else that its rules need, so that the first try works.
Policy with_assurances(const Policy& policy, Reason reason, const Summary& summary) {
  size_t index = 0;
  return policy.changed([&](abi::Rule& rule) {
    const abi::Rule* original = &summary.run.policy.rules()[index++];
    if (!abi::rewrites(rule.strategy)) return;
    const FileSet taken(summary, [&](const FileSummary& file) {
      return summary.run.policy.match(file) == original && file.size_each() >= rule.min_size;
    });
    const Assurances asked = taken.sum.fallbacks.contains(reason) || summary.run.policy.rules().size() == 1
                                 ? words_for(reason).lifted_by
                                 : Assurances();
    (asked | assurances_needed(rule, taken.files)).add_to(rule);
  });
}

void explain_why_not(const Summary& summary, const Figures& own, uint64_t mapping_bytes, Effect& effect) {
  const uint64_t unseen = unseen_work(summary);
  const uint64_t work = own.read_bytes + mapping_bytes + unseen;
  const bool advises = std::ranges::any_of(
      summary.run.policy.rules(), [](const abi::Rule& rule) { return rule.advice != abi::Advice::unset; });
  const auto fallback = own.main_fallback();
  const uint64_t fallback_bytes = fallback ? own.bytes_lost_to(*fallback) : 0;
  const MissedByName missed = missed_by_name(summary);
  const Figures offered = preread_files(summary).sum;
  const auto refusal = offered.main_fallback();
  const bool only_prereads =
      summary.run.policy.replaces_mappings() &&
      std::ranges::none_of(summary.run.policy.rules(), abi::serves_reads, &abi::Rule::strategy);
  const auto rules = summary.run.policy.rules();
  const bool only_drops = !advises && std::ranges::none_of(rules, abi::rewrites, &abi::Rule::strategy) &&
                          std::ranges::any_of(rules, &abi::Rule::no_prefetch);
  const Figures hinted = without_prefetch(summary);
  if (!summary.scope.unmatched_globs.empty() &&
      own.rewritten_bytes + own.loaded_bytes + fallback_bytes == 0) {
    effect.why_not = "its glob matched no file; check it against `readshim run`";
  } else if (only_drops && hinted.dropped_prefetch_calls > 0) {
    effect.why_not = fmt::format("the program prefetches only {} of the files that it takes",
                                 units::bytes(hinted.dropped_prefetch_bytes));
  } else if (only_drops) {
    effect.why_not = hinted.prefetch_bytes > 0
                         ? "the program's prefetching is of a kind that no-prefetch has to keep, or under "
                           "--live came before this arm's turn"
                         : "the shim saw no prefetching that no-prefetch could drop";
  } else if (refusal && (only_prereads || mapping_bytes > work / 2)) {
    blame(*refusal, summary, effect);
  } else if (only_prereads && offered.loaded_bytes == 0) {
    effect.why_not = "preread replaces mappings, and the program made none of a file that it takes";
  } else if (unseen > work / 2) {
    effect.why_not = "most of the program's reads were not seen, and no policy can change those";
    effect.needs_ptrace = true;
  } else if (mapping_bytes > work / 2 && !advises && !only_prereads) {
    const char* hint = suggestion_for(Idea::hint_scattered_mapping).policy;
    effect.why_not =
        fmt::format("the program maps its files itself, and read calls are {} of its work; try {} or {}",
                    percent(ratio(own.read_bytes, work)), hint, suggestion_for(Idea::load_whole).policy);
    effect.instead = Policy::parse(hint);
  } else if (missed.bytes > fallback_bytes && is_material(missed.bytes, 0, work, own)) {
    effect.why_not = missed.cause + "; add a rule for that name";
    effect.instead = missed.instead;
  } else if (excess(own.rewritten_bytes, own.changed_bytes) > fallback_bytes) {
    blame(Reason::same_call, summary, effect);
  } else if (fallback && fallback_bytes >= own.changed_bytes) {
    blame(*fallback, summary, effect);
  } else if (work > 0) {
    effect.why_not =
        fmt::format("its rules change {} of the program's work; see the files with `readshim run`",
                    percent(ratio(own.changed_bytes + copied_work(summary, mapping_bytes), work)));
  } else {
    effect.why_not = summary.scope.is_under_load()
                         ? "the server read no file under the load, as far as the shim could see; check with "
                           "`readshim run --load` or `readshim attach`"
                         : "the program read no file that the shim could see; check with `readshim run`, and "
                           "if it is a client, compare its server with --load";
  }
}

}  // namespace

Quantity rewritten_share(const Summary& summary, MappingWork mappings) {
  const Figures& totals = summary.totals;
  if (!summary.coverage.traced ||
      (summary.coverage.has_asynchronous_reads() && totals.rewritten_bytes + totals.loaded_bytes > 0))
    return {};
  // A copy is made at start-up, and serves whatever the load then uses of it.
  const uint64_t mapping_bytes = totals.loaded_bytes > 0 ? mappings.in_all : mappings.in_scope;
  const uint64_t work =
      totals.read_bytes + mapping_bytes + (summary.scope.filtered ? 0 : unseen_work(summary));
  const uint64_t rewritten = totals.rewritten_bytes + copied_work(summary, mapping_bytes);
  if (rewritten == 0) return 0;
  Quantity all = work;
  if (mapping_bytes > work / 100) all.doubt(mappings.accuracy);
  if (mappings.in_all - mapping_bytes > work / 100) all.doubt(Accuracy::lower);
  // The work done through copies is in the dividend too, so its error may go either way.
  if (totals.loaded_bytes > 0 && all.accuracy != Accuracy::exact)
    all.accuracy = ratio(rewritten, work) < 0.99 ? Accuracy::estimate : Accuracy::exact;
  return Quantity(rewritten) / all;
}

Effect effect_of(const Summary& summary, MappingWork mappings) {
  Effect effect{false, "", {}, rewritten_share(summary, mappings)};
  if (!summary.coverage.traced) {
    effect.why_not = "the program could not be traced, so the library cannot change it either";
    effect.needs_ptrace = std::ranges::any_of(summary.coverage.untraced, &UntracedProgram::is_seen_by_ptrace);
    return effect;
  }
  if (const auto reason = refused_option(summary)) {
    blame(*reason, summary, effect);
    return effect;
  }
  const Figures own = FileSet(summary).sum;
  const Figures& totals = summary.totals;
  // A change to locale data or a library is no answer about the program's files, unless that is all it reads.
  const bool reads_only_system_files = own.read_bytes + own.mapped_bytes + unseen_work(summary) == 0;
  const uint64_t mapping_bytes = kept_bytes(own) > 0 ? mappings.in_all : mappings.in_scope;
  effect.applied = reads_only_system_files
                       ? totals.changed_bytes + kept_bytes(totals) >= 64 * units::kKiB ||
                             (totals.advice_applied > 0 && totals.read_bytes >= units::kMiB)
                       : advice_is_material(summary, own) ||
                             is_material(own.changed_bytes + kept_bytes(own), own.changed_calls,
                                         own.read_bytes + mapping_bytes + unseen_work(summary), own);
  if (const Figures taken = without_prefetch(summary); taken.dropped_prefetch_bytes > 0) {
    const uint64_t work = std::max(own.read_bytes + mapping_bytes, taken.dropped_prefetch_bytes);
    effect.applied =
        effect.applied || is_material(taken.dropped_prefetch_bytes, taken.dropped_prefetch_calls, work, own);
  }
  if (!effect.applied) explain_why_not(summary, own, mappings.in_all, effect);
  if (summary.run.policy.reads_from(abi::Source::device) || totals.loaded_direct_bytes > 0) {
    if (const std::string why = why_direct_was_buffered(summary); !why.empty()) {
      effect.applied = false;
      effect.why_not = why;
    }
  }
  return effect;
}

Remedy remedy_for(const Summary& summary, Reason reason) {
  const ReasonWords words = words_for(reason);
  const Policy changed = summary.run.policy.changed([&](abi::Rule& rule) {
    if (!abi::rewrites(rule.strategy)) return;
    if (reason == Reason::too_small) rule.min_size = 0;
    if (reason == Reason::direct_unsupported) rule.via_direct = false;
    if (reason == Reason::already_direct && abi::reads_from(rule.strategy, abi::Source::device)) {
      const Assurances given = Assurances::of(rule);
      given.add_to(
          rule = {.strategy = abi::StrategyId::buffered, .min_size = rule.min_size, .glob = rule.glob});
    }
  });
  if (changed == summary.run.policy && !words.lifted_by) return {std::string(words.remedy), std::nullopt};
  const Policy remedy = with_assurances(changed, reason, summary);
  const Assurances added = words.lifted_by | remedy.assurances().beyond(summary.run.policy.assurances());
  std::vector<std::string> parts;
  if (!words.remedy.empty()) parts.emplace_back(words.remedy);
  if (const FileSummary* file = added.include(kStable) ? find_changed_input(summary, remedy) : nullptr) {
    parts.push_back(
        fmt::format("that takes stable, which may not be true of {}, since it changed during the run",
                    excerpt(file->path, 400)));
    return {join(parts, ", but "), std::nullopt};
  }
  if (added.include(kLibcOnly) && summary.coverage.material_unseen_bytes() > 0) {
    parts.emplace_back(
        "that takes libc-only, which may not be true, since the program read files without libc");
    return {join(parts, ", but "), std::nullopt};
  }
  if (added)
    parts.push_back(fmt::format("add {} if you know that {}", join(added.names(), " and "), added.meaning()));
  return {join(parts, ", and "), remedy == summary.run.policy ? std::nullopt : std::optional(remedy)};
}

std::optional<Policy> fit_to(const Policy& policy, const FileSet& group, const Summary& summary) {
  const abi::Rule& rule = policy.rules()[0];
  if (!abi::rewrites(rule.strategy)) return policy;
  if (abi::replaces_mappings(rule.strategy)) return fit_to_mappings(policy, group);
  const bool changes_direct_reads = !abi::reads_from(rule.strategy, abi::Source::device) || rule.chunk != 0;
  const bool changes_cached_reads =
      !abi::reads_from(rule.strategy, abi::Source::page_cache) || rule.chunk != 0 || rule.nocache;
  uint64_t bytes = 0;
  uint64_t calls = 0;
  uint64_t below_min = 0;
  std::vector<const FileSummary*> taken;
  for (const FileSummary* file : group.files) {
    const bool has_no_device = file->storage && file->storage->in_memory;
    if (!(file->own_direct_calls > 0 ? changes_direct_reads : changes_cached_reads) ||
        file->is_copied_in_kernel() ||
        (rule.chunk != 0 && (file->opened_writable || !file->pattern.is_sequential())) ||
        (abi::reads_from(rule.strategy, abi::Source::device) && has_no_device))
      continue;
    taken.push_back(file);
    bytes += file->read_bytes;
    calls += file->read_calls;
    if (file->size_each() < rule.min_size) below_min += file->read_bytes;
  }
  const Figures own = FileSet(summary).sum;
  if (!is_material(bytes, calls, own.read_bytes + summary.mapping_work() + unseen_work(summary), own))
    return std::nullopt;
  const Policy fitted = policy.with(assurances_needed(rule, taken));
  if (fitted.vouches() && std::ranges::any_of(taken, &FileSummary::modified_in_run)) return std::nullopt;
  return below_min > bytes / 2 ? fitted.changed([](abi::Rule& each) { each.min_size = 0; }) : fitted;
}

}  // namespace readshim
