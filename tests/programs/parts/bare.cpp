// A program with no libc, so that it can be built for 32 bits without a 32-bit toolchain.
extern "C" void start() { asm volatile("int $0x80" : : "a"(1), "b"(0)); }
