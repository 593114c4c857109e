#include "analyzer/base/text.h"

#include <gtest/gtest.h>

#include <random>

#include "analyzer/base/figure.h"
#include "analyzer/report/data/csv.h"
#include "analyzer/report/data/json_values.h"

namespace readshim {
namespace {

TEST(Text, EscapingCanBeUndoneSoDifferentPathsStayDifferent) {
  std::mt19937 random(1);
  const std::string_view letters = "\\x5cf\n\033\xc3\xa9\xff\xe2\x80\xae";
  for (int i = 0; i < 50'000; ++i) {
    std::string bytes(random() % 8, ' ');
    for (char& c : bytes) c = letters[random() % letters.size()];
    ASSERT_EQ(unescape(printable(bytes)), bytes);
    ASSERT_EQ(unescape(valid_utf8(bytes)), bytes);
    ASSERT_EQ(printable(bytes).find_first_of("\n\033\xff"), std::string::npos);
  }
  EXPECT_EQ(printable("caf\xc3\xa9 \xc2\x9b"), "caf\xc3\xa9 \\xc2\\x9b");
}

TEST(Text, ShellWords) {
  EXPECT_EQ(shell_command({"a=b,c", "", "it's $x", "a\nb'"}), R"(a=b,c '' 'it'\''s $x' $'a\012b\047')");
}

TEST(Text, CsvFieldsAreNeverFormulas) {
  EXPECT_EQ(csv_text("=1+2"), "'=1+2");
  EXPECT_EQ(csv_text("/a,\"b\""), "\"/a,\"\"b\"\"\"");
}

TEST(Units, ThreeDigitsAndAUnit) {
  EXPECT_EQ(units::bytes(8192), "8 KiB");
  EXPECT_EQ(units::bytes(1023.9 * 1024), "1.00 MiB");
  EXPECT_EQ(units::seconds(0.0012345), "1.23 ms");
  EXPECT_EQ(units::percent(0.999), "99.9%");
  EXPECT_EQ(Quantity(0.0003, Accuracy::estimate).in_words(units::percent), "about 0.03%");
  EXPECT_EQ(units::count(1234567, "process"), "1,234,567 processes");
}

}  // namespace
}  // namespace readshim
