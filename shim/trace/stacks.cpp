#include "shim/trace/stacks.h"

#include <link.h>

#include <algorithm>

#include "shim/base/function_ref.h"
#include "shim/base/hash.h"
#include "shim/base/lock.h"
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

constinit HashCache<65536> stack_ids;
constinit HashCache<1024> module_ids;
constinit std::atomic<uint32_t> last_id{0};
constinit std::atomic<uint64_t> unloads{0};
constinit std::atomic<bool> loader_may_be_locked{false};
// The modules that stacks have passed through.
constinit HashCache<1024> walked;
constinit std::atomic<uint32_t> walked_count{0};

void for_each_module(FunctionRef<void(const dl_phdr_info&)> visit) {
  const SignalsHeld held;  // a jump out of here would leave the loader's lock taken
  dl_iterate_phdr(
      [](dl_phdr_info* module, size_t, void* data) {
        (*static_cast<decltype(visit)*>(data))(*module);
        return 0;
      },
      &visit);
}

bool contains(const dl_phdr_info& module, uint64_t address) {
  return std::ranges::any_of(std::span(module.dlpi_phdr, module.dlpi_phnum), [&](const ElfW(Phdr) & segment) {
    return segment.p_type == PT_LOAD && address - module.dlpi_addr - segment.p_vaddr < segment.p_memsz;
  });
}

std::string_view build_id(const dl_phdr_info& module) {
  for (const auto& segment : std::span(module.dlpi_phdr, module.dlpi_phnum)) {
    if (segment.p_type != PT_NOTE) continue;
    const uint64_t alignment = std::max<uint64_t>(segment.p_align, 4);
    const auto* notes = reinterpret_cast<const char*>(module.dlpi_addr + segment.p_vaddr);
    for (uint64_t at = 0; at + sizeof(ElfW(Nhdr)) <= segment.p_memsz;) {
      const auto* note = reinterpret_cast<const ElfW(Nhdr)*>(notes + at);
      const uint64_t body = round_up(at + sizeof *note + note->n_namesz, alignment);
      if (note->n_type == NT_GNU_BUILD_ID && note->n_namesz == 4) return {notes + body, note->n_descsz};
      at = round_up(body + note->n_descsz, alignment);
    }
  }
  return {};
}

uint64_t key_of(const dl_phdr_info& module) {
  return mix(mix(module.dlpi_addr, module.dlpi_name), build_id(module));
}

std::string_view absolute_path(const char* name, std::span<char> buffer) {
  const Lock lock;
  const int fd = sys::open(lock, *name != '\0' ? name : "/proc/self/exe", O_PATH);
  if (fd < 0) return name;
  const std::string_view path = sys::path_of(fd, buffer);
  sys::close(fd);  // closing an O_PATH descriptor drops no lock
  return path;
}

uint32_t module_id(const dl_phdr_info& module, std::span<char> buffer) {
  const uint64_t key = key_of(module);
  if (const auto known = module_ids.find(key)) return static_cast<uint32_t>(*known);
  if (!walked.find(key)) {
    walked.insert(key, 1);
    ++walked_count;
  }
  abi::ModuleFact fact{};
  fact.id = ++last_id;
  const std::string_view id = build_id(module);
  fact.build_id_length = static_cast<uint16_t>(id.size() <= fact.build_id.size() ? id.size() : 0);
  std::copy_n(id.begin(), fact.build_id_length, fact.build_id.begin());
  append_fact(fact, absolute_path(module.dlpi_name, buffer));
  module_ids.insert(key, fact.id);
  return fact.id;
}

uint32_t record_stack(Workspace& work, size_t depth) {
  constexpr uint64_t kOurs = UINT64_MAX;
  const auto frames = std::span(work.frames).first(depth);
  for (size_t i = 0; i < depth; ++i) frames[i] = {0, reinterpret_cast<uint64_t>(work.addresses[i])};
  for_each_module([&](const dl_phdr_info& module) {
    const bool ours = contains(module, reinterpret_cast<uint64_t>(&record_stack));
    for (abi::Frame& frame : frames) {
      if (frame.module != 0 || !contains(module, frame.address)) continue;
      frame = {ours ? kOurs : module_id(module, work.path), frame.address - module.dlpi_addr};
    }
  });
  const auto kept =
      std::remove_if(frames.begin(), frames.end(), [](auto frame) { return frame.module == kOurs; });
  const std::span<const abi::Frame> stack(frames.begin(), kept);
  const auto* fact = append_fact(abi::StackFact{{}, ++last_id, stack.size()}, stack);
  return fact != nullptr ? fact->id : 0;
}

}  // namespace

uint32_t capture_stack(const Entry& entry) {
  if (loader_may_be_locked.load(kRelaxed)) return 0;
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
  uint32_t still_loaded = 0;
  for_each_module([&](const dl_phdr_info& module) { still_loaded += walked.find(key_of(module)) ? 1 : 0; });
  if (still_loaded >= walked_count) return;
  ++unloads;
  distrust_unwind_cache();
}

void reset_stacks_in_child() {
  stack_ids.clear();
  module_ids.clear();
  // glibc does not free the lock of dl_iterate_phdr in a child, and another thread may have held it.
  if (!is_only_thread()) loader_may_be_locked = true;
}

}  // namespace readshim::shim
