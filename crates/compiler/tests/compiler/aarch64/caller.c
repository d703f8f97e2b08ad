// Calls the work-group functions of kernels.cl. It needs no C library, and exits with a bit for each wrong kernel.

typedef unsigned long u64;

// As in oxcl-abi.
typedef struct {
    u64 work_dim, offset[3], global[3], local[3], enqueued[3], groups[3], id[3], hidden[3];
} Group;

typedef struct __attribute__((aligned(128))) {
    int *out, *in, n;
} Arguments;

typedef void Entry(const Arguments *, const Group *, void *scratch);
Entry saxpy, prefix_sum, euclid, histogram, log_of_exp;

enum { LOCAL = 23, GROUPS = 5, ITEMS = LOCAL * GROUPS, N = 101 };

static int in[ITEMS], out[ITEMS], expected[ITEMS];
static char scratch[1 << 20] __attribute__((aligned(128)));
static Arguments arguments = {out, in, N};
static Group group = {1, {0}, {ITEMS, 1, 1}, {LOCAL, 1, 1}, {LOCAL, 1, 1}, {GROUPS, 1, 1}};

static int is_wrong(Entry *kernel) {
    int wrong = 0;
    for (group.id[0] = 0; group.id[0] < GROUPS; group.id[0]++) kernel(&arguments, &group, scratch);
    for (int i = 0; i < ITEMS; i++) {
        wrong |= out[i] != expected[i];
        out[i] = expected[i] = 0;
    }
    return wrong;
}

static int gcd(int a, int b) { return b ? gcd(b, a % b) : a; }

void _start(void) {
    int wrong = 0;
    for (int i = 0; i < ITEMS; i++) in[i] = i * i * 37 % 1009;

    for (int i = 0; i < N; i++) expected[i] = in[i] * 5 / 2 + 1;
    wrong |= is_wrong(saxpy);
    for (int i = 0; i < ITEMS; i++) expected[i] = in[i] + (i % LOCAL ? expected[i - 1] : 0);
    wrong |= is_wrong(prefix_sum) << 1;
    for (int i = 0; i < ITEMS; i++) expected[i] = gcd(in[i], i);
    wrong |= is_wrong(euclid) << 2;
    for (int i = 0; i < ITEMS; i++) expected[((unsigned char *)in)[i * 7 % N] % 16]++;
    wrong |= is_wrong(histogram) << 3;
    for (int i = 0; i < ITEMS; i++) expected[i] = in[i];
    wrong |= is_wrong(log_of_exp) << 4;

    __asm__ volatile("mov w0, %w0; mov x8, #93; svc #0" : : "r"(wrong) : "x0", "x8");
}
