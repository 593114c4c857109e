#include "shim/trace/facts.h"

#include <algorithm>

#include "shim/base/lock.h"
#include "shim/base/settings.h"
#include "shim/base/sys.h"
#include "shim/base/text.h"
#include "shim/trace/trace_file.h"

namespace readshim::shim {
namespace {

constexpr uint64_t kLargestChunk = 1 << 20;
constexpr size_t kLongestText = 1500;

READSHIM_PER_PROCESS(std::atomic<abi::Chunk*>, current);
READSHIM_PER_PROCESS(std::atomic<bool>, full);
READSHIM_INHERITED uint64_t fact_bytes = 0;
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

bool grow(const abi::Chunk* exhausted, uint64_t needed) {
  if (full) return false;
  const Lock lock;
  if (current != exhausted) return true;
  abi::Chunk* chunk =
      append_chunk(abi::ChunkKind::facts, std::max(needed, std::min(fact_bytes, kLargestChunk)));
  if (chunk == nullptr) chunk = append_chunk(abi::ChunkKind::facts, needed);
  full = chunk == nullptr;
  if (full) return false;
  fact_bytes += chunk->size;
  current = chunk;
  return true;
}

void record_command() {
  if (command != nullptr) {
    command = append_fact(abi::CommandFact{},
                          std::string_view(reinterpret_cast<const char*>(command + 1), command->length));
    return;
  }
  std::array<char, kLongestText> text{};
  if (arguments_at_start != nullptr) {
    Text joined(text);
    for (char* const* argument = arguments_at_start; *argument != nullptr && !joined.overflowed(); ++argument)
      joined << *argument << '\0';
    command = append_fact(abi::CommandFact{}, joined.view());
    return;
  }
  const Lock lock;
  const int fd = sys::open(lock, "/proc/self/cmdline", O_RDONLY);
  const long length = count_known_read(sys::call(SYS_read, fd, text.data(), text.size()));
  if (fd >= 0) sys::close(fd);
  const std::string_view arguments =
      length > 0 ? std::string_view(text.data(), length) : program_invocation_name;
  command = append_fact(abi::CommandFact{}, abi::before(arguments, kLongestText));
}

}  // namespace

void start_facts(abi::Origin origin) {
  const Lock lock;
  current = create_trace_file(origin);
  if (current == nullptr) return;
  fact_bytes = 2 * sys::page_size();
  record_command();
  if (!settings.policy_text.empty()) append_fact(abi::PolicyFact{}, abi::before(settings.policy_text, 65536));
  check_trace_is_guarded();
}

READSHIM_IN_CHILD(start, start_own_trace) {
  if (settings.logging()) start_facts(abi::Origin::fork);
}

abi::FactHead* append_fact(abi::FactKind kind, std::span<const std::byte> fixed,
                           std::span<const std::byte> tail) {
  const TraceWrite write;
  const auto words = static_cast<uint16_t>(round_up(fixed.size() + tail.size(), 8) / 8);
  for (abi::Chunk* chunk = current; chunk != nullptr; chunk = current) {
    if (abi::FactHead* head = claim(*chunk, words)) {
      std::byte* body =
          std::ranges::copy(fixed.subspan(sizeof *head), reinterpret_cast<std::byte*>(head + 1)).out;
      std::ranges::copy(tail, body);
      shared(word_of(head)).store(std::bit_cast<uint32_t>(abi::FactHead{kind, words}), kRelease);
      return head;
    }
    if (!grow(chunk, sizeof *chunk + words * uint64_t{8})) break;
  }
  return nullptr;
}

}  // namespace readshim::shim
