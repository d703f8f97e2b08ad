//! Checks, summaries, linking and program binaries.

use oxcl_compiler::{
    Access, AddressSpace, BinaryKind, Emit, Error, Extent, Flags, ImageKind, Options,
    ParameterKind, Program, Uses, compile, link, rebuild,
};
use oxcl_target::Target;

use crate::{build, refusal, source, succeed, try_build};

const CPU: &str = "x86-64-v3";

fn cpu() -> Target {
    Target::named(CPU).unwrap()
}

fn object(text: &str, options: &str) -> Program {
    succeed(compile(source(text), &Options::parse(options).unwrap(), &cpu()))
}

fn linked(inputs: &[&Program], options: &str) -> Program {
    succeed(link(inputs, &Options::parse_for_link(options).unwrap(), &cpu()))
}

#[test]
fn a_clean_build_has_an_empty_log() {
    let outcome = try_build("kernel void k(global int *o) { *o = 1; }", "", CPU);
    assert_eq!((outcome.log.as_str(), outcome.result.is_ok()), ("", true));
}

#[test]
fn the_summary_describes_parameters_and_memory() {
    let text = "typedef struct { char c; long l; } Pair;
        int pick(int i) { int table[10] = {i}; return table[i]; }
        kernel __attribute__((reqd_work_group_size(8, 2, 1)))
        void k(global int *o, Pair pair, float3 v, write_only image2d_t image, local short *l) {
            local int shared[32];
            shared[*o] = pick(*o);
        }";
    let program = build(text, "", CPU);
    let [kernel] = program.kernels() else { panic!("there is one kernel") };
    let kinds: Vec<_> = kernel.parameters.iter().map(|parameter| parameter.kind).collect();
    let expected = [
        ParameterKind::Pointer(AddressSpace::Global),
        ParameterKind::Value(Extent { size: 16, align: 8 }),
        ParameterKind::Value(Extent { size: 16, align: 16 }),
        ParameterKind::Image(ImageKind::D2, Access::WriteOnly),
        ParameterKind::Pointer(AddressSpace::Local),
    ];
    assert_eq!(kinds, expected);
    assert_eq!(kernel.attributes, "reqd_work_group_size(8,2,1)");
    assert_eq!((kernel.local_bytes, kernel.private_bytes), (128, 40));
}

#[test]
fn the_summary_tells_what_a_kernel_sees_of_its_group() {
    let group = Uses::WORK_GROUP;
    for (body, uses) in [
        ("o[get_global_id(0)] = get_global_size(1);", Uses::empty()),
        ("*o = get_local_id(0);", group),
        ("*o = get_num_groups(0);", group),
        ("barrier(CLK_GLOBAL_MEM_FENCE);", group | Uses::BARRIERS),
        ("*o = work_group_any(*o);", group | Uses::BARRIERS),
        ("*o = sub_group_reduce_add(*o);", group | Uses::SUB_GROUPS),
        (r#"printf("%d", *o);"#, Uses::PRINTF),
    ] {
        let text =
            format!("void f(global int *o) {{ {body} }} kernel void k(global int *o) {{ f(o); }}");
        assert_eq!(build(&text, "-cl-std=CL3.0", CPU).kernels()[0].uses, uses, "{body}");
    }
}

#[test]
fn a_program_that_cannot_run_does_not_build() {
    for (text, cause) in [
        (
            "int f(void);\nkernel void k(global int *o) { *o = f(); }",
            "undefined function 'f', used at test.cl:2",
        ),
        (
            "extern constant int c; kernel void k(global int *o) { *o = c; }",
            "undefined variable 'c'",
        ),
        (
            "int f(int n) { return n ? f(n - 1) : 0; } kernel void k(global int *o) { *o = f(*o); }",
            "f calls f, used at test.cl:1",
        ),
        ("kernel void k(global int *o) { local int big[1 << 24]; *o = big[*o]; }", "local memory"),
        ("kernel void k(global int *o) { int big[1 << 26]; *o = big[*o]; }", "private memory"),
        (
            r#"kernel void k(void) { __asm__ volatile("no_such_instruction"); }"#,
            "no_such_instruction",
        ),
    ] {
        let log = refusal(text, "", CPU);
        assert!(log.contains(cause), "{log}");
    }
}

#[test]
fn a_deep_tree_of_calls_builds_unless_it_must_be_inlined() {
    let doubling =
        |level| format!("int f{level}(int x) {{ return f{0}(x) ^ f{0}(x + 1); }}", level - 1);
    let levels: String = (1..=40).map(doubling).collect();
    let text = |leaf: &str| {
        format!(
            "int f0(int x) {{ return {leaf}; }} {levels} kernel void k(global int *o) {{ *o = f40(*o); }}"
        )
    };
    // A call for a whole sub-group has no room for each lane's large array.
    let bulky = "({ int a[300] = {0}; a[x] = 1; sub_group_reduce_add(a[x / 2]); })";
    assert!(refusal(&text(bulky), "", CPU).contains("limit of 1000000"));
    for leaf in [
        "x * x",
        "x * get_global_id(0)",
        "sub_group_reduce_add(x)",
        "barrier(CLK_LOCAL_MEM_FENCE), x * x",
    ] {
        build(&text(leaf), "", CPU).cpu_code(0, &Default::default()).unwrap();
    }
}

/// In full view of LLVM, such a chain would take years.
#[test]
fn a_chain_of_loops_that_share_a_counter_builds() {
    let counters =
        [("int i = 0", "i < 4"), ("ushort i = 0", "i < 4"), ("global int *i = o", "i < o + 4")];
    for (counter, test) in counters {
        let link =
            |k| format!("while (n <= 0 && {test}) i++; o[{k}] += 1; if (o[{k} + n] == 7) break;");
        let links: String = (0..60).map(link).collect();
        let text = format!(
            "kernel void k(global int *o, int n) {{ {counter}; do {{ {links} }} while (0); *o = (size_t)i; }}"
        );
        for target in [CPU, "aarch64", "sm_90", "gfx1100", "cypress"] {
            assert!(!build(&text, "", target).emit(Emit::Assembly).unwrap().is_empty());
        }
    }
}

#[test]
fn a_gather_by_lanes_that_seldom_runs_lies_outside_its_loop() {
    let text = "kernel void k(global float *o, global const float *in, uint n) {
        uint g = get_global_id(0);
        for (uint i = 0; i < n; i++) o[g] += in[i * n + g];
    }";
    let listing = build(text, "", "aarch64").emit(Emit::Assembly).unwrap();
    let listing = String::from_utf8(listing).unwrap();
    let (hot, cold) = listing.split_once("\tret").unwrap();
    assert!(!hot.contains("ld1 ") && cold.contains("ld1 "), "{listing}");
}

