// The tests' own Json must fail an assertion that would check nothing.
#include "tests/support/json.h"

#include <gtest/gtest-spi.h>
#include <gtest/gtest.h>

namespace {

Json sample() {
  return Json::parse(R"({"totals": {"known": 3, "unknown": null, "word": "3"}, "list": [1, 2]})");
}

TEST(StrictJson, ANumberComparesAsOne) {
  const Json known = sample()["totals"]["known"];
  EXPECT_TRUE(known < 4 && known <= 3U && known > -1 && known >= 2.5 && 4 > known && known == 3.0);
  EXPECT_FALSE(known < 3 || known > 3 || known != 3 || known < sample()["list"].back());
}

TEST(StrictJson, NothingElseComparesWithANumber) {
  for (const char* key : {"unknown", "word"}) {
    const Json figure = sample()["totals"][key];
    const std::string words = std::string("not a number: .totals.") + key;
    EXPECT_NONFATAL_FAILURE(EXPECT_FALSE(figure < 5), words);
    EXPECT_NONFATAL_FAILURE(EXPECT_FALSE(5 >= figure), words);
    EXPECT_NONFATAL_FAILURE(EXPECT_FALSE(figure <= sample()["list"][0]), words);
    EXPECT_NONFATAL_FAILURE(EXPECT_NE(figure, 0), words);
  }
}

TEST(StrictJson, TwoUnknownFiguresDoNotAgree) {
  const Json unknown = sample()["totals"]["unknown"];
  EXPECT_NONFATAL_FAILURE(EXPECT_EQ(unknown, sample()["totals"]["unknown"]), "both null");
  EXPECT_EQ(unknown, nullptr);
  EXPECT_EQ(unknown, Json());
}

TEST(StrictJson, WhatIsMissingIsNeitherNullNorEmpty) {
  EXPECT_THROW(sample()["totals"]["misspelt"], std::runtime_error);
  EXPECT_THROW(sample()["totals"]["unknown"]["deeper"], std::runtime_error);
  EXPECT_THROW(sample()["list"][2], std::runtime_error);
  EXPECT_THROW(sample()["totals"]["unknown"].empty(), std::runtime_error);
  EXPECT_THROW(sample()["totals"]["unknown"].begin(), std::runtime_error);
}

}  // namespace
