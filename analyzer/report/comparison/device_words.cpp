// What a comparison says of the storage that it was made on, or made for.
#include "analyzer/report/comparison/explanation.h"

namespace readshim {
namespace {

bool was_timed_on_device(const Comparison& comparison) {
  const Conditions& conditions = comparison.plan.conditions;
  return !comparison.baseline().samples.empty() &&
         (conditions.reaches_device() || conditions.device.is_given());
}

std::string own_device(const Comparison& comparison) {
  const Storage storage = comparison.cache.storage.value_or(Storage{});
  std::string text =
      !storage.device.empty()
          ? fmt::format("the {}disk {}", storage.is_virtual ? "virtual " : "", printable(storage.device))
      : storage.file_system.empty() ? "this machine's storage"
                                    : "this machine's " + printable(storage.file_system);
  const auto& asked = comparison.plan.conditions.device.read_ahead_bytes;
  if (const auto read_ahead = asked ? asked : storage.read_ahead_bytes)
    text += fmt::format(", with {} of read-ahead", units::bytes(*read_ahead));
  const auto latency = comparison.baseline().median([](const Usage& usage) {
    // The kernel's sum is in whole milliseconds.
    const bool is_known = requests_of(usage).value > 0U && usage.disk.request_seconds >= 0.005;
    return is_known ? std::optional(units::ratio(usage.disk.request_seconds, usage.disk.requests))
                    : std::nullopt;
  });
  return text + (latency ? fmt::format(", where a request took about {}", units::seconds(*latency)) : "");
}

// Only a winner that asks more of the device, in requests or in bytes, can lose on a slower one.
std::string what_could_reverse_it(const Comparison& comparison, const Arm& winner) {
  const Arm& baseline = comparison.baseline();
  const auto fetched = [](const Usage& usage) { return Quantity(usage.device_bytes).value; };
  const double requests =
      units::ratio(typical_requests(winner).value_or(0), typical_requests(baseline).value_or(0));
  const double bytes = units::ratio(winner.median(fetched).value_or(0), baseline.median(fetched).value_or(0));
  constexpr double kClearlyMore = 1.2;
  if (std::max(requests, bytes) < kClearlyMore) return "";
  return fmt::format(
      "{} {} {} as {}, so it may lose on slower storage. For a common cloud volume, add --device "
      "iops=3000,bandwidth=125M.",
      winner.label(), requests > bytes ? "makes" : "fetches", units::times(std::max(requests, bytes)),
      requests > bytes ? "many requests" : "many bytes");
}

}  // namespace

std::string device_of_verdict(const Comparison& comparison) {
  const Device& device = comparison.plan.conditions.device;
  if (!was_timed_on_device(comparison)) return "";
  if (!device.has_speed()) return fmt::format(" This holds for {}.", own_device(comparison));
  return fmt::format(" This is {} for a device with {}.", device.is_capped() ? "measured" : "an estimate",
                     device.label());
}

std::vector<std::string> reasons_about_device(const Comparison& comparison) {
  const Device& device = comparison.plan.conditions.device;
  const Arm* winner = comparison.winner();
  std::vector<std::string> reasons;
  if (!was_timed_on_device(comparison)) return reasons;
  if (winner != nullptr && winner->read_ahead_bytes) {
    reasons.push_back(
        fmt::format("To apply it to all that use the device, until the next boot, run as root: echo {} > {}",
                    *winner->read_ahead_bytes / units::kKiB,
                    shell_word(comparison.cache.storage.value_or(Storage{}).read_ahead_setting)));
  }
  if (device.is_estimated()) {
    reasons.push_back(fmt::format(
        "Each time is estimated from the requests, bytes and waits of a run on {}. The intervals include the "
        "estimate's own error.{}",
        own_device(comparison),
        device.why_not_capped.empty() ? ""
                                      : " The runs could not be capped: " + device.why_not_capped + "."));
  } else if (winner != nullptr && !device.has_speed() && comparison.knows_device_bytes()) {
    if (const std::string text = what_could_reverse_it(comparison, *winner); !text.empty())
      reasons.push_back(text);
  }
  return reasons;
}

}  // namespace readshim
