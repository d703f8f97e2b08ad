// Runs one expression over arrays, through the ICD loader.
#define CL_TARGET_OPENCL_VERSION 300
#include "ulp.h"

#include <CL/cl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char SOURCE[] =
    "#pragma OPENCL EXTENSION cl_khr_fp16 : enable\n"
    "typedef %s T;\n"
    "kernel void evaluate(global const T *xs, global const T *ys, global const int *ns, global T *results) {\n"
    "    size_t k = get_global_id(0);\n"
    "    T x = xs[k], y = ys[k], t;\n"
    "    int n = ns[k], i;\n"
    "    results[k] = %s;\n"
    "}\n";

static cl_device_id device;
static cl_context context;
static cl_command_queue queue;

static void check(cl_int status, const char *doing) {
    if (status != CL_SUCCESS) {
        fprintf(stderr, "OpenCL error %d while %s\n", status, doing);
        exit(2);
    }
}

static void open_device(void) {
    cl_platform_id platform;
    cl_int status;
    char name[256];
    check(clGetPlatformIDs(1, &platform, NULL), "finding a platform");
    check(clGetPlatformInfo(platform, CL_PLATFORM_NAME, sizeof name, name, NULL), "naming the platform");
    check(strcmp(name, "oxcl") ? CL_INVALID_PLATFORM : CL_SUCCESS, "looking for oxcl: use `oxcl exec`");
    check(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL), "finding a device");
    context = clCreateContext(NULL, 1, &device, NULL, NULL, &status);
    check(status, "creating a context");
    queue = clCreateCommandQueueWithProperties(context, device, NULL, &status);
    check(status, "creating a queue");
}

static cl_kernel build(const char *source) {
    cl_int status;
    cl_program program = clCreateProgramWithSource(context, 1, &source, NULL, &status);
    check(status, "creating a program");
    if (clBuildProgram(program, 1, &device, "", NULL, NULL) != CL_SUCCESS) {
        static char log[1 << 16];
        clGetProgramBuildInfo(program, device, CL_PROGRAM_BUILD_LOG, sizeof log, log, NULL);
        fprintf(stderr, "%s%s\n", source, log);
    }
    cl_kernel kernel = clCreateKernel(program, "evaluate", &status);
    check(status, "building the kernel");
    clReleaseProgram(program);
    return kernel;
}

void evaluate(const struct function *function, const struct format *format, size_t count,
              const void *x, const void *y, const int *n, void *results) {
    if (!queue)
        open_device();
    char source[sizeof SOURCE + 256];
    snprintf(source, sizeof source, SOURCE, format->name, function->expression);
    cl_kernel kernel = build(source);

    const void *arrays[] = {x, y, n, results};
    const size_t bytes[] = {format->bytes, format->bytes, sizeof *n, format->bytes};
    cl_mem buffers[4];
    for (cl_uint i = 0; i < 4; i++) {
        cl_int status;
        buffers[i] = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, count * bytes[i], (void *)arrays[i], &status);
        check(status, "creating a buffer");
        check(clSetKernelArg(kernel, i, sizeof buffers[i], &buffers[i]), "setting an argument");
    }
    check(clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &count, NULL, 0, NULL, NULL), "launching");
    check(clEnqueueReadBuffer(queue, buffers[3], CL_TRUE, 0, count * format->bytes, results, 0, NULL, NULL), "reading");
    for (int i = 0; i < 4; i++)
        clReleaseMemObject(buffers[i]);
    clReleaseKernel(kernel);
}
