// cl_amd_media_ops and cl_amd_media_ops2.

uint amd_pack(float4 x) { return as_uint(convert_uchar4(convert_uint4(x))); }

float amd_unpack0(uint x) { return x & 0xff; }
float amd_unpack1(uint x) { return x >> 8 & 0xff; }
float amd_unpack2(uint x) { return x >> 16 & 0xff; }
float amd_unpack3(uint x) { return x >> 24; }

// The left shift is in two steps, so that a count of 0 shifts `high` out altogether.
uint amd_bitalign(uint high, uint low, uint count) { return high << 1 << (~count & 31) | low >> (count & 31); }
uint amd_bytealign(uint high, uint low, uint count) { return amd_bitalign(high, low, count * 8); }

// Each byte's mean, rounded up where that byte of `round_up` is odd.
uint amd_lerp(uint a, uint b, uint round_up) {
    return (a & b) + ((a ^ b) >> 1 & 0x7f7f7f7f) + ((a ^ b) & round_up & 0x01010101);
}

static uint sum_of_bytes(uchar4 bytes) { return bytes.x + bytes.y + bytes.z + bytes.w; }

uint amd_sad(uint a, uint b, uint sum) { return sum + sum_of_bytes(abs_diff(as_uchar4(a), as_uchar4(b))); }
uint amd_sadhi(uint a, uint b, uint sum) { return sum + (amd_sad(a, b, 0u) << 16); }
uint amd_sadd(uint a, uint b, uint sum) { return sum + abs_diff(a, b); }

uint amd_sad4(uint4 a, uint4 b, uint sum) {
    uint4 sums = amd_sad(a, b, (uint4)0);
    return sum + sums.x + sums.y + sums.z + sums.w;
}

uint amd_sadw(uint a, uint b, uint sum) {
    ushort2 differences = abs_diff(as_ushort2(a), as_ushort2(b));
    return sum + differences.x + differences.y;
}

// Bytes that are zero in `reference` do not count.
uint amd_msad(uint a, uint reference, uint sum) {
    uchar4 counted = as_uchar4(as_uchar4(reference) != (uchar4)0);
    return sum + sum_of_bytes(abs_diff(as_uchar4(a), as_uchar4(reference)) & counted);
}

// The four bytes that start at each of the first four.
static uint4 byte_windows(ulong bytes) { return convert_uint4((ulong4)bytes >> (ulong4)(0, 8, 16, 24)); }

ulong amd_qsad(ulong a, uint reference, ulong sums) {
    return as_ulong(convert_ushort4(amd_sad(byte_windows(a), (uint4)reference, convert_uint4(as_ushort4(sums)))));
}

ulong amd_mqsad(ulong a, uint reference, ulong sums) {
    return as_ulong(convert_ushort4(amd_msad(byte_windows(a), (uint4)reference, convert_uint4(as_ushort4(sums)))));
}

uint amd_bfm(uint width, uint offset) { return ((1u << (width & 31)) - 1) << (offset & 31); }

// A field that would pass the top of the word ends there.
gentype amd_bfe(genint x, uint offset, uint width) {
    uint above = 32 - (width & 31);
    gentype field = (gentype)((uint)(x >> (offset & 31)) << above) >> above;
    return (width & 31) == 0 ? 0 : field;
}

gentype amd_min3(genint a, gentype b, gentype c) { return min(min(a, b), c); }
gentype amd_max3(genint a, gentype b, gentype c) { return max(max(a, b), c); }
gentype amd_median3(genint a, gentype b, gentype c) { return max(min(a, b), min(max(a, b), c)); }

float amd_min3(float a, float b, float c) { return fmin(fmin(a, b), c); }
float amd_max3(float a, float b, float c) { return fmax(fmax(a, b), c); }
float amd_median3(float a, float b, float c) { return fmax(fmin(a, b), fmin(fmax(a, b), c)); }
