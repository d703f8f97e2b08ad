// Other work-items may be writing the other components, so these are not rewritten.
kernel void k(global float4 *v, int lane) {
    v->y = 1; // ir: store(4)
    v[1][lane] = 2; // ir: store(4)
} // not ir: load(16)
