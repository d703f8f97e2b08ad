// An ICD with two devices that answer AMD's queries. Only the first advertises them.
#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl_icd.h>
#include <string.h>

static cl_icd_dispatch dispatch;
struct _cl_platform_id { cl_icd_dispatch *dispatch; } platform = {&dispatch};
struct _cl_device_id { cl_icd_dispatch *dispatch; } devices[2] = {{&dispatch}, {&dispatch}};

static cl_int give(const void *value, size_t size, size_t room, void *to, size_t *needed) {
    if (to && room < size)
        return CL_INVALID_VALUE;
    if (to)
        memcpy(to, value, size);
    if (needed)
        *needed = size;
    return CL_SUCCESS;
}
#define TEXT(text) give(text, strlen(text) + 1, room, to, needed)
#define VALUES(type, ...) give((type[]){__VA_ARGS__}, sizeof((type[]){__VA_ARGS__}), room, to, needed)

static cl_int platform_info(cl_platform_id self, cl_platform_info query, size_t room, void *to, size_t *needed) {
    switch (query) {
    case CL_PLATFORM_VERSION: return TEXT("OpenCL 1.2 mock");
    case CL_PLATFORM_EXTENSIONS: return TEXT("cl_khr_icd");
    default: return TEXT("mock");
    }
}

static cl_int device_info(cl_device_id self, cl_device_info query, size_t room, void *to, size_t *needed) {
    switch (query) {
    case CL_DEVICE_NAME: return TEXT("a \"quoted\" name");
    case CL_DEVICE_VERSION: return TEXT("OpenCL 1.2 mock");
    case CL_DEVICE_EXTENSIONS: return TEXT(self == devices ? "cl_amd_device_attribute_query " : "");
    case CL_DEVICE_PROFILING_TIMER_OFFSET_AMD: return VALUES(cl_ulong, 1ul << 40);
    case CL_DEVICE_GLOBAL_FREE_MEMORY_AMD: return VALUES(size_t, 4096, 1024);
    case CL_DEVICE_SIMD_PER_COMPUTE_UNIT_AMD ... CL_DEVICE_LOCAL_MEM_BANKS_AMD: return VALUES(cl_uint, query);
    default: return CL_INVALID_VALUE;
    }
}

static cl_int device_ids(cl_platform_id self, cl_device_type type, cl_uint room, cl_device_id *to, cl_uint *count) {
    for (cl_uint i = 0; i < room && i < 2; i++)
        to[i] = &devices[i];
    if (count)
        *count = 2;
    return CL_SUCCESS;
}

static cl_int platform_ids(cl_uint room, cl_platform_id *to, cl_uint *count) {
    dispatch = (cl_icd_dispatch){.clGetPlatformInfo = platform_info, .clGetDeviceIDs = device_ids, .clGetDeviceInfo = device_info};
    if (room)
        *to = &platform;
    if (count)
        *count = 1;
    return CL_SUCCESS;
}

void *clGetExtensionFunctionAddress(const char *name) {
    return !strcmp(name, "clIcdGetPlatformIDsKHR") ? (void *)platform_ids
           : !strcmp(name, "clGetPlatformInfo")    ? (void *)platform_info
                                                   : NULL;
}
