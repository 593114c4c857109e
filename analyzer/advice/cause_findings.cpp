// A finding for each cause that takes time: the evidence, what the program could do, and how to test that.
#include "analyzer/advice/causes.h"
#include "analyzer/advice/findings.h"
#include "analyzer/advice/preread_use.h"

namespace readshim {
namespace {

using namespace units;
using Id = FindingId;
using enum Idea;

class Wording {
 public:
  Wording(const Summary& summary, const Diagnosis& diagnosis)
      : summary_(summary),
        files_(diagnosis.files),
        file_(*files_.files.at(0)),
        sum_(files_.sum),
        cost_(diagnosis.cost),
        ways_(alternatives_for(summary, diagnosis)),
        name_(files_.name()) {
    describe(diagnosis.cause);
  }

  Finding finding{};
  std::vector<Idea> ideas;

 private:
  template <class... Arguments>
  void say(Id id, std::vector<Idea> to_try, fmt::format_string<Arguments...> message,
           Arguments&&... arguments) {
    finding = {id, fmt::format(message, std::forward<Arguments>(arguments)...)};
    ideas = std::move(to_try);
  }

  std::string order() const {
    return sum_.main_pattern().in_words(sum_.is_mapped() ? sum_.mapping_touched_bytes.accuracy
                                                         : Accuracy::exact);
  }
  // "/data/a.db is read at random, in 3,000 reads of 4 KiB".
  std::string use() const {
    const char* is = files_.count > 1 ? "are" : "is";
    if (sum_.is_mapped()) return fmt::format("{} {} mapped, and first touched {}", name_, is, order());
    return fmt::format("{} {} read {}, by {} of {} on average", name_, is, order(),
                       count(sum_.read_calls, "call"), bytes(sum_.mean_read()));
  }
  std::string supplied() const {
    return fmt::format("about {} in requests of {}", bytes(cost_.fetched_bytes),
                       bytes(ratio(cost_.fetched_bytes, cost_.requests)));
  }
  std::string touched() const { return sum_.touched_bytes.in_words(bytes); }
  std::string read_ahead() const {
    const auto size = summary_.read_ahead_of(file_);
    return "the device's read-ahead" + (size ? " of " + bytes(*size) : "");
  }
  std::string hint(const char* name) const {
    return std::string(sum_.is_mapped() ? "MADV_" : "POSIX_FADV_") + name;
  }
  const char* adviser() const { return file_.policy_advice.any() ? "The policy" : "The program"; }
  bool is_worth_copying() const { return std::ranges::count(worth_copying(summary_).files, &file_) > 0; }
  bool is_direct_by_policy() const { return sum_.own_direct_calls == 0; }
  // Chunks that are read ahead are wasted at each jump, and put no more in flight than a large read does.
  bool suits_direct_chunks() const {
    const bool is_one_scan =
        ratio(sum_.pattern.sequential, sum_.pattern.reads()) > 0.95 && sum_.pattern.streams <= 1;
    return !sum_.is_mapped() && is_one_scan && sum_.mean_read() >= 64 * kKiB &&
           (sum_.direct_bytes == 0 || sum_.mean_read() < 4 * kMiB);
  }
  Idea random_hint() const {
    return sum_.is_mapped()                                        ? hint_scattered_mapping
           : abi::reads_from(file_.strategy, abi::Source::mapping) ? map_scatter
                                                                   : hint_scatter;
  }
  Idea sequential_hint() const { return sum_.is_mapped() ? hint_scanned_mapping : hint_scan; }
  std::vector<Idea> if_own_direct(const std::vector<Idea>& to_try) const {
    return is_direct_by_policy() ? std::vector<Idea>() : to_try;
  }
  const char* without_direct() const {
    return is_direct_by_policy() ? "The policy does that, so leave it out." : "Leave out O_DIRECT.";
  }

  void describe_unused_prefetch() {
    say(Id::unused_prefetch, {drop_prefetch}, "The program {} {} of {}, {}. Leave out {}.",
        sum_.prefaulted_bytes > 0 ? "prefaults" : "prefetches",
        bytes(std::max(sum_.prefaulted_bytes,
                       std::min(sum_.prefetched_bytes, static_cast<uint64_t>(cost_.fetched_bytes)))),
        name_,
        file_.prefault_hides_use ? "and spends too little time in its own code to have used half of that"
                                 : "and uses " + touched(),
        sum_.prefaulted_bytes > 0 ? "MAP_POPULATE or MADV_POPULATE_READ"
                                  : "its WILLNEED hints or readahead calls");
  }

