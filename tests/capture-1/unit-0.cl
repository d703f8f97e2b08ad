typedef float real;
typedef struct { global int *far; long by; } Link;
kernel void k(global real *part, global const real *whole, global int *nothing, local real *copy, Link link,
              global int *inside, read_only image2d_t in, write_only image3d_t out, sampler_t sampler) {
    int i = get_global_id(0) - 2;
    copy[get_local_id(0)] = part[i];
    barrier(CLK_LOCAL_MEM_FENCE);
    part[i] = copy[3 - get_local_id(0)] * SCALE + (part == whole + 1024) + (nothing == 0);
    global int **next = (global int **)link.far;
    inside[i] = next[0][i] + link.by;
    if (i == 0) next[1] = inside;
    write_imagef(out, (int4)(i % 2, i / 2 % 2, i / 4, 0), read_imagef(in, sampler, (float2)(i * .3125f, .5f)));
}