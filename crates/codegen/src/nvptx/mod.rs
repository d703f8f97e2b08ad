//! NVIDIA's PTX.
//!
//! A kernel takes its own parameters and then one `oxcl_abi::Group` by value, whose `group_id` is the id of the
//! grid's first block. A local pointer is passed as a 32-bit offset into dynamic shared memory, in units of 16 bytes.
//! Constant memory is global memory that is read through the non-coherent cache, and private pointers are generic.

mod arithmetic;
mod ids;
mod mend;
mod warp;

use std::cell::Cell;

use oxcl_abi::Group;
use oxcl_ir::{
    AddressSpace, Cast, Function, LaunchFacts, Module, NativeCode, Node, Op, Scope, Type,
};
use oxcl_target::Sm;

use crate::{Backend, Body, Error, Header, Machine, Mend, Ty, Val};

/// The `NativeCode::Symbol` that gives the start of the dynamic shared memory.
pub const DYNAMIC_LOCAL: &str = "oxcl.dynamic_local";
/// The alignment of that start.
pub const DYNAMIC_LOCAL_ALIGN: u64 = 128;
/// The least alignment of a local argument, and of a buffer under [`oxcl_ir::GridFacts::is_aligned`].
pub const POINTER_ALIGN: u64 = 16;

const GLOBAL: u32 = 1;
const SHARED: u32 = 3;
const REGISTERS_PER_BLOCK: u32 = 64 << 10;

/// How many a thread may have.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Registers {
    /// The assembler spares them, even if that delays loads, so that more warps fit a multiprocessor.
    Usual,
    Plenty,
    AtMost(u32),
}

pub struct Nvptx<'a> {
    sm: Sm,
    facts: &'a LaunchFacts,
    flushes_subnormals: bool,
    registers: Registers,
    /// Of the kernel that is being translated.
    block_size: Cell<Option<[u32; 3]>>,
}

impl<'a> Nvptx<'a> {
    pub fn new(
        sm: Sm,
        facts: &'a LaunchFacts,
        flushes_subnormals: bool,
        registers: Registers,
    ) -> Self {
        Self { sm, facts, flushes_subnormals, registers, block_size: Cell::new(None) }
    }

