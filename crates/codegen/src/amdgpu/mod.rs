//! AMD's GPUs: amdgcn code objects for the HSA runtime, and assembly for the R600 family.

mod dispatch;
mod link;
mod metadata;
mod r600;
mod stats;
mod wave;

use oxcl_ir::{
    AddressSpace, Fenced, Function, Module, NativeCode, Node, Op, Scalar, Scope, SubGroupOp, Type,
};
use oxcl_target::{AmdTarget, Version};

pub use link::link;
pub use r600::R600;
pub use stats::figures;

use crate::text::List;
use crate::{Backend, Body, Error, Header, Machine, Ty, Val};

/// LLVM's numbers for the address spaces.
const FLAT: u32 = 0;
const GLOBAL: u32 = 1;
const LOCAL: u32 = 3;
const CONSTANT: u32 = 4;
const PRIVATE: u32 = 5;

fn address_space(space: AddressSpace) -> u32 {
    match space {
        AddressSpace::Generic => FLAT,
        AddressSpace::Global => GLOBAL,
        AddressSpace::Local => LOCAL,
        AddressSpace::Constant => CONSTANT,
        AddressSpace::Private => PRIVATE,
    }
}

/// Address 0 is in use in these two spaces.
fn null(space: AddressSpace) -> u64 {
    if matches!(space, AddressSpace::Local | AddressSpace::Private) { u32::MAX.into() } else { 0 }
}

pub struct Amdgcn {
    pub target: AmdTarget,
    pub language: Version,
    pub flush_denormals: bool,
}

impl Amdgcn {
    /// The oldest version that can name the processor, since older runtimes load nothing newer.
    fn code_object_version(&self) -> u32 {
        if self.target.chip.name.ends_with("-generic") { 6 } else { 5 }
    }

    fn barrier(&self, body: &mut Body, among: Scope, visible: Scope, fenced: Fenced) -> Val {
        let scope = self.sync_scope(visible);
        // Without this tag a fence also waits for global memory.
        let tag = if fenced == Fenced::LOCAL {
            r#", !mmra !{!"amdgpu-synchronize-as", !"local"}"#
        } else {
            ""
        };
        let fence = |body: &mut Body, order| match fenced.is_empty() {
            true => Val::VOID,
            false => body.effect(format_args!("fence syncscope(\"{scope}\") {order}{tag}")),
        };
        fence(body, "release");
        let wait = if among >= Scope::WorkGroup {
            "llvm.amdgcn.s.barrier"
        } else {
            "llvm.amdgcn.wave.barrier"
        };
        body.call(wait, Ty::VOID, &[]);
        fence(body, "acquire")
    }
}

impl Backend for Amdgcn {
    fn machine(&self) -> Machine {
        let AmdTarget { chip, wavefront, cu_mode, .. } = self.target;
        let sign = |on| if on { '+' } else { '-' };
        let mut features: Vec<_> =
            self.target.id_features().map(|(name, on)| format!("{}{name}", sign(on))).collect();
        if chip.is_dual_mode {
            features
                .extend([format!("+wavefrontsize{wavefront}"), format!("{}cumode", sign(cu_mode))]);
        }
        Machine { triple: "amdgcn-amd-amdhsa", cpu: chip.name.into(), features: features.join(",") }
    }

    fn passes(&self) -> String {
        "amdgpu-printf-runtime-binding,default<O2>".into()
    }

    fn address_space(&self, space: AddressSpace) -> u32 {
        address_space(space)
    }

    fn null(&self, space: AddressSpace) -> u64 {
        null(space)
    }

