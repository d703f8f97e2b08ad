#define GROUP 128

static float combine(__local float *partial, float value, bool largest)
{
    int lid = get_local_id(0);
    barrier(CLK_LOCAL_MEM_FENCE);
    partial[lid] = value;
    for (int width = GROUP / 2; width > 0; width /= 2) {
        barrier(CLK_LOCAL_MEM_FENCE);
        if (lid < width)
            partial[lid] = largest ? fmax(partial[lid], partial[lid + width]) : partial[lid] + partial[lid + width];
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    return partial[0];
}

// One group per row.
__kernel void softmax(int columns, __global const float *in, __global float *out)
{
    __local float partial[GROUP];
    in += get_group_id(0) * columns;
    out += get_group_id(0) * columns;

    float peak = -INFINITY, sum = 0;
    for (int c = get_local_id(0); c < columns; c += GROUP)
        peak = fmax(peak, in[c]);
    peak = combine(partial, peak, true);
    for (int c = get_local_id(0); c < columns; c += GROUP)
        sum += out[c] = exp(in[c] - peak);
    sum = combine(partial, sum, false);
    for (int c = get_local_id(0); c < columns; c += GROUP)
        out[c] /= sum;
}
