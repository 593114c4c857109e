// What the tests on other systems share.
#pragma once

#include "tests/support/sandbox.h"

class Systems : public Sandbox {
 protected:
  // From here on, inside() runs commands in a file system that `mount` has put on the folder m.
  bool can_mount(const std::string& mount) {
    mount_ = mount;
    ok("mkdir -p m");
    return geteuid() == 0 && run(script("true")).status == 0;
  }
  bool can_mount_image(const std::string& type, const std::string& options = "loop") {
    return run("truncate -s 310M image && mkfs." + type + " -q image").status == 0 &&
           can_mount("mount -o " + options + " image m");
  }
  // The lower layer has the file "old".
  bool can_mount_overlay(const std::string& options = "metacopy=off") {
    ok("mkdir lower");
    make_data("lower/old", kMiB);
    ok("sleep 0.02; mkdir upper work");
    return can_mount("mount -t overlay -o lowerdir=lower,upperdir=upper,workdir=work," + options + " none m");
  }
  bool can_mount_fuse() {
    return run("mkdir backing").status == 0 && can_mount("bindfs -o attr_timeout=0.5 backing m");
  }

  std::string inside(const std::string& command) const { return ok(script(command)); }
  // Leaves the trace outside the mount, in t.
  Json traced_inside(const std::string& arguments, const std::string& before = "") const {
    inside(before + " readshim run -q -o ../t " + arguments);
    return report("t");
  }

 private:
  std::string script(const std::string& command) const {
    write_file("inside",
               mount_ + " && cd m || exit 99\n(" + command + ")\nstatus=$?; cd ..; umount m; exit $status");
    return "unshare -m bash inside";
  }

  std::string mount_;
};

#define REQUIRE_MOUNT(mounted) \
  if (!(mounted))              \
  GTEST_SKIP() << "this file system cannot be mounted here: it takes root, its tools and its driver"

inline double rewritten_share(const Json& file) {
  return file.at("rewritten_bytes").get<double>() / file.at("read_bytes").get<double>();
}

inline bool finds(const Json& report, const std::string& id) {
  return finding_ids(report.at("findings")).contains(id);
}
