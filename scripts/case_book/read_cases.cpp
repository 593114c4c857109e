// The cases of programs that use read calls.
#include <array>

#include "scripts/case_book/case_book.h"

namespace {

uint64_t scan(const Data& data, uint64_t length, uint64_t piece) {
  uint64_t sum = 0;
  for (uint64_t at = 0; at < length; at += piece) sum += sum_of(data.read(at, piece));
  return sum;
}

// A compaction reads the blocks of a table that was opened for lookups.
uint64_t speedb_compaction(bool fixed) {
  const Data table;
  table.advise(POSIX_FADV_RANDOM);
  if (fixed) table.advise(POSIX_FADV_NORMAL);
  return scan(table, table.size() / 8, 4160);
}

// A whole table is read in pages of 32 KiB, under the same hint.
uint64_t wiredtiger_dump(bool fixed) {
  const Data table;
  if (!fixed) table.advise(POSIX_FADV_RANDOM);
  return scan(table, table.size() / 2, 32 * kKiB);
}

// A list of names is read one byte at a time.
uint64_t rsync_list(bool fixed) {
  const Data list;
  std::vector<unsigned char> buffer(fixed ? 8 * kKiB : 1);
  uint64_t lines = 0;
  for (uint64_t done = 0; done < list.size() / 1024; done += buffer.size()) {
    require(read(list.fd(), buffer.data(), buffer.size()) > 0, "read");
    lines += static_cast<uint64_t>(std::ranges::count(buffer, '\n'));
  }
  return lines;
}

// The metadata at the end of a file is parsed field by field, with a pread for each.
uint64_t duckdb_metadata(bool fixed) {
  const Data file;
  const uint64_t length = std::min(4 * kMiB, file.size() / 64);
  const uint64_t start = file.size() - length;
  const Bytes whole = fixed ? file.read(start, length) : Bytes();
  uint64_t sum = 0;
  for (uint64_t at = 0; at + 32 <= length;) {
    const uint64_t field = 1 + sum % 32;
    sum += (fixed ? whole.subspan(at, field) : file.read(start + at, field))[0] + 1;
    at += field;
  }
  return sum;
}

// Lookups in a cached B-tree, each of which searches a page.
uint64_t sqlite_lookups(bool fixed) {
  const Data database;
  const Bytes mapping = fixed ? database.map() : Bytes();
  uint64_t sum = 0;
  for (const uint64_t at : scattered(database.size() / kKiB, kPage, database.size() / 8)) {
    const Bytes page = fixed ? mapping.subspan(at, kPage) : database.read(at, kPage);
    for (size_t step = kPage / 2, cell = 0; step >= 16; step /= 2)
      sum += cell += page[cell + step] % 2 * step;
  }
  return sum;
}

// Each request loads the same model with O_DIRECT, although it is cached.
uint64_t flashpack_direct(bool fixed) {
  const Data model(fixed ? 0 : O_DIRECT);
  return scan(model, model.size() / 2, 4 * kMiB) + scan(model, model.size() / 2, 4 * kMiB);
}

// A range scan with O_DIRECT, block by block. The fix reads ahead into a buffer.
uint64_t rocksdb_direct_scan(bool fixed) {
  const Data table(O_DIRECT);
  return scan(table, table.size() / 8, fixed ? 256 * kKiB : 8 * kKiB);
}

// The same, page by page. The fix leaves out O_DIRECT.
uint64_t turso_direct_scan(bool fixed) {
  const Data database(fixed ? 0 : O_DIRECT);
  return scan(database, database.size() / 16, kPage);
}

// The blocks of a batch of keys are read one after another. The fix asks for them together.
uint64_t rocksdb_multiget(bool fixed) {
  constexpr size_t kBatch = 32;
  const Data table;
  table.advise(POSIX_FADV_RANDOM);
  const std::vector<uint64_t> blocks = scattered(table.size() / (256 * kKiB), kPage, table.size());
  uint64_t sum = 0;
  for (size_t i = 0; i < blocks.size(); ++i) {
    for (size_t ahead = i; fixed && i % kBatch == 0 && ahead < std::min(i + kBatch, blocks.size()); ++ahead)
      table.advise(POSIX_FADV_WILLNEED, blocks[ahead], kPage);
    sum += sum_of(table.read(blocks[i], kPage));
  }
  return sum;
}

// Each query opens the file and reads its footer, before the one page that it wants.
uint64_t datafusion_footer(bool fixed) {
  constexpr uint64_t kFooter = 512 * kKiB;
  uint64_t footer = 0;
  uint64_t sum = 0;
  for (const uint64_t page : scattered(small_files(), kPage, Data().size())) {
    const Data file;
    if (!fixed || footer == 0) footer = sum_of(file.read(file.size() - kFooter, kFooter));
    sum += footer + sum_of(file.read(page, kPage));
  }
  return sum;
}

// Work on each byte that no compiler can shorten.
uint64_t churn(Bytes bytes, uint64_t state, int rounds) {
  for (const unsigned char byte : bytes) {
    for (int round = 0; round < rounds; ++round) state = (state ^ state >> 29 ^ byte) * 0x9e3779b97f4a7c15;
  }
  return state;
}

// Small reads were blamed for a scan that spends its time decoding. The "fix" is larger reads.
uint64_t cqlite_decode(bool fixed) {
  const Data table;
  const uint64_t piece = fixed ? kMiB : 16 * kKiB;
  uint64_t state = 0;
  for (uint64_t at = 0; at < table.size() / 32; at += piece) state = churn(table.read(at, piece), state, 12);
  return state;
}

// A backup that is limited by chunking and hashing. The "fix" asks for its pages ahead of time.
uint64_t restic_chunker(bool fixed) {
  const Data file;
  uint64_t state = 0;
  for (uint64_t at = 0; at < file.size() / 16; at += 512 * kKiB) {
    if (fixed) file.advise(POSIX_FADV_WILLNEED, at + 512 * kKiB, 512 * kKiB);
    state = churn(file.read(at, 512 * kKiB), state, 6);
  }
  return state;
}

constexpr auto kCases = std::to_array<Case>({
    {"speedb-compaction", "cold", "advice-against-pattern", speedb_compaction},
    {"wiredtiger-dump", "cold", "advice-against-pattern", wiredtiger_dump},
    {"rsync-list", "warm", "small-reads", rsync_list},
    {"duckdb-metadata", "warm", "small-reads", duckdb_metadata},
    {"sqlite-lookups", "warm", "hot-random-reads", sqlite_lookups},
    {"flashpack-direct", "warm", "direct-on-warm-cache", flashpack_direct},
    {"rocksdb-direct-scan", "cold", "tiny-direct-reads", rocksdb_direct_scan},
    {"turso-direct-scan", "cold", "tiny-direct-reads", turso_direct_scan},
    {"rocksdb-multiget", "cold", "one-at-a-time", rocksdb_multiget},
    {"datafusion-footer", "warm", "repeated-reads", datafusion_footer},
    {"cqlite-decode", "warm", "not-io-bound", cqlite_decode},
    {"restic-chunker", "warm", "not-io-bound", restic_chunker},
});

}  // namespace

std::span<const Case> cases_of_reads() { return kCases; }
