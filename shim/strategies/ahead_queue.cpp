#include "shim/strategies/ahead_queue.h"

#include <utility>

#include "shim/base/pool.h"
#include "shim/strategies/flight_aio.h"
#include "shim/strategies/flight_ring.h"

namespace readshim::shim {
namespace {

// Each queue also has a guard view, which costs a page and a mapping, so their number is bounded.
constexpr size_t kMostQueues = 1024;

READSHIM_PER_PROCESS(Pool<Piece>, all_pieces);
READSHIM_PER_PROCESS(size_t, queues_with_memory);
// Idleness is measured in the bytes that the process has read ahead meanwhile.
READSHIM_PER_PROCESS(std::atomic<uint64_t>, bytes_so_far);

// The child of a signal handler that forked returns to a call that has its parent's pieces.
READSHIM_INHERITED uint32_t this_process = 0;
READSHIM_IN_CHILD(forget, become_another_process) { ++this_process; }

void free_piece(const Lock& lock, Piece& piece) {
  piece.queue = nullptr;
  if (!piece.await()) return;
  piece.memory.give_back(lock);
  all_pieces.give(&piece);
}

}  // namespace

bool Piece::await() const {
  if (is_complete()) return process == this_process;
  const SignalsHeld held;
  if (process != this_process) return false;
  return mechanism == abi::Mechanism::aio ? flight_aio::await(held, *this) : flight_ring::await(held, *this);
}

void AheadQueue::note_use(uint64_t bytes) { last_use_.store(bytes_so_far += bytes, kRelaxed); }

bool AheadQueue::evict_another(const Lock& lock, const Access& access, uint64_t least_idle) {
  const uint64_t now = bytes_so_far;
  // One that is in use just now is passed over, and looks recent to the next attempt.
  constexpr int kAttempts = 4;
  for (int attempt = 0; attempt < kAttempts && now >= least_idle; ++attempt) {
    AheadQueue* oldest = nullptr;
    uint64_t its_use = now - least_idle;
    all_pieces.for_each([&](const Piece& piece) {
      if (piece.queue == nullptr || piece.queue == this) return;
      if (const uint64_t use = piece.queue->last_use_.load(kRelaxed); use <= its_use) {
        oldest = piece.queue;
        its_use = use;
      }
    });
    if (oldest == nullptr) return false;
    if (const Turnstile::Turn turn(oldest->turnstile, access.entry); turn) {
      oldest->drop_all(lock);
      oldest->was_evicted = true;
      oldest->binding_->release(lock);  // its guard and its descriptor are scarce too
      return true;
    }
    oldest->note_use(1);
  }
  return false;
}

// The piece is in no queue yet.
Piece* AheadQueue::add(const Lock& lock, const Access& access, uint64_t size) {
  if (front_ == nullptr && queues_with_memory >= kMostQueues && !evict_another(lock, access, 0))
    return nullptr;
  const abi::Rule& rule = access.binding.rule;
  // Readers that take turns come back long before this, so they do not evict one another.
  const uint64_t long_idle = 2 * AheadMemory::bound(rule);
  AheadMemory memory = AheadMemory::take(lock, size, rule);
  while (memory.data == nullptr && evict_another(lock, access, long_idle))
    memory = AheadMemory::take(lock, size, rule);
  if (memory.data == nullptr) return nullptr;
  Piece* piece = all_pieces.take();
  if (piece == nullptr) {
    memory.give_back(lock);
    return nullptr;
  }
  new (piece) Piece;
  piece->memory = memory;
  piece->buffer = memory.data;
  piece->process = this_process;
  return piece;
}

bool AheadQueue::extend(const Lock& lock, const Access& access, uint64_t offset, uint64_t length,
                        FunctionRef<bool(Piece&)> start) {
  if (!may_acquire(access)) return false;
  if (is_empty()) drop_all(lock);
  Piece* piece = add(lock, access, length);
  if (piece == nullptr) return false;
  piece->offset = offset;
  piece->length = length;
  if (!start(*piece)) {
    free_piece(lock, *piece);
    return false;
  }
  piece->queue = this;
  binding_ = &access.binding;
  if (pieces_++ == 0) ++queues_with_memory;
  (front_ == nullptr ? front_ : back_->next) = piece;
  back_ = piece;
  note_use(length);
  return true;
}

Piece* AheadQueue::restart(const Access& access, uint64_t offset, uint64_t length, uint64_t least) {
  discard();
  if (front_ != nullptr && front_->memory.size >= length) {
    front_->offset = offset;
    front_->length = length;
    note_use(length);
    return front_;
  }
  const Lock lock;
  while (!extend(lock, access, offset, length, [](Piece&) { return true; })) {
    if (length > least) {
      length = std::max(least, std::bit_floor(length - 1));
    } else if (!may_acquire(access) || !evict_another(lock, access, 0)) {
      return nullptr;
    }
  }
  return front_;
}

void AheadQueue::drop_front(const Lock& lock) {
  Piece& piece = *std::exchange(front_, front_->next);
  if (--pieces_ == 0 && piece.process == this_process) --queues_with_memory;
  free_piece(lock, piece);
}

void AheadQueue::drop_all(const Lock& lock) {
  while (front_ != nullptr) drop_front(lock);
}

void AheadQueue::drop_before(uint64_t at) {
  if (front_->end() > at) return;
  for (const Piece* piece = front_; piece != nullptr && piece->end() <= at; piece = piece->next)
    piece->await();
  const Lock lock;
  while (front_ != nullptr && front_->end() <= at) drop_front(lock);
}

void AheadQueue::discard() {
  if (is_empty()) return;
  if (pieces_ > 1 || !front_->is_complete()) {
    drop_before(UINT64_MAX);
    return;
  }
  front_->result = 0;
  front_->filled = 0;
  compiler_fence();  // a signal handler may jump out of this at any point
  front_->length = 0;
}

void AheadQueue::release(const Lock& lock) {
  for (const Piece* piece = front_; piece != nullptr; piece = piece->next) piece->await();
  drop_view(lock, guard);
}

void AheadQueue::dispose() {
  const Lock lock;
  drop_all(lock);
  constexpr uint64_t kForTheNextFile = 12 << 20;
  AheadMemory::trim(lock, kForTheNextFile);
}

bool AheadQueue::evict_all() {
  const Entry entry;
  if (!entry) return false;
  const Lock lock;
  all_pieces.for_each([&](const Piece& piece) {
    AheadQueue* queue = piece.queue;
    if (queue == nullptr) return;
    if (const Turnstile::Turn turn(queue->turnstile, entry); turn) {
      queue->drop_all(lock);
      queue->was_evicted = true;
    }
  });
  return AheadMemory::trim(lock, 0);
}

}  // namespace readshim::shim
