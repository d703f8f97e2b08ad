//! SPIR-V to IR.
//!
//! The reader checks what it needs to build the IR, and leaves the types of operands to the IR's verifier.
//! Nothing in it recurses, and what can grow faster than the input is paid for from a budget.

mod aggregate;
mod arithmetic;
mod binary;
mod body;
mod builtins;
mod constants;
mod decorations;
mod fold;
mod idioms;
mod imports;
mod memory;
mod symbols;
mod synchronize;
mod types;
mod unsupported;

use std::cell::Cell;
use std::ffi::CStr;

use binary::Inst;
pub use binary::is_spirv;
use constants::Constant;
use decorations::Decorations;
use oxcl_ir::{DataLayout, Flags, FunctionId, GlobalId, Module, verify};
use oxcl_target::Target;
use rustc_hash::{FxHashMap, FxHashSet};
use spirv::{AddressingModel, Capability, MemoryModel, Op};
use types::Type;
pub use unsupported::unsupported_by;

use crate::environment::{self, INSTRUCTION_SETS, OPENCL_STD};
use crate::mapping::Input;
use crate::{Error, Id, Result};

/// The steps and bytes that constants may expand to, beyond a multiple of the module's size.
const BUDGET: u64 = 1 << 26;
const BUDGET_PER_BYTE: u64 = 64;

#[derive(Clone, Copy, Default)]
pub struct ReadOptions<'a> {
    /// The bits of specialization constants, by id. The last for an id holds.
    pub constants: &'a [(u32, u64)],
    pub correctly_rounded_divide: bool,
    /// What every floating-point operation may assume.
    pub math: Flags,
    pub uniform_groups: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SpecConstant {
    pub id: u32,
    /// In bytes; 1 for a `bool`.
    pub size: usize,
}

pub fn read(bytes: &[u8], target: &Target, options: &ReadOptions) -> Result<Module> {
    translate(bytes, target, options).map(|reader| reader.module)
}

/// Checks a whole module, and lists the constants that the host may set.
pub fn spec_constants(bytes: &[u8], target: &Target) -> Result<Vec<SpecConstant>> {
    translate(bytes, target, &ReadOptions::default()).map(|reader| reader.spec_constants)
}

/// What an id outside functions stands for.
enum Item {
    Type(Type),
    /// With its type's id.
    Constant(Id, Constant),
    Input(Input),
    /// With its type's id.
    Function(Id, FunctionId),
    String(String),
    OpenClStd,
    /// An instruction set that has no bearing on what the program does.
    IgnoredSet,
    Unsupported(Error),
}

struct Reader<'a> {
    target: &'a Target,
    options: ReadOptions<'a>,
    module: Module,
    has_memory_model: bool,
    items: FxHashMap<Id, Item>,
    decorations: FxHashMap<Id, Decorations>,
    spec_constants: Vec<SpecConstant>,
    /// The variables that hold aggregate constants.
    pooled: FxHashMap<Id, GlobalId>,
    /// The functions that have no body here.
    imports: FxHashSet<FunctionId>,
    markers: FxHashMap<String, FunctionId>,
    files: FxHashMap<Id, u16>,
    overloads: builtins::Overloads,
    budget: Cell<u64>,
}

fn translate<'a>(
    bytes: &[u8],
    target: &'a Target,
    options: &ReadOptions<'a>,
) -> Result<Reader<'a>> {
    let words = binary::words(bytes)?;
    let insts = binary::instructions(&words)?;
    let bits = target.pointer_bits;
    let pointer_bytes =
        [bits.private, bits.global, bits.constant, bits.local, bits.generic].map(|bits| bits / 8);
    let mut reader = Reader {
        target,
        options: *options,
        module: Module { layout: DataLayout { pointer_bytes }, ..Module::default() },
        has_memory_model: false,
        items: FxHashMap::default(),
        decorations: FxHashMap::default(),
        spec_constants: Vec::new(),
        pooled: FxHashMap::default(),
        imports: FxHashSet::default(),
        markers: FxHashMap::default(),
        files: FxHashMap::default(),
        overloads: builtins::Overloads::default(),
        budget: Cell::new(BUDGET + BUDGET_PER_BYTE * bytes.len() as u64),
    };
    reader.read(&insts)?;
    verify::module(&reader.module)
        .map_err(|error| Error::new(format!("the module is inconsistent {error}")))?;
    Ok(reader)
}

fn is_among(names: &[&CStr], name: &str) -> bool {
    names.iter().any(|known| known.to_bytes() == name.as_bytes())
}

