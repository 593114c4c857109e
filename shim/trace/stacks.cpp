#include "shim/trace/stacks.h"

#include <algorithm>

#include "shim/base/hash.h"
#include "shim/base/lock.h"
#include "shim/base/modules.h"
#include "shim/trace/facts.h"
#include "shim/trace/unwinder.h"

namespace readshim::shim {
namespace {

constexpr size_t kMaxDepth = 64;

// Laid over the lane's scratch space.
struct Workspace {
  std::array<void*, kMaxDepth> addresses;
  std::array<abi::Frame, kMaxDepth> frames;
  std::array<char, 2048> path;
};
static_assert(sizeof(Workspace) <= sizeof(Lane::scratch));

READSHIM_PER_PROCESS(HashCache<65536>, stack_ids);
READSHIM_PER_PROCESS(HashCache<1024>, module_ids);
READSHIM_INHERITED std::atomic<uint32_t> last_id{0};
READSHIM_INHERITED std::atomic<uint64_t> unloads{0};
READSHIM_INHERITED std::atomic<bool> unwinder_may_be_locked{false};

// The modules that stacks have passed through. Under the Lock.
struct Walked {
  const void* address;
  uint64_t fingerprint;
};
READSHIM_INHERITED std::array<Walked, 1024> walked{};
READSHIM_INHERITED size_t walked_count = 0;  // may exceed the room

std::string_view absolute_path(const Lock& lock, const char* name, std::span<char> buffer) {
  // The program itself has no name. If it was started as an argument of the loader, the kernel names the
  // loader.
  if (*name == '\0') name = getauxval(AT_BASE) != 0 ? "/proc/self/exe" : program_invocation_name;
  const int fd = sys::open(lock, name, O_PATH);
  if (fd < 0) return name;
  const std::string_view path = sys::path_of(fd, buffer);
  sys::close(fd);  // closing an O_PATH descriptor drops no lock
  return path;
}

uint32_t module_id(const dl_phdr_info& module, const void* address, std::span<char> buffer) {
  const std::string_view id = build_id(module);
  const uint64_t key = mix(mix(module.dlpi_addr, module.dlpi_name), id);
  if (const auto known = module_ids.find(key)) return static_cast<uint32_t>(*known);
  const Lock lock;
  if (walked_count < walked.size()) walked[walked_count] = {address, module_fingerprint(address)};
  ++walked_count;
  abi::ModuleFact fact{};
  fact.id = ++last_id;
  fact.build_id_length = static_cast<uint16_t>(id.size() <= fact.build_id.size() ? id.size() : 0);
  std::copy_n(id.begin(), fact.build_id_length, fact.build_id.begin());
  writer.append_fact(fact, absolute_path(lock, module.dlpi_name, buffer));
  module_ids.insert(key, fact.id);
  return fact.id;
}

uint32_t record_stack(Workspace& work, size_t depth) {
  const uint64_t ours = module_fingerprint(reinterpret_cast<const void*>(&record_stack));
  size_t kept = 0;
  for (const void* address : std::span(work.addresses).first(depth)) {
    if (module_fingerprint(address) == ours) continue;
    abi::Frame frame{0, reinterpret_cast<uint64_t>(address)};
    if (const auto module = find_module(address))
      frame = {module_id(*module, address, work.path), frame.address - module->dlpi_addr};
    work.frames[kept++] = frame;
  }
  const std::span<const abi::Frame> stack(work.frames.data(), kept);
  const auto* fact = writer.append_fact(abi::StackFact{{}, ++last_id, stack.size()}, stack);
  return fact != nullptr ? fact->id : 0;
}

}  // namespace

uint32_t capture_stack(const Entry& entry) {
  if (unwinder_may_be_locked.load(kRelaxed)) return 0;
  auto& work = *reinterpret_cast<Workspace*>(entry.lane().scratch.data());
  const size_t depth = unwind(work.addresses);
  if (depth == 0) return 0;
  uint64_t key = unloads.load(kRelaxed);
  for (size_t i = 0; i < depth; ++i) key = mix(key, reinterpret_cast<uint64_t>(work.addresses[i]));
  if (const auto known = stack_ids.find(key)) return static_cast<uint32_t>(*known);
  const uint32_t id = record_stack(work, depth);
  stack_ids.insert(key, id);
  return id;
}

void check_for_unloaded_code() {
  const Lock lock;
  const auto is_still_loaded = [](const Walked& module) {
    return module_fingerprint(module.address) == module.fingerprint;
  };
  if (walked_count <= walked.size() &&
      std::all_of(walked.begin(), walked.begin() + walked_count, is_still_loaded))
    return;
  // From now on every unloading counts, since a module that comes back keeps its id.
  walked_count = walked.size() + 1;
  ++unloads;
  distrust_unwind_cache();
}

READSHIM_IN_CHILD(forget, doubt_the_unwinder) {
  // Another thread may have held one of libunwind's locks.
  if (!is_only_thread()) unwinder_may_be_locked = true;
}

}  // namespace readshim::shim
