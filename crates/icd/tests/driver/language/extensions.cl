#pragma OPENCL EXTENSION __cl_clang_bitfields : enable
#pragma OPENCL EXTENSION __cl_clang_function_pointers : enable
#pragma OPENCL EXTENSION __cl_clang_variadic_functions : enable

typedef struct { uint low : 3; int middle : 7; uint : 0; ulong wide : 40; bool on : 1; } fields;
constant fields fixed = { 5, -2, 1L << 39, true };

int twice(int a) { return 2 * a; }
int negated(int a) { return -a; }
int (*constant operations[])(int) = { twice, &negated };
int apply(int operation(int), int a) { return operation(a); }

double total(int count, ...) {
    __builtin_va_list rest;
    __builtin_va_start(rest, count);
    double sum = __builtin_va_arg(rest, int4).w;
    while (count--) sum += __builtin_va_arg(rest, double);
    __builtin_va_end(rest);
    return sum;
}

__attribute__((overloadable)) int kind(int a) { return 1; }
__attribute__((overloadable)) int kind(float a) { return 2; }
__attribute__((overloadable)) int kind(float4 a) { return 3; }

KERNEL
    fields own = fixed;
    CHECK(sizeof own == 16 && own.low == 5 && own.middle == -2 && own.wide == 1L << 39 && own.on);
    CHECK((own.low += z + 4) == 1 && (own.middle = z + 64) == -64 && own.low - 2 < 0);
    CHECK(*(uint *)&own == (1 | 64 << 3));

    CHECK(operations[z + 1](3) == -3 && apply(z ? negated : twice, 4) == 8);
    CHECK(total(z + 2, (int4)(1, 2, 3, 4), 0.5f, 0.25) == 4.75);
    CHECK(kind((char)z) == 1 && kind(1.0f) == 2 && kind((float4)1) == 3);

    int calls = z, ranged[][2] = { [0 ... 2] = { 1, 2 }, [1][1] = 3, 4 };
    CHECK((++calls ?: 7) == 1 && (z ?: 7) == 7 && calls == 1);
    CHECK(sizeof ranged == 24 && ranged[z][1] == 2 && ranged[z + 1][1] == 3 && ranged[z + 2][0] == 4);
    int covered[3][2] = { [2] = { 1, 2 }, [1] = { 3, 4 }, [0 ... 1] = { 5 } };
    CHECK(covered[z + 1][0] == 5 && covered[z + 1][1] == 0 && covered[z + 2][1] == 2);
    enum { LOW = 1, HIGH = 1UL << 40 };
    CHECK(LOW << 40 == HIGH && sizeof (float3)(z) == 16);
    CHECK(get_sub_group_size() == 1);
    enum small : uchar { FIRST = 254, LAST } last = LAST;
    CHECK(sizeof last == 1 && sizeof FIRST == 1 && last == 255);
END