    fn sync_scope(&self, scope: Scope) -> &'static str {
        match scope {
            Scope::WorkItem => "singlethread",
            Scope::SubGroup => "wavefront",
            Scope::WorkGroup => "workgroup",
            Scope::Device => "agent",
            Scope::System => "",
        }
    }

    fn fuses(&self, ty: Type) -> bool {
        match ty.scalar {
            Scalar::F16 => self.target.chip.generation >= 9,
            Scalar::F32 => self.target.chip.fast_fma,
            _ => true,
        }
    }

    fn conceal(&self, body: &mut Body, value: Val) -> Val {
        body.through_register(value, 'v')
    }

    fn declare(&self, _: &Module, function: &Function, header: &mut Header) {
        header.attributes += "convergent ";
        if self.flush_denormals {
            header.attributes += r#""denormal-fp-math-f32"="preserve-sign,preserve-sign" "#;
        }
        if let Some(kernel) = &function.kernel {
            metadata::declare_kernel(function, kernel, header);
        }
    }

    /// A struct lies among the kernel's arguments, which are read-only, so the kernel works on a copy.
    fn enter(&self, body: &mut Body, function: &Function) -> Vec<Val> {
        let arguments = body.params().to_vec();
        let argument = |(param, argument): (&oxcl_ir::Param, Val)| {
            let Some(extent) = param.aggregate.filter(|_| function.kernel.is_some()) else {
                return argument;
            };
            let copy = body.alloca(extent.size, extent.align);
            body.call(
                "llvm.memcpy",
                Ty::VOID,
                &[copy, argument, Ty::I32.constant(extent.size), Ty::I1.constant(0)],
            );
            copy
        };
        function.params.iter().zip(arguments).map(argument).collect()
    }

    fn lower(&self, body: &mut Body, node: &Node, args: &[Val]) -> Result<Option<Val>, Error> {
        Ok(Some(match (&node.op, args) {
            (&Op::Query(query), _) => dispatch::query(body, self.target, query)?,
            (&Op::Barrier { among, visible, fenced }, _) => {
                self.barrier(body, among, visible, fenced)
            }
            (&Op::InSpace(space), &[pointer]) => is_in(body, space, pointer),
            (Op::SubGroup(SubGroupOp::Ballot), &[condition]) => {
                wave::ballot(body, self.target, condition)
            }
            (Op::SubGroup(SubGroupOp::Shuffle), &[value, lane]) => {
                wave::shuffle(body, self.target, value, lane)
            }
            (&Op::SubGroup(SubGroupOp::Reduce(op)), &[value]) => {
                wave::reduce(body, self.target, op, value)
            }
            (Op::Native(native), _) if matches!(&native.code, NativeCode::Symbol(name) if name == "printf") => {
                printf(body, args)
            }
            _ => return Ok(None),
        }))
    }

    fn trailer(&self) -> String {
        let [flag, language] = [0, 1].map(|node| crate::FIRST_TRAILER_NODE + node);
        format!(
            "!llvm.module.flags = !{{!{flag}}}\n\
             !{flag} = !{{i32 1, !\"amdhsa_code_object_version\", i32 {}}}\n\
             !opencl.ocl.version = !{{!{language}}}\n\
             !{language} = !{{i32 {}, i32 {}}}\n",
            self.code_object_version() * 100,
            self.language.major(),
            self.language.minor(),
        )
    }
}

/// Two windows of flat addresses lead to local and private memory, and the rest to global.
fn is_in(body: &mut Body, space: AddressSpace, pointer: Val) -> Val {
    match space {
        AddressSpace::Local => body.call("llvm.amdgcn.is.shared", Ty::I1, &[pointer]),
        AddressSpace::Private => body.call("llvm.amdgcn.is.private", Ty::I1, &[pointer]),
        _ => {
            let [local, private] = [AddressSpace::Local, AddressSpace::Private]
                .map(|space| is_in(body, space, pointer));
            let either = body.binary("or", local, private);
            body.binary_imm("xor", either, 1)
        }
    }
}

/// LLVM's first pass turns the call into stores, and moves the format into the code object's metadata.
fn printf(body: &mut Body, args: &[Val]) -> Val {
    let format = Ty::ptr(CONSTANT);
    body.declare(format!("declare i32 @printf({format}, ...)"));
    body.declare(include_str!("printf_alloc.ll").into());
    body.inst(Ty::I32, format_args!("call i32 ({format}, ...) @printf({})", List(args)))
}
