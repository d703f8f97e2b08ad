// Pairs of kernels that do one job, in portable OpenCL C and with an optional feature.
#pragma OPENCL EXTENSION cl_khr_fp16 : enable

#define GROUP 256

// Each group sums its part of every row of a matrix.
__kernel void sum_portable(int rows, __global const float *in, __global float *out)
{
    __local float partial[GROUP];
    int lid = get_local_id(0);
    for (int row = 0; row < rows; row++) {
        partial[lid] = in[row * get_global_size(0) + get_global_id(0)];
        barrier(CLK_LOCAL_MEM_FENCE);
        for (int stride = GROUP / 2; stride > 0; stride /= 2) {
            if (lid < stride)
                partial[lid] += partial[lid + stride];
            barrier(CLK_LOCAL_MEM_FENCE);
        }
        if (lid == 0)
            out[row * get_num_groups(0) + get_group_id(0)] = partial[0];
    }
}

__kernel void sum_sub_groups(int rows, __global const float *in, __global float *out)
{
    __local float partial[2][GROUP];
    uint lane = get_sub_group_local_id();
    for (int row = 0; row < rows; row++) {
        float sum = sub_group_reduce_add(in[row * get_global_size(0) + get_global_id(0)]);
        if (lane == 0)
            partial[row & 1][get_sub_group_id()] = sum;
        barrier(CLK_LOCAL_MEM_FENCE);
        if (get_sub_group_id() == 0) {
            sum = 0.0f;
            for (uint i = lane; i < get_num_sub_groups(); i += get_sub_group_size())
                sum += partial[row & 1][i];
            sum = sub_group_reduce_add(sum);
            if (lane == 0)
                out[row * get_num_groups(0) + get_group_id(0)] = sum;
        }
    }
}

// Iterates y = x y + x over data that is stored as half. Each work-item has four pairs, since the
// packed instruction gains little on one dependent chain.
__kernel void decay_portable(int steps, __global const half *in, __global half *out)
{
    float8 x = vloada_half8(get_global_id(0), in), y = x;
    for (int step = 0; step < steps; step++)
        y = fma(y, x, x);
    vstorea_half8(y, get_global_id(0), out);
}

__kernel void decay_half2(int steps, __global const half8 *in, __global half8 *out)
{
    half8 x = in[get_global_id(0)], y = x;
    for (int step = 0; step < steps; step++)
        y = fma(y, x, x);
    out[get_global_id(0)] = y;
}
