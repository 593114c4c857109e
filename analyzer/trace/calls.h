// Streaming a trace's calls, a chunk at a time.
#pragma once

#include <functional>
#include <vector>

#include "analyzer/base/progress.h"
#include "analyzer/trace/trace.h"
#include "shim/abi/call_codec.h"

namespace readshim {

class ChunkReader {
 public:
  // Reads up to `limit` bytes of the chunk.
  void load(const Image& image, Image::CallChunk chunk, size_t limit = SIZE_MAX);

  // False at the end of the chunk, or at a record that cannot be right.
  bool next(abi::Call& call) {
    if (position_ >= length_) return false;
    position_ = static_cast<size_t>(codec_.decode(&bytes_[position_], call) - bytes_.data());
    constexpr uint64_t kLongestRead = uint64_t{1} << 31;
    const bool sound = position_ <= length_ && call.duration < uint64_t{1} << 56 &&
                       call.offset >= abi::kUnknownOffset && call.offset < static_cast<int64_t>(kMaxOffset) &&
                       call.rewritten <= call.bytes() &&
                       (!abi::is_read(call.kind.op) || call.bytes() <= std::min(call.length, kLongestRead));
    if (!sound) {
      damaged_ = true;
      position_ = length_;
    }
    return sound;
  }
  bool damaged() const { return damaged_; }

 private:
  std::vector<uint8_t> bytes_;  // with room past the end for one record, so decoding needs no checks
  size_t position_ = 0;
  size_t length_ = 0;
  abi::CallCodec codec_;
  bool damaged_ = false;
};

// Maps an image's file ids to the trace's indexes. Quick, since most calls are on the last call's file.
class FileIndexer {
 public:
  explicit FileIndexer(const Image& image) : image_(image) {}
  uint32_t operator()(uint32_t id) {
    if (id != id_) index_ = Trace::file_index(image_, id_ = id);
    return index_;
  }

 private:
  const Image& image_;
  uint32_t id_ = 0;
  uint32_t index_ = Trace::kNoFile;
};

// Visits one image's calls, each thread's in order, and after_chunk(bytes) between chunks. False if some were
// corrupt.
template <class Visit, class AfterChunk>
bool for_each_call(const Image& image, Visit visit, AfterChunk after_chunk) {
  ChunkReader reader;
  FileIndexer file_index(image);
  for (const Image::CallChunk chunk : image.call_chunks) {
    reader.load(image, chunk);
    for (abi::Call call; reader.next(call);) visit(call, file_index(call.file));
    after_chunk(chunk.length);
  }
  return !reader.damaged();
}

struct TimedCall {
  const Image& image;
  const abi::Call& call;
  uint32_t file;  // in Trace::files
  double start_ns;
  double duration_ns;
};
// Visits all calls by start time. Holds one chunk for each thread that is running at that time.
bool for_each_call_in_order(const Trace& trace, const std::function<void(const TimedCall&)>& visit);

// Shows how far through a trace's calls the work is.
class CallProgress {
 public:
  CallProgress(const Trace& trace, std::string verb);
  void operator()(uint64_t bytes);

 private:
  Progress progress_;
  std::string verb_;
  uint64_t total_ = 0;
  uint64_t done_ = 0;
};

}  // namespace readshim
