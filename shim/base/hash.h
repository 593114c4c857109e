#pragma once

#include <array>
#include <atomic>
#include <bit>
#include <cstdint>
#include <cstring>
#include <optional>
#include <string_view>

#include "shim/abi/mix.h"
#include "shim/base/sys.h"

namespace readshim::shim {

using abi::mix;

inline uint64_t mix(uint64_t hash, std::string_view text) {
  for (; text.size() >= 8; text.remove_prefix(8)) {
    uint64_t word = 0;
    std::memcpy(&word, text.data(), 8);
    hash = mix(hash, word);
  }
  uint64_t tail = 1;
  for (const char c : text) tail = tail << 8 | static_cast<uint8_t>(c);
  return mix(hash, tail);
}

// Changes with each session of a process on standby. Each has a new trace, and so finds every HashCache
// empty.
inline READSHIM_INHERITED std::atomic<uint32_t> session_number{0};

// A lock-free map from a 64-bit hash to a word. An entry that finds no room in one table goes to the next,
// which is eight times as large; the last one forgets when it is crowded.
// The first entries share a page, so that a short process does not pay a fault for each.
template <size_t kSlots, size_t kFirstSlots = 8, size_t kTables = 1>
class HashCache {
 public:
  std::optional<uint64_t> find(uint64_t key) const {
    key = salted(key);
    std::optional<uint64_t> value = find_in(first_.data(), first_.size(), key);
    for (size_t i = 0; i < kTables && !value; ++i) {
      const Slot* table = tables_[i].load(std::memory_order_acquire);
      if (table == nullptr) break;
      value = find_in(table, slots_in(i), key);
    }
    return value;
  }

  void insert(uint64_t key, uint64_t value) {
    key = salted(key);
    if (insert_in(first_.data(), first_.size(), key, value)) return;
    for (size_t i = 0; i < kTables; ++i) {
      Slot* table = make_table(i);
      if (table == nullptr || insert_in(table, slots_in(i), key, value)) return;
      if (i + 1 == kTables) table[(key + (key >> 62)) % slots_in(i)].store(key, value);
    }
  }

 private:
  static constexpr size_t kWays = 4;
  static_assert(std::has_single_bit(kSlots) && std::has_single_bit(kFirstSlots));

  // A slot torn by two writers matches neither key.
  struct Slot {
    std::atomic<uint64_t> value;
    std::atomic<uint64_t> key_xor_value;
    void store(uint64_t key, uint64_t new_value) {
      value.store(new_value, std::memory_order_release);
      key_xor_value.store(key ^ new_value, std::memory_order_release);
    }
  };

  static uint64_t salted(uint64_t key) {
    return key + session_number.load(std::memory_order_relaxed) * uint64_t{0x9e3779b97f4a7c15};
  }
  static constexpr size_t slots_in(size_t table) { return kSlots << 3 * table; }

  Slot* make_table(size_t index) {
    Slot* table = tables_[index].load(std::memory_order_acquire);
    if (table != nullptr) return table;
    auto* fresh = reinterpret_cast<Slot*>(sys::allocate(slots_in(index) * sizeof(Slot)));
    if (fresh == nullptr || tables_[index].compare_exchange_strong(table, fresh)) return fresh;
    sys::unmap(fresh, slots_in(index) * sizeof(Slot));
    return table;
  }

  static std::optional<uint64_t> find_in(const Slot* slots, size_t count, uint64_t key) {
    for (size_t way = 0; way < kWays; ++way) {
      const Slot& slot = slots[(key + way) & (count - 1)];
      const uint64_t value = slot.value.load(std::memory_order_acquire);
      if ((slot.key_xor_value.load(std::memory_order_acquire) ^ value) == key) return value;
    }
    return std::nullopt;
  }

  static bool insert_in(Slot* slots, size_t count, uint64_t key, uint64_t value) {
    for (size_t way = 0; way < kWays; ++way) {
      Slot& slot = slots[(key + way) & (count - 1)];
      if (slot.key_xor_value.load(std::memory_order_relaxed) != 0) continue;
      slot.store(key, value);
      return true;
    }
    return false;
  }

  std::array<Slot, kFirstSlots> first_{};
  std::array<std::atomic<Slot*>, kTables> tables_{};
};

}  // namespace readshim::shim
