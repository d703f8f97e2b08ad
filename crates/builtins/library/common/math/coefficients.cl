// Written by tools/coefficients.py. Do not edit.

#define PI BY_PRECISION(0x1.921fb6p+1f, 0x1.921fb54442d18p+1)
#define INV_PI BY_PRECISION(0x1.45f306p-2f, 0x1.45f306dc9c883p-2)
#define LN2 BY_PRECISION(0x1.62e43p-1f, 0x1.62e42fefa39efp-1)
#define LN10 BY_PRECISION(0x1.26bb1cp+1f, 0x1.26bb1bbb55516p+1)
#define LOG2_E BY_PRECISION(0x1.715476p+0f, 0x1.71547652b82fep+0)
#define LOG2_10 BY_PRECISION(0x1.a934fp+1f, 0x1.a934f0979a371p+1)
#define LOG10_E BY_PRECISION(0x1.bcb7b2p-2f, 0x1.bcb7b1526e50ep-2)
#define SQRT_HALF BY_PRECISION(0x1.6a09e6p-1f, 0x1.6a09e667f3bcdp-1)
#define CBRT_2 BY_PRECISION(0x1.428a3p+0f, 0x1.428a2f98d728bp+0)
#define CBRT_HALF BY_PRECISION(0x1.965feap-1f, 0x1.965fea53d6e3dp-1)
#define SQRT_2PI BY_PRECISION(0x1.40d932p+1f, 0x1.40d931ff62706p+1)
#define LOG_SQRT_2PI BY_PRECISION(0x1.d67f1cp-1f, 0x1.d67f1c864beb5p-1)
#define THIRD BY_PRECISION(0x1.555556p-2f, 0x1.5555555555555p-2)
#define PI_REST BY_PRECISION(-0x1.777a5cp-24f, 0x1.1a62633145c07p-53)
#define THIRD_REST BY_PRECISION(-0x1.555556p-27f, 0x1.5555555555555p-56)
#define LN2_HI BY_PRECISION(0x1.62e4p-1f, 0x1.62e42fefa38p-1)
#define LN2_LO BY_PRECISION(0x1.7f7d1cp-20f, 0x1.ef35793c7673p-45)
#define LOG10_2_HI BY_PRECISION(0x1.344p-2f, 0x1.34413509f78p-2)
#define LOG10_2_LO BY_PRECISION(0x1.3509f8p-18f, 0x1.fef311f12b358p-46)

#define TRIG_LIMIT (HAS_FMA ? BY_PRECISION(0x1p16f, 0x1p40) : BY_PRECISION(0x1p11f, 0x1p23))

// x - n pi, for x up to TRIG_LIMIT and n a multiple of 1/2
static gentype minus_n_pi(gentype x, gentype n) {
#if GEN_BITS == 32
#if HAS_FMA
    x = mad(n, -0x1.921fb4p+1f, x);
    x = mad(n, -0x1.4442dp-23f, x);
    x = mad(n, -0x1.84698ap-47f, x);
#else
    x = mad(n, -0x1.921p+1f, x);
    x = mad(n, -0x1.f6ap-12f, x);
    x = mad(n, -0x1.11p-25f, x);
    x = mad(n, -0x1.68c234p-38f, x);
#endif
#else
#if HAS_FMA
    x = mad(n, -0x1.921fb54442d18p+1, x);
    x = mad(n, -0x1.1a62633145c06p-53, x);
    x = mad(n, -0x1.c1cd129024e09p-106, x);
#else
    x = mad(n, -0x1.921fb54p+1, x);
    x = mad(n, -0x1.10b46118p-29, x);
    x = mad(n, -0x1.313198ap-60, x);
    x = mad(n, -0x1.701b839a25205p-91, x);
#endif
#endif
    return x;
}

// The bits of 2/pi, after one word for its whole part.
static constant uint two_over_pi_32[] = {
    0x0u, 0xa2f9836eu, 0x4e441529u, 0xfc2757d1u,
    0xf534ddc0u, 0xdb629599u, 0x3c439041u, 0xfe5163abu,
};

