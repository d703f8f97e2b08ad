//! Planted bugs are found at their line, and their corrected twins are silent.

use std::ptr::null_mut;

use oxcl_sanitize::{Finding, Kind, Kind::*, Memory, Place, read_findings};

use crate::harness::*;
use crate::spirv::{by_us, from_il};

/// Each kernel runs as 4 groups of 16. `a`, `b` and `table` have 64 ints, `frozen` is a read-only
/// buffer, `part` is the first 32 ints of a larger buffer, `heap` is 64 ints of SVM, `links[0]` holds
/// another such allocation, `nothing` is null, `l` has 16 ints and `n` is 64. Nothing has written
/// the last 16 of the 64 ints of `blank`.
const PRELUDE: &str = "typedef struct { int x[4]; } Row; constant int primes[4] = {2, 3, 5, 7}; \
    global int first[8], second[64]; \
    kernel void NAME(global int *a, global int *b, constant int *table, global int *frozen, \
    global int *part, global int *heap, global ulong *links, global int *nothing, local int *l, int n, global int *blank) { \
    int g = get_global_id(0), i = get_local_id(0), group = get_group_id(0);";

/// `BUG(wrong, right)` is the difference between the twins. The finding is on the line marked `//!`.
const CASES: &[(Kind, &str)] = &[
    (OutOfBounds, "a[g + BUG(1, 0)] = 1; //!"),
    (OutOfBounds, "a[g] = 0;\n if (g >= BUG(0, 1)) a[g] = b[g - 1]; //!"),
    (OutOfBounds, "a[g * BUG(1000000007L, 1)] = g; //!"),
    (OutOfBounds, "a[g] = table[BUG(n, n - 1)]; //!"),
    (OutOfBounds, "a[g] = primes[g % BUG(5, 4)]; //!"),
    (OutOfBounds, "if (g < BUG(33, 32)) part[g] = g; //!"),
    (OutOfBounds, "heap[g + BUG(1, 0)] = g; //!"),
    (OutOfBounds, "global int *far = (global int *)links[0];\n far[g + BUG(1, 0)] = g; //!"),
    (OutOfBounds, "l[i + BUG(1, 0)] = i; //!"),
    (
        OutOfBounds,
        "local int tile[BUG(15, 16)];\n tile[i] = g; //!\n barrier(CLK_LOCAL_MEM_FENCE); a[g] = tile[0];",
    ),
    (OutOfBounds, "int own[8] = {0};\n own[g % BUG(9, 8)] = 1; //!\n a[g] = own[n % 8];"),
    (OutOfBounds, "Row row = {{1, 2, 3, 4}};\n a[g] = row.x[g % BUG(5, 4)]; //!"),
    (OutOfBounds, "a[g] = vload4(0, b + min(g, BUG(61, 60))).w; //!"),
    (OutOfBounds, "if (g < BUG(17, 16)) ((global Row *)a)[g] = ((global Row *)b)[0]; //!"),
    (OutOfBounds, "global int *p = g % 2 ? a : part;\n if (g < BUG(64, 32)) p[g] = 1; //!"),
    (
        OutOfBounds,
        "int sum = 0;\n for (global int *p = b; p < b + n + BUG(1, 0); p++)\n sum += *p; //!\n a[g] = sum;",
    ),
    (OutOfBounds, "atomic_inc(&a[n - BUG(0, 1)]); //!"),
    (OutOfBounds, "if (g < BUG(9, 8)) first[g] = second[g]; //!"),
    (OutOfBounds, "int unused = b[g + BUG(1, 0)]; //!"),
    (
        DataRace,
        "global int4 *v = (global int4 *)a; if (g == 0) v->x = 1;\n if (g == 1) b[0] = v->BUG(x, y); //!",
    ),
    (NullPointer, "if (BUG(1, nothing)) nothing[g] = 1; //!"),
    (Misaligned, "a[g] = *(global int *)((global char *)b + BUG(2, 4)); //!"),
    (Misaligned, "if (g == 0) *(global int4 *)(a + BUG(1, 4)) = n; //!"),
    (ReadOnly, "BUG(frozen, a)[g] = b[g]; //!"),
    (ReadOnly, "atomic_xchg(BUG(frozen, a), 1); //!"),
    (ReadOnly, "BUG(frozen, a)[g] = 1; //!\n b[g] = 1 / BUG(frozen, a)[g];"),
    (DataRace, "a[BUG(g / 2, g)] = g; //!"),
    (DataRace, "a[BUG(i, g)] = g; //!"),
    (DataRace, "BUG(a[0] += 1, atomic_inc(a)); //!"),
    (DataRace, "a[g] = g;\n barrier(CLK_GLOBAL_MEM_FENCE);\n b[g] = a[g ^ BUG(16, 1)]; //!"),
    (
        DataRace,
        "a[g] = g;\n barrier(BUG(CLK_LOCAL_MEM_FENCE, CLK_GLOBAL_MEM_FENCE));\n b[g] = a[g ^ 1]; //!",
    ),
    (
        DataRace,
        "l[i] = 0; barrier(CLK_LOCAL_MEM_FENCE);\n l[i] = g;\n BUG(, barrier(CLK_LOCAL_MEM_FENCE));\n a[g] = l[15 - i]; //!",
    ),
    (
        DataRace,
        "l[i] = g; barrier(CLK_LOCAL_MEM_FENCE);\n int next = l[(i + 1) % 16];\n BUG(, barrier(CLK_LOCAL_MEM_FENCE));\n l[i] = next; //!",
    ),
    (
        DataRace,
        "if (i == 0) l[0] = 0; barrier(CLK_LOCAL_MEM_FENCE);\n atomic_inc(l);\n BUG(, barrier(CLK_LOCAL_MEM_FENCE));\n a[g] = l[0]; //!",
    ),
    (DataRace, "((global char *)a)[BUG(g & ~1, g)] = g; //!"),
    (
        DataRace,
        "l[i] = 0; barrier(CLK_LOCAL_MEM_FENCE); l[i] = g;\n BUG(, sub_group_barrier(CLK_LOCAL_MEM_FENCE));\n a[g] = l[i ^ 1]; //!",
    ),
    (
        DataRace,
        "if (i != 0) return;\n b[group] = g;\n \
        if (atomic_fetch_add_explicit((global atomic_int *)a, 1, BUG(memory_order_relaxed, memory_order_acq_rel)) == 3)\n a[1] = b[0]; //!",
    ),
    (
        DataRace,
        "if (i != 0) return;\n b[group] = g; BUG(, mem_fence(CLK_GLOBAL_MEM_FENCE));\n \
        if (atomic_inc(a) < 3) return; mem_fence(CLK_GLOBAL_MEM_FENCE);\n a[1] = b[0]; //!",
    ),
    (
        DivergentBarrier,
        "if (BUG(i < 8, group < 2))\n barrier(CLK_LOCAL_MEM_FENCE); //!\n a[g] = 1;",
    ),
    (
        DivergentBarrier,
        "if (g >= BUG(60, 48)) return;\n barrier(CLK_LOCAL_MEM_FENCE); //!\n a[g] = 1;",
    ),
    (
        DivergentBarrier,
        "for (int k = BUG(i, 0); k < n - 8; k += 16)\n barrier(CLK_LOCAL_MEM_FENCE); //!",
    ),
    (
        UninitializedRead,
        "if (i < BUG(15, 16)) l[i] = g; barrier(CLK_LOCAL_MEM_FENCE);\n a[g] = l[15 - i]; //!",
    ),
    (
        UninitializedRead,
        "local int count; if (BUG(g, i) == 0) count = 0; barrier(CLK_LOCAL_MEM_FENCE);\n a[g] = atomic_inc(&count); //!",
    ),
    // Each twin reads what nothing wrote too, but discards it.
    (UninitializedRead, "int x = blank[g]; //!\n if (g < BUG(49, 48)) a[g] = 2 * x + 1;"),
    (UninitializedRead, "int x = blank[g]; //!\n a[g] = g < BUG(49, 48) ? x : 0;"),
    (
        UninitializedRead,
        "int x = blank[g]; //!\n int is_set = n > BUG(64, 0); if (x > 3) is_set = 1; if (is_set) a[g] = 1;",
    ),
    (UninitializedRead, "int x = blank[g]; //!\n a[g] = x * (g < BUG(49, 48));"),
    (UninitializedRead, "int x = blank[g]; //!\n if (g < BUG(49, 48) && x > 0) atomic_inc(a);"),
    (UninitializedRead, "int x = blank[g]; //!\n if (g >= BUG(49, 48) || x > 0) atomic_inc(a);"),
    (UninitializedRead, "int x = blank[g]; //!\n a[g] = b[g < BUG(49, 48) ? x & 7 : 0];"),
    (
        UninitializedRead,
        "float x = as_float(blank[g]); //!\n float sum = 0; for (int k = 0; k < n; k++) if (g < BUG(49, 48)) sum += sqrt(x + k);\n a[g] = sum;",
    ),
    (
        UninitializedRead,
        "l[i] = blank[g]; //!\n barrier(CLK_LOCAL_MEM_FENCE);\n if (g < BUG(49, 48)) a[g] = l[15 - i];",
    ),
    (
        UninitializedRead,
        "l[i] = blank[g]; //!\n if (n > BUG(64, 0)) l[i] = 0;\n barrier(CLK_LOCAL_MEM_FENCE); a[g] = l[15 - i];",
    ),
    (
        UninitializedRead,
        "int x = blank[(g & 1) * 63]; //!\n a[g] = sub_group_broadcast(x, BUG(1, 0));",
    ),
    (
        UninitializedRead,
        "int4 v = vload4(15, blank); //!\n BUG(, v.lo = v.hi = n); if (g == 0) vstore4(v + 1, 0, a);",
    ),
    (UninitializedRead, "if (g == 0) *(global Row *)a = ((global Row *)blank)[BUG(12, 11)]; //!"),
    (DivisionByZero, "a[g] = BUG(1, g) ? n / g : 0; //!"),
    (DivisionByZero, "a[g] = ((uint2)n % (uint2)(1, i + BUG(0, 1))).y; //!"),
];

