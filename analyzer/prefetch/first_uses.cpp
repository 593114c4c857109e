#include "analyzer/prefetch/first_uses.h"

#include <algorithm>
#include <unordered_map>

#include "analyzer/analysis/tally/mapping_use.h"
#include "analyzer/analysis/views/selected_calls.h"

namespace readshim {
namespace {

struct Use {
  double time_ns;
  uint32_t file;
  abi::Extent extent;
};

// A fault maps the cached pages around it too, and those can be used with no fault of their own. So a run of
// touched pages is divided among the faults in it: each takes the pages up to the next, and the first also
// takes those before it. Returns the parts by their fault's offset. A run with no fault goes to `timeless`.
std::unordered_map<uint64_t, abi::Extent> divide_among_faults(const FileSummary& file,
                                                              std::vector<Use>& timeless) {
  std::unordered_map<uint64_t, abi::Extent> parts;
  const auto& faults = file.fault_shares;
  auto fault = faults.begin();
  file.mapping_touched.for_each([&](uint64_t begin, uint64_t end) {
    const auto is_inside = [&] { return fault != faults.end() && fault->first < end; };
    if (!is_inside()) timeless.push_back({INFINITY, file.index, {begin, end}});
    while (is_inside()) {
      const uint64_t offset = fault->first;
      while (is_inside() && fault->first == offset) ++fault;
      const uint64_t until = is_inside() ? fault->first : end;
      parts[offset] = {std::exchange(begin, until), until};
    }
  });
  return parts;
}

std::vector<Use> uses_of_mappings(const Summary& summary) {
  std::vector<Use> uses;
  std::unordered_map<uint32_t, std::unordered_map<uint64_t, abi::Extent>> parts;
  for (const FileSummary& file : summary.single_files()) {
    if (!file.mapping_touched.empty()) parts[file.index] = divide_among_faults(file, uses);
  }
  for_each_touch(*summary.trace, summary, [&](const TimedTouch& touch) {
    const FirstTouch& record = touch.record;
    uses.push_back({touch.time_ns, touch.file.index,
                    record.length > 0 ? abi::Extent{record.offset, record.offset + record.length}
                                      : parts[touch.file.index][record.offset]});
  });
  for_each_prefault(summary, [&](const FileSummary& file, const Prefault& prefault) {
    uses.push_back({prefault.from_ns, file.index, prefault.extent});
  });
  std::ranges::stable_sort(uses, {}, &Use::time_ns);
  return uses;
}

}  // namespace

void for_each_use(const Summary& summary, const FileFilter& filter,
                  const std::function<void(uint32_t, abi::Extent)>& visit) {
  const std::vector<Use> mapped = uses_of_mappings(summary);
  auto next = mapped.begin();
  const auto visit_mapped_until = [&](double ns) {
    for (; next != mapped.end() && next->time_ns <= ns; ++next) visit(next->file, next->extent);
  };
  for_each_selected_call(*summary.trace, filter, summary.scope.window, "listing the pages",
                         [&](const TimedCall& timed) {
                           const abi::Call& call = timed.call;
                           const bool is_direct = call.kind.argument != 0;
                           if (!abi::is_read(call.kind.op) || call.offset < 0 || is_direct) return;
                           visit_mapped_until(timed.start_ns);
                           const auto offset = static_cast<uint64_t>(call.offset);
                           visit(timed.file, {offset, offset + call.bytes()});
                         });
  visit_mapped_until(INFINITY);
}

}  // namespace readshim
