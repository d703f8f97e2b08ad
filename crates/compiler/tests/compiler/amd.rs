//! AMD's targets, checked with LLVM's own tools and against clang.

use std::fs;

use object::{Object, ObjectSection, ObjectSymbol};
use oxcl_compiler::{Emit, Options, Program, compile, link};
use oxcl_target::{Capability, Family, Target};

use crate::support::{benchmarks, builtin_calls, emit, text, tool};
use crate::{build, refusal, source, succeed};

const CHIPS: [&str; 7] = ["gfx803", "gfx906", "gfx90a", "gfx942", "gfx1030", "gfx1100", "gfx1201"];

const SAXPY: &str = "kernel void saxpy(float a, global const float *x, global float *y) {
    size_t i = get_global_id(0);
    y[i] += a * x[i];
}";

const REDUCTION: &str = "kernel void sum(global const int *in, global int *out) {
    local int partial[64];
    size_t me = get_local_id(0);
    partial[me] = in[get_global_id(0)];
    for (uint step = 32; step > 0; step /= 2) {
        barrier(CLK_LOCAL_MEM_FENCE);
        if (me < step) partial[me] += partial[me + step];
    }
    if (me == 0) out[get_group_id(0)] = partial[0];
}";

/// Checks the code object, and gives what `llvm-readelf` says of it.
fn inspect(program: &Program) -> String {
    let code = emit(program, Emit::Code);
    let report = text(tool("llvm-readelf-22 --all --hash-symbols", &code));
    let file = object::File::parse(&*code).unwrap();
    assert!(file.symbols().chain(file.dynamic_symbols()).all(|symbol| !symbol.is_undefined()));
    let hashed = report.split_once("Symbol table of .hash").unwrap().1;
    for kernel in program.kernels() {
        assert!(hashed.contains(&format!(" {}.kd\n", kernel.name)), "{}", kernel.name);
    }
    let disassembly = text(tool("llvm-objdump-22 --disassemble", &code));
    assert!(disassembly.contains("s_endpgm") && !disassembly.contains(".long"), "{program:?}");
    report
}

#[test]
fn the_benchmark_compiles() {
    let sources: Vec<_> =
        benchmarks().iter().map(|path| fs::read_to_string(path).unwrap()).collect();
    for chip in CHIPS {
        let (target, options) = (Target::named(chip).unwrap(), Options::default());
        let fitting = sources
            .iter()
            .filter(|text| target.has(Capability::CImages) || !text.contains("image2d_t"));
        let objects: Vec<_> =
            fitting.map(|text| succeed(compile(source(text), &options, &target))).collect();
        inspect(&succeed(link(&objects.iter().collect::<Vec<_>>(), &options, &target)));
    }
}

#[test]
fn every_processor_compiles() {
    for target in Target::all().filter(|target| target.family() == Family::Amdgcn) {
        let code = emit(&build(REDUCTION, "", &target.name), Emit::Code);
        let id = format!("amdgcn-amd-amdhsa--{}", target.name);
        assert!(code.windows(id.len()).any(|bytes| bytes == id.as_bytes()), "{id}");
    }
}

#[test]
fn every_generation_and_mode_has_code_for_its_extensions() {
    let source = include_str!("amd_hardware.cl");
    for (target, fact) in [
        ("gfx1250", ".wavefront_size: 32"),
        ("gfx90a:xnack-", "amdgcn-amd-amdhsa--gfx90a:xnack-"),
        ("gfx1030:wavefrontsize64+", ".wavefront_size: 64"),
        ("gfx1100:wavefrontsize64+", ".wavefront_size: 64"),
        ("gfx1201:cumode+", ".workgroup_processor_mode: 0"),
    ] {
        assert!(inspect(&build(source, "-cl-std=CL3.0", target)).contains(fact), "{target}");
    }
    // LLVM has no disassembler for the first two generations.
    for target in ["gfx600", "gfx700"] {
        assert!(
            text(emit(&build(source, "-cl-std=CL3.0", target), Emit::Assembly))
                .contains("v_readlane_b32")
        );
    }
}

