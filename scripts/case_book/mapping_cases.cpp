// The cases of programs that map their files.
#include <array>

#include "scripts/case_book/case_book.h"
#include "shim/abi/kernel.h"

namespace {

// Rows of 1 KiB, drawn at random from an array that is far larger than what is used of it.
uint64_t numpy_rows(bool fixed) {
  const Bytes array = Data().map();
  if (fixed) advise(array, MADV_RANDOM);
  uint64_t sum = 0;
  for (const uint64_t row : scattered(array.size() / kMiB, kKiB, array.size()))
    sum += sum_of(array.subspan(row, kKiB));
  return sum;
}

// A merge reads two segments in turn, through mappings that were opened for lookups.
uint64_t lucene_merge(bool fixed) {
  const Bytes index = Data().map();
  advise(index, fixed ? MADV_SEQUENTIAL : MADV_RANDOM);
  uint64_t sum = 0;
  for (uint64_t at = 0; at < index.size() / 16; at += 16 * kKiB) {
    for (const uint64_t segment : {uint64_t{0}, index.size() / 2})
      sum += sum_of(index.subspan(segment + at, 16 * kKiB));
  }
  return sum;
}

// An index that is advised as random is populated, and then searched.
uint64_t qdrant_populate(bool fixed) {
  const Data data;
  const Bytes index = data.map(0, 0, data.size() / 8);
  advise(index, MADV_RANDOM);
  const Bytes to_populate = fixed ? data.map(0, 0, index.size()) : index;
  if (fixed) advise(to_populate, MADV_SEQUENTIAL);
  advise(to_populate, readshim::abi::kMadvPopulateRead);
  uint64_t sum = 0;
  for (const uint64_t vector : scattered(index.size() / kKiB, kKiB, index.size()))
    sum += sum_of(index.subspan(vector, kKiB));
  return sum;
}

// The tensors of a model are copied out of a mapping that is advised as random.
uint64_t llama_numa(bool fixed) {
  const Data data;
  const Bytes model = data.map();
  advise(model, MADV_RANDOM);
  std::vector<unsigned char> tensor(2 * kMiB);
  uint64_t sum = 0;
  for (uint64_t at = 0; at < model.size() / 8; at += tensor.size()) {
    if (!fixed) std::memcpy(tensor.data(), &model[at], tensor.size());
    sum += sum_of(fixed ? data.read(at, tensor.size()) : Bytes(tensor));
  }
  return sum;
}

// At start-up, a file is mapped and populated for the sake of the index at its end.
uint64_t influx_populate(bool fixed) { return sum_of(Data().map(fixed ? 0 : MAP_POPULATE).last(256 * kKiB)); }

// The same with WILLNEED, for each of many parts.
uint64_t influx_willneed(bool fixed) {
  const Data data;
  uint64_t sum = 0;
  for (uint64_t at = 0; at < data.size(); at += 16 * kMiB) {
    const Bytes part = data.map(0, at, 16 * kMiB);
    for (uint64_t piece = 0; piece < part.size() && !fixed; piece += 128 * kKiB)
      advise(part.subspan(piece, 128 * kKiB), MADV_WILLNEED);
    sum += sum_of(part.last(16 * kKiB));
  }
  return sum;
}

// Single pages at random, under the right hint. The fix asks for each batch of them at once.
uint64_t lucene_lookups(bool fixed) {
  constexpr size_t kBatch = 32;
  const Bytes index = Data().map();
  advise(index, MADV_RANDOM);
  const std::vector<uint64_t> pages = scattered(index.size() / (256 * kKiB), kPage, index.size());
  uint64_t sum = 0;
  for (size_t i = 0; i < pages.size(); ++i) {
    for (size_t ahead = i; fixed && i % kBatch == 0 && ahead < std::min(i + kBatch, pages.size()); ++ahead)
      advise(index.subspan(pages[ahead], kPage), MADV_WILLNEED);
    sum += sum_of(index.subspan(pages[i], kPage));
  }
  return sum;
}

// Records of many pages under random advice, so that each page is a request.
uint64_t qdrant_records(bool fixed) {
  constexpr uint64_t kRecord = 64 * kKiB;
  const Bytes links = Data().map();
  advise(links, MADV_RANDOM);
  uint64_t sum = 0;
  for (const uint64_t at : scattered(links.size() / kMiB, kRecord, links.size())) {
    if (fixed) advise(links.subspan(at, kRecord), MADV_WILLNEED);
    sum += sum_of(links.subspan(at, kRecord));
  }
  return sum;
}

// Opening a database visits most of its pages, in no order, under random advice.
uint64_t vault_open(bool fixed) {
  const Data data;
  const Bytes database = data.map(fixed ? MAP_POPULATE : 0, 0, data.size() / 8);
  advise(database, MADV_RANDOM);
  uint64_t sum = 0;
  for (const uint64_t page : scattered(database.size() / kPage, kPage, database.size()))
    sum += sum_of(database.subspan(page, 256));
  return sum;
}

// Each query maps, faults and unmaps the small files of its columns.
uint64_t clickhouse_remap(bool fixed) {
  std::vector<Bytes> kept(64);
  uint64_t sum = 0;
  for (uint64_t query = 0, queries = small_files() / 8; query < queries; ++query) {
    for (size_t column = 0; column < kept.size(); ++column) {
      if (!fixed || query == 0) kept[column] = Data(0, small_file(column)).map();
      sum += sum_of(kept[column]);
      if (!fixed) unmap(kept[column]);
    }
  }
  return sum;
}

constexpr auto kCases = std::to_array<Case>({
    {"numpy-rows", "cold", "read-amplification", numpy_rows},
    {"lucene-merge", "cold", "advice-against-pattern", lucene_merge},
    {"qdrant-populate", "cold", "advice-against-pattern", qdrant_populate},
    {"llama-numa", "cold", "advice-against-pattern", llama_numa},
    {"influx-populate", "cold", "unused-prefetch", influx_populate},
    {"influx-willneed", "cold", "unused-prefetch", influx_willneed},
    {"lucene-lookups", "cold", "one-at-a-time", lucene_lookups},
    {"qdrant-records", "cold", "advice-against-pattern", qdrant_records},
    {"vault-open", "cold", "advice-against-pattern", vault_open},
    {"clickhouse-remap", "warm", "many-mappings", clickhouse_remap},
});

}  // namespace

std::span<const Case> cases_of_mappings() { return kCases; }
