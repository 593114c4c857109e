#include "shim/base/bpf.h"

#include <gtest/gtest.h>
#include <linux/seccomp.h>

#include <cstddef>
#include <vector>

namespace readshim::shim::bpf {
namespace {

using Filter = std::vector<sock_filter>;

constexpr sock_filter load(size_t offset) {
  return BPF_STMT(BPF_LD | BPF_W | BPF_ABS, static_cast<uint32_t>(offset));
}
constexpr sock_filter skip_unless(uint16_t test, uint32_t value, uint8_t steps) {
  return BPF_JUMP(BPF_JMP | test | BPF_K, value, 0, steps);
}
constexpr sock_filter answer(uint32_t action) { return BPF_STMT(BPF_RET | BPF_K, action); }
constexpr sock_filter kAllow = answer(SECCOMP_RET_ALLOW), kKill = answer(SECCOMP_RET_KILL_PROCESS);
constexpr sock_filter kLoadNumber = load(offsetof(seccomp_data, nr));

Answer worst(const Filter& filter, uint32_t number, Bits third_argument = {}) {
  std::vector<Step> steps(filter.size());
  return worst_answer(filter, steps, number, {Bits{}, Bits{}, third_argument});
}

TEST(Bpf, FollowsTheCallsNumber) {
  const Filter filter{kLoadNumber,
                      skip_unless(BPF_JEQ, 5, 1),
                      answer(SECCOMP_RET_ERRNO | EACCES),
                      skip_unless(BPF_JGT, 100, 1),
                      kKill,
                      kAllow};
  EXPECT_EQ(worst(filter, 5), Answer::fails);
  EXPECT_EQ(worst(filter, 100), Answer::allowed);
  EXPECT_EQ(worst(filter, 101), Answer::fatal);
}

TEST(Bpf, AssumesTheWorstOfBitsThatAreNotKnown) {
  const Filter filter{load(offsetof(seccomp_data, args) + 16), BPF_STMT(BPF_ALU | BPF_AND | BPF_K, 6),
                      skip_unless(BPF_JEQ, 6, 1), kKill, kAllow};
  EXPECT_EQ(worst(filter, 0), Answer::fatal);
  EXPECT_EQ(worst(filter, 0, without(1)), Answer::fatal);
  EXPECT_EQ(worst(filter, 0, without(4)), Answer::allowed);
  EXPECT_EQ(worst(filter, 0, exactly(3)), Answer::allowed);
  EXPECT_EQ(
      worst({load(offsetof(seccomp_data, instruction_pointer)), skip_unless(BPF_JGE, 4096, 1), kAllow, kKill},
            0),
      Answer::fatal);
}

TEST(Bpf, AnAnswerThatTheShimCouldNotCopeWithIsFatal) {
  for (const uint32_t action :
       {SECCOMP_RET_TRAP, SECCOMP_RET_USER_NOTIF, SECCOMP_RET_TRACE, SECCOMP_RET_ERRNO})
    EXPECT_EQ(worst({answer(action)}, 0), Answer::fatal) << action;
  EXPECT_EQ(worst({answer(SECCOMP_RET_LOG)}, 0), Answer::allowed);
}

}  // namespace
}  // namespace readshim::shim::bpf
