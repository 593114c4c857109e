#include <sys/resource.h>

#include <filesystem>

#include "analyzer/attach/call_events.h"
#include "analyzer/base/container.h"
#include "analyzer/base/error.h"
#include "analyzer/base/machine.h"
#include "analyzer/base/text.h"
#include "analyzer/base/units.h"
#include "analyzer/cli/commands.h"
#include "analyzer/ptrace/tracer.h"
#include "analyzer/run/memory/cgroup_place.h"
#include "analyzer/run/memory/page_cache.h"
#include "analyzer/run/probes/probes.h"
#include "analyzer/run/process/child.h"
#include "analyzer/run/process/preload.h"
#include "analyzer/run/tracing/trace_folder.h"

namespace readshim {
namespace {

using units::bytes;

std::string answer(const Probe& probe, const char* if_yes, const char* if_no) {
  const std::string detail = probe.detail.empty() ? "" : " (" + probe.detail + ")";
  return fmt::format("{}{}: {}", probe.works ? "yes" : "no", detail, probe.works ? if_yes : if_no);
}

std::string describe_exact_counting() {
  const Probe watcher = probe_fault_watcher();
  if (watcher.works || !may_call(abi::OptionalCall::mincore))
    return answer(watcher, "--touch exact counts every page", "--touch exact gives an upper bound");
  return fmt::format(
      "yes, by evicting ({}; it needs Linux 6.7): --touch exact evicts each mapped file, and gives an upper "
      "bound where it cannot",
      watcher.detail);
}

std::string describe_temporary_folder() {
  try {
    const TemporaryFolder folder(std::nullopt);
    const std::string parent = printable(std::filesystem::path(folder.path()).parent_path().string());
    if (!storage_of(parent).value_or(Storage{}).in_memory) return parent + ", on a disk";
    return fmt::format("{}, in memory ({}): a process's records of calls stop at {}", parent,
                       "set TMPDIR to a disk" + granted_by("-v /var/tmp"), bytes(room_for_trace(parent)));
  } catch (const Error& error) {
    return error.what();
  }
}

Facts machine_facts() {
  rlimit files{};
  getrlimit(RLIMIT_NOFILE, &files);
  const auto available = read_number("/proc/meminfo", "MemAvailable:");
  const auto mappings = max_map_count();
  const CgroupPlace place = find_cgroup_place({.memory_bytes = 1});
  const CgroupPlace io_place = find_cgroup_place({.device = {.how = Device::How::capped}});
  Facts facts{{
      {"library", printable(library_path())},
      {"memory", fmt::format("{}, {} available; pages of {}", bytes(memory_limit()),
                             available ? bytes(*available * 1024) : "unknown", bytes(page_size()))},
      {"mappings",
       fmt::format("{} for a process (vm.max_map_count)", mappings ? units::count(*mappings) : "unknown")},
      {"open files", fmt::format("{} (ulimit -n), which can be raised to {}", units::count(files.rlim_cur),
                                 units::count(files.rlim_max))},
      {"inline calls", answer({can_guard_inline_calls(), ""}, "the shim can guard against them",
                              "the kernel or a seccomp filter will not let the shim trap them, so every "
                              "rewrite needs libc-only")},
      {"exact counting", describe_exact_counting()},
      {"residency",
       answer(probe_cachestat(), "reports show what was cached at first use, except on overlays and FUSE",
              "reports cannot show what was cached at first use")},
      {"io_uring", answer(probe_io_uring(), "direct can serve locked files, such as SQLite's",
                          "direct leaves locked files, such as SQLite's, alone")},
      {"depth by ring", answer(probe_quiet_ring(), "direct:chunk keeps reads in flight through io_uring",
                               "direct:chunk needs Linux AIO to keep reads in flight")},
      {"depth by AIO",
       answer(probe_aio(), "it can use Linux AIO, as it must in a program with threads",
              "it waits for each read where io_uring cannot serve, as in a program with threads")},
      {"first touches",
       answer(probe_fault_events(), "reports time each fault on a mapping, and --stacks names its code",
              "reports time the use of mappings by samples")},
      {"memory cap",
       answer({place.way != CgroupPlace::Way::none, place.words}, "--memory works", "--memory is refused")},
      {"device cap", answer({io_place.way != CgroupPlace::Way::none, io_place.words},
                            "--device slows the runs", "--device gives estimates")},
      {"call sites", answer(probe_libunwind(), "--stacks works", "--stacks records nothing")},
      {"tracepoints", answer(outside::probe_tracepoints(), "attach sees the reads of any process",
                             "attach sees reads only in a process on standby")},
      {"ptrace", answer(probe_ptrace(), "--via ptrace works", "--via ptrace is refused")},
      {"temporary files", describe_temporary_folder()},
  }};
  if (!has_shell())
    facts.add("shell", answer({false, "there is no /bin/sh" + granted_by(kWithShell)}, "",
                              "--load and the like take only a program and its arguments"));
  return facts;
}

std::string describe_device(const Storage& storage) {
  if (storage.in_memory) return "memory: --cache cold cannot evict anything";
  if (storage.is_network) return "the network: each fault of a mapping waits for a round trip";
  if (storage.device.empty()) return "none that can be found from the file system";
  if (storage.is_virtual)
    return printable(storage.device) +
           ", a virtual disk: the host may cache it, so cold runs can be too quick";
  return printable(storage.device) +
         (storage.spins() ? ", a spinning disk: random reads are slow" : ", solid state");
}

Facts path_facts(const std::string& path) {
  const auto storage = storage_of(path);
  if (!storage) fail("cannot examine '{}': {}; check the path", printable(path), describe_errno());
  Facts facts{{{"file system", printable(storage->file_system)}, {"device", describe_device(*storage)}}};
  std::error_code ignored;
  const char* if_direct = std::filesystem::is_block_file(path, ignored)
                              ? "a program can use it, but only reads of ordinary files are rewritten"
                              : "the direct strategy can be used";
  facts.add("mmap",
            answer(probe_views(path, *storage), "the mmap strategy can be used", "reads would fall back"));
  facts.add("direct I/O",
            answer(probe_direct_io(path, *storage), if_direct, "the direct strategy would not apply"));
  if (storage->read_ahead_bytes) {
    facts.add("read-ahead",
              bytes(*storage->read_ahead_bytes) + ": a cold fault fetches this much, unless advice=random");
  }
  const File file = File::regular(path);
  if (!file) return facts;
  const auto resident = resident_bytes(file);
  const auto per_fault = bytes_per_fault(file);
  facts.add("resident",
            resident
                ? fmt::format("{} of {} ({})", bytes(*resident), bytes(file.size()),
                              units::percent(units::ratio(*resident, file.size())))
                : "unknown: the kernel hides it for a file that you cannot write, and on some file systems");
  facts.add("folio size", per_fault
                              ? describe_folios(*per_fault) + ": the larger, the cheaper a mapping's faults"
                          : resident ? "unknown until the file is cached"
                                     : "unknown");
  return facts;
}

int doctor(const CommandLine& line) {
  Document document{"doctor",
                    "Linux " + printable(kernel_release()) + (is_in_container() ? ", in a container" : ""),
                    {machine_facts()}};
  for (const std::string& path : line.operands().empty() ? Arguments{"."} : line.operands()) {
    append(document.blocks, {Heading{printable(path)}, path_facts(path)});
  }
  Output output("");
  output.write(render(document, Format::text, output));
  output.commit();
  return 0;
}

}  // namespace

Command doctor_command() {
  return {{"doctor",
           "Show what this kernel and file system allow",
           "[PATH...]",
           false,
           {},
           "PATH is a file, a folder or a block device, by default the current one.\n\nExamples:\n  readshim "
           "doctor\n  readshim doctor big.db /mnt/data\n"},
          doctor};
}

}  // namespace readshim
