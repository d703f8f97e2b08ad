//! Runs the lowered operations at every level that this machine has, and compiles them for the rest.

use std::process::Command;
use std::{fs, ptr, slice};

use oxcl_target::CpuLevel;

use super::Cpu;
use crate::{Format, Job};

/// The parameters of every kernel here.
const PARAMS: &str = "out: global*, a: global*, b: global*, on: global*";
type Kernel = unsafe extern "C" fn(*mut u8, *const u8, *const u8, *const u8);
const PAGE: usize = 4096;

/// Calls `check` with each case and its kernel. `body` gives the kernel's text.
fn for_each_kernel<T>(cases: &[T], body: impl Fn(&T) -> String, mut check: impl FnMut(&T, Kernel)) {
    let kernel =
        |(index, case)| format!("kernel @k{index}({PARAMS}) {{\n{}\nreturn\n}}\n", body(case));
    let module = cases.iter().enumerate().map(kernel).collect::<String>().parse().unwrap();
    oxcl_ir::verify::module(&module).unwrap();
    for &level in CpuLevel::ALL {
        let object =
            Job::new(&module, &Cpu::new(level), Format::Object).unwrap().run().unwrap().bytes;
        if !level.runs_here() {
            continue;
        }
        let folder = tempfile::tempdir().unwrap();
        fs::write(folder.path().join("k.o"), object).unwrap();
        let linked =
            Command::new("cc").args(["-shared", "k.o", "-o", "k.so"]).current_dir(&folder).status();
        assert!(linked.unwrap().success());
        // SAFETY: the library has no initialisers.
        let library = unsafe { libloading::Library::new(folder.path().join("k.so")) }.unwrap();
        for (index, case) in cases.iter().enumerate() {
            // SAFETY: every kernel has these parameters.
            check(case, *unsafe { library.get::<Kernel>(format!("k{index}").as_bytes()) }.unwrap());
        }
    }
}

fn random(state: &mut u64) -> u64 {
    *state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
    (*state ^ *state >> 32).wrapping_mul(0x9e37_79b9_7f4a_7c15).rotate_left(32)
}

fn pack(lanes: &[i128], bytes: usize) -> Vec<u8> {
    lanes.iter().flat_map(|lane| lane.to_le_bytes().into_iter().take(bytes)).collect()
}

/// A page between two that fault.
fn fenced_page() -> &'static mut [u8] {
    // SAFETY: the mapping is new, and is never removed.
    unsafe {
        let pages = libc::mmap(
            ptr::null_mut(),
            3 * PAGE,
            libc::PROT_NONE,
            libc::MAP_PRIVATE | libc::MAP_ANON,
            -1,
            0,
        );
        assert_eq!(libc::mprotect(pages.add(PAGE), PAGE, libc::PROT_READ | libc::PROT_WRITE), 0);
        slice::from_raw_parts_mut(pages.add(PAGE).cast(), PAGE)
    }
}

#[derive(Clone, Copy, Debug)]
struct Access {
    op: &'static str,
    bytes: usize,
    lanes: usize,
    scale: usize,
}

impl Access {
    fn is_load(self) -> bool {
        matches!(self.op, "gather" | "masked_load")
    }

    /// The mask is made in one block and used in the next.
    fn kernel(&self) -> String {
        let Self { op, lanes, scale, .. } = self;
        let ty = format!("i{}x{lanes}", self.bytes * 8);
        let access = match *op {
            "masked_load" => format!("x: {ty} = masked_load(1) a, mask\nstore(1) out, x"),
            "masked_store" => "masked_store(1) a, value, mask".into(),
            "gather" => format!("x: {ty} = gather({scale}) a, indices, mask\nstore(1) out, x"),
            _ => format!("scatter({scale}) a, indices, value, mask"),
        };
        format!(
            "flags: i8x{lanes} = load(1) on\nmask: boolx{lanes} = ne flags, 0\njump next\nnext:\n\
             indices: i32x{lanes} = load(1) b\nvalue: {ty} = load(1) out\n{access}"
        )
    }