// The bits of 2/pi, after one word for its whole part.
static constant ulong two_over_pi_64[] = {
    0x0u, 0xa2f9836e4e441529u, 0xfc2757d1f534ddc0u, 0xdb6295993c439041u,
    0xfe5163abdebbc561u, 0xb7246e3a424dd2e0u, 0x6492eea09d1921cu, 0xfe1deb1cb129a73eu,
    0xe88235f52ebb4484u, 0xe99c7026b45f7e41u, 0x3991d639835339f4u, 0x9c845f8bbdf9283bu,
    0x1ff897ffde05980fu, 0xef2f118b5a0a6d1fu, 0x6d367ecf27cb09b7u, 0x4f463f669e5fea2du,
    0x7527bac7ebe5f17bu, 0x3d0739f78a5292eau, 0x6bfb5fb11f8d5d08u, 0x56033046fc7b6babu,
};

// exp(x) = 1 + x P(x)
static gentype exp_poly(gentype x) {
#if GEN_BITS == 32
    // Relative error: 2^-23.3
    gentype p = GEN(0x1.0fa726p-7f);
    p = mad(p, x, GEN(0x1.573e3ep-5f));
    p = mad(p, x, GEN(0x1.555a7ap-3f));
    p = mad(p, x, GEN(0x1.fffdbcp-2f));
    return mad(p, x, GEN(0x1.fffff6p-1f));
#else
    // Relative error: 2^-57.6
    gentype p = GEN(0x1.ae04aec5e366ap-26);
    p = mad(p, x, GEN(0x1.28b19acf44065p-22));
    p = mad(p, x, GEN(0x1.71ded1bac77bep-19));
    p = mad(p, x, GEN(0x1.a0199529bdd31p-16));
    p = mad(p, x, GEN(0x1.a01a014fae99dp-13));
    p = mad(p, x, GEN(0x1.6c16c1862e5dap-10));
    p = mad(p, x, GEN(0x1.1111111120cfap-7));
    p = mad(p, x, GEN(0x1.555555554fda1p-5));
    p = mad(p, x, GEN(0x1.5555555555516p-3));
    p = mad(p, x, GEN(0x1.000000000000cp-1));
    return mad(p, x, GEN(0x1p+0));
#endif
}

// exp2(x) = 1 + x P(x)
static gentype exp2_poly(gentype x) {
#if GEN_BITS == 32
    // Relative error: 2^-23.3
    gentype p = GEN(0x1.5b726cp-10f);
    p = mad(p, x, GEN(0x1.3cee54p-7f));
    p = mad(p, x, GEN(0x1.c6b83p-5f));
    p = mad(p, x, GEN(0x1.ebf9b2p-3f));
    return mad(p, x, GEN(0x1.62e428p-1f));
#else
    // Relative error: 2^-57.3
    gentype p = GEN(0x1.e94ae6a83a8a8p-32);
    p = mad(p, x, GEN(0x1.e61dc23505c3bp-28));
    p = mad(p, x, GEN(0x1.b5253e1567fadp-24));
    p = mad(p, x, GEN(0x1.62bfc64aeacbap-20));
    p = mad(p, x, GEN(0x1.ffcbfc598531bp-17));
    p = mad(p, x, GEN(0x1.4309130f54549p-13));
    p = mad(p, x, GEN(0x1.5d87fe78a116p-10));
    p = mad(p, x, GEN(0x1.3b2ab6fb9fef1p-7));
    p = mad(p, x, GEN(0x1.c6b08d704a122p-5));
    p = mad(p, x, GEN(0x1.ebfbdff82c5a5p-3));
    return mad(p, x, GEN(0x1.62e42fefa39efp-1));
#endif
}

// expm1(x) = x + x^2 P(x)
static gentype expm1_poly(gentype x) {
#if GEN_BITS == 32
    // Relative error: 2^-26.1
    gentype p = GEN(0x1.6b75e6p-10f);
    p = mad(p, x, GEN(0x1.122966p-7f));
    p = mad(p, x, GEN(0x1.555716p-5f));
    p = mad(p, x, GEN(0x1.5554aep-3f));
    return mad(p, x, GEN(0x1.fffffep-2f));
#else
    // Relative error: 2^-55.5
    gentype p = GEN(0x1.ae7ee772924b1p-26);
    p = mad(p, x, GEN(0x1.28a39f3d54965p-22));
    p = mad(p, x, GEN(0x1.71de7d3c17a7p-19));
    p = mad(p, x, GEN(0x1.a019a5b230f55p-16));
    p = mad(p, x, GEN(0x1.a01a01795bf2bp-13));
    p = mad(p, x, GEN(0x1.6c16c17f6f88ap-10));
    p = mad(p, x, GEN(0x1.111111111846bp-7));
    p = mad(p, x, GEN(0x1.5555555552068p-5));
    p = mad(p, x, GEN(0x1.555555555553cp-3));
    return mad(p, x, GEN(0x1.0000000000005p-1));
#endif
}

