//! PTX, checked with NVIDIA's `ptxas`.

use oxcl_abi::image::{Channel, Encoding, Format, Order, sampler};
use oxcl_compiler::{
    Emit, Extra, Fill, GridFacts, Groups, LaunchFacts, Options, Program, PtxCode, Span,
};
use oxcl_target::{Sm, Target};

use crate::support::{benchmarks, builtin_calls, emit, text, tool};
use crate::{build, refusal, source, succeed};

const CHIPS: [&str; 3] = ["sm_60", "sm_75", "sm_90"];
/// The newest PTX that the `ptxas` of the set-up script reads.
const PTXAS_VERSION: u32 = 88;

fn assemble(ptx: &str, program: &Program) {
    let target = &program.target().name;
    tool(
        &format!("ptxas -O1 --gpu-name {target} --disable-warnings --output-file /dev/null"),
        ptx.as_bytes(),
    );
}

fn whole(source: &str, options: &str, chip: &str) -> String {
    let program = build(source, options, chip);
    let ptx = text(emit(&program, Emit::Code));
    assemble(&ptx, &program);
    ptx
}

fn specialized(source: &str, known: &LaunchFacts) -> PtxCode {
    let program = build(source, "-cl-std=CL3.0", "sm_90");
    let code = program.ptx_code(0, &known.clone().into()).unwrap();
    assemble(&code.text, &program);
    code
}

/// An ordinary launch, whose first `buffers` arguments do not overlap.
fn usual(buffers: usize) -> LaunchFacts {
    let spans = [Span::Short, Span::One, Span::One];
    LaunchFacts {
        groups: Groups::Of([64, 1, 1]),
        disjoint: (0..buffers).collect(),
        has_no_offset: true,
        is_narrow: true,
        grid: GridFacts { has_narrow_ids: true, is_aligned: true, spans, ..GridFacts::default() },
        ..LaunchFacts::default()
    }
}

/// One of a kernel that cannot tell its groups.
fn free(buffers: usize, fill: Fill, dimensions: usize) -> LaunchFacts {
    let mut facts = usual(buffers);
    facts.groups = Groups::Free { is_long: [true; 3], takes_rows: [false; 3] };
    facts.grid.spans[..dimensions].fill(Span::Long);
    facts.grid.fill = fill;
    facts
}

#[test]
fn the_benchmark_assembles() {
    for (path, chip) in benchmarks().into_iter().zip(CHIPS.into_iter().cycle()) {
        whole(&std::fs::read_to_string(path).unwrap(), "", chip);
    }
}

#[test]
fn every_chip_has_a_ptx_version_that_knows_it() {
    let source =
        "kernel void k(global float *o) { *o = sub_group_reduce_add(o[get_global_id(0)]); }";
    for sm in Sm::all().filter(|sm| sm.ptx <= PTXAS_VERSION) {
        assert!(whole(source, "-cl-std=CL3.0", &sm.to_string()).contains(&format!(".target {sm}")));
    }
}

fn assemble_builtins(chip: &str, turn: usize, is_wanted: impl Fn(usize, &str) -> bool) {
    let calls = builtin_calls(&Target::named(chip).unwrap(), turn, is_wanted).concat();
    whole(
        &format!("#pragma OPENCL EXTENSION cl_khr_fp16 : enable\n{calls}"),
        "-w -cl-std=CL3.0",
        chip,
    );
}

#[test]
fn every_builtin_family_assembles() {
    for (turn, chip) in CHIPS.into_iter().enumerate() {
        assemble_builtins(chip, turn, |index, name| match name.starts_with("convert_") {
            true => index % 23 == turn,
            false => index % CHIPS.len() == turn,
        });
    }
}

#[test]
#[ignore = "takes minutes"]
fn every_builtin_assembles_on_every_generation() {
    for (turn, chip) in ["sm_60", "sm_70", "sm_86", "sm_90", "sm_120"].into_iter().enumerate() {
        assemble_builtins(chip, turn, |index, name| {
            !name.starts_with("convert_") || index % 5 == turn
        });
    }
}