fn compile_builtins(chip: &str, turn: usize, is_wanted: impl Fn(usize, &str) -> bool) {
    let calls = builtin_calls(&Target::named(chip).unwrap(), turn, is_wanted).concat();
    inspect(&build(
        &format!("#pragma OPENCL EXTENSION cl_khr_fp16 : enable\n{calls}"),
        "-w -cl-std=CL3.0",
        chip,
    ));
}

/// A family's names are neighbours, so each chip gets some of each, and all names but most conversions are tried.
#[test]
fn every_builtin_family_compiles() {
    for (turn, chip) in CHIPS.into_iter().enumerate() {
        compile_builtins(chip, turn, |index, name| match name {
            _ if name.contains("_image") => true,
            _ if name.starts_with("convert_") => index % (CHIPS.len() * 8 + 1) == turn,
            _ => index % CHIPS.len() == turn,
        });
    }
}

#[test]
fn media_operations_use_their_instructions() {
    let source = "kernel void k(global uint4 *o) {
        uint4 v = o[get_local_id(0)];
        o[get_local_id(0)] = (uint4)(amd_sad(v.x, v.y, v.z), amd_lerp(v.x, v.y, v.z), amd_bfe(v.x, v.y, v.z), amd_min3(v.x, v.y, v.z));
    }";
    let assembly = text(emit(&build(source, "", "gfx906"), Emit::Assembly));
    for instruction in ["v_sad_u8", "v_lerp_u8", "v_bfe_u32", "v_min3_u32"] {
        assert!(assembly.contains(instruction), "{instruction}");
    }
}

/// The lines of the metadata that describe arguments, up to the hidden ones, and printf's formats.
fn argument_layout(code: &[u8]) -> Vec<String> {
    let notes = text(tool("llvm-readelf-22 --notes", code));
    let arguments = notes.split_once(".args:").unwrap().1.split_once("hidden_").unwrap().0;
    let formats =
        notes.split_once("amdhsa.printf:").unwrap().1.split_once("amdhsa.target").unwrap().0;
    let lines = arguments
        .lines()
        .chain(formats.lines())
        .map(|line| line.trim_start_matches([' ', '-']).to_owned());
    // This one says what the optimizer found.
    lines.filter(|line| !line.starts_with(".actual_access")).collect()
}

#[test]
fn arguments_are_laid_out_as_clang_does() {
    let source = r#"typedef struct { char c; double d[2]; } S;
        kernel void k(global const int *restrict o, char c, local float4 *l, S s, short h, float3 v, read_only image2d_t in,
                      sampler_t sampler, constant int *table, write_only image3d_t out, global volatile long *p, uchar2 u) {
            printf("%d: %s %v2hlf %ld\n", c, "text", v.xy, *p);
        }"#;
    for chip in CHIPS.into_iter().filter(|&chip| chip != "gfx942") {
        let clang = format!(
            "clang-22 -w -c -O1 -o - -nogpulib -cl-kernel-arg-info -cl-std=CL2.0 --target=amdgcn-amd-amdhsa -mcpu={chip} -x cl"
        );
        let ours = emit(&build(source, "-cl-std=CL2.0", chip), Emit::Code);
        assert_eq!(
            argument_layout(&ours),
            argument_layout(&tool(&clang, source.as_bytes())),
            "{chip}"
        );
    }
}

/// `lld` is given the object's own assembly and our addresses, so every loaded byte must agree.
#[test]
fn the_link_step_agrees_with_lld() {
    let source = "constant int table[4] = {1, 2, 3, 5};
        global int counter = 7, zeroed[100];
        global int *global pointers[2] = {&counter, &zeroed[3]};
        __attribute__((noinline)) int helper(int i) { return table[i & 3] + *pointers[i & 1]; }
        kernel void k(global int *o) { *o = helper(*o); pointers[*o] = o; }
        kernel void other(global int *o) { zeroed[*o] = helper(counter++); }";
    let program = build(source, "-cl-std=CL2.0", "gfx1100");
    let code = emit(&program, Emit::Code);
    let ours = object::File::parse(&*code).unwrap();
    let names = [".rodata", ".text", ".data", ".bss"];
    let placement = names.map(|name| {
        format!("--section-start={name}={:#x}", ours.section_by_name(name).unwrap().address())
    });
    let relocatable = tool(
        "llvm-mc-22 -triple=amdgcn-amd-amdhsa -mcpu=gfx1100 -filetype=obj",
        &emit(&program, Emit::Assembly),
    );
    let shared = tool(
        &format!("ld.lld-22 -shared --no-check-sections -o - {}", placement.join(" ")),
        &relocatable,
    );
    let theirs = object::File::parse(&*shared).unwrap();

    for name in names {
        let [ours, theirs] = [&ours, &theirs].map(|file| file.section_by_name(name).unwrap());
        assert_eq!(
            (ours.size(), ours.data().unwrap()),
            (theirs.size(), theirs.data().unwrap()),
            "{name}"
        );
    }
    let dynamic = |file: &object::File| {
        let symbols = file
            .dynamic_symbols()
            .map(|it| format!("{:?}", (it.name(), it.address(), it.size(), it.kind())));
        let mut entries: Vec<_> = symbols
            .chain(file.dynamic_relocations().unwrap().map(|it| format!("{it:?}")))
            .collect();
        entries.sort();
        entries
    };
    assert_eq!(dynamic(&ours).len(), 6);
    assert_eq!(dynamic(&ours), dynamic(&theirs));
}

