//! x86-64 and AArch64.
//!
//! The IR arrives optimised and vectorized, so LLVM only generates code. What it would do badly by itself,
//! splitting a vector operation into its lanes, is lowered here.

mod arithmetic;
mod memory;
#[cfg(test)]
mod tests;

use oxcl_ir::{
    AddressSpace, BinaryOp, Cast, Flags, Function, Intrinsic, Module, Node, Op, Ordering, Query,
    Scalar, Scope, Type,
};
use oxcl_target::CpuLevel;

use crate::{Backend, Body, Error, Header, Kind, Machine, TruthTable, Ty, Val};

pub struct Cpu {
    level: CpuLevel,
    vectorizes_loops: bool,
    gathers: bool,
}

impl Cpu {
    pub fn new(level: CpuLevel) -> Self {
        Self { level, vectorizes_loops: false, gathers: true }
    }

    /// For code that runs one work-item at a time, whose own loops LLVM may still vectorize.
    pub fn vectorizing_loops(self, vectorizes_loops: bool) -> Self {
        Self { vectorizes_loops, ..self }
    }

    /// Without the instruction, a gather is a load for each lane.
    pub fn gathering(self, gathers: bool) -> Self {
        Self { gathers, ..self }
    }

    fn is_x86(&self) -> bool {
        self.level != CpuLevel::Neon
    }

