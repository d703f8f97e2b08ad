//! Each file in `tests/gpu` is a kernel, a plan, and what the passes for GPUs make of it, as in [`crate::files`].
//!
//! ```text
//! ; plan: coarsen=2
//! ; range: 7 5
//! ; arguments: a, b, 5
//! ```
//!
//! With `; groups: 4 1` the kernel can tell its groups. Afterwards it is interpreted in the blocks that the passes ask
//! for, backwards if it can be. Buffers with different names do not overlap.

use oxcl_abi::Group;
use oxcl_interpret::{Argument, Expected, Form, Launch};
use oxcl_ir::*;
use oxcl_passes::gpu::{Hidden, arrange, tune_accesses};
use oxcl_passes::{Context, Steering, copy};

use crate::case_files::{self, Outcome, launch};

/// For code that takes any.
const BLOCK: [usize; 3] = [4, 2, 1];

#[test]
fn gpu_passes_give_the_text_in_each_file_and_keep_its_meaning() {
    case_files::check("tests/gpu", run);
}

fn run(input: &str) -> Outcome {
    let lines =
        |prefix: &'static str| input.lines().filter_map(move |line| line.strip_prefix(prefix));
    let sizes = |prefix| {
        let mut numbers = lines(prefix).next()?.split_whitespace();
        Some([(); 3].map(|()| numbers.next().map_or(1, |it| it.parse::<usize>().unwrap())))
    };
    let (range, groups) = (sizes("; range:").ok_or("no range is given")?, sizes("; groups:"));
    let free = Groups::Free { is_long: [true; 3], takes_rows: [false; 3] };
    let facts = LaunchFacts {
        groups: groups.map_or(free, |size| Groups::Of(size.map(|it| it as u32))),
        has_no_offset: true,
        is_narrow: true,
        grid: GridFacts {
            has_narrow_ids: true,
            is_aligned: true,
            spans: range.map(|size| if size == 1 { Span::One } else { Span::Short }),
            ..GridFacts::default()
        },
        ..LaunchFacts::default()
    };
    let steering: Steering = lines("; plan: ").next().ok_or("no plan is given")?.parse()?;
    let before: Module = input.parse()?;
    let (mut after, kernel) =
        (before.clone(), before.kernels().next().ok_or("there is no kernel")?);
    let blocks = arrange(&mut after, kernel, &facts, &steering.chooser(), true);
    let context = Context { layout: after.layout, globals: &after.globals, is_entry: true };
    tune_accesses(
        &mut after.functions[kernel],
        context,
        &facts,
        blocks.factor(),
        &steering.chooser(),
    );
    copy::compact(&mut after.functions[kernel]);
    verify::module(&after)?;

    let local = groups.unwrap_or([1; 3]);
    let block = blocks.size.map_or(BLOCK, |size| size.map(|it| it as usize));
    let (counts, grid) = ([0, 1, 2].map(|at| range[at] / local[at]), blocks.grid(range, block));
    let cover = |grid: [usize; 3], size: [usize; 3]| {
        let wide = |sizes: [usize; 3]| sizes.map(|size| size as u64);
        let group = |number: usize| Group {
            work_dim: 3,
            global_size: wide(range),
            local_size: wide(size),
            enqueued_local_size: wide(size),
            num_groups: wide(counts),
            group_id: wide([
                number % grid[0],
                number / grid[0] % grid[1],
                number / grid[0] / grid[1],
            ]),
            ..Group::default()
        };
        (0..grid.iter().product()).map(group).collect()
    };
    lines("; arguments:").next().ok_or("no arguments are given")?;
    for arguments in lines("; arguments:") {
        let new = |groups| Launch { groups, ..launch(&before.functions[kernel].params, arguments) };
        let expected = Expected::of(&new(cover(counts, local)), &before, kernel)
            .map_err(|fault| format!("before the passes, {fault}"))?;
        let mut launch = new(cover(grid, blocks.by_axis(block)));
        launch.arguments.extend(blocks.hidden().map(|hidden| match (hidden, blocks.reversible) {
            (Hidden::Reversal, Some(at)) => {
                Argument::Bytes((grid[usize::from(at)] - 1).to_le_bytes().into())
            }
            _ => unimplemented!("copies of local arguments"),
        }));
        let found =
            launch.run(&after, kernel, &Form::WorkItem, 0).and_then(|found| expected.check(&found));
        found.map_err(|fault| format!("with{arguments}, {fault}\n{after:#}"))?;
    }
    Ok(after.to_string())
}