static ONE: i32 = 1;

fn launch(session: &Session, name: &str, definition: &str, body: &str) {
    let source = format!("#define BUG(wrong, right) {definition}\n{PRELUDE}\n{body}\n}}");
    let program = session.build(source, &format!("-cl-std=CL3.0 -DNAME={name}")).unwrap();
    let kernel = program.kernel(name);
    let [a, b, table] = [(); 3].map(|()| session.buffer(&[0_i32; 64]));
    let whole = session.buffer(&[0_i32; 128]);
    let region = cl_buffer_region { origin: 0, size: 128 };
    let region = (&raw const region).cast();
    let part =
        create!(clCreateSubBuffer(whole.handle, 0, CL_BUFFER_CREATE_TYPE_REGION, region)).unwrap();
    let frozen =
        create!(clCreateBuffer(session.context, CL_MEM_READ_ONLY, 256, null_mut())).unwrap();
    let blank = create!(clCreateBuffer(session.context, 0, 256, null_mut())).unwrap();
    let (queue, one) = (session.queue, (&raw const ONE).cast());
    checked(cl!(clEnqueueFillBuffer(queue, blank, one, 4, 0, 192, 0, null_mut(), null_mut())))
        .unwrap();
    let [heap, far] = [(); 2].map(|()| cl!(clSVMAlloc(session.context, CL_MEM_READ_WRITE, 256, 0)));
    let links = session.buffer(&[far as u64]);
    let nothing = Handle(null_mut());
    let arguments: [&dyn Argument; 11] = [
        &a,
        &b,
        &table,
        &Handle(frozen),
        &Handle(part),
        &nothing,
        &links,
        &nothing,
        &Local(64),
        &64,
        &Handle(blank),
    ];
    kernel.set(&arguments).unwrap();
    checked(cl!(clSetKernelArgSVMPointer(kernel.handle, 5, heap))).unwrap();
    kernel.run(&range(&[64], &[16]), &[]).unwrap();
}