  void describe_random_hint() {
    const bool prefaults = sum_.prefaulted_bytes > sum_.mapped_bytes / 2;
    const bool is_scan = prefaults || sum_.main_pattern().is_sequential();
    // Read-ahead knows nothing of records, so it pays only by a wide margin.
    const bool wants_read_ahead = is_scan || ways_.with_read_ahead < kWorthAChange / 2;
    say(Id::advice_against_pattern,
        is_scan            ? std::vector{drop_order_hint, sequential_hint()}
        : wants_read_ahead ? std::vector{drop_order_hint, ask_ahead}
                           : std::vector{ask_ahead},
        "{} gives {}, which turns read-ahead off, but {}. So the device supplied {}, one after another. {}",
        adviser(), hint("RANDOM"), prefaults ? "then prefaults " + name_ : use(), supplied(),
        wants_read_ahead
            ? "Leave out the hint."
            : fmt::format("Keep the hint, and ask for each record with {} first.", hint("WILLNEED")));
  }

  void describe_read_ahead() {
    // Without read-ahead, each page of a record in a mapping would wait for a request of its own.
    const bool hint_pays = ways_.without_read_ahead < kWorthAChange;
    const bool would_load = ways_.loaded_whole < std::min(ways_.without_read_ahead, kWorthAChange);
    const bool is_unsure = sum_.is_mapped() && file_.has_inexact_mapping;
    std::vector<Idea> to_try{would_load ? load_whole : hint_pays ? random_hint() : ask_ahead};
    if (would_load || (hint_pays && is_unsure)) to_try.push_back(ask_ahead);
    const std::string by_record =
        fmt::format("ask for each record with {}, or with one pread", hint("WILLNEED"));
    say(Id::read_amplification, to_try,
        "{}, and {} fetched pages that were not used: the device supplied about {}, of which {} was touched. "
        "{}",
        use(), read_ahead(), bytes(cost_.fetched_bytes), touched(),
        would_load ? "That is much of the file, so load it whole, in large requests."
        : !hint_pays
            ? fmt::format("{} would make each page wait by itself, so {}.", hint("RANDOM"), by_record)
        : is_unsure ? fmt::format("Turn that off with {}; and if a record has many pages, {}.",
                                  hint("RANDOM"), by_record)
                    : fmt::format("Turn that off with {}.", hint("RANDOM")));
  }

  void describe_cold_scan() {
    if (file_.prefault_hides_use) {
      say(Id::mostly_touched, {},
          "The program prefaults {} of {}, and waits while the device supplies {}. If it uses all of that, "
          "only a "
          "faster device or a warm cache would help much, and --touch exact tells whether it does.",
          bytes(sum_.prefaulted_bytes), name_, supplied());
      if (summary_.run.touch != abi::TouchMode::exact && !summary_.run.is_by_ptrace)
        finding.command = run_line(summary_, {"--touch", "exact"});
      return;
    }
    const bool is_hinted =
        file_.was_advised(abi::Advice::sequential) || sum_.direct_bytes + sum_.prefaulted_bytes > 0;
    std::vector<Idea> to_try;
    // A program that drops pages may drop those that were read ahead, and would then lose more of them.
    if (!is_hinted && sum_.eviction_hints == 0) to_try.push_back(sequential_hint());
    if (is_worth_copying()) to_try.push_back(copy_mapping_directly);
    if (suits_direct_chunks()) to_try.push_back(scan_directly);
    say(sum_.is_mapped() ? Id::scanned_mapping : Id::cold_scan, to_try,
        "{}, and waits for the device, which supplied {}{}. Keeping more in flight helps only if the device "
        "has bandwidth to spare.",
        sum_.prefaulted_bytes > 0 ? "The program prefaults " + name_ : use(), supplied(),
        sum_.direct_bytes > 0 ? "" : " under " + read_ahead());
  }

