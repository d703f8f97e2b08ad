// The index of the first sorted value that is not below each query.
__kernel void lower_bound(int count, __global const long *sorted, int n, __global const long *queries,
                          __global int *found)
{
    int i = get_global_id(0);
    if (i >= n)
        return;
    long query = queries[i];
    int low = 0, high = count;
    while (low < high) {
        int middle = low + (high - low) / 2;
        if (sorted[middle] < query)
            low = middle + 1;
        else
            high = middle;
    }
    found[i] = low;
}