/// What the sanitizer finds while `work` runs. `None` in the child process.
fn findings_of(log_name: &str, work: impl FnOnce(&Session)) -> Option<Vec<Finding>> {
    let log = format!("{}/{log_name}.jsonl", env!("CARGO_TARGET_TMPDIR"));
    std::fs::write(&log, "").unwrap();
    in_child(&[("OXCL_SANITIZE", &log)], || work(&Session::cpu()))?;
    Some(read_findings(&std::fs::read(log).unwrap()))
}

fn launch_all(session: &Session, definition: &str) {
    for (index, (_, body)) in CASES.iter().enumerate() {
        launch(session, &format!("case{index}"), definition, body);
    }
}

#[test]
fn each_planted_bug_is_found_at_its_line() {
    let Some(findings) = findings_of("bugs", |session| launch_all(session, "wrong")) else {
        return;
    };
    let is_missed = |&(index, &(kind, body)): &(usize, &(Kind, &str))| {
        let line = 3 + body.lines().position(|line| line.ends_with("//!")).unwrap() as u32;
        let mut own = findings.iter().filter(|it| it.kernel == format!("case{index}")).peekable();
        let is_right = |it: &Finding| {
            it.kind == kind && [&it.at].into_iter().chain(&it.other).any(|party| party.line == line)
        };
        own.peek().is_none() || !own.all(is_right)
    };
    let missed: Vec<_> = CASES.iter().enumerate().filter(is_missed).collect();
    let report: Vec<_> = findings.iter().map(Finding::to_string).collect();
    assert!(missed.is_empty(), "{}\nmissed: {missed:#?}", report.join("\n"));
}

#[test]
fn the_corrected_twins_are_silent() {
    let Some(findings) = findings_of("twins", |session| launch_all(session, "right")) else {
        return;
    };
    assert_eq!(findings, []);
}

