// Math on the special function unit. The error bounds are those of the PTX manual.

__attribute__((const)) float sfu_exp2(float) __asm("ptx.ex2.approx.f32");
__attribute__((const)) float sfu_exp2_normal(float) __asm("ptx.ex2.approx.ftz.f32");
__attribute__((const)) float sfu_log2(float) __asm("ptx.lg2.approx.f32");
__attribute__((const)) float sfu_log2_normal(float) __asm("ptx.lg2.approx.ftz.f32");
__attribute__((const)) float sfu_rsqrt(float) __asm("ptx.rsqrt.approx.f32");
__attribute__((const)) float sfu_rsqrt_normal(float) __asm("ptx.rsqrt.approx.ftz.f32");
__attribute__((const)) double sfu_rsqrt_double(double) __asm("ptx.rsqrt.approx.f64");
__attribute__((const)) float sfu_sqrt_normal(float) __asm("ptx.sqrt.approx.ftz.f32");
__attribute__((const)) float sfu_recip_normal(float) __asm("ptx.rcp.approx.ftz.f32");
__attribute__((const)) float sfu_sin(float) __asm("ptx.sin.approx.ftz.f32");
__attribute__((const)) float sfu_cos(float) __asm("ptx.cos.approx.ftz.f32");

// What rounding M_LOG2E_F lost. It is positive, so an infinite product stays infinite.
#define LOG2_E_REST ((float)(M_LOG2E - M_LOG2E_F))
// A sum with this is an integer, whose low bits are the exponent field of that power of two.
#define EXPONENT_ROUNDER (0x1.8p23f + 127.0f)

float exp(float x) {
#if FAST_MATH
    return native_exp(x);
#else
    // Beyond the normal exponents, the unit itself overflows or underflows on what is left.
    float rounded = fma(x, M_LOG2E_F, EXPONENT_ROUNDER);
    rounded = fmin(fmax(rounded, EXPONENT_ROUNDER - 126.0f), EXPONENT_ROUNDER + 127.0f);
    float rest = fma(x, LOG2_E_REST, fma(x, M_LOG2E_F, EXPONENT_ROUNDER - rounded));
    return sfu_exp2_normal(rest) * as_float(as_uint(rounded) << 23);
#endif
}

float exp2(float x) {
    return FAST_MATH ? sfu_exp2_normal(x) : sfu_exp2(x);
}

float rsqrt(float x) {
    return FAST_MATH ? sfu_rsqrt_normal(x) : sfu_rsqrt(x);
}

double rsqrt(double x) {
    return sfu_rsqrt_double(x);
}

float native_exp2(float x) {
    return sfu_exp2_normal(x);
}

float native_exp(float x) {
    return sfu_exp2_normal(x * M_LOG2E_F);
}

float native_log2(float x) {
    return FAST_MATH ? sfu_log2_normal(x) : sfu_log2(x);
}

float native_log(float x) {
    return native_log2(x) * M_LN2_F;
}

float native_log10(float x) {
    return native_log2(x) * (float)(M_LN2 / M_LN10);
}

float native_sin(float x) {
    return sfu_sin(x);
}

float native_cos(float x) {
    return sfu_cos(x);
}

float native_tan(float x) {
    return sfu_sin(x) * sfu_recip_normal(sfu_cos(x));
}

float native_sqrt(float x) {
    return sfu_sqrt_normal(x);
}

float native_rsqrt(float x) {
    return sfu_rsqrt_normal(x);
}

float native_recip(float x) {
    return sfu_recip_normal(x);
}

float native_divide(float x, float y) {
    return x * sfu_recip_normal(y);
}
