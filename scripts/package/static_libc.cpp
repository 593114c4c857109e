// Linked into the static command. A static glibc can load only the libraries of exactly its own release, and
// may crash on any other's. So this keeps it from loading any.
#include <grp.h>
#include <pwd.h>

#include <cstdio>
#include <memory>
#include <string_view>

namespace {

// libc's own functions would load the modules that /etc/nsswitch.conf names.
template <class Entry, class Test>
Entry* find_in(const char* path, Entry* (*next)(FILE*), Test test) {
  const std::unique_ptr<FILE, int (*)(FILE*)> file(std::fopen(path, "re"), std::fclose);
  for (Entry* entry = nullptr; file && (entry = next(file.get())) != nullptr;) {
    if (test(*entry)) return entry;
  }
  return nullptr;
}

}  // namespace

// libdw would load libdebuginfod.
extern "C" void* refuse_to_load(const char* /*name*/, int /*flags*/) asm("__wrap_dlopen");
extern "C" void* refuse_to_load(const char* /*name*/, int /*flags*/) { return nullptr; }

passwd* getpwnam(const char* name) {
  return find_in("/etc/passwd", fgetpwent,
                 [&](const passwd& user) { return user.pw_name == std::string_view(name); });
}

passwd* getpwuid(uid_t uid) {
  return find_in("/etc/passwd", fgetpwent, [&](const passwd& user) { return user.pw_uid == uid; });
}

int getgrouplist(const char* user, gid_t group, gid_t* groups, int* ngroups) {
  int count = 0;
  const auto add = [&](gid_t id) {
    if (count < *ngroups) groups[count] = id;
    ++count;
  };
  add(group);
  find_in("/etc/group", fgetgrent, [&](const struct group& entry) {
    for (char* const* member = entry.gr_mem; *member != nullptr; ++member) {
      if (*member == std::string_view(user) && entry.gr_gid != group) add(entry.gr_gid);
    }
    return false;
  });
  const bool fits = count <= *ngroups;
  *ngroups = count;
  return fits ? count : -1;
}
