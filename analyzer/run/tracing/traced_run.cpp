#include "analyzer/run/tracing/traced_run.h"

#include <sys/stat.h>

#include <algorithm>
#include <filesystem>

#include "analyzer/base/error.h"
#include "analyzer/base/machine.h"
#include "analyzer/base/storage.h"
#include "analyzer/run/memory/page_cache.h"
#include "analyzer/trace/trace.h"

namespace readshim {
namespace {

// The largest files only, so that a run over many small ones does not end with a second pass over them. And
// those under `stable` that a killed process had no chance to look at again.
std::vector<FinalState> final_states(const std::string& folder, const ForeignMounts& mounts) {
  constexpr size_t kMostFiles = 256;
  std::multimap<uint64_t, std::string, std::greater<>> largest;
  std::set<std::string> chosen;
  std::set<std::string> wanted;
  std::map<std::string, uint64_t> inodes;
  for_each_image(folder, [&](const Image& image) {
    std::set<uint32_t> left_open;
    for (const abi::VouchedFact& vouched : image.vouched) {
      if (vouched.unchecked > 0) left_open.insert(vouched.file);
    }
    for (const auto& file : image.files) {
      if (left_open.contains(file.id) && file.resolved != 0) wanted.insert(file.tail);
      if (mounts) inodes[file.tail] = file.inode;
      const bool is_larger = largest.size() < kMostFiles || file.size > largest.rbegin()->first;
      if (file.kind != abi::FileKind::regular || file.resolved == 0 || !is_larger ||
          !chosen.insert(file.tail).second)
        continue;
      largest.emplace(file.size, file.tail);
      if (largest.size() > kMostFiles) largest.erase(std::prev(largest.end()));
    }
  });
  for (const auto& [size, path] : largest) wanted.insert(path);
  std::vector<FinalState> states;
  for (const std::string& path : wanted) {
    struct stat status {};
    const File file = File::regular(mounts ? mounts.find(path, inodes[path]).value_or("") : path);
    if (!file || fstat(file.fd(), &status) != 0) continue;
    const abi::FileSystem& system = file_system_of(file);
    const bool is_on_disk = system.place == abi::FileSystem::Place::disk;
    states.push_back({path, file.size(), resident_bytes(file),
                      is_on_disk ? std::optional<uint64_t>(status.st_blocks * 512) : std::nullopt,
                      in_ns(status.st_mtim), system.counts_fetches()});
  }
  return states;
}

}  // namespace

Tracing::Tracing(ShimOptions options, std::function<void(RunNotes&)> add_notes)
    : options_(std::move(options)),
      add_notes_(std::move(add_notes)),
      sampler_(options_.trace_folder),
      fault_log_(options_.stacks),
      swap_before_(swap_traffic()) {}

void Tracing::note_machine() {
  notes_.host = host_name();
  notes_.policy = options_.policy.spelling();
  notes_.folder = current_folder();
  notes_.logged = options_.log != abi::LogMode::off;
  notes_.max_map_count = max_map_count();
}

void Tracing::prepare(const RunningProcess& process, const std::vector<FaultEvent>& so_far,
                      const std::function<void(const FaultEvent&)>& also) {
  note_machine();
  notes_.command = process.command();
  notes_.memory_bytes = memory_limit();
  for (const FaultEvent& event : so_far) fault_log_.add(event);
  if (options_.touch_times != TouchTimes::off) watch_faults(process.threads(), also);
}

void Tracing::prepare(Launch& launch) {
  if (options_.via == Via::preload && options_.log != abi::LogMode::off && !launch.user && may_change_user())
    options_.annex = annex_.emplace(folder()).path();
  launch.environment = options_.via == Via::ptrace ? plain_environment()
                                                   : shim_environment(options_, launch.program, launch.user);
  std::error_code ignored;
  note_machine();
  notes_.command = launch.command;
  notes_.program = std::filesystem::absolute(launch.program, ignored).lexically_normal();
  notes_.memory_bytes =
      std::min(memory_limit(), launch.group != nullptr ? launch.group->cap_bytes() : UINT64_MAX);
  if (notes_.logged && options_.touch != abi::TouchMode::off && options_.touch_times != TouchTimes::off)
    launch.before_start = [this, also = launch.before_start](pid_t keeper) {
      watch_faults({&keeper, 1});
      if (also) also(keeper);
    };
}

void Tracing::watch_faults(std::span<const pid_t> threads,
                           const std::function<void(const FaultEvent&)>& also) {
  constexpr int kMomentMs = 10;
  const auto receive = [this, also](const FaultEvent& event) {
    fault_log_.add(event);
    if (also) also(event);
  };
  try {
    if (options_.touch_times == TouchTimes::faults)
      fault_events_.emplace(threads, options_.stacks, receive, also ? kMomentMs : -1);
  } catch (const std::runtime_error& error) {
    notes_.touches.no_faults = error.what();
  }
  notes_.touches.source = fault_events_ ? "faults" : "samples";
  if (!fault_events_) sampler_.time_touches();
}

void Tracing::stop_listening() { fault_events_.reset(); }

void Tracing::save_touches() {
  const bool had_faults = notes_.touches.source == "faults";
  stop_listening();
  const std::vector<FirstTouch> touches =
      had_faults ? fault_log_.finish(folder(), notes_) : sampler_.take_touches(notes_);
  save_first_touches(notes_, touches, folder());
  notes_.touches.count = touches.size();
}

void Tracing::finish(const Outcome& outcome, const std::optional<Stretch>& load) {
  if (outcome.lives_on) notes_.written_in = folder();
  notes_.pid = static_cast<uint32_t>(outcome.pid);
  notes_.start_realtime_ns = outcome.start_realtime_ns;
  notes_.usage = outcome.usage;
  notes_.load = load;
  if (const auto swap_after = swap_traffic(); swap_before_ && swap_after)
    notes_.swap_bytes = *swap_after - *swap_before_;
  sampler_.add_to(notes_);
  add_notes_(notes_);
  notes_.changed_user = annex_ && annex_->hand_over(outcome.lives_on);
  try {
    save_touches();
  } catch (const Error& error) {
    problem_ = error.what();
  }
  try {
    notes_.files = final_states(folder(), notes_.attachment.value_or(Attachment{}).mounts);
    save_notes(notes_, folder());
  } catch (const Error& error) {
    problem_ = error.what();
  }
}

Outcome run_traced(Launch launch, Tracing& tracing, const SignalGate& gate) {
  tracing.prepare(launch);
  Outcome outcome = run_child(
      launch, gate, [&](pid_t) { tracing.sample(); }, [&] { return tracing.sample_seconds(); });
  tracing.finish(outcome);
  return outcome;
}

}  // namespace readshim
