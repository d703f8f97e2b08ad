//! Programs from SPIR-V: assembled by hand, made by clang, and written by us.

#[path = "../../../spirv/tests/modules/tools.rs"]
mod tools;

use std::ptr::{null, null_mut};

use oxcl_compiler::{Input, Options};
use oxcl_target::Target;
use tools::{filter, kernel, validate};

use crate::harness::*;

pub fn from_il<'a>(session: &'a Session, module: &[u8]) -> Program<'a> {
    session.program(
        create!(clCreateProgramWithIL(session.context, module.as_ptr().cast(), module.len()))
            .unwrap(),
    )
}

/// What kernel `k` leaves in a buffer of `length` integers that count up from 0.
fn output(session: &Session, program: &Program, items: usize, length: usize) -> Vec<i32> {
    let buffer = session.buffer(&(0..length as i32).collect::<Vec<_>>());
    program.kernel("k").run(&range(&[items], &[items.min(16)]), &[&buffer]).unwrap();
    buffer.read()
}

fn run_module(module: &[u8], items: usize, length: usize) -> Vec<i32> {
    let session = Session::cpu();
    let program = from_il(&session, module);
    program.build("").unwrap_or_else(|_| panic!("{}", program.log()));
    output(&session, &program, items, length)
}

/// Instructions that store each of the named integers in the next element of `%out`.
fn storing(names: &str) -> String {
    let store = |(index, name)| {
        format!("%to{index} = OpPtrAccessChain %ints %out %c{index}\nOpStore %to{index} %{name}\n")
    };
    names.split(' ').enumerate().map(store).collect()
}

/// The integers that `body` names in `results`.
#[track_caller]
fn evaluate(decorations: &str, declarations: &str, body: &str, results: &str) -> Vec<i32> {
    let module = kernel(decorations, declarations, &format!("{body}\n{}", storing(results)));
    run_module(&module, 1, results.split(' ').count())
}

#[test]
fn arithmetic_that_opencl_c_lacks() {
    let body = "%minus7 = OpSNegate %int %c7
        %minus3 = OpSNegate %int %c3
        %a = OpSMod %int %minus7 %c3
        %b = OpSMod %int %c7 %minus3
        %c = OpSMod %int %c6 %minus3
        %x = OpConvertSToF %float %minus7
        %y = OpConvertSToF %float %c3
        %modulus = OpFMod %float %x %y
        %d = OpConvertFToS %int %modulus
        %sum = OpIAddCarry %pair %minus3 %c7
        %e = OpCompositeExtract %int %sum 0
        %f = OpCompositeExtract %int %sum 1
        %product = OpSMulExtended %pair %minus3 %c7
        %g = OpCompositeExtract %int %product 1
        %unordered = OpFUnordEqual %bool %nan %x
        %h = OpSelect %int %unordered %c1 %c0
        %quotient = OpFDiv %float %x %y
        %i = OpConvertFToS %int %quotient
        %j = OpSatConvertSToU %int %minus7";
    let declarations = "%pair = OpTypeStruct %int %int\n%nan = OpConstant %float 0x1.8p+128";
    let results =
        evaluate("OpDecorate %i FPRoundingMode RTN", declarations, body, "a b c d e f g h i j");
    assert_eq!(results, [2, -2, 0, 2, 4, 1, -1, 1, -3, 0]);
}

#[test]
fn aggregates_that_trade_places_in_a_loop_keep_their_values() {
    let declarations = "%row = OpTypeArray %int %c2
        %box = OpTypeStruct %bool %row
        %packed = OpTypeStruct %bool %row
        %yes = OpConstantTrue %bool
        %digits = OpConstantComposite %row %c4 %c5
        %first = OpConstantComposite %box %yes %digits
        %second = OpConstantNull %box";
    let body = "OpBranch %loop
        %loop = OpLabel
        %p = OpPhi %box %first %entry %q %loop
        %q = OpPhi %box %second %entry %changed %loop
        %i = OpPhi %int %c0 %entry %next %loop
        %changed = OpCompositeInsert %box %i %p 1 0
        %next = OpIAdd %int %i %c1
        %more = OpULessThan %bool %next %c4
        OpBranchConditional %more %loop %done
        %done = OpLabel
        %flag = OpCompositeExtract %bool %q 0
        %chosen = OpSelect %box %flag %q %p
        %tight = OpCopyLogical %packed %chosen
        %a = OpCompositeExtract %int %p 1 0
        %b = OpCompositeExtract %int %p 1 1
        %c = OpCompositeExtract %int %tight 1 0
        %d = OpCompositeExtract %int %tight 1 1";
    assert_eq!(evaluate("OpDecorate %packed CPacked", declarations, body, "a b c d"), [1, 0, 2, 5]);
}

