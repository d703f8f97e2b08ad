// options: CL2.0 -Wall
#define SIZE 4
typedef struct { int counts[2]; } tally;

kernel void operands(global int *out, global tally *t, int n, int4 v) {
    int a[SIZE] = { 0 }, grid[2][3] = { 0 };
    a[SIZE] = 1; // warning: index 4 is out of bounds for 'int[4]'
    out[0] = a[-1]; // warning: index -1
    out[1] = grid[2][0]; // warning: index 2 is out of bounds for 'int[2][3]'
    t->counts[2]++; // warning: index 2
    out[2] = v[4]; // warning: index 4 is out of bounds for 'int4'
    out[3] = n / (SIZE - 4); // warning: division by zero
    v %= 0; // warning: remainder
    out[4] = n << 32; // warning: the count 32 is out of range for 'int', so this shifts by 0
    out[5] = 1 << 40; // warning: shifts by 8
    out[6] = n >> -1; // warning: the count -1
    if (n = 0) return; // warning: the condition is an assignment
    for (; n = out[7];) {} // warning: the condition is an assignment
    if (n > 3); // warning: whole body
    n == 2; // warning: comparison is unused
    clamp(n, 0, 9); // warning: 'clamp' only gives a result
}

kernel void formats(global float *x, int n, int4 v) {
    printf("%d\n", x[0]); // warning: '%d' prints 'int', but the argument is 'float'
    printf("%f\n", n); // warning: but the argument is 'int'
    printf("%u\n", get_global_id(0)); // warning: '%u' prints 'uint'
    printf("%ld\n", n); // warning: prints 'long'
    printf("%s\n", n); // warning: prints a string
    printf("%v2hld\n", v); // warning: prints 'int2'
    printf("%d %d\n", n); // warning: no argument is left for '%d'
    printf("%d\n", n, n); // warning: no conversion for this argument
    printf("%y\n", n); // warning: no valid conversion
}

kernel void variables(global float *x, int n) {
    int spare = n; // warning: 'spare' is never used
    local float tile[8]; // warning: 'tile' is never used
    int count = 0; // warning: 'count' is set, but
    count++;
    float sum, best, chosen, sums[2];
    global float *p;
    *p = 0; // warning: 'p' is read before it is set
    for (int i = 0; i < n; i++) {
        sum += x[i]; // warning: 'sum' is read before it is set
        if (x[i] > best) best = x[i]; // warning: 'best' is read before it is set
        sums[i & 1] = sums[i & 1] + x[i]; // warning: 'sums' is read before it is set
    }
    if (n > 1) chosen = x[1]; // warning: 'chosen' is read before it is set whenever this condition is false
    x[0] = chosen;
    x[1] = n > 9 ? sum : 0;
}

int sign_of(int n) {
    if (n < 0) return -1;
    if (n > 0) return 1;
} // warning: 'sign_of' can end without returning a value

void wait(void) { barrier(CLK_LOCAL_MEM_FENCE); }
int is_first(void) { return get_local_id(0) == 0; }

void reduce(int id) {
    for (int step = 32; id < step; step /= 2) barrier(CLK_LOCAL_MEM_FENCE); // warning: this 'barrier'
}

kernel void barriers(global int *out, int n) {
    int id = get_local_id(0), is_low = 0;
    if (id < 16) {
        barrier(CLK_LOCAL_MEM_FENCE); // warning: all work-items of a group must reach this 'barrier'
        is_low = 1;
    }
    if (is_low) wait(); // warning: the barrier in 'wait'
    if (is_first()) *out = work_group_reduce_add(n); // warning: this 'work_group_reduce_add'
    reduce(id);
    if (get_global_id(0) >= n) return;
    barrier(CLK_GLOBAL_MEM_FENCE); // warning: some may not
}

kernel void literals(global float *x, int n) {
    x[0] *= 0.5; // warning: this 'double' constant
    x[1] = x[2] * (1.0 / n); // warning: this 'double' constant
    x[3] = n * M_PI; // warning: this 'double' constant
    x[4] = x[5] == 0.1; // warning: this 'double' constant
}