#[test]
fn stats_tell_registers_and_memory() {
    for (target, labels) in [
        ("gfx90a", &["vector registers", "spilled vector registers", "waves per SIMD"][..]),
        ("cayman", &["registers"]),
    ] {
        let stats = build(&format!("{SAXPY}{REDUCTION}"), "", target).stats().unwrap();
        let figure = |kernel: usize, label| {
            stats[kernel].figures.iter().find(|it| it.0 == label).map(|it| it.1)
        };
        assert_eq!(
            (figure(0, "local memory bytes"), figure(1, "local memory bytes")),
            (Some(0), Some(256))
        );
        for &label in labels {
            assert_eq!(
                figure(1, label).map(|value| value > 0),
                Some(!label.starts_with("spilled")),
                "{label}"
            );
        }
    }
}

#[test]
fn pipes_and_enqueue_need_rocm() {
    let pipe = "kernel void k(write_only pipe int p) { int one = 1; write_pipe(p, &one); }";
    let enqueue = "kernel void k(global int *o) {
        enqueue_kernel(get_default_queue(), CLK_ENQUEUE_FLAGS_NO_WAIT, ndrange_1D(1), ^{ *o = 1; });
    }";
    for source in [pipe, enqueue] {
        assert!(refusal(source, "-cl-std=CL2.0", "gfx1100").contains("ROCm's runtime"));
    }
}

#[test]
fn r600_copies_a_struct_to_an_odd_address() {
    let source = "typedef struct { ushort8 v; ulong a[4]; } S;
        typedef struct __attribute__((packed)) { uchar tag; S s; } Tagged;
        kernel void k(global S *in, global Tagged *out, global ushort8 *sums, int n) {
            int g = get_global_id(0); S s = in[g]; out[g].s = s; sums[g + n] += sums[g];
        }";
    let assembly = text(emit(&build(source, "", "cypress"), Emit::Code));
    assert!(assembly.matches("MEM_RAT MSKOR").count() >= 48, "{assembly}");
}

#[test]
fn r600_compiles_what_it_can_and_names_the_rest() {
    for chip in ["cedar", "cayman"] {
        assert!(
            text(emit(&build(SAXPY, "", chip), Emit::Code)).contains("MEM_RAT_CACHELESS STORE")
        );
        let reduction = text(emit(&build(REDUCTION, "", chip), Emit::Code));
        assert!(reduction.contains("LDS_WRITE") && reduction.contains("GROUP_BARRIER"));
        for (body, cause) in [
            ("o[1] = atomic_inc(o);", "global atomic"),
            (r#"printf("%d", *o);"#, "printf"),
            (
                "o[get_local_id(0)] = 1; barrier(CLK_GLOBAL_MEM_FENCE); *o += o[1];",
                "barrier or fence",
            ),
            ("o[1] = 1; mem_fence(CLK_GLOBAL_MEM_FENCE); *o = 1;", "barrier or fence"),
        ] {
            let program = build(&format!("kernel void k(global int *o) {{ {body} }}"), "", chip);
            let error = program.emit(Emit::Code).unwrap_err().to_string();
            assert!(error.contains(cause), "{error}");
        }
    }
}
