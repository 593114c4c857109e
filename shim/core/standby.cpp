#include "shim/core/standby.h"

#include <sys/statfs.h>

#include <algorithm>

#include "shim/abi/file_systems.h"
#include "shim/base/clock.h"
#include "shim/base/dispatch.h"
#include "shim/base/hash.h"
#include "shim/base/own_fd.h"
#include "shim/base/settings.h"
#include "shim/base/switchboard.h"
#include "shim/core/bindings.h"
#include "shim/core/guard.h"
#include "shim/core/tracking.h"
#include "shim/files/naming.h"
#include "shim/files/sharing.h"
#include "shim/strategies/flight_ring.h"
#include "shim/trace/facts.h"
#include "shim/trace/unwinder.h"

namespace readshim::shim {
namespace {

using Answer = abi::Doorbell::Answer;

constexpr uint64_t kInSession = UINT64_MAX;
constexpr int kWritable = PROT_READ | PROT_WRITE;
// A few milliseconds, whether a tick is a cycle or a nanosecond. Some processors count only 25 million a
// second.
constexpr uint64_t kTicksBetweenLooks = 1 << 21;

// Rules point into the request's text.
struct Orders {
  abi::Doorbell::Request request;
  abi::Policy policy;
  const Orders* earlier;
};

READSHIM_INHERITED OwnFd doorbell_fd;
READSHIM_INHERITED const abi::Policy* no_policy = nullptr;
READSHIM_INHERITED Orders* last_orders = nullptr;
READSHIM_INHERITED std::array<char, sizeof(abi::Doorbell::Request::folder)> folder{};
READSHIM_INHERITED std::atomic<uint64_t> session_serial{0};
READSHIM_INHERITED bool has_place_for_doorbell = false;
READSHIM_INHERITED std::atomic<uint64_t> last_look{0};
READSHIM_INHERITED abi::ClockReading first_reading{};
READSHIM_INHERITED std::atomic<double> ns_per_tick{1};

char* blank(void* address, size_t size) {
  return address != nullptr ? sys::map(address, size, kWritable, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED)
                            : sys::allocate(size);
}

// memfd_create would need no folder, but a seccomp filter that the process has inherited may kill it for
// that. If there is no doorbell to be had, a blank page stands in, and nobody can take control.
void hang_doorbell(const Lock& lock) {
  const bool is_in_session = idle_serial == kInSession;
  blank(doorbell, sizeof *doorbell);
  doorbell->magic = abi::Doorbell::kMagic;
  doorbell->serial = doorbell->answered_serial = is_in_session ? session_serial.load() : idle_serial.load();
  doorbell->answer = is_in_session ? Answer::joined : Answer::none;
  has_place_for_doorbell = false;
  if (sys::soft_limit(RLIMIT_FSIZE) < sizeof *doorbell) return;
  for (const char* place : {"/dev/shm", "/tmp"}) {
    const int fd = sys::open(lock, place, O_TMPFILE | O_EXCL | O_RDWR, 0600);
    if (fd < 0) continue;
    // Where a store can need a new block, a full disk would raise SIGBUS.
    struct statfs system {};
    const bool is_hung =
        sys::call(SYS_fstatfs, fd, &system) == 0 &&
        !abi::file_system_for(system.f_type, system.f_files).copies_on_write &&
        sys::call(SYS_pwrite64, fd, doorbell, sizeof *doorbell, 0) == sizeof *doorbell &&
        sys::map(doorbell, sizeof *doorbell, kWritable, MAP_SHARED | MAP_FIXED, fd, 0) != nullptr;
    has_place_for_doorbell = is_hung;
    if (is_hung) return static_cast<void>(doorbell_fd.adopt(fd));
    sys::close(fd);
  }
}

bool lease_holds() {
  const abi::ClockReading now{ticks(), nanoseconds(CLOCK_MONOTONIC)};
  if (now.ticks > first_reading.ticks) {
    ns_per_tick.store(static_cast<double>(now.monotonic_ns - first_reading.monotonic_ns) /
                          static_cast<double>(now.ticks - first_reading.ticks),
                      kRelaxed);
  }
  // A lease that is too long is by the clock of another time namespace, and would outlast its controller.
  const bool holds =
      switchboard->serial.load(kRelaxed) == session_serial &&
      switchboard->lease_ns.load(kRelaxed) - now.monotonic_ns <= 2 * abi::Switchboard::kLeaseNs;
  if (!holds) return false;
  last_look.store(now.ticks, kRelaxed);
  if (const TraceWrite write; trace_header != nullptr)
    trace_header->latest = now;  // the trace gets no ending
  return true;
}

void end_session(const Lock& lock, uint64_t serial) {
  // From now on nothing is acquired and no position is taken, also for a file that is just being opened.
  is_standing_down = true;
  Sharing::begin();
  blank(switchboard, sizeof *switchboard);
  Descriptors::for_each(0, INT_MAX, [](int fd) {
    with_known_file(fd, [&](OpenFile& file) {
      share_position(file, fd);
      finish_with_file(file, fd);
      rebind(file, fd, nullptr);
      release_file(file);
      file.id = 0;
      shared(file.fact).store(nullptr, kRelaxed);
    });
  });
  flight_ring::empty();
  if (!settings.follow) pause_guard();
  settings.log = abi::LogMode::off;
  settings.stacks = settings.uses_globs = false;
  settings.policy = no_policy;
  end_facts(lock);
  Sharing::end();
  idle_serial.store(serial, kRelease);
}

// The same orders keep their rules, and so each file keeps one binding for each however many sessions there
// are.
const Orders* take_orders(const abi::Doorbell::Request& request) {
  for (const Orders* known = last_orders; known != nullptr; known = known->earlier) {
    if (known->request.policy == request.policy) return known;
  }
  char* memory = sys::allocate(sizeof(Orders));
  if (memory == nullptr) return nullptr;
  auto* orders = new (memory) Orders{request, {}, last_orders};
  orders->request.policy.back() = '\0';
  if (!abi::parse_policy(orders->request.policy.data(), orders->policy) &&
      std::ranges::all_of(orders->policy.rules(), abi::suits_standby))
    return last_orders = orders;
  sys::unmap(memory, sizeof(Orders));
  return nullptr;
}

bool map_switchboard() {
  constexpr uint64_t kOffset = abi::Doorbell::kSwitchboardOffset;
  const int fd = doorbell_fd.verified_number();
  struct stat status {};
  if (sys::call(SYS_fstat, fd, &status) != 0 ||
      static_cast<uint64_t>(status.st_size) < kOffset + sizeof *switchboard)
    return false;
  if (sys::map(switchboard, sizeof *switchboard, kWritable, MAP_SHARED | MAP_FIXED, fd, kOffset) != nullptr &&
      lease_holds())
    return true;
  blank(switchboard, sizeof *switchboard);
  return false;
}

// The process makes no folder, and writes only in one of its own user's or of root's.
bool is_fit_for_a_trace(const char* path) {
  struct stat status {};
  return *path == '/' && sys::call(SYS_newfstatat, AT_FDCWD, path, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
         S_ISDIR(status.st_mode) && (status.st_uid == 0 || status.st_uid == sys::call(SYS_geteuid));
}

Answer begin_session(const Lock& /*lock*/) {
  const abi::Doorbell::Request& request = doorbell->request;
  const Orders* orders = take_orders(request);
  if (orders == nullptr) return Answer::bad_request;
  folder = request.folder;
  folder.back() = '\0';
  session_number.fetch_add(1);  // so that no read takes the new order for the old policy's
  if (!map_switchboard()) return Answer::no_switchboard;
  settings.trace_folder = folder.data();
  settings.max_trace = request.max_trace;
  settings.policy_text = orders->request.policy.data();
  if (is_fit_for_a_trace(folder.data())) settings.log = abi::LogMode::calls;
  if (!settings.logging() || !start_facts(abi::Origin::exec)) {
    settings.log = abi::LogMode::off;
    blank(switchboard, sizeof *switchboard);
    return Answer::no_folder;
  }
  // Reads have passed the shim by, and one may still be under way. So the kernel keeps each position.
  Sharing::hand_back_all();
  Descriptors::for_each(0, INT_MAX,
                        [](int fd) { with_known_file(fd, [](OpenFile& file) { file.position.forget(); }); });
  settings.policy = &orders->policy;
  settings.uses_globs = true;
  settings.stacks = request.wants_stacks != 0 && has_unwinder();
  if (request.wants_stacks != 0 && !settings.stacks) note_gap(abi::kGapNoUnwinder);
  if (!Sharing::sees_all_reads) note_gap(closes_may_be_unseen ? abi::kGapIoUring : abi::kGapStdio);
  const auto needs_guard = [](const abi::Rule& rule) {
    return abi::rewrites(rule.strategy) && !rule.libc_only;
  };
  policy_needs.guard = settings.follow || std::ranges::any_of(orders->policy.rules(), needs_guard);
  start_guard();
  start_naming_afresh();
  is_standing_down = false;
  idle_serial.store(kInSession, kRelease);
  return Answer::joined;
}

bool session_goes_on() {
  return doorbell->serial.load(kRelaxed) == session_serial &&
         (ticks() - last_look.load(kRelaxed) < kTicksBetweenLooks || lease_holds());
}

// The Lock may be held because the shim has called a library, and that library has made this call.
void change_session() {
  if (Lock::is_held()) return;
  const Lock lock;
  // A signal handler's own stack may have no room for this.
  stack_t stack{};
  sys::call(SYS_sigaltstack, nullptr, &stack);
  if (!active() || forks_under_way > 0 || (stack.ss_flags & SS_ONSTACK) != 0) return;
  if (idle_serial == kInSession && !session_goes_on()) end_session(lock, session_serial);
  const uint64_t serial = doorbell->serial.load(kAcquire);
  if (idle_serial == kInSession || serial == idle_serial || serial == kInSession) return;
  session_serial = serial;
  doorbell->answer = begin_session(lock);
  if (idle_serial != kInSession) idle_serial = serial;
  doorbell->answered_serial.store(serial, kRelease);
}

}  // namespace

// A child goes on with its parent's session, but whoever controls the child must not reach the parent.
READSHIM_IN_CHILD(resume, hang_own_doorbell) {
  if (doorbell != nullptr) hang_doorbell(Lock());
}

// The guard slows every system call, so it waits for a session. But the launcher has only started the server
// to compare policies, and then the guard can be there for its threads.
void prepare_for_any_policy() {
  policy_needs = {.reads = true, .bus_guard = true, .locks = true, .changes = true, .guard = settings.follow};
  flight_ring::reserve_place();
}

bool start_standby() {
  auto* bell = reinterpret_cast<abi::Doorbell*>(blank(nullptr, sizeof *doorbell));
  auto* board = reinterpret_cast<abi::Switchboard*>(blank(nullptr, sizeof *switchboard));
  if (bell == nullptr || board == nullptr) return false;
  doorbell = bell;
  switchboard = board;
  no_policy = settings.policy;
  is_standing_down = true;
  first_reading = read_clocks();
  hang_doorbell(Lock());
  return true;
}

bool attend_to_controller() {
  if (usually(idle_serial.load(kAcquire) == kInSession && session_goes_on())) return false;
  const int saved_errno = errno;
  change_session();
  const bool is_idle = idle_serial.load(kAcquire) != kInSession;
  // Not under the Lock, whose end restores the mask.
  if (!dispatch::is_on() && !Lock::is_held()) dispatch::disarm_thread();
  errno = saved_errno;
  return is_idle;
}

void check_doorbell() {
  if (stands_by() && rarely(dispatch::is_armed) && !dispatch::is_on() && !Lock::is_held())
    dispatch::disarm_thread();
  if (usually(doorbell_fd.number() >= 0) || !has_place_for_doorbell || OwnFds::have_no_room()) return;
  const int saved_errno = errno;
  if (const Lock lock; doorbell_fd.number() < 0 && forks_under_way == 0 && sys::may_make_descriptors(lock))
    hang_doorbell(lock);
  errno = saved_errno;
}

// Its own doorbell then shows no session, and so is rung.
void before_changing_user() {
  if (doorbell == nullptr || !active()) return;
  const int saved_errno = errno;
  if (const Lock lock; idle_serial == kInSession) {
    end_session(lock, 0);
    doorbell->serial = 0;
  }
  errno = saved_errno;
}

uint64_t ticks_in_nanoseconds(uint64_t ticks) {
  return static_cast<uint64_t>(static_cast<double>(abi::without_step_back(ticks)) *
                               ns_per_tick.load(kRelaxed));
}

}  // namespace readshim::shim
