// Sine, cosine and tangent. Arguments up to TRIG_LIMIT are reduced in line, the rest by `sin_huge`.

// Adding this rounds to a multiple of 1/2, and leaves the count of halves in the low bits.
#define HALF_ROUNDER (ROUNDER * GEN(0.5))

// sin(r + quarters pi/2), for |r| <= pi/4.
static gentype sin_in_quadrant(gentype r, ugentype quarters) {
    gentype z = r * r;
    gentype sine = mad(r * z, sin_poly(z), r);
    gentype cosine = mad(z, cos_poly(z), GEN(1));
    return flip_sign(quarters & 1 ? cosine : sine, quarters << (GEN_BITS - 2));
}

// The word of the bits of 2/pi that starts at bit `position` of the table.
static ugentype two_over_pi_at(uint position) {
    uint index = position / GEN_BITS, shift = position % GEN_BITS;
#if GEN_BITS == 32
    ugentype first = two_over_pi_32[index], second = two_over_pi_32[index + 1];
#else
    ugentype first = two_over_pi_64[index], second = two_over_pi_64[index + 1];
#endif
    return first << shift | second >> 1 >> (GEN_BITS - 1 - shift);
}

// sin(a + quarters pi/2), for a > TRIG_LIMIT, by Payne and Hanek's reduction: the significand times
// those bits of 2/pi that neither add whole turns nor vanish.
__attribute__((noinline)) static gentype sin_huge(gentype a, uint quarters) {
    ugentype bits = as_ugentype(a);
    ugentype significand = (bits & FRACTION_MASK) | (FRACTION_MASK + 1);
    uint position = (uint)(bits >> FRACTION_BITS) - (BIAS + FRACTION_BITS + 2 - GEN_BITS);
    ugentype middle_word = two_over_pi_at(position + GEN_BITS);
    ugentype carried = mul_hi(significand, two_over_pi_at(position + 2 * GEN_BITS));
    ugentype lo = significand * middle_word + carried;
    ugentype hi = significand * two_over_pi_at(position) + mul_hi(significand, middle_word) + (lo < carried);

    // The top two bits count quarter turns. Past half of one, measure back from the next.
    ugentype back = -(hi >> (GEN_BITS - 3) & 1);
    ugentype quadrant = (hi >> (GEN_BITS - 2)) - back + quarters;
    ugentype upper = (hi << 2 | lo >> (GEN_BITS - 2)) ^ back;
    ugentype lower = (lo << 2) ^ back;

    gentype unit = BY_PRECISION(0x1p-32f, 0x1p-64);
    gentype head = (gentype)upper;
    gentype rest = mad((gentype)(igentype)(lower >> 1), unit + unit, (gentype)(igentype)(upper - (ugentype)head));
    gentype r = mad(head, PI, mad(head, PI_REST, rest * PI)) * (unit * GEN(0.5));
    // A product with the argument turns infinity into NaN.
    return sin_in_quadrant(flip_sign(r, back), quadrant) + a * GEN(0);
}

static bool needs_long_reduction(gentype a) {
    return !IS_RELAXED && a > TRIG_LIMIT;
}

// sin(r + n pi), for |r| <= pi/2, where n is in the low bits of `rounded`. One polynomial over half
// a period is cheaper than two over a quarter.
static gentype sin_in_half(gentype r, gentype rounded) {
    r = as_gentype(as_ugentype(r) ^ as_ugentype(rounded) << (GEN_BITS - 1));
    gentype z = r * r;
    return r * mad(z, sin_wide_poly(z), GEN(1));
}

static gentype sin_moderate(gentype x) {
    gentype rounded = mad(x, INV_PI, ROUNDER);
    return sin_in_half(minus_n_pi(x, rounded - ROUNDER), rounded);
}

static gentype cos_moderate(gentype x) {
    gentype rounded = mad(x, INV_PI, GEN(0.5)) + ROUNDER;
    return sin_in_half(minus_n_pi(x, (rounded - ROUNDER) - GEN(0.5)), rounded);
}

gentype sin(genreal x) {
    gentype result = clamp_magnitude(sin_moderate(x), GEN(1));
    if (needs_long_reduction(fabs(x)))
        result = flip_sign(sin_huge(fabs(x), 0), as_ugentype(x));
    return result;
}

gentype cos(genreal x) {
    gentype result = clamp_magnitude(cos_moderate(fabs(x)), GEN(1));
    if (needs_long_reduction(fabs(x)))
        result = sin_huge(fabs(x), 1);
    return result;
}

gentype sincos(genreal x, private gentype *cosine) {
    gentype a = fabs(x);
    gentype rounded = mad(a, INV_PI, HALF_ROUNDER);
    gentype r = minus_n_pi(a, rounded - HALF_ROUNDER);
    gentype sine = sin_in_quadrant(r, as_ugentype(rounded));
    *cosine = sin_in_quadrant(r, as_ugentype(rounded) + 1);
    if (needs_long_reduction(a)) {
        sine = sin_huge(a, 0);
        *cosine = sin_huge(a, 1);
    }
    return flip_sign(sine, as_ugentype(x));
}

gentype tan(genreal x) {
    gentype cosine;
    gentype sine = sincos(x, &cosine);
    return sine / cosine;
}

// sin(pi |x| + quarters pi/2). The reduction is exact at any size, and a zero result is positive.
static gentype sinpi_of_magnitude(gentype x, ugentype quarters) {
    gentype a = fabs(x);
    gentype turn = mad(rint(a * GEN(0.5)), GEN(-2), a);
    gentype rounded = turn + HALF_ROUNDER;
    gentype r = turn - (rounded - HALF_ROUNDER);
    return sin_in_quadrant(r * PI, as_ugentype(rounded) + quarters) + GEN(0);
}

gentype sinpi(genreal x) {
    return flip_sign(sinpi_of_magnitude(x, 0), as_ugentype(x));
}

gentype cospi(genreal x) {
    return sinpi_of_magnitude(x, 1);
}

gentype tanpi(genreal x) {
    return sinpi(x) / cospi(x);
}
