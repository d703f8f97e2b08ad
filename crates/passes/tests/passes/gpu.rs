//! Each file in `tests/gpu` is a kernel, a plan, and what the passes for GPUs make of it, as in [`crate::files`].
//!
//! ```text
//! ; plan: coarsen=2
//! ; range: 7 5
//! ; arguments: a, b, 5
//! ```
//!
//! With `; groups: 4 1` the kernel can tell its groups. Afterwards it is interpreted in the blocks that the passes ask
//! for, backwards if it can be. Buffers with different names do not overlap. With `; late:` the passes over indices, loops
//! and addresses run too.

use oxcl_abi::Group;
use oxcl_interpret::{Argument, Expected, Form, Launch};
use oxcl_ir::*;
use oxcl_passes::gpu::*;
use oxcl_passes::simplify::simplify;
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
    let (function, is_late) = (&mut after.functions[kernel], lines("; late:").next().is_some());
    if is_late {
        tune_indices(function, context);
    }
    tune_accesses(function, context, &facts, blocks.factor(), &steering.chooser());
    if is_late {
        tune_loops(function, context, &facts);
        reuse_addresses(function, context, true);
        simplify(function, context);
        join_accesses(function, context);
        simplify(function, context);
    }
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
        for hidden in blocks.hidden() {
            let word = match hidden {
                Hidden::Reversal => {
                    blocks.reversible.map_or(0, |at| grid[usize::from(at)] as u32 - 1)
                }
                Hidden::LocalStride => copy_local_arguments(&mut launch.arguments, blocks.factor()),
            };
            launch.arguments.push(Argument::Bytes(word.to_le_bytes().into()));
        }
        let found =
            launch.run(&after, kernel, &Form::WorkItem, 0).and_then(|found| expected.check(&found));
        found.map_err(|fault| format!("with{arguments}, {fault}\n{after:#}"))?;
    }
    Ok(after.to_string())
}

/// Makes room for the copies behind each local argument, and gives the distance between them.
fn copy_local_arguments(arguments: &mut [Argument], copies: u32) -> u32 {
    let sizes = arguments
        .iter_mut()
        .filter_map(|it| if let Argument::Local(bytes) = it { Some(bytes) } else { None });
    let sizes: Vec<&mut u64> = sizes.collect();
    let stride = sizes.iter().map(|bytes| **bytes).sum::<u64>().div_ceil(Hidden::LOCAL_UNIT);
    for bytes in sizes {
        *bytes += u64::from(copies - 1) * stride * Hidden::LOCAL_UNIT;
    }
    stride as u32
}
