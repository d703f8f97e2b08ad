// Calls whose instructions differ between generations of AMD's GPUs.

#pragma OPENCL EXTENSION cl_khr_fp16 : enable

kernel void arithmetic(global uint *u, global ulong *l, global half *h, global float *f, global double *d) {
    size_t i = get_global_id(0);
    u[i] = amd_msad(u[i], u[1], amd_sadw(u[2], u[i], amd_bytealign(u[3], u[i], u[4]))) + mad24(u[i], u[5], u[6]);
    l[i] = amd_qsad(l[i], u[0], amd_mqsad(l[i], u[1], l[2])) / l[3] + clock_read_device();
    h[i] = fma(h[i], h[1], sqrt(h[2])) / rint(h[3]) + (half)d[1];
    f[i] = native_sin(f[i]) + rsqrt(f[1]) + amd_median3(f[i], f[2], f[3]) + ldexp(f[i], u[0]) + convert_int_sat(f[4]);
    d[i] = floor(d[i]) + rint(d[1]) / sqrt(d[i]) + convert_ulong_sat(d[2]);
    printf("%u\n", u[i]);
}

kernel void atomics(global atomic_half *h, global atomic_float *f, global atomic_double *d, global long *l) {
    local atomic_float shared;
    local long longs;
    float old = atomic_fetch_add(h, l[1]) + atomic_fetch_max(f, l[2]) + atomic_fetch_add(d, l[3]);
    atomic_store(h, atomic_fetch_min(&shared, old) + atomic_fetch_add(&shared, old));
    l[4] = atom_max(l, atom_cmpxchg(&longs, l[5], get_local_id(0)));
}

kernel void sub_groups(global long *l, global half *h) {
    size_t i = get_global_id(0);
    l[i] = sub_group_shuffle(sub_group_reduce_add(l[i]), l[0]) + sub_group_ballot(l[i] > 0).y + get_sub_group_id();
    sub_group_barrier(CLK_GLOBAL_MEM_FENCE);
    h[i] = sub_group_reduce_max(h[i]);
}

#ifdef __opencl_c_images
kernel void images(read_only image2d_array_t layers, read_only image3d_t volume, read_write image1d_buffer_t line,
                   write_only image3d_t out, sampler_t given, float4 at) {
    const sampler_t declared = CLK_NORMALIZED_COORDS_TRUE | CLK_ADDRESS_REPEAT | CLK_FILTER_LINEAR;
    int i = get_global_id(0);
    float4 color = read_imagef(layers, given, at) + read_imagef(volume, declared, at) + read_imagef(line, i);
    write_imageh(line, get_image_channel_order(layers), convert_half4(color));
    write_imagef(out, get_image_dim(volume) - i, color);
#ifdef cl_khr_mipmap_image
    write_imagef(out, (int4)i, 1, read_imagef(volume, given, at, color, at) + read_imagef(layers, given, at, color.x));
#endif
}
#endif
