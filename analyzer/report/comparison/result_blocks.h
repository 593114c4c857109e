// The parts of a Result's document that have files of their own.
#pragma once

#include "analyzer/report/comparison/result.h"

namespace readshim {

// A whole command would make a column too wide, so a long name is given once, and goes by a number elsewhere.
inline std::string label_at(const std::vector<ArmResult>& arms, size_t index) {
  const std::string name = printable(arms[index].title());
  return name.size() <= 40 ? name : fmt::format("arm {}", index);
}

// arm_tables.cpp: every figure of these arms; and for a sweep, a row for each value and a column for each
// arm.
Table arm_table(const Result& result, const std::vector<ArmResult>& arms);
Table sweep_table(const Result& result);

// result_charts.cpp
std::vector<Block> run_charts(const Result& result);
std::vector<Block> memory_charts(const Result& result);

// tuning_blocks.cpp: the groups and all that was tried; and what a port should do.
std::vector<Block> search_blocks(const Result& result);
std::vector<Block> port_blocks(const Result& result);

}  // namespace readshim
