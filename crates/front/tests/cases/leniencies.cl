// options: STRING(x)=#x ROWS={{1,2},{3,4}}
// What real clients write, all of which builds with an empty log.
#pragma once
#pragma promote_to_registers
#pragma OPENCL SELECT_ROUNDING_MODE rte
#define ARGS(rest...) rest
;
enum wide { BIG = 0xfedcba9876543210, NEXT };
_Static_assert(NEXT == 0xfedcba9876543211 && sizeof(enum wide) == 8, "keeps 64 bits");
typedef union { struct { float x, y; }; struct { float re, im; }; } __attribute__((aligned(8))) complex;
typedef struct __attribute__((__packed__)) { char tag; int value; } packed;
_Static_assert(sizeof(packed) == 5 && _Alignof(complex) == 8 && sizeof(1ULL) == 16, "layout");

inline float norm(complex z __attribute__((mystery(1)))) { return z.x * z.im; } // ir: -> f32 weak

__attribute__((overloadable)) long atom_add(volatile global long *p, long value) { return *p += value; }

kernel void k(ARGS(global long *out, int n)) {
#pragma clang fp contract(on)
    constant char *name = STRING(a b);
    int rows[2][2] = ROWS;
    out[0] = ({ int r = 0; switch (n) { case 1: r = rows[1][1]; break; } r; });
    atom_add(out, 1L); // ir: call(@atom_add__global_volatile_long_ptr__long
}

int printf(constant char *format, ...);
float __attribute__((overloadable)) sqrt(float);

void report(float a, int n) {
#pragma unroll n
    for (int i = 0; i < n; i++) printf("%f", sqrt(a)); // ir: builtin("sqrt(float)
} // ir: builtin("printf(
