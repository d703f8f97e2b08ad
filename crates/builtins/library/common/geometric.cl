// The geometric functions but `dot`. Those over half go through float, which cannot overflow for them.

gentype cross(genreal a, gentype b) {
    gentype c = GEN(0);
    c.xyz = mad(a.yzx, b.zxy, -(a.zxy * b.yzx));
    return c;
}

// Whether a sum of squares overflowed, or is so small that its terms may have lost bits.
static bool needs_rescaling(sgentype squares) {
    const sgentype least = GEN_MIN * GEN(1ul << GEN_MANT_DIG);
    return !FAST_MATH && (squares < least | squares > GEN_MAX);
}

// A power of two that brings such a vector's squares into range.
static sgentype rescaling_factor(sgentype squares) {
#if GEN_BITS == 32
    return squares < 1 ? 0x1p100f : 0x1p-66f;
#else
    return squares < 1 ? 0x1p600 : 0x1p-514;
#endif
}

sgentype length(genreal p) {
#if GEN_LANES == 1
    return fabs(p);
#else
    sgentype squares = dot(p, p), unit = 1;
    if (needs_rescaling(squares)) {
        p *= rescaling_factor(squares);
        unit /= rescaling_factor(squares);
        squares = dot(p, p);
    }
    return sqrt(squares) * unit;
#endif
}

sgentype distance(genreal a, gentype b) {
    return length(a - b);
}

gentype normalize(genreal p) {
    sgentype squares = dot(p, p);
    if (needs_rescaling(squares)) {
        p *= rescaling_factor(squares);
        // Only infinite components are infinite still. They share the direction equally.
        gentype signs = copysign(isinf(p) ? (gentype)1 : (gentype)0, p);
        p = isinf(dot(p, p)) ? signs : p;
        squares = dot(p, p);
    }
    return p * (squares == 0 ? 1 : rsqrt(squares));
}

sgentype fast_length(genreal p) {
    return half_sqrt(dot(p, p));
}

sgentype fast_distance(genreal a, gentype b) {
    return fast_length(a - b);
}

gentype fast_normalize(genreal p) {
    sgentype squares = dot(p, p);
    return p * (squares == 0 ? 1 : half_rsqrt(squares));
}
