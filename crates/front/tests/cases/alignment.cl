typedef struct __attribute__((packed)) { char tag; int values[2]; } tight;
typedef struct { int a, b, c; } loose __attribute__((aligned(16)));
#pragma pack(push, 2)
typedef struct { char tag; long value; } halved;
#pragma pack(pop)
_Static_assert(sizeof(halved) == 10 && sizeof(struct { char tag; long value; }) == 16, "pack");

int packed_element(global tight *p, int i) { return p->values[i]; } // ir: i32 = load(1)
long packed_member(global halved *p) { return p->value; } // ir: i64 = load(2)
int first(global loose *p) { return p->a; } // ir: i32 = load(16)
int later(global loose *p) { return (p + 1)->a; } // ir: i32 = load(4)
