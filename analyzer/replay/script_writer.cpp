#include <unistd.h>

#include <algorithm>
#include <set>
#include <utility>

#include "analyzer/base/error.h"
#include "analyzer/replay/earlier_pages.h"
#include "analyzer/replay/mapping_hints.h"
#include "analyzer/replay/survey.h"

namespace readshim {
namespace {

// Hands out the lowest number that is free.
class Numbers {
 public:
  uint32_t take() { return free_.empty() ? next_++ : free_.extract(free_.begin()).value(); }
  void give_back(uint32_t number) { free_.insert(number); }

 private:
  std::set<uint32_t> free_;
  uint32_t next_ = 0;
};

class ScriptWriter {
 public:
  ScriptWriter(const Summary& summary, std::span<const Touch> touches, const Survey& survey,
               const File& script)
      : survey_(survey),
        script_(script),
        from_ns_(summary.scope.window ? summary.scope.window->from_ns : -INFINITY),
        batch_steps_(std::clamp<uint64_t>((survey.read_calls + survey.touches) / 32, 4096, 65536)),
        is_touched_(survey.is_replayed.size()) {
    for (const Touch& touch : touches) is_touched_[touch.file] = true;
    for (const auto& [thread, reads] : survey.reads_by_thread) {
      threads_[thread].reads_left = reads;
      ++readers_left_[thread.first];
    }
    std::string paths;
    for (size_t i = 0; i < survey.is_replayed.size(); ++i) {
      path_offsets_.push_back(paths.size());
      if (survey.is_replayed[i]) paths.append(summary.trace->files[i].path_here().c_str()).push_back('\0');
    }
    paths.resize((paths.size() + 7) / 8 * 8);
    head_.path_bytes = paths.size();
    write(std::span(&head_, 1));
    write(std::span(paths));
  }

  void add(const TimedCall& timed) {
    const abi::Call& call = timed.call;
    const Place place{&timed.image, timed.file};
    const bool is_wanted = survey_.is_replayed[timed.file] && call.result >= 0;
    if (!abi::is_read(call.kind.op)) {
      // A parent that reads nothing may still advise a mapping that its children use.
      if (is_wanted && is_touched_[timed.file]) add_mapping_call(timed);
      if (is_wanted && readers_left_[&timed.image] > 0) add_other(timed);
    } else if (timed.file != Trace::kNoFile && can_be_repeated(call)) {
      if (timed.start_ns >= from_ns_) {
        add_read(timed);
      } else if (is_wanted && readers_left_[&timed.image] > 0) {
        files_[place].earlier_reads.add(static_cast<uint64_t>(call.offset), call.bytes());
      }
    }
    end_batch_if_full();
  }

  void add(const Touch& touch) {
    if (!survey_.is_replayed[touch.file] || readers_left_[touch.image] == 0) return;
    const Place place{touch.image, touch.file};
    if (touch.is_earlier) return files_[place].earlier_touches.add(touch.offset, touch.length);
    Reader& reader = threads_[{touch.image, touch.thread}];
    Handle& handle = handle_of(place, Access::mapped);
    warm(handle, files_[place].earlier_touches, touch.offset, touch.length);
    if (touch.read_length > 0)
      use(handle, worker_of(reader), step(Step::read_touched, touch.read_offset, touch.read_length));
    use(handle, worker_of(reader), step(Step::touch, touch.offset, touch.length));
    count_read(reader, touch.image);
    end_batch_if_full();
  }

  ScriptFacts finish() {
    while (!files_.empty()) close_file(files_.begin(), true);
    while (steps_ > 0 || !to_close_.empty()) end_batch();
    lseek(script_.fd(), 0, SEEK_SET);
    write(std::span(&head_, 1));
    return {head_.workers, earlier_bytes_};
  }

 private:
  static constexpr size_t kMostToClose = 128;

  struct Reader {
    uint64_t reads_left = 0;
    std::optional<uint32_t> worker;
    uint64_t last_start = 0;  // of its last read, in ticks
  };
  struct Handle {
    uint32_t slot = 0;
    uint32_t worker = 0;     // that used it last
    uint64_t batch = 0;      // in which that was
    bool is_shared = false;  // between workers, in that batch
  };
  // The trace has no descriptor numbers, so all that one process has open of one file is one of these.
  struct OpenFile {
    int64_t opens = 0;
    bool is_mapped = false;  // which outlasts its descriptors
    uint16_t advice = 0;
    std::array<std::optional<Handle>, 3> handles;  // by Access
    EarlierPages earlier_reads;
    EarlierPages earlier_touches;
  };
  using Place = std::pair<const Image*, uint32_t>;  // a process and a file
  using Files = std::map<Place, OpenFile>;
  struct Closing {
    uint32_t slot;
    bool is_timed;
  };

  static Step step(Step::Action action, uint64_t offset, uint64_t length, uint32_t argument = 0) {
    return {std::min(offset, kLastOffset), argument,
            static_cast<uint32_t>(std::min<uint64_t>(length, UINT32_MAX)), 0, action};
  }

