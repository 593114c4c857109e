#include "analyzer/analysis/counting/name_patterns.h"

#include <gtest/gtest.h>

#include <random>

#include "shim/abi/policy.h"

namespace readshim {
namespace {

TEST(NamePatterns, NumbersAndHashesVaryAndSuffixesDoNot) {
  for (const auto& [name, glob] : std::map<std::string, std::string>{{"000123.sst", "*.sst"},
                                                                     {"MANIFEST-000005", "MANIFEST-*"},
                                                                     {"16384_fsm", "*_fsm"},
                                                                     {"16384.1", "*"},
                                                                     {"app-2026-01-31.log", "app-*.log"},
                                                                     {"pack-3f9a1c07be.idx", "pack-*.idx"},
                                                                     {"song1.mp3", "song*.mp3"},
                                                                     {"facade.db", "facade.db"},
                                                                     {"a*b;c", R"(a\*b\;c)"}})
    EXPECT_EQ(name_pattern(name), glob);
}

TEST(NamePatterns, EveryNameMatchesItsOwnPattern) {
  constexpr std::string_view kLetters = "ab1f9*?\\;.-_ @";
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed): the same names each time
  for (int i = 0; i < 20'000; ++i) {
    std::string name(1 + random() % 12, ' ');
    for (char& c : name) c = kLetters[random() % kLetters.size()];
    ASSERT_TRUE(abi::glob_matches(name_pattern(name), "/d/" + name)) << name << " " << name_pattern(name);
    ASSERT_TRUE(abi::glob_matches(literal_glob(name), "/d/" + name)) << name;
  }
}

TEST(FolderPatterns, NumberedSiblingsAndWideTreesShareAGlob) {
  FolderPatterns folders;
  for (const char* folder : {"/db/base/5", "/db/base/16384", "/db/global", "/db/v15"}) folders.add(folder);
  for (char letter = 'g'; letter <= 'z'; ++letter) folders.add(std::string("/src/") + letter + "/lib");
  folders.settle();
  EXPECT_EQ(folders.glob_for("/db/base/5"), "/db/base/*");
  EXPECT_EQ(folders.glob_for("/db/global"), "/db/global");
  EXPECT_EQ(folders.glob_for("/db/v15"), "/db/v15");
  EXPECT_EQ(folders.glob_for("/src/g/lib"), "/src/**");
}

}  // namespace
}  // namespace readshim
