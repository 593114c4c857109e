#include "analyzer/replay/worker.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <bit>
#include <system_error>
#include <utility>

#include "analyzer/base/error.h"

namespace readshim {

unsigned char* Worker::Buffer::with_room_for(uint32_t length) {
  if (length >= size_) [[unlikely]] {
    if (memory_ != nullptr) munmap(memory_, size_);
    size_ = std::bit_ceil(length + size_t{1});
    memory_ = mmap(nullptr, size_, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    require(memory_ != MAP_FAILED, "find memory for", "a read");
  }
  return static_cast<unsigned char*>(memory_);
}

Worker::Worker(const Manner& manner, uint32_t recorded_depth) : manner_(manner) {
  const uint32_t depth = manner.depth > 0 ? manner.depth : recorded_depth;
  if (manner.queue == Manner::Queue::none || depth == 0) return;
  try {
    queue_ = manner.queue == Manner::Queue::ring ? make_read_ring(depth) : make_read_threads(depth);
  } catch (const std::system_error& error) {
    errno = error.code().value();
  }
  if (!queue_) fail("cannot keep {} reads in flight: {}", depth, describe_errno());
  flights_.resize(depth);
  for (Flight& flight : flights_) idle_.push_back(&flight);
}

void Worker::run(std::span<const Step> steps, std::deque<Slot>& slots) {
  for (const Step step : steps) {
    if (step.action == (manner_.reads_touches ? Step::touch : Step::read_touched)) continue;
    if (queue_ && (step.action != Step::read_along || manner_.depth > 0)) queue_->submit();
    Slot& slot = slots[step.slot];
    if (step.action == Step::close) {
      close(slot);
      continue;
    }
    slot.open();
    step.action == Step::fadvise || step.action == Step::madvise ? slot.advise(step) : read(step, slot);
  }
  while (in_flight() > 0) finish_one();
}

void Worker::read(Step step, Slot& slot) {
  const uint64_t depth = manner_.depth > 0 ? manner_.depth : step.argument;
  if (!queue_ || depth == 0 || slot.is_mapped()) {
    sum_ += slot.use(step, slot.is_mapped() ? nullptr : buffer_.with_room_for(step.length));
    return;
  }
  while (in_flight() >= depth) finish_one();
  Flight& flight = *idle_.back();
  idle_.pop_back();
  static_cast<ReadRequest&>(flight) = {slot.fd(), flight.room.with_room_for(step.length), step.length,
                                       step.offset};
  flight.slot = &slot;
  queue_->add(flight);
}

void Worker::finish_one() {
  auto* flight = static_cast<Flight*>(queue_->finish_one());
  require(flight != nullptr, "wait for", "io_uring");
  Slot& slot = *std::exchange(flight->slot, nullptr);
  int64_t got = flight->result;
  errno = static_cast<int>(-got);
  // Before Linux 5.9 a ring may return only the part of a read that was cached.
  if (got > 0 && got < flight->length && flight->offset + got < slot.size())
    got = pread(flight->fd, flight->buffer, flight->length, static_cast<off_t>(flight->offset));
  require(got >= 0, "read", slot.path());
  sum_ += use_bytes(flight->buffer, static_cast<uint64_t>(got));
  idle_.push_back(flight);
  if (std::exchange(flight->closes_slot, false)) close(slot);
}

// Waiting for the file's reads here would empty the queue between small files, so the last of them closes it.
void Worker::close(Slot& slot) {
  const auto reader = std::ranges::find(flights_, &slot, &Flight::slot);
  if (reader == flights_.end()) return slot.close();
  reader->closes_slot = true;
}

}  // namespace readshim
