// What a comparison says of its prefetch arm.
#include "analyzer/prefetch/fetch_list.h"
#include "analyzer/report/comparison/explanation.h"

namespace readshim {
namespace {

const Arm* timed_prefetch(const Comparison& comparison) {
  const auto arm = std::ranges::find_if(comparison.arms, &Arm::is_prefetch);
  return arm != comparison.arms.end() && arm->fetches && !arm->samples.empty() ? &*arm : nullptr;
}

// What a typical run took from the device beyond the list. 0 if that is little, or unknown.
uint64_t unforeseen_bytes(const Comparison& comparison, const Arm& arm) {
  const FetchList& list = *arm.fetches;
  const auto fetched = static_cast<uint64_t>(
      arm.median([](const Usage& usage) { return static_cast<double>(usage.device_bytes); }).value_or(0));
  const uint64_t beyond = excess(fetched, list.bytes + list.direct_bytes);
  const bool is_material = beyond > list.bytes / 2 + 256 * units::kKiB;
  return is_material && comparison.knows_device_bytes() ? beyond : 0;
}

// Whether the prefetch knew the run's whole future, and had room for it.
bool was_perfect(const Comparison& comparison, const Arm& arm) {
  return arm.fetches->omissions().empty() && !arm.fetches->has_untouched_pages &&
         unforeseen_bytes(comparison, arm) == 0;
}

}  // namespace

std::string meaning_of_prefetch(const Comparison& comparison, const Arm& winner) {
  if (winner.fetches->has_untouched_pages)
    return " A port may gain more, by loading only the pages that it uses.";
  return fmt::format(
      " That is the most that a port could gain by prefetching{}, since a real program does not know its "
      "future.",
      was_perfect(comparison, winner) ? "" : " these pages");
}

void explain_prefetch(const Comparison& comparison, std::vector<std::string>& reasons) {
  const Arm* arm = timed_prefetch(comparison);
  if (arm == nullptr) return;
  const FetchList& list = *arm->fetches;
  std::string text = fmt::format(
      "The prefetch arm is no policy to apply. A process beside the untouched program loads the {} that the "
      "profile touched, in {}, and its CPU time and device bytes count for the arm.",
      units::bytes(list.bytes), units::count(list.requests.size(), "request"));
  if (list.has_untouched_pages)
    text += " For mappings that is an upper bound, so a port might load less and gain much more.";
  if (arm->verdict == Verdict::faster) {
    if (arm != comparison.winner() && !list.has_untouched_pages)
      text += " It shows the most that a port could gain by prefetching.";
    text +=
        " A port would ask for pages before it needs them, with POSIX_FADV_WILLNEED, MADV_WILLNEED or "
        "io_uring.";
  } else if ((arm->verdict == Verdict::slower || arm->verdict == Verdict::no_difference) &&
             was_perfect(comparison, *arm)) {
    text += " It shows the most that a port could gain by prefetching, which here is nothing.";
  }
  reasons.push_back(text);
}

void warn_of_prefetch(const Comparison& comparison, Findings& warnings) {
  const Arm* arm = timed_prefetch(comparison);
  if (arm == nullptr) return;
  append(warnings, arm->fetches->omissions());
  if (const uint64_t beyond = unforeseen_bytes(comparison, *arm);
      beyond > 0 && arm->fetches->bytes_past_limit == 0)
    warnings.add(
        FindingId::unforeseen_reads,
        "Under prefetch, a run took {} from the device beyond the {} that the profile touched, so a port "
        "may gain more. Either the program reads other pages in each run, and needs a fixed seed and a "
        "fixed amount of work; or it got ahead of the prefetch, and the kernel read ahead for it.",
        units::bytes(beyond), units::bytes(arm->fetches->bytes));
}

}  // namespace readshim