    /// Lanes lie at the very edges of the page and beyond them, where they are off.
    fn check(self, kernel: Kernel, page: &mut [u8], state: &mut u64) {
        let Self { bytes, lanes, scale, .. } = self;
        let is_indexed = matches!(self.op, "gather" | "scatter");
        let span = lanes * scale;
        let start = [0, PAGE][random(state) as usize % 2] as isize
            - (random(state) as usize % (span + 9)) as isize
            + 4;
        let index = |lane| {
            if is_indexed {
                (random(state) as usize % (lanes + 2)) as i128 - 1
            } else {
                lane as i128
            }
        };
        let indices: Vec<_> = (0..lanes).map(index).collect();
        let density = [4, 4, 2, 0][random(state) as usize % 4];
        let place = |index: &i128| usize::try_from(start + *index as isize * scale as isize).ok();
        let on =
            |index| place(index).filter(|at| at + bytes <= PAGE && random(state) % 4 < density);
        let places: Vec<_> = indices.iter().map(on).collect();
        let flags: Vec<u8> = places.iter().map(|place| place.is_some().into()).collect();
        let mut values: Vec<_> = (0..lanes * bytes).map(|_| random(state) as u8).collect();

        let mut expected = page.to_vec();
        let base = page.as_mut_ptr().wrapping_offset(start);
        // SAFETY: each lane that is on lies in the page, and the other buffers have all lanes.
        unsafe { kernel(values.as_mut_ptr(), base, pack(&indices, 4).as_ptr(), flags.as_ptr()) };
        for (value, place) in values.chunks(bytes).zip(places) {
            match place {
                Some(at) if self.is_load() => {
                    assert_eq!(value, &expected[at..at + bytes], "{self:?}")
                }
                Some(at) => expected[at..at + bytes].copy_from_slice(value),
                None => {}
            }
        }
        assert!(page == expected, "{self:?}");
    }
}

#[test]
fn masked_accesses_touch_only_the_lanes_that_are_on() {
    let mut cases = Vec::new();
    for (bytes, lanes) in [(1, 8), (1, 64), (2, 16), (4, 4), (4, 32), (8, 8)] {
        let access = |op, scale| Access { op, bytes, lanes, scale };
        cases.extend(
            ["masked_load", "masked_store", "scatter", "gather"].map(|op| access(op, bytes)),
        );
        cases.extend([1, 2, 3, 4].map(|scale| access("gather", scale)));
    }
    let (page, mut state) = (fenced_page(), 1);
    page.fill_with(|| random(&mut state) as u8);
    for_each_kernel(&cases, Access::kernel, |case, kernel| {
        (0..300).for_each(|_| case.check(kernel, page, &mut state))
    });
}

#[test]
fn division_is_exact_and_never_traps() {
    let shapes = [(8, 8), (16, 8), (32, 8), (64, 4), (8, 1), (32, 1), (64, 1)];
    let cases: Vec<_> = ["sdiv", "udiv", "srem", "urem"]
        .iter()
        .flat_map(|&op| shapes.map(|shape| (op, shape)))
        .collect();
    let body = |&(op, (bits, lanes)): &(&str, (u32, usize))| {
        let ty = if lanes == 1 { format!("i{bits}") } else { format!("i{bits}x{lanes}") };
        format!("x: {ty} = load(1) a\ny: {ty} = load(1) b\nz: {ty} = {op} x, y\nstore(1) out, z")
    };
    let mut state = 2;
    for_each_kernel(&cases, body, |&(op, (bits, lanes)), kernel| {
        let (bytes, unused) = (bits as usize / 8, 128 - bits);
        let narrow = |value: i128| match op.starts_with('s') {
            true => value << unused >> unused,
            false => value & ((1 << bits) - 1),
        };
        for round in 0..2000 {
            let mut number = |_| match random(&mut state) {
                draw if round % 2 == 0 && draw % 4 == 0 => {
                    narrow([0, -1, 1 << (bits - 1), 1][draw as usize / 4 % 4])
                }
                draw if round % 3 == 0 => narrow((draw >> 34).into()),
                draw => narrow((draw as i64 >> (random(&mut state) % 64)).into()),
            };
            let [a, b] = [(); 2].map(|()| (0..lanes).map(&mut number).collect::<Vec<_>>());
            let mut out = vec![0; lanes * bytes];
            // SAFETY: each buffer has all lanes.
            unsafe {
                kernel(
                    out.as_mut_ptr(),
                    pack(&a, bytes).as_ptr(),
                    pack(&b, bytes).as_ptr(),
                    ptr::null(),
                )
            };
            for ((a, b), result) in a.into_iter().zip(b).zip(out.chunks(bytes)) {
                let Some(quotient) =
                    a.checked_div(b).filter(|&quotient| narrow(quotient) == quotient)
                else {
                    continue;
                };
                let expected = if op.ends_with("div") { quotient } else { a % b };
                assert_eq!(result, pack(&[expected], bytes), "{op} {a}, {b} in {bits} bits");
            }
        }
    });
}

