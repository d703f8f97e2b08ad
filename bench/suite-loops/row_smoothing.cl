// Blends each row of a table with its neighbours. One work-item has a whole row, as in code that was written for CPUs.
__kernel void smooth(int n, __global const float *in, __global float *out)
{
    int y = get_global_id(0), last = get_global_size(0) - 1;
    __global const float *above = in + max(y - 1, 0) * n, *own = in + y * n, *below = in + min(y + 1, last) * n;
    for (int x = 0; x < n; x++)
        out[y * n + x] = 0.25f * (above[x] + below[x]) + 0.5f * own[x];
}