#[test]
fn an_insertion_leaves_its_source_alone() {
    let body = "%one = OpCompositeInsert %row %c1 %blank 0
        %two = OpCompositeInsert %row %c2 %one 1
        %three = OpCompositeInsert %row %c3 %two 0
        %four = OpCompositeInsert %row %c4 %three 1
        %a = OpCompositeExtract %int %two 0
        %b = OpCompositeExtract %int %two 1
        %c = OpCompositeExtract %int %four 0
        %d = OpCompositeExtract %int %four 1";
    assert_eq!(
        evaluate("", "%row = OpTypeArray %int %c2\n%blank = OpUndef %row", body, "a b c d"),
        [1, 2, 3, 4]
    );
}

#[test]
fn halves_that_are_shifted_or_masked_out_keep_their_values() {
    let declarations = "%long3 = OpTypeVector %long 3
        %old_input = OpTypePointer UniformConstant %long3
        %sizes = OpVariable %old_input UniformConstant
        %seed = OpConstant %long 0x1234567ffffff9
        %step = OpConstant %long 0x300000000
        %mask = OpConstant %long 0x3fffffffc
        %n30 = OpConstant %long 30
        %n32 = OpConstant %long 32";
    let halves = |name| {
        format!(
            "%{name}_low = OpUConvert %int %{name}\n%{name}_top = OpShiftRightLogical %long %{name} %n32\n%{name}_high = OpUConvert %int %{name}_top\n"
        )
    };
    let body = "%all = OpLoad %long3 %sizes
        %one = OpCompositeExtract %long %all 0
        %x = OpIMul %long %one %seed
        %up = OpShiftLeftLogical %long %x %n32
        %times = OpIMul %long %x %step
        %sum = OpIAdd %long %up %step
        %difference = OpISub %long %times %sum
        %a = OpShiftRightArithmetic %long %difference %n30
        %scaled = OpShiftLeftLogical %long %x %c2
        %b = OpBitwiseAnd %long %scaled %mask\n";
    let (x, step) = (0x12_3456_7fff_fff9i64, 3i64 << 32);
    let wide = [
        x.wrapping_mul(step).wrapping_sub((x << 32).wrapping_add(step)) >> 30,
        x << 2 & 0x3_ffff_fffc,
    ];
    let body = [body, &halves("a"), &halves("b")].concat();
    let results = evaluate(
        "OpDecorate %sizes BuiltIn GlobalSize",
        declarations,
        &body,
        "a_low a_high b_low b_high",
    );
    assert_eq!(results, wide.map(|value| [value as i32, (value >> 32) as i32]).concat());
}

#[test]
fn specialization_reaches_operations_on_constants() {
    let declarations = "%n = OpSpecConstant %int 1
        %a = OpSpecConstantOp %int SNegate %n
        %b = OpSpecConstantOp %int SMod %a %c7
        %big = OpSpecConstantOp %bool SGreaterThan %n %c9
        %c = OpSpecConstantOp %int Select %big %c4 %c5
        %int2 = OpTypeVector %int 2
        %both = OpSpecConstantComposite %int2 %a %n
        %turned = OpSpecConstantOp %int2 VectorShuffle %both %both 1 2
        %real = OpSpecConstantOp %float ConvertSToF %a
        %d = OpSpecConstantOp %int CompositeExtract %turned 0
        %e = OpSpecConstantOp %int Bitcast %real";
    let session = Session::cpu();
    let program =
        from_il(&session, &kernel("OpDecorate %n SpecId 3", declarations, &storing("a b c d e")));
    let set = |id, size| {
        cl!(clSetProgramSpecializationConstant(
            program.handle,
            id,
            size,
            [10i32, 0].as_ptr().cast()
        ))
    };
    assert_eq!(
        [set(4, 4), set(3, 8), set(3, 4)],
        [CL_INVALID_SPEC_ID, CL_INVALID_VALUE, CL_SUCCESS]
    );
    program.build("").unwrap();
    assert_eq!(output(&session, &program, 1, 5), [-10, 4, 4, 10, (-10f32).to_bits() as i32]);
}

