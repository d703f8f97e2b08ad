// C = A * B, with one work-item for each element and no local memory.
__kernel void sgemm_naive(int n, __global const float *a, __global const float *b, __global float *c)
{
    int column = get_global_id(0), row = get_global_id(1);
    if (row >= n || column >= n)
        return;
    float sum = 0.0f;
    for (int k = 0; k < n; k++)
        sum += a[row * n + k] * b[k * n + column];
    c[row * n + column] = sum;
}
