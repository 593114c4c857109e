// The rules that every source of traces shares, over a sink that only takes notes.
#include <gtest/gtest.h>

#include <cstring>
#include <vector>

#include "shim/abi/mapped_pages.h"

namespace {

using namespace readshim::abi;
using Spans = std::vector<std::pair<uint64_t, uint64_t>>;

constexpr uint64_t kPage = 4096;
constexpr uint64_t kHuge = 2 << 20;

struct Sink : RecordWriter<Sink> {
  Sink() { start_file(head, "host", kPage); }

  const Sink& options() const { return *this; }
  Header& header() { return head; }
  void note_gap(Gap gap) { head.gaps |= gap; }
  // The place of a chunk is its size.
  uint64_t put_chunk(Chunk chunk) {
    if (head.file_size + chunk.size > disk) return 0;
    head.file_size += chunk.size;
    return chunk.size;
  }
  bool put_fact(const PagesFact& fact, std::span<const std::byte> tail) {
    std::vector<Extent> found(fact.length);
    std::memcpy(found.data(), tail.data(), tail.size());
    for (const auto [begin, end] : found) extents.emplace_back(begin, end);
    return true;
  }

  LogMode log = LogMode::calls;
  TouchMode touch = TouchMode::bound;
  uint64_t max_trace = kDefaultMaxTrace;
  uint64_t disk = UINT64_MAX;
  Header head = {};
  Spans extents;
};

struct Mapping {
  Range range;
  uint64_t offset;
  uint32_t id = 1;
  static uint32_t file_id() { return 1; }
  static uint64_t file_size() { return 8 * kHuge; }
  static bool stores_may_split() { return false; }
};

TEST(RecordWriter, FactsEndWhereAReaderWouldRefuseThem) {
  Sink sink;
  while (sink.append_fact_chunk({FactKind::file, 8}) != 0) {
  }
  EXPECT_EQ(sink.head.file_size, kMaxFactBytes);
  EXPECT_EQ(sink.head.gaps, kGapTraceFull);
}

TEST(RecordWriter, FactsTakeTheLastPageOfADisk) {
  Sink sink;
  sink.disk = 4 * kPage;
  for (const uint64_t pages : {2, 1, 0})
    EXPECT_EQ(sink.append_fact_chunk({FactKind::file, 8}), pages * kPage);
}

TEST(RecordWriter, RecordsEndAtTheCapWhichIsNoGap) {
  Sink sink;
  sink.max_trace = 100 * kPage + 1;
  uint64_t thread_bytes = 0;
  while (sink.takes_records()) sink.append_call_chunk(thread_bytes);
  EXPECT_EQ(thread_bytes, 100 * kPage);
  EXPECT_EQ(sink.head.gaps, 0U);
}

TEST(MappedPages, RunsAreJoinedAndKeptIfTheyReachIntoTheRange) {
  Sink sink;
  const auto list = [](auto found) {
    for (const uint64_t at : {100, 102, 103, 104, 106, 107, 109}) found(at, at + 1);
    return true;
  };
  EXPECT_TRUE(write_pages(sink, Mapping{{100, 200}, 0}, {104, 107}, list));
  EXPECT_EQ(sink.extents, (Spans{{2, 5}, {6, 8}}));
}

TEST(MappedPages, EndlessSplitsDoNotFillTheTraceOnAnOldKernel) {
  // It has no PAGEMAP_SCAN, and says that every page is present.
  const auto old_kernel = [](long /*number*/, int /*fd*/, auto buffer, auto length, auto /*offset*/) {
    if constexpr (std::is_pointer_v<decltype(buffer)>) {
      std::fill_n(buffer, length / 8, UINT64_MAX);
      return static_cast<long>(length);
    }
    return -1L;
  };
  Sink sink;
  sink.splits_left = 3;
  const Mapping mapping{{kHuge, 2 * kHuge}, 0};
  const auto count = [&](Range range) {
    return write_present_pages(sink, mapping, range, 0, kPage, old_kernel);
  };
  for (int i = 0; i < 10; ++i) count({kHuge + kPage, kHuge + kPage});
  EXPECT_EQ(sink.extents.size(), 3U);
  EXPECT_TRUE(count(mapping.range));
  EXPECT_EQ(sink.extents.size(), 4U);
}

TEST(MappedPages, AnotherMappingHasTheSameFoliosAtItsOwnAddresses) {
  const Mapping part{{kPage, 2 * kPage}, kHuge + kPage};
  const auto in = [&](const Mapping& other) {
    const Range range = same_folios_in(other, part, kPage);
    return std::pair(range.begin, range.end);
  };
  EXPECT_EQ(in({{10 * kHuge, 14 * kHuge}, 0}), std::pair(11 * kHuge, 12 * kHuge));
  EXPECT_EQ(in({{kHuge, 2 * kHuge}, 2 * kHuge - kPage}), std::pair(kHuge, kHuge + kPage));
  EXPECT_EQ(in({{kHuge, 2 * kHuge}, 2 * kHuge}), std::pair(uint64_t{0}, uint64_t{0}));
}

TEST(MappedPages, AHintThatKeepsPagesIsCountedOnlyAtEndsInsideHugePages) {
  const auto counted = [](int hint) {
    Spans spans;
    count_before_hint(hint, {kHuge, kHuge + kPage}, kPage,
                      [&](Range range) { spans.emplace_back(range.begin, range.end); });
    return spans;
  };
  EXPECT_EQ(counted(MADV_DONTNEED), (Spans{{kHuge, kHuge + kPage}}));
  EXPECT_EQ(counted(MADV_RANDOM), (Spans{{kHuge + kPage, kHuge + kPage}}));
  EXPECT_EQ(counted(MADV_WILLNEED), Spans());
}

}  // namespace
