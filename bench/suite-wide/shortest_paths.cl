// One pivot of Floyd and Warshall's algorithm. The pivot's own row and column never change.
__kernel void relax(int n, __global int *distance, int pivot)
{
    int to = get_global_id(0), from = get_global_id(1);
    if (to >= n || from >= n)
        return;
    int through = distance[from * n + pivot] + distance[pivot * n + to];
    if (through < distance[from * n + to])
        distance[from * n + to] = through;
}

__kernel void copy(__global const int *in, __global int *out)
{
    out[get_global_id(0)] = in[get_global_id(0)];
}
