#include "analyzer/advice/effect.h"

#include <fmt/format.h>

#include <algorithm>

#include "analyzer/advice/preread_use.h"
#include "analyzer/advice/rule_limits.h"
#include "analyzer/base/text.h"
#include "analyzer/base/units.h"
#include "analyzer/trace/names.h"

namespace readshim {
namespace {

using abi::Reason;
using abi::StrategyId;
using units::percent;
using units::ratio;

Figures own_figures(const Summary& summary) {
  return FileGroup(summary, [](auto&) { return true; }).sum;
}

// The kernel does not count reads through io_uring or AIO, so there any part of an open file may have been
// read.
uint64_t unseen_work(const Summary& summary) {
  uint64_t bytes = summary.has_material_unseen_bytes() ? summary.unseen_bytes.value_or(0) : 0;
  if (!summary.reads_asynchronously()) return bytes;
  for (const FileSummary& file : summary.files) {
    if (!file.is_system) bytes += file.size - std::min(file.size, file.read_bytes + file.mapped_bytes);
  }
  return bytes;
}

// Small reads can be most of the time although they are few of the bytes, so their number counts too.
bool is_material(uint64_t bytes, uint64_t calls, uint64_t work, const Figures& all) {
  return ratio(bytes, work) >= 0.02 || (calls >= 1000 && ratio(calls, all.read_calls) >= 0.05);
}

bool advice_is_material(const Summary& summary, const Figures& own) {
  const FileGroup advised(summary, [](const FileSummary& file) { return file.advice_applied > 0; });
  // Advice is given to the file, so it also reaches reads that the shim cannot see.
  return !advised.files.empty() &&
         (summary.missed_much() ||
          is_material(advised.sum.read_bytes + advised.sum.mapped_bytes, advised.sum.read_calls,
                      own.read_bytes + own.mapped_bytes, own));
}

// A strategy can serve a read and still refuse an option, as `direct:chunk` does on a writable descriptor.
// Then the arm is not the one that was asked for.
std::optional<Reason> refused_option(const Summary& summary) {
  const Figures taken =
      FileGroup(summary, [](const FileSummary& file) { return abi::serves_reads(file.strategy); }).sum;
  const auto reason = main_fallback(taken);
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
    const abi::Rule* original = &summary.policy.rules()[index++];
    if (rule.strategy == StrategyId::native) return;
    const FileGroup taken(summary, [&](const FileSummary& file) {
      return summary.policy.match(file) == original && file.size_each() >= rule.min_size;
    });
    const Assurances asked = taken.sum.fallbacks.contains(reason) || summary.policy.rules().size() == 1
                                 ? words_for(reason).lifted_by
                                 : Assurances();
    (asked | assurances_needed(rule, taken.files)).add_to(rule);
  });
}

