// What has been read ahead of one reader, or is in flight: pieces of the file that follow one another.
//
//   | front: being copied from | in flight | in flight | ...  end()
//
// Memory is bounded for the process, so a reader that has none takes that of the least recently used queue.
// A piece's memory is reused only after its read has completed.
#pragma once

#include "shim/base/function_ref.h"
#include "shim/strategies/ahead_memory.h"
#include "shim/strategies/flight.h"
#include "shim/strategies/view.h"

namespace readshim::shim {

class AheadQueue;

struct Piece : Flight {
  bool holds(uint64_t at) const { return at - offset < filled; }
  uint64_t end() const { return offset + length; }
  // Waits for its read, if it has one. False if that cannot be done, and the memory must be left alone.
  bool await() const;

  uint64_t filled = 0;  // bytes that may be copied
  AheadMemory memory;
  AheadQueue* queue = nullptr;
  Piece* next = nullptr;
  uint32_t process = 0;
};

// Hold `turnstile` to call these. release(), dispose() and evict_all() do not need it.
class AheadQueue {
 public:
  Piece* front() const { return front_; }
  size_t pieces() const { return pieces_; }
  bool is_empty() const { return front_ == nullptr || front_->length == 0; }
  bool reaches(uint64_t at) const { return !is_empty() && at >= front_->offset && at < end(); }
  uint64_t end() const { return back_->end(); }

  // Makes the queue one piece at `offset`, not yet filled. If memory is short it is smaller than `length`,
  // down to `least`, and is taken from another queue. Null if even that fails.
  Piece* restart(const Access& access, uint64_t offset, uint64_t length, uint64_t least);
  // Adds a piece and calls start(piece), which returns whether to keep it. Takes memory only from queues
  // that have long been idle.
  bool extend(const Lock& lock, const Access& access, uint64_t offset, uint64_t length,
              FunctionRef<bool(Piece&)> start);
  void drop_before(uint64_t at);
  // Forgets the content, after waiting for what is in flight. One piece's memory may be kept.
  void discard();

  // Waits for what is in flight, so that nothing refers to the file any more.
  void release(const Lock& lock);
  void dispose();
  // Gives up the memory of every queue that is not in use just now. Returns whether any went.
  static bool evict_all();

  Turnstile turnstile;
  // A view of no bytes, at the file's last page. Its marker shows any truncation without a system call.
  std::atomic<View*> guard{nullptr};
  bool was_evicted = false;

 private:
  Piece* add(const Lock& lock, const Access& access, uint64_t size);
  void drop_front(const Lock& lock);
  void drop_all(const Lock& lock);
  void note_use(uint64_t bytes);
  bool evict_another(const Lock& lock, const Access& access, uint64_t least_idle);

  Binding* binding_ = nullptr;
  Piece* front_ = nullptr;
  Piece* back_ = nullptr;
  uint32_t pieces_ = 0;
  std::atomic<uint64_t> last_use_{0};
};

}  // namespace readshim::shim
