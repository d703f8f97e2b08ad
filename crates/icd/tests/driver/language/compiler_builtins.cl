constant int folded[__builtin_ctz(8)] = { __builtin_bswap32(0x01020304), __builtin_ffs(0), __builtin_abs(-3) };
constant char letters[] = "abcdefgh";
typedef struct __attribute__((packed)) { char tag; uint4 wide; } odd;

KERNEL
    CHECK(sizeof folded == 12 && folded[z] == 0x04030201 && folded[z + 1] == 0 && folded[z + 2] == 3);
    CHECK(__builtin_clzl(z + 1) == 63 && __builtin_popcount(z - 1) == 32 && __builtin_parity(z + 7) == 1);
    CHECK(__builtin_ffs(z) == 0 && __builtin_ffs(z + INT_MIN) == 32 && __builtin_ffsl(z + LONG_MIN) == 64);
    CHECK(__builtin_bswap16(z + 0x1234) == 0x3412 && __builtin_bswap64(z + 0x81) == 0x81UL << 56);
    CHECK(__builtin_bitreverse8(z + 3) == 0xc0 && __builtin_labs(z - LONG_MAX) == LONG_MAX);
    CHECK(__builtin_rotateleft32(z + 6, 31) == 3 && __builtin_rotateright8(z + 1, z + 9) == 0x80);
    CHECK(__builtin_sqrtf(z + 4) == 2 && __builtin_exp2(z + 3) == 8 && __builtin_roundevenf(z + 2.5f) == 2);
    CHECK(sizeof __builtin_erf(z) == 8 && sizeof __builtin_erff(z) == 4);
    CHECK(__builtin_isnan(z + NAN) && !__builtin_isinf(z + 1.0) && __builtin_signbit(z - 1.0f));

    int exponent;
    float whole, sine, cosine;
    CHECK(__builtin_frexpf(z + 48, &exponent) == 0.75f && exponent == 6 && __builtin_ilogb(z + 48) == 5);
    CHECK(__builtin_ldexpf(z + 3, 2) == 12 && __builtin_scalbn(z + 3, -1) == 1.5 && __builtin_powif(z + 2, 3) == 8);
    CHECK(__builtin_modff(z + 2.25f, &whole) == 0.25f && whole == 2 && sizeof __builtin_modf(z, &(double){0}) == 8);
    CHECK(__builtin_remquof(z + 7, 2, &exponent) == -1 && exponent == 4);
    CHECK(__builtin_lroundf(z + 2.5f) == 3 && __builtin_lrint(z + 2.5) == 2 && sizeof __builtin_lroundf(z) == 8);
    __builtin_sincosf(z, &sine, &cosine);
    CHECK(sine == 0 && cosine == 1 && __builtin_isless(z + 1.0f, 2.0) && __builtin_isunordered(z + NAN, 1));
    CHECK(__builtin_isinf_sign(z - INFINITY) == -1 && __builtin_isinf_sign(z - 1.0f) == 0);
    CHECK(__builtin_fpclassify(1, 2, 3, 4, 5, z + 1e-310) == 4 && __builtin_fpclassify(1, 2, 3, 4, 5, z + 0.0f) == 5);
    CHECK(__builtin_fpclassify(1, 2, 3, 4, 5, z + NAN) == 1 && __builtin_fpclassify(1, 2, 3, 4, 5, z + 1.0f) == 3);
    CHECK(__builtin_clrsb(z) == 31 && __builtin_clrsb(z - 4) == 29 && __builtin_clrsbl(z + 1) == 62);
    CHECK(__builtin_clzs(z + 1) == 15 && __builtin_clzg((uchar)(z + 1)) == 7 && __builtin_ctzg((ulong)z, -1) == -1);
    int4 lanes = (int4)(z - 7, 2, 3, 4);
    CHECK(__builtin_reduce_add(lanes) == 2 && __builtin_reduce_min(__builtin_elementwise_abs(lanes) - 3) == -1);
    CHECK(__builtin_reduce_max(__builtin_elementwise_min((float2)(z + NAN, 1), (float2)(5, 2))) == 5);

    uint carry;
    ulong long_carry;
    CHECK(__builtin_addc(z + UINT_MAX, 0, 1, &carry) == 0 && carry == 1 && __builtin_addc(z, 2, 1, &carry) == 3 && !carry);
    CHECK(__builtin_subcl(z + 1, 1, 1, &long_carry) == ULONG_MAX && long_carry == 1);

    __auto_type next = lanes.lo + exponent++;
    CHECK(sizeof next == 8 && next.y == 6 && exponent == 5);

    uint word;
    long big;
    char small;
    CHECK(__builtin_usub_overflow(z, 1, &word) && word == UINT_MAX && !__builtin_add_overflow(z - 1, 3u, &word));
    CHECK(__builtin_mul_overflow(z + UINT_MAX, UINT_MAX, &word) && word == 1);
    CHECK(!__builtin_smull_overflow(z - (1L << 31), 1L << 32, &big) && big == LONG_MIN);
    CHECK(__builtin_mul_overflow(z + ULONG_MAX, ULONG_MAX, &big) && big == 1);
    CHECK(!__builtin_sub_overflow(z, 128, &small) && __builtin_add_overflow(z, 128, &small) && small == -128);

    CHECK(__builtin_memcpy(&word, (constant uint *)(letters + z + 1), 4) == &word && word == 0x65646362);
    char bytes[8] = { 0 };
    __builtin_memset(bytes + 1, z + 0x141, z + 5);
    __builtin_memcpy(bytes + 2, letters, z + 2);
    __builtin_memcpy(bytes, letters, z);
    CHECK(bytes[0] == 0 && bytes[1] == 'A' && bytes[3] == 'b' && bytes[5] == 'A' && bytes[6] == 0);
    odd records[2] = { { 1, (uint4)(1, 2, 3, 4) } };
    __builtin_memcpy(&records[z + 1].wide, &records[z].wide, 16);
    CHECK(records[1].tag == 0 && records[1].wide.w == 4);

    __builtin_nontemporal_store(z + 7, &word);
    CHECK(__builtin_nontemporal_load((uint *)__builtin_assume_aligned(&word, 4)) == 7);

    CHECK(sizeof(__SIZE_TYPE__) == __SIZEOF_POINTER__ && (__SIZE_TYPE__)-1 == __SIZE_MAX__);
    CHECK((__INT8_TYPE__)-1 < 0 && (__UINT16_TYPE__)-1 == __UINT16_MAX__ && __LONG_WIDTH__ == 64);
    CHECK(__INT_MAX__ == INT_MAX && __UINT32_MAX__ + 1 == 0 && __DBL_EPSILON__ == DBL_EPSILON);
END
