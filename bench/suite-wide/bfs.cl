__kernel void start(int n, __global int *depth)
{
    int v = get_global_id(0);
    if (v < n)
        depth[v] = v == 0 ? 0 : -1;
}

// Every vertex of the frontier marks its unvisited neighbours. Writers that race write the same value.
__kernel void expand(int n, __global const int *offsets, __global const int *edges, __global int *depth, int level)
{
    int v = get_global_id(0);
    if (v >= n || depth[v] != level)
        return;
    for (int e = offsets[v]; e < offsets[v + 1]; e++) {
        int next = edges[e];
        if (depth[next] < 0)
            depth[next] = level + 1;
    }
}
