// The path of every read: find the file, let its strategy serve it or make the real call, and log it.
#pragma once

#include <sys/uio.h>

#include "shim/abi/call.h"
#include "shim/base/function_ref.h"

namespace readshim::shim {

struct ReadRequest {
  abi::Op op;
  int fd;
  const iovec* pieces;
  int count;
  bool has_offset = false;  // otherwise it reads at the file position, and moves it
  int64_t offset = 0;
  bool has_flags = false;
  bool cancellable = true;
};

inline ReadRequest preadv2_request(int fd, const iovec* pieces, int count, int64_t offset, int flags) {
  const bool has_offset = offset != -1;
  return {has_offset ? abi::Op::preadv : abi::Op::readv,
          fd,
          pieces,
          count,
          has_offset,
          has_offset ? offset : 0,
          flags != 0};
}

long handle_read(const ReadRequest& request, RealCall real);

// copy_file_range, sendfile and splice: logged as reads of the source, which the kernel does itself.
long handle_kernel_copy(abi::Op op, int source, const int64_t* offset, int destination, size_t length,
                        RealCall real);

}  // namespace readshim::shim
