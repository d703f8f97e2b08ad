// Start-up and per-command costs of the first device of the first platform.
//
//   cc -O2 latency.c -lOpenCL -o latency && ./on pocl ./latency
#define _POSIX_C_SOURCE 200809L
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>

enum { ITEMS = 64, WARM_UP = 100, SAMPLES = 2001, ENQUEUES = 10000, CHAIN = 100 };

static cl_context context;
static cl_device_id device;
static cl_command_queue queue;
static cl_mem counters;

static void check(cl_int status, const char *what) {
    if (status != CL_SUCCESS) {
        fprintf(stderr, "%s: error %d\n", what, status);
        exit(1);
    }
}
#define CHECK(call) check(call, #call)

static double now_us(void) {
    struct timespec t;
    clock_gettime(CLOCK_MONOTONIC, &t);
    return t.tv_sec * 1e6 + t.tv_nsec / 1e3;
}

static cl_kernel build(const char *text, const char *name) {
    // A source that no cache has seen.
    char source[256];
    snprintf(source, sizeof source, "%s\n#define NONCE_%d_%.0f\n", text, (int)getpid(), now_us());
    const char *sources[] = {source};
    cl_int status;
    cl_program program = clCreateProgramWithSource(context, 1, sources, NULL, &status);
    check(status, "clCreateProgramWithSource");
    CHECK(clBuildProgram(program, 1, &device, "", NULL, NULL));
    cl_kernel kernel = clCreateKernel(program, name, &status);
    check(status, "clCreateKernel");
    CHECK(clReleaseProgram(program));
    return kernel;
}

static void launch(cl_kernel kernel, size_t items) {
    CHECK(clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &items, NULL, 0, NULL, NULL));
}

// Reads the first `count` counters, blocking, and exits unless each is `want`.
static void expect_counters(int count, cl_int want) {
    cl_int got[ITEMS];
    for (int i = 0; i < count; i++) got[i] = -1;
    CHECK(clEnqueueReadBuffer(queue, counters, CL_TRUE, 0, count * sizeof *got, got, 0, NULL, NULL));
    for (int i = 0; i < count; i++) {
        if (got[i] != want) {
            fprintf(stderr, "wrong result: counter %d is %d, not %d\n", i, got[i], want);
            exit(1);
        }
    }
}

static int ascending(const void *a, const void *b) {
    double x = *(const double *)a, y = *(const double *)b;
    return (x > y) - (x < y);
}

static double median_us(void (*operation)(void)) {
    static double times[SAMPLES];
    for (int i = 0; i < WARM_UP; i++) operation();
    for (int i = 0; i < SAMPLES; i++) {
        double start = now_us();
        operation();
        times[i] = now_us() - start;
    }
    qsort(times, SAMPLES, sizeof *times, ascending);
    return times[SAMPLES / 2];
}

static cl_kernel empty;

static void round_trip(void) {
    launch(empty, 1);
    CHECK(clFinish(queue));
}

static void read_word(void) { expect_counters(1, 1 + ENQUEUES); }

static cl_kernel bump;

static void enqueue_chain(void) {
    for (int i = 0; i < CHAIN; i++) launch(bump, ITEMS);
    CHECK(clFinish(queue));
}

// Headers differ on cl_khr_command_buffer. These are its functions since revision 0.9.5.
static void *(*create_buffer)(cl_uint, const cl_command_queue *, const void *, cl_int *);
static cl_int (*record_launch)(void *, void *, const void *, cl_kernel, cl_uint, const size_t *, const size_t *,
                               const size_t *, cl_uint, const void *, void *, void *);
static cl_int (*finalize_buffer)(void *), (*release_buffer)(void *);
static cl_int (*enqueue_buffer)(cl_uint, void *, void *, cl_uint, const cl_event *, cl_event *);
static void *chain;

static void replay_chain(void) {
    CHECK(enqueue_buffer(0, NULL, chain, 0, NULL, NULL));
    CHECK(clFinish(queue));
}

