// Looking at a traced thread: its memory, and what /proc says of it.
#pragma once

#include <sys/types.h>

#include <array>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "analyzer/base/file.h"
#include "analyzer/base/machine.h"
#include "shim/abi/trace_format.h"

namespace readshim::outside {

// A system call that has stopped on its way in.
struct Syscall {
  pid_t thread = 0;
  long number = 0;
  std::array<uint64_t, 6> arguments = {};
  bool is_loaders = false;  // made by the dynamic loader
  uint64_t start = 0;       // a trace's ticks are monotonic_ns()

  int integer(size_t index) const { return static_cast<int>(arguments[index]); }
  // For the trace, with no file yet.
  abi::Call as(abi::Op op, uint64_t offset = 0, uint64_t length = 0) const;
};

// What to do once the call has returned this, which is negative for an errno. If it is empty, the thread does
// not stop again.
using AtReturn = std::function<void(int64_t result)>;

// Whether the kernel keeps us from looking into a stopped thread. Being its tracer is not enough if it is not
// dumpable or belongs to another user.
bool is_hidden(pid_t thread);

// False unless all of it could be read.
bool read_memory(pid_t thread, uint64_t address, void* buffer, size_t length);

template <class T>
std::optional<T> read_value(pid_t thread, uint64_t address) {
  T value{};
  return read_memory(thread, address, &value, sizeof value) ? std::optional(value) : std::nullopt;
}

// Empty unless all of it could be read.
template <class T>
std::vector<T> read_array(pid_t thread, uint64_t address, size_t count) {
  std::vector<T> values(count);
  if (!read_memory(thread, address, values.data(), count * sizeof(T))) values.clear();
  return values;
}

std::string read_path(pid_t thread, uint64_t address);
// The sum of the lengths in an array of iovec.
uint64_t vector_length(pid_t thread, uint64_t address, uint64_t count);

// Of the thread's whole process, and without device bytes, for which the kernel adds in the children's.
abi::Usage usage_of_process(pid_t thread);
uint64_t device_bytes_of_thread(pid_t thread);

// The addresses of glibc's dynamic loader, in a process that has just started a program. Empty if it has
// none.
abi::Extent find_loader(pid_t thread);

}  // namespace readshim::outside
