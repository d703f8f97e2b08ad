// options: gfx1100
typedef struct { local int *near; global int *far; } both;
_Static_assert(sizeof(local int *) == 4 && sizeof(both) == 16, "per address space");
int element(local int *p, long i) { return p[i]; } // ir: i32 = trunc
