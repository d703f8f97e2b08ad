float sum(float a, float b, float c) { return a * b + c; } // ir: muladd
float difference(float a, float b, float c) { return c - a * b; } // ir: fneg
// ir: muladd
void accumulate(global float4 *p, float4 a) { *p += a * 2; } // ir: muladd

float apart(float a, float b, float c) { // ir: @apart
#pragma OPENCL FP_CONTRACT OFF
    return a * b + c; // ir: fmul
} // ir: fadd

float restored(float a, float b, float c) { return a * b + c; } // ir: muladd