// sinh(x) = x + x^3 P(x^2)
static gentype sinh_poly(gentype x) {
#if GEN_BITS == 32
    // Relative error: 2^-26.1
    gentype p = GEN(0x1.122968p-7f);
    return mad(p, x, GEN(0x1.5554aep-3f));
#else
    // Relative error: 2^-61.7
    gentype p = GEN(0x1.af60591a5b4cap-26);
    p = mad(p, x, GEN(0x1.71ddf781a2a17p-19));
    p = mad(p, x, GEN(0x1.a01a01b02d668p-13));
    p = mad(p, x, GEN(0x1.111111110f618p-7));
    return mad(p, x, GEN(0x1.5555555555559p-3));
#endif
}

// cosh(x) = 1 + x^2 P(x^2)
static gentype cosh_poly(gentype x) {
#if GEN_BITS == 32
    // Relative error: 2^-33.2
    gentype p = GEN(0x1.6d51bep-10f);
    p = mad(p, x, GEN(0x1.5554e4p-5f));
    return mad(p, x, GEN(0x1p-1f));
#else
    // Relative error: 2^-58.0
    gentype p = GEN(0x1.28b1c2e2629ffp-22);
    p = mad(p, x, GEN(0x1.a01994ffcbee6p-16));
    p = mad(p, x, GEN(0x1.6c16c1863c48cp-10));
    p = mad(p, x, GEN(0x1.555555554fd73p-5));
    return mad(p, x, GEN(0x1.000000000000cp-1));
#endif
}

// log1p(x) = x + x^2 P(x)
static gentype log1p_poly(gentype x) {
    // Relative error: 2^-25.0
    gentype p = GEN(0x1.65fa8ap-4f);
    p = mad(p, x, GEN(-0x1.251636p-3f));
    p = mad(p, x, GEN(0x1.3182dep-3f));
    p = mad(p, x, GEN(-0x1.535a14p-3f));
    p = mad(p, x, GEN(0x1.98d2b2p-3f));
    p = mad(p, x, GEN(-0x1.0004bp-2f));
    p = mad(p, x, GEN(0x1.5556f4p-2f));
    return mad(p, x, GEN(-0x1.fffffap-2f));
}

// atanh(x) = x + x^3 P(x^2)
static gentype atanh_poly(gentype x) {
    // Relative error: 2^-35.0
    gentype p = GEN(0x1.ec1726p-4f);
    p = mad(p, x, GEN(0x1.23f1b6p-3f));
    p = mad(p, x, GEN(0x1.999bd4p-3f));
    return mad(p, x, GEN(0x1.555554p-2f));
}

// cbrt(1 + x) = 1 + x P(x)
static gentype cbrt_poly(gentype x) {
#if GEN_BITS == 32
    // Relative error: 2^-16.5
    gentype p = GEN(-0x1.382996p-5f);
    p = mad(p, x, GEN(0x1.0cf96ep-4f));
    p = mad(p, x, GEN(-0x1.c883e4p-4f));
    return mad(p, x, GEN(0x1.5539c2p-2f));
#else
    // Relative error: 2^-30.7
    gentype p = GEN(0x1.5f5d71cad364fp-7);
    p = mad(p, x, GEN(-0x1.2c19a9427db83p-6));
    p = mad(p, x, GEN(0x1.45f4101a27b7ap-6));
    p = mad(p, x, GEN(-0x1.7dcf96c114bfep-6));
    p = mad(p, x, GEN(0x1.ed4bd7e49462fp-6));
    p = mad(p, x, GEN(-0x1.51281f71dd615p-5));
    p = mad(p, x, GEN(0x1.f9b1d342fe378p-5));
    p = mad(p, x, GEN(-0x1.c71c65eb63a86p-4));
    return mad(p, x, GEN(0x1.5555547135945p-2));
#endif
}

