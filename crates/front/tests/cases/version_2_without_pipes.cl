// options: CL2.0 sm_90
#if defined(__opencl_c_pipes) || !defined(__opencl_c_generic_address_space)
#error the macros say what the target has
#endif

void bump(int *p) { *p += get_global_linear_id(); }

kernel void piped(read_only pipe int in) {} // error: needs __opencl_c_pipes

kernel void parent(global int *out) {
    bump(out);
    get_default_queue(); // error: with __opencl_c_device_enqueue
}
