// Start-up and per-command costs of the first device of the first platform.
//
//   cc -O2 latency.c -lOpenCL -o latency && ./on pocl ./latency
#define _POSIX_C_SOURCE 200809L
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>

enum { ITEMS = 64, WARM_UP = 100, SAMPLES = 2001, ENQUEUES = 10000 };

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
    cl_kernel bump = build("__kernel void bump(__global int *n) { n[get_global_id(0)] += 1; }", "bump");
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

    CHECK(clReleaseKernel(empty));
    CHECK(clReleaseKernel(bump));
    CHECK(clReleaseMemObject(counters));
    CHECK(clReleaseCommandQueue(queue));
    CHECK(clReleaseContext(context));
    return 0;
}
