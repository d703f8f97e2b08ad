// Each math builtin with its limits, and its reference in the C library's long double.
#include "ulp.h"

#include <math.h>

#define PI 3.14159265358979323846264338327950288L
#define ABSENT -1

// remainderl is exact, and so is folding its result towards the nearest zero of the sine.
static real sin_pi(real x) {
    real turn = remainderl(x, 2);
    real folded = fabsl(turn) > 0.5L ? copysignl(1, turn) - turn : turn;
    return folded == 0 ? copysignl(0, x) : sinl(PI * folded);
}

static real cos_pi(real x) {
    return sinl(PI * (0.5L - fabsl(remainderl(x, 2))));
}

static real power_r(real x, real y) {
    int undefined = isnan(x) || isnan(y) || x < 0 || (y == 0 && (x == 0 || isinf(x))) ||
                    (x == 1 && isinf(y));
    return undefined ? NAN : powl(fabsl(x), y);
}

static real root_n(real x, int n) {
    if (n == 0 || (x < 0 && n % 2 == 0))
        return NAN;
    return copysignl(powl(fabsl(x), 1.0L / n), n % 2 ? x : 1);
}

static real exponent_of(real x) {
    int exponent = 0;
    frexpl(x, &exponent);
    return isfinite(x) ? exponent : 0;
}

static real significand_of(real x) {
    int exponent;
    return frexpl(x, &exponent);
}

// The C library promises three bits of the quotient, and OpenCL seven.
static real quotient_bits(real x, real y) {
    if (!isfinite(x) || isnan(y) || y == 0)
        return 0;
    real a = fmodl(fabsl(x), 128 * fabsl(y));
    int bits = isinf(y) ? 0 : (int)rintl((a - remainderl(a, y)) / fabsl(y)) & 127;
    return !signbit(x) != !signbit(y) ? -bits : bits;
}

static real gamma_sign(real x) {
    return x <= 0 && x == rintl(x) ? 0 : x < 0 && fmodl(floorl(x), 2) != 0 ? -1 : 1;
}

// name, expression, reference, and the limits for half, float and double
#define FUNCTIONS(F) \
    F(acos, "acos(x)", acosl(x), 2, 4, 4) \
    F(acosh, "acosh(x)", acoshl(x), 2, 4, 4) \
    F(acospi, "acospi(x)", acosl(x) / PI, 2, 5, 5) \
    F(asin, "asin(x)", asinl(x), 2, 4, 4) \
    F(asinh, "asinh(x)", asinhl(x), 2, 4, 4) \
    F(asinpi, "asinpi(x)", asinl(x) / PI, 2, 5, 5) \
    F(atan, "atan(x)", atanl(x), 2, 5, 5) \
    F(atan2, "atan2(x, y)", atan2l(x, y), 2, 6, 6) \
    F(atan2pi, "atan2pi(x, y)", atan2l(x, y) / PI, 2, 6, 6) \
    F(atanh, "atanh(x)", atanhl(x), 2, 5, 5) \
    F(atanpi, "atanpi(x)", atanl(x) / PI, 2, 5, 5) \
    F(cbrt, "cbrt(x)", cbrtl(x), 2, 2, 2) \
    F(ceil, "ceil(x)", ceill(x), 0, 0, 0) \
    F(copysign, "copysign(x, y)", copysignl(x, y), 0, 0, 0) \
    F(cos, "cos(x)", cosl(x), 2, 4, 4) \
    F(cosh, "cosh(x)", coshl(x), 2, 4, 4) \
    F(cospi, "cospi(x)", cos_pi(x), 2, 4, 4) \
    F(erf, "erf(x)", erfl(x), 4, 16, 16) \
    F(erfc, "erfc(x)", erfcl(x), 4, 16, 16) \
    F(exp, "exp(x)", expl(x), 2, 3, 3) \
    F(exp10, "exp10(x)", powl(10, x), 2, 3, 3) \
    F(exp2, "exp2(x)", exp2l(x), 2, 3, 3) \
    F(expm1, "expm1(x)", expm1l(x), 2, 3, 3) \
    F(fabs, "fabs(x)", fabsl(x), 0, 0, 0) \
    F(fdim, "fdim(x, y)", fdim(x, y), 0, 0, 0) \
    F(floor, "floor(x)", floorl(x), 0, 0, 0) \
    F(fmod, "fmod(x, y)", fmodl(x, y), 0, 0, 0) \
    F(fract, "fract(x, &t)", isinf(x) || x == 0 ? copysignl(0, x) : x - floorl(x), 1, 1, 1) \
    F(frexp, "frexp(x, &i)", significand_of(x), 0, 0, 0) \
    F(frexp_exponent, "(frexp(x, &i), i)", exponent_of(x), 0, 0, 0) \
    F(hypot, "hypot(x, y)", hypotl(x, y), 2, 4, 4) \
    F(ilogb, "isfinite(x) && x != 0 ? ilogb(x) : 0", isfinite(x) && x != 0 ? ilogbl(x) : 0, 0, 0, 0) \
    F(ldexp, "ldexp(x, n)", ldexpl(x, n), 0, 0, 0) \
    F(lgamma, "lgamma(x)", lgammal(x), INFINITY, INFINITY, INFINITY) \
    F(lgamma_positive, "lgamma(fabs(x))", lgammal(fabsl(x)), INFINITY, INFINITY, INFINITY) \
    F(lgamma_r_sign, "(lgamma_r(x, &i), i)", gamma_sign(x), 0, 0, 0) \
    F(log, "log(x)", logl(x), 2, 3, 3) \
    F(log10, "log10(x)", log10l(x), 2, 3, 3) \
    F(log1p, "log1p(x)", log1pl(x), 2, 2, 2) \
    F(log2, "log2(x)", log2l(x), 2, 3, 3) \
    F(logb, "logb(x)", logbl(x), 0, 0, 0) \
    F(modf, "modf(x, &t)", modfl(x, &y), 0, 0, 0) \
    F(pow, "pow(x, y)", powl(x, y), 4, 16, 16) \
    F(pown, "pown(x, n)", powl(x, n), 4, 16, 16) \
    F(powr, "powr(x, y)", power_r(x, y), 4, 16, 16) \
    F(remainder, "remainder(x, y)", remainderl(x, y), 0, 0, 0) \
    F(remquo_quotient, "(remquo(x, y, &i), i)", quotient_bits(x, y), 0, 0, 0) \
    F(rint, "rint(x)", rintl(x), 0, 0, 0) \
    F(rootn, "rootn(x, n)", root_n(x, n), 4, 16, 16) \
    F(round, "round(x)", roundl(x), 0, 0, 0) \
    F(rsqrt, "rsqrt(x)", 1 / sqrtl(x), 1, 2, 2) \
    F(sin, "sin(x)", sinl(x), 2, 4, 4) \
    F(sincos_cosine, "(sincos(x, &t), t)", cosl(x), 2, 4, 4) \
    F(sincos_sine, "sincos(x, &t)", sinl(x), 2, 4, 4) \
    F(sinh, "sinh(x)", sinhl(x), 2, 4, 4) \
    F(sinpi, "sinpi(x)", sin_pi(x), 2, 4, 4) \
    F(sqrt, "sqrt(x)", sqrtl(x), 1.5, 3, 0.5) \
    F(tan, "tan(x)", tanl(x), 2.5, 5, 5) \
    F(tanh, "tanh(x)", tanhl(x), 2, 5, 5) \
    F(tanpi, "tanpi(x)", sin_pi(x) / cos_pi(x), 2, 6, 6) \
    F(tgamma, "tgamma(x)", tgammal(x), 4, 16, 16) \
    F(trunc, "trunc(x)", truncl(x), 0, 0, 0) \
    F(half_powr, "half_powr(x, y)", power_r(x, y), ABSENT, 8192, ABSENT)

#define REFERENCE(name, expression, value, ...) \
    static real name##_reference(real x, real y, int n) { \
        (void)y, (void)n; \
        return value; \
    }
FUNCTIONS(REFERENCE)

#define ROW(name, expression, value, ...) {#name, expression, name##_reference, {__VA_ARGS__}},
const struct function functions[] = {FUNCTIONS(ROW)};
const size_t function_count = sizeof functions / sizeof *functions;
