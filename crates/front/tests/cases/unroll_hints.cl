#define FOUR 4
#define UNROLL _Pragma("unroll")
kernel void k(global int *out) {
    const int two = 2;
#pragma unroll FOUR * two
    for (int i = 0; i < 64; i++) out[i] = 0; // ir: unroll(8)
    UNROLL while (out[0]) out[0]--; // ir: unroll(full)
    __attribute__((opencl_unroll_hint(3))) do out[1]++; while (out[1]); // ir: unroll(3)
    if (out[2])
#pragma nounroll
        for (;;) {} // ir: unroll(1)
}
