#include "shim/core/reads.h"

#include "shim/core/file_control.h"

namespace readshim::shim {

int64_t locate_read(const Access& access, uint64_t bytes) {
  if (settings.logging() || is_private(access.file.position))
    return offset_of_real_read(access.file, access.fd, bytes);
  access.file.position.kernel.store(Position::kUnknown, kRelaxed);
  return abi::kUnknownOffset;
}

void note_growth(const Access& access) {
  if (access.file.kind != abi::FileKind::regular) return;
  refresh_size(access.file, access.fd);
  if (access.file.standing == abi::Reason::too_small) choose_standing(access.file, access.fd);
}

long read_stream(int fd, RealCall real) {
  if (OwnFds::holds(fd)) return sys::to_libc(-EBADF);
  // While another thread's slow close is under way, the number may already be a file's.
  const bool may_be_a_file = Descriptors::get(fd).is_closing();
  const long result = real();
  return active() && !may_be_a_file ? explain_read(result) : result;
}

long handle_kernel_copy(abi::Op op, int source, const int64_t* offset, int destination, size_t length,
                        RealCall real) {
  if (!active()) return real();
  Entry entry;
  OpenFile* file = find_file(entry, source);
  abi::Call call;
  if (file != nullptr) {
    if (offset == nullptr) leave_position_to_kernel(*file, source);
    begin_read(entry, op, call);
  }
  call.result = sys::from_libc(real());
  stop_clock(call);
  if (op != abi::Op::splice) explain_read(call.result);  // the kernel does not count splice as reading
  if (file != nullptr) {
    const Access access{entry, *file, source};
    call.kind.reason = abi::Reason::kernel_copy;
    call.length = length;
    call.offset = offset != nullptr && call.result >= 0 ? *offset - call.result : abi::kUnknownOffset;
    if (offset == nullptr) call.offset = locate_read(access, call.bytes());
    finish_read(access, call);
  }
  entry.leave();
  note_write(destination);
  return sys::to_libc(call.result);
}

}  // namespace readshim::shim
