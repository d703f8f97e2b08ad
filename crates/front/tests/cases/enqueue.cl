// options: CL2.0
kernel void k(global int *out, write_only pipe int4 packets) {
    int4 packet = 1;
    write_pipe(packets, &packet); // ir: i32 16, i32 16
    void (^child)(local void *) = ^(local void *scratch) { *out = packet.x; };
    enqueue_kernel(get_default_queue(), CLK_ENQUEUE_FLAGS_NO_WAIT, ndrange_1D(8), child, 64);
    // ir: i32 32, i32 16, i32 64
    global int *back = to_global((int *)out);
}