// up to pi/2, sin(x) = x + x^3 P(x^2)
static gentype sin_wide_poly(gentype x) {
#if GEN_BITS == 32
    // Relative error: 2^-27.2
    gentype p = GEN(0x1.5db2ep-19f);
    p = mad(p, x, GEN(-0x1.9f6fbap-13f));
    p = mad(p, x, GEN(0x1.110ed6p-7f));
    return mad(p, x, GEN(-0x1.55554cp-3f));
#else
    // Relative error: 2^-61.5
    gentype p = GEN(0x1.8823e74acb61ap-49);
    p = mad(p, x, GEN(-0x1.ae4300a6e815ep-41));
    p = mad(p, x, GEN(0x1.6123cb3247fcap-33));
    p = mad(p, x, GEN(-0x1.ae6454cdde0c8p-26));
    p = mad(p, x, GEN(0x1.71de3a52943a6p-19));
    p = mad(p, x, GEN(-0x1.a01a01a014bfdp-13));
    p = mad(p, x, GEN(0x1.11111111110c7p-7));
    return mad(p, x, GEN(-0x1.5555555555555p-3));
#endif
}

// up to pi/4, sin(x) = x + x^3 P(x^2)
static gentype sin_poly(gentype x) {
#if GEN_BITS == 32
    // Relative error: 2^-27.8
    gentype p = GEN(-0x1.99213p-13f);
    p = mad(p, x, GEN(0x1.1106dp-7f));
    return mad(p, x, GEN(-0x1.555544p-3f));
#else
    // Relative error: 2^-57.8
    gentype p = GEN(0x1.5d80cc7a37163p-33);
    p = mad(p, x, GEN(-0x1.ae5e27b3736dp-26));
    p = mad(p, x, GEN(0x1.71de352824787p-19));
    p = mad(p, x, GEN(-0x1.a01a019bb60f4p-13));
    p = mad(p, x, GEN(0x1.111111110f59ep-7));
    return mad(p, x, GEN(-0x1.5555555555547p-3));
#endif
}

// up to pi/4, cos(x) = 1 + x^2 P(x^2)
static gentype cos_poly(gentype x) {
#if GEN_BITS == 32
    // Relative error: 2^-32.8
    gentype p = GEN(0x1.99e13ap-16f);
    p = mad(p, x, GEN(-0x1.6c0c1ap-10f));
    p = mad(p, x, GEN(0x1.55554ap-5f));
    return mad(p, x, GEN(-0x1p-1f));
#else
    // Relative error: 2^-63.6
    gentype p = GEN(-0x1.8f9019a43cedep-37);
    p = mad(p, x, GEN(0x1.1ee9afb0b50b8p-29));
    p = mad(p, x, GEN(-0x1.27e4f7aefae7dp-22));
    p = mad(p, x, GEN(0x1.a01a019c2fa4dp-16));
    p = mad(p, x, GEN(-0x1.6c16c16c14c1p-10));
    p = mad(p, x, GEN(0x1.5555555555549p-5));
    return mad(p, x, GEN(-0x1p-1));
#endif
}

// up to 1/2, asin(x) = x + x^3 P(x^2)
static gentype asin_poly(gentype x) {
#if GEN_BITS == 32
    // Relative error: 2^-27.5
    gentype p = GEN(0x1.5b635ep-5f);
    p = mad(p, x, GEN(0x1.89fdp-6f));
    p = mad(p, x, GEN(0x1.74b29ap-5f));
    p = mad(p, x, GEN(0x1.32fffap-4f));
    return mad(p, x, GEN(0x1.5555cep-3f));
#else
    // Relative error: 2^-55.7
    gentype p = GEN(0x1.092f70b04cd5ep-5);
    p = mad(p, x, GEN(-0x1.14a4c3989a8c1p-6));
    p = mad(p, x, GEN(0x1.46c06b9fe7c32p-6));
    p = mad(p, x, GEN(0x1.a207aed2d9f4bp-8));
    p = mad(p, x, GEN(0x1.8fdf94fca61d8p-7));
    p = mad(p, x, GEN(0x1.c6d3357d5677p-7));
    p = mad(p, x, GEN(0x1.1c6dfdc210cbcp-6));
    p = mad(p, x, GEN(0x1.6e89d141c74c4p-6));
    p = mad(p, x, GEN(0x1.f1c72da4d2712p-6));
    p = mad(p, x, GEN(0x1.6db6db3e33175p-5));
    p = mad(p, x, GEN(0x1.3333333374e6dp-4));
    return mad(p, x, GEN(0x1.555555555535bp-3));
#endif
}

