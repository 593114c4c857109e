// Everything that depends on the processor.
#pragma once

#include <linux/audit.h>
#include <ucontext.h>
#if defined(__x86_64__)
#include <cpuid.h>
#endif

#include <array>
#include <atomic>
#include <cstdint>
#include <type_traits>

namespace readshim::shim::arch {

#if defined(__x86_64__)

inline long system_call(long number, long a, long b, long c, long d, long e, long f) {
  register long r10 asm("r10") = d;
  register long r8 asm("r8") = e;
  register long r9 asm("r9") = f;
  asm volatile("syscall"
               : "+a"(number)
               : "D"(a), "S"(b), "d"(c), "r"(r10), "r"(r8), "r"(r9)
               : "rcx", "r11", "memory");
  return number;
}

// Atomic against this thread's signal handlers only. Without a lock prefix, they do not wait for earlier
// stores.
template <class Word>
inline bool replace_locally(std::atomic<Word>& value, std::type_identity_t<Word> expected,
                            std::type_identity_t<Word> desired) {
  bool replaced = false;
  asm volatile("cmpxchgq %3, %1" : "=@ccz"(replaced), "+m"(value), "+a"(expected) : "r"(desired) : "memory");
  return replaced;
}
inline void add_locally(uint64_t& value, uint64_t amount) {
  asm("addq %1, %0" : "+m"(value) : "r"(amount) : "cc");
}

inline uint64_t cycle_counter() { return __builtin_ia32_rdtsc(); }

[[gnu::always_inline]] inline void store_stack_pointer(uint64_t& place) {
  asm volatile("movq %%rsp, %0" : "=m"(place));
}
// The words of a jmp_buf, which are in the same places in glibc and musl. The first has a register that a
// function must preserve. glibc XORs the other two with a secret, and then rotates them.
inline constexpr size_t kSavedStackPointer = 6, kSavedReturnAddress = 7;
inline constexpr int kSavedRotation = 17;

// The instruction costs a virtual machine tens of microseconds, so glibc's copy is used if there is one.
using CpuidCopy = const uint32_t*(unsigned index);
inline constexpr const char* kCpuidCopy = "__x86_get_cpuid_feature_leaf";
inline bool cycle_counter_is_steady(CpuidCopy* copy) {
  constexpr unsigned kIndexInCopy = 4, kEdx = 3, kInvariantTsc = 1U << 8;
  std::array<unsigned, 4> leaf{};
  if (copy == nullptr) __get_cpuid(0x80000007, leaf.data(), &leaf[1], &leaf[2], &leaf[kEdx]);
  return ((copy != nullptr ? copy(kIndexInCopy)[kEdx] : leaf[kEdx]) & kInvariantTsc) != 0;
}

// Defines `name` to call `prepare` and jump to the address that it returns, with the arguments as they were
// and no frame left behind. `prepare` gets the first three arguments, and then the caller's address.
#define READSHIM_PUSH(name) "push %" #name "\n.cfi_adjust_cfa_offset 8\n"
#define READSHIM_POP(name) "pop %" #name "\n.cfi_adjust_cfa_offset -8\n"
// clang-format off
#define READSHIM_FRAMELESS_WRAPPER(name, prepare)                                                       \
  asm(".pushsection .text\n.globl " #name "\n.type " #name ",@function\n" #name ":\n.cfi_startproc\n"   \
      "endbr64\n" READSHIM_PUSH(rdi) READSHIM_PUSH(rsi) READSHIM_PUSH(rdx) READSHIM_PUSH(rcx)           \
      READSHIM_PUSH(r8) READSHIM_PUSH(r9) READSHIM_PUSH(rax)                                            \
      "mov 56(%rsp), %rcx\ncall " #prepare "\nmov %rax, %r11\n"                                         \
      READSHIM_POP(rax) READSHIM_POP(r9) READSHIM_POP(r8) READSHIM_POP(rcx) READSHIM_POP(rdx)           \
      READSHIM_POP(rsi) READSHIM_POP(rdi)                                                               \
      "jmp *%r11\n.cfi_endproc\n.size " #name ",.-" #name "\n.popsection")
// clang-format on

// The registers of a thread that the kernel has stopped at a system call, before making it.
struct TrappedCall {
  ucontext_t& context;

  std::array<long, 6> arguments() const {
    const greg_t* in = context.uc_mcontext.gregs;
    return {in[REG_RDI], in[REG_RSI], in[REG_RDX], in[REG_R10], in[REG_R8], in[REG_R9]};
  }
  void answer(long result) const { context.uc_mcontext.gregs[REG_RAX] = result; }
  // Steps back over the instruction. The kernel has left the call's number in its register.
  void make_again() const { context.uc_mcontext.gregs[REG_RIP] -= 2; }
};

inline constexpr uint32_t kAuditArchitecture = AUDIT_ARCH_X86_64;
// Instructions have any length, so the bytes of `syscall` turn up by chance in most programs.
inline constexpr bool kCanScanCode = false;
inline constexpr uint16_t kSystemCallInstruction = 0x050f;

inline constexpr const char* kUnwindPrefix = "_ULx86_64_";
inline constexpr int kUnwindInstructionPointer = 16;

#elif defined(__aarch64__)

inline long system_call(long number, long a, long b, long c, long d, long e, long f) {
  register long x8 asm("x8") = number;
  register long x0 asm("x0") = a;
  register long x1 asm("x1") = b;
  register long x2 asm("x2") = c;
  register long x3 asm("x3") = d;
  register long x4 asm("x4") = e;
  register long x5 asm("x5") = f;
  asm volatile("svc 0" : "+r"(x0) : "r"(x8), "r"(x1), "r"(x2), "r"(x3), "r"(x4), "r"(x5) : "memory");
  return x0;
}

template <class Word>
inline bool replace_locally(std::atomic<Word>& value, std::type_identity_t<Word> expected,
                            std::type_identity_t<Word> desired) {
  return value.compare_exchange_strong(expected, desired);
}
inline void add_locally(uint64_t& value, uint64_t amount) {
  __atomic_fetch_add(&value, amount, __ATOMIC_RELAXED);
}

[[gnu::always_inline]] inline void store_stack_pointer(uint64_t& place) {
  asm volatile("mov %0, sp" : "=r"(place));
}
inline constexpr size_t kSavedStackPointer = 13, kSavedReturnAddress = 11;
inline constexpr int kSavedRotation = 0;

// The architected counter often ticks at only 25 MHz, and clock_gettime reads the same one.
inline uint64_t cycle_counter() { return 0; }
using CpuidCopy = void();
inline constexpr const char* kCpuidCopy = "";
inline bool cycle_counter_is_steady(CpuidCopy* /*copy*/) { return false; }

// clang-format off
#define READSHIM_FRAMELESS_WRAPPER(name, prepare)                                                       \
  asm(".pushsection .text\n.globl " #name "\n.type " #name ",%function\n" #name ":\n.cfi_startproc\n"   \
      "hint 34\nstp x29, x30, [sp, -80]!\n.cfi_def_cfa_offset 80\n.cfi_offset 29, -80\n"                \
      ".cfi_offset 30, -72\nstp x0, x1, [sp, 16]\nstp x2, x3, [sp, 32]\nstp x4, x5, [sp, 48]\n"         \
      "stp x6, x7, [sp, 64]\nmov x3, x30\nbl " #prepare "\nmov x16, x0\nldp x0, x1, [sp, 16]\n"         \
      "ldp x2, x3, [sp, 32]\nldp x4, x5, [sp, 48]\nldp x6, x7, [sp, 64]\nldp x29, x30, [sp], 80\n"      \
      ".cfi_def_cfa_offset 0\n.cfi_restore 29\n.cfi_restore 30\n"                                       \
      "br x16\n.cfi_endproc\n.size " #name ",.-" #name "\n.popsection")
// clang-format on

// Never made here, where the code is scanned instead.
struct TrappedCall {
  ucontext_t& context;

  static std::array<long, 6> arguments() { return {}; }
  static void answer(long /*result*/) {}
  static void make_again() {}
};

inline constexpr uint32_t kAuditArchitecture = AUDIT_ARCH_AARCH64;
inline constexpr bool kCanScanCode = true;
inline constexpr uint32_t kSystemCallInstruction = 0xd4000001;  // svc #0

inline constexpr const char* kUnwindPrefix = "_ULaarch64_";
inline constexpr int kUnwindInstructionPointer = 30;

#else
#error "readshim supports x86-64 and aarch64"
#endif

[[gnu::always_inline]] inline uint64_t stack_pointer() {
  uint64_t value = 0;
  store_stack_pointer(value);
  return value;
}

}  // namespace readshim::shim::arch