  void describe_wait(Cause cause) {
    switch (cause) {
      case Cause::random_hint:
        return describe_random_hint();
      case Cause::read_ahead:
        return describe_read_ahead();
      case Cause::cold_scan:
        return describe_cold_scan();
      case Cause::sequential_hint:
        return say(Id::advice_against_pattern,
                   ways_.without_read_ahead < kWorthAChange ? std::vector{random_hint(), drop_order_hint}
                                                            : std::vector{drop_order_hint, ask_ahead},
                   "{} gives {}, but {}. So the device supplied about {}, of which {} was touched. {}",
                   adviser(), hint("SEQUENTIAL"), use(), bytes(cost_.fetched_bytes), touched(),
                   ways_.without_read_ahead < kWorthAChange
                       ? fmt::format("Give {} in its place.", hint("RANDOM"))
                       : "Leave out the hint.");
      case Cause::dropped_pages:
        return say(Id::dropped_pages, {suits_direct_chunks() ? scan_directly : keep_bytes},
                   "The program drops pages of {} from the cache, in {}, and then needs them again: the "
                   "device supplied about {} for "
                   "the {} that it uses. Drop only what it has finished with.",
                   name_, count(sum_.eviction_hints, "call"), bytes(cost_.fetched_bytes), touched());
      case Cause::eviction:
        return say(Id::thrashing,
                   sum_.is_mapped() ? std::vector{read_in_place_of_faults} : std::vector{read_directly},
                   "{}. The device supplied about {} for the {} that is used, because pages were evicted and "
                   "fetched again. More "
                   "memory is the fix. Short of that, {} spares the kernel some work.",
                   use(), bytes(cost_.fetched_bytes), touched(), sum_.is_mapped() ? "pread" : "O_DIRECT");
      case Cause::direct_on_cached:
        return say(Id::direct_on_warm_cache, if_own_direct({use_cache}),
                   "{} of {} was read with O_DIRECT while it was in the page cache, so the device did what "
                   "memory could have. {}",
                   bytes(sum_.direct_bytes), name_, without_direct());
      case Cause::direct_rereads:
        return say(Id::repeated_reads, if_own_direct({use_cache}),
                   "{} of {} was read with O_DIRECT, which is the same {} again and again, each time from "
                   "the device. {}",
                   bytes(sum_.direct_bytes), name_, touched(), without_direct());
      case Cause::small_direct_scan:
        return say(Id::tiny_direct_reads,
                   is_direct_by_policy() ? std::vector{scan_directly} : std::vector{use_cache, scan_directly},
                   "{}, with O_DIRECT. That has no read-ahead, so each waits for the device. Leave out "
                   "O_DIRECT, or read in larger pieces.",
                   use());
      case Cause::piecemeal_load:
        return say(sum_.is_mapped() ? Id::scattered_mapping : Id::one_at_a_time,
                   is_worth_copying() ? std::vector{load_whole, copy_mapping_directly, ask_ahead}
                                      : std::vector{load_whole, ask_ahead},
                   "{}. The device supplied {}, and a thread waits for each before it makes the next. "
                   "Loading all of it first, in large requests, would take the device less time.",
                   use(), supplied());
      case Cause::one_at_a_time:
        return say(Id::one_at_a_time, {ask_ahead},
                   "{}. The device supplied {}, and a thread waits for each before it makes the next, "
                   "although a device can serve many at "
                   "once. Ask for pages before they are needed, with {}io_uring or more threads.",
                   use(), supplied(), sum_.direct_bytes > 0 ? "" : hint("WILLNEED") + ", ");
      case Cause::cold_small_files:
        return say(Id::one_at_a_time, {ask_ahead},
                   "The program waits for the device for one small file after another, in {}. Ask for the "
                   "next files before they are "
                   "needed, with POSIX_FADV_WILLNEED or more threads, or pack them into one.",
                   name_);
      default:
        return say(Id::device_bound, {},
                   "{}. The program already {}, and the device supplied {}. Only a faster device, a warm "
                   "cache or reading less would help much.",
                   use(), sum_.mean_read() >= kLargeRead ? "asks for much at a time" : "asks ahead",
                   supplied());
    }
  }

  void describe(Cause cause) {
    switch (cause) {
      case Cause::unused_prefetch:
        return describe_unused_prefetch();
      case Cause::small_reads:
        return say(Id::small_reads, {map_reads, buffer_small_reads},
                   "{}. At that size the system call costs more than the copy. Read through a buffer, or "
                   "from a mapping.",
                   use());
      case Cause::scattered_reads:
        return say(Id::hot_random_reads, {map_reads},
                   "{}, from the page cache. A mapping would serve those with no system call.", use());
      case Cause::rereads:
        return say(Id::repeated_reads, {keep_bytes},
                   "The program reads the same {} of {} again and again, {} in all{}. Keep what it has read.",
                   touched(), name_, bytes(sum_.read_bytes),
                   sum_.count_of(abi::Op::open) > 2 * files_.count
                       ? ", after " + count(sum_.count_of(abi::Op::open), "open")
                       : "");
      case Cause::small_files:
        return say(Id::small_files, {},
                   "The program opens {} and reads {} from each on average, so the calls cost more than the "
                   "bytes. A mapping would "
                   "cost more still. Only fewer and larger files would help.",
                   name_, bytes(ratio(sum_.read_bytes, files_.count)));
      case Cause::mapping_per_file:
        return say(Id::many_mappings, {},
                   "The program makes {} of {}, and uses {} of them in all. To make, fault in and remove a "
                   "mapping costs more "
                   "than to copy so little. Keep the mappings, or use read.",
                   count(sum_.count_of(abi::Op::mmap), "mapping"), name_, touched());
      case Cause::large_copies:
        return say(Id::large_copies, {use_in_place},
                   "{}, from the page cache. At that size the copy is the cost, and no policy saves it. A "
                   "port that used the bytes "
                   "in a mapping, where they lie, would.",
                   use());
      case Cause::first_faults:
        return say(Id::first_faults, {},
                   "{}. Its pages are cached, but a process must still fault in each that it uses, {} here. "
                   "That is paid once for "
                   "each mapping, so keep the process and its mappings.",
                   use(), sum_.mapping_touched_bytes.in_words(bytes));
      default:
        return describe_wait(cause);
    }
  }

