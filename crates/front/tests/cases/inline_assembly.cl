// options: sm_90
kernel void k(global uint *out, uint a) {
    uint lane, low, high;
    asm("mov.u32 %0, %%laneid;" : "=r"(lane)); // ir: mov.u32 ${0}, %laneid;
    asm volatile("{ mov.b64 {%[low], %1}, %2; $L: }" : [low] "=r"(low), "=r"(high) : "l"(1L) : "memory");
    // ir: { mov.b64 {${0}, ${1}}, ${2}; $$L: }
    // ir: =r,=r,l,~{memory}
    __asm__("add.u32 %0, %0, %1;" : "+r"(a) : "r"(lane)); // ir: =r,r,0
    *out = a + low + high;
}
