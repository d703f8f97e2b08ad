//! Seeded random kernels give the results of their generator's own evaluator, on every device and CPU level.
//!
//! `OXCL_TEST_SEEDS=FIRST..END` tries other seeds. They are shared out among the CPU levels, unless `OXCL_CPU` names
//! one. Kernels run in a child process, so that a crash or a hang is reported and shrunk as a wrong result is.

mod arithmetic;
mod ast;
mod device;
mod evaluate;
mod generate;
mod host;
mod print;
mod setup;
mod shrink;

use std::collections::{BTreeMap, BTreeSet};
use std::io::{BufRead, BufReader};
use std::ops::Range;
use std::process::Stdio;
use std::time::{Duration, Instant};

use oxcl_passes::Transformation;
use oxcl_target::CpuLevel;
use strum::IntoEnumIterator;

use self::ast::{Case, Memory};
use self::device::Device;
use crate::harness::*;

const SEEDS: &str = "OXCL_TEST_SEEDS";
/// Makes this process the child. It holds the edits to make to each case.
const EDITS: &str = "OXCL_TEST_EDITS";
const USUAL_SEEDS: Range<u64> = 0..300;
const SHRINKING_TIME: Duration = Duration::from_secs(90);

/// The seeds whose kernels each transformation was applied to.
type Coverage = BTreeMap<Transformation, BTreeSet<u64>>;

#[test]
fn match_the_evaluator_at_every_cpu_level() {
    serve_as_child(Session::cpu);
    let chosen = std::env::var("OXCL_CPU").map(|level| vec![level.parse().unwrap()]);
    let levels = chosen.unwrap_or_else(|_| CpuLevel::available().collect::<Vec<_>>());
    let has_tables = levels.contains(&CpuLevel::Avx2);
    let untested = check(&levels, |it| {
        !it.is_for_gpus() && (has_tables || it != Transformation::TableInRegisters)
    });
    assert!(untested.is_empty() || seeds() != USUAL_SEEDS, "no random kernel got {untested:?}");
}

#[test]
fn keep_their_meaning_through_every_pass() {
    let seeds = 0..45;
    let output =
        in_child(&[("OXCL_INTERPRET", "1"), ("OXCL_LOG", "1"), ("OXCL_CACHE", "0")], || {
            let device = Device::new(Session::cpu());
            let cases = seeds
                .clone()
                .map(generate::generate)
                .filter(|case| case.launches[0].range.idle == 0);
            cases.for_each(|case| compare(&device, &case));
        });
    let log = String::from_utf8(output.unwrap().stderr).unwrap();
    assert!(
        log.matches("keeps its meaning").count() >= 35 && !log.contains("not checked"),
        "{log}"
    );
}

#[test]
fn match_the_evaluator_on_the_gpu() {
    if Session::gpu().is_some() {
        serve_as_child(|| Session::gpu().unwrap());
        check(&[CpuLevel::host()], Transformation::is_for_gpus);
    }
}

#[test]
fn match_the_evaluator_when_clang_compiles_them() {
    const BATCH: usize = 150;
    let sub_group_size = |seed: u64| 4 << (seed % 3);
    let (mut agreed, mut undefined, mut failed) = (0, 0, Vec::new());
    for seeds in Vec::from_iter(seeds()).chunks(BATCH) {
        let evaluated = seeds.iter().filter_map(|&seed| {
            let case = generate::generate(seed);
            Some((seed, evaluate::evaluate(&case, sub_group_size(seed))?, case))
        });
        let evaluated: Vec<_> = evaluated.collect();
        undefined += seeds.len() - evaluated.len();
        let batch = host::Batch::compile(evaluated.iter().map(|(.., case)| case));
        for (index, (seed, expected, case)) in evaluated.iter().enumerate() {
            match first_difference(case, &batch.run(index, sub_group_size(*seed)), expected) {
                Some(difference) => failed.push(format!("seed {seed}: {difference}")),
                None => agreed += 1,
            }
        }
    }
    println!("{agreed} agree, {} differ, and {undefined} are undefined", failed.len());
    assert!(failed.is_empty(), "{failed:#?}");
    assert!(undefined <= 1 + agreed / 20, "too few kernels are well defined");
}

fn seeds() -> Range<u64> {
    std::env::var(SEEDS).map_or(USUAL_SEEDS, |text| {
        let (first, end) = text.split_once("..").expect("the seeds are FIRST..END");
        first.parse().unwrap()..end.parse().unwrap()
    })
}

/// Tries all the seeds, and shrinks the first that fails. Prints how many kernels got each `wanted` transformation,
/// and gives those that none did.
fn check(levels: &[CpuLevel], wanted: impl Fn(Transformation) -> bool) -> Vec<Transformation> {
    let (seeds, mut coverage, mut first_failure) = (seeds(), Coverage::new(), None);
    if seeds.end == seeds.start + 1 {
        println!("{}", describe(&generate::generate(seeds.start)));
    }
    let share = (seeds.end - seeds.start).div_ceil(levels.len() as u64);
    for (mut start, &level) in seeds.clone().step_by(share as usize).zip(levels) {
        let end = seeds.end.min(start + share);
        while start < end
            && let Err((seed, complaint)) = spawn(level, start..end, &[], &mut coverage)
        {
            println!("seed {seed} fails with OXCL_CPU={level}");
            first_failure.get_or_insert((level, seed, complaint));
            start = seed + 1;
        }
    }
    let count = |transformation| coverage.get(&transformation).map_or(0, BTreeSet::len);
    let wanted = Transformation::iter().filter(|&it| wanted(it));
    let untested = wanted
        .inspect(|&it| println!("{:6} {it}", count(it)))
        .filter(|&it| count(it) == 0)
        .collect();
    if let Some((level, seed, complaint)) = first_failure {
        shrink_and_fail(level, seed, complaint);
    }
    untested
}

