// Each has the same parameters, and caller.c has the answer that it must give.

kernel void saxpy(global int *out, global const int *in, int n) {
    int i = get_global_id(0);
    if (i < n) out[i] = 2.5f * in[i] + 1;
}

kernel void prefix_sum(global int *out, global const int *in, int n) {
    local int sums[64];
    int me = get_local_id(0);
    sums[me] = in[get_global_id(0)];
    for (int step = 1; step < get_local_size(0); step *= 2) {
        barrier(CLK_LOCAL_MEM_FENCE);
        int before = me >= step ? sums[me - step] : 0;
        barrier(CLK_LOCAL_MEM_FENCE);
        sums[me] += before;
    }
    out[get_global_id(0)] = sums[me];
}

kernel void euclid(global int *out, global const int *in, int n) {
    int a = in[get_global_id(0)], b = get_global_id(0);
    while (b != 0) {
        int rest = a % b;
        a = b;
        b = rest;
    }
    out[get_global_id(0)] = a;
}

kernel void histogram(global int *out, global const int *in, int n) {
    uchar byte = ((global const uchar *)in)[get_global_id(0) * 7 % n];
    atomic_inc(&out[byte % 16]);
}

kernel void log_of_exp(global int *out, global const int *in, int n) {
    size_t i = get_global_id(0);
    out[i] = convert_int_sat_rte(100 * log(exp(in[i] / 100.0)));
}