#[test]
fn opt_disable_leaves_loops_rolled() {
    let text = "kernel void k(global float *o) { for (int i = 0; i < 4; i++) o[i] = sqrt(o[i]); }";
    let roots = |options| {
        let listing = build(text, options, CPU).emit(Emit::LlvmIr).unwrap();
        String::from_utf8(listing).unwrap().matches("@llvm.sqrt").count()
    };
    assert!(roots("-cl-opt-disable") < roots(""));
}

#[test]
fn a_linked_program_is_relaxed_only_as_far_as_every_part() {
    let callee = object("int f(void) { return 1; }", "");
    let caller =
        object("int f(void); kernel void k(global int *o) { *o = f(); }", "-cl-denorms-are-zero");
    let flushes = |library: &str, options| {
        let program = linked(&[&caller, &linked(&[&callee], library)], options);
        assert_eq!(program.kernels().len(), 1);
        program.options().flags.contains(Flags::DENORMS_ARE_ZERO)
    };
    assert!(!flushes("-create-library -enable-link-options", ""));
    assert!(flushes("-create-library -enable-link-options", "-cl-denorms-are-zero"));
    assert!(!flushes("-create-library", "-cl-denorms-are-zero"));
}

#[test]
fn a_binary_keeps_its_type_options_and_kernels() {
    let text =
        "kernel void first(global int *o, int n) { *o = n + N; } kernel void second(void) {}";
    let options = r#"-D "N=1 + 1" -cl-mad-enable -g"#;
    let original = build(text, options, "aarch64");
    for program in [&build(text, options, CPU), &object(text, options)] {
        let loaded =
            Program::from_binary(&program.to_binary(), &Target::named("aarch64").unwrap()).unwrap();
        assert_eq!((loaded.kind(), loaded.options().text.as_str()), (program.kind(), options));
        assert_eq!(loaded.source("test.cl"), Some(text.as_bytes()));
        assert_eq!(loaded.to_binary(), program.to_binary());
        let executable = succeed(rebuild(&loaded));
        assert_eq!(
            (executable.kind(), executable.kernels()),
            (BinaryKind::Executable, original.kernels())
        );
    }
}

#[test]
fn a_binary_holds_source_only_when_asked_to() {
    let binary = build("kernel void k(void) {} // secret", "", CPU).to_binary();
    assert!(!binary.windows(6).any(|bytes| bytes == b"secret"));
}

#[test]
fn damaged_and_foreign_binaries_are_refused() {
    let binary = build("kernel void k(global int *o) { *o = 5; }", "", CPU).to_binary();
    let is_refused = |bytes: &[u8], target: &Target| {
        matches!(Program::from_binary(bytes, target), Err(Error::Binary(_)))
    };
    for at in 0..binary.len() {
        let mut flipped = binary.clone();
        flipped[at] ^= 1 << (at % 8);
        assert!(is_refused(&flipped, &cpu()) && is_refused(&binary[..at], &cpu()), "at byte {at}");
    }
    assert!(is_refused(&binary, &Target::named("sm_90").unwrap()));
}
