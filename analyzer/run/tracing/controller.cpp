#include "analyzer/run/tracing/controller.h"

#include <algorithm>
#include <random>

#include "analyzer/base/error.h"
#include "analyzer/base/machine.h"

namespace readshim {
namespace {

using Answer = abi::Doorbell::Answer;
constexpr uint64_t kLeaseNs = abi::Switchboard::kLeaseNs;

template <size_t kSize>
bool put(std::array<char, kSize>& field, const std::string& text) {
  field = {};
  return text.copy(field.data(), kSize - 1) == text.size();
}

bool fits(const Choices& choices) {
  return choices.joined().text().size() < sizeof(abi::Doorbell::Request::policy);
}

void require_consent(pid_t pid, Answer answer, const std::string& folder) {
  if (answer == Answer::no_folder)
    fail(
        "process {} cannot write a trace in {}; if it has a root folder, a user or a sandbox of its own, run "
        "readshim in the same",
        pid, printable(folder));
  if (answer == Answer::bad_request)
    fail("the library in process {} does not know this policy; restart it with the library of this readshim",
         pid);
}

}  // namespace

bool is_on_standby(const ProcessFamily& family) {
  return std::ranges::any_of(family.running_pids(),
                             [](uint32_t pid) { return Doorbell::of(static_cast<pid_t>(pid)) != nullptr; });
}

Controller::Controller(const ProcessFamily& family, Wishes wishes, Choices choices, bool logs_reads)
    : family_(family),
      wishes_(std::move(wishes)),
      choices_(std::move(choices)),
      serial_(uint64_t{std::random_device()()} << 30),
      order_(choices_.order_for(Policy(), logs_reads)) {
  raise_descriptor_limit();
  request_.max_trace = wishes_.max_trace;
  request_.wants_stacks = wishes_.stacks ? 1 : 0;
  if (!put(request_.folder, wishes_.trace_folder))
    fail("the name of the trace folder is too long; set TMPDIR to a shorter one");
  start_session();
  look_for_processes();
  heartbeat_ = std::jthread([this](const std::stop_token& stop) {
    std::unique_lock lock(mutex_);
    while (!never_.wait_for(lock, stop, std::chrono::nanoseconds(kLeaseNs / 10),
                            [&] { return stop.stop_requested(); }))
      renew_leases();
  });
}

Controller::~Controller() {
  heartbeat_ = {};
  for (const Member& member : members_) {
    if (abi::Switchboard* board = member.doorbell->switchboard()) {
      board->order = choices_.order_for(Policy(), false);
      board->lease_ns = 0;
    }
  }
}

void Controller::ring(Member& member) {
  const bool is_first = member.doorbell->switchboard() == nullptr;
  if (!member.doorbell->ring(serial_, request_, order_)) {
    if (is_first)
      fail("cannot take control of process {}, for lack of 20 KiB in its /dev/shm: {}", member.pid,
           describe_errno());
  } else if (is_first) {
    member.earlier.add(*member.doorbell->switchboard());
  }
}

// Those that were forked in the last session are rung when they are next looked for.
void Controller::start_session() {
  if (!put(request_.policy, choices_.joined().text()))
    fail("the policies are too long for a process on standby; compare fewer at a time");
  ++serial_;
  for (Member& member : members_) {
    if (member.doorbell->switchboard() != nullptr) ring(member);
  }
}

void Controller::renew_leases() {
  const uint64_t now = monotonic_ns();
  bool has_lapsed = false;
  for (const Member& member : members_) {
    if (abi::Switchboard* board = member.doorbell->switchboard())
      has_lapsed = board->lease_ns.exchange(now + kLeaseNs) < monotonic_ns() || has_lapsed;
  }
  if (has_lapsed) start_session();
}

void Controller::look_for_processes() {
  // Without the mutex, since this may take long and the leases must go on. Only this thread adds or removes
  // members.
  std::vector<Member> found;
  const std::vector<uint32_t> pids = family_.running_pids();
  for (const uint32_t number : pids) {
    const auto pid = static_cast<pid_t>(number);
    const auto is_it = [&](const Member& member) { return member.pid == pid && member.doorbell->is_held(); };
    if (std::ranges::any_of(members_, is_it)) continue;
    std::unique_ptr<Doorbell> doorbell = Doorbell::of(pid);
    // It may be one of ours that has moved to another descriptor, or a parent's that a new child has not
    // closed yet.
    if (!doorbell ||
        std::ranges::any_of(members_, [&](const Member& member) { return member.doorbell->is(*doorbell); }) ||
        std::ranges::any_of(found, [&](const Member& member) { return member.doorbell->is(*doorbell); }))
      continue;
    if (!doorbell->claim())
      fail("process {} has another controller; wait for that attach or compare to end", pid);
    found.push_back({pid, std::move(doorbell)});
  }
  const std::scoped_lock lock(mutex_);
  // A board stays, since its counts do, and children may still follow it.
  std::erase_if(members_, [&](const Member& member) {
    return member.doorbell->switchboard() == nullptr && std::ranges::count(pids, member.pid) == 0;
  });
  std::ranges::move(found, std::back_inserter(members_));
  for (Member& member : members_) {
    if (!member.doorbell->has_serial(serial_)) ring(member);
    const Answer answer = member.doorbell->answer_to(serial_);
    // A worker that has become another user may be left out, and its reads then show as unseen.
    has_joined_ = has_joined_ || answer == Answer::joined;
    if (!has_joined_) require_consent(member.pid, answer, wishes_.trace_folder);
    // A lease that has lapsed gives the same answer, and a new session follows that.
    if (const abi::Switchboard* board = member.doorbell->switchboard();
        answer == Answer::no_switchboard && board != nullptr && monotonic_ns() < board->lease_ns)
      fail(
          "process {} could not follow us, as when it has a time namespace of its own; run readshim in the "
          "same",
          member.pid);
  }
}

void Controller::switch_to(const Policy& choice, bool logs_reads) {
  std::erase(recent_, choice);
  recent_.push_back(choice);
  const bool is_new = !choices_.has(choice);
  {
    const std::scoped_lock lock(mutex_);
    if (is_new) {
      choices_ = {};
      for (auto policy = recent_.rbegin(); policy != recent_.rend(); ++policy) {
        if (Choices more = choices_; more.add(*policy) && (fits(more) || *policy == choice)) choices_ = more;
      }
    }
    order_ = choices_.order_for(choice, logs_reads);
    if (is_new) start_session();
    for (const Member& member : members_) {
      if (abi::Switchboard* board = member.doorbell->switchboard()) board->order = order_;
    }
  }
  if (is_new) look_for_processes();
}

ReadCounts Controller::counts() const {
  ReadCounts sum;
  for (const Member& member : members_) {
    if (const abi::Switchboard* board = member.doorbell->switchboard()) sum.add(*board);
    sum = sum - member.earlier;
  }
  return sum;
}

}  // namespace readshim
