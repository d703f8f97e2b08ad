// One step of the heat equation on a small plate, whose edges are insulated.
__kernel void diffuse(int n, __global const float *in, __global float *out)
{
    int x = get_global_id(0), y = get_global_id(1);
    float across = in[y * n + max(x - 1, 0)] + in[y * n + min(x + 1, n - 1)];
    float down = in[max(y - 1, 0) * n + x] + in[min(y + 1, n - 1) * n + x];
    out[y * n + x] = 0.2f * (in[y * n + x] + across + down);
}
