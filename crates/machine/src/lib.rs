//! IR to machine code for CPUs.
//!
//! ```text
//! lower ─ legalize ─ select ─ improve ─ allocate ─ layout ─ assembly ─ object
//! └── on the IR ───┘          └────────── on machine instructions ──────────┘
//! ```
//!
//! Only selection and encoding know an instruction set. Each set has a folder that implements [`Isa`] for them.

mod aarch64;
mod allocate;
mod assembly;
mod data;
mod dwarf;
mod improve;
mod isa;
mod layout;
mod legalize;
mod liveness;
mod lower;
mod mir;
mod object;
mod select;
mod sets;
mod x86;

use std::time::{Duration, Instant};

use oxcl_ir::{Module, Type};
use oxcl_target::CpuLevel;

use crate::assembly::Assembly;
use crate::data::Data;
use crate::isa::Isa;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("the target does not support {0}")]
    Unsupported(String),
    #[error("invalid inline assembly: {0}")]
    Assembly(String),
    #[error("code generation failed: {0}")]
    Internal(String),
}

#[derive(Clone, Copy, Debug)]
pub struct Options {
    pub level: CpuLevel,
    /// Whether a gather may use the processor's instruction, or is a load for each lane.
    pub gathers: bool,
    /// Whether the code is also wanted as text for the GNU assembler.
    pub lists: bool,
}

impl Options {
    pub fn new(level: CpuLevel) -> Self {
        Self { level, gathers: true, lists: false }
    }
}

#[derive(Debug, Default)]
pub struct Output {
    /// Position-independent, relocatable ELF. The kernels are its only global symbols.
    pub object: Vec<u8>,
    pub listing: Option<String>,
    pub times: Vec<(&'static str, Duration)>,
}

/// Compiles the kernels of a module, and all that they reach. It has no builtin and no indirect call left.
pub fn compile(module: &Module, options: &Options) -> Result<Output, Error> {
    match options.level {
        CpuLevel::Neon => compile_for::<aarch64::Op>(module, options),
        _ => compile_for::<x86::Op>(module, options),
    }
}

fn compile_for<T: Isa>(module: &Module, options: &Options) -> Result<Output, Error> {
    let (mut data, mut assembly) = (Data::new(module), Assembly::new(options.lists));
    let (mut times, mut last) = (Vec::<(&str, Duration)>::new(), Instant::now());
    let mut lap = |stage: &'static str| {
        let time = std::mem::replace(&mut last, Instant::now()).elapsed();
        match times.iter_mut().find(|it| it.0 == stage) {
            Some((_, total)) => *total += time,
            None => times.push((stage, time)),
        }
    };
    let (registers, mut routines) = (T::registers(options.level), Vec::new());
    while let Some(id) = data.next_function()? {
        let mut source = module.functions[id].clone();
        let cold = lower::lower(&mut source, options)?;
        lap("lower");
        let mut legal = legalize::legalize(&source, options.level)?;
        oxcl_passes::dead::remove_dead(&mut legal.function);
        select::split_edges(&mut legal.function);
        lap("legalize");
        let mut function = select::select::<T>(&legal, &cold, options.level, &mut data)?;
        lap("select");
        improve::improve(&mut function);
        let live_in = liveness::live_in(&function);
        improve::schedule(&mut function, &live_in, &registers);
        lap("improve");
        allocate::allocate(&mut function, &live_in, &registers);
        lap("allocate");
        routines.push(layout::emit(id, &function, options.level, &data, &mut assembly)?);
        lap("encode");
    }
    let mut text = assembly.finish::<T>();
    let listing =
        text.listing.take().map(|code| [T::LISTING_START, &code, &data.listing()].concat());
    let object = object::write::<T>(&text, &routines, &data)?;
    lap("object");
    Ok(Output { object, listing, times })
}

/// Of a lane in a register.
fn lane_bits(ty: Type) -> u32 {
    match ty.bits() {
        0 => 64,
        bits => bits.max(8),
    }
}
