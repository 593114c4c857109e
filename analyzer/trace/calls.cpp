#include "analyzer/trace/calls.h"

#include <algorithm>
#include <memory>

#include "analyzer/base/file.h"
#include "analyzer/base/units.h"

namespace readshim {
namespace {

struct Cursor {
  const Image* image;
  Image::CallChunk chunk;
  double start_ns;
  abi::Call call;
  std::unique_ptr<ChunkReader> reader;  // null until its first call is due
};

}  // namespace

void ChunkReader::load(const Image& image, Image::CallChunk chunk, size_t limit) {
  const size_t wanted = std::min<size_t>(chunk.length, limit);
  bytes_.resize(wanted + abi::kMaxCallSize);
  length_ = File::regular(image.path).read_at(bytes_.data(), wanted, chunk.position);
  damaged_ = damaged_ || length_ < wanted;
  position_ = 0;
  codec_ = {};
}

bool for_each_call_in_order(const Trace& trace, const std::function<void(const TimedCall&)>& visit) {
  std::vector<Cursor> heap;
  ChunkReader peek;
  for (const Image& image : trace.images) {
    for (const Image::CallChunk chunk : image.call_chunks) {
      peek.load(image, chunk, abi::kMaxCallSize);
      if (abi::Call first; peek.next(first))
        heap.push_back({&image, chunk, trace.time_of(image, first.start), {}, {}});
    }
  }
  bool whole = !peek.damaged();
  CallProgress progress(trace, "exporting");
  std::ranges::make_heap(heap, std::greater(), &Cursor::start_ns);
  while (!heap.empty()) {
    std::ranges::pop_heap(heap, std::greater(), &Cursor::start_ns);
    Cursor& cursor = heap.back();
    const Image& image = *cursor.image;
    if (cursor.reader) {
      visit({image, cursor.call, Trace::file_index(image, cursor.call.file), cursor.start_ns,
             static_cast<double>(cursor.call.duration) * image.ns_per_tick()});
    } else {
      cursor.reader = std::make_unique<ChunkReader>();
      cursor.reader->load(image, cursor.chunk);
    }
    if (cursor.reader->next(cursor.call)) {
      cursor.start_ns = trace.time_of(image, cursor.call.start);
      std::ranges::push_heap(heap, std::greater(), &Cursor::start_ns);
    } else {
      whole = whole && !cursor.reader->damaged();
      progress(cursor.chunk.length);
      heap.pop_back();
    }
  }
  return whole;
}

CallProgress::CallProgress(const Trace& trace, std::string verb) : verb_(std::move(verb)) {
  for (const Image& image : trace.images) {
    for (const Image::CallChunk chunk : image.call_chunks) total_ += chunk.length;
  }
}

void CallProgress::operator()(uint64_t bytes) {
  done_ += bytes;
  progress_.show(fmt::format("{}: {}", verb_, units::percent(units::ratio(done_, total_))));
}

}  // namespace readshim