  const Summary& summary_;
  const FileSet& files_;
  const FileSummary& file_;  // the busiest
  const Figures& sum_;
  const FileCost& cost_;
  Alternatives ways_;
  std::string name_;
};

void add_saving(const Summary& summary, const FileCosts& costs, double seconds, Finding& finding) {
  finding.is_ranked = true;
  if (!costs.is_measured) return;
  finding.saving_seconds = seconds;
  finding.message += fmt::format(
      " A fix could save up to about {:.0f}% of {} ({}).", std::min(99.0, 100 * seconds / costs.run_seconds),
      summary.scope.is_under_load() ? "the server's busy time"
      : summary.estimated_time()    ? "the run on that device"
                                    : "the run",
      units::seconds(seconds) +
          (summary.scope.is_under_load() ? " of " + units::seconds(costs.run_seconds) : ""));
}

// For a run whose data takes under half of its time.
void say_what_else_takes_time(const Summary& summary, const FileCosts& costs, Findings& findings) {
  constexpr double kLongEnough = 0.05;
  double of_data = 0;
  double of_system = costs.unclaimed_seconds;
  for (size_t i = 0; i < summary.files.size(); ++i)
    (summary.files[i].is_system ? of_system : of_data) +=
        costs.of_files[i].device_seconds + costs.of_files[i].memory_seconds;
  const std::optional<Usage>& usage = summary.used.usage;
  if (!costs.is_measured || !usage || !summary.coverage.saw(Seen::all) || summary.scope.filtered ||
      costs.run_seconds < kLongEnough || of_data > costs.run_seconds / 2)
    return;
  const auto share = [&](double seconds) { return percent(std::min(1.0, seconds / costs.run_seconds)); };
  if (of_system > costs.run_seconds / 3) {
    findings.add(Id::system_files,
                 "System files, such as libraries, modules and class archives, take {} of the time by "
                 "estimate, and the program's data {}. "
                 "If some of them are its data, name those with --path.",
                 share(of_system), share(of_data));
  } else {
    const bool computes = usage->cpu_seconds() - of_data > costs.run_seconds / 3;
    findings.add(
        Id::not_io_bound,
        "Reading is not what makes this program slow: by estimate it takes {} of the time{}. {}",
        share(of_data), summary.totals.changed_bytes > 0 ? " under this policy" : "",
        !computes ? "For most of the rest it waits for something else, such as a socket, a lock, a write or "
                    "a timer."
        : usage->user_seconds >= usage->system_seconds - of_data
            ? "Most of the rest is spent in its own code, which a CPU profiler such as perf would show."
            : "Most of the rest is spent in the kernel, as for writes or new memory, which perf would show.");
  }
  findings.back().is_ranked = true;
}

}  // namespace

void find_causes(const Summary& summary, Findings& findings) {
  const FileCosts costs = costs_of(summary);
  for (const Diagnosis& diagnosis : diagnose(summary, costs)) {
    const Wording wording(summary, diagnosis);
    Finding& finding = findings.emplace_back(wording.finding);
    add_saving(summary, costs, diagnosis.seconds, finding);
    if (!wording.ideas.empty() || finding.command.empty())
      offer(finding, summary, diagnosis.files, wording.ideas);
    // Only the program's own code can mend these, so the next step is to find that code.
    constexpr std::array kInTheCode{Cause::mapping_per_file, Cause::small_files, Cause::rereads,
                                    Cause::dropped_pages};
    if (std::ranges::count(kInTheCode, diagnosis.cause) > 0 && finding.command.empty() &&
        summary.call_sites.empty() && !summary.run.is_by_ptrace)
      finding.command = run_line(summary, {"--stacks"});
  }
  say_what_else_takes_time(summary, costs, findings);
}

}  // namespace readshim
