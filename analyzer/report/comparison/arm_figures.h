// The figures of an arm. One row of the table in arm_figures.cpp puts a figure into the JSON, the CSV and the
// text.
#pragma once

#include <span>

#include "analyzer/replay/replay.h"

namespace readshim {

struct ArmFigure {
  struct Source {
    const Comparison& comparison;
    const Arm& arm;
    const Profile& profile;  // the arm's, or an empty one
    const Replay* replay;
  };
  enum class Needs : uint8_t { nothing, cap, replay, estimate, device, ready, standby };

  const char* key;  // a path in the JSON
  Unit unit;
  // In the text: where each run is whole, and where runs are slices of a server's time. Null leaves it out.
  const char* title;
  const char* slice_title;
  // One of these. With the second, every sample has the figure too, and the arm's is their median.
  Quantity (*of_arm)(const Source& source);
  Quantity (*of_run)(const Comparison& comparison, const Usage& usage) = nullptr;
  Needs needs = Needs::nothing;
  const char* accuracy_key = nullptr;
  bool is_signed = false;
};

// In the order of the text.
std::span<const ArmFigure> arm_figures();
// A place in those, for those that other code shows by themselves.
extern const size_t kDeviceBytesFigure, kDeviceRequestsFigure, kEstimatedSecondsFigure;

}  // namespace readshim
