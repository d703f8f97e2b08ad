// One step of Gaussian elimination. The range stays the same, and less of it has work in each step.
__kernel void eliminate(int n, int pivot, __global float *matrix)
{
    int column = get_global_id(0), row = get_global_id(1);
    if (row > pivot && column > pivot && row < n && column < n)
        matrix[row * n + column] -= matrix[row * n + pivot] / matrix[pivot * n + pivot] * matrix[pivot * n + column];
}

__kernel void copy(__global const float *in, __global float *out)
{
    out[get_global_id(0)] = in[get_global_id(0)];
}
