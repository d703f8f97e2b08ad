typedef struct __attribute__((aligned(8))) { int a, b; } pair;

// The same on memory that others share, and on a work-item's own.
#define CHECK_UPDATES(p) \
    __atomic_store_n(p, z + 12, __ATOMIC_RELEASE); \
    CHECK(__sync_fetch_and_add(p, 3) == 12 && __sync_sub_and_fetch(p, 1) == 14); \
    CHECK(__atomic_fetch_and(p, 7, __ATOMIC_RELAXED) == 14 && __atomic_or_fetch(p, 1, z) == 7); \
    CHECK(__sync_xor_and_fetch(p, 2) == 5 && __atomic_nand_fetch(p, 4, __ATOMIC_ACQ_REL) == -5); \
    CHECK(__atomic_max_fetch(p, 2, __ATOMIC_SEQ_CST) == 2 && __atomic_fetch_min(p, -1, __ATOMIC_SEQ_CST) == 2); \
    CHECK(__sync_val_compare_and_swap(p, 8, 9) == -1 && __sync_bool_compare_and_swap(p, -1, 9)); \
    CHECK(!__sync_bool_compare_and_swap(p, -1, 3) && __sync_lock_test_and_set(p, 1) == 9); \
    __sync_lock_release(p); \
    CHECK(__atomic_load_n(p, __ATOMIC_ACQUIRE) == 0 && *(p) == 0)

KERNEL
    local int word;
    local long wide;
    local char bytes[4];
    local short halves[2];
    int own;
    bytes[0] = bytes[2] = halves[0] = 77;
    CHECK_UPDATES(out + 2);
    CHECK_UPDATES(&word);
    CHECK_UPDATES(&wide);
    CHECK_UPDATES(bytes + 1);
    CHECK_UPDATES(halves + 1);
    CHECK_UPDATES(&own);
    CHECK(bytes[0] == 77 && bytes[2] == 77 && halves[0] == 77);

    int expected = 5, order = 0;
    CHECK(!__atomic_compare_exchange_n(&word, &expected, 6, false, order++, __ATOMIC_RELAXED) && expected == 0);
    CHECK(__atomic_compare_exchange_n(&word, &expected, 6, true, __ATOMIC_SEQ_CST, __ATOMIC_RELAXED) && word == 6);
    CHECK(order == 1 && __scoped_atomic_fetch_add(&word, 1, __ATOMIC_RELAXED, __MEMORY_SCOPE_WRKGRP) == 6);
    CHECK(!__atomic_test_and_set(bytes + 1, __ATOMIC_ACQUIRE) && __atomic_test_and_set(bytes + 1, __ATOMIC_ACQUIRE));
    __sync_synchronize();
    __atomic_thread_fence(__ATOMIC_RELEASE);

    local pair shared;
    pair first = { 1, 2 }, second = { 3, 4 }, old;
    __atomic_store(&shared, &first, __ATOMIC_SEQ_CST);
    __atomic_exchange(&shared, &second, &old, __ATOMIC_SEQ_CST);
    CHECK(old.b == 2 && !__atomic_compare_exchange(&shared, &old, &first, false, 5, 5) && old.a == 3);

    global int *local cursor;
    __atomic_store_n(&cursor, out, __ATOMIC_RELAXED);
    CHECK(__atomic_add_fetch(&cursor, sizeof(int), __ATOMIC_RELAXED) == out + 1);

    local float sum;
    __atomic_store_n(&sum, 1.5f, __ATOMIC_RELAXED);
    CHECK(__atomic_fetch_add(&sum, 2, __ATOMIC_RELAXED) == 1.5f && __atomic_sub_fetch(&sum, 0.5f, __ATOMIC_RELAXED) == 3);

    // The device lists cl_ext_float_atomics, so OpenCL C 1.2 has its types and functions.
    volatile local atomic_float *total = (volatile local atomic_float *)&sum;
    CHECK(atomic_fetch_add_explicit(total, 1, memory_order_relaxed, memory_scope_device) == 3);
    CHECK(atomic_fetch_max(total, 9.0f) == 4 && atomic_load_explicit(total, memory_order_seq_cst) == 9);
END