#[test]
fn launch_facts_give_wide_read_only_loads() {
    let source = "kernel void k(global const float *in, global float *out) {
        int i = get_global_id(0);
        out[i] = in[4 * i] + in[4 * i + 1] + in[4 * i + 2] + in[4 * i + 3];
    }";
    let ptx = specialized(source, &usual(2)).text;
    assert!(ptx.contains("ld.global.nc.v4") && ptx.contains(".reqntid 64, 1, 1"), "{ptx}");
    let ptx = specialized(source, &LaunchFacts::default()).text;
    assert!(!ptx.contains(".nc") && !ptx.contains(".v4"), "{ptx}");
}

#[test]
fn sums_go_to_the_multiplier_only_where_the_integer_unit_is_the_limit() {
    let products = |step: &str, chip| {
        let source = format!(
            "kernel void k(global uint4 *o) {{ uint4 s = o[get_global_id(0)]; {} o[get_global_id(0)] = s; }}",
            format!("s.x = {step}; s = s.wxyz;").repeat(16)
        );
        whole(&source, "", chip).matches("mad.lo.s32").count()
    };
    let hash = "s.y + rotate(s.x + (s.y ^ s.z ^ s.w) + s.z, 7u)";
    let product = "s.x * s.y + s.z * s.w + s.y + 5";
    assert_eq!(products(hash, "sm_90") - products(hash, "sm_60"), 2 * 16);
    assert_eq!(products(product, "sm_90"), products(product, "sm_60"));
}

#[test]
fn local_memory_is_dynamic_when_large_or_compared_with_null() {
    let dynamic_bytes = |length: u32, value: &str| {
        let source = format!(
            "kernel void k(global int *o, local int *p) {{
                local int a[{length}];
                a[o[0]] = {value}; barrier(CLK_LOCAL_MEM_FENCE); o[1] = a[o[2]];
            }}"
        );
        specialized(&source, &usual(1)).dynamic_local_bytes
    };
    assert_eq!(dynamic_bytes(12288, "1"), 0);
    assert_eq!(dynamic_bytes(50000, "1"), 200_000);
    assert_eq!(dynamic_bytes(4, "p == 0"), 16 + 16);
    let too_large = "kernel void k(global int *o) { local int a[60000]; *o = a[*o]; }";
    assert!(refusal(too_large, "", "sm_90").contains("local memory"));
}

#[test]
fn collectives_count_towards_local_memory() {
    let source =
        "kernel void k(global int *o) { local int a[3]; a[*o] = 1; *o = work_group_any(a[1]); }";
    assert_eq!(build(source, "-cl-std=CL3.0", "sm_90").kernels()[0].local_bytes, 12 + 32 * 8);
}

#[test]
fn parameters_fit_the_hardware_with_their_padding_and_hidden_fields() {
    let list = |count, each: &str| {
        (0..count).map(|it| each.replace('#', &format!("{it}"))).collect::<String>()
    };
    let padded = format!("kernel void k({}global int *o) {{}}", list(20, "char c#, double16 v#, "));
    assert!(refusal(&padded, "", "sm_90").contains("arguments with their padding"));
    let images = format!(
        "kernel void k({}global float4 *o) {{ {} }}",
        list(128, "image2d_array_t i#, "),
        list(
            128,
            "o[#] = (float4)(get_image_width(i#), get_image_height(i#), get_image_array_size(i#), get_image_channel_order(i#));"
        )
    );
    let images = format!(
        "struct S {{ char bytes[1900]; }}; {}",
        images.replace("global float4", "struct S s, global float4")
    );
    assert!(!specialized(&images, &LaunchFacts::default()).extras.is_empty());
}

#[test]
fn each_image_and_sampler_pair_gets_a_texture() {
    let source = "constant sampler_t fixed = CLK_ADDRESS_CLAMP | CLK_FILTER_NEAREST;
        float4 helper(read_only image2d_t image, sampler_t sampler, float2 at) { return read_imagef(image, sampler, at); }
        kernel void k(global float4 *o, read_only image2d_t image, sampler_t given) {
            *o = read_imagef(image, fixed, (int2)(get_image_width(image))) + helper(image, given, o->xy);
        }";
    let format = Format { order: Order::Bgra, channel: Channel::UnormInt8 };
    let given = sampler::ADDRESS_CLAMP_TO_EDGE | sampler::FILTER_LINEAR;
    let mut known = usual(1);
    known.samplers.push((2, given));
    known.images.push((1, Encoding { format, texel_size: 4, is_wide: 0 }.to_words()));
    assert!(!specialized(source, &known).text.contains("tex."));
    known.grid.textures.insert(1);
    let code = specialized(source, &known);
    assert_eq!(code.text.matches("tex.2d").count(), 2, "{}", code.text);
    let width =
        Extra::Field { image: 1, offset: std::mem::offset_of!(oxcl_abi::image::Descriptor, size) };
    let texture = |sampler| Extra::Texture { image: 1, sampler };
    assert_eq!(
        code.extras,
        [texture(sampler::ADDRESS_CLAMP | sampler::FILTER_NEAREST), texture(given), width]
    );
}

