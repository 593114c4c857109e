// Each finding is raised by one summary, and not by one that differs in the fact that it is about.
#include "tests/unit/one_file.h"

namespace readshim {
namespace {

using abi::Reason;
using units::kMiB;

class Found : public OneFile {};

TEST_F(Found, SmallReadsSuggestOnlyWhatWouldApply) {
  set_reads(5000, kMiB / 8, &Pattern::sequential);
  EXPECT_EQ(advice("small-reads"), "absent");
  set_reads(5000, 100, &Pattern::sequential);
  EXPECT_EQ(advice("small-reads"), "compare --io mmap --io buffered:chunk=256K,stable");
  file.opened_writable = true;
  file.size = 50'000;
  summary.run.input = "queries";
  EXPECT_EQ(advice("small-reads"), "compare --io mmap:min=0 --input queries");
  summary.run.had_nameless_input = true;
  EXPECT_EQ(advice("small-reads"), "no command");
  EXPECT_EQ(advice("piped-input"), "no command");
  file.calls[abi::Op::sendfile] = 5000;
  EXPECT_EQ(advice("small-reads"), "absent");
}

TEST_F(Found, SuggestionsSayStableWhereTheFileNeedsIt) {
  using Views = abi::FileSystem::Views;
  set_reads(5000, 100, &Pattern::sequential);
  file.storage.emplace().allows = {.views = Views::upper_layer, .direct = abi::FileSystem::Direct::real};
  EXPECT_EQ(advice("small-reads"), "compare --io mmap:stable --io buffered:chunk=256K,stable");
  EXPECT_NE(find_findings(summed()).at(0).message.find("nobody changes"), std::string::npos);
  file.opened_writable = true;
  EXPECT_EQ(advice("small-reads"), "compare --io mmap");
  set_reads(3000, kMiB, &Pattern::random);
  EXPECT_EQ(advice("large-working-set"), "compare --io mmap:advice=random --io direct");
  file.storage.emplace();
  EXPECT_EQ(advice("large-working-set"), "compare --io mmap:advice=random,stable --io direct:stable");
}

TEST_F(Found, StdioThatCouldNotBePatched) {
  EXPECT_EQ(advice("stdio-unseen"), "absent");
  summary.coverage.gaps = abi::kGapStdio;
  EXPECT_EQ(advice("stdio-unseen"), "no command");
}

TEST_F(Found, MappedNotTouched) {
  file.mapping_touched_bytes = file.mapped_bytes = file.size;
  EXPECT_EQ(advice("mapped-not-touched"), "absent");
  file.mapping_touched_bytes = 8192;
  EXPECT_EQ(advice("mapped-not-touched"), "no command");
  file.doubt_touched(Accuracy::lower);
  EXPECT_EQ(advice("mapped-not-touched"), "absent");
}

TEST_F(Found, CacheFlood) {
  set_reads(1024, kMiB, &Pattern::sequential);
  file.resident_at_first_use = file.size;
  EXPECT_EQ(advice("cache-flood"), "absent");
  file.resident_at_first_use = 0;
  EXPECT_EQ(advice("cache-flood"), "compare --cache cold --io buffered:nocache --io direct:chunk=1M");
}

TEST_F(Found, LargeWorkingSet) {
  set_reads(1000, kMiB, &Pattern::random);
  EXPECT_EQ(advice("large-working-set"), "absent");
  set_reads(3000, kMiB, &Pattern::random);
  EXPECT_EQ(advice("large-working-set"), "compare --io mmap:advice=random --io direct");
  summary.cache_need = summary.cache_curve.emplace().need_bytes = 100 * kMiB;
  EXPECT_EQ(advice("large-working-set"), "absent") << "most of it was read only once";
}

TEST_F(Found, SlowStorage) {
  file.mapping_touched_bytes = file.mapped_bytes = file.size;
  const std::string command = "run --cache cold";
  file.storage.emplace();
  EXPECT_EQ(advice("mmap-on-slow-storage"), "absent");
  file.storage.emplace().is_network = true;
  EXPECT_EQ(advice("mmap-on-slow-storage"), command);
  file.storage.emplace().rotational = true;
  EXPECT_EQ(advice("mmap-on-slow-storage"), command);
}

TEST_F(Found, LimitsAndLosses) {
  summary.used.max_map_count = 65'530;
  summary.used.descriptor_limit = 1024;
  summary.used.peak_mappings = summary.used.peak_descriptors = 100;
  for (const char* id : {"near-map-limit", "near-open-file-limit", "failed-mmap", "incomplete-trace"})
    EXPECT_EQ(advice(id), "absent") << id;
  summary.used.peak_mappings = 60'000;
  summary.used.peak_descriptors = 1000;
  summary.coverage.dropped_calls = file.failed_mmaps = 1;
  set_reads(10, kMiB, &Pattern::sequential);
  EXPECT_EQ(advice("near-map-limit"), "no command");
  EXPECT_EQ(advice("near-open-file-limit"), "no command");
  EXPECT_EQ(advice("failed-mmap"), "compare --io mmap:window=128M");
  EXPECT_EQ(advice("incomplete-trace"), "run --log counts");
}

TEST_F(Found, FallbacksGiveThePolicyThatWouldWork) {
  set_reads(1000, 4096, &Pattern::random);
  set_policy("mmap@file;native");
  file.rewritten_bytes = file.read_bytes;
  EXPECT_EQ(advice("fallbacks"), "absent");
  file.rewritten_bytes = 0;
  fall_back(Reason::sigbus_blocked);
  EXPECT_EQ(advice("fallbacks"), "no command");
  fall_back(Reason::too_small);
  EXPECT_EQ(advice("fallbacks"), "compare --io 'mmap:min=0@file;native'");
  fall_back(Reason::lower_layer);
  EXPECT_EQ(advice("fallbacks"), "compare --io 'mmap:stable@file;native'");
  EXPECT_EQ(effect().instead, Policy::parse("mmap:stable@file;native"));
}

TEST_F(Found, ReadsUnderAnotherNameAreNotBlamedOnTheLastPage) {
  set_reads(2, 8 * kMiB, &Pattern::sequential);
  set_policy("mmap@*.db");
  file.rewritten_bytes = 8 * kMiB - 4096;
  file.fallbacks = {{Reason::end_of_file, 1}};
  file.fallback_bytes = {{Reason::end_of_file, 8 * kMiB}};
  EXPECT_EQ(find_findings(summed()).at(0).message.find("last page"), std::string::npos);
  for (const char* link : {"link.db", "/data/link.db"}) {
    file.other_names = {link};
    EXPECT_EQ(advice("fallbacks"), "compare --io 'mmap@file;mmap@*.db'");
    EXPECT_NE(find_findings(summed()).at(0).message.find("under the name /data/file,"), std::string::npos);
  }
  file.rewritten_bytes = 0;
  file.fallback_bytes.clear();
  EXPECT_EQ(advice("fallbacks"), "compare --io 'mmap@file;mmap@*.db'");
  EXPECT_EQ(effect().instead, Policy::parse("mmap@file;mmap@*.db"));
}

TEST_F(Found, ATotalIsALowerBoundWhereItsFilesHaveOne) {
  set_reads(4, kMiB, &Pattern::sequential);
  file.mapped_bytes = 8 * kMiB;
  file.mapping_touched_bytes.value.reset();
  file.doubt_touched(Accuracy::lower);
  EXPECT_EQ(summed().totals.touched_bytes.value, 4 * kMiB);
  EXPECT_EQ(summed().totals.touched_bytes.accuracy, Accuracy::lower);
  EXPECT_FALSE(summed().throughput().value);
  file.touched_bytes.value.reset();
  EXPECT_FALSE(summed().totals.touched_bytes.value);
}

TEST_F(Found, APolicyAppliesOnlyIfItChangesAMaterialPartAsAsked) {
  set_reads(100, kMiB, &Pattern::sequential);
  set_policy("direct:chunk=4M");
  file.changed_bytes = file.rewritten_bytes = file.read_bytes;
  EXPECT_TRUE(effect().applied);
  summary.coverage.unseen_bytes = 300 * kMiB;
  EXPECT_EQ(effect().rewritten_share.value, 0.25);
  summary.coverage.unseen_bytes = 0;
  for (const Reason reason : {Reason::chunk_on_writable, Reason::remote_file}) {
    fall_back(reason);
    EXPECT_FALSE(effect().applied);
    EXPECT_TRUE(effect().instead);
  }
  file.fallback_bytes.clear();
  file.mapping_touched_bytes = 9900 * kMiB;
  EXPECT_EQ(effect().rewritten_share.value, 0.01);
  EXPECT_FALSE(effect().applied);
  EXPECT_EQ(effect().instead, Policy::parse("native:advice=random"));
  file.changed_calls = file.read_calls = 100'000;
  EXPECT_TRUE(effect().applied) << "many small reads matter, whatever their bytes";
}

}  // namespace
}  // namespace readshim