// up to 1, atan(x) = x + x^3 P(x^2)
static gentype atan_poly(gentype x) {
#if GEN_BITS == 32
    // Relative error: 2^-25.8
    gentype p = GEN(0x1.7773e4p-9f);
    p = mad(p, x, GEN(-0x1.08bb84p-6f));
    p = mad(p, x, GEN(0x1.5f668p-5f));
    p = mad(p, x, GEN(-0x1.3454d8p-4f));
    p = mad(p, x, GEN(0x1.b4738p-4f));
    p = mad(p, x, GEN(-0x1.22fe72p-3f));
    p = mad(p, x, GEN(0x1.9977ap-3f));
    return mad(p, x, GEN(-0x1.5554d6p-2f));
#else
    // Relative error: 2^-54.8
    gentype p = GEN(-0x1.44f599562ae37p-16);
    p = mad(p, x, GEN(0x1.c26ec4c35d9c4p-13));
    p = mad(p, x, GEN(-0x1.27f302abaf7efp-10));
    p = mad(p, x, GEN(0x1.ed72061331c4fp-9));
    p = mad(p, x, GEN(-0x1.27a860c5aade7p-7));
    p = mad(p, x, GEN(0x1.12c69928e0ef3p-6));
    p = mad(p, x, GEN(-0x1.a3e8ae8c51491p-6));
    p = mad(p, x, GEN(0x1.15e904be337dfp-5));
    p = mad(p, x, GEN(-0x1.4e9df73d0d417p-5));
    p = mad(p, x, GEN(0x1.7e9c9d3f010c4p-5));
    p = mad(p, x, GEN(-0x1.ad1b6f507f145p-5));
    p = mad(p, x, GEN(0x1.e1725567a7e1p-5));
    p = mad(p, x, GEN(-0x1.110815800e1e8p-4));
    p = mad(p, x, GEN(0x1.3b12a0d99398p-4));
    p = mad(p, x, GEN(-0x1.745d0083773cfp-4));
    p = mad(p, x, GEN(0x1.c71c7083d9f65p-4));
    p = mad(p, x, GEN(-0x1.2492491f26ec5p-3));
    p = mad(p, x, GEN(0x1.9999999981c44p-3));
    return mad(p, x, GEN(-0x1.555555555542dp-2));
#endif
}

// up to 1, erf(x) = x + x P(x^2)
static gentype erf_poly(gentype x) {
#if GEN_BITS == 32
    // Relative error: 2^-24.6
    gentype p = GEN(-0x1.273ce8p-11f);
    p = mad(p, x, GEN(0x1.4245bp-8f));
    p = mad(p, x, GEN(-0x1.b5a302p-6f));
    p = mad(p, x, GEN(0x1.ce0936p-4f));
    p = mad(p, x, GEN(-0x1.812674p-2f));
    return mad(p, x, GEN(0x1.06eba2p-3f));
#else
    // Relative error: 2^-56.0
    gentype p = GEN(-0x1.ab1368ac3b9b2p-31);
    p = mad(p, x, GEN(0x1.d6e3118a97e69p-27));
    p = mad(p, x, GEN(-0x1.5bfe587d78e63p-23));
    p = mad(p, x, GEN(0x1.b97e3f4d320b6p-20));
    p = mad(p, x, GEN(-0x1.f4ca1fcf9e137p-17));
    p = mad(p, x, GEN(0x1.f9a2b74d40cbep-14));
    p = mad(p, x, GEN(-0x1.c02db0144c833p-11));
    p = mad(p, x, GEN(0x1.565bccf7e097ap-8));
    p = mad(p, x, GEN(-0x1.b82ce311edfd3p-6));
    p = mad(p, x, GEN(0x1.ce2f21a0408cfp-4));
    p = mad(p, x, GEN(-0x1.812746b0379b2p-2));
    return mad(p, x, GEN(0x1.06eba8214db68p-3));
#endif
}