#[test]
fn inline_ptx_and_the_register_limit_pass_through() {
    let source = r#"kernel void k(global uint *o, global float *sum) {
        uint lane, low, high;
        asm volatile("mov.u32 %0, %%laneid;" : "=r"(lane));
        asm("{ add.cc.u32 %0, %2, %3; addc.u32 %1, %2, 0; }" : "=r"(low), "=r"(high) : "r"(o[0]), "r"(lane));
        asm("bfe.u32 %0, %0, %1, 8;" : "+r"(low) : "n"(3));
        float old;
        asm volatile("atom.global.add.f32 %0, [%1], %2;" : "=f"(old) : "l"(sum), "f"(1.0f) : "memory");
        o[lane] = low + high + old;
    }"#;
    let ptx = whole(source, "-cl-nv-maxrregcount=40", "sm_90");
    for expected in ["%laneid;", "addc.u32", ", 3, 8;", "atom.global.add.f32", ".maxnreg 40"] {
        assert!(ptx.contains(expected), "{expected} is not in {ptx}");
    }
}

#[test]
fn every_kind_of_parameter_and_pointer_assembles() {
    let source = r#"#pragma OPENCL EXTENSION cl_khr_fp16 : enable
        typedef struct { char c; double d[3]; } S;
        global int counter = 3;
        __attribute__((noinline)) int anywhere(int *p) { return to_local(p) ? *p : to_private(p) ? p[1] : to_global(p)[2]; }
        kernel void k(global int *o, char c, half h, float3 v, long16 wide, S s, local int *l, constant short *table) {
            int mine[3] = {c, h, v.z};
            s.d[*o] = wide.sf;
            *o = anywhere(mine) + anywhere(l) + anywhere(&counter) + s.d[o[1]] + table[c];
            printf("%d %s\n", *o, "text");
        }"#;
    for chip in CHIPS {
        whole(source, "-cl-std=CL3.0", chip);
    }
    specialized(source, &usual(1));
}

/// NVIDIA's assembler gets the packed instructions wrong. They need the PTX of a recent driver.
#[test]
fn short_vectors_are_not_packed() {
    let kernel = "kernel void k(global ushort3 *o, global uchar2 *p, uint n) {
        *o = max(o[1].s201 + o[2], o[1]);
        *p = p[1] * (uchar2)((uchar)n) + p[1];
    }";
    let target = Target::nvidia(Sm::for_card(90, PTXAS_VERSION).unwrap());
    let program = succeed(oxcl_compiler::build(source(kernel), &Options::default(), &target));
    let ptx = text(emit(&program, Emit::Code));
    assemble(&ptx, &program);
    assert!(ptx.contains("max.u32") && !ptx.contains("16x2"), "{ptx}");
}

#[test]
fn a_load_through_a_restrict_pointer_stays_between_its_barriers() {
    let source = "kernel void k(global int *restrict p, int n) {
        long i = get_local_id(0);
        #pragma unroll 1
        for (int step = 0; step < n; step++) {
            int own = p[i];
            barrier(CLK_GLOBAL_MEM_FENCE);
            p[i + 1] = own + step;
            barrier(CLK_GLOBAL_MEM_FENCE);
        }
    }";
    let ptx = whole(source, "", "sm_90");
    let (before_loop, from_loop) = ptx.split_once("// loop").unwrap();
    assert!(!before_loop.contains("ld.global") && from_loop.contains("ld.global"), "{ptx}");
}

