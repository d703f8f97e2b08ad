// options: sm_90
kernel void k(uint a) {
    asm("mov.u32 %0, %1;" : "=r"(a)); // error: names an operand that is not there
    asm("mov.u32 %0, 1;" : "r"(a)); // error: needs '=' or '+'
    asm("mov.u32 %0, 1;" : "=r"(a + 1)); // error: cannot be assigned to
    asm("" : : "r,~{x}"(a)); // error: must ask for a register
}
