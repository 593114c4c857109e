// Running a command as another user.
#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <vector>

namespace readshim {

struct User {
  std::string name;
  uid_t id = 0;
  gid_t group = 0;
  std::vector<gid_t> groups;
  std::string home;

  // For good, so only in a child. False, with errno, if the kernel refuses.
  bool become() const;
  // As access(2) would answer for this user.
  bool may_access(const std::string& path, int mode) const;
  // Sets HOME, USER and LOGNAME.
  void adapt(std::vector<std::string>& environment) const;
};

// By name or number. Nothing if that is who we are already. Throws Error unless we can become that user.
std::optional<User> find_user(const std::string& name);

}  // namespace readshim