impl Reader<'_> {
    fn read(&mut self, mut insts: &[Inst]) -> Result {
        let mut postponed = Vec::new();
        let mut bodies = Vec::new();
        while let Some(&inst) = insts.split_off_first() {
            match inst.op {
                Op::Function => {
                    let Some(end) = insts.iter().position(|inst| inst.op == Op::FunctionEnd) else {
                        bail!("the module is truncated inside a function")
                    };
                    let (body, rest) = (&insts[..end], &insts[end + 1..]);
                    let declared =
                        self.declaring(inst, |this, inst| this.declare_function(inst, body))?;
                    bodies.extend(declared.map(|id| (id, body)));
                    insts = rest;
                }
                // These name what comes later.
                Op::EntryPoint | Op::ExecutionMode | Op::ExecutionModeId => postponed.push(inst),
                Op::Variable => {
                    postponed.extend(self.declaring(inst, Self::declare_variable)?.map(|()| inst))
                }
                _ => _ = self.declaring(inst, Self::declaration)?,
            }
        }
        ensure!(self.has_memory_model, "the module is truncated: it has no OpMemoryModel");
        for inst in postponed.iter().filter(|inst| inst.op == Op::Variable) {
            inst.reading(|inst| self.initialize_variable(inst))?;
        }
        for (id, body) in bodies {
            body::translate(self, id, body).or_else(|error| self.give_up(id, error))?;
        }
        self.make_kernels(&postponed)
    }

    fn declaration(&mut self, inst: &mut Inst) -> Result {
        match inst.op {
            Op::Capability => self.capability(inst.named(Capability::from_u32)?),
            // What they bring is refused where it is used, and promises about aliasing are not needed.
            Op::Extension
            | Op::AliasDomainDeclINTEL
            | Op::AliasScopeDeclINTEL
            | Op::AliasScopeListDeclINTEL => Ok(()),
            Op::ExtInstImport => {
                let (id, name) = (inst.word()?, inst.string()?);
                // The Khronos translator's own name for the debug set is `SPIRV.debug`.
                let is_known = is_among(INSTRUCTION_SETS, &name)
                    || name == "SPIRV.debug"
                    || name.starts_with("NonSemantic.");
                ensure!(is_known, "instruction set {name} is not supported");
                self.define(
                    id,
                    if is_among(&[OPENCL_STD], &name) { Item::OpenClStd } else { Item::IgnoredSet },
                )
            }
            Op::MemoryModel => self.memory_model(inst),
            Op::String => {
                let id = inst.word()?;
                self.define(id, Item::String(inst.string()?))
            }
            Op::Name | Op::Decorate | Op::DecorateId | Op::GroupDecorate => self.decorate(inst),
            Op::ExtInst if self.is_ignored(inst) => Ok(()),
            Op::Undef => self.constant_declaration(inst),
            op if op.is_constant() => self.constant_declaration(inst),
            op if op.is_debug() || op.is_annotation() || op == Op::Nop => Ok(()),
            _ => self.type_declaration(inst),
        }
    }

    fn capability(&self, capability: Capability) -> Result {
        let is_graphics = matches!(capability, Capability::Shader | Capability::Matrix);
        ensure!(
            !is_graphics,
            "capability {capability:?} marks a shader module, and OpenCL runs only kernels"
        );
        let Some(group) = environment::group_of(capability) else {
            // These change the meaning of instructions that the reader knows. Others bring their own.
            use Capability::*;
            let changes_meaning = matches!(
                capability,
                FunctionFloatControlINTEL
                    | VectorComputeINTEL
                    | FPMaxErrorINTEL
                    | LongCompositesINTEL
            );
            ensure!(!changes_meaning, "capability {capability:?} is not supported");
            return Ok(());
        };
        match group.missing(self.target) {
            Some(gate) => {
                bail!("capability {capability:?} needs {gate}, which {} lacks", self.target.name)
            }
            None => Ok(()),
        }
    }

    fn memory_model(&mut self, inst: &mut Inst) -> Result {
        let (addressing, memory) =
            (inst.named(AddressingModel::from_u32)?, inst.named(MemoryModel::from_u32)?);
        let wanted = if self.target.address_bits() == 32 {
            AddressingModel::Physical32
        } else {
            AddressingModel::Physical64
        };
        ensure!(memory == MemoryModel::OpenCL, "memory model {memory:?} is not OpenCL's");
        ensure!(
            addressing == wanted,
            "the addressing model is {addressing:?}, and {} needs {wanted:?}",
            self.target.name
        );
        self.has_memory_model = true;
        Ok(())
    }

    /// Whether an `OpExtInst` is only there for debuggers and other tools.
    fn is_ignored(&self, inst: &Inst) -> bool {
        matches!(inst.rest.get(2).and_then(|set| self.items.get(set)), Some(Item::IgnoredSet))
    }

    fn define(&mut self, id: Id, item: Item) -> Result {
        ensure!(self.items.insert(id, item).is_none(), "%{id} is defined twice");
        Ok(())
    }

    fn spend(&self, cost: u64) -> Result {
        let Some(left) = self.budget.get().checked_sub(cost) else {
            bail!("the module expands to more than the limit of {} MiB", BUDGET >> 20)
        };
        self.budget.set(left);
        Ok(())
    }
}