#[test]
fn a_finding_has_the_details_and_the_access_is_suppressed() {
    let source = "kernel void k(global int *in, global int *out) {\n    \
        out[get_global_id(0)] = 1 + in[get_global_id(0) + 2];\n}";
    let work = |session: &Session| {
        let (input, output) = (session.buffer(&[5_i32; 8]), session.buffer(&[0_i32; 8]));
        let kernel = session.kernel(source, "");
        (0..3).for_each(|_| kernel.run(&range(&[8], &[4]), &[&input, &output]).unwrap());
        assert_eq!(output.read(), [6, 6, 6, 6, 6, 6, 1, 1]);
    };
    let Some(findings) = findings_of("details", work) else { return };
    let [Finding { at, place, count: 6, .. }] = &findings[..] else { panic!("{findings:#?}") };
    let wanted = Place {
        object: "in".into(),
        memory: Memory::Global,
        offset: 32,
        bytes: 4,
        object_size: 32,
    };
    assert_eq!(place, &Some(wanted));
    assert_eq!(
        [at.global_id, at.local_id, at.group_id],
        [[6, 0, 0], [2, 0, 0], [1, 0, 0]].map(Some)
    );
    assert_eq!(at.source_line.as_deref(), source.lines().nth(1));
}

#[test]
fn a_reduction_in_a_large_and_then_a_short_group_is_silent() {
    let source = "kernel void k(global int *sums, local int *l) {
        int i = get_local_id(0);
        l[i] = 1;
        for (int step = 128; step > 0; step /= 2) {
            barrier(CLK_LOCAL_MEM_FENCE);
            if (i < step && i + step < get_local_size(0)) l[i] += l[i + step];
        }
        int total = work_group_broadcast(i == 0 ? l[0] : 0, 0) + work_group_reduce_min(i);
        if (i == 1) sums[get_group_id(0)] = total;
    }";
    let work = |session: &Session| {
        let (kernel, sums) = (session.kernel(source, "-cl-std=CL3.0"), session.buffer(&[0_i32; 2]));
        kernel.run(&range(&[301], &[200]), &[&sums, &Local(800)]).unwrap();
        assert_eq!(sums.read(), [200, 101]);
    };
    let Some(findings) = findings_of("reduction", work) else { return };
    assert_eq!(findings, []);
}

#[test]
fn structs_of_one_size_keep_their_names() {
    let source = "typedef struct { int x[1]; } Row;
        kernel void k(global int *o, Row first, Row second) { *o = first.x[*o] + second.x[*o + 1]; }";
    let work = |session: &Session| {
        let out = session.buffer(&[0_i32]);
        session.kernel(source, "").run(&range(&[1], &[]), &[&out, &1, &2]).unwrap();
    };
    let Some(findings) = findings_of("structs", work) else { return };
    let [Finding { place: Some(place), .. }] = &findings[..] else { panic!("{findings:#?}") };
    assert_eq!(place.object, "second");
}

#[test]
fn calls_are_inlined_past_the_usual_budget_or_else_reported() {
    let levels = (1..=11).map(|it| format!("int f{it}(int x) {{ return f{0}(f{0}(x)); }}", it - 1));
    let source = format!(
        "int f0(int x) {{ return x * x + 1; }} {} kernel void NAME(global int *o) {{ *o = f11(*o); }}",
        levels.collect::<String>()
    );
    let work = |session: &Session| {
        for (name, options) in [("whole", ""), ("cut", "-cl-oxcl-budget=100")] {
            let kernel =
                session.build(&source, &format!("-DNAME={name} {options}")).unwrap().kernel(name);
            kernel.run(&range(&[1], &[]), &[&session.buffer(&[0_i32])]).unwrap();
        }
    };
    let Some(findings) = findings_of("calls", work) else { return };
    let is_right = |it: &Finding| (it.kind, &*it.kernel) == (UncheckedCall, "cut");
    assert!(!findings.is_empty() && findings.iter().all(is_right), "{findings:#?}");
}

#[test]
fn spirv_is_checked_too() {
    let work = |session: &Session| {
        let program =
            from_il(session, &by_us("kernel void k(global int *o) { o[get_global_id(0)] = 1; }"));
        program.build("").unwrap();
        program.kernel("k").run(&range(&[5], &[]), &[&session.buffer(&[0_i32; 4])]).unwrap();
    };
    let Some(findings) = findings_of("spirv", work) else { return };
    let [Finding { kind: OutOfBounds, place: Some(place), count: 1, .. }] = &findings[..] else {
        panic!("{findings:#?}")
    };
    assert_eq!((place.offset, place.object_size), (16, 16));
}