fn by_clang(source: &str, language: &str, level: &str) -> Vec<u8> {
    let args = ["--target=spirv64", "-x", "cl", language, level, "-c", "-", "-o", "-"];
    filter("clang-22", &args, source.as_bytes()).unwrap()
}

pub fn by_us(source: &str) -> Vec<u8> {
    let input = Input::Source { name: "k.cl", text: source.as_bytes(), headers: &[] };
    let outcome = oxcl_compiler::compile(
        input,
        &Options::parse("-cl-std=CL2.0").unwrap(),
        &Target::named("spirv64").unwrap(),
    );
    let module = outcome.result.expect(&outcome.log).spirv(None).unwrap();
    validate(&module).unwrap();
    module
}

const MIXTURE: &str = "
    typedef struct { char tag; int weights[3]; } Item;
    constant int primes[4] = {2, 3, 5, 7};
    __attribute__((noinline)) Item scaled(Item item, int by) { item.weights[1] *= by; return item; }
    kernel void k(global int *out) {
        local int shared[16];
        int id = get_global_id(0), lane = get_local_id(0);
        Item item = {1, {0, out[id], 0}};
        shared[lane] = scaled(item, primes[id % 4]).weights[1] + item.weights[1];
        barrier(CLK_LOCAL_MEM_FENCE);
        int4 halves = convert_int4_rtp((float4)(shared[15 - lane]) / 2);
        out[id] = clamp(halves, 3, 100).y + work_group_reduce_max(lane) + (int)sqrt(4.0f * id * id);
    }";

#[test]
fn our_modules_and_clangs_give_the_right_results() {
    let shared = |id: i32| id * [2, 3, 5, 7][id as usize % 4] + id;
    let expected: Vec<i32> =
        (0..32).map(|id| ((shared(id ^ 15) + 1) / 2).clamp(3, 100) + 15 + 2 * id).collect();
    assert_eq!(run_module(&by_us(MIXTURE), 32, 32), expected);
    for level in ["-O0", "-O2"] {
        assert_eq!(
            run_module(&by_clang(MIXTURE, "-cl-std=CL2.0", level), 32, 32),
            expected,
            "{level}"
        );
    }
}

#[test]
fn what_clang_leaves_unfinished_is_understood() {
    let source = "kernel void k(global int *out) {
        out[0] = -5;
        mem_fence(CLK_GLOBAL_MEM_FENCE);
        atomic_min(&out[1], out[0]);
        atomic_min((global uint *)&out[2], (uint)out[0]);
        atomic_inc(&out[3]);
        out[4] = any((int2)(out[3], out[1])) + 2 * any((int2)(out[3], out[2]));
        out[5] = to_global((int *)out) != 0;
        float expected = as_float(out[6]);
        out[7] = atomic_compare_exchange_strong((atomic_float *)&out[6], &expected, as_float(9));
    }";
    assert_eq!(
        run_module(&by_clang(source, "-cl-std=CL2.0", "-O1"), 1, 8),
        [-5, -5, 2, 4, 1, 1, 9, 1]
    );
}

#[test]
fn cpp_for_opencl_runs() {
    let source = "
        template <typename T, int N> struct Polynomial {
            T terms[N];
            T operator()(T x) const { T sum = 0; for (T term : terms) sum = sum * x + term; return sum; }
        };
        template <typename F> void apply(global int &item, F f) { item = f(item); }
        kernel void k(global int *out) {
            Polynomial<int, 3> p{{2, 0, 1}};
            apply(out[get_global_id(0)], [&](int x) { return p(x) + x; });
        }";
    for level in ["-O0", "-O2"] {
        assert_eq!(
            run_module(&by_clang(source, "-cl-std=clc++2021", level), 4, 4),
            [1, 4, 11, 22],
            "{level}"
        );
    }
}

#[test]
fn a_module_links_with_source() {
    const SHARED: &str =
        "typedef struct { int a, b; } Pair; Pair swap(Pair p); extern constant int bias;";
    let library = by_us(&format!(
        "{SHARED} constant int bias = 100; Pair swap(Pair p) {{ return (Pair){{p.b, p.a}}; }}"
    ));
    let user = format!("{SHARED} kernel void k(global Pair *p) {{ *p = swap(*p); p->b += bias; }}");
    let session = Session::cpu();
    let parts = [from_il(&session, &library), session.source(user)];
    let handles = parts.each_ref().map(|part| part.handle);
    for handle in handles {
        checked(cl!(clCompileProgram(
            handle,
            0,
            null(),
            null(),
            0,
            null(),
            null_mut(),
            None,
            null_mut()
        )))
        .unwrap();
    }
    let linked = create!(clLinkProgram(
        session.context,
        0,
        null(),
        null(),
        2,
        handles.as_ptr(),
        None,
        null_mut()
    ));
    assert_eq!(output(&session, &session.program(linked.unwrap()), 1, 2), [1, 100]);
}

