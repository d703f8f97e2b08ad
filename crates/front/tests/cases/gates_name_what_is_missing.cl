// options: CL1.2 cedar
kernel void k(global float *f, global long *l, global half *h) {
    double wide = 1; // error: 'double' needs cl_khr_fp64
    double4 vector; // error: 'double4' needs cl_khr_fp64
    f[0] = h[0]; // error: needs cl_khr_fp16
    f[0] = ctz(3); // error: 'ctz' needs OpenCL C 2.0 or later
    f[0] = amd_bfe(1u, 2u, 3u); // error: 'amd_bfe' needs cl_amd_media_ops2
    atom_add(l, 1L); // error: needs cl_khr_int64_base_atomics
    atomic_int counter; // error: 'atomic_int' needs OpenCL C 2.0 or later
    generic float *p; // error: __opencl_c_generic_address_space
    int sub_group_all = 1; // A gated name is the program's to use.
}
#pragma OPENCL EXTENSION cl_khr_fp64 : enable // warning: does not have cl_khr_fp64
struct flags { int on : 1; }; // error: __cl_clang_bitfields
