#pragma once

#include <gtest/gtest.h>

#include <algorithm>

#include "analyzer/advice/effect.h"
#include "analyzer/advice/findings.h"
#include "analyzer/base/installation.h"

namespace readshim {

// A summary of one file of 1 GiB, for a test to fill in.
class OneFile : public testing::Test {
 protected:
  OneFile() {
    summary.run.command = {"./server", "a b"};
    summary.wall_seconds = 0.2;
    summary.used.memory_bytes = 4096 * units::kMiB;
    file.path = "/data/file";
    file.resident_at_first_use = file.size = 1024 * units::kMiB;
  }

  void set_reads(uint64_t calls, uint64_t size, uint64_t Pattern::*kind, uint64_t latency_ns = 15'000) {
    file.pattern = {};
    file.read_calls = file.pattern.*kind = calls;
    file.touched_bytes = file.read_bytes = calls * size;
    file.latency_ns = {};
    file.latency_ns.add(latency_ns, calls);
    file.pattern.short_runs = kind == &Pattern::sequential ? 0 : calls;
    file.read_ns = static_cast<double>(calls * latency_ns);
    file.slow_read_ns = latency_ns > 20'000 ? file.read_ns : 0;
    file.longest_read_ns = latency_ns;
  }

  // The file was not cached, and the device supplied this much of it.
  void set_fetched(uint64_t bytes) {
    file.resident_at_first_use = 0;
    file.resident_at_end = bytes;
    summary.used.device_bytes = bytes;
  }

  void set_policy(const char* text) {
    summary.run.policy = Policy::parse(text);
    file.strategy = summary.run.policy.rules()[0].strategy;
  }

  void fall_back(abi::Reason reason) {
    file.fallbacks = {{reason, file.read_calls}};
    file.fallback_bytes = {{reason, file.read_bytes}};
  }

  const Summary& summed() {
    summary.files.assign(copies, file);
    std::vector<const FileSummary*> files;
    files.reserve(summary.files.size());
    for (const FileSummary& each : summary.files) files.push_back(&each);
    summary.totals = add_up(files);
    summary.coverage.seen_bytes = summary.totals.read_bytes;
    return summary;
  }

  // The finding's command without "readshim" and the program; "no command"; or "absent".
  std::string advice(const std::string& id) {
    const Findings findings = find_findings(summed());
    const auto found = std::ranges::find(findings, id, [](const Finding& one) { return one.entry().id; });
    if (found == findings.end()) return "absent";
    const std::string& command = found->command;
    if (command.empty()) return "no command";
    const std::string before = own_line("");
    const std::string after =
        std::string(" -- ./server 'a b'") +
        (command.find("ptrace") != std::string::npos ? " && " + own_line("replay") : "");
    EXPECT_TRUE(command.starts_with(before) && command.ends_with(after)) << command;
    return command.substr(before.size(), command.size() - before.size() - after.size());
  }

  Effect effect() { return effect_of(summed(), summed().scoped_mapping_work()); }

  Summary summary;
  FileSummary file;
  size_t copies = 1;
};

}  // namespace readshim
