#include <unistd.h>

#include <algorithm>
#include <set>
#include <utility>

#include "analyzer/base/error.h"
#include "analyzer/replay/script.h"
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
  ScriptWriter(const Summary& summary, const Survey& survey, const File& script)
      : survey_(survey),
        script_(script),
        from_ns_(summary.scope.window ? summary.scope.window->from_ns : -INFINITY),
        batch_steps_(std::clamp<uint64_t>(survey.read_calls / 32, 4096, 65536)) {
    for (const auto& [thread, reads] : survey.reads_by_thread) {
      threads_[thread].reads_left = reads;
      ++readers_left_[thread.first];
    }
    std::string paths;
    for (size_t i = 0; i < survey.is_replayed.size(); ++i) {
      path_offsets_.push_back(paths.size());
      if (survey.is_replayed[i]) paths.append(summary.trace->files[i].path.c_str()).push_back('\0');
    }
    paths.resize((paths.size() + 7) / 8 * 8);
    head_.path_bytes = paths.size();
    write(std::span(&head_, 1));
    write(std::span(paths));
  }

  void add(const TimedCall& timed) {
    const abi::Call& call = timed.call;
    if (abi::is_read(call.kind.op)) {
      if (timed.start_ns >= from_ns_ && timed.file != Trace::kNoFile && can_be_repeated(call))
        add_read(timed);
    } else if (survey_.is_replayed[timed.file] && call.result >= 0 && readers_left_[&timed.image] > 0) {
      add_other(timed);
    }
    if (steps_ >= batch_steps_ || to_close_.size() >= kMostToClose) end_batch();
  }

  size_t finish() {
    while (!files_.empty()) close_file(files_.begin());
    while (steps_ > 0) end_batch();
    lseek(script_.fd(), 0, SEEK_SET);
    write(std::span(&head_, 1));
    return head_.workers;
  }

 private:
  static constexpr size_t kMostToClose = 128;

  struct Reader {
    uint64_t reads_left = 0;
    std::optional<uint32_t> worker;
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
    uint16_t advice = 0;
    std::array<std::optional<Handle>, 2> handles;  // without O_DIRECT, and with it
  };
  using Files = std::map<std::pair<const Image*, uint32_t>, OpenFile>;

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

  void use(Handle& handle, uint32_t worker, uint32_t action, uint64_t offset, uint64_t length) {
    handle = {handle.slot, worker, batch_,
              handle.batch == batch_ && (handle.is_shared || handle.worker != worker)};
    push(worker,
         {offset, static_cast<uint32_t>(std::min<uint64_t>(length, UINT32_MAX)), handle.slot, action});
  }

  Handle& handle_of(const TimedCall& timed, bool is_direct) {
    OpenFile& file = files_[{&timed.image, timed.file}];
    std::optional<Handle>& handle = file.handles[is_direct ? 1 : 0];
    if (handle) return *handle;
    openings_.push_back({path_offsets_[timed.file], slots_.take(), is_direct, file.advice});
    return handle.emplace(Handle{openings_.back().slot});
  }

  // Threads that never read in the same stretch of time share a worker.
  void add_read(const TimedCall& timed) {
    const abi::Call& call = timed.call;
    Reader& reader = threads_[{&timed.image, call.thread}];
    if (reader.reads_left == 0) return;
    if (survey_.is_replayed[timed.file]) {
      const uint32_t worker = reader.worker ? *reader.worker : reader.worker.emplace(worker_numbers_.take());
      Handle& handle = handle_of(timed, call.kind.argument != 0);
      // What it got, and not what it asked for: the file may have grown since.
      const uint64_t length =
          call.kind.argument != 0 ? std::min(call.length, (call.bytes() + 4095) / 4096 * 4096) : call.bytes();
      for (uint64_t done = 0; done == 0 || done < length; done += kLongestStep) {
        use(handle, worker % kMostWorkers, Step::read, static_cast<uint64_t>(call.offset) + done,
            std::min<uint64_t>(length - done, kLongestStep));
      }
    }
    if (--reader.reads_left > 0) return;
    if (reader.worker) worker_numbers_.give_back(*reader.worker);
    if (--readers_left_[&timed.image] > 0) return;
    for (auto file = files_.lower_bound({&timed.image, 0});
         file != files_.end() && file->first.first == &timed.image;)
      close_file(file++);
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
      if (--file.opens <= 0) close_file(found);
    } else if (advice <= POSIX_FADV_SEQUENTIAL && !file.handles[0]) {
      file.advice = advice;
    } else if (timed.start_ns >= from_ns_ && advice <= POSIX_FADV_NOREUSE) {
      Handle& handle = handle_of(timed, false);
      const uint32_t worker = threads_[{&timed.image, call.thread}].worker.value_or(handle.worker);
      use(handle, worker % kMostWorkers, Step::advise + advice,
          static_cast<uint64_t>(std::max<int64_t>(call.offset, 0)), call.length);
    }
  }

  // A descriptor that several workers have used in this batch is closed in the next, when they are all done.
  void close_file(Files::iterator file) {
    for (const std::optional<Handle>& handle : file->second.handles) {
      if (!handle) continue;
      if (handle->batch == batch_ && handle->is_shared) {
        to_close_.push_back(handle->slot);
      } else {
        push(handle->worker, {0, 0, handle->slot, Step::close});
        closed_.push_back(handle->slot);
      }
    }
    files_.erase(file);
  }

  void end_batch() {
    BatchHead head{sizeof head + openings_.size() * sizeof(Opening) + steps_ * sizeof(Step),
                   openings_.size()};
    std::ranges::transform(workers_, head.steps.begin(), [](const auto& worker) { return worker.size(); });
    write(std::span(&head, 1));
    write(std::span(openings_));
    for (std::vector<Step>& worker : workers_) write(std::span<const Step>(std::exchange(worker, {})));
    openings_.clear();
    steps_ = 0;
    ++batch_;
    for (const uint32_t slot : closed_) slots_.give_back(slot);
    closed_ = std::exchange(to_close_, {});
    for (const uint32_t slot : closed_) push(0, {0, 0, slot, Step::close});
  }

  const Survey& survey_;
  const File& script_;
  double from_ns_;
  uint64_t batch_steps_;
  ScriptHead head_;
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
  std::vector<uint32_t> closed_;
  std::vector<uint32_t> to_close_;
};

}  // namespace

size_t write_script(const Summary& summary, const FileFilter& filter, const Survey& survey,
                    const File& script) {
  ScriptWriter writer(summary, survey, script);
  // How a file was opened and advised before the window still holds in it.
  const Window until{-INFINITY, summary.scope.window ? summary.scope.window->to_ns : INFINITY};
  for_each_selected_call(*summary.trace, filter, until, "listing the reads",
                         [&](const TimedCall& timed) { writer.add(timed); });
  return writer.finish();
}

}  // namespace readshim
