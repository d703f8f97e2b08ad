// options: CL1.0
int zeros(long a) { return __builtin_ctzl(a); } // ir: ctz
float fused(int a) { return __builtin_fmaf(a, 2, 3); } // ir: builtin("fma(float, float, float) -> float")
