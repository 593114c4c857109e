#include "shim/core/seccomp.h"

#include <linux/seccomp.h>

#include "shim/base/modules.h"
#include "shim/base/pointers.h"
#include "shim/base/sys.h"
#include "shim/core/bindings.h"
#include "shim/core/guard.h"
#include "shim/core/own_calls.h"
#include "shim/core/tracking.h"
#include "shim/files/filter.h"
#include "shim/strategies/flight_ring.h"
#include "shim/trace/facts.h"
#include "shim/trace/trace_guard.h"

namespace readshim::shim {
namespace {

using bpf::Answer;
using Need = OwnCall::Need;
using Answers = std::array<Answer, std::size(kOwnCalls)>;

READSHIM_INHERITED std::atomic<bool> would_kill_a_new_shim{false};

bool is_needed(const OwnCall& call) {
  const bool has_handlers = policy_needs.bus_guard || policy_needs.guard || trace_may_fault;
  return call.need == Need::always || (call.need == Need::for_signals && has_handlers) ||
         (call.need == Need::for_copies && policy_needs.mappings);
}

// If there is no memory to work in, the worst is assumed.
Answers answers_of(std::span<const sock_filter> filter) {
  Answers answers{};
  answers.fill(Answer::fatal);
  const size_t size = filter.size() * sizeof(bpf::Step);
  char* memory = sys::allocate(size);
  if (memory == nullptr) return answers;
  const std::span steps(reinterpret_cast<bpf::Step*>(memory), filter.size());
  std::ranges::transform(kOwnCalls, answers.begin(), [&](const OwnCall& call) {
    std::array<bpf::Bits, 3> arguments{};
    arguments[call.index] = call.argument;
    return bpf::worst_answer(filter, steps, call.number, arguments);
  });
  sys::unmap(memory, size);
  return answers;
}

template <class Visit>
void for_each_refused(const Answers& answers, Visit visit) {
  for (size_t i = 0; i < answers.size(); ++i) {
    if (answers[i] != Answer::allowed) visit(kOwnCalls[i], answers[i]);
  }
}

void stand_down_for(std::string_view call) {
  would_kill_a_new_shim = true;
  if (active()) writer.append_fact(abi::ForbiddenFact{}, call);
  stand_down(abi::kGapSeccomp);
  sys::forbid(SYS_prctl);  // other threads would disarm themselves by it
}

// Whatever rests on those calls is wound up while they can still be made.
void do_without(const Answers& answers) {
  const Lock lock;
  for_each_refused(answers, [&](const OwnCall& call, Answer /*answer*/) {
    if (call.number == SYS_prctl && !arch::kCanScanCode) end_guard(abi::Reason::no_guard);
    if (call.number == SYS_membarrier) do_without_barriers();
    if (!abi::has_prefix(call.name, "io_")) return;
    Descriptors::for_each(0, INT_MAX, [](int fd) { with_known_file(fd, release_file); });
    flight_ring::empty();
  });
  for_each_refused(answers, [](const OwnCall& call, Answer answer) {
    if (call.need == Need::for_code) return void(may_write_to_code = false);
    if (call.need != Need::probed && answer == Answer::fatal) would_kill_a_new_shim = true;
    sys::forbid(call.number);
  });
}

void before_filter(const sock_fprog* program) {
  // Programs pass a null one to ask whether the kernel has seccomp.
  if (program == nullptr) return;
  if (!active()) return;
  Pointers pointers;
  if (!pointers.can_read(program) || program->len == 0 || program->len > BPF_MAXINSNS ||
      !pointers.can_read(program->filter, program->len * sizeof(sock_filter)))
    return;
  const Answers answers = answers_of({program->filter, program->len});
  const OwnCall* needed = nullptr;
  bool refuses_any = false;
  for_each_refused(answers, [&](const OwnCall& call, Answer /*answer*/) {
    refuses_any = true;
    if (needed == nullptr && is_needed(call)) needed = &call;
  });
  if (needed != nullptr) return stand_down_for(needed->name);
  may_call(abi::OptionalCall::mincore);  // asks about inherited filters, while this one is not among them
  if (!refuses_any) return;
  do_without(answers);
  wait_for_reads_under_way();
}

}  // namespace

void examine_filter(long number, long first, long second, long third) {
  const bool by_prctl = number == SYS_prctl && static_cast<int>(first) == PR_SET_SECCOMP;
  if (!by_prctl && number != SYS_seccomp) return;
  if (by_prctl ? second == SECCOMP_MODE_FILTER : first == SECCOMP_SET_MODE_FILTER)
    before_filter(reinterpret_cast<const sock_fprog*>(third));
  if (by_prctl ? second == SECCOMP_MODE_STRICT
               : first == SECCOMP_SET_MODE_STRICT && second == 0 && third == 0)
    stand_down_for("pread64");
}

bool can_start_under_filter() { return !would_kill_a_new_shim; }

}  // namespace readshim::shim
