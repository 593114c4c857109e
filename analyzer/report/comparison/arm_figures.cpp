#include "analyzer/report/comparison/arm_figures.h"

#include <cmath>

namespace readshim {
namespace {

using namespace units;
using enum ArmFigure::Needs;

// An expression in `of`, the Source.
#define OF_ARM(...) [](const ArmFigure::Source& of) { return Quantity(__VA_ARGS__); }

template <double Spread::*kPart>
Quantity wall_seconds(const ArmFigure::Source& of) {
  const auto spread = of.arm.wall_seconds();
  return spread ? Quantity((*spread).*kPart, of.arm.was_cut_short() ? Accuracy::lower : Accuracy::exact)
                : Quantity();
}

template <auto kFigure>
Quantity of_profile(const ArmFigure::Source& of) {
  return of.arm.profile ? Quantity(of.profile.*kFigure) : Quantity();
}

// The kernel's counts say nothing if they leave some processes out.
template <auto kFigure>
Quantity counted(const Comparison& comparison, const Usage& usage) {
  return comparison.has_uncounted_processes() ? Quantity() : std::invoke(kFigure, usage);
}

Quantity device_bytes(const Comparison& comparison, const Usage& usage) {
  return comparison.knows_device_bytes() ? Quantity(usage.device_bytes) : Quantity();
}

Quantity device_requests(const Comparison& comparison, const Usage& usage) {
  return comparison.knows_device_bytes() ? Quantity(requests_of(usage)) : Quantity();
}

Quantity request_bytes(const Comparison& comparison, const Usage& usage) {
  return device_bytes(comparison, usage) / device_requests(comparison, usage);
}

Quantity estimated_seconds(const Comparison& comparison, const Usage& usage) {
  const Device& other = comparison.plan.conditions.device;
  const auto time = other.is_estimated() ? estimate_time(other, usage) : std::nullopt;
  return time ? Quantity(time->seconds(), Accuracy::estimate) : Quantity();
}

Quantity ready_seconds(const Comparison& /*comparison*/, const Usage& usage) { return usage.ready_seconds; }

// Samples can miss the peak.
template <uint64_t TreeMemory::*kPart>
Quantity tree_memory(const ArmFigure::Source& of) {
  const std::optional<TreeMemory>& memory = of.arm.record.memory;
  return memory ? Quantity((*memory).*kPart, Accuracy::lower) : Quantity();
}

template <auto kFigure>
Quantity of_cap(const Comparison& /*comparison*/, const Usage& usage) {
  return usage.cap ? Quantity((*usage.cap).*kFigure) : Quantity();
}

std::string saving(double value) { return (value < 0 ? "-" : "") + seconds(std::abs(value)); }
std::string prediction(double value) { return fmt::format("~{:.2f}x", value); }
std::string for_a_gigabyte(double each) { return seconds(each * 1e9); }

// A star marks a figure from the profile.
constexpr auto kFigures = std::to_array<ArmFigure>({
    {"saved_seconds", saving, "time saved", nullptr, OF_ARM(of.replay->saved_seconds(of.arm)), nullptr,
     replay, nullptr, true},
    {"predicted_speedup", prediction, "whole program, estimated", nullptr,
     OF_ARM(of.replay->predicted_speedup(of.arm)), nullptr, replay},
    {"estimated_seconds", seconds, "time there, estimated", nullptr, nullptr, estimated_seconds, estimate,
     "estimated_seconds_accuracy"},
    {"runs", whole, "runs", "slices", OF_ARM(of.arm.samples.size())},
    {"wall_seconds/median", seconds, "time, median", nullptr, wall_seconds<&Spread::median>, nullptr, nothing,
     "wall_seconds_accuracy"},
    {"wall_seconds/mean", seconds, "time, mean", nullptr, wall_seconds<&Spread::mean>, nullptr, nothing,
     "wall_seconds_accuracy"},
    {"wall_seconds/p95", seconds, "time, p95", nullptr, wall_seconds<&Spread::p95>, nullptr, nothing,
     "wall_seconds_accuracy"},
    {"cpu_seconds", seconds, "CPU time", nullptr, nullptr, counted<&Usage::cpu_seconds>},
    {"user_seconds", seconds, nullptr, nullptr, nullptr, counted<&Usage::user_seconds>},
    {"system_seconds", seconds, nullptr, nullptr, nullptr, counted<&Usage::system_seconds>},
    {"minor_faults", whole, "minor faults", nullptr, nullptr, counted<&Usage::minor_faults>},
    {"major_faults", whole, "major faults", nullptr, nullptr, counted<&Usage::major_faults>},
    {"device_bytes", bytes, "device bytes", nullptr, nullptr, device_bytes},
    {"device_requests", whole, "device requests", nullptr, nullptr, device_requests, device,
     "device_requests_accuracy"},
    {"device_request_bytes", bytes, "mean request", nullptr, nullptr, request_bytes, device,
     "device_request_accuracy"},
    {"peak_memory_bytes", bytes, "largest process", nullptr, nullptr, counted<&Usage::peak_memory_bytes>},
    {"private_memory_bytes", bytes, "private memory*", nullptr, tree_memory<&TreeMemory::private_bytes>,
     nullptr, nothing, "private_memory_accuracy"},
    {"shared_memory_bytes", bytes, "shared memory*", nullptr, tree_memory<&TreeMemory::shared_bytes>, nullptr,
     nothing, "shared_memory_accuracy"},
    {"cap_peak_bytes", bytes, "peak with cache", nullptr, nullptr, of_cap<&CapUsage::peak_bytes>, cap},
    {"reclaimed_bytes", bytes, "reclaimed", nullptr, nullptr, of_cap<&CapUsage::reclaimed_bytes>, cap},
    {"refault_bytes", bytes, "refaults", nullptr, nullptr, of_cap<&CapUsage::refault_bytes>, cap},
    {"throughput_bytes_per_second", units::rate, "throughput*", "read rate, median",
     OF_ARM(of.comparison.throughput_of(of.arm)), nullptr, nothing, "throughput_accuracy"},
    {"cpu_seconds_per_byte", for_a_gigabyte, nullptr, "CPU for 1 GB",
     OF_ARM(of.comparison.has_uncounted_processes() ? std::nullopt : of.arm.cpu_seconds_per_byte())},
    {"latency_ns/p50", nanoseconds, "read p50*", "read p50*", OF_ARM(of.profile.latency_at(0.5))},
    {"latency_ns/p95", nanoseconds, nullptr, nullptr, OF_ARM(of.profile.latency_at(0.95))},
    {"latency_ns/p99", nanoseconds, "read p99*", "read p99*", OF_ARM(of.profile.latency_at(0.99))},
    {"rewritten_share", units::percent, "rewritten*", "rewritten*", OF_ARM(of.profile.effect.rewritten_share),
     nullptr, nothing, "rewritten_share_accuracy"},
    {"loaded_bytes", bytes, nullptr, nullptr, of_profile<&Profile::loaded_bytes>},
    {"load_memory_bytes", bytes, nullptr, nullptr, of_profile<&Profile::copy_memory_bytes>, nullptr, nothing,
     "load_memory_accuracy"},
    {"ready_seconds", seconds, "ready after", nullptr, nullptr, ready_seconds, ready},
    {"read_seconds_per_byte", for_a_gigabyte, nullptr, "in reads for 1 GB",
     OF_ARM(of.arm.read_seconds_per_byte()), nullptr, standby},
    {"rounds_needed", whole, nullptr, nullptr, OF_ARM(of.arm.rounds_needed)},
    {"failed_runs", whole, nullptr, nullptr, OF_ARM(of.arm.record.failures)},
    {"saved_after_calls_seconds", seconds, nullptr, nullptr,
     OF_ARM(of.replay->saved_after_calls_seconds(of.arm)), nullptr, replay},
});

// Does not compile for a key that is not there.
consteval size_t place_of(std::string_view key) {
  size_t place = 0;
  while (kFigures.at(place).key != key) ++place;
  return place;
}

}  // namespace

std::span<const ArmFigure> arm_figures() { return kFigures; }
constexpr size_t kDeviceBytesFigure = place_of("device_bytes");
constexpr size_t kDeviceRequestsFigure = place_of("device_requests");
constexpr size_t kEstimatedSecondsFigure = place_of("estimated_seconds");

}  // namespace readshim