#[test]
fn guarded_neighbours_share_one_address() {
    let source = "kernel void k(global const float *a, global float *o, int n) {
        int x = get_global_id(0);
        float sum = 0;
        for (int i = -2; i <= 2; i++) if (x + i >= 0 && x + i < n) sum += a[x + i];
        o[x] = sum;
    }";
    let ptx = specialized(source, &usual(2)).text;
    assert!(ptx.matches("mul.wide").count() <= 2 && ptx.contains("8]"), "{ptx}");
}

#[test]
fn a_load_through_a_pointer_from_memory_stays_behind_a_store() {
    let source = "kernel void k(global int *sum, global int *global *where, int n) {
        global int *in = *where;
        #pragma unroll 1
        for (int t = 0; t < n; t++) *sum += *in;
    }";
    let ptx = specialized(source, &usual(2)).text;
    let (_, from_loop) = ptx.split_once("// loop").unwrap();
    let (body, _) = from_loop.split_once("bra").unwrap();
    assert!(body.contains("ld.global") && body.contains("st.global"), "{ptx}");
}

#[test]
fn groups_share_a_block_only_if_barriers_keep_their_local_memory_apart() {
    let groups_per_block = |middle: &str| {
        let source = format!(
            "kernel void k(global int *o) {{
                local int own[64][2];
                int i = get_global_id(0), me = get_local_id(0);
                own[me][1] = i; {middle} o[i] = own[me][o[i]];
            }}"
        );
        let grid = free(1, Fill::Ample, 1).grid;
        specialized(&source, &LaunchFacts { grid, ..usual(1) }).blocks.factor()
    };
    assert_eq!([groups_per_block("barrier(CLK_LOCAL_MEM_FENCE);"), groups_per_block("")], [4, 1]);
}

#[test]
fn a_shuffle_waits_for_the_lanes_that_will_come_and_no_others() {
    let ptx = |body: &str| {
        let source = format!(
            "kernel void k(global int *o) {{ o += get_global_id(0); int v = *o; {body} *o = v; }}"
        );
        specialized(&source, &usual(1)).text
    };
    let after_loop = ptx("while (atomic_inc(o) < v); v = sub_group_shuffle(v, 0);");
    assert!(after_loop.contains("31, -1;") && !after_loop.contains("activemask"), "{after_loop}");
    let in_branch = ptx("if (v) v = sub_group_clustered_rotate(v, 1, 2);");
    assert!(in_branch.contains("vote.sync.ballot"), "{in_branch}");
    assert!(!in_branch.contains("31, -1;") && !in_branch.contains("bar.warp"), "{in_branch}");
}

#[test]
fn what_the_assembler_gets_wrong_in_sixteen_bits_is_done_in_thirty_two() {
    let source = "kernel void k(global long *o, global const char *c, global char *high) {
        short s = o[0];
        o[1] = (short)abs(s), o[2] = (short)-s, *high = 1 ^ min((int)(uchar)c[1], (int)c[2]) >> 16;
    }";
    let ptx = specialized(source, &usual(3)).text;
    assert!(ptx.contains("abs.s32"), "{ptx}");
    assert!(!ptx.contains("abs.s16") && !ptx.contains("neg.s16") && !ptx.contains("{_,"), "{ptx}");
}

const PRODUCT: &str =
    "kernel void k(global const float *a, global const float *b, global float *c, int n) {
    int x = get_global_id(0), y = get_global_id(1);
    if (x < n && y < n) for (int i = 0; i < n; i++) c[y * n + x] += a[y * n + i] * b[i * n + x];
}";

#[test]
fn a_thread_takes_more_of_a_matrix_product_as_the_range_grows() {
    let factors = [Fill::Sparse, Fill::Full, Fill::Abundant].map(|fill| {
        let mut facts = free(3, fill, 2);
        facts.grid.multiples.insert(3);
        let code = specialized(PRODUCT, &facts);
        assert!(code.text.contains("ld.global.nc.v4"), "{}", code.text);
        let has_plain_rival = code.rivals.contains(&(oxcl_compiler::Choice::Coarsen, 1));
        assert_eq!(has_plain_rival, code.blocks.factor() > 1);
        code.blocks.factor()
    });
    assert!(factors[0] == 1 && factors[1] > 1 && factors[2] > factors[1], "{factors:?}");
}