static void compare_chains(cl_platform_id platform) {
    static char extensions[1 << 14];
    CHECK(clGetDeviceInfo(device, CL_DEVICE_EXTENSIONS, sizeof extensions, extensions, NULL));
    if (!strstr(extensions, "cl_khr_command_buffer")) return;
    create_buffer = clGetExtensionFunctionAddressForPlatform(platform, "clCreateCommandBufferKHR");
    record_launch = clGetExtensionFunctionAddressForPlatform(platform, "clCommandNDRangeKernelKHR");
    finalize_buffer = clGetExtensionFunctionAddressForPlatform(platform, "clFinalizeCommandBufferKHR");
    enqueue_buffer = clGetExtensionFunctionAddressForPlatform(platform, "clEnqueueCommandBufferKHR");
    release_buffer = clGetExtensionFunctionAddressForPlatform(platform, "clReleaseCommandBufferKHR");
    cl_int status;
    chain = create_buffer(1, &queue, NULL, &status);
    check(status, "clCreateCommandBufferKHR");
    size_t items = ITEMS;
    for (int i = 0; i < CHAIN; i++)
        CHECK(record_launch(chain, NULL, NULL, bump, 1, NULL, &items, NULL, 0, NULL, NULL, NULL));
    CHECK(finalize_buffer(chain));
    double enqueued_us = median_us(enqueue_chain), replayed_us = median_us(replay_chain);
    expect_counters(ITEMS, 1 + ENQUEUES + 2 * CHAIN * (WARM_UP + SAMPLES));
    printf("chain_us         %.2f\n", enqueued_us);
    printf("replay_us        %.2f\n", replayed_us);
    CHECK(release_buffer(chain));
}

int main(void) {
    setenv("POCL_KERNEL_CACHE", "0", 1);
    setenv("CUDA_CACHE_DISABLE", "1", 1);
    setenv("OXCL_CACHE", "0", 1);

    double start = now_us();
    cl_platform_id platform;
    cl_int status, zeros[ITEMS] = {0};
    CHECK(clGetPlatformIDs(1, &platform, NULL));
    CHECK(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL));
    context = clCreateContext(NULL, 1, &device, NULL, NULL, &status);
    check(status, "clCreateContext");
    queue = clCreateCommandQueue(context, device, 0, &status);
    check(status, "clCreateCommandQueue");
    counters = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, sizeof zeros, zeros, &status);
    check(status, "clCreateBuffer");
    bump = build("__kernel void bump(__global int *n) { n[get_global_id(0)] += 1; }", "bump");
    CHECK(clSetKernelArg(bump, 0, sizeof counters, &counters));
    launch(bump, ITEMS);
    expect_counters(ITEMS, 1);
    double first_result_us = now_us() - start;
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);

    empty = build("__kernel void empty(void) {}", "empty");
    double round_trip_us = median_us(round_trip);

    start = now_us();
    for (int i = 0; i < ENQUEUES; i++) launch(bump, ITEMS);
    CHECK(clFinish(queue));
    double enqueue_us = (now_us() - start) / ENQUEUES;
    expect_counters(ITEMS, 1 + ENQUEUES);

    double read_us = median_us(read_word);

    char name[1024];
    CHECK(clGetDeviceInfo(device, CL_DEVICE_NAME, sizeof name, name, NULL));
    printf("device           %s\n", name);
    printf("first_result_ms  %.2f\n", first_result_us / 1e3);
    printf("peak_rss_mib     %.1f\n", usage.ru_maxrss / 1024.0);
    printf("round_trip_us    %.2f\n", round_trip_us);
    printf("enqueue_us       %.2f\n", enqueue_us);
    printf("read_us          %.2f\n", read_us);
    compare_chains(platform);

    CHECK(clReleaseKernel(empty));
    CHECK(clReleaseKernel(bump));
    CHECK(clReleaseMemObject(counters));
    CHECK(clReleaseCommandQueue(queue));
    CHECK(clReleaseContext(context));
    return 0;
}
