// options: CL2.0 -Wall
#define WIDTH 0
#define MASK(bits) ((bits) < 32 ? (1u << (bits)) - 1 : ~0u)
#define TRACE(text)
#define SET(p) ((p) + 1)
typedef struct { int length, items[1]; } list;

kernel void constants(global int *out, global list *l, int n) {
    int a[4] = { 0 }, *end = &a[4];
    if (WIDTH) out[0] = n / WIDTH + a[WIDTH - 1];
    out[1] = WIDTH && n % WIDTH;
    out[2] = MASK(32) + sizeof a[9] + (end - a) + l->items[5] + n / 0.0f;
    switch (WIDTH) { case 8: a[8] = 0; }
    while ((n = out[n])) {}
    if (n) TRACE("here");
    SET(n);
    printf("%d%% %5.1f %zu %c %s %v2hlf %p %hhd\n", true, 1.0f, sizeof n, 'c', "s", (float2)0, out, n);
}

kernel void variables(global float *x, int n) {
    const int length = 2;
    int measured, silenced, marked __attribute__((unused));
    [[maybe_unused]] int bracketed;
    float pair[length], whole, previous, late, both, last, found;
    float4 lanes;
    (void)silenced;
    x[0] = modf(x[0], &whole) + whole + sizeof measured;
    for (int i = 0; i < n; i++) {
        if (i > 0) x[i] -= previous;
        previous = x[i];
    }
    for (int i = 0; i < length; i++) pair[i] = last = x[i];
    if (n > 1) late = x[1];
    if (n > 2) x[2] = late;
    if (n > 3 && (found = x[3]) > 0) x[4] = found;
    if (n) both = 1; else both = 2;
    lanes.x = both;
    x[5] = pair[1] + last + lanes.x;
}

int forever(int n) { while (1) if (n++ > 9) return n; }
int jumps(int n) { goto end; again: return 1; end: if (n) goto again; return 0; }
int covered(int n) { switch (n) { case 0: return 1; case 1: return 2; } __builtin_unreachable(); }

kernel void barriers(global int *out, local int *shared, int n) {
    int id = get_local_id(0), i;
    for (i = id; i < n; i += get_local_size(0)) shared[i] = out[i];
    for (i = 0; i < n; i++) {
        if (id < i) continue;
        shared[id]++;
    }
    for (i = 32; i > 0; i /= 2) {
        if (id < i) shared[id] += shared[id + i];
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    if (get_global_id(0) / get_local_size(0) == 1 || get_global_id(0) - id == 64) barrier(0);
    if ((get_group_id(0) * 64 + id) / 64 < n) barrier(0);
    for (i = (id + 1) & 31; i != id; i = (i + 1) & 31) barrier(0);
    if (shared[0] && work_group_any(id > n)) barrier(0);
    if (get_group_id(0) > n) return;
    barrier(CLK_LOCAL_MEM_FENCE);
}

__attribute__((reqd_work_group_size(64, 1, 1))) kernel void rows(int n) {
    if (get_global_id(1) < n) barrier(0);
}

kernel void floats(global float *x, global int *n) {
    x[0] = 0.1;
    x[1] = x[1] > 0.0 ? x[1] * 0.5f : (float)M_PI * x[1];
    *n = *n * 0.75;
}

kernel void wide_on_purpose(global float *x, global double *sum) { *sum = *x * 0.5; }
kernel void cast_on_purpose(global float *x) { *x = (double)*x * 0.1; }
