// One thread of the player, and the reads that it has in flight.
#pragma once

#include <deque>
#include <span>

#include "analyzer/replay/read_queue.h"
#include "analyzer/replay/slot.h"

namespace readshim {

class alignas(64) Worker {
 public:
  // `recorded_depth` is the greatest in the script. Throws Error.
  Worker(const Manner& manner, uint32_t recorded_depth);

  // Nothing is in flight when it returns.
  void run(std::span<const Step> steps, std::deque<Slot>& slots);

  uint64_t sum() const { return sum_; }

 private:
  // Aligned for O_DIRECT. It is never freed, since the player ends when its workers do.
  class Buffer {
   public:
    unsigned char* with_room_for(uint32_t length);

   private:
    void* memory_ = nullptr;
    size_t size_ = 0;
  };
  struct Flight : ReadRequest {
    Slot* slot = nullptr;      // null while it is idle
    bool closes_slot = false;  // the script has closed the file since
    Buffer room;
  };

  void read(Step step, Slot& slot);
  void finish_one();
  void close(Slot& slot);
  size_t in_flight() const { return flights_.size() - idle_.size(); }

  Manner manner_;
  Buffer buffer_;
  std::vector<Flight> flights_;
  std::vector<Flight*> idle_;
  std::unique_ptr<ReadQueue> queue_;  // null if each read is waited for
  uint64_t sum_ = 0;
};

}  // namespace readshim
