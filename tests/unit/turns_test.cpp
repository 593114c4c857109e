#include "analyzer/ptrace/turns.h"

#include <gtest/gtest.h>
#include <unistd.h>

#include "analyzer/base/file.h"

namespace readshim::outside {
namespace {

constexpr pid_t kThreads = 1000;

Syscall read_of(pid_t thread, int fd) { return {thread, 0, {static_cast<uint64_t>(fd)}}; }

class TakingTurns : public testing::Test {
 protected:
  // As the follower does. False if the read must wait.
  bool arrive(pid_t thread, int fd) {
    if (turns.must_wait(1, read_of(thread, fd))) return false;
    turns.begin(1, read_of(thread, fd));
    return true;
  }

  // Returns the threads that go on because this one's read has ended.
  std::vector<pid_t> end(pid_t thread) {
    std::vector<pid_t> started;
    turns.end(thread);
    while (const auto call = turns.next()) {
      turns.begin(1, *call);
      started.push_back(call->thread);
    }
    return started;
  }

  int comparisons = 0;
  Turns turns{[this](const ReadAtPosition& one, const ReadAtPosition& other) {
    ++comparisons;
    return one.call.integer(0) <=> other.call.integer(0);
  }};
};

TEST_F(TakingTurns, ReadersOfOnePositionGoInOrderForFewComparisons) {
  for (pid_t thread = 1; thread <= kThreads; ++thread) ASSERT_EQ(arrive(thread, 3), thread == 1);
  for (pid_t thread = 1; thread < kThreads; ++thread) ASSERT_EQ(end(thread), std::vector{thread + 1});
  EXPECT_TRUE(end(kThreads).empty());
  EXPECT_LE(comparisons, 2 * kThreads);
}

TEST_F(TakingTurns, ReadersOfTheirOwnPositionsNeverWait) {
  for (pid_t thread = 1; thread <= kThreads; ++thread) ASSERT_TRUE(arrive(thread, thread * 7 % kThreads));
  EXPECT_LE(comparisons, 20 * kThreads);
  for (int fd = 0; fd < kThreads; ++fd) ASSERT_FALSE(arrive(kThreads + 1 + fd, fd));
}

TEST_F(TakingTurns, AThreadThatIsKilledOrTakesNoTurnHoldsUpNoOther) {
  for (pid_t thread = 1; thread <= 4; ++thread) arrive(thread, 3);
  EXPECT_TRUE(end(2).empty());
  turns.end(1);
  EXPECT_EQ(turns.next().value_or(Syscall{}).thread, 3);
  EXPECT_EQ(turns.next().value_or(Syscall{}).thread, 4);
  EXPECT_FALSE(turns.next());
}

TEST(ComparingPositions, TwoOpensOfOneFileHaveAnOrder) {
  const File first("/dev/null", O_RDONLY);
  const File second("/dev/null", O_RDONLY);
  const auto compare = [](const File& left, const File& right) {
    return compare_positions({1, read_of(getpid(), left.fd())}, {1, read_of(getpid(), right.fd())});
  };
  EXPECT_TRUE(std::is_eq(compare(first, first)));
  EXPECT_NE(std::is_lt(compare(first, second)), std::is_lt(compare(second, first)));
}

}  // namespace
}  // namespace readshim::outside
