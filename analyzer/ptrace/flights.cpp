#include "analyzer/ptrace/flights.h"

#include <algorithm>

namespace readshim::outside {

std::optional<Target> find_target(FileNames& names, Descriptor descriptor) {
  const std::optional<Inode> inode = descriptor.inode();
  if (!inode) return std::nullopt;
  FileNames::Name file = names.of_data(descriptor, *inode);
  const bool is_direct = file && descriptor.state().is_direct;
  return Target{std::move(file), is_direct, descriptor.fd};
}

QueuedRead submit_read(CallLog& log, const Target& target, abi::Call call, uint64_t depth) {
  constexpr uint64_t kLongestRead = 0x7ffff000;
  const abi::FileFact& file = target.file->fact;
  const uint64_t size = file.kind == abi::FileKind::block_device ? UINT64_MAX : file.size;
  const uint64_t left = size - std::min(size, static_cast<uint64_t>(std::max<int64_t>(call.offset, 0)));
  call.file = file.id;
  call.detail = depth;
  call.kind.argument = target.is_direct ? 1 : 0;
  call.result = static_cast<int64_t>(std::min({call.length, left, kLongestRead}));
  return {&log, log.submit(call)};
}

void Flights::begin(uint64_t key, QueuedRead read) {
  constexpr size_t kMostFlights = 1 << 17;
  if (by_key_.size() >= kMostFlights) forget_all();
  Flight& flight = by_key_[key];
  flight.reads += read ? 1 : 0;
  outstanding_reads_ += read ? 1 : 0;
  flight.read = ++flight.count == 1 ? std::move(read) : QueuedRead();
}

QueuedRead Flights::end(uint64_t key) {
  const auto found = by_key_.find(key);
  untaken_.push_back(found != by_key_.end() && found->second.reads > 0);
  if (found == by_key_.end()) return {};
  found->second.reads -= untaken_.back() ? 1 : 0;
  QueuedRead read = std::move(found->second.read);
  if (--found->second.count == 0) by_key_.erase(found);
  return read;
}

void Flights::withdraw(uint64_t key) {
  end(key);
  outstanding_reads_ -= untaken_.back() ? 1 : 0;
  untaken_.pop_back();
}

void Flights::note_untaken(uint64_t count) {
  for (; untaken_.size() > count; untaken_.pop_front()) outstanding_reads_ -= untaken_.front() ? 1 : 0;
}

void Flights::abandon(const CallLog& log) {
  for (auto& [key, flight] : by_key_) {
    if (flight.read.log == &log) flight.read = {};
  }
}

}  // namespace readshim::outside
