#include "analyzer/ptrace/trace_writer.h"

#include <sys/file.h>
#include <unistd.h>

#include <cstring>
#include <sstream>

#include "analyzer/base/machine.h"

namespace readshim::outside {
namespace {

// On tmpfs any signal interrupts fallocate, so it is repeated.
bool reserve(const File& file, uint64_t position, uint64_t size) {
  int error = EINTR;
  while (error == EINTR)
    error = posix_fallocate(file.fd(), static_cast<off_t>(position), static_cast<off_t>(size));
  return error == 0;
}

}  // namespace

TraceWriter::TraceWriter(const TraceSettings& settings, pid_t pid, pid_t parent, abi::Origin origin)
    : settings_(settings) {
  facts_ = {start_file(header_, host_name(), page_size()), sizeof header_};
  header_.pid = static_cast<uint32_t>(pid);
  header_.parent_pid = static_cast<uint32_t>(parent);
  header_.origin = origin;
  header_.gaps = settings.gaps;
  header_.start_realtime_ns = realtime_ns();
  const uint64_t now = monotonic_ns();
  header_.start = header_.latest = {now, now};

  std::ostringstream name;
  abi::print_trace_name(name, header_);
  file_ = File(openat(settings.folder.fd(), name.str().c_str(), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
  if (!file_) return;
  flock(file_.fd(), LOCK_EX | LOCK_NB);  // see view_if_traced()
  std::string first = std::string(bytes_of(header_)).append(bytes_of<abi::Chunk>(facts_));
  first.resize(header_.file_size);
  if (!file_.write_all(first)) close();
}

bool TraceWriter::write_at(uint64_t position, std::string_view bytes) {
  if (!file_) return false;
  if (pwrite(file_.fd(), bytes.data(), bytes.size(), static_cast<off_t>(position)) ==
      static_cast<ssize_t>(bytes.size()))
    return true;
  note_gap(abi::kGapTraceFull);
  return false;
}

void TraceWriter::save_header() {
  const uint64_t now = monotonic_ns();
  header_.latest = {now, now};
  write_at(0, bytes_of(header_));
}

void TraceWriter::start_by(uint64_t time_ns) {
  if (time_ns >= header_.start.ticks) return;
  header_.start_realtime_ns -= header_.start.ticks - time_ns;
  header_.start = {time_ns, time_ns};
  save_header();
}

void TraceWriter::note_gap(abi::Gap gap) {
  if ((header_.gaps & gap) != 0) return;
  header_.gaps |= gap;
  save_header();
}

void TraceWriter::explain(uint64_t bytes) {
  if (bytes > 0)
    write_at(offsetof(abi::Header, explained_chars), bytes_of(header_.explained_chars[0].value += bytes));
}

PlacedChunk TraceWriter::put_chunk(abi::Chunk head) {
  const uint64_t position = header_.file_size;
  if (!file_ || !reserve(file_, position, head.size) || !write_at(position, bytes_of(head))) return {};
  header_.file_size += head.size;
  save_header();
  return {head, position};
}

uint64_t TraceWriter::put_bytes(abi::FactHead head, std::string fact) {
  fact.resize(head.words * size_t{8});
  if (facts_.end_of_used() + fact.size() > facts_.position + facts_.size) {
    const PlacedChunk chunk = append_fact_chunk(head);
    if (!chunk) return 0;
    facts_ = chunk;
  }
  const abi::FactHead pending{abi::FactKind::pending, head.words};
  std::memcpy(fact.data(), &pending, sizeof pending);
  const uint64_t position = facts_.end_of_used();
  if (!write_at(position, fact) || !write_at(position, bytes_of(head))) return 0;
  facts_.used += static_cast<uint32_t>(fact.size());
  return position;
}

}  // namespace readshim::outside
