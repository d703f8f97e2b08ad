//! IR to machine code, through LLVM.
//!
//! [`Job::new`] translates a module into LLVM's text form, and [`Job::run`] has LLVM parse, verify and compile it.
//! Going through text costs a few percent of LLVM's time. In return all translation is safe Rust, and a mistake in
//! it is a parse error rather than a crash inside LLVM.
//!
//! The translation is shared. A [`Backend`] describes a target and lowers what is particular to it.

pub mod amdgpu;
pub mod cpu;
mod llvm;
mod mnemonics;
mod text;
mod translate;

use oxcl_ir::{AddressSpace, Flags, Function, Module, Node, Scope, Type};

pub use llvm::{Format, Job, Listings, Machine, Output, choose_llvm, llvm_is_installed};
pub use text::{Body, Kind, Label, Quoted, Ty, Val};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("the target does not support {0}")]
    Unsupported(String),
    #[error("code generation failed: {0}")]
    Llvm(String),
    #[error("cannot link the code object: {0}")]
    Link(String),
}

/// Metadata nodes with lower numbers belong to the shared translation.
pub const FIRST_TRAILER_NODE: u32 = 1 << 30;

/// Lowers a bitwise function. Bit `4a + 2b + c` of the table is its result for the inputs `a`, `b` and `c`.
pub type TruthTable = fn(&mut Body, [Val; 3], u8) -> Val;

pub trait Backend {
    fn machine(&self) -> Machine;

    /// In the syntax of `opt -passes=`; may be empty.
    fn passes(&self) -> String;

    /// LLVM's number for the space.
    fn address_space(&self, space: AddressSpace) -> u32;

    /// The bits of a null pointer.
    fn null(&self, _space: AddressSpace) -> u64 {
        0
    }

    /// LLVM's name for the scope; empty for the whole system.
    fn sync_scope(&self, scope: Scope) -> &'static str;

    /// Whether `MulAdd` is fused for this type.
    fn fuses(&self, ty: Type) -> bool;

    /// The flags of an instruction that LLVM may use.
    fn flags(&self, node: &Node) -> Flags {
        node.flags
    }

    /// The alignment that LLVM may rely on, of an access that claims this much.
    fn alignment(&self, claimed: u32) -> u32 {
        claimed
    }

    /// The integer in whose sign each lane of a mask crosses from block to block, if not as a `bool`.
    fn mask_lane(&self) -> Option<Kind> {
        None
    }

    /// The instruction for any bitwise function of three values of this type, if LLVM would not find it.
    fn truth_tables(&self, _ty: Type) -> Option<TruthTable> {
        None
    }

    /// The same integer or pointer, of which LLVM can tell nothing.
    fn conceal(&self, body: &mut Body, value: Val) -> Val;

    /// Adjusts how a function, which may be a kernel, is declared.
    fn declare(&self, module: &Module, function: &Function, header: &mut Header);

    /// Starts a function's body, and gives the value of each of its IR parameters.
    fn enter(&self, body: &mut Body, function: &Function) -> Vec<Val> {
        body.params()[..function.params.len()].to_vec()
    }

    /// Lowers an instruction, or gives `None` to leave it to the shared lowering, which lacks `Query`, `Barrier`,
    /// `InSpace` and `SubGroup`. The result of a `void` instruction is [`Val::VOID`].
    fn lower(&self, body: &mut Body, node: &Node, args: &[Val]) -> Result<Option<Val>, Error>;

    /// Text for the end of the module, such as named metadata, whose nodes count from [`FIRST_TRAILER_NODE`].
    fn trailer(&self) -> String {
        String::new()
    }
}

/// The first line of a function's definition.
pub struct Header {
    /// The visibility and calling convention. Only kernels, which no code calls, may have other than the default.
    pub convention: &'static str,
    /// Each with its attributes. A back end may change these for a kernel, and add more.
    pub params: Vec<(Ty, String)>,
    /// Function attributes, and then attached metadata.
    pub attributes: String,
}

impl Job {
    /// Translates the kernels of a module, and all that they reach. It has no builtin and no indirect call left.
    /// The kernels are the only global symbols.
    pub fn new(module: &Module, backend: &dyn Backend, format: Format) -> Result<Self, Error> {
        let module = translate::module(module, backend)?;
        Ok(Self {
            machine: backend.machine(),
            module,
            passes: backend.passes(),
            format,
            listings: false,
        })
    }
}

/// Loads LLVM and compiles a trifle for this CPU, so that LLVM makes its static objects now. Call it before any job
/// on a background thread: a process that exits while they are being made destroys them under that job.
pub fn load_llvm() {
    let backend = cpu::Cpu::new(oxcl_target::CpuLevel::host());
    let job = Job {
        machine: backend.machine(),
        module: "define void @k(ptr %p) { store <3 x i7> zeroinitializer, ptr %p ret void }".into(),
        passes: "instcombine".into(),
        format: Format::Object,
        listings: false,
    };
    // The job that needs LLVM will say what is wrong.
    _ = job.run();
}
