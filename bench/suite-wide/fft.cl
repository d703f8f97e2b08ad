#define N 1024

static float2 multiply(float2 a, float2 b)
{
    return (float2)(a.x * b.x - a.y * b.y, a.x * b.y + a.y * b.x);
}

// One transform of N points per group of N / 4 work-items: radix-4 Stockham passes in local memory.
__kernel void fft(__global const float2 *in, __global float2 *out)
{
    __local float2 data[N];
    int lid = get_local_id(0), base = get_group_id(0) * N;
    float2 v[4];
    for (int r = 0; r < 4; r++)
        v[r] = in[base + lid + r * N / 4];

    for (int span = 1; span < N; span *= 4) {
        int k = lid & (span - 1);
        float angle = -2 * M_PI_F * k / (4 * span);
        float2 w1 = (float2)(cos(angle), sin(angle));
        float2 w2 = multiply(w1, w1);
        v[1] = multiply(v[1], w1);
        v[2] = multiply(v[2], w2);
        v[3] = multiply(v[3], multiply(w1, w2));

        float2 a = v[0] + v[2], b = v[0] - v[2], c = v[1] + v[3], d = v[1] - v[3];
        d = (float2)(d.y, -d.x);
        int j = (lid - k) * 4 + k;
        data[j] = a + c;
        data[j + span] = b + d;
        data[j + 2 * span] = a - c;
        data[j + 3 * span] = b - d;
        barrier(CLK_LOCAL_MEM_FENCE);
        for (int r = 0; r < 4; r++)
            v[r] = data[lid + r * N / 4];
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    for (int r = 0; r < 4; r++)
        out[base + lid + r * N / 4] = v[r];
}
