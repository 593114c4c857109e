#include "analyzer/run/process/user.h"

#include <grp.h>
#include <linux/capability.h>
#include <pwd.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <charconv>
#include <filesystem>

#include "analyzer/base/error.h"
#include "analyzer/base/file.h"
#include "analyzer/base/text.h"

namespace readshim {

bool User::become() const {
  return setgroups(groups.size(), groups.data()) == 0 && setgid(group) == 0 && setuid(id) == 0;
}

bool User::may_access(const std::string& path, int mode) const {
  return ask_a_child([&] { return become() && access(path.c_str(), mode) == 0 ? "yes" : "no"; }) == "yes";
}

void User::adapt(std::vector<std::string>& environment) const {
  for (const auto& [variable, value] : {std::pair{"HOME=", home}, {"USER=", name}, {"LOGNAME=", name}}) {
    std::erase_if(environment,
                  [prefix = variable](const std::string& entry) { return entry.starts_with(prefix); });
    environment.push_back(variable + value);
  }
}

bool has_capability(int capability) {
  __user_cap_header_struct header{_LINUX_CAPABILITY_VERSION_3, 0};
  std::array<__user_cap_data_struct, _LINUX_CAPABILITY_U32S_3> sets{};
  return syscall(SYS_capget, &header, sets.data()) == 0 &&
         (sets.at(CAP_TO_INDEX(capability)).effective & CAP_TO_MASK(capability)) != 0;
}

bool may_change_user() { return has_capability(CAP_SETUID); }

bool is_open_to_all(const std::string& path, mode_t rights) {
  std::error_code error;
  for (auto part = std::filesystem::canonical(path, error);; part = part.parent_path()) {
    struct stat status {};
    if (stat(part.c_str(), &status) != 0 || (status.st_mode & rights) != rights) return false;
    if (part == part.root_path()) return true;
    rights = S_IXOTH;
  }
}

std::optional<User> find_user(const std::string& name) {
  const passwd* entry = getpwnam(name.c_str());
  uid_t id = 0;
  const auto [end, error] = std::from_chars(name.data(), name.data() + name.size(), id);
  if (entry == nullptr && error == std::errc() && *end == '\0') entry = getpwuid(id);
  if (entry == nullptr) fail("--user: there is no user '{}'; `getent passwd` lists them", excerpt(name, 100));
  if (entry->pw_uid == geteuid()) return std::nullopt;
  User user{entry->pw_name, entry->pw_uid, entry->pw_gid, {}, entry->pw_dir};
  int count = 0;
  getgrouplist(user.name.c_str(), user.group, nullptr, &count);
  user.groups.resize(static_cast<size_t>(count));
  getgrouplist(user.name.c_str(), user.group, user.groups.data(), &count);
  if (!user.may_access("/", F_OK))
    fail("--user needs root; run readshim with sudo, or as {} and without --user", printable(user.name));
  return user;
}

}  // namespace readshim
