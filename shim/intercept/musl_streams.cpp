#include <unistd.h>

#include "shim/base/libc.h"
#include "shim/base/real.h"
#include "shim/core/changes.h"
#include "shim/core/closing.h"
#include "shim/core/descriptor_control.h"
#include "shim/core/reads.h"
#include "shim/intercept/streams.h"

namespace readshim::shim {
namespace {

// The start of musl's FILE, which is private to it, and has been the same since before version 1.0.
struct Stream {
  static constexpr unsigned kAtEnd = 16, kHasFailed = 32;
  using Write = size_t (*)(Stream*, const char*, size_t);

  unsigned flags;
  char* next_to_read;
  char* end_of_read;
  int (*close)(Stream*);
  std::array<void*, 4> for_writing;
  size_t (*read)(Stream*, char*, size_t);
  Write write;
  off_t (*seek)(Stream*, off_t, int);
  char* buffer;
  size_t buffer_size;
  std::array<void*, 2> neighbours;
  int fd;
};

// Has musl's functions for a stream on a descriptor, once its layout has been checked.
READSHIM_INHERITED Stream plain{};
// stdout starts with a function of its own, which looks for a terminal and puts the plain one in its place.
READSHIM_INHERITED Stream::Write first_write_of_stdout = nullptr;

// Asks the kernel for what musl would: all but the last byte goes straight to the caller, and that one comes
// by way of the buffer, so that the buffer is filled too.
size_t stream_read(Stream* stream, char* wanted, size_t length) {
  if (!active()) return plain.read(stream, wanted, length);
  check_first_use(reinterpret_cast<FILE*>(stream));
  const size_t straight = stream->buffer_size > 0 ? length - 1 : length;
  const std::array<iovec, 2> both{{{wanted, straight}, {stream->buffer, stream->buffer_size}}};
  const iovec* pieces = &both[straight == 0 ? 1 : 0];
  const int count = straight == 0 ? 1 : 2;
  const long got = handle_read(
      {.op = abi::Op::stdio_read, .fd = stream->fd, .pieces = pieces, .count = count, .cancellable = false},
      [&] {
        return sys::to_libc(count == 1
                                ? sys::call_as_asked(SYS_read, {stream->fd, sys::word(pieces->iov_base),
                                                                sys::word(pieces->iov_len)})
                                : sys::call_as_asked(SYS_readv, {stream->fd, sys::word(pieces), count}));
      });
  if (got <= 0) stream->flags |= got == 0 ? Stream::kAtEnd : Stream::kHasFailed;
  if (got <= static_cast<long>(straight)) return static_cast<size_t>(std::max(got, 0L));
  wanted[straight] = stream->buffer[0];
  stream->next_to_read = stream->buffer + 1;
  stream->end_of_read = stream->buffer + (static_cast<size_t>(got) - straight);
  return length;
}

size_t write_by(Stream::Write real, Stream* stream, const char* bytes, size_t length) {
  return static_cast<size_t>(
      handle_write(stream->fd, [&] { return static_cast<long>(real(stream, bytes, length)); }));
}

size_t stream_write(Stream* stream, const char* bytes, size_t length) {
  return write_by(plain.write, stream, bytes, length);
}

size_t first_write(Stream* stream, const char* bytes, size_t length) {
  const size_t written = write_by(first_write_of_stdout, stream, bytes, length);
  stream->write = stream_write;
  return written;
}

off_t stream_seek(Stream* stream, off_t offset, int whence) {
  check_first_use(reinterpret_cast<FILE*>(stream));
  return handle_seek(stream->fd, offset, whence, [&] { return plain.seek(stream, offset, whence); });
}

int stream_close(Stream* stream) {
  return static_cast<int>(handle_close(stream->fd, [&] { return plain.close(stream); }));
}

Stream* standard_stream(std::string_view name) { return *imported<Stream* const>(name); }

}  // namespace

bool hook_musl_standard_streams() {
  Stream* in = standard_stream("stdin");
  Stream* out = standard_stream("stdout");
  Stream* errors = standard_stream("stderr");
  const auto is_libcs = [](auto* function) {
    return libc().has_code_at(reinterpret_cast<uint64_t>(function));
  };
  if (in->fd != STDIN_FILENO || out->fd != STDOUT_FILENO || errors->fd != STDERR_FILENO ||
      in->close != errors->close || in->seek != errors->seek || !is_libcs(in->close) || !is_libcs(in->seek) ||
      !is_libcs(in->read) || !is_libcs(errors->write) || !is_libcs(out->write))
    return false;
  plain = *in;
  plain.write = errors->write;
  first_write_of_stdout = std::exchange(out->write, first_write);
  for (Stream* stream : {in, out, errors}) hook_musl_stream(reinterpret_cast<FILE*>(stream));
  return true;
}

void hook_musl_stream(FILE* given) {
  if (plain.read == nullptr) return;
  auto* stream = reinterpret_cast<Stream*>(given);
  if (stream->read == plain.read) stream->read = stream_read;
  if (stream->write == plain.write) stream->write = stream_write;
  if (stream->seek == plain.seek) stream->seek = stream_seek;
  if (stream->close == plain.close) stream->close = stream_close;
}

int number_of_musl_stream(FILE* stream) {
  if (plain.read != nullptr) return reinterpret_cast<Stream*>(stream)->fd;
  const int saved_errno = errno;
  const int fd = fileno(stream);
  errno = saved_errno;
  return fd;
}

}  // namespace readshim::shim
