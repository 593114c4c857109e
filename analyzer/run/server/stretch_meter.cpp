#include "analyzer/run/server/stretch_meter.h"

#include <chrono>
#include <thread>

#include "analyzer/base/file.h"
#include "analyzer/base/machine.h"
#include "analyzer/run/process/descendants.h"
#include "analyzer/trace/trace.h"

namespace readshim {

// The shim's count is taken outside the kernel's at both ends, so that what is unseen is a lower bound.
StretchMeter::StretchMeter(ProcessFamily& server, std::string trace_folder)
    : server_(server),
      folder_(std::move(trace_folder)),
      explained_before_(explained_chars()),
      before_(server.usage()),
      from_realtime_ns_(realtime_ns()) {}

Stretch StretchMeter::finish(double settle_seconds) const {
  Stretch stretch{
      from_realtime_ns_, std::max(from_realtime_ns_, realtime_ns()), {}, {}, server_.running_pids()};
  std::this_thread::sleep_for(std::chrono::duration<double>(settle_seconds));
  stretch.usage = usage_between(before_, server_.usage());
  stretch.usage.disk = disks_.nearest_to(stretch.usage.device_bytes);
  if (const auto counted = stretch.usage.read_chars; counted && !folder_.empty())
    stretch.unseen_bytes = *counted - std::min(*counted, explained_chars() - explained_before_);
  return stretch;
}

uint64_t StretchMeter::explained_chars() const {
  uint64_t sum = 0;
  if (folder_.empty()) return sum;
  for (const std::string& path : list_trace_files(folder_)) {
    abi::Header header{};
    File::regular(path).read_at(&header, sizeof header, 0);
    for (const abi::Stripe& stripe : header.explained_chars) sum += stripe.value;
  }
  return sum;
}

}  // namespace readshim
