//! Each file in `tests/cases` is a kernel, the plan that it gets, and what that makes of one work-item's code.
//!
//! `; plan:` forces choices, and `; groups: 12` fixes the groups, which are otherwise strips. The interpreter compares
//! the work-group's function with the kernel, under that plan and under random ones.

#[path = "../../passes/tests/passes/case_files.rs"]
mod case_files;

use oxcl_interpret::{Expected, Form};
use oxcl_ir::{Groups, LaunchFacts, Module, verify};
use oxcl_passes::Steering;
use oxcl_target::CpuLevel;
use oxcl_vectorize::{Costs, Options, work_group_function};

use self::case_files::{Outcome, launch, lines};

const RANDOM_PLANS: u32 = 12;

#[test]
fn kernels_get_the_plan_in_each_file_and_keep_their_meaning() {
    case_files::check("tests/cases", |input| {
        for (seed, level) in (0..RANDOM_PLANS)
            .zip([CpuLevel::Sse4, CpuLevel::Avx2, CpuLevel::Avx512].into_iter().cycle())
        {
            run(input, &format!("seed={seed}").parse()?, level)
                .map_err(|fault| format!("with seed={seed} on {level}, {fault}"))?;
        }
        run(
            input,
            &lines(input, "; plan: ").next().map_or(Ok(Steering::default()), str::parse)?,
            CpuLevel::Avx2,
        )
    });
}

fn run(input: &str, steering: &Steering, level: CpuLevel) -> Outcome {
    let before: Module = input.parse()?;
    let kernel = before.kernels().next().ok_or("there is no kernel")?;
    let strips = Groups::Free { is_long: [true, false, false], takes_rows: [false; 3] };
    let groups =
        if lines(input, "; groups: 12").next().is_some() { Groups::Of([12, 1, 1]) } else { strips };
    let facts =
        &LaunchFacts { groups, is_narrow: true, has_long_loops: true, ..LaunchFacts::default() };
    let (mut after, mut item, chooser) = (before.clone(), before.clone(), steering.chooser());
    let options = Options { costs: &Costs::of(level), facts, chooser: &chooser, is_scalar: false };
    let report = work_group_function(&mut after, kernel, &options, &mut |_, id, function| {
        item.functions[id] = function.clone()
    })?;
    verify::module(&after)?;
    let params = &before.functions[kernel].params;
    let form = Form::WorkGroup { params: params.clone(), scratch_bytes: report.scratch_bytes };
    lines(input, "; arguments:").next().ok_or("no arguments are given")?;
    for arguments in lines(input, "; arguments:") {
        let launch =
            oxcl_interpret::Launch { sub_group_size: level.lanes(), ..launch(params, arguments) };
        let expected = Expected::of(&launch, &before, kernel)?;
        let found = launch.run(&after, kernel, &form, 0).and_then(|found| expected.check(&found));
        found.map_err(|fault| format!("with{arguments}, {fault}\n{after:#}"))?;
    }
    let notes: String = report.notes.iter().map(|note| format!("; {}\n", note.text)).collect();
    let code =
        if item.to_string() == before.to_string() { String::new() } else { item.to_string() };
    Ok(format!("; {}\n{notes}{code}", chooser.finish().0))
}

#[test]
fn a_thin_loop_of_barriers_gets_two_short_vectors() {
    let widths = [(CpuLevel::Avx2, 4), (CpuLevel::Avx512, 4), (CpuLevel::Avx2, 68)];
    assert_eq!(widths.map(|(level, stride)| width_of_a_loop(level, stride)), [16, 16, 8]);
}

#[test]
fn stores_that_share_a_set_of_the_cache_get_few_lanes() {
    let widths = [2048, 4096, 4100, 8192].map(|stride| width_of_a_loop(CpuLevel::Avx512, stride));
    assert_eq!(widths, [16, 8, 16, 8]);
}

