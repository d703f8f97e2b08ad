//! Runs cases as Clang compiles them for the host, with none of oxcl: a check on the evaluator.

use std::ffi::c_void;
use std::fmt::Write;
use std::process::Command;

use libloading::Library;

use super::ast::*;
use super::device::struct_bytes;
use super::print::{self, BALLASTS, PRELUDE, Source};
use super::shrink::blocks;

const FOLDER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/driver/random_kernels/host");

/// `groups.c` has the same record.
#[repr(C)]
struct Record {
    dimensions: usize,
    offset: [usize; 3],
    global: [usize; 3],
    launched: [usize; 3],
    local: [usize; 3],
    sub_group_size: usize,
    picture_size: [usize; 2],
    canvas_width: usize,
    channels: usize,
    channel_bytes: usize,
    has_border: usize,
}

/// Many cases in one library, since Clang takes longer to start than to compile one.
pub struct Batch<'a> {
    library: Library,
    cases: Vec<(&'a Case, Source)>,
}

impl<'a> Batch<'a> {
    pub fn compile(cases: impl Iterator<Item = &'a Case>) -> Self {
        let cases: Vec<_> = cases.map(|case| (case, source(case))).collect();
        let mut text = format!("#include \"{FOLDER}/builtins.h\"\n{PRELUDE}");
        for (index, (case, source)) in cases.iter().enumerate() {
            for name in &source.names {
                writeln!(text, "#define {name} {name}_{index}").unwrap();
            }
            text += &source.text[PRELUDE.len()..];
            let arguments = arguments(case, source).join(", ");
            writeln!(text, "void entry_{index}(const ulong *a) {{ test({arguments}); }}").unwrap();
            for name in source.names.iter().map(String::as_str).chain(["PARAMS", "ARGS"]) {
                writeln!(text, "#undef {name}").unwrap();
            }
        }
        let folder = tempfile::tempdir().unwrap();
        std::fs::write(folder.path().join("cases.cl"), text).unwrap();
        for arguments in [
            &["-c", "-cl-std=CL2.0", "-cl-no-stdinc", "-fsigned-char", "cases.cl"][..],
            &["-shared", "cases.o", &format!("{FOLDER}/groups.c"), "-lm", "-o", "cases.so"],
        ] {
            let mut clang = Command::new("clang-22");
            clang.current_dir(&folder).args(["-O0", "-w", "-fPIC"]).args(arguments);
            let output = clang.output().unwrap();
            assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        }
        // SAFETY: the library has no initializers.
        Self { library: unsafe { Library::new(folder.path().join("cases.so")) }.unwrap(), cases }
    }

    /// What the arguments that are not inputs hold after the last launch. The case must be well defined.
    pub fn run(&self, index: usize, sub_group_size: usize) -> Vec<(Memory, Vec<u8>)> {
        let (case, source) = &self.cases[index];
        let mut objects: Vec<_> = source
            .arguments
            .iter()
            .map(|&it| (it, Aligned::new(&case.initial_bytes(it))))
            .collect();
        for launch in &case.launches {
            let address = |&memory: &Memory| {
                let Binding { owner, skip, .. } = launch.binding(memory);
                objects.iter_mut().find(|it| it.0 == owner).unwrap().1.address() + skip as u64
            };
            let mut values: Vec<u64> = source.arguments.iter().map(address).collect();
            values.push(launch.argument.into());
            let structs = case.variables.iter().enumerate().filter(|it| it.1.is_argument);
            let mut structs: Vec<_> = structs
                .map(|(id, it)| Aligned::new(&struct_bytes(it, &launch.initial(id, it))))
                .collect();
            values.extend(structs.iter_mut().map(Aligned::address));
            self.launch(index, &values, &record(case, launch, sub_group_size));
        }
        let outputs = objects.iter().filter(|it| !it.0.is_input() && it.0.space() != Space::Local);
        outputs.map(|(memory, object)| (*memory, object.bytes())).collect()
    }

    fn launch(&self, index: usize, values: &[u64], record: &Record) {
        type RunRange = unsafe extern "C" fn(*const c_void, *const u64, &Record);
        // SAFETY: `groups.c` defines it so, and a well-defined case stays within its memory.
        unsafe {
            let entry = self.library.get(format!("entry_{index}").as_bytes()).unwrap();
            self.library.get::<RunRange>(b"run_range").unwrap()(*entry, values.as_ptr(), record);
        }
    }
}

fn source(case: &Case) -> Source {
    let mut case = case.clone();
    case.functions.iter_mut().for_each(|function| reunite(&mut function.body));
    print::source(&case)
}

/// Makes the work-items that pass a collective by wait for the others, as those of a sub-group do.
fn reunite(block: &mut Block) {
    for mut statement in std::mem::take(block) {
        blocks(&mut statement).into_iter().for_each(reunite);
        let is_guarded = matches!(statement, Stmt::Collective(Collective { when: Some(_), .. }));
        block.push(statement);
        block.extend(is_guarded.then_some(Stmt::Barrier));
    }
}

/// The kernel's arguments, from an array `a` of the addresses, the scalar, and the addresses of the structs.
fn arguments(case: &Case, source: &Source) -> Vec<String> {
    let pointer = |(index, &memory): (usize, &Memory)| match memory {
        Memory::Linked => format!("(global ulong *)(ulong)&a[{index}]"),
        _ => format!("({} void *)a[{index}]", print::lowercase(memory.space())),
    };
    let mut arguments: Vec<_> = source.arguments.iter().enumerate().map(pointer).collect();
    let scalar = arguments.len();
    arguments.extend(source.arguments.contains(&Memory::Picture).then(|| "0".into()));
    arguments.push(format!("a[{scalar}]"));
    if case.variables.iter().any(|variable| variable.is_argument) {
        let structs = ["record", "record", "table"].into_iter().zip(scalar + 1..);
        arguments.extend(structs.map(|(name, index)| format!("*(struct {name} *)a[{index}]")));
    }
    arguments.extend((0..BALLASTS).filter(|_| case.launches[0].range.idle > 0).map(|_| "0".into()));
    arguments
}

fn record(case: &Case, launch: &Launch, sub_group_size: usize) -> Record {
    let Range { dimensions, offset, global, local, .. } = launch.range;
    Record {
        dimensions,
        offset,
        global,
        launched: launch.range.launched(),
        local,
        sub_group_size,
        picture_size: Memory::PICTURE_SIZE,
        canvas_width: Memory::CANVAS_WIDTH,
        channels: case.room.texel.channels,
        channel_bytes: case.room.texel.ty.bytes(),
        has_border: launch.has_border.into(),
    }
}

/// Bytes that start where any vector may.
struct Aligned {
    lines: Vec<Line>,
    size: usize,
}

#[repr(C, align(128))]
struct Line([u8; 128]);

impl Aligned {
    fn new(bytes: &[u8]) -> Self {
        let line = |chunk: &[u8]| Line(std::array::from_fn(|at| *chunk.get(at).unwrap_or(&0)));
        Self { lines: bytes.chunks(size_of::<Line>()).map(line).collect(), size: bytes.len() }
    }

    fn address(&mut self) -> u64 {
        self.lines.as_mut_ptr().expose_provenance() as u64
    }

    fn bytes(&self) -> Vec<u8> {
        self.lines.iter().flat_map(|line| line.0).take(self.size).collect()
    }
}