// erf(1 + x) = 1 - exp2(P(x))
static gentype erf_tail_poly(gentype x) {
#if GEN_BITS == 32
    // Relative error: 2^-25.8
    gentype p = GEN(-0x1.b8950ap-10f);
    p = mad(p, x, GEN(0x1.acc102p-7f));
    p = mad(p, x, GEN(-0x1.e560b6p-5f));
    p = mad(p, x, GEN(-0x1.376c3ap+0f));
    p = mad(p, x, GEN(-0x1.e752d8p+1f));
    return mad(p, x, GEN(-0x1.558eaep+1f));
#else
    // Relative error: 2^-54.8
    gentype p = GEN(0x1.c5d6ec54cca59p-36);
    p = mad(p, x, GEN(-0x1.2719a309d0647p-31));
    p = mad(p, x, GEN(0x1.455e78917001fp-28));
    p = mad(p, x, GEN(-0x1.61896217f1bcbp-26));
    p = mad(p, x, GEN(0x1.ccc908e381a2ap-27));
    p = mad(p, x, GEN(0x1.c737d5c4ab41fp-22));
    p = mad(p, x, GEN(-0x1.b3c22e6c401ecp-19));
    p = mad(p, x, GEN(0x1.d9c07526b5303p-17));
    p = mad(p, x, GEN(-0x1.4a26939e0cbf4p-15));
    p = mad(p, x, GEN(0x1.3ebd9c4e1f58fp-15));
    p = mad(p, x, GEN(0x1.66fc0700eac89p-12));
    p = mad(p, x, GEN(-0x1.7603ae85b29a5p-9));
    p = mad(p, x, GEN(0x1.da57626b28a97p-7));
    p = mad(p, x, GEN(-0x1.eb31367ca30e2p-5));
    p = mad(p, x, GEN(-0x1.37627e9b60c3dp+0));
    p = mad(p, x, GEN(-0x1.e75328fe78bcap+1));
    return mad(p, x, GEN(-0x1.558eada6637f3p+1));
#endif
}

// from 1/2, erfc(x) = exp(-x^2) P((x - 3) / (x + 3)) / (1 + 2x)
static gentype erfc_poly(gentype x) {
#if GEN_BITS == 32
    // Relative error: 2^-24.1
    gentype p = GEN(0x1.275b74p-9f);
    p = mad(p, x, GEN(0x1.0d706ap-9f));
    p = mad(p, x, GEN(-0x1.89c59ap-6f));
    p = mad(p, x, GEN(0x1.1835a4p-4f));
    p = mad(p, x, GEN(-0x1.e8502cp-4f));
    p = mad(p, x, GEN(0x1.097edap-3f));
    p = mad(p, x, GEN(-0x1.85aa06p-5f));
    p = mad(p, x, GEN(-0x1.15c068p-3f));
    return mad(p, x, GEN(0x1.40c524p+0f));
#else
    // Relative error: 2^-54.6
    gentype p = GEN(0x1.10c95a7c8cb4fp-27);
    p = mad(p, x, GEN(0x1.364112a6303a5p-24));
    p = mad(p, x, GEN(-0x1.63391b0cf71bcp-24));
    p = mad(p, x, GEN(-0x1.3ae935218e85ap-21));
    p = mad(p, x, GEN(0x1.43e8ffa0d50abp-22));
    p = mad(p, x, GEN(0x1.cfbe6cc59e1f3p-19));
    p = mad(p, x, GEN(-0x1.781e42b6c4acdp-21));
    p = mad(p, x, GEN(-0x1.51214e3935b8cp-16));
    p = mad(p, x, GEN(0x1.4b6cddbc595f1p-18));
    p = mad(p, x, GEN(0x1.06597d8af31d8p-13));
    p = mad(p, x, GEN(-0x1.b90fe38ebb85ap-14));
    p = mad(p, x, GEN(-0x1.98db4a9f16137p-11));
    p = mad(p, x, GEN(0x1.ef1bd7a427089p-10));
    p = mad(p, x, GEN(0x1.4b884e219c127p-9));
    p = mad(p, x, GEN(-0x1.8574c404a3e31p-6));
    p = mad(p, x, GEN(0x1.17ca2877fdd48p-4));
    p = mad(p, x, GEN(-0x1.e88b803a5bca6p-4));
    p = mad(p, x, GEN(0x1.098366a5b4486p-3));
    p = mad(p, x, GEN(-0x1.85a15c58a9c68p-5));
    p = mad(p, x, GEN(-0x1.15c084bb9e8efp-3));
    return mad(p, x, GEN(0x1.40c522d7e4987p+0));
#endif
}

