// Reading a seccomp filter, to learn what it would answer to a system call.
#pragma once

#include <linux/filter.h>

#include <array>
#include <cstdint>
#include <span>

namespace readshim::shim::bpf {

// An argument of which only some bits are known.
struct Bits {
  uint64_t value = 0;
  uint64_t known = 0;
};
constexpr Bits exactly(uint64_t value) { return {value, ~uint64_t{0}}; }
constexpr Bits without(uint64_t bits) { return {0, bits}; }

// From the mildest. A trap or a supervisor counts as fatal, since the program does not expect one.
enum class Answer : uint8_t { allowed, fails, fatal };

// What the walk knows at one instruction.
struct Step {
  bool is_reached = false;
  uint32_t value = 0;  // of the accumulator
  uint32_t known = 0;
};

// The worst answer that the filter can give, whatever the unknown bits are. `steps` is room to work in, with
// one for each instruction.
Answer worst_answer(std::span<const sock_filter> filter, std::span<Step> steps, uint32_t number,
                    const std::array<Bits, 3>& arguments);

}  // namespace readshim::shim::bpf
