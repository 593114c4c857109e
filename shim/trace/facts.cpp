#include "shim/trace/facts.h"

#include <sys/utsname.h>

#include <algorithm>

#include "shim/base/lock.h"
#include "shim/base/sys.h"
#include "shim/base/text.h"

namespace readshim::shim {
namespace {

READSHIM_PER_PROCESS(std::atomic<abi::Chunk*>, current);
READSHIM_PER_PROCESS(std::atomic<bool>, full);
READSHIM_INHERITED const abi::CommandFact* command = nullptr;

uint32_t& word_of(abi::FactHead* head) { return *reinterpret_cast<uint32_t*>(head); }

// Claims space by writing its length into the head, so a reader can step over a fact that is never finished.
abi::FactHead* claim(abi::Chunk& chunk, uint16_t words) {
  const auto pending = std::bit_cast<uint32_t>(abi::FactHead{abi::FactKind::pending, words});
  uint32_t position = shared(chunk.used).load(kRelaxed);
  while (sizeof chunk + position + words * uint64_t{8} <= chunk.size) {
    auto* head = reinterpret_cast<abi::FactHead*>(reinterpret_cast<char*>(&chunk + 1) + position);
    uint32_t seen = 0;
    if (shared(word_of(head)).compare_exchange_strong(seen, pending)) {
      shared(chunk.used).store(position + words * 8U, kRelaxed);
      return head;
    }
    position += std::bit_cast<abi::FactHead>(seen).words * 8U;
  }
  return nullptr;
}

bool grow(const abi::Chunk* exhausted, abi::FactHead fact) {
  if (full) return false;
  const Lock lock;
  if (current != exhausted) return true;
  abi::Chunk* chunk = settings.logging() ? writer.append_fact_chunk(fact) : nullptr;
  full = chunk == nullptr;
  if (!full) current = chunk;
  return !full;
}

void record_command() {
  if (command != nullptr) {
    command = writer.append_fact(
        abi::CommandFact{}, std::string_view(reinterpret_cast<const char*>(command + 1), command->length));
    return;
  }
  std::array<char, abi::kLongestCommand> text{};
  if (arguments_at_start != nullptr && !settings.standby) {  // which may have been overwritten since
    Text joined(text);
    for (char* const* argument = arguments_at_start; *argument != nullptr && !joined.overflowed(); ++argument)
      joined << *argument << '\0';
    command = writer.append_fact(abi::CommandFact{}, joined.view());
    return;
  }
  const Lock lock;
  const int fd = sys::open(lock, "/proc/self/cmdline", O_RDONLY);
  const long length = count_known_read(sys::call(SYS_read, fd, text.data(), text.size()));
  if (fd >= 0) sys::close(fd);
  const std::string_view arguments =
      length > 0 ? std::string_view(text.data(), length) : program_invocation_name;
  command = writer.append_fact(abi::CommandFact{}, abi::before(arguments, abi::kLongestCommand));
}

}  // namespace

bool start_facts(abi::Origin origin) {
  const Lock lock;
  new (&writer) TraceWriter;
  utsname system{};
  sys::call(SYS_uname, &system);
  abi::Header header{};
  header.origin = origin;
  full = false;
  current = create_trace_file(header, writer.start_file(header, system.nodename, sys::page_size()));
  if (current == nullptr) return false;
  record_command();
  if (!settings.policy_text.empty())
    writer.append_fact(abi::PolicyFact{}, abi::before(settings.policy_text, 65536));
  check_trace_is_guarded();
  return true;
}

void end_facts(const Lock& lock) {
  command = nullptr;
  abandon_trace_file(lock);
}

READSHIM_IN_CHILD(start, start_own_trace) {
  if (settings.logging()) start_facts(abi::Origin::fork);
}

abi::FactHead* TraceWriter::put_bytes(abi::FactHead head, std::span<const std::byte> fixed,
                                      std::span<const std::byte> tail) {
  const TraceWrite write;
  for (abi::Chunk* chunk = current; chunk != nullptr; chunk = current) {
    if (abi::FactHead* place = claim(*chunk, head.words)) {
      std::byte* body =
          std::ranges::copy(fixed.subspan(sizeof head), reinterpret_cast<std::byte*>(place + 1)).out;
      std::ranges::copy(tail, body);
      shared(word_of(place)).store(std::bit_cast<uint32_t>(head), kRelease);
      return place;
    }
    if (!grow(chunk, head)) break;
  }
  return nullptr;
}

}  // namespace readshim::shim