#[test]
fn few_threads_with_long_loops_have_many_loads_under_way() {
    let source = "kernel void k(global const float *a, global float *sums, int n) {
        int x = get_global_id(0);
        for (int y = 0; y < n; y++) sums[x] += a[y * n + x];
    }";
    let loads = [Fill::Sparse, Fill::Ample].map(|fill| {
        let mut facts = free(2, fill, 0);
        facts.grid.long_bounds.insert(2);
        specialized(source, &facts).text.matches("ld.global.nc").count()
    });
    assert!(loads[0] > 32 && loads[1] < 12, "{loads:?}");
}

#[test]
fn lanes_run_along_the_dimension_whose_accesses_are_neighbours() {
    let lanes_along = |index: &str| {
        let source = format!(
            "kernel void k(global int *o, int n) {{ int x = get_global_id(0), y = get_global_id(1); o[{index}]++; }}"
        );
        specialized(&source, &free(1, Fill::Sparse, 2)).blocks.lanes_along
    };
    assert_eq!([lanes_along("y * n + x"), lanes_along("x * n + y")], [0, 1]);
}

#[test]
fn only_arguments_that_can_improve_the_code_are_of_interest() {
    let source = "kernel void k(global int *o, int pitch, int taps, int period, int gain, int first, int end) {
        int id = get_global_id(0), sum = 0;
        for (int i = 0; i < taps; i++) sum += o[id * pitch + i];
        for (int i = first; i < end; i++) sum = sum * gain + i % period;
        o[id] = sum;
    }";
    let found = build(source, "", "sm_90").gpu_interests(0).unwrap();
    let sets = [found.pitches, found.counts, found.bounds, found.divisors]
        .map(|it| Vec::from_iter(it.iter()));
    assert_eq!(sets, [&[1][..], &[2], &[2, 6], &[3]]);
}

#[test]
fn a_warp_meets_at_a_local_fence_unless_a_lane_may_hold_a_lock() {
    let meets = |before: &str, after: &str| {
        let source = format!(
            "kernel void k(global int *o, local int *l) {{
                int me = get_local_id(0);
                {before} l[me] = o[me]; mem_fence(CLK_LOCAL_MEM_FENCE); o[me] = l[me ^ 1]; {after}
            }}"
        );
        specialized(&source, &usual(1)).text.contains("bar.warp.sync")
    };
    assert!(meets("for (int i = 0; i < o[me]; i++) atomic_inc(o);", ""));
    assert!(!meets("while (atomic_xchg(l + 64, 1));", "atomic_xchg(l + 64, 0);"));
}

#[test]
fn a_vector_that_is_surely_misaligned_is_moved_in_pieces() {
    let source = "kernel void k(global float4 *o, global float *x) {
        int i = get_global_id(0);
        o[i] = *(global float4 *)(x + 4 * i + 1);
    }";
    let ptx = specialized(source, &usual(2)).text;
    assert!(!ptx.contains("ld.global.nc.v") && ptx.contains("st.global.v"), "{ptx}");
}

#[test]
fn a_bound_near_the_greatest_number_is_compared_as_signed() {
    let source = "kernel void k(global uint *o) { for (uint i = 0; i < 0xfffffffe && o[i]; i += 4) o[i]--; }";
    let ptx = specialized(source, &usual(1)).text;
    assert!(ptx.contains(", 2147483646;") && !ptx.contains(", -2;"), "{ptx}");
}

#[test]
fn long_long_assembles_in_arguments_calls_and_every_operation() {
    let source = "__attribute__((noinline)) long long f(long long a, unsigned long long b) { return a / b + a % (long long)b; }
        kernel void k(global long long *o, global float *x, int n) {
            for (int i = 0; i < n; i++) *o = f(*o << n, o[i] * o[1] >> i) + (o[2] < 0 ? -o[2] : o[2]);
            switch (*o) { case 1: *x = o[3]; break; case 7: o[3] = *x; }
        }";
    whole(source, "", "sm_90");
    whole(source, "-cl-opt-disable", "sm_60");
}

#[test]
fn the_values_of_a_loop_stay_in_their_registers() {
    let source = "kernel void k(global float *o, float x) {
        float sum = *o;
        while (sum < x) sum = sum * sum + x;
        *o = sum;
    }";
    let ptx = specialized(source, &usual(1)).text;
    assert!(!ptx.split_once("// loop").unwrap().1.contains("mov."), "{ptx}");
}