fn shrink_and_fail(level: CpuLevel, seed: u64, mut complaint: String) -> ! {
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
        match spawn(level, seed..seed + 1, &tried, &mut Coverage::new()) {
            Err((_, fault)) => {
                (smallest, edits, complaint, progressed) = (candidate, tried, fault, true)
            }
            Ok(()) => number += 1,
        }
    }
    let (end, shrunk) = (seed + 1, describe(&smallest));
    panic!("{SEEDS}={seed}..{end} fails with OXCL_CPU={level}. Shrunk:\n{shrunk}\n{complaint}");
}

fn describe(case: &Case) -> String {
    let Case { launches, storage, options, .. } = case;
    format!("{}// options {options:?}, {storage:?}, {launches:?}", print::source(case).text)
}

/// Runs the current test again as the child. The error is the seed that failed, and what the child said.
fn spawn(
    level: CpuLevel,
    seeds: Range<u64>,
    edits: &[usize],
    coverage: &mut Coverage,
) -> Result<(), (u64, String)> {
    let mut child = own_command()
        .args(["--exact", "--nocapture", std::thread::current().name().unwrap()])
        .envs([
            ("OXCL_CPU", &*level.to_string()),
            ("OXCL_CACHE", "0"),
            ("RUST_BACKTRACE", "0"),
            ("OXCL_LOG", "trace"),
            // How a launch is cut up depends on this, and a seed should mean the same everywhere.
            ("OXCL_THREADS", "2"),
            (SEEDS, &format!("{seeds:?}")),
            (EDITS, &format!("{edits:?}")),
        ])
        .stdout(Stdio::null())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    let (mut seed, mut complaint) = (None, String::new());
    for line in BufReader::new(child.stderr.take().unwrap()).lines().map(Result::unwrap) {
        if let Some(number) = line.strip_prefix("seed ") {
            (seed, complaint) = (number.parse().ok(), String::new());
        } else if let Some(name) = line.strip_prefix("oxcl: applied ") {
            coverage.entry(name.parse().unwrap()).or_default().extend(seed);
        } else if !line.starts_with("oxcl: compiled ") {
            complaint += &(line + "\n");
        }
    }
    match (child.wait().unwrap(), seed) {
        (status, Some(_)) if status.success() => Ok(()),
        (status, Some(seed)) => Err((seed, format!("{status}: {complaint}"))),
        (status, None) => panic!("no kernel ran: {status}: {complaint}"),
    }
}

/// Returns only if this process is not the child.
fn serve_as_child(open: fn() -> Session) {
    let Ok(edits) = std::env::var(EDITS) else { return };
    let (device, edits) =
        (Device::new(open()), serde_json::from_str::<Vec<usize>>(&edits).unwrap());
    for seed in seeds() {
        eprintln!("seed {seed}");
        die_if_stuck();
        let mut case = generate::generate(seed);
        assert!(edits.iter().all(|&number| shrink::edit(&mut case, number)));
        compare(&device, &case);
    }
    std::process::exit(0)
}

/// Counts processor time, which a busy machine does not stretch. A deadlock has to wait for the alarm.
fn die_if_stuck() {
    #[cfg(unix)]
    // SAFETY: the limit is valid, and the old one need not be returned.
    unsafe {
        let seconds = |tv_sec| libc::timeval { tv_sec, tv_usec: 0 };
        let is_emulated = std::env::var_os("OXCL_TEST_RUNNER").is_some();
        let it_value = seconds(if is_emulated { 100 } else { 10 });
        let limit = libc::itimerval { it_interval: seconds(0), it_value };
        libc::setitimer(libc::ITIMER_PROF, &limit, std::ptr::null_mut());
    }
    die_after(120);
}

fn compare(device: &Device, case: &Case) {
    let Some(expected) = evaluate::evaluate(case, device.sub_group_size) else { return };
    if let Some(difference) =
        first_difference(case, &device.run(case, &print::source(case)), &expected)
    {
        panic!("{difference}");
    }
}

fn first_difference(
    case: &Case,
    found: &[(Memory, Vec<u8>)],
    expected: &[Option<Vec<u8>>],
) -> Option<String> {
    found.iter().find_map(|(memory, found)| {
        let touched = expected[*memory as usize].clone();
        let (expected, size) =
            (touched.unwrap_or_else(|| case.initial_bytes(*memory)), memory.ty().bytes());
        let mut elements = found.chunks(size).zip(expected.chunks(size)).enumerate();
        let (index, (found, expected)) = elements.find(|(_, pair)| pair.0 != pair.1)?;
        Some(format!("{memory:?}[{index}] has the bytes {found:?}, not {expected:?}"))
    })
}
