//! Valid kernels on the edges of what the CPU's back ends may assume.

use crate::harness::*;

/// Runs `check` with one work-item at a time and with vectors of them, at each level that this CPU has.
fn with_each_plan(check: impl Fn(&str)) {
    for level in oxcl_target::CpuLevel::available() {
        in_child(&[("OXCL_CPU", &level.to_string())], || {
            ["", "-cl-oxcl-plan=width=1"].into_iter().for_each(&check)
        });
    }
}

fn counting<const N: usize>(source: &str, options: &str) -> [i32; N] {
    let found = run(source, options, range(&[1], &[]), &(1..=4096).collect::<Vec<i32>>());
    std::array::from_fn(|index| found[index])
}

#[test]
fn the_unused_part_of_a_vector_takes_no_place_of_a_live_value() {
    let source = "#define CALL __builtin_memcpy(o + 2000, o + 3000, o[7])
    kernel void k(global int *o) {
        global long16 *p = (global long16 *)o;
        global int4 *q = (global int4 *)o;
        long16 v;
        if (o[0] == 1) { v = p[1] * p[2]; CALL; p[3] = v; } else { v = p[4] + p[5]; CALL; p[6] = v; }
        int4 z = q[40] * 3, y = q[41] * 5, x = q[42] * 7;
        int e = v[15];
        CALL;
        q[0] = z + e; q[1] = y; q[2] = x;
    }";
    with_each_plan(|options| {
        assert_eq!(counting(source, options), [161, 162, 163, 164].map(|z| 3 * z + 63 * 95))
    });
}

#[test]
fn a_constant_in_memory_meets_a_long_immediate() {
    let source = "constant long long wide[2] = {-3, 5000};
    constant long table[2] = {5000, 7};
    kernel void k(global int *o) {
        o[0] = (int)wide[1] * 1000;
        o[1] = (long)*(global int *constant *)table == 5000;
    }";
    with_each_plan(|options| assert_eq!(counting(source, options), [5_000_000, 1]));
}

#[test]
#[cfg(target_arch = "x86_64")]
fn inline_assembly_takes_registers_constants_and_several_outputs() {
    let source = r#"kernel void k(global int *o) {
        uint low, high, rotated = o[0], counted = o[4], sum = 0;
        float root = o[15];
        asm("mull %3" : "=a"(low), "=d"(high) : "a"(o[5]), "r"(-o[6]) : "cc");
        asm("rorl %%cl, %0; addl %2, %0" : "+r"(rotated) : "c"(o[3]), "i"(9) : "flags");
        asm("1: addl %0, %1\n decl %0\n jnz 1b" : "+r"(counted), "+r"(sum));
        asm("sqrtss %1, %0" : "=x"(root) : "x"(root));
        o[0] = low; o[1] = high; o[2] = rotated; o[3] = sum; o[4] = root;
    }"#;
    with_each_plan(|options| assert_eq!(counting(source, options), [-42, 5, (1 << 28) + 9, 15, 4]));
}

#[test]
#[cfg(target_arch = "aarch64")]
fn inline_assembly_takes_registers_constants_and_several_outputs() {
    let source = r#"kernel void k(global int *o) {
        long sum, product;
        asm("add %0, %2, %4\n mul %1, %2, %3" : "=&r"(sum), "=&r"(product) : "r"((long)o[5]), "r"((long)o[6]), "i"(9));
        o[0] = sum; o[1] = product;
    }"#;
    with_each_plan(|options| assert_eq!(counting(source, options), [15, 42]));
}

#[test]
#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
fn llvm_makes_the_code_that_a_plan_or_rare_assembly_asks_it_for() {
    let plain = "kernel void k(global int *o) { o[0] = o[2] < o[3]; }";
    assert_eq!(counting(plain, "-cl-oxcl-plan=llvm=1"), [1]);
    let rare = r#"kernel void k(global int *o) {
        int added = o[9];
        asm volatile("lock; xaddl %0, (%1)" : "+r"(added) : "r"(o) : "memory");
        o[1] = added;
    }"#;
    assert_eq!(counting(rare, ""), [11, 1]);
}

#[test]
#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
fn llvm_is_not_loaded_beside_a_global_one_of_another_version() {
    let folder = tempfile::tempdir().unwrap();
    let (source, other) = (folder.path().join("other.c"), folder.path().join("other.so"));
    let text = "void LLVMContextCreate(void) { __builtin_trap(); }
        void LLVMGetVersion(unsigned *major) { *major = 19; }";
    std::fs::write(&source, text).unwrap();
    let mut compile = std::process::Command::new("cc");
    assert!(compile.args(["-shared", "-o"]).args([&other, &source]).status().unwrap().success());
    let variables =
        [("LD_PRELOAD", other.to_str().unwrap()), ("OXCL_CACHE", "0"), ("OXCL_LOG", "1")];
    let output = in_child(&variables, || {
        let (session, source) = (Session::cpu(), "kernel void k(global int *o) { *o += 2; }");
        let out = session.buffer(&[5]);
        let launch = |options| session.kernel(source, options).run(&range(&[1], &[]), &[&out]);
        launch("").unwrap();
        assert_eq!(out.read(), [7]);
        assert!(launch("-cl-oxcl-plan=llvm=1").is_err());
    });
    let log = String::from_utf8(output.unwrap().stderr).unwrap();
    assert!(log.contains("beside the other LLVM"), "{log}");
}
