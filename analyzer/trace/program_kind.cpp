#include "analyzer/trace/program_kind.h"

#include <gelf.h>
#include <sys/stat.h>
#include <sys/xattr.h>

#include <memory>
#include <set>

#include "analyzer/base/file.h"
#include "shim/abi/glob.h"

namespace readshim {
namespace {

bool has_interpreter(Elf* elf) {
  GElf_Phdr segment;
  for (int i = 0; gelf_getphdr(elf, i, &segment) != nullptr; ++i) {
    if (segment.p_type == PT_INTERP) return true;
  }
  return false;
}

bool has_section(Elf* elf, std::string_view wanted) {
  size_t names = 0;
  if (elf_getshdrstrndx(elf, &names) != 0) return false;
  GElf_Shdr header;
  for (Elf_Scn* section = elf_nextscn(elf, nullptr); section != nullptr;
       section = elf_nextscn(elf, section)) {
    const char* name =
        gelf_getshdr(section, &header) != nullptr ? elf_strptr(elf, names, header.sh_name) : nullptr;
    if (name != nullptr && name == wanted) return true;
  }
  return false;
}

ProgramKind kind_of(const std::string& path) {
  const File file = File::regular(path);
  elf_version(EV_CURRENT);
  const std::unique_ptr<Elf, decltype(&elf_end)> elf(
      file ? elf_begin(file.fd(), ELF_C_READ, nullptr) : nullptr, elf_end);
  if (elf && elf_kind(elf.get()) == ELF_K_ELF) {
    if (has_section(elf.get(), ".go.buildinfo")) return ProgramKind::go;
    if (gelf_getclass(elf.get()) != ELFCLASS64) return ProgramKind::other_machine;
    if (!has_interpreter(elf.get()) && !abi::base_name(path).starts_with("ld-"))
      return ProgramKind::static_program;
  }
  struct stat status {};
  const bool sets_id = stat(path.c_str(), &status) == 0 && (status.st_mode & (S_ISUID | S_ISGID)) != 0;
  return sets_id || getxattr(path.c_str(), "security.capability", nullptr, 0) > 0 ? ProgramKind::privileged
                                                                                  : ProgramKind::ordinary;
}

}  // namespace

InspectedProgram inspect_program(const std::string& path) {
  constexpr int kMostInterpreters = 5;  // as in the kernel
  std::string program = path;
  for (int depth = 0; depth < kMostInterpreters; ++depth) {
    const std::string start = read_text(program, 256).value_or("");
    const size_t begin = start.find_first_not_of(" \t", 2);
    if (!start.starts_with("#!") || begin == std::string::npos) break;
    program = start.substr(begin, start.find_first_of(" \t\n", begin) - begin);
  }
  return {kind_of(program), program};
}

bool is_container_client(const std::string& path) {
  static const std::set<std::string_view> kClients{
      "docker", "docker-compose", "podman", "podman-compose", "nerdctl", "ctr", "crictl", "kubectl", "oc",
      "lxc",    "incus"};
  return kClients.contains(abi::base_name(path));
}

}  // namespace readshim
