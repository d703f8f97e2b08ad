//! Work-items that wait for each other run one at a time, and those that only seem to stay side by side.

use crate::harness::*;

const HELPERS: &str = "
    #define ORDER(name) memory_order_##name, memory_scope_device
    #define NOINLINE __attribute__((noinline))
    NOINLINE bool try_lock(global int *lock) { return !atomic_xchg(lock, 1); }
    NOINLINE void take(global int *lock) { while (atomic_xchg(lock, 1)); }
    void add(global int *p, float x) {
        int old;
        do old = *(volatile global int *)p; while (atomic_cmpxchg(p, old, as_int(as_float(old) + x)) != old);
    }";

/// Runs a body that counts to 64 in `o[0]`, and gives the driver's log.
#[track_caller]
fn count(bodies: impl Iterator<Item = String>) -> String {
    let output = in_child(&[("OXCL_LOG", "1")], || {
        die_after(120);
        let session = Session::cpu();
        for body in bodies {
            let source = format!(
                "{HELPERS} kernel void k(global int *o, global int *lock, int zero) {{
                    int id = get_global_id(0);
                    global atomic_int *atom = (global atomic_int *)lock;
                    {body}
                }}"
            );
            let [out, lock] = [(); 2].map(|()| session.buffer(&[0; 64]));
            let kernel = session.kernel(&source, "-cl-std=CL3.0 -w");
            eprintln!("{body}");
            kernel.run(&range(&[64], &[64]), &[&out, &lock, &0]).unwrap();
            assert_eq!(out.read()[0], 64);
        }
    });
    output.map_or(String::new(), |output| String::from_utf8_lossy(&output.stderr).into())
}

#[test]
fn a_lock_is_taken_in_turn_however_it_is_written() {
    const FREE: &str = "atomic_xchg(lock, 0);";
    let locks = [
        ("while (atomic_cmpxchg(lock, 0, 1));", FREE),
        ("while (atomic_cmpxchg(lock, zero, id + 1) != zero);", FREE),
        ("while (atomic_xchg(lock, id + 1));", "*(volatile global int *)lock = 0;"),
        ("while (atomic_or(lock, 1 << zero) & 1 << zero);", "atomic_and(lock, ~(1 << zero));"),
        ("while (atomic_max(lock, id + 1));", FREE),
        ("while (atomic_inc(lock)) atomic_dec(lock);", "atomic_dec(lock);"),
        (
            "for (int mine = 0; !mine;) if (!atomic_cmpxchg(lock, 0, 1)) { mine = 1; o[1] = id; }",
            FREE,
        ),
        (
            "int got[2] = {}; while (!got[zero]) if (!atomic_xchg(lock, 1)) got[zero * id] = 1;",
            FREE,
        ),
        ("for (int t = 0; t < INT_MAX; t++) if (!atomic_xchg(lock, id + 1)) break;", FREE),
        (
            "int old; do old = atomic_load(atom); while (old || atomic_cmpxchg(lock, old, 1) != old);",
            FREE,
        ),
        (
            "int old; do old = atomic_load(atom) & ~1; while (atomic_cmpxchg(lock, old, old | 1) != old);",
            FREE,
        ),
        ("int e = 0; while (!atomic_compare_exchange_weak(atom, &e, 1)) e = zero;", FREE),
        (
            "int turn = atomic_inc(lock + 1); while (atomic_add(lock, zero) != turn);",
            "atomic_inc(lock);",
        ),
        (
            "int turn = atomic_inc(lock + 1); while (*lock != turn) mem_fence(CLK_GLOBAL_MEM_FENCE);",
            "++*lock;",
        ),
        (
            "int s = 0; while (atomic_xchg(lock + s, id + 1)) s = (s + 1) % (zero + 1);",
            "atomic_xchg(lock + s, 0);",
        ),
        ("while (!try_lock(lock));", FREE),
        ("take(lock);", FREE),
        (
            "if (id & 1) goto test; again: o[2] = 1; test: if (atomic_xchg(lock, id + 1)) goto again;",
            FREE,
        ),
    ];
    let fence = "mem_fence(CLK_GLOBAL_MEM_FENCE);";
    count(
        locks.into_iter().map(|(take, give)| format!("{take} {fence} o[0] += 1; {fence} {give}")),
    );
}

#[test]
fn what_is_read_under_a_lock_outlasts_a_barrier() {
    let fence = "mem_fence(CLK_GLOBAL_MEM_FENCE);";
    count(["while (atomic_xchg(lock, 1));", "take(lock);"].into_iter().map(|take| {
        format!(
            "{take} {fence} int ticket = lock[1]; lock[1] = ticket + 1; {fence} atomic_xchg(lock, 0);
             barrier(CLK_GLOBAL_MEM_FENCE);
             if (ticket < 32) atomic_add(o, 2);"
        )
    }));
}

#[test]
fn a_wait_ends_where_the_ways_round_a_barrier_meet() {
    let barrier = "barrier(CLK_GLOBAL_MEM_FENCE);";
    let (take, give) = ("while (atomic_xchg(lock, 1));", "atomic_xchg(lock, 0);");
    let wait = "if (get_sub_group_id() == 0) while (!atomic_load(atom));";
    let signal = "if (get_sub_group_id() == 1) atomic_store(atom, 1);";
    let bodies = [
        format!("if (!zero) {{ {barrier} {take} }} atomic_inc(o); if (!zero) {give}"),
        format!("if (!zero) {{ {barrier} {wait} }} {signal} atomic_inc(o);"),
        format!("{take} for (int i = 0; i < zero; i++) {barrier} atomic_inc(o); {give}"),
    ];
    count(bodies.into_iter());
}

#[test]
fn loops_that_wait_for_nobody_stay_vectorized() {
    let bodies = [
        "add(lock, 1); add(lock + 1, id); atomic_inc(o);",
        "for (int p = 0; p < 2 + zero; p++) {
             int e = 0; while (!atomic_compare_exchange_weak(atom + p, &e, e + 1)); }
         atomic_store(atom + 3 + id % 2, 1); atomic_inc(o);",
        "int old = *lock, seen; while (old < id && (seen = atomic_cmpxchg(lock, old, id)) != old) old = seen;
         atomic_inc(lock + 1 + id % 2); atomic_inc(o);",
        "for (int task = atomic_inc(lock); task < 64; task = atomic_inc(lock)) atomic_inc(o); atomic_inc(lock + 1);",
        "int s = id % 7; while (atomic_cmpxchg(lock + s, 0, id + 1)) s++; atomic_inc(o);",
    ];
    let log = count(bodies.into_iter().map(String::from));
    assert!(!log.contains("stays scalar"), "{log}");
}
