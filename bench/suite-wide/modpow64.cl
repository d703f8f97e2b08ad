// a b / 2^64 mod m, where inverse m = 1 mod 2^64.
static ulong montgomery(ulong a, ulong b, ulong m, ulong inverse)
{
    ulong high = mul_hi(a, b), correction = mul_hi(a * b * inverse, m);
    return high < correction ? high - correction + m : high - correction;
}

// Fermat's test: 2^(m - 1) mod m, for an odd m below 2^63.
__kernel void fermat(int n, __global const ulong *moduli, __global ulong *residues)
{
    int i = get_global_id(0);
    if (i >= n)
        return;
    ulong m = moduli[i], inverse = m;
    for (int step = 0; step < 5; step++)
        inverse *= 2 - m * inverse;

    ulong result = -m % m, base = 2 * result % m;
    for (ulong exponent = m - 1; exponent != 0; exponent >>= 1) {
        if (exponent & 1)
            result = montgomery(result, base, m, inverse);
        base = montgomery(base, base, m, inverse);
    }
    residues[i] = montgomery(result, 1, m, inverse);
}