// 1 / tgamma(1 + x) = 1 + x P(x)
static gentype gamma_poly(gentype x) {
#if GEN_BITS == 32
    // Relative error: 2^-27.9
    gentype p = GEN(-0x1.11c7b2p-10f);
    p = mad(p, x, GEN(0x1.d15f74p-8f));
    p = mad(p, x, GEN(-0x1.3c85eap-7f));
    p = mad(p, x, GEN(-0x1.59850ap-5f));
    p = mad(p, x, GEN(0x1.551494p-3f));
    p = mad(p, x, GEN(-0x1.581834p-5f));
    p = mad(p, x, GEN(-0x1.4fcf46p-1f));
    return mad(p, x, GEN(0x1.2788dp-1f));
#else
    // Relative error: 2^-57.8
    gentype p = GEN(0x1.3382fb3a215c6p-28);
    p = mad(p, x, GEN(-0x1.aeae4a7a0478ep-23));
    p = mad(p, x, GEN(0x1.306348dc6ee44p-20));
    p = mad(p, x, GEN(-0x1.503bfb52cc243p-20));
    p = mad(p, x, GEN(-0x1.51cfa6434574cp-16));
    p = mad(p, x, GEN(0x1.0c8ab53b828ddp-13));
    p = mad(p, x, GEN(-0x1.c364f8d92f706p-13));
    p = mad(p, x, GEN(-0x1.317113af9071cp-10));
    p = mad(p, x, GEN(0x1.d919c52416dbep-8));
    p = mad(p, x, GEN(-0x1.3b4af282c0f69p-7));
    p = mad(p, x, GEN(-0x1.59af103c2ea4fp-5));
    p = mad(p, x, GEN(0x1.5512320b4324ap-3));
    p = mad(p, x, GEN(-0x1.5815e8fa271bep-5));
    p = mad(p, x, GEN(-0x1.4fcf4026afa25p-1));
    return mad(p, x, GEN(0x1.2788cfc6fb619p-1));
#endif
}

// from 11.5, tgamma(x) = sqrt(2 pi) x^(x - 1/2) exp(-x) (1 + P(1/x) / x)
static gentype stirling_poly(gentype x) {
#if GEN_BITS == 32
    // Relative error: 2^-34.2
    gentype p = GEN(-0x1.62789p-9f);
    p = mad(p, x, GEN(0x1.c73bc2p-9f));
    return mad(p, x, GEN(0x1.555552p-4f));
#else
    // Relative error: 2^-59.1
    gentype p = GEN(0x1.084922b2b7c82p-12);
    p = mad(p, x, GEN(-0x1.4f268028e2dcfp-11));
    p = mad(p, x, GEN(0x1.352785999e139p-14));
    p = mad(p, x, GEN(0x1.9af5928f453bfp-11));
    p = mad(p, x, GEN(-0x1.e139d722707cdp-13));
    p = mad(p, x, GEN(-0x1.5f7269b6148b3p-9));
    p = mad(p, x, GEN(0x1.c71c71c8aac02p-9));
    return mad(p, x, GEN(0x1.55555555554cep-4));
#endif
}

// 2 atanh(x) = 2x + x^3 P(x^2)
static gentype log_ratio_poly(gentype x) {
    // Relative error: 2^-59.5
    gentype p = GEN(0x1.2f02362cc6775p-3);
    p = mad(p, x, GEN(0x1.39a20e5b0c6cap-3));
    p = mad(p, x, GEN(0x1.74663b88c22bbp-3));
    p = mad(p, x, GEN(0x1.c71c521a956b1p-3));
    p = mad(p, x, GEN(0x1.24924941dac01p-2));
    p = mad(p, x, GEN(0x1.999999997ff6ap-2));
    return mad(p, x, GEN(0x1.5555555555592p-1));
}

// atanh(x) = x + x^3 / 3 + x^5 P(x^2)
static gentype atanh_tail_poly(gentype x) {
    // Relative error: 2^-66.3
    gentype p = GEN(0x1.0e407a848b5c9p-4);
    p = mad(p, x, GEN(0x1.0f8026fd8dac7p-4));
    p = mad(p, x, GEN(0x1.3b1ee95fbdf9bp-4));
    p = mad(p, x, GEN(0x1.745ce9f254108p-4));
    p = mad(p, x, GEN(0x1.c71c722d3a683p-4));
    p = mad(p, x, GEN(0x1.2492492457f52p-3));
    return mad(p, x, GEN(0x1.9999999999b2fp-3));
}
