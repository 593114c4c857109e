#pragma once

#include <atomic>
#include <cstdint>

namespace readshim::abi {

constexpr uint64_t round_down(uint64_t value, uint64_t power_of_two) { return value & ~(power_of_two - 1); }
constexpr uint64_t round_up(uint64_t value, uint64_t power_of_two) {
  return round_down(value + power_of_two - 1, power_of_two);
}

template <class Atomic, class T>
void raise_to(Atomic&& target, T value) {
  T seen = target.load(std::memory_order_relaxed);
  while (seen < value && !target.compare_exchange_weak(seen, value, std::memory_order_relaxed)) {
  }
}

template <class Atomic, class T>
void lower_to(Atomic&& target, T value) {
  T seen = target.load(std::memory_order_relaxed);
  while (seen > value && !target.compare_exchange_weak(seen, value, std::memory_order_relaxed)) {
  }
}

}  // namespace readshim::abi
