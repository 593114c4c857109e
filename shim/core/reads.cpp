#include "shim/core/reads.h"

#include "shim/base/own_fd.h"
#include "shim/core/changes.h"

namespace readshim::shim {

void note_growth(const Access& access) {
  if (access.file.kind != abi::FileKind::regular) return;
  refresh_size(access.file, access.fd);
  reconsider_size(access.file, access.fd);
}

long read_other(int fd, RealCall real) {
  if (OwnFds::holds(fd)) return sys::to_libc(-EBADF);
  // While another thread's slow close is under way, the number may already be a file's.
  const bool may_be_a_file = Descriptors::get(fd).is_closing();
  const long result = real();
  return active() && !may_be_a_file ? count_known_read(result) : result;
}

long read_file_live(const Entry& entry, OpenFile& file, ReadRequest request, RealCall real) {
  return read_file<true>(entry, file, request, real);
}

long handle_kernel_copy(abi::Op op, int source, const int64_t* offset, int destination, size_t length,
                        RealCall real) {
  if (!active() || stands_by()) return real();
  before_write(destination);
  Entry entry;
  OpenFile* file = find_file(entry, source);
  abi::Call call;
  const bool logs = file != nullptr &&
                    (switchboard != nullptr ? follow_switchboard(entry, *file, source) : settings.logging());
  if (file != nullptr) {
    if (offset == nullptr) file->position.before_real_read(DescriptorPosition{*file, source});
    begin_read(entry, op, call, logs || settings.standby);
  }
  call.result = sys::from_libc(real());
  stop_clock(call, logs || settings.standby);
  if (op != abi::Op::splice) count_known_read(call.result);  // the kernel does not count splice as reading
  if (file != nullptr) {
    const Access access{entry, *file, file->current_binding(), source};
    call.kind.reason = abi::Reason::kernel_copy;
    call.length = length;
    call.offset = offset != nullptr && call.result > 0 ? *offset - call.result : abi::kUnknownOffset;
    if (offset == nullptr) call.offset = locate_read(access, call.bytes(), logs);
    switchboard != nullptr ? finish_read<true>(access, call, logs) : finish_read<false>(access, call, logs);
  }
  entry.leave();
  note_write(destination);
  return sys::to_libc(call.result);
}

}  // namespace readshim::shim
