//! No store ends up behind a release. A run would show that only in a race, so these read the code.

use oxcl_ir::{AtomicOp, Flags, Function, Groups, LaunchFacts, Module, Op, cfg};
use oxcl_target::CpuLevel;
use oxcl_vectorize::{Costs, Options, work_group_function};

const PARAMS: &str = "o: global* [restrict], flag: global* [restrict], n: i64";

/// The body has `ORDER` for the ordering of its atomic.
fn vectorized(body: &str, order: &str, groups: Groups) -> Function {
    let text = format!("kernel @k({PARAMS}) {{\n id: i64 = global_id(0)\n{body}\n}}");
    let mut module: Module = text.replace("ORDER", order).parse().unwrap();
    let kernel = module.kernels().next().unwrap();
    let facts =
        &LaunchFacts { groups, is_narrow: true, exceeds_caches: true, ..LaunchFacts::default() };
    let steering = oxcl_passes::Steering::default();
    let options = Options {
        costs: &Costs::of(CpuLevel::Avx2),
        facts,
        chooser: &steering.chooser(),
        is_scalar: false,
    };
    work_group_function(&mut module, kernel, &options, &mut |_, _, _| {}).unwrap();
    module.functions[kernel].clone()
}

/// Whether a store to a buffer comes before the first atomic.
fn stores_first(function: &Function) -> bool {
    let order = cfg::reverse_postorder(function);
    let nodes = function.insts_in(&order).map(|inst| &function[inst]);
    nodes.take_while(|node| !matches!(node.op, Op::Atomic(AtomicOp::Store, ..))).any(|node| {
        matches!(node.op, Op::Store { .. } | Op::MaskedStore { .. } | Op::Scatter { .. })
            && function.ty(node.args[0]).space() == Some(oxcl_ir::AddressSpace::Global)
    })
}

#[test]
fn a_running_sum_stays_in_its_loop() {
    let body = "bytes: i64 = shl id, 2
        sum: global* = ptradd o, bytes
        jump loop(0)
    loop(t: i64):
        old: i32 = load(4) sum
        new: i32 = add old, 3
        store(4) sum, new
        atomic(store, ORDER, device) flag, i32 1
        next: i64 = add t, 1
        more: bool = slt next, n
        branch more, loop(next), done
    done:
        return";
    let stays = |order| stores_first(&vectorized(body, order, Groups::Of([8, 1, 1])));
    assert_eq!([stays("release"), stays("relaxed")], [true, false]);
}

#[test]
fn fields_are_not_joined_across_a_release() {
    let body = "bytes: i64 = shl id, 3
        first: global* = ptradd o, bytes
        second: global* = ptradd first, 4
        store(4) first, i32 1
        atomic(store, ORDER, device) flag, i32 1
        store(4) second, i32 2
        return";
    let stays = |order| stores_first(&vectorized(body, order, Groups::Of([8, 1, 1])));
    assert_eq!([stays("release"), stays("relaxed")], [true, false]);
}

#[test]
fn results_bypass_the_caches_only_if_nothing_publishes_them() {
    let streams = |after: &str| {
        let body = format!(
            "bytes: i64 = shl id, 3\n p: global* = ptradd o, bytes\n store(8) p, id\n {after}\n return"
        );
        let groups = Groups::Free { is_long: [true, false, false], takes_rows: [false; 3] };
        let function = vectorized(&body, "", groups);
        function.insts().any(|inst| function[inst].flags.contains(Flags::STREAMING))
    };
    assert!(streams("atomic(store, relaxed, device) flag, i32 1"));
    assert!(!streams("atomic(store, release, device) flag, i32 1"));
    assert!(!streams("fence(acq_rel, device, global)"));
    assert!(!streams("store(4) flag, i32 1 [volatile]"));
}