    fn kernel_attributes(&self, block_size: Option<[u32; 3]>) -> String {
        let (threads, mut attributes) = match block_size {
            Some([x, y, z]) => {
                (x.saturating_mul(y).saturating_mul(z), format!(r#" "nvvm.reqntid"="{x},{y},{z}""#))
            }
            None => {
                let threads = self.facts.largest_block();
                (threads, format!(r#" "nvvm.maxntid"="{threads}""#))
            }
        };
        if self.registers == Registers::Plenty {
            attributes += r#" "nvvm.minctasm"="1""#;
        }
        if let Registers::AtMost(wanted) = self.registers {
            // The hardware gives out registers eight to a thread, for four warps at a time.
            let affordable =
                (REGISTERS_PER_BLOCK / threads.clamp(1, 1024).next_multiple_of(128)) & !7;
            attributes +=
                &format!(r#" "nvvm.maxnreg"="{}""#, wanted.clamp(24, affordable.min(255)));
        }
        attributes
    }
}

fn dynamic_local(body: &mut Body) -> Val {
    body.declare(format!(
        "@__oxcl_local = external addrspace({SHARED}) global [0 x i8], align {DYNAMIC_LOCAL_ALIGN}"
    ));
    body.inst(
        Ty::ptr(SHARED),
        format_args!("getelementptr i8, ptr addrspace({SHARED}) @__oxcl_local, i32 0"),
    )
}

/// PTX converts only between the generic space and another, and does not keep null.
fn change_space(body: &mut Body, pointer: Val, to: Ty) -> Val {
    let generic = body.cast("addrspacecast", pointer, Ty::ptr(0).with_lanes(to.lanes));
    let converted = body.cast("addrspacecast", generic, to);
    if ![pointer.ty, to].iter().any(|ty| ty.element() == Ty::ptr(SHARED)) {
        return converted;
    }
    let is_null = body.compare_imm("icmp eq", pointer, 0);
    body.select(is_null, to.constant(0), converted)
}

impl Backend for Nvptx<'_> {
    fn machine(&self) -> Machine {
        Machine {
            triple: "nvptx64-nvidia-cuda",
            cpu: self.sm.to_string(),
            features: format!("+ptx{}", self.sm.ptx),
        }
    }

    /// The IR arrives inlined and simplified. What is left is to fold the ids and to shape the loops.
    fn passes(&self) -> String {
        const COMBINE: &str = "instcombine<no-verify-fixpoint>";
        format!(
            "function(early-cse,{COMBINE},simplifycfg,loop-mssa(loop-rotate,licm),loop(indvars),\
             loop-unroll<O3>,sroa,infer-alignment,{COMBINE},simplifycfg)"
        )
    }

    fn mends(&self) -> Option<Mend> {
        Some(mend::mend)
    }

    fn address_space(&self, space: AddressSpace) -> u32 {
        match space {
            AddressSpace::Global | AddressSpace::Constant => GLOBAL,
            AddressSpace::Local => SHARED,
            AddressSpace::Private | AddressSpace::Generic => 0,
        }
    }

    /// No memory is shared with the host while a kernel runs, so the device is the widest scope.
    fn sync_scope(&self, scope: Scope) -> &'static str {
        if scope <= Scope::WorkGroup { "block" } else { "device" }
    }

    fn fuses(&self, _: Type) -> bool {
        true
    }

    fn conceal(&self, body: &mut Body, value: Val) -> Val {
        body.through_register(value, if (1..=32).contains(&value.ty.bits()) { 'r' } else { 'l' })
    }

    fn declare(&self, _: &Module, function: &Function, header: &mut Header) {
        if self.flushes_subnormals {
            header.attributes += r#" "denormal-fp-math-f32"="preserve-sign,preserve-sign""#;
        }
        let Some(kernel) = &function.kernel else { return };
        for (param, (ty, marks)) in function.params.iter().zip(&mut header.params) {
            match (param.aggregate, param.ty.space()) {
                (Some(extent), _) => {
                    *marks = format!("byval([{} x i8]) align {}", extent.size.max(1), extent.align)
                }
                (_, Some(AddressSpace::Local)) => (*ty, *marks) = (Ty::I32, String::new()),
                (_, Some(_)) if self.facts.grid.is_aligned => {
                    *marks += &format!(" align {POINTER_ALIGN}")
                }
                _ => {}
            }
        }
        header
            .params
            .push((Ty::ptr(0), format!("byval([{} x i64]) align 8", size_of::<Group>() / 8)));
        header.convention = "ptx_kernel";
        header.attributes +=
            &format!(" convergent{}", self.kernel_attributes(kernel.required_size));
    }

    fn enter(&self, body: &mut Body, function: &Function) -> Vec<Val> {
        let mut values = body.params()[..function.params.len()].to_vec();
        let Some(kernel) = &function.kernel else { return values };
        self.block_size.set(kernel.required_size);
        for (param, value) in function.params.iter().zip(&mut values) {
            if param.ty.space() == Some(AddressSpace::Local) {
                // Counting in units tells LLVM of the alignment.
                let (start, units) = (dynamic_local(body), body.resize(*value, 64, false));
                *value = body.index(start, units, POINTER_ALIGN as u32);
            }
        }
        values
    }

    fn lower(&self, body: &mut Body, node: &Node, args: &[Val]) -> Result<Option<Val>, Error> {
        let ty = body.ty(node.ty);
        Ok(match (&node.op, args) {
            (&Op::Query(query), _) => Some(self.query(body, query, ty)?),
            (&Op::Barrier { among, visible, .. }, _) => Some(warp::barrier(body, among, visible)),
            (&Op::SubGroup(op), _) => Some(warp::lower(body, self.sm, op, args)),
            (&Op::Atomic(op, ordering, scope), _) => {
                warp::ordered_atomic(body, node, (op, ordering, scope), args)
            }
            (&Op::InSpace(space), _) => {
                let name = match space {
                    AddressSpace::Private => "llvm.nvvm.isspacep.local",
                    AddressSpace::Local => "llvm.nvvm.isspacep.shared",
                    _ => "llvm.nvvm.isspacep.global",
                };
                Some(body.call(name, Ty::I1, args))
            }
            (Op::Cast(Cast::Space), &[pointer]) => Some(change_space(body, pointer, ty)),
            (Op::Native(native), _) if matches!(&native.code, NativeCode::Symbol(name) if name == DYNAMIC_LOCAL) => {
                Some(dynamic_local(body))
            }
            (Op::Native(native), &[value]) if matches!(&native.code, NativeCode::Symbol(name) if name == oxcl_ir::WORK_GROUP_ALL) => {
                Some(warp::all_of_block(body, value))
            }
            _ => arithmetic::lower(body, node, args, self.flushes_subnormals),
        })
    }
}
