// Times CLBlast's SGEMM on small integers, whose product is exact, and checks a sample of it.
//
//   cc -O2 sgemm.c -lclblast -lOpenCL -o sgemm && ../on pocl ./sgemm
#define _POSIX_C_SOURCE 200809L
#define CL_TARGET_OPENCL_VERSION 120
#include <clblast_c.h>
#include <stdio.h>
#include <time.h>

enum { N = 1000, RUNS = 10 };
static float a[N * N], b[N * N], c[N * N];

static double now_ms(void) {
    struct timespec t;
    clock_gettime(CLOCK_MONOTONIC, &t);
    return t.tv_sec * 1e3 + t.tv_nsec / 1e6;
}

int main(void) {
    for (int i = 0; i < N * N; i++) a[i] = i % 7 - 3, b[i] = i % 11 - 5;
    double start = now_ms(), first = 0, best = 1e30;
    cl_platform_id platform;
    cl_device_id device;
    clGetPlatformIDs(1, &platform, NULL);
    clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL);
    cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
    cl_command_queue queue = clCreateCommandQueue(context, device, 0, NULL);
    float *hosts[] = {a, b, c};
    cl_mem m[3];
    for (int i = 0; i < 3; i++) m[i] = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, sizeof a, hosts[i], NULL);

    for (int run = 0; run <= RUNS; run++, start = now_ms()) {
        CLBlastStatusCode status = CLBlastSgemm(CLBlastLayoutRowMajor, CLBlastTransposeNo, CLBlastTransposeNo, N, N, N,
                                                1, m[0], 0, N, m[1], 0, N, 0, m[2], 0, N, &queue, NULL);
        if (status != CLBlastSuccess || clFinish(queue) != CL_SUCCESS) return fprintf(stderr, "status %d\n", status), 1;
        double time = now_ms() - start;
        if (run == 0) first = time;
        else if (time < best) best = time;
    }

    clEnqueueReadBuffer(queue, m[2], CL_TRUE, 0, sizeof c, c, 0, NULL, NULL);
    for (int i = 0; i < N * N; i += 13) {
        float sum = 0;
        for (int k = 0; k < N; k++) sum += a[i / N * N + k] * b[k * N + i % N];
        if (c[i] != sum) return fprintf(stderr, "wrong result at %d\n", i), 1;
    }
    printf("first_ms %.0f  steady_ms %.1f\n", first, best);
    return 0;
}
