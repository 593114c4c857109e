#include "analyzer/base/mounts.h"

#include <gtest/gtest.h>

namespace readshim {
namespace {

TEST(Mounts, AContainersVolumesAndRootHavePathsOnTheHost) {
  const auto host = parse_mounts(
      "20 1 8:1 / / rw shared:1 - ext4 /dev/sda1 rw\n"
      "21 20 8:16 /sub /my\\040disk rw - xfs /dev/sdb rw\n"
      "22 20 0:50 / /var/lib/docker/merged rw - overlay overlay rw\n"
      "not a mount\n");
  ASSERT_EQ(host.size(), 3U);
  EXPECT_EQ(host[1].point, "/my disk");
  EXPECT_EQ(host[1].type, "xfs");
  const auto container = parse_mounts(
      "30 29 0:50 / / rw - overlay overlay rw\n"
      "31 30 8:1 /srv/pg /data rw - ext4 /dev/sda1 rw\n"
      "32 30 8:16 /sub/a /a rw - xfs /dev/sdb rw\n"
      "33 30 8:16 /subway /b rw - xfs /dev/sdb rw\n"
      "34 30 0:51 / /tmp rw - tmpfs tmpfs rw\n");
  const std::vector<std::pair<std::string, std::string>> expected{{"/", "/var/lib/docker/merged"},
                                                                  {"/data", "/srv/pg"},
                                                                  {"/a", "/my disk/a"},
                                                                  {"/b", "/proc/7/root/b"},
                                                                  {"/tmp", "/proc/7/root/tmp"}};
  EXPECT_EQ(ForeignMounts::between(container, host, "/proc/7/root").places, expected);
}

TEST(Mounts, TheLongestMountPointCountsAndTheInodeMustAgree) {
  const ForeignMounts mounts{"/nowhere", {{"/", "/nowhere"}, {"/app", READSHIM_SOURCE}, {"/ap", "/nowhere"}}};
  EXPECT_EQ(mounts.find("/app/Makefile"), READSHIM_SOURCE "/Makefile");
  EXPECT_EQ(mounts.find("/app/Makefile", 0), std::nullopt);
  EXPECT_EQ(mounts.find("/application/Makefile"), std::nullopt);
}

}  // namespace
}  // namespace readshim
