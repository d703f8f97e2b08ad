//! Explains a crash in a kernel. The driver's signal handler runs this in a process of its own.

use std::borrow::Cow;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use addr2line::gimli::{Dwarf, DwarfSections, EndianSlice, LittleEndian, SectionId};
use anyhow::{Context, Result, ensure};
use object::{Object, ObjectSection, ObjectSymbol, RelocationTarget};
use oxcl_compiler::{Parameter, Program};
use oxcl_cpu::crash::{Pointer, Report};
use oxcl_target::Target;

use crate::{files, output};

/// Names the command that the driver runs after a crash.
pub const REPORTER_VARIABLE: &str = "OXCL_CRASH_REPORTER";

/// No mapping lies this low.
const NULL_PAGES: u64 = 1 << 16;

#[derive(clap::Args)]
pub struct ExplainCrash {
    file: PathBuf,
}

impl ExplainCrash {
    pub fn run(self) -> Result<ExitCode> {
        let bytes = files::read(&self.file)?;
        let report = Report::read(&bytes).context("the record of the crash is damaged")?;
        let program = Program::from_binary(report.binary, &Target::named(&report.variant.target)?)?;
        let kernel = program.kernels_and_blocks().get(report.variant.kernel);
        let (kernel, crash) = (kernel.context("the kernel is missing")?, &report.crash);

        let mut text = format!("error: {} in kernel `{}`\n", crash.cause, kernel.name);
        if let Some(address) = crash.address {
            let nearest = nearest(address, &crash.pointers, &kernel.parameters);
            text += &format!("  at address {address:#x}{}\n", nearest.unwrap_or_default());
        }
        text += &match crash.groups {
            [first, last] if first == last => format!("  in work-group {first:?}\n"),
            [first, last] => format!("  in one of the work-groups {first:?} to {last:?}\n"),
        };
        // Compiling may take a while.
        output::log(&text);
        match backtrace(&program, &report) {
            Ok(frames) => eprint!("{frames}"),
            Err(cause) => eprintln!("  at no known line: {cause:#}"),
        }
        output::log("note: `oxcl exec --sanitize` finds the first bad access, and its work-item");
        Ok(ExitCode::SUCCESS)
    }
}

fn nearest(address: u64, pointers: &[Pointer], parameters: &[Parameter]) -> Option<String> {
    let distance = |&&(_, pointer, bounds): &&Pointer| {
        let (start, end) = bounds.unwrap_or((pointer, pointer));
        start.saturating_sub(address).max(address.saturating_sub(end))
    };
    let &(index, pointer, bounds) = pointers.iter().min_by_key(distance)?;
    let name = match parameters.get(index).map(|parameter| &*parameter.name) {
        None | Some("") => format!("number {index}"),
        Some(name) => format!("`{name}`"),
    };
    Some(match bounds {
        _ if pointer == 0 => format!(", through a null pointer, which argument {name} is"),
        _ if address < NULL_PAGES => ", through a null pointer".into(),
        Some((start, end)) => {
            let (bytes, side) = match address {
                _ if address < start => (start - address, "before the start"),
                _ if address < end => (address - start, "from the start"),
                _ => (address - end, "past the end"),
            };
            format!(
                ", {bytes} bytes {side} of the nearest argument, {name}, which has {} bytes",
                end - start
            )
        }
        None => format!(", {} bytes from the nearest argument, {name}", address.abs_diff(pointer)),
    })
}

/// The line of the instruction, and those of the calls that were inlined to put it there.
fn backtrace(program: &Program, report: &Report) -> Result<String> {
    let (offset, size) = report.crash.instruction.context("it was in a function of the driver")?;
    let code = program.cpu_code_with_lines(report.variant.kernel, &report.variant.request)?;
    let object = object::File::parse(&*code.object)?;
    let is_same = object.section_by_name(".text").is_some_and(|text| text.size() == size as u64);
    ensure!(is_same, "build the program with -g");
    let sections = DwarfSections::load(|id| relocated(&object, id))?;
    let dwarf: Dwarf<_> = sections.borrow(|bytes| EndianSlice::new(bytes, LittleEndian));
    let lines = addr2line::Context::from_dwarf(dwarf)?;
    let (mut frames, mut text) =
        (lines.find_frames(offset as u64).skip_all_loads()?, String::new());
    while let Some(frame) = frames.next()? {
        let Some(addr2line::Location { file: Some(file), line: Some(line), column }) =
            frame.location
        else {
            continue;
        };
        let name = frame.function.as_ref().map(|it| it.raw_name()).transpose()?.unwrap_or_default();
        let how = if text.is_empty() { "at" } else { "called from" };
        text += &format!("  {how} {file}:{line}:{}, in `{name}`\n", column.unwrap_or(0));
        let given = report.sources.iter().find(|(name, _)| name == file).map(|it| Cow::from(&it.1));
        // The name may come from a `#line` directive, and be a device's.
        let on_disk = || Path::new(file).is_file().then(|| fs::read(file).ok()).flatten();
        let source =
            given.or_else(|| Some(String::from_utf8_lossy(&on_disk()?).into_owned().into()));
        if let Some(quoted) = source.as_ref().and_then(|it| it.lines().nth(line as usize - 1)) {
            text += &format!("    | {}\n", quoted.trim());
        }
    }
    ensure!(!text.is_empty(), "build the program with -g -cl-opt-disable");
    Ok(text)
}

/// A debug section, as it would be with every section at address 0.
fn relocated(object: &object::File, id: SectionId) -> Result<Vec<u8>> {
    let Some(section) = object.section_by_name(id.name()) else { return Ok(Vec::new()) };
    let mut bytes = section.data()?.to_vec();
    for (offset, relocation) in section.relocations() {
        let RelocationTarget::Symbol(symbol) = relocation.target() else { continue };
        let value =
            object.symbol_by_index(symbol)?.address().wrapping_add_signed(relocation.addend());
        let size = usize::from(relocation.size() / 8);
        bytes[offset as usize..][..size].copy_from_slice(&value.to_le_bytes()[..size]);
    }
    Ok(bytes)
}