void explain_why_not(const Summary& summary, const Figures& own, uint64_t mapping_bytes, Effect& effect) {
  const uint64_t unseen = unseen_work(summary);
  const uint64_t work = own.read_bytes + mapping_bytes + unseen;
  const bool advises = std::ranges::any_of(
      summary.policy.rules(), [](const abi::Rule& rule) { return rule.advice != abi::Advice::unset; });
  const auto fallback = main_fallback(own);
  const uint64_t fallback_bytes = fallback ? bytes_lost_to(*fallback, own) : 0;
  const MissedByName missed = missed_by_name(summary);
  const Figures offered = preread_files(summary).sum;
  const auto refusal = main_fallback(offered);
  const bool only_prereads =
      summary.policy.uses(StrategyId::preread) &&
      std::ranges::none_of(summary.policy.rules(), abi::serves_reads, &abi::Rule::strategy);
  if (!summary.unmatched_globs.empty() && own.rewritten_bytes + own.loaded_bytes + fallback_bytes == 0) {
    effect.why_not = "its glob matched no file; check it against `readshim run`";
  } else if (refusal && (only_prereads || mapping_bytes > work / 2)) {
    blame(*refusal, summary, effect);
  } else if (only_prereads && offered.loaded_bytes == 0) {
    effect.why_not = "preread replaces mappings, and the program made none of a file that it takes";
  } else if (unseen > work / 2) {
    effect.why_not = "most of the program's reads were not seen, and no policy can change those";
    effect.needs_ptrace = true;
  } else if (mapping_bytes > work / 2 && !advises && !only_prereads) {
    effect.why_not = fmt::format(
        "the program maps its files itself, and read calls are {} of its work; try native:advice=random or "
        "native:advice=willneed",
        percent(ratio(own.read_bytes, work)));
    effect.instead = Policy::parse("native:advice=random");
  } else if (missed.bytes > fallback_bytes && is_material(missed.bytes, 0, work, own)) {
    effect.why_not = missed.cause + "; add a rule for that name";
    effect.instead = missed.instead;
  } else if (own.rewritten_bytes - std::min(own.rewritten_bytes, own.changed_bytes) > fallback_bytes) {
    blame(Reason::same_call, summary, effect);
  } else if (fallback && fallback_bytes >= own.changed_bytes) {
    blame(*fallback, summary, effect);
  } else if (work > 0) {
    effect.why_not =
        fmt::format("its rules change {} of the program's work; see the files with `readshim run`",
                    percent(ratio(own.changed_bytes + loaded_work(summary, mapping_bytes), work)));
  } else {
    effect.why_not = summary.is_under_load()
                         ? "the server read no file under the load, as far as the shim could see; "
                           "check with `readshim run --load`"
                         : "the program read no file that the shim could see; check with "
                           "`readshim run`, and if it is a client, compare its server with --load";
  }
}

}  // namespace

uint64_t mapping_work(const Figures& figures) {
  return figures.mapping_touched_bytes ? *figures.mapping_touched_bytes + figures.prefaulted_bytes
                                       : figures.mapped_bytes;
}

uint64_t mapping_work(const Summary& summary) {
  uint64_t bytes = 0;
  for (const FileSummary& file : summary.files) bytes += file.is_system ? 0 : mapping_work(file);
  return bytes;
}

std::optional<double> rewritten_share(const Summary& summary, uint64_t mapping_bytes) {
  const Figures& totals = summary.totals;
  if (!summary.traced || (summary.reads_asynchronously() && totals.rewritten_bytes + totals.loaded_bytes > 0))
    return std::nullopt;
  return ratio(totals.rewritten_bytes + loaded_work(summary, mapping_bytes),
               totals.read_bytes + mapping_bytes + (summary.filtered ? 0 : unseen_work(summary)));
}

Effect effect_of(const Summary& summary, uint64_t mapping_bytes) {
  Effect effect{false, "", {}, rewritten_share(summary, mapping_bytes)};
  if (!summary.traced) {
    effect.why_not = "the program could not be traced, so the library cannot change it either";
    effect.needs_ptrace = std::ranges::any_of(summary.untraced, [](const UntracedProgram& untraced) {
      return untraced.program.kind == ProgramKind::go || untraced.program.kind == ProgramKind::static_program;
    });
    return effect;
  }
  if (const auto reason = refused_option(summary)) {
    blame(*reason, summary, effect);
    return effect;
  }
  const Figures own = own_figures(summary);
  const Figures& totals = summary.totals;
  // A change to locale data or a library is no answer about the program's files, unless that is all it reads.
  const bool reads_only_system_files = own.read_bytes + own.mapped_bytes + unseen_work(summary) == 0;
  effect.applied = reads_only_system_files
                       ? totals.changed_bytes + kept_bytes(totals) >= 64 * units::kKiB ||
                             (totals.advice_applied > 0 && totals.read_bytes >= units::kMiB)
                       : advice_is_material(summary, own) ||
                             is_material(own.changed_bytes + kept_bytes(own), own.changed_calls,
                                         own.read_bytes + mapping_bytes + unseen_work(summary), own);
  if (!effect.applied) explain_why_not(summary, own, mapping_bytes, effect);
  return effect;
}

