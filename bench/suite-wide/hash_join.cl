#define EMPTY 0xffffffffu

typedef struct {
    uint key, row;
} Slot;

static uint hash(uint key)
{
    ulong h = key * 0x9e3779b97f4a7c15ul;
    h ^= h >> 29;
    return (h * 0xbf58476d1ce4e5b9ul) >> 32;
}

__kernel void clear(__global Slot *table)
{
    table[get_global_id(0)] = (Slot){EMPTY, 0};
}

// Open addressing with linear probing. The keys are distinct.
__kernel void insert(int n, __global const uint *keys, __global Slot *table, uint mask)
{
    int i = get_global_id(0);
    if (i >= n)
        return;
    uint key = keys[i], at = hash(key) & mask;
    while (atomic_cmpxchg(&table[at].key, EMPTY, key) != EMPTY)
        at = (at + 1) & mask;
    table[at].row = i;
}

__kernel void probe(int n, __global const uint *keys, __global const Slot *table, uint mask, __global int *rows)
{
    int i = get_global_id(0);
    if (i >= n)
        return;
    uint key = keys[i];
    for (uint at = hash(key) & mask;; at = (at + 1) & mask) {
        Slot slot = table[at];
        if (slot.key == key || slot.key == EMPTY) {
            rows[i] = slot.key == key ? (int)slot.row : -1;
            return;
        }
    }
}