#[test]
fn a_function_of_three_words_is_one_instruction() {
    let source = "kernel void k(global uint *o) { *o += o[1] & o[2] ^ o[1] & o[3] ^ o[2] & o[3]; }";
    let ptx = specialized(source, &usual(1)).text;
    assert!(ptx.contains("lop3.b32") && ptx.contains(", 232;"), "{ptx}");
}

#[test]
fn a_debug_build_has_lines() {
    let source = "kernel void k(global int *o) {\n o[0] = o[1] / o[2];\n}";
    assert!(whole(source, "-g", "sm_90").contains(".loc 1 2 "));
    assert!(!whole(source, "", "sm_90").contains(".loc "));
}

#[test]
fn a_table_that_is_only_read_lies_in_the_constant_bank() {
    let is_banked = |value: &str| {
        let source = format!(
            "constant int table[] = {{2, 3, 5, 7}}; kernel void k(global long *o, int n) {{ *o = {value}; }}"
        );
        specialized(&source, &usual(1)).text.contains("ld.const")
    };
    assert_eq!([is_banked("table[n]"), is_banked("table[n] + (long)table")], [true, false]);
}

#[test]
fn a_tile_can_be_copied_asynchronously() {
    let source = "kernel void k(global const int *in, global int *o) {
        local int tile[64];
        tile[get_local_id(0)] = in[get_global_id(0)];
        barrier(CLK_LOCAL_MEM_FENCE);
        o[get_global_id(0)] = tile[63 - get_local_id(0)];
    }";
    for (chip, has_copies) in [("sm_75", false), ("sm_90", true)] {
        let program = build(source, "-cl-oxcl-plan=async-copies=1", chip);
        let ptx = program.ptx_code(0, &usual(2).into()).unwrap().text;
        assemble(&ptx, &program);
        assert_eq!(ptx.contains("cp.async.ca"), has_copies, "{ptx}");
        assert_eq!(ptx.contains("cp.async.wait_all"), has_copies, "{ptx}");
    }
}

#[test]
fn what_the_assembler_crashes_on_or_forgets_to_extend_is_not_written() {
    let source = "kernel void k(global uint *o, float x) {
        uint a = o[1], b = o[2], c = o[3];
        if (((a | ~b) & a | c | a & b) == 0) o[4] = convert_short_sat(x);
        if ((a & b ^ a & c ^ b & c) == 0) o[5] = convert_char_sat_rte(x);
    }";
    let ptx = specialized(source, &usual(1)).text;
    assert!(!ptx.contains("i.s16.f32") && !ptx.contains("i.s8.f32"), "{ptx}");
}

#[test]
fn only_a_relaxed_atomic_may_leave_out_a_write_that_changes_nothing() {
    let branches = |order: &str| {
        let source = format!(
            "kernel void k(global atomic_float *least, float x) {{
                atomic_fetch_min_explicit(least, x, memory_order_{order});
            }}"
        );
        let ptx = specialized(&source, &usual(1)).text;
        let before = &ptx[ptx.find("ld.relaxed").unwrap()..ptx.find(".cas.").unwrap()];
        before.lines().any(|line| line.contains('@') && line.contains("bra"))
    };
    assert!(branches("relaxed"));
    assert!(!branches("release"));
}

#[test]
fn large_groups_share_the_barriers_of_a_thin_loop() {
    let source = "kernel void k(global int *o, local int *tile, int n) {
        int x = get_local_id(0), id = get_global_id(0);
        tile[x] = o[id];
        for (int i = 0; i < n; i++) {
            barrier(CLK_LOCAL_MEM_FENCE);
            int least = min(min(tile[max(x - 1, 0)], tile[x]), tile[min(x + 1, n)]);
            barrier(CLK_LOCAL_MEM_FENCE);
            tile[x] = least + i;
        }
        o[id] = tile[x];
    }";
    let factor = |size| {
        let mut facts = LaunchFacts { groups: Groups::Of([size, 1, 1]), ..usual(1) };
        (facts.grid.fill, facts.grid.spans[0]) = (Fill::Abundant, Span::Long);
        facts.grid.local_bytes_per_item = 16;
        specialized(source, &facts).blocks.factor()
    };
    assert_eq!([factor(256), factor(1024)], [1, 2]);
}