std::optional<Reason> main_fallback(const Figures& figures) {
  const auto most = std::ranges::max_element(figures.fallback_bytes, {},
                                             [&](auto entry) { return bytes_lost_to(entry.first, figures); });
  return most != figures.fallback_bytes.end() ? std::optional(most->first) : std::nullopt;
}

Remedy remedy_for(const Summary& summary, Reason reason) {
  const ReasonWords words = words_for(reason);
  const Policy changed = summary.policy.changed([&](abi::Rule& rule) {
    if (rule.strategy == StrategyId::native) return;
    if (reason == Reason::too_small) rule.min_size = 0;
    if (reason == Reason::direct_unsupported) rule.via_direct = false;
    if (reason == Reason::already_direct && rule.strategy == StrategyId::direct) {
      const Assurances given = Assurances::of(rule);
      given.add_to(rule = {.strategy = StrategyId::buffered, .min_size = rule.min_size, .glob = rule.glob});
    }
  });
  if (changed == summary.policy && !words.lifted_by) return {std::string(words.remedy), std::nullopt};
  const Policy remedy = with_assurances(changed, reason, summary);
  const Assurances added = words.lifted_by | remedy.assurances().beyond(summary.policy.assurances());
  std::vector<std::string> parts;
  if (!words.remedy.empty()) parts.emplace_back(words.remedy);
  if (const FileSummary* file = added.include(kStable) ? find_changed_input(summary, remedy) : nullptr) {
    parts.push_back(
        fmt::format("that takes stable, which may not be true of {}, since it changed during the run",
                    shorten(printable(file->path), 400)));
    return {join(parts, ", but "), std::nullopt};
  }
  if (added.include(kLibcOnly) && summary.has_material_unseen_bytes()) {
    parts.emplace_back(
        "that takes libc-only, which may not be true, since the program read files without libc");
    return {join(parts, ", but "), std::nullopt};
  }
  if (added)
    parts.push_back(fmt::format("add {} if you know that {}", join(added.names(), " and "), added.meaning()));
  return {join(parts, ", and "), remedy == summary.policy ? std::nullopt : std::optional(remedy)};
}

std::optional<Policy> fit_to(const Policy& policy, const FileGroup& group, const Summary& summary) {
  const abi::Rule& rule = policy.rules()[0];
  if (rule.strategy == StrategyId::native) return policy;
  if (rule.strategy == StrategyId::preread) return fit_to_mappings(policy, group);
  const bool changes_direct_reads = rule.strategy != StrategyId::direct || rule.chunk != 0;
  const bool changes_cached_reads = rule.strategy != StrategyId::buffered || rule.chunk != 0 || rule.nocache;
  uint64_t bytes = 0;
  uint64_t calls = 0;
  uint64_t below_min = 0;
  std::vector<const FileSummary*> taken;
  for (const FileSummary* file : group.files) {
    const bool has_no_device = file->storage && file->storage->in_memory;
    if (!(file->own_direct_calls > 0 ? changes_direct_reads : changes_cached_reads) ||
        is_copied_in_kernel(*file) ||
        (rule.chunk != 0 && (file->opened_writable || file->pattern.name() != "sequential")) ||
        (rule.strategy == StrategyId::direct && has_no_device))
      continue;
    taken.push_back(file);
    bytes += file->read_bytes;
    calls += file->read_calls;
    if (file->size_each() < rule.min_size) below_min += file->read_bytes;
  }
  const Figures own = own_figures(summary);
  if (!is_material(bytes, calls, own.read_bytes + mapping_work(summary) + unseen_work(summary), own))
    return std::nullopt;
  const Policy fitted = policy.with(assurances_needed(rule, taken));
  if (fitted.vouches() && std::ranges::any_of(taken, &FileSummary::modified_in_run)) return std::nullopt;
  return below_min > bytes / 2 ? fitted.changed([](abi::Rule& each) { each.min_size = 0; }) : fitted;
}

}  // namespace readshim
