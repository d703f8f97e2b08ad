// Reads a kernel's memory, calls `run` with it, and writes it out. It needs no C library.

typedef unsigned long size;
enum { PAGE = 4096, MOST = 1 << 27 };

static long call(long x86, long arm, long a, long b, long c) {
#ifdef __aarch64__
    register long x8 __asm__("x8") = arm, x0 __asm__("x0") = a, x1 __asm__("x1") = b, x2 __asm__("x2") = c;
    __asm__ volatile("svc #0" : "+r"(x0) : "r"(x8), "r"(x1), "r"(x2) : "memory");
    return x0;
#else
    __asm__ volatile("syscall" : "+a"(x86) : "D"(a), "S"(b), "d"(c) : "rcx", "r11", "memory");
    return x86;
#endif
}

void *memcpy(char *to, const char *from, size bytes) {
    for (size i = 0; i < bytes; i++) to[i] = from[i];
    return to;
}

void *memset(char *to, char byte, size bytes) {
    for (size i = 0; i < bytes; i++) to[i] = byte;
    return to;
}

#ifdef __x86_64__
#define FUSED(type, name, suffix) \
    type name(type a, type b, type c) { \
        __asm__("vfmadd231" suffix " %2, %1, %0" : "+x"(c) : "x"(a), "x"(b)); \
        return c; \
    }
FUSED(float, fmaf, "ss")
FUSED(double, fma, "sd")
#define ENTRY __attribute__((force_align_arg_pointer))
#else
#define ENTRY
#endif

// The pages before and after the memory fault.
static char pages[MOST] __attribute__((aligned(PAGE)));
void run(char *memory);

ENTRY void _start(void) {
    char *memory = pages + PAGE;
    long length = 0, count;
    while ((count = call(0, 63, 0, (long)memory + length, MOST - 2 * PAGE - length)) > 0) length += count;
    call(10, 226, (long)pages, PAGE, 0);
    call(10, 226, (long)memory + length, PAGE, 0);
    run(memory);
    for (long done = 0; done < length; done += count) count = call(1, 64, 1, (long)memory + done, length - done);
    call(60, 93, 0, 0, 0);
}
