//! Seeded random kernels give the results of their generator's own evaluator, on every device and CPU level.
//!
//! `OXCL_TEST_SEEDS=FIRST..END` tries other seeds. Kernels run in a child process, so that a crash or a hang
//! is reported and shrunk as a wrong result is.

mod arithmetic;
mod ast;
mod evaluate;
mod generate;
mod print;
mod shrink;

use std::process::Command;
use std::time::{Duration, Instant};

use oxcl_target::CpuLevel;

use self::ast::{Case, Memory};
use crate::harness::*;

const SEEDS: &str = "OXCL_TEST_SEEDS";
/// Makes this process the child. It holds the edits to make to each case.
const EDITS: &str = "OXCL_TEST_EDITS";
const KERNELS_PER_DEVICE: u64 = 60;
const SHRINKING_TIME: Duration = Duration::from_secs(90);

#[test]
fn match_the_evaluator_at_every_cpu_level() {
    for (round, level) in (0..).zip(CpuLevel::available()) {
        check(Session::cpu, &level.to_string(), round);
    }
}

#[test]
fn match_the_evaluator_on_the_gpu() {
    if Session::gpu().is_some() {
        check(|| Session::gpu().unwrap(), &CpuLevel::host().to_string(), 0);
    }
}

#[test]
fn are_nearly_all_well_defined() {
    let defined = (0..30).filter(|&seed| evaluate::evaluate(&generate::generate(seed)).is_some());
    assert!(defined.count() >= 27);
}

/// By default each round has seeds of its own.
fn check(open: fn() -> Session, level: &str, round: u64) {
    let first = round * KERNELS_PER_DEVICE;
    let seeds = std::env::var(SEEDS).map_or(first..first + KERNELS_PER_DEVICE, |text| {
        let (first, end) = text.split_once("..").expect("the seeds are FIRST..END");
        first.parse().unwrap()..end.parse().unwrap()
    });
    if let Ok(edits) = std::env::var(EDITS) {
        run_as_child(&open(), seeds, &serde_json::from_str::<Vec<usize>>(&edits).unwrap());
    }
    let Err((seed, mut complaint)) = spawn(level, seeds, &[]) else { return };
    let (mut edits, deadline) = (Vec::new(), Instant::now() + SHRINKING_TIME);
    let (mut smallest, mut number, mut progressed) = (generate::generate(seed), 0, false);
    while Instant::now() < deadline {
        let mut candidate = smallest.clone();
        if !shrink::edit(&mut candidate, number) {
            if !std::mem::take(&mut progressed) {
                break;
            }
            number = 0;
            continue;
        }
        let tried = [&edits[..], &[number]].concat();
        match evaluate::evaluate(&candidate)
            .and_then(|_| spawn(level, seed..seed + 1, &tried).err())
        {
            Some((_, fault)) => {
                (smallest, edits, complaint, progressed) = (candidate, tried, fault, true)
            }
            None => number += 1,
        }
    }
    let (source, range, argument) = (print::source(&smallest), smallest.range, smallest.argument);
    panic!(
        "{SEEDS}={seed}..{} fails with OXCL_CPU={level}. Shrunk:\n{source}\n{range:?}, argument {argument}\n{complaint}",
        seed + 1
    );
}

/// Runs the current test again as the child. The error is the seed that failed, and what the child said.
fn spawn(level: &str, seeds: std::ops::Range<u64>, edits: &[usize]) -> Result<(), (u64, String)> {
    let output = Command::new(std::env::current_exe().unwrap())
        .args(["--exact", "--nocapture", std::thread::current().name().unwrap()])
        .envs([
            ("OXCL_CPU", level),
            ("OXCL_CACHE", "0"),
            (SEEDS, &format!("{seeds:?}")),
            (EDITS, &format!("{edits:?}")),
        ])
        .output()
        .unwrap();
    if output.status.success() {
        return Ok(());
    }
    let complaint = format!("{}: {}", output.status, String::from_utf8_lossy(&output.stderr));
    let progress = String::from_utf8_lossy(&output.stdout);
    let seed = progress.lines().rev().find_map(|line| line.rsplit_once("seed ")?.1.parse().ok());
    Err((seed.unwrap_or_else(|| panic!("no kernel ran: {complaint}")), complaint))
}

fn run_as_child(session: &Session, seeds: std::ops::Range<u64>, edits: &[usize]) -> ! {
    for seed in seeds {
        println!("seed {seed}");
        die_if_stuck();
        let mut case = generate::generate(seed);
        assert!(edits.iter().all(|&number| shrink::edit(&mut case, number)));
        if let Some(expected) = evaluate::evaluate(&case) {
            compare(session, &case, &expected);
        }
    }
    std::process::exit(0)
}

/// Counts processor time, which a busy machine does not stretch. A deadlock has to wait for the alarm.
fn die_if_stuck() {
    let seconds = |tv_sec| libc::timeval { tv_sec, tv_usec: 0 };
    let limit = libc::itimerval { it_interval: seconds(0), it_value: seconds(5) };
    // SAFETY: the limit is valid, and the old one need not be returned.
    unsafe {
        libc::setitimer(libc::ITIMER_PROF, &limit, std::ptr::null_mut());
        libc::alarm(120);
    }
}

fn compare(session: &Session, case: &Case, expected: &evaluate::Buffers) {
    let bytes = |memory: Memory, values: &[i128]| -> Vec<u8> {
        values.iter().flat_map(|&value| arithmetic::to_bytes(memory.ty(), value)).collect()
    };
    let initial = Memory::ALL.into_iter().zip(evaluate::initial_buffers(case));
    let buffers: Vec<_> =
        initial.map(|(memory, values)| session.buffer(&bytes(memory, &values))).collect();
    let pool = Local(bytes(Memory::Pool, &vec![0; Memory::Pool.length(&case.range)]).len());
    let mut arguments: Vec<&dyn Argument> = buffers.iter().map(|buffer| buffer as _).collect();
    arguments.extend([&pool as &dyn Argument, &case.argument]);
    let used = |sizes: [usize; 3]| sizes[..case.range.dimensions].to_vec();
    let range = NdRange {
        global: used(case.range.global()),
        local: used(case.range.local),
        offset: used(case.range.offset),
    };
    let program = session.build(print::source(case), "").unwrap_or_else(|log| panic!("{log}"));
    program
        .kernel("test")
        .run(&range, &arguments)
        .unwrap_or_else(|code| panic!("error {code}\n{}", program.log()));

    for ((memory, buffer), expected) in Memory::ALL.into_iter().zip(&buffers).zip(expected) {
        let (found, expected, size) =
            (buffer.read(), bytes(memory, expected), memory.ty().bits() as usize / 8);
        for (index, (found, expected)) in found.chunks(size).zip(expected.chunks(size)).enumerate()
        {
            assert_eq!(
                found, expected,
                "the bytes of {memory:?}[{index}], as found and as expected"
            );
        }
    }
}
