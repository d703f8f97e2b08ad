// What the version-1 binaries beside this file were made of, with the options "-cl-std=CL3.0 -DSTEP=3".

typedef struct {
    short low;
    float2 pair;
} Record;

constant int weights[4] = {1, 10, 100, 1000};
global int launches = 40;
global int *global counter = &launches;

static Record describe(int i) {
    return (Record){i * STEP, (float2)(i, exp2((float)i))};
}

kernel __attribute__((reqd_work_group_size(4, 1, 1))) void k(global int *out, int bias) {
    local int shared[4];
    size_t me = get_local_id(0);
    Record record = describe(me);
    shared[me] = weights[me] + record.low + convert_int_rte(record.pair.y);
    atomic_inc(counter);
    barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
    out[me] = shared[3 - me] + launches + bias;
}
