// options: fast
#if !__FAST_RELAXED_MATH__ || !__FINITE_MATH_ONLY__
#error the macros are missing
#endif
float quotient(float a) { return a / 3; } // ir: approximate
float root(float a) { return sqrt(a); } // ir: builtin("sqrt(float) -> float")
// ir: approximate
