#include "shim/intercept/streams.h"

#include "shim/base/libc.h"
#include "shim/core/tracking.h"
#include "shim/files/sharing.h"
#include "shim/trace/trace_file.h"

namespace readshim::shim {

void hook_stdio() {
  static READSHIM_INHERITED std::atomic<bool> tried{false};
  if (tried.load(kRelaxed) || !active() || tried.exchange(true)) return;
  Sharing::sees_all_reads = libc().is_musl() ? hook_musl_standard_streams() : hook_glibc_streams();
  if (!Sharing::sees_all_reads) note_gap(abi::kGapStdio);
}

void hook_stream(FILE* stream) {
  hook_stdio();  // another library's constructor may run before ours
  if (stream != nullptr && libc().is_musl()) hook_musl_stream(stream);
}

int number_of(FILE* stream) {
  if (libc().is_glibc()) return stream->_fileno;
  return libc().is_musl() ? number_of_musl_stream(stream) : -1;
}

// libc opens streams for itself past every wrapper, perhaps on the number of a file that was closed unseen.
void check_first_use(FILE* stream) {
  const int fd = number_of(stream);
  const OpenFile* known = active() ? Descriptors::get(fd).file() : nullptr;
  if (known == nullptr || known->stdio_stream.load(kRelaxed) == stream) return;
  forget_if_replaced(fd);
  with_known_file(fd, [&](OpenFile& file) { file.stdio_stream.store(stream, kRelaxed); });
}

}  // namespace readshim::shim
