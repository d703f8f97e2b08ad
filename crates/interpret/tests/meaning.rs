//! The interpreter gives the results that the IR's documentation states, and refuses false claims.

use oxcl_abi::Group;
use oxcl_interpret::{Argument, Expected, Fault, Form, Launch, Memory};
use oxcl_ir::{Module, verify};

const WORDS: usize = 6;
const BUFFER: u64 = 0x1000;

/// One group of six, in sub-groups of four, on a buffer that holds 0 to 5.
fn launch() -> Launch {
    let (mut memory, size) = (Memory::default(), [WORDS as u64, 1, 1]);
    memory.add(BUFFER, (0..WORDS as u32).flat_map(u32::to_le_bytes).collect());
    let group = Group {
        global_size: size,
        local_size: size,
        enqueued_local_size: size,
        ..Group::default()
    };
    let arguments = vec![Argument::Bytes(BUFFER.to_le_bytes().into())];
    Launch { groups: vec![group], arguments, memory, sub_group_size: 4, fuses: true }
}

/// The body finds its element at `own` and in `x`, and leaves the new one in `y`.
fn module(body: &str) -> Module {
    let text = format!(
        "var @shared local internal size 24 align 4 = \"\"
         fn @peek(p: global*) -> i32 {{\n v: i32 = load(4) p\n return v\n }}
         kernel @k(out: global*) {{
           id: i64 = local_id(0)
           bytes: i64 = shl id, 2
           own: global* = ptradd out, bytes
           x: i32 = load(4) own
           {}
           store(4) own, y
           return
         }}",
        body.replace(';', "\n")
    );
    let module = text.parse().unwrap();
    verify::module(&module).unwrap();
    module
}

fn run(body: &str) -> Result<Memory, Fault> {
    let module = module(body);
    let outcome = launch().run(&module, module.kernels().next().unwrap(), &Form::WorkItem, 0);
    outcome.map_err(|fault| if let Fault::At { cause, .. } = fault { *cause } else { fault })
}

#[track_caller]
fn gives(body: &str, expected: [i32; WORDS]) {
    let memory = run(body).unwrap();
    assert_eq!(memory.buffers().next().unwrap().1, expected.map(i32::to_le_bytes).as_flattened());
}

#[test]
fn arithmetic_is_that_of_each_width() {
    gives(
        "b: i8 = trunc x; c: i8 = saddsat b, 125; d: i8 = add c, 1; y: i32 = sext d",
        [126, 127, -128, -128, -128, -128],
    );
    gives("a: i32 = sub x, 3; y: i32 = smulhigh a, 2147483647", [-2, -1, -1, 0, 0, 0]);
    gives("y: i32 = funnelleft i32 1, -1, x", [1, 3, 7, 15, 31, 63]);
    gives(
        "a: f32 = sitofp x; b: f32 = fmul a, 0.5; c: f32 = rint b; y: i32 = fptosi c",
        [0, 0, 1, 2, 2, 2],
    );
    gives(
        "a: i8x4 = bitcast x; b: i8x4 = shuffle(1, 0, 4, 1) a, 1; y: i32 = bitcast b",
        [0, 1, 2, 3, 4, 5].map(|x| 0x10000 + (x << 8)),
    );
}

#[test]
fn work_items_meet_at_barriers_and_in_sub_groups() {
    gives(
        "mine: local* = ptradd @shared, bytes; store(4) mine, x; barrier(work_group, work_group, local)
         back: i64 = sub i64 20, bytes; other: local* = ptradd @shared, back; y: i32 = load(4) other",
        [5, 4, 3, 2, 1, 0],
    );
    gives("y: i32 = sub_group_reduce(add) x", [6, 6, 6, 6, 9, 9]);
    gives(
        "lane: i32 = sub_group_local_id; other: i32 = xor lane, 1; y: i32 = sub_group_shuffle x, other",
        [1, 0, 3, 2, 5, 4],
    );
    // In trip `i`, the work-items with `x >= i` are still there. All meet again afterwards.
    gives(
        "jump trip(0, 0); trip(i: i32, sum: i32):; here: i32 = sub_group_reduce(add) i32 1; more: i32 = add sum, here
         next: i32 = add i, 1; stays: bool = slt i, x; branch stays, trip(next, more), done; done:
         all: i32 = sub_group_reduce(add) i32 100; y: i32 = add more, all",
        [404, 407, 409, 410, 210, 211],
    );
}

#[test]
fn a_work_item_may_wait_for_a_later_one() {
    gives(
        "is_last: bool = eq x, 5; branch is_last, done, wait; wait:; last: global* = ptradd out, i64 20
         seen: i32 = atomic(load, acquire, device) last; is_set: bool = eq seen, 15; branch is_set, done, wait
         done:; y: i32 = add x, 10",
        [10, 11, 12, 13, 14, 15],
    );
}

#[test]
fn false_claims_are_faults() {
    let fault = |body: &str| run(body).unwrap_err();
    assert_eq!(fault("y: i32 = load(8) own"), Fault::Misaligned(BUFFER + 4, 8));
    assert_eq!(
        fault("p: global* = ptradd own, i64 4; y: i32 = load(4) p"),
        Fault::OutOfBounds(BUFFER + 24)
    );
    assert_eq!(
        fault("a: i64 = ptrtoint own; p: local* = inttoptr a; y: i32 = load(4) p"),
        Fault::OutOfBounds(BUFFER)
    );
    assert_eq!(fault("y: i32 = load(4) own [invariant]"), Fault::NotInvariant(BUFFER));
    assert_eq!(fault("y: i32 = call(@peek) own [invariant]"), Fault::NotPure);
    assert_eq!(fault("y: i32 = umin x, 4 [bound]"), Fault::PastBound);
    let barrier = "barrier(work_group, work_group, local)";
    assert_eq!(
        fault(&format!(
            "c: bool = eq x, 0; branch c, a, b; a:; {barrier}; return; b:; {barrier}; y: i32 = add x, 1"
        )),
        Fault::BarriersDiffer
    );
}

#[test]
fn only_what_is_specified_must_stay() {
    let check = |before: &str, after: &str| {
        let before = module(before);
        let expected = Expected::of(&launch(), &before, before.kernels().next().unwrap()).unwrap();
        expected.check(&run(after).unwrap()).is_ok()
    };
    let (wraps, claims_not_to) = ("y: i32 = add x, 2147483645", "y: i32 = add x, 2147483645 [nsw]");
    assert!(check(claims_not_to, wraps));
    assert!(!check(wraps, claims_not_to));
}
