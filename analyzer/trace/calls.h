// Streaming a trace's calls, a chunk at a time.
#pragma once

#include <functional>
#include <memory>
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
  [[gnu::always_inline]] bool next(abi::Call& call) {
    if (position_ >= length_) return false;
    position_ = static_cast<size_t>(codec_.decode(&bytes_[position_], call) - bytes_.data());
    constexpr uint64_t kLongestRead = uint64_t{1} << 31;
    call.duration = abi::without_step_back(call.duration);
    const bool sound = position_ <= length_ && call.duration < abi::kLongestDuration &&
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

// All calls, by start time. Holds one chunk for each thread that is running at that time.
class CallsInOrder {
 public:
  explicit CallsInOrder(
      const Trace& trace, std::function<void(uint64_t)> after_chunk = [](uint64_t) {});

  // Moves to the next call, or returns false.
  [[gnu::always_inline]] bool next() {
    return (current_ && current_->next() && current_->start_ns <= others_start_ns_) || change_chunk();
  }

  const Image& image() const { return current_->image; }
  const abi::Call& call() const { return current_->call; }
  double start_ns() const { return current_->start_ns; }
  double duration_ns() const { return static_cast<double>(call().duration) * current_->ns_per_tick; }
  // In Trace::files.
  uint32_t file() { return current_->file_index(call().file); }
  // Whether no call so far was corrupt.
  bool is_whole() const { return is_whole_; }

 private:
  struct Waiting {
    const Image* image;
    Image::CallChunk chunk;
    double start_ns;
  };
  struct Cursor {
    Cursor(const Trace& trace, const Waiting& chunk);
    [[gnu::always_inline]] bool next() {
      has_call = reader.next(call);
      start_ns =
          image_start_ns +
          static_cast<double>(static_cast<int64_t>(call.start - image.header.start.ticks)) * ns_per_tick;
      return has_call;
    }

    const Image& image;
    uint32_t length;
    double image_start_ns;
    double ns_per_tick;
    FileIndexer file_index;
    ChunkReader reader;
    abi::Call call;
    double start_ns = 0;
    bool has_call = false;
  };

  bool change_chunk();

  const Trace& trace_;
  std::function<void(uint64_t)> after_chunk_;
  std::vector<Waiting> waiting_;               // the latest first
  std::vector<std::unique_ptr<Cursor>> heap_;  // begun, and not current
  std::unique_ptr<Cursor> current_;
  double others_start_ns_ = 0;
  bool is_whole_ = true;
};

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
