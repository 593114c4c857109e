#include "analyzer/analysis/counting/name_patterns.h"

#include <gtest/gtest.h>

#include <random>

#include "shim/abi/policy.h"

namespace readshim {
namespace {

TEST(NamePatterns, NumbersAndHashesVaryAndSuffixesDoNot) {
  for (const auto& [name, glob] :
       std::map<std::string, std::string>{{"000123.sst", "*.sst"},
                                          {"MANIFEST-000005", "MANIFEST-*"},
                                          {"16384_fsm", "*_fsm"},
                                          {"16384.1", "*"},
                                          {"app-2026-01-31.log", "app-*.log"},
                                          {"pack-3f9a1c07be.idx", "pack-*.idx"},
                                          {"song1.mp3", "song*.mp3"},
                                          {"facade.db", "facade.db"},
                                          {"_a.fdt", "_*.fdt"},
                                          {"_1x_Lucene90_0.dvd", "_*_Lucene*.dvd"},
                                          {"segments_b", "segments_*"},
                                          {"__init__.py", "__init__.py"},
                                          {"1b4e28ba-2fa1-11d2-a83f-deadbeefcafe.parquet", "*.parquet"},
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

TEST(FolderPatterns, AFolderThatIsNamedByAUuidIsAnyFolder) {
  for (const std::string name :
       {"1b4e28ba-2fa1-11d2-a83f-deadbeefcafe", "xK3-aB_9qRSmLpTz0uVwYg", "01HV5Z3K9QW8ERT7YX2MNB4CDA"}) {
    FolderPatterns folders;
    for (const std::string& folder :
         {"/indices/" + name + "/0/index", std::string("/a_long_name_for_a_blog")})
      folders.add(folder);
    folders.settle();
    EXPECT_EQ(folders.glob_for("/indices/" + name + "/0/index"), "/indices/*/0/index");
    EXPECT_EQ(folders.glob_for("/a_long_name_for_a_blog"), "/a_long_name_for_a_blog");
  }
}

}  // namespace
}  // namespace readshim
