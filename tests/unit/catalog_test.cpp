#include "analyzer/advice/catalog.h"

#include <gtest/gtest.h>

#include <filesystem>
#include <map>
#include <regex>

#include "analyzer/advice/finding.h"
#include "analyzer/base/file.h"

namespace readshim {
namespace {

TEST(Catalog, TheManualListsEachFindingOnceWithItsSeverity) {
  const std::string manual = read_text(READSHIM_SOURCE "/docs/reference/findings.md").value_or("");
  const std::regex row(R"(\n\| `([^`]+)` \| (\w+) \|)");
  std::multimap<std::string, std::string> listed;
  for (std::sregex_iterator found(manual.begin(), manual.end(), row); found != std::sregex_iterator();
       ++found)
    listed.emplace((*found)[1], (*found)[2]);
  for (const CatalogEntry& entry : kCatalog) {
    const auto in_manual = listed.extract(std::string(entry.id));
    EXPECT_EQ(in_manual ? in_manual.mapped() : "no row", name_of(entry.severity)) << entry.id;
  }
  for (const auto& [id, severity] : listed)
    ADD_FAILURE() << id << " is listed twice, or is not in the catalog";
}

TEST(Catalog, EveryIdIsInSomeTest) {
  std::string tests;
  for (const char* folder :
       {READSHIM_SOURCE "/tests/cli", READSHIM_SOURCE "/tests/unit", READSHIM_SOURCE "/scripts/case_book"}) {
    for (const auto& file : std::filesystem::directory_iterator(folder))
      tests += read_text(file.path()).value_or("");
  }
  for (const CatalogEntry& entry : kCatalog) EXPECT_NE(tests.find(entry.id), std::string::npos) << entry.id;
}

TEST(Catalog, AChangedFileBarsOnlyAPolicyThatCalledItStable) {
  const Finding changed{FindingId::file_changed, ""};
  EXPECT_TRUE(changed.bars(Policy::parse("mmap:stable")));
  EXPECT_FALSE(changed.bars(Policy::parse("mmap")));
  EXPECT_TRUE((Finding{FindingId::unsafe_position, ""}.bars(Policy::parse("mmap"))));
  EXPECT_FALSE((Finding{FindingId::unsafe_position, ""}.bars(Policy())));
}

}  // namespace
}  // namespace readshim
