#include "shim/core/jumps.h"

#include <bit>

#include "shim/base/dispatch.h"
#include "shim/base/dispositions.h"
#include "shim/base/libc.h"
#include "shim/base/real.h"
#include "shim/base/sys.h"
#include "shim/core/guard.h"
#include "shim/core/session.h"
#include "shim/files/open_file.h"
#include "shim/strategies/view.h"
#include "shim/trace/unwinder.h"

namespace readshim::shim {
namespace {

READSHIM_REAL(int, _setjmp, (__jmp_buf_tag*))

uint64_t saved_word(const void* buffer, size_t index) {
  return std::rotr(static_cast<const uint64_t*>(buffer)[index], libc().is_glibc() ? arch::kSavedRotation : 0);
}

// glibc scrambles the stack pointer in a jmp_buf with a secret. Filling one where we know the answer gives
// it.
[[gnu::noinline]] uint64_t stack_pointer_in(const void* target) {
  jmp_buf here;
  real__setjmp()(here);
  return saved_word(target, arch::kSavedStackPointer) ^ saved_word(here, arch::kSavedStackPointer) ^
         arch::stack_pointer();
}

// Whether the jump abandons the frame. One within a signal handler does not: the handler still returns to it.
bool is_left_behind(uint64_t frame, const void* target) {
  const uint64_t landing = stack_pointer_in(target);
  stack_t spare{};
  sys::call(SYS_sigaltstack, nullptr, &spare);
  const auto is_on_spare = [&](uint64_t address) {
    return address - reinterpret_cast<uint64_t>(spare.ss_sp) < spare.ss_size;
  };
  return is_on_spare(frame) == is_on_spare(landing) ? landing > frame : is_on_spare(frame);
}

void abandon_read(Lane& lane, Pin pin) {
  if (auto* file = static_cast<OpenFile*>(lane.pin(pin).load(kRelaxed))) file->position.abandon_read();
}

void give_up_frames_left_by(const void* target) {
  for (Lane* lane = still_active() ? thread_lane : nullptr; lane != nullptr; lane = lane->nested) {
    const Entry* holder = lane->holder.load(kRelaxed);
    if (holder != nullptr && holder != lane->resumable_holder &&
        is_left_behind(reinterpret_cast<uint64_t>(holder), target)) {
      abandon_read(*lane, Pin::file);
      clear_lane(*lane);
    }
    if (lane->pin(Pin::quick_view).load(kRelaxed) != nullptr && lane->quick_frame != lane->resumable_frame &&
        is_left_behind(lane->quick_frame, target)) {
      abandon_read(*lane, Pin::quick_file);
      for (const Pin pin : {Pin::quick_file, Pin::quick_view}) lane->pin(pin).store(nullptr, kRelease);
    }
  }
}

// Returns whether SIGSYS must be taken out of the mask that is about to be restored, if any is.
bool before_jump(const sigset_t* mask) {
  forget_bus_mask();
  inside_unwinder.store(false, kRelaxed);
  return mask != nullptr && dispatch::is_armed && !in_vfork_child() && dispatch::before_restoring(*mask);
}

// The mask that a long jump will restore, or null. In musl such a jump lands inside sigsetjmp, which has kept
// the address of its buffer in a register, and takes the mask from there.
const sigset_t* saved_mask(const __jmp_buf_tag* target) {
  if (!dispatch::is_armed) return nullptr;
  if (!libc().is_musl()) return target->__mask_was_saved != 0 ? &target->__saved_mask : nullptr;
  return libc().has_code_at(saved_word(target, arch::kSavedReturnAddress))
             ? &reinterpret_cast<const __jmp_buf_tag*>(saved_word(target, 0))->__saved_mask
             : nullptr;
}

// When a coroutine returns, libc switches to the context that it is linked to, and no wrapper sees that. If
// swapcontext saved that context, its wrapper is the first to run afterwards. Any other could bring back a
// mask that blocks our signals unnoticed.
READSHIM_INHERITED std::atomic<bool> has_linked_context{false};
READSHIM_INHERITED std::atomic<bool> has_context_blocking_sigbus{false};
READSHIM_INHERITED std::atomic<bool> has_context_blocking_sigsys{false};

void note_context(const sigset_t& mask) {
  if (sigismember(&mask, SIGBUS) == 1) has_context_blocking_sigbus = true;
  if (sigismember(&mask, SIGSYS) == 1) has_context_blocking_sigsys = true;
  if (!has_linked_context) return;
  if (has_context_blocking_sigbus && policy_needs.bus_guard) drop_all_views(abi::Reason::sigbus_blocked);
  if (has_context_blocking_sigsys) end_guard(abi::Reason::inline_calls);
}

}  // namespace

// The frame is abandoned, and AddressSanitizer would take its marks for those of a later one.
[[gnu::no_sanitize_address]] void handle_long_jump(__jmp_buf_tag* target, int value,
                                                   void (*jump)(__jmp_buf_tag*, int)) {
  give_up_frames_left_by(target);
  if (!before_jump(saved_mask(target))) return jump(target, value);
  if (libc().is_musl()) {  // it would not use a copy's mask
    end_guard(abi::Reason::inline_calls);
    dispatch::disarm_thread();
    return jump(target, value);
  }
  __jmp_buf_tag copy = *target;
  sigdelset(&copy.__saved_mask, SIGSYS);
  jump(&copy, value);
}

int handle_switch(const ucontext_t* target, FunctionRef<int(const ucontext_t*)> real) {
  before_saving_place();
  const bool was_hidden = dispatch::is_hidden();
  const auto with_a_copy = [&]() __attribute__((noinline)) {
    ucontext_t copy = *target;
    sigdelset(&copy.uc_sigmask, SIGSYS);
    return real(&copy);
  };
  const bool was_armed = dispatch::must_hide();
  const int result = before_jump(&target->uc_sigmask) ? with_a_copy() : real(target);
  forget_bus_mask();
  if (was_armed && dispatch::must_hide()) dispatch::set_hidden(was_hidden);
  if (!was_armed) dispatch::hide_if_blocked();
  return result;
}

void before_saving_place(sigset_t* mask_to_fill) {
  if (mask_to_fill != nullptr) dispatch::before_saving(*mask_to_fill);
  for (Lane* lane = still_active() ? thread_lane : nullptr; lane != nullptr; lane = lane->nested) {
    lane->resumable_holder = lane->holder.load(kRelaxed);
    lane->resumable_frame = lane->pin(Pin::quick_view).load(kRelaxed) != nullptr ? lane->quick_frame : 0;
  }
}

void before_saving_context(ucontext_t& context) {
  before_saving_place(&context.uc_sigmask);
  if (!active() || !policy_needs.takes_files()) return;
  sigset_t mask{};
  sys::call(SYS_rt_sigprocmask, SIG_BLOCK, nullptr, &mask, sizeof(uint64_t));
  note_context(mask);
}

void before_making_context(const ucontext_t& context) {
  if (!active() || !policy_needs.takes_files()) return;
  if (context.uc_link != nullptr) has_linked_context = true;
  note_context(context.uc_sigmask);
}

}  // namespace readshim::shim
