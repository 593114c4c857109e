// The cases that were written only once the advisor was done, and are scored apart.
#include <array>
#include <numeric>

#include "scripts/case_book/case_book.h"

namespace {

// Short scans step backwards over 5 to 20 values, with a read for each. The fix fills a buffer that ends
// where the wanted value does.
uint64_t rocksdb_reverse(bool fixed) {
  constexpr uint64_t kValue = 10'000, kBuffer = 12 * kValue;
  const Data table;
  table.advise(POSIX_FADV_RANDOM);
  uint64_t sum = 0;
  for (const uint64_t seek : scattered(table.size() / kMiB, kValue, table.size() - 2 * kBuffer)) {
    uint64_t end = seek + 2 * kBuffer;
    Bytes buffer;
    for (uint64_t left = 5 + seek / kValue % 16; left > 0; --left, end -= kValue) {
      const uint64_t length = fixed ? kBuffer : kValue;
      if (buffer.empty()) buffer = table.read(end - length, length);
      sum += sum_of(buffer.last(kValue));
      buffer = buffer.first(buffer.size() - kValue);
    }
  }
  return sum;
}

// Each step of a build maps its small inputs to hash them. The fix reads them.
uint64_t firebuild_hash(bool fixed) {
  uint64_t sum = 0;
  for (uint64_t i = 0, files = small_files(); i < 8 * files; ++i) {
    const Data input(0, small_file(i % files));
    const Bytes bytes = fixed ? input.read(0, input.size()) : input.map();
    sum += sum_of(bytes);
    if (!fixed) unmap(bytes);
  }
  return sum;
}

// A backup drops the whole file from the cache after each read, and with it what the kernel had read ahead.
// The fix drops only what has been read.
uint64_t borg_dontneed(bool fixed) {
  constexpr uint64_t kPiece = kMiB;
  const Data file;
  uint64_t sum = 0;
  for (uint64_t at = 0; at < file.size() / 2; at += kPiece) {
    sum += sum_of(file.read(at, kPiece));
    file.advise(POSIX_FADV_DONTNEED, fixed ? at : 0, fixed ? kPiece : 0);
  }
  return sum;
}

// A merge checks the whole of each segment's vectors and then copies them, through mappings that were opened
// for searches. The fix leaves out their random advice.
uint64_t knn_merge(bool fixed) {
  constexpr uint64_t kSegments = 4, kVector = 768 * sizeof(float);
  const Data data;
  std::array<unsigned char, kVector> vector;
  uint64_t sum = 0;
  for (uint64_t i = 0; i < kSegments; ++i) {
    const Bytes segment = data.map(0, i * (data.size() / kSegments), data.size() / 32);
    if (!fixed) advise(segment, MADV_RANDOM);
    sum += sum_of(segment);
    for (uint64_t at = 0; at + kVector <= segment.size(); at += kVector) {
      std::memcpy(vector.data(), &segment[at], kVector);
      sum += sum_of(vector);
    }
  }
  return sum;
}

// A model's tensors are copied out of a mapping as they are needed, which is not their order in the file.
// The fix reads the file through first, as `cat` does.
uint64_t safetensors_lazy(bool fixed) {
  constexpr uint64_t kTensor = 2 * kMiB;
  const Data data;
  for (uint64_t at = 0; fixed && at < data.size(); at += 128 * kKiB) data.read(at, 128 * kKiB);
  const Bytes model = data.map();
  std::vector<uint64_t> order(model.size() / kTensor);
  std::iota(order.begin(), order.end(), 0);
  std::ranges::shuffle(order, std::mt19937_64(order.size()));
  std::vector<unsigned char> tensor(kTensor);
  uint64_t sum = 0;
  for (const uint64_t number : order) {
    std::memcpy(tensor.data(), &model[number * kTensor], kTensor);
    sum += sum_of(tensor);
  }
  return sum;
}

constexpr auto kCases = std::to_array<Case>({
    {"rocksdb-reverse", "cold", "one-at-a-time", rocksdb_reverse},
    {"firebuild-hash", "warm", "many-mappings", firebuild_hash},
    {"borg-dontneed", "cold", "dropped-pages", borg_dontneed},
    {"knn-merge", "cold", "advice-against-pattern", knn_merge},
    {"safetensors-lazy", "cold", "scattered-mapping", safetensors_lazy},
});

}  // namespace

std::span<const Case> held_out_cases() { return kCases; }
