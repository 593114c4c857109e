#include "shim/files/descriptors.h"

#include <algorithm>

#include "shim/base/pool.h"

namespace readshim::shim {
namespace {

constexpr unsigned kLeafSize = 1U << 15;
constexpr unsigned kLeaves = 1U << 16;
using Leaf = std::array<std::atomic<uintptr_t>, kLeafSize>;
using Directory = std::array<std::atomic<Leaf*>, kLeaves>;

READSHIM_PER_PROCESS(std::atomic<Directory*>, directory);
READSHIM_INHERITED std::atomic<int> highest{-1};

// Asking every thread for its pins is slow, so files that have no memory to free are collected in batches.
constexpr unsigned kRetiredBatch = 64;
READSHIM_PER_PROCESS(Pool<OpenFile>, open_files);
READSHIM_PER_PROCESS(std::atomic<OpenFile*>, retired);
READSHIM_INHERITED std::atomic<unsigned> retirements{0};

template <class T>
T* find_or_allocate(std::atomic<T*>& pointer, bool make) {
  if (pointer.load(kAcquire) == nullptr && make) {
    const Lock lock;
    if (pointer == nullptr) pointer = reinterpret_cast<T*>(sys::allocate(sizeof(T)));
  }
  return pointer.load(kAcquire);
}

void push_retired(OpenFile& file) {
  file.next_retired = retired.load(kRelaxed);
  while (!retired.compare_exchange_weak(file.next_retired, &file)) {
  }
}

}  // namespace

Slot Slot::fresh(uintptr_t tag) {
  static READSHIM_INHERITED std::atomic<uintptr_t> serial{0};
  return Slot(++serial << 2 | tag);
}

Descriptors::Cell* Descriptors::find_high(int fd, bool make) {
  Directory* leaves = fd >= 0 ? find_or_allocate(directory, make) : nullptr;
  Leaf* leaf = leaves != nullptr ? find_or_allocate((*leaves)[fd / kLeafSize], make) : nullptr;
  return leaf != nullptr ? &(*leaf)[fd % kLeafSize] : nullptr;
}

Descriptors::Cell* Descriptors::find_or_make(int fd) {
  Cell* cell = find(fd);
  if (cell == nullptr) cell = find_high(fd, true);
  if (cell != nullptr) raise_to(highest, fd);
  return cell;
}

bool Descriptors::names(int fd, const OpenFile& file) {
  const Cell* cell = find(fd);
  return cell != nullptr && Slot(cell->load()).file() == &file;
}

Slot Descriptors::exchange(int fd, Slot slot) {
  // A program that closes every number up to its limit must not make us build the table for them.
  Cell* cell = slot.file() != nullptr || slot.bits() == Slot::stream().bits() ? find_or_make(fd) : find(fd);
  return cell != nullptr ? Slot(cell->exchange(slot.bits())) : slot;
}

bool Descriptors::replace(int fd, Slot expected, Slot slot) {
  Cell* cell = slot.is_unknown() ? find(fd) : find_or_make(fd);
  uintptr_t bits = expected.bits();
  return cell != nullptr && cell->compare_exchange_strong(bits, slot.bits());
}

void Descriptors::for_each(unsigned first, unsigned last, FunctionRef<void(int)> visit) {
  const int64_t end = std::min<int64_t>(last, highest.load());
  for (int64_t fd = first; fd <= end; ++fd) {
    const Cell* cell = find(static_cast<int>(fd));
    if (cell == nullptr) {
      fd |= kLeafSize - 1;
    } else if (!Slot(cell->load()).is_unknown()) {
      visit(static_cast<int>(fd));
    }
  }
}

void Descriptors::forget_all() {
  for (int fd = 0; fd <= highest && fd < static_cast<int>(low_.size()); ++fd) low_[fd].store(0, kRelaxed);
  highest = -1;
}

READSHIM_IN_CHILD(forget, forget_descriptors) { Descriptors::forget_all(); }

OpenFile* make_open_file() {
  OpenFile* file = open_files.take();
  return file != nullptr ? new (file) OpenFile : nullptr;
}

void retire_open_file(OpenFile& file, void (*dispose)(OpenFile&)) {
  bool holds_memory = false;
  file.for_each_binding(
      [&](const Binding& binding) { holds_memory = holds_memory || binding.holds_resources; });
  push_retired(file);
  if (++retirements % kRetiredBatch != 0 && !holds_memory) return;
  const SignalsHeld held;
  OpenFile* next = retired.exchange(nullptr);
  flush_pins();
  while (OpenFile* candidate = next) {
    next = candidate->next_retired;
    if (is_pinned(candidate)) {
      push_retired(*candidate);
    } else {
      dispose(*candidate);
      open_files.give(candidate);
    }
  }
}

}  // namespace readshim::shim