fn width_of_a_loop(level: CpuLevel, stride: u32) -> u16 {
    let text = format!(
        "kernel @k(tile: local*, n: i32) {{
              lid: i64 = local_id(0)
              offset: i64 = mul lid, {stride}
              own: local* = ptradd tile, offset
              jump head(i32 0)
            head(i: i32):
              old: i32 = load(4) own
              new: i32 = add old, i
              store(4) own, new
              barrier(work_group, work_group, local)
              next: i32 = add i, 1
              more: bool = slt next, n
              branch more, head(next), done
            done:
              return
            }}"
    );
    width(&text, level, &LaunchFacts { groups: Groups::Of([64, 1, 1]), ..LaunchFacts::default() })
}

#[test]
fn work_items_that_walk_along_rows_run_alone_unless_a_sum_or_short_rows_would_hold_them_up() {
    let is_scalar = |work: &str, has_long_loops| {
        let [start, sum, new] =
            if work.contains("sum") { [", f32 0.0", ", sum: f32", ", new"] } else { [""; 3] };
        let text = format!(
            "kernel @k(out: global* [restrict], in: global* [restrict], n: i64) {{
              id: i64 = global_id(0)
              first: i64 = mul id, n
              jump head(i64 0{start})
            head(i: i64{sum}):
              index: i64 = add first, i
              offset: i64 = shl index, 2
              from: global* = ptradd in, offset
              to: global* = ptradd out, offset
              term: f32 = load(4) from
              {work}
              store(4) to, new
              next: i64 = add i, 1
              more: bool = slt next, n
              branch more, head(next{new}), done
            done:
              return
            }}"
        );
        let groups = Groups::Free { is_long: [true, false, false], takes_rows: [false; 3] };
        let facts = LaunchFacts { groups, is_narrow: true, has_long_loops, ..Default::default() };
        width(&text, CpuLevel::Avx512, &facts) == 1
    };
    let (root, update) =
        ("new: f32 = sqrt term", "old: f32 = load(4) to\nnew: f32 = fadd old, term");
    assert!(is_scalar(update, false) && is_scalar(root, true));
    assert!(!is_scalar(root, false) && !is_scalar("new: f32 = fadd sum, term", true));
}

#[test]
fn a_walk_around_a_loop_along_columns_leaves_work_items_side_by_side() {
    let text = "kernel @k(out: global* [restrict], in: global* [restrict], n: i64) {
          id: i64 = global_id(0)
          first: i64 = mul id, n
          jump row(id)
        row(j: i64):
          place: i64 = add first, j
          bytes: i64 = shl place, 2
          to: global* = ptradd out, bytes
          store(4) to, f32 0.0
          jump column(i64 0, f32 0.0)
        column(i: i64, sum: f32):
          line: i64 = mul i, n
          index: i64 = add line, j
          offset: i64 = shl index, 2
          from: global* = ptradd in, offset
          term: f32 = load(4) from
          new: f32 = fadd sum, term
          below: i64 = add i, 1
          deeper: bool = slt below, n
          branch deeper, column(below, new), summed
        summed:
          store(4) to, new
          start: i64 = mul j, n
          mirrored: i64 = add start, id
          distance: i64 = shl mirrored, 2
          twin: global* = ptradd out, distance
          store(4) twin, new
          next: i64 = add j, 1
          more: bool = slt next, n
          branch more, row(next), done
        done:
          return
        }";
    let groups = Groups::Free { is_long: [true, false, false], takes_rows: [false; 3] };
    let facts = LaunchFacts { groups, is_narrow: true, has_long_loops: true, ..Default::default() };
    assert!(width(text, CpuLevel::Avx512, &facts) > 1);
}

fn width(text: &str, level: CpuLevel, facts: &LaunchFacts) -> u16 {
    let (mut module, steering): (Module, _) = (text.parse().unwrap(), Steering::default());
    let (costs, chooser) = (&Costs::of(level), &steering.chooser());
    let (kernel, options) =
        (module.kernels().next().unwrap(), Options { costs, facts, chooser, is_scalar: false });
    work_group_function(&mut module, kernel, &options, &mut |_, _, _| {}).unwrap().plan.width()
}
