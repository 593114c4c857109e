#include "shim/base/bpf.h"

#include <linux/seccomp.h>

#include <algorithm>
#include <cstddef>
#include <optional>

#include "shim/base/arch.h"

namespace readshim::shim::bpf {
namespace {

constexpr uint32_t kAll = UINT32_MAX;
constexpr Step kUnknown{true, 0, 0};

Step load(uint32_t offset, uint32_t number, const std::array<Bits, 3>& arguments) {
  if (offset == offsetof(seccomp_data, nr)) return {true, number, kAll};
  if (offset == offsetof(seccomp_data, arch)) return {true, arch::kAuditArchitecture, kAll};
  const uint32_t into = offset - offsetof(seccomp_data, args);
  if (into >= 8 * arguments.size()) return kUnknown;
  const Bits& bits = arguments[into / 8];
  const auto known = static_cast<uint32_t>(bits.known >> into % 8 * 8);
  return {true, static_cast<uint32_t>(bits.value >> into % 8 * 8) & known, known};
}

// Nothing if the jump can go either way.
std::optional<bool> outcome_of(const sock_filter& jump, Step now) {
  const uint32_t least = now.value;
  const uint32_t most = now.value | ~now.known;
  const auto sure_if = [](bool always, bool never) {
    return always || never ? std::optional(always) : std::nullopt;
  };
  switch (jump.code) {
    case BPF_JMP | BPF_JEQ | BPF_K:
      return sure_if(least == jump.k && most == jump.k, (jump.k & now.known) != now.value);
    case BPF_JMP | BPF_JGT | BPF_K:
      return sure_if(least > jump.k, most <= jump.k);
    case BPF_JMP | BPF_JGE | BPF_K:
      return sure_if(least >= jump.k, most < jump.k);
    case BPF_JMP | BPF_JSET | BPF_K:
      return sure_if((least & jump.k) != 0, (most & jump.k) == 0);
    default:
      return std::nullopt;
  }
}

Answer answer_of(const sock_filter& instruction, Step now) {
  const bool is_constant = BPF_RVAL(instruction.code) == BPF_K;
  if (!is_constant && now.known != kAll) return Answer::fatal;
  const uint32_t result = is_constant ? instruction.k : now.value;
  const uint32_t action = result & SECCOMP_RET_ACTION_FULL;
  if (action == SECCOMP_RET_ALLOW || action == SECCOMP_RET_LOG) return Answer::allowed;
  // An error number of 0 makes the call seem to have succeeded.
  return action == SECCOMP_RET_ERRNO && (result & SECCOMP_RET_DATA) != 0 ? Answer::fails : Answer::fatal;
}

// The accumulator after an instruction that does not jump. The index register and memory are not followed.
Step after(const sock_filter& instruction, Step now, uint32_t number, const std::array<Bits, 3>& arguments) {
  switch (instruction.code) {
    case BPF_LD | BPF_W | BPF_ABS:
      return load(instruction.k, number, arguments);
    case BPF_LD | BPF_IMM:
      return {true, instruction.k, kAll};
    case BPF_ALU | BPF_AND | BPF_K:
      return {true, now.value & instruction.k, now.known | ~instruction.k};
    case BPF_MISC | BPF_TAX:
    case BPF_ST:
    case BPF_STX:
      return now;
    default:
      return BPF_CLASS(instruction.code) == BPF_LDX ? now : kUnknown;
  }
}

}  // namespace

// Jumps go only forwards, so one pass sees every way into an instruction before it comes to it.
Answer worst_answer(std::span<const sock_filter> filter, std::span<Step> steps, uint32_t number,
                    const std::array<Bits, 3>& arguments) {
  std::ranges::fill(steps, Step{});
  Answer worst = Answer::allowed;
  const auto go_to = [&](size_t index, Step with) {
    if (index >= filter.size()) return;  // the kernel refuses such a filter
    Step& there = steps[index];
    const uint32_t known =
        there.is_reached ? there.known & with.known & ~(there.value ^ with.value) : with.known;
    there = {true, with.value & known, known};
  };
  go_to(0, {true, 0, kAll});
  for (size_t i = 0; i < filter.size(); ++i) {
    const sock_filter& instruction = filter[i];
    const Step now = steps[i];
    if (!now.is_reached) continue;
    if (BPF_CLASS(instruction.code) == BPF_RET) {
      worst = std::max(worst, answer_of(instruction, now));
    } else if (instruction.code == (BPF_JMP | BPF_JA)) {
      go_to(i + 1 + instruction.k, now);
    } else if (BPF_CLASS(instruction.code) == BPF_JMP) {
      const std::optional<bool> outcome = outcome_of(instruction, now);
      if (outcome != false) go_to(i + 1 + instruction.jt, now);
      if (outcome != true) go_to(i + 1 + instruction.jf, now);
    } else {
      go_to(i + 1, after(instruction, now, number, arguments));
    }
  }
  return worst;
}

}  // namespace readshim::shim::bpf
