#include "analyzer/run/tracing/sampler.h"

#include <sys/file.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>

#include "analyzer/base/error.h"
#include "analyzer/base/file.h"
#include "analyzer/base/machine.h"
#include "analyzer/base/text.h"
#include "analyzer/run/process/descendants.h"
#include "analyzer/trace/trace.h"
#include "shim/abi/kernel.h"

namespace readshim {

using abi::MappingFact;

// A process's own folder shows no memory once its first thread has ended, but those of its other threads do.
static MemoryView view_of(uint32_t pid) {
  const auto view_in = [](const std::string& folder) {
    return MemoryView{folder, read_text(folder + "/maps", 256 << 20).value_or("")};
  };
  MemoryView view = view_in(fmt::format("/proc/{}", pid));
  std::error_code error;
  for (std::filesystem::directory_iterator thread(view.folder + "/task", error), end;
       view.maps.empty() && thread != end; thread.increment(error))
    view = view_in(thread->path());
  return view;
}

std::optional<MemoryView> view_if_traced(uint32_t pid, const abi::Header& header, const std::string& path,
                                         const std::string& name) {
  MemoryView view = view_of(pid);
  const bool is_written =
      (header.gaps & (abi::kByPtrace | abi::kFromOutside)) != 0
          ? flock(File::regular(path).fd(), LOCK_SH | LOCK_NB) != 0 && errno == EWOULDBLOCK
          : view.maps.find(name) != std::string::npos;
  return is_written && !view.maps.empty() ? std::optional(std::move(view)) : std::nullopt;
}

// NSpid lists a process's number in each namespace, from ours down to its own.
static std::multimap<uint32_t, uint32_t> find_nested_pids() {
  std::multimap<uint32_t, uint32_t> pids;
  for (const Descendant& process : descendants_of(getpid())) {
    for (const std::string& line : split(read_text(proc_path(process.pid, "status")).value_or(""), '\n')) {
      if (line.starts_with("NSpid:") && std::ranges::count(line, '\t') > 1)
        pids.emplace(std::strtoul(&line[line.rfind('\t')], nullptr, 10), process.pid);
    }
  }
  return pids;
}

// The shim says that it has a ring or a context before it maps one, so its word is read after the mappings.
static uint32_t asynchronous_io_in(const std::string& maps, const std::string& trace_path) {
  const bool has_ring = maps.find("[io_uring]") != std::string::npos;
  const size_t first_context = maps.find("/[aio]");
  if (!has_ring && first_context == std::string::npos) return 0;
  abi::Header header{};
  File::regular(trace_path).read_at(&header, sizeof header, 0);
  const bool has_context = (header.gaps & abi::kOwnAio) != 0 ? maps.rfind("/[aio]") != first_context
                                                             : first_context != std::string::npos;
  return (has_ring && (header.gaps & abi::kOwnRing) == 0 ? uint32_t{abi::kGapIoUring} : 0) |
         (has_context ? uint32_t{abi::kGapAio} : 0);
}

void Sampler::sample() {
  nested_pids_.reset();
  try {
    for (const std::string& path : list_trace_files(folder_)) {
      if (!ended_.contains(path) && !sample_image(path)) ended_.insert(path);
    }
  } catch (const Error&) {
    return;  // the program removed the folder; it must run on all the same
  }
}

std::optional<MemoryView> Sampler::find_process(const Image& image, const std::string& name) {
  const abi::Header& header = image.header;
  std::optional<MemoryView> view = view_if_traced(header.pid, header, image.path, name);
  if (view || header.ending != abi::Ending::none || (header.gaps & (abi::kByPtrace | abi::kFromOutside)) != 0)
    return view;
  if (!nested_pids_) nested_pids_ = find_nested_pids();
  for (auto [found, end] = nested_pids_->equal_range(header.pid); found != end && !view; ++found)
    view = view_if_traced(found->second, header, image.path, name);
  return view;
}

bool Sampler::sample_image(const std::string& path) {
  Image image;
  try {
    image = load_image(path);
  } catch (const Error&) {
    return true;  // it is still being made
  }
  const std::string name = std::filesystem::path(path).filename();
  const std::optional<MemoryView> view = find_process(image, name);
  if (!view) return false;
  const std::string& maps = view->maps;
  peak_mappings_ = std::max<uint64_t>(peak_mappings_, std::ranges::count(maps, '\n'));
  if ((image.header.gaps & (abi::kByPtrace | abi::kBesideLibrary)) == 0)
    gaps_ |= asynchronous_io_in(maps, path);
  if (image.header.touch != abi::TouchMode::off && image.header.ending == abi::Ending::none)
    sample_pages(image, name, view->folder);
  return true;
}

void Sampler::sample_pages(const Image& image, const std::string& name, const std::string& proc_folder) {
  const File pagemap(proc_folder + "/pagemap", O_RDONLY);
  const File trace = File::regular(image.path);
  std::vector<abi::Extent> found;
  for (const Image::Mapping& mapping : image.mappings) {
    if (!pagemap || (mapping.flags & (MappingFact::kLive | MappingFact::kCopied)) != MappingFact::kLive)
      continue;
    found.clear();
    const uint64_t shift = mapping.offset - mapping.address;
    const bool whole =
        abi::for_each_present_run(pagemap.fd(), mapping.address, mapping.address + mapping.length,
                                  page_size(), kSystemCall, [&](uint64_t begin, uint64_t end) {
                                    found.push_back({begin + shift, end + shift});
                                  });
    // If it was unmapped meanwhile, those pages may have been something else's.
    MappingFact now{};
    trace.read_at(&now, sizeof now, mapping.position);
    if (!whole || (now.flags & (MappingFact::kLive | MappingFact::kCounted)) != MappingFact::kLive) continue;
    Seen& seen = seen_.try_emplace({name, mapping.id}, Seen{mapping.file, ByteSet(&budget_)}).first->second;
    forget_undone_prefaults(image, mapping.id, seen);
    for (const abi::Extent extent : found) seen.pages.add(extent.begin, extent.end);
    if (times_touches_ && !found.empty()) note_new_pages(image, name, mapping.file, found);
  }
}

// An earlier sample may have caught the pages of a prefault before the shim took them out again.
void Sampler::forget_undone_prefaults(const Image& image, uint32_t mapping, Seen& seen) {
  const size_t settled = image.prefaults.empty() ? 0 : image.prefaults.back().pages_before;
  std::vector<abi::Extent> undone;
  for (; seen.settled_counts < settled; ++seen.settled_counts) {
    const auto& pages = image.pages[seen.settled_counts];
    if (pages.mapping != mapping || pages.prefaulted != abi::Prefaulted::undone) continue;
    for (const abi::Extent extent : pages.tail) insert_extent(undone, extent);
  }
  if (undone.empty() || seen.pages.is_rounded()) return;
  ByteSet rest(&budget_);
  seen.pages.for_each([&](uint64_t begin, uint64_t end) { rest.add_except({begin, end}, undone); });
  seen.pages = std::move(rest);
}

void Sampler::note_new_pages(const Image& image, const std::string& name, uint32_t file,
                             const std::vector<abi::Extent>& found) {
  constexpr size_t kMostTouches = 1'000'000;
  constexpr uint64_t kLongest = 1 << 30;
  const auto fact = std::ranges::find(image.files, file, &abi::FileFact::id);
  if (fact == image.files.end()) return;
  if (touches_.size() >= kMostTouches) {
    ++touch_notes_.missed;
    return;
  }
  const auto [entry, is_new] = timed_.try_emplace({fact->device, fact->inode});
  TimedFile& timed = entry->second;
  if (is_new) {
    timed.index = static_cast<uint32_t>(touch_notes_.files.size());
    touch_notes_.files.emplace_back(name, file);
  }
  ByteSet added;
  for (const abi::Extent extent : found) added.add_except(extent, timed.present);
  const uint64_t now = realtime_ns();
  added.for_each([&](uint64_t begin, uint64_t end) {
    for (; begin < end; begin += kLongest)
      touches_.push_back({now, begin, static_cast<uint32_t>(std::min(end - begin, kLongest)), timed.index});
  });
  for (const abi::Extent extent : timed.present) added.add(extent.begin, extent.end);
  timed.present = added.extents();
}

std::vector<FirstTouch> Sampler::take_touches(RunNotes& run) {
  run.touches.files = std::move(touch_notes_.files);
  run.touches.missed = touch_notes_.missed;
  for (FirstTouch& touch : touches_) touch.time_ns -= std::min(touch.time_ns, run.start_realtime_ns);
  return std::move(touches_);
}

void Sampler::add_to(RunNotes& notes) const {
  // Keeps the notes within what a reader accepts. A mapping that is left out counts as never sampled.
  int64_t room = 1'500'000;
  notes.peak_mappings = peak_mappings_;
  notes.gaps = gaps_;
  for (const auto& [key, seen] : seen_) {
    SampledPages sample{key.first, key.second, seen.file, {}, seen.settled_counts};
    seen.pages.for_each([&](uint64_t begin, uint64_t end) { sample.extents.emplace_back(begin, end); });
    const auto cost = static_cast<int64_t>(sample.extents.size()) + 5;
    if (cost > room || seen.pages.is_rounded()) continue;
    room -= cost;
    notes.samples.push_back(std::move(sample));
  }
}

}  // namespace readshim
