// The functions that one instruction computes, or nearly.

__attribute__((const)) float v_exp(float) __asm("gcn.v_exp_f32");
__attribute__((const)) float v_log(float) __asm("gcn.v_log_f32");
__attribute__((const)) float v_rcp(float) __asm("gcn.v_rcp_f32");
__attribute__((const)) float v_rsq(float) __asm("gcn.v_rsq_f32");
__attribute__((const)) float v_sqrt(float) __asm("gcn.v_sqrt_f32");
__attribute__((const)) float v_sin(float) __asm("gcn.v_sin_f32");
__attribute__((const)) float v_cos(float) __asm("gcn.v_cos_f32");
__attribute__((const)) float v_fract(float) __asm("gcn.v_fract_f32");
__attribute__((const)) float v_ldexp(float, int) __asm("gcn.v_ldexp_f32");
__attribute__((const)) double v_ldexp_f64(double, int) __asm("gcn.v_ldexp_f64");
__attribute__((const)) int v_mul_i24(int, int) __asm("gcn.v_mul_i32_i24");
__attribute__((const)) uint v_mul_u24(uint, uint) __asm("gcn.v_mul_u32_u24");

float native_exp2(float x) { return v_exp(x); }
float native_exp(float x) { return v_exp(x * M_LOG2E_F); }
float native_log2(float x) { return v_log(x); }
float native_log(float x) { return v_log(x) * M_LN2_F; }
float native_log10(float x) { return v_log(x) * (M_LN2_F * M_LOG10E_F); }
float native_recip(float x) { return v_rcp(x); }
float native_divide(float x, float y) { return x * v_rcp(y); }
float native_rsqrt(float x) { return v_rsq(x); }
float native_sqrt(float x) { return v_sqrt(x); }

// The instructions take whole turns, and early chips only a few hundred of them.
static float turns(float radians) { return v_fract(radians * (M_1_PI_F / 2)); }

float native_sin(float x) { return v_sin(turns(x)); }
float native_cos(float x) { return v_cos(turns(x)); }

// The instruction is good to 1 ULP, but takes subnormals for zero.
float rsqrt(float x) {
    bool is_tiny = fabs(x) < FLT_MIN;
    return v_rsq(x * (is_tiny ? 0x1p24f : 1)) * (is_tiny ? 0x1p12f : 1);
}

float ldexp(float x, int n) { return v_ldexp(x, n); }
double ldexp(double x, int n) { return v_ldexp_f64(x, n); }

int mul24(int x, int y) { return v_mul_i24(x, y); }
uint mul24(uint x, uint y) { return v_mul_u24(x, y); }
gentype mad24(genint x, gentype y, gentype z) { return as_gentype(as_ugentype(mul24(x, y)) + as_ugentype(z)); }
