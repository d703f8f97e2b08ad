// Times CLBlast's SGEMM on small integers, whose product is exact, and checks a sample of it.
//
//   cc -O2 sgemm.c -lclblast -lOpenCL -o sgemm && ../on pocl ./sgemm [SIZE]
#define _POSIX_C_SOURCE 200809L
#define CL_TARGET_OPENCL_VERSION 120
#include <clblast_c.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum { RUNS = 10, SAMPLES = 77000 };

static double now_ms(void) {
    struct timespec t;
    clock_gettime(CLOCK_MONOTONIC, &t);
    return t.tv_sec * 1e3 + t.tv_nsec / 1e6;
}

int main(int argc, char **argv) {
    int n = argc > 1 ? atoi(argv[1]) : 1000;
    size_t bytes = sizeof(float) * n * n;
    float *a = malloc(bytes), *b = malloc(bytes), *c = calloc(1, bytes);
    for (int i = 0; i < n * n; i++) a[i] = i % 7 - 3, b[i] = i % 11 - 5;
    double start = now_ms(), first = 0, best = 1e30;
    cl_platform_id platform;
    cl_device_id device;
    clGetPlatformIDs(1, &platform, NULL);
    clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL);
    cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
    cl_command_queue queue = clCreateCommandQueue(context, device, 0, NULL);
    float *hosts[] = {a, b, c};
    cl_mem m[3];
    for (int i = 0; i < 3; i++) m[i] = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, bytes, hosts[i], NULL);

    for (int run = 0; run <= RUNS; run++, start = now_ms()) {
        CLBlastStatusCode status = CLBlastSgemm(CLBlastLayoutRowMajor, CLBlastTransposeNo, CLBlastTransposeNo, n, n, n,
                                                1, m[0], 0, n, m[1], 0, n, 0, m[2], 0, n, &queue, NULL);
        if (status != CLBlastSuccess || clFinish(queue) != CL_SUCCESS) return fprintf(stderr, "status %d\n", status), 1;
        double time = now_ms() - start;
        if (run == 0) first = time;
        else if (time < best) best = time;
    }

    clEnqueueReadBuffer(queue, m[2], CL_TRUE, 0, bytes, c, 0, NULL, NULL);
    for (int i = 0; i < n * n; i += n * n / SAMPLES | 1) {
        float sum = 0;
        for (int k = 0; k < n; k++) sum += a[i / n * n + k] * b[k * n + i % n];
        if (c[i] != sum) return fprintf(stderr, "wrong result at %d\n", i), 1;
    }
    printf("first_ms %.0f  steady_ms %.4g\n", first, best);
    return 0;
}
