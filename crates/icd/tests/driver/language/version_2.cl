global int cells[3] = { 1, 2, 3 };
global int *last = cells + 2;
atomic_int counter = ATOMIC_VAR_INIT(5);
int (^const square)(int) = ^(int a) { return a * a; };

int next(void) {
    static int calls;
    return ++calls;
}

int space_of(int *p) { return (to_global(p) != NULL) + 2 * (to_local(p) != NULL) + 4 * (to_private(p) != NULL); }

KERNEL
    local int shared;
    int own = z;
    CHECK(*last == 3 && next() == 1 && next() == 2);
    CHECK(space_of(last) == 1 && space_of(&shared) == 2 && space_of(&own) == 4);
    int *any = z ? &own : (int *)&shared;
    *any = 6;
    CHECK(shared == 6 && any == &shared);
    CHECK(atomic_fetch_add(&counter, 2) == 5 && atomic_load(&counter) == 7);
    local atomic_uint total;
    atomic_init(&total, 1);
    CHECK(atomic_fetch_add(&total, get_global_size(0)) == 1 && atomic_fetch_sub(&total, -1) == 2);

    struct { int a, b; } pair = { 1, z + 2 };
    int (^add)(int) = ^(int a) { return a + own + pair.b; };
    own = pair.b = 100;
    int (^nested)(void) = ^{ return ^int { return add(own); }(); };
    CHECK(add(1) == 3 && nested() == 102 && square(z + 3) == 9);
END