#[test]
fn saturating_conversions_clamp() {
    let cases: Vec<_> =
        [8u32, 16, 32, 64].into_iter().flat_map(|bits| [(bits, true), (bits, false)]).collect();
    let body = |&(bits, signed): &(u32, bool)| {
        let cast = if signed { "fptosisat" } else { "fptouisat" };
        format!("x: f32x8 = load(1) a\ny: i{bits}x8 = {cast} x\nstore(1) out, y")
    };
    for_each_kernel(&cases, body, |&(bits, signed), kernel| {
        let (least, most) = if signed {
            (-1i128 << (bits - 1), (1 << (bits - 1)) - 1)
        } else {
            (0, (1 << bits) - 1)
        };
        for edge in [least as f32, most as f32] {
            let values = [
                edge,
                edge.next_up(),
                edge.next_down(),
                f32::NAN,
                f32::INFINITY,
                f32::MIN,
                -0.9,
                100.7,
            ];
            let mut out = vec![0; bits as usize];
            // SAFETY: both buffers have eight lanes.
            unsafe { kernel(out.as_mut_ptr(), values.as_ptr().cast(), ptr::null(), ptr::null()) };
            assert_eq!(
                out,
                pack(&values.map(|value| (value as i128).clamp(least, most)), bits as usize / 8)
            );
        }
    });
}

#[test]
fn errors_inside_llvm_are_returned() {
    let failure = |line: &str| {
        let module = format!("kernel @k() {{\n{line}\nreturn\n}}").parse().unwrap();
        Job::new(&module, &Cpu::new(CpuLevel::Sse4), Format::Object)
            .unwrap()
            .run()
            .unwrap_err()
            .to_string()
    };
    assert!(failure(r#"assembly("no_such_instruction", "")"#).contains("no_such_instruction"));
    // LLVM treats this one as fatal. The second job shows that it still works afterwards.
    for _ in 0..2 {
        assert!(failure(r#"symbol("llvm.amdgcn.s.barrier")"#).contains("Cannot select"));
    }
}

/// LLVM would store the lane at its old width. This reads the assembly, since few machines can run it.
#[test]
fn one_lane_of_a_truncated_vector_is_stored_at_its_own_width() {
    for (from, to) in [(32, 8), (32, 16), (64, 8), (64, 32), (16, 8)] {
        for lanes in [2, 3, 4, 8, 16, 32] {
            let mask =
                (0..lanes).map(|lane| (lane == 0).to_string()).collect::<Vec<_>>().join(", ");
            let text = format!(
                "kernel @k({PARAMS}) {{
                    wide: i{from}x{lanes} = load(1) a [volatile]
                    narrow: i{to}x{lanes} = trunc wide
                    masked_store(1) out, narrow, boolx{lanes} <{mask}>
                    return
                }}"
            );
            let job =
                Job::new(&text.parse().unwrap(), &Cpu::new(CpuLevel::Avx512), Format::Assembly);
            let assembly = String::from_utf8(job.unwrap().run().unwrap().bytes).unwrap();
            let stores: Vec<_> = assembly.lines().filter(|line| line.contains("(%rdi)")).collect();
            let is_word = |line: &str| {
                ["vmovss", "vmovd", "movl"].contains(&line.split_whitespace().next().unwrap())
            };
            let fits = |line: &&str| line.contains("{%k") || to == 32 && is_word(line);
            assert!(!stores.is_empty() && stores.iter().all(fits), "{assembly}");
        }
    }
}
