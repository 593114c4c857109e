// Damaged input ends in a report or an Error: any other exception, or a crash, fails these.
#include <gtest/gtest.h>

#include <filesystem>
#include <random>

#include "analyzer/base/file.h"
#include "tests/fuzz/targets.h"

namespace {

std::vector<std::string> fixtures(const std::string& folder) {
  std::vector<std::string> contents;
  for (const auto& entry : std::filesystem::directory_iterator(READSHIM_SOURCE "/tests/fixtures/" + folder)) {
    contents.push_back(readshim::read_text(entry.path()).value_or(""));
  }
  return contents;
}

TEST(Damage, InputsThatTheFuzzersFound) {
  for (const std::string& input : fixtures("fuzz")) {
    EXPECT_NO_THROW(exercise_trace(input));
    EXPECT_NO_THROW(exercise_policy(input));
  }
}

TEST(Damage, RandomBytesAndCuts) {
  for (const std::string& whole : fixtures("v1")) {
    std::mt19937 random(whole.size());
    for (int i = 0; i < 30; ++i) {
      std::string damaged = whole.substr(0, i % 4 == 0 ? 1 + random() % whole.size() : whole.size());
      for (int flips = 0; flips < 8; ++flips)
        damaged[random() % damaged.size()] = static_cast<char>(random());
      EXPECT_NO_THROW(exercise_trace(damaged)) << i;
    }
  }
}

}  // namespace
