#define GROUP 256
#define TILE (2 * GROUP)

static void order(__local uint *a, __local uint *b, bool ascending)
{
    if ((*a > *b) == ascending) {
        uint t = *a;
        *a = *b;
        *b = t;
    }
}

// The merge steps for run lengths `first` to `last` whose strides fit in one tile.
__kernel void sort_tiles(__global const uint *in, __global uint *out, int first, int last)
{
    __local uint keys[TILE];
    int lid = get_local_id(0), base = get_group_id(0) * TILE;
    keys[lid] = in[base + lid];
    keys[lid + GROUP] = in[base + lid + GROUP];

    for (int size = first; size <= last; size *= 2) {
        bool ascending = (get_global_id(0) & (size / 2)) == 0;
        for (int stride = min(size / 2, GROUP); stride > 0; stride /= 2) {
            barrier(CLK_LOCAL_MEM_FENCE);
            int i = 2 * lid - (lid & (stride - 1));
            order(&keys[i], &keys[i + stride], ascending);
        }
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    out[base + lid] = keys[lid];
    out[base + lid + GROUP] = keys[lid + GROUP];
}

__kernel void merge_step(__global uint *keys, int size, int stride)
{
    int id = get_global_id(0);
    int i = 2 * id - (id & (stride - 1));
    uint a = keys[i], b = keys[i + stride];
    bool ascending = (id & (size / 2)) == 0;
    keys[i] = ascending ? min(a, b) : max(a, b);
    keys[i + stride] = ascending ? max(a, b) : min(a, b);
}
