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

// Root in a container lacks most.
bool has_capability(int capability);
// Whether a command of ours could take another user by itself, as a start script does with runuser or gosu.
bool may_change_user();
// Whether every user can reach the file, and has these rights to it, which are bits such as S_IROTH.
bool is_open_to_all(const std::string& path, mode_t rights);

// By name or number. Nothing if that is who we are already. Throws Error unless we can become that user.
std::optional<User> find_user(const std::string& name);

}  // namespace readshim
