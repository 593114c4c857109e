#include "analyzer/prefetch/fetch_list.h"

#include <algorithm>
#include <bit>
#include <unordered_map>

#include "analyzer/prefetch/first_uses.h"
#include "analyzer/trace/inspector.h"

namespace readshim {
namespace {

// A file is divided into blocks of the longest request, and each block has a bit for each of its pages.
class Lister {
 public:
  Lister(const Summary& summary, const FetchChoice& choice)
      : trace_(*summary.trace),
        scope_(summary.scope),
        choice_(choice),
        inspector_(trace_, choice.takes_changed_files) {
    list_.limit_bytes = choice.limit_bytes;
  }

  void add(uint32_t index, abi::Extent used) {
    if (index == Trace::kNoFile || used.begin >= used.end) return;
    const auto [entry, is_new] = sources_.try_emplace(index);
    Source& source = entry->second;
    if (is_new) inspect(trace_.files[index], source);
    for (uint64_t page = used.begin / page_;
         page * page_ < std::min(used.end, std::max(source.size, source.traced_size)); ++page) {
      Block& block = source.blocks[page / block_pages_];
      const uint64_t bit = uint64_t{1} << page % block_pages_;
      if ((block.seen & bit) != 0) continue;
      block.seen |= bit;
      if (!source.fault.empty() || page * page_ >= source.size) {
        source.lost_bytes += page_;
      } else if (list_.bytes + page_ > list_.limit_bytes) {
        list_.bytes_past_limit += page_;
      } else {
        list_.bytes += page_;
        list_.own_bytes += source.is_system ? 0 : page_;
        // A page that follows a listed one will be in that one's request.
        if ((block.wanted & bit >> 1) == 0) order_.emplace_back(index, page);
        block.wanted |= bit;
      }
    }
  }

  FetchList finish() {
    for (const auto& [index, page] : order_) request_run_around(index, page);
    for (const auto& [index, source] : sources_) {
      if (source.lost_bytes > 0)
        list_.left_out.push_back({trace_.files[index].path,
                                  std::string(source.fault.empty() ? Inspector::kShorter : source.fault),
                                  source.lost_bytes});
    }
    std::ranges::stable_sort(list_.left_out, std::greater(), &FetchList::LeftOut::bytes);
    return std::move(list_);
  }

 private:
  struct Block {
    uint64_t seen = 0;
    uint64_t wanted = 0;  // and not yet in a request
  };
  struct Source {
    uint64_t size = 0;  // 0 for a file that is of no concern
    uint64_t traced_size = 0;
    bool is_system = false;
    std::string_view fault;
    uint64_t lost_bytes = 0;
    std::optional<uint32_t> listed_as;
    std::unordered_map<uint64_t, Block> blocks;
  };

  void inspect(const TracedFile& traced, Source& source) const {
    source.is_system = scope_.is_system(traced);
    if (traced.kind > abi::FileKind::block_device || (source.is_system && !choice_.takes_system_files))
      return;
    // The kernel drops a device's cache when its last descriptor is closed.
    source.fault =
        traced.kind == abi::FileKind::block_device ? "a block device" : inspector_.fault_of(traced, 0);
    constexpr uint64_t kLargestCounted = uint64_t{1} << 42;  // a damaged trace may claim any size
    if (!source.fault.empty()) {
      source.size = traced.size > 0 ? std::min(traced.size, kLargestCounted) : kLargestCounted;
    } else if (const File file = File::regular(traced.path_here());
               file_system_of(file).place != abi::FileSystem::Place::memory) {
      source.size = file.size();
      source.traced_size = std::min(traced.size, kLargestCounted);
    }
  }

  // Neighbours are fetched together, at the time of the one that was used first.
  void request_run_around(uint32_t index, uint64_t page) {
    Source& source = sources_[index];
    uint64_t& wanted = source.blocks[page / block_pages_].wanted;
    uint64_t first = page % block_pages_;
    if ((wanted >> first & 1) == 0) return;
    while (first > 0 && (wanted >> (first - 1) & 1) != 0) --first;
    const auto count = static_cast<uint64_t>(std::countr_one(wanted >> first));
    wanted &= ~(((uint64_t{1} << count) - 1) << first);
    if (!source.listed_as) {
      source.listed_as = list_.paths.size();
      list_.paths.push_back(trace_.files[index].path_here());
    }
    list_.requests.push_back({(page - page % block_pages_ + first) * page_,
                              static_cast<uint32_t>(count * page_), *source.listed_as});
  }

  const uint64_t page_ = page_size();
  const uint64_t block_pages_ = FetchList::kLongestRequest / page_;
  const Trace& trace_;
  const Scope& scope_;
  const FetchChoice& choice_;
  Inspector inspector_;
  std::map<uint32_t, Source> sources_;
  std::deque<std::pair<uint32_t, uint64_t>> order_;  // files and pages
  FetchList list_;
};

}  // namespace

FetchList list_fetches(const Summary& summary, const FetchChoice& choice) {
  Lister lister(summary, choice);
  for_each_use(summary, choice.filter, [&](uint32_t file, abi::Extent used) { lister.add(file, used); });
  FetchList list = lister.finish();
  list.lacks_reads = !summary.coverage.saw(Seen::most);
  for (const FileSummary& file : summary.files) {
    if (file.is_system) continue;
    if (file.own_direct_calls > 0) list.direct_bytes += file.direct_bytes;
    list.unplaced_bytes += file.unplaced_bytes;
    list.lacks_mappings |= file.mapped_bytes > 0 && !file.mapping_touched_bytes.value;
    list.has_untouched_pages |=
        !file.mapping_touched.empty() && (file.has_inexact_mapping || file.prefault_hides_use);
  }
  return list;
}

Findings FetchList::omissions() const {
  constexpr size_t kMostNamed = 10;
  Findings warnings;
  const auto add = [&](bool applies, const std::string& what) {
    if (applies) warnings.add(FindingId::left_out, "The prefetch leaves out {}.", what);
  };
  std::vector<std::string> names =
      map_to(std::span(left_out).first(std::min(kMostNamed, left_out.size())), [](const LeftOut& one) {
        return fmt::format("'{}' ({}, {})", excerpt(one.path, 300), one.reason, units::bytes(one.bytes));
      });
  if (left_out.size() > names.size())
    names.push_back(fmt::format("and {} more", units::count(left_out.size() - names.size())));
  add(!names.empty(), join(names, ", "));
  add(bytes_past_limit > 0, fmt::format("the {} that the program used last, to stay within {} of memory",
                                        units::bytes(bytes_past_limit), units::bytes(limit_bytes)));
  add(direct_bytes > 0,
      units::bytes(direct_bytes) + " of reads with O_DIRECT, which make no use of the page cache");
  add(unplaced_bytes > 0, units::bytes(unplaced_bytes) +
                              " of reads whose offsets the trace does not have, as with "
                              "--log counts, past --max-trace, or where a descriptor could not be named");
  add(lacks_mappings, "mappings whose touched pages were not counted, as with --touch off");
  add(lacks_reads, "the reads that the trace did not see, which may be most of them");
  return warnings;
}

}  // namespace readshim
