#include "analyzer/ptrace/tracee.h"

#include <elf.h>
#include <fmt/format.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <unistd.h>

#include <climits>
#include <cstring>

#include "analyzer/base/file.h"
#include "analyzer/base/text.h"

namespace readshim::outside {

abi::Call Syscall::as(abi::Op op, uint64_t offset, uint64_t length) const {
  abi::Call call;
  call.kind.op = op;
  call.thread = static_cast<uint32_t>(thread);
  call.start = start;
  call.offset = static_cast<int64_t>(offset);
  call.length = length;
  return call;
}

bool is_hidden(pid_t thread) {
  // A descriptor's link takes two rights: to enter the folder `fd`, and to follow the thread's links. This
  // path takes both, and exists whichever descriptors are open.
  char target = 0;
  if (readlink(proc_path(thread, "fd/../root").c_str(), &target, 1) >= 0) return false;
  // That fails too for a thread that was killed in its stop and has gone on to its end.
  unsigned long message = 0;
  return ptrace(PTRACE_GETEVENTMSG, thread, nullptr, &message) == 0;
}

bool read_memory(pid_t thread, uint64_t address, void* buffer, size_t length) {
  const iovec ours{buffer, length};
  const iovec theirs{reinterpret_cast<void*>(address), length};
  return process_vm_readv(thread, &ours, 1, &theirs, 1, 0) == static_cast<ssize_t>(length);
}

std::string read_path(pid_t thread, uint64_t address) {
  std::string path;
  // The string may end just before a page that is not there, so no piece crosses into another page.
  for (std::array<char, 256> piece{}; path.size() < PATH_MAX;) {
    const size_t wanted = piece.size() - (address + path.size()) % piece.size();
    if (!read_memory(thread, address + path.size(), piece.data(), wanted)) break;
    const size_t length = strnlen(piece.data(), wanted);
    path.append(piece.data(), length);
    if (length < wanted) break;
  }
  return path;
}

uint64_t vector_length(pid_t thread, uint64_t address, uint64_t count) {
  uint64_t length = 0;
  for (const iovec& piece : read_array<iovec>(thread, address, count <= IOV_MAX ? count : 0))
    length += piece.iov_len;
  return length;
}

abi::Usage usage_of_process(pid_t thread) {
  abi::Usage usage{read_number(proc_path(thread, "io"), "rchar:").value_or(abi::Usage::kUnknown), 0, 0, 0};
  const std::string line = read_text(proc_path(thread, "stat")).value_or("");
  // The fields are numbered as in proc(5), where the one that ends in a bracket is the second.
  const std::vector<std::string> fields = split(line.substr(std::min(line.rfind(')'), line.size())), ' ');
  const auto field = [&](size_t number) {
    return number - 2 < fields.size() ? std::strtoull(fields[number - 2].c_str(), nullptr, 10) : 0;
  };
  usage.minor_faults = field(10);
  usage.major_faults = field(12);
  return usage;
}

uint64_t device_bytes_of_thread(pid_t thread) {
  return read_number(fmt::format("/proc/{0}/task/{0}/io", thread), "read_bytes:").value_or(0);
}

abi::Extent find_loader(pid_t thread) {
  const std::string vector = read_text(proc_path(thread, "auxv")).value_or("");
  uint64_t base = 0;
  for (size_t at = 0; at + sizeof(Elf64_auxv_t) <= vector.size(); at += sizeof(Elf64_auxv_t)) {
    Elf64_auxv_t entry{};
    std::memcpy(&entry, &vector[at], sizeof entry);
    if (entry.a_type == AT_BASE) base = entry.a_un.a_val;
  }
  if (base == 0) return {};
  abi::Extent loader{base, base};
  for (const std::string& line : split(read_text(proc_path(thread, "maps")).value_or(""), '\n')) {
    // musl's loader is its whole C library, and makes the program's own calls too.
    const std::string_view name = std::string_view(line).substr(line.rfind('/') + 1);
    if (!name.starts_with("ld-") || name.starts_with("ld-musl")) continue;
    char* rest = nullptr;
    if (std::strtoull(line.c_str(), &rest, 16) >= base) loader.end = std::strtoull(rest + 1, nullptr, 16);
  }
  return loader;
}

}  // namespace readshim::outside
