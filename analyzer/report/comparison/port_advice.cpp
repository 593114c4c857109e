#include <fmt/format.h>

#include <algorithm>

#include "analyzer/base/units.h"
#include "analyzer/report/comparison/explanation.h"

namespace readshim {
namespace {

using units::bytes;

std::string way_of_reading(const abi::Rule& rule) {
  switch (rule.strategy) {
    case abi::StrategyId::mmap:
      return fmt::format("map each file{}{}, keep it mapped, and use the bytes in place of read calls",
                         rule.window != 0 ? " in pieces of " + bytes(rule.window) : " once",
                         rule.populate ? " with MAP_POPULATE" : "");
    case abi::StrategyId::direct:
      return rule.chunk == 0 ? "open each file with O_DIRECT, and read it into aligned buffers"
                             : fmt::format("open each file with O_DIRECT, and keep {} of {} in flight",
                                           units::count(rule.depth, "read"), bytes(rule.chunk));
    case abi::StrategyId::buffered:
      return rule.chunk != 0 ? fmt::format("read through a buffer of {}", bytes(rule.chunk))
             : rule.nocache  ? "drop what has been read with POSIX_FADV_DONTNEED"
                             : "open each file without O_DIRECT";
    case abi::StrategyId::preread:
      return fmt::format("read each file into memory{}, in place of mapping it",
                         rule.via_direct ? " with O_DIRECT" : "");
    case abi::StrategyId::native:
      return "keep the calls as they are";
    default:
      return fmt::format("read each file by {}", abi::traits_of(rule.strategy).help);
  }
}

}  // namespace

std::string port_advice(const abi::Rule& rule, bool program_maps_them) {
  std::string text = way_of_reading(rule);
  if (rule.advice != abi::Advice::unset) {
    std::string advice(abi::kAdviceNames[static_cast<size_t>(rule.advice)]);
    std::ranges::transform(advice, advice.begin(), [](unsigned char c) { return std::toupper(c); });
    text += program_maps_them || abi::reads_from(rule.strategy, abi::Source::mapping)
                ? fmt::format("; call madvise with MADV_{} on each mapping", advice)
                : fmt::format("; call posix_fadvise with POSIX_FADV_{} after each open", advice);
  }
  if (rule.no_prefetch) text += "; leave out MAP_POPULATE, MADV_POPULATE_READ, WILLNEED hints and readahead";
  if (abi::rewrites(rule.strategy) && rule.min_size > 0)
    text += fmt::format("; leave files under {} as they are", bytes(rule.min_size));
  text[0] = static_cast<char>(std::toupper(text[0]));
  return text + ".";
}

}  // namespace readshim