  template <class Item>
  void write(std::span<Item> items) const {
    if (!script_.write_all({reinterpret_cast<const char*>(items.data()), items.size_bytes()}))
      fail("cannot write the list of reads to a temporary file: {}; set TMPDIR to a folder with more room",
           describe_errno());
  }

  void push(uint32_t worker, Step step) {
    if (worker >= workers_.size()) workers_.resize(worker + size_t{1});
    head_.workers = workers_.size();
    workers_[worker].push_back(step);
    ++steps_;
  }

  void push_untimed(uint32_t slot, Step step) {
    step.slot = slot;
    untimed_.push_back(step);
    ++steps_;
  }

  void use(Handle& handle, uint32_t worker, Step step) {
    handle = {handle.slot, worker, batch_,
              handle.batch == batch_ && (handle.is_shared || handle.worker != worker)};
    step.slot = handle.slot;
    push(worker, step);
  }

  void warm(const Handle& handle, EarlierPages& earlier, uint64_t offset, uint64_t length) {
    earlier.take(offset, length, [&](uint64_t page) {
      push_untimed(handle.slot, step(Step::warm, page, kScriptPage));
      earlier_bytes_ += kScriptPage;
    });
  }

  Handle& handle_of(Place place, Access access) {
    OpenFile& file = files_[place];
    std::optional<Handle>& handle = file.handles[static_cast<size_t>(access)];
    if (handle) return *handle;
    const uint32_t slot = slots_.take();
    openings_.push_back({path_offsets_[place.second], slot, access, file.advice});
    if (access == Access::mapped) {
      file.is_mapped = true;
      for (const abi::Call& hint : hints_.lasting(*place.first, place.second))
        push_untimed(slot, madvise_of(hint));
    }
    return handle.emplace(Handle{slot});
  }

  // Threads that never read in the same stretch of time share a worker.
  uint32_t worker_of(Reader& reader) {
    return (reader.worker ? *reader.worker : reader.worker.emplace(worker_numbers_.take())) % kMostWorkers;
  }

  void count_read(Reader& reader, const Image* image) {
    if (--reader.reads_left > 0) return;
    if (reader.worker) worker_numbers_.give_back(*reader.worker);
    if (--readers_left_[image] > 0) return;
    for (auto file = files_.lower_bound({image, 0}); file != files_.end() && file->first.first == image;)
      close_file(file++, true);
  }

  void add_read(const TimedCall& timed) {
    const abi::Call& call = timed.call;
    Reader& reader = threads_[{&timed.image, call.thread}];
    if (reader.reads_left == 0) return;
    if (survey_.is_replayed[timed.file]) {
      const Place place{&timed.image, timed.file};
      const bool is_direct = call.kind.argument != 0;
      Handle& handle = handle_of(place, is_direct ? Access::direct : Access::cached);
      const auto offset = static_cast<uint64_t>(call.offset);
      // What it got, and not what it asked for: the file may have grown since.
      const uint64_t length =
          is_direct ? std::min(call.length, (call.bytes() + 4095) / 4096 * 4096) : call.bytes();
      if (from_ns_ > 0) warm(handle, files_[place].earlier_reads, offset, length);
      const uint32_t depth = depth_of(call);
      head_.depth = std::max(head_.depth, depth);
      // The reads that one system call submitted all start when it does.
      const bool is_along = std::exchange(reader.last_start, call.start) == call.start && depth > 0;
      for (uint64_t done = 0; done == 0 || done < length; done += kLongestStep) {
        use(handle, worker_of(reader),
            step(is_along ? Step::read_along : Step::read, offset + done,
                 std::min<uint64_t>(length - done, kLongestStep), depth));
      }
    }
    count_read(reader, &timed.image);
  }

  static Step madvise_of(const abi::Call& hint) {
    return step(Step::madvise, static_cast<uint64_t>(std::max<int64_t>(hint.offset, 0)),
                (hint.length + kScriptPage - 1) / kScriptPage, hint.kind.argument);
  }

  void add_hint(const TimedCall& timed, Access access, Step hint) {
    Handle& handle = handle_of({&timed.image, timed.file}, access);
    use(handle, threads_[{&timed.image, timed.call.thread}].worker.value_or(handle.worker) % kMostWorkers,
        hint);
  }

  void add_mapping_call(const TimedCall& timed) {
    const std::optional<abi::Call> hint = hints_.add(timed.image, timed.file, timed.call);
    if (readers_left_[&timed.image] == 0) return;
    const auto found = files_.try_emplace({&timed.image, timed.file}).first;
    OpenFile& file = found->second;
    std::optional<Handle>& handle = file.handles[static_cast<size_t>(Access::mapped)];
    // A handle that is made later starts with the hints that last.
    if (hint && timed.start_ns >= from_ns_ && (handle || !MappingHints::lasts(*hint)))
      add_hint(timed, Access::mapped, madvise_of(*hint));
    if (timed.call.kind.op == abi::Op::mmap) file.is_mapped = true;
    if (timed.call.kind.op != abi::Op::munmap || hints_.is_mapped(timed.image, timed.file)) return;
    close_handle(handle, true);
    file.is_mapped = false;
    file.earlier_touches = {};
  }