/// `k` is sound. Each other kernel reaches something that the reader lacks, in a way of its own.
#[test]
fn what_is_unsupported_fails_only_the_kernels_that_reach_it() {
    let lacking = [
        ("calls", "OpAbsISubINTEL"),
        ("widens", "integers of 24 bits"),
        ("takes", "integers of 24 bits"),
        ("rounds", "execution mode RoundingModeRTZ"),
    ];
    let entries: String = lacking
        .iter()
        .map(|(name, _)| format!("OpEntryPoint Kernel %{name} \"{name}\"\n"))
        .collect();
    let function = |name: &str, ty: &str, param: &str, body: &str| {
        format!(
            "%{name} = OpFunction %void None %{ty}\n%{name}0 = OpFunctionParameter %{param}\n%{name}1 = OpLabel\n{body}\nOpReturn\nOpFunctionEnd\n"
        )
    };
    let declarations = [
        "%odd = OpTypeInt 24 0\n%odd_signature = OpTypeFunction %void %odd\n".into(),
        function("helper", "signature", "ints", "%r = OpAbsISubINTEL %int %c1 %c2"),
        function("calls", "signature", "ints", "%v = OpFunctionCall %void %helper %calls0"),
        function("widens", "signature", "ints", "%w = OpUConvert %odd %c1"),
        function("takes", "odd_signature", "odd", ""),
        function("rounds", "signature", "ints", ""),
    ];
    let decorations =
        entries + "OpExecutionMode %rounds RoundingModeRTZ 32\nOpCapability IntegerFunctions2INTEL";
    let session = Session::cpu();
    let program =
        from_il(&session, &kernel(&decorations, &declarations.concat(), "OpStore %out %c7"));
    program.build("").unwrap_or_else(|_| panic!("{}", program.log()));
    assert_eq!(output(&session, &program, 1, 1), [7]);
    for (name, cause) in lacking {
        let is_named = |line: &str| line.contains(&format!("'{name}'")) && line.contains(cause);
        assert!(program.log().lines().any(is_named), "{}", program.log());
        let name = std::ffi::CString::new(name).unwrap();
        assert_eq!(
            create!(clCreateKernel(program.handle, name.as_ptr())),
            Err(CL_INVALID_KERNEL_NAME)
        );
    }

    let alone = from_il(&session, &kernel("", "", "%r = OpAbsISubINTEL %int %c1 %c2"));
    assert_eq!(alone.build(""), Err(CL_BUILD_PROGRAM_FAILURE));
    assert!(alone.log().contains("OpAbsISubINTEL"), "{}", alone.log());
}

#[test]
fn what_dpcpp_adds_to_its_modules_is_understood() {
    let decorations = r#"OpDecorate %minus LinkageAttributes "llvm.usub.sat.i32" Import"#;
    let declarations = "%domain = OpAliasDomainDeclINTEL
        %scope = OpAliasScopeDeclINTEL %domain
        %scopes = OpAliasScopeListDeclINTEL %scope
        %binary = OpTypeFunction %int %int %int
        %minus = OpFunction %int None %binary
        %x = OpFunctionParameter %int
        %y = OpFunctionParameter %int
        OpFunctionEnd";
    // Older assemblers know the operands of alias scopes only as numbers.
    let body = "%second = OpPtrAccessChain %ints %out %c1
        %one = OpLoad %int %second !0x10002 !4 %scopes
        %a = OpFunctionCall %int %minus %one %c5
        %b = OpFunctionCall %int %minus %c5 %one
        %c = OpGroupIMulKHR %int %c2 Reduce %c2
        %d = OpGroupBitwiseXorKHR %int %c3 Reduce %c5";
    let module = kernel(
        decorations,
        declarations,
        &format!(
            "{body}\n%skip = OpPtrAccessChain %ints %out %c2\n{}",
            storing("a b c d").replace("%out", "%skip")
        ),
    );
    assert_eq!(run_module(&module, 3, 6)[2..], [0, 4, 8, 5]);
}
