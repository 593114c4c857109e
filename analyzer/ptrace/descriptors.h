// What a traced thread's descriptors lead to.
//
// /proc is asked at every call, and no table of descriptors is kept. So it does not matter how one came to be
// there: inherited, copied, received in a message or opened by a ring.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>

#include "shim/abi/evicted_files.h"
#include "shim/abi/mix.h"
#include "shim/abi/trace_format.h"

namespace readshim::outside {

// A file, as statx shows it.
struct Inode {
  uint64_t device = 0;
  uint64_t number = 0;
  uint64_t birth_ns = 0;
  uint64_t size = 0;
  uint64_t mount = 0;
  mode_t mode = 0;

  uint64_t key() const;
};

struct Descriptor {
  pid_t thread = 0;
  int fd = -1;

  // Nothing if it is closed, or if we may not look into the process.
  std::optional<Inode> inode() const;
  // Where it leads. For what is not a file, that does not start with a slash.
  std::string path() const;

  struct State {
    int64_t position = abi::kUnknownOffset;
    bool is_direct = false;
    bool may_be_leased = false;  // it has a lease, or was opened with O_PATH, which breaks none
    int flags = 0;
  };
  State state() const;
};

// What all traced processes share in looking at files.
class FileSystems {
 public:
  // With `evicts`, each file leaves the page cache at its first use, as a memory cap needs.
  explicit FileSystems(bool evicts);

  abi::FileKind kind_of(Descriptor descriptor, const Inode& inode);
  // For a regular file that an image has not used before. Returns the bytes of it that are cached.
  std::optional<uint64_t> first_use(Descriptor descriptor, const Inode& inode, const std::string& path);

 private:
  enum class Class : uint8_t { real, pseudo, maybe_fuse, nameless };
  Class class_of(Descriptor descriptor, const Inode& inode);

  std::map<std::pair<uint64_t, uint64_t>, Class> classes_;  // by device and mount
  std::unique_ptr<abi::EvictedFiles> evicted_;
};

using abi::mix;

}  // namespace readshim::outside