    fn clock(&self, body: &mut Body) -> Val {
        if self.is_x86() {
            return body.call("llvm.readcyclecounter", Ty::I64, &[]);
        }
        // The cycle counter proper is closed to user code.
        body.inst(Ty::I64, format_args!(r#"call i64 asm sideeffect "mrs $0, cntvct_el0", "=r"()"#))
    }
}

impl Backend for Cpu {
    fn machine(&self) -> Machine {
        let (triple, cpu, features) = match self.level {
            CpuLevel::Neon => ("aarch64-unknown-linux-gnu", "generic", "+neon,-outline-atomics"),
            CpuLevel::Sse4 => ("x86_64-unknown-linux-gnu", self.level.target_name(), ""),
            _ => (
                "x86_64-unknown-linux-gnu",
                self.level.target_name(),
                "+fast-gather,-prefer-256-bit",
            ),
        };
        Machine { triple, cpu: cpu.into(), features: features.into() }
    }

    fn passes(&self) -> String {
        let passes = "function(loop-mssa(loop-rotate,licm),loop(indvars),loop-vectorize,instcombine<no-verify-fixpoint>)";
        if self.vectorizes_loops { passes.into() } else { String::new() }
    }

    fn address_space(&self, _: AddressSpace) -> u32 {
        0
    }

    /// One thread runs a whole work-group.
    fn sync_scope(&self, scope: Scope) -> &'static str {
        if scope <= Scope::WorkGroup { "singlethread" } else { "" }
    }

    fn fuses(&self, ty: Type) -> bool {
        self.level.has_fma() && ty.scalar != Scalar::F16
    }

    /// LLVM would reassociate and approximate differently at each width, and lanes that are off may well wrap.
    fn flags(&self, node: &Node) -> Flags {
        let wrapping = if node.ty.is_vector() { Flags::NSW | Flags::NUW } else { Flags::empty() };
        node.flags - wrapping - Flags::REASSOCIATE - Flags::APPROXIMATE - Flags::RELAXED
    }

    /// Programs do cast to vector pointers that are not aligned, and the aligned moves, which would fault, are no faster.
    fn alignment(&self, claimed: u32) -> u32 {
        claimed.min(8)
    }

    /// Without mask registers, LLVM packs a mask into the narrowest lanes at the end of each block.
    fn mask_lane(&self) -> Option<Kind> {
        (self.level != CpuLevel::Avx512).then_some(Kind::Int(32))
    }

    fn truth_tables(&self, ty: Type) -> Option<TruthTable> {
        let bits = ty.bits() * u32::from(ty.lanes);
        let fits = ty.is_vector() && !ty.is_bool() && bits >= 128 && bits.is_power_of_two();
        (self.level == CpuLevel::Avx512 && fits).then_some(arithmetic::truth_table)
    }

    fn conceal(&self, body: &mut Body, value: Val) -> Val {
        body.through_register(value, 'r')
    }

    fn declare(&self, _: &Module, _: &Function, header: &mut Header) {
        header.attributes += r#""probe-stack"="inline-asm""#;
    }

    fn lower(&self, body: &mut Body, node: &Node, args: &[Val]) -> Result<Option<Val>, Error> {
        let ty = body.ty(node.ty);
        Ok(match (&node.op, args) {
            (Op::Query(Query::Clock), _) => Some(self.clock(body)),
            (&Op::Binary(op), &[a, b]) if op.is_division() && ty.is_vector() => {
                arithmetic::divide(body, op, a, b)
            }
            (&Op::Cast(cast @ (Cast::FpToSiSat | Cast::FpToUiSat)), &[value])
                if self.is_x86() && ty.is_vector() =>
            {
                arithmetic::saturate(body, value, ty, cast == Cast::FpToSiSat)
            }
            (&Op::Intrinsic(high @ (Intrinsic::UMulHigh | Intrinsic::SMulHigh)), &[a, b])
                if ty.is_vector() && ty.bits() == 64 =>
            {
                Some(arithmetic::multiply_high(body, a, b, high == Intrinsic::SMulHigh))
            }
            // LLVM would join masks from comparisons of different widths in lanes of 16 bits.
            (&Op::Binary(op @ (BinaryOp::And | BinaryOp::Or)), &[a, b])
                if node.ty.is_bool() && ty.is_vector() && self.mask_lane().is_some() =>
            {
                let [a, b] = [a, b].map(|mask| {
                    let words = body.cast("sext", mask, ty.with_kind(Kind::Int(32)));
                    body.freeze(words)
                });
                let words = body.binary(op, a, b);
                Some(body.compare_imm("icmp slt", words, 0))
            }
            // As a comparison, so that LLVM keeps the logic around it in lanes of 32 bits.
            (Op::Splat, &[truth]) if node.ty.is_bool() && self.mask_lane().is_some() => {
                let word = body.cast("sext", truth, Ty::I32);
                let words = body.splat(word, ty.lanes);
                let words = body.freeze(words);
                Some(body.compare_imm("icmp slt", words, 0))
            }
            (&Op::Atomic(op, Ordering::Relaxed, scope), &[pointer, operand]) => {
                memory::update_if_changed(body, node, op, scope, [pointer, operand])
            }
            (Op::Permute, &[low, high, indices]) => {
                arithmetic::permute(body, self.level, [low, high], indices)
            }
            (Op::Prefetch, &[pointer]) => {
                Some(body.effect(format_args!(
                    "call void @llvm.prefetch({pointer}, i32 0, i32 3, i32 1)"
                )))
            }
            (&Op::MaskedLoad { align }, &[pointer, mask]) => {
                Some(self.masked_load(body, ty, pointer, mask, align))
            }
            (&Op::MaskedStore { align }, &[pointer, value, mask])
                if node.flags.contains(Flags::UNSHARED) =>
            {
                Some(self.own_masked_store(body, pointer, value, mask, align))
            }
            (&Op::MaskedStore { align }, &[pointer, value, mask]) => {
                Some(self.masked_store(body, pointer, value, mask, align))
            }
            (&Op::Gather { scale }, &[base, indices, mask]) => {
                Some(self.gather(body, ty, memory::Addresses { base, indices, scale }, mask))
            }
            (&Op::Scatter { scale }, &[base, indices, value, mask]) => {
                Some(self.scatter(body, memory::Addresses { base, indices, scale }, value, mask))
            }
            _ => None,
        })
    }
}