  void add_other(const TimedCall& timed) {
    using enum abi::Op;
    const abi::Call& call = timed.call;
    const abi::Op op = call.kind.op;
    if (op != open && op != dup && op != close && op != fadvise && op != readahead) return;
    const auto found = files_.try_emplace({&timed.image, timed.file}).first;
    OpenFile& file = found->second;
    const uint8_t advice = op == fadvise ? call.kind.argument : POSIX_FADV_WILLNEED;
    if (op == open || op == dup) {
      ++file.opens;
    } else if (op == close) {
      if (--file.opens <= 0) close_file(found, false);
    } else if (advice <= POSIX_FADV_SEQUENTIAL && !file.handles[static_cast<size_t>(Access::cached)]) {
      file.advice = advice;
    } else if (timed.start_ns >= from_ns_ && advice <= POSIX_FADV_NOREUSE) {
      add_hint(
          timed, Access::cached,
          step(Step::fadvise, static_cast<uint64_t>(std::max<int64_t>(call.offset, 0)), call.length, advice));
    }
  }

  // A descriptor that several workers have used in this batch is closed in the next, when they are all done.
  void close_handle(std::optional<Handle>& handle, bool is_timed) {
    if (!handle) return;
    if (!is_timed || (handle->batch == batch_ && handle->is_shared)) {
      to_close_.push_back({handle->slot, is_timed});
    } else {
      push(handle->worker, {0, 0, 0, handle->slot, Step::close});
      closed_.push_back(handle->slot);
    }
    handle.reset();
  }

  // `is_over` says that the program did not close it, but has no more reads to make. A process that had the
  // file in use before the window keeps it afterwards too, and so does not pay for unmapping it.
  void close_file(Files::iterator found, bool is_over) {
    OpenFile& file = found->second;
    const bool is_timed = !is_over || (file.earlier_reads.empty() && file.earlier_touches.empty());
    for (const Access access : {Access::cached, Access::direct, Access::mapped}) {
      if (is_over || access != Access::mapped)
        close_handle(file.handles[static_cast<size_t>(access)], is_timed);
    }
    file.opens = 0;
    file.earlier_reads = {};
    if (is_over || !file.is_mapped) files_.erase(found);
  }

  void end_batch_if_full() {
    if (steps_ >= batch_steps_ || to_close_.size() >= kMostToClose) end_batch();
  }

  void end_batch() {
    BatchHead head{sizeof head + openings_.size() * sizeof(Opening) + steps_ * sizeof(Step),
                   static_cast<uint32_t>(openings_.size()), static_cast<uint32_t>(untimed_.size())};
    std::ranges::transform(workers_, head.steps.begin(), [](const auto& worker) { return worker.size(); });
    write(std::span(&head, 1));
    write(std::span(openings_));
    write(std::span(untimed_));
    for (std::vector<Step>& worker : workers_) write(std::span<const Step>(std::exchange(worker, {})));
    openings_.clear();
    untimed_.clear();
    steps_ = 0;
    ++batch_;
    for (const uint32_t slot : std::exchange(closed_, {})) slots_.give_back(slot);
    for (const auto [slot, is_timed] : std::exchange(to_close_, {})) {
      const Step closing{0, 0, 0, slot, Step::close};
      is_timed ? push(0, closing) : push_untimed(slot, closing);
      closed_.push_back(slot);
    }
  }

  const Survey& survey_;
  const File& script_;
  double from_ns_;
  uint64_t batch_steps_;
  std::vector<bool> is_touched_;  // by index in Trace::files
  ScriptHead head_;
  MappingHints hints_;
  uint64_t earlier_bytes_ = 0;
  std::vector<uint64_t> path_offsets_;
  std::map<Survey::Thread, Reader> threads_;
  std::map<const Image*, uint64_t> readers_left_;
  Files files_;
  Numbers worker_numbers_;
  Numbers slots_;

  uint64_t batch_ = 1;
  uint64_t steps_ = 0;
  std::vector<std::vector<Step>> workers_;
  std::vector<Opening> openings_;
  std::vector<Step> untimed_;
  std::vector<uint32_t> closed_;
  std::vector<Closing> to_close_;
};

}  // namespace

ScriptFacts write_script(const Summary& summary, const FileFilter& filter, std::span<const Touch> touches,
                         const Survey& survey, const File& script) {
  ScriptWriter writer(summary, touches, survey, script);
  auto touch = touches.begin();
  // How a file was opened and advised before the window still holds in it.
  const Window until{-INFINITY, summary.scope.window ? summary.scope.window->to_ns : INFINITY};
  for_each_selected_call(*summary.trace, filter, until, "listing the reads", [&](const TimedCall& timed) {
    while (touch != touches.end() && touch->time_ns < timed.start_ns) writer.add(*touch++);
    writer.add(timed);
  });
  while (touch != touches.end()) writer.add(*touch++);
  return writer.finish();
}

}  // namespace readshim
