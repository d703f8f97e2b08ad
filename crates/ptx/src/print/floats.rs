//! Floating-point arithmetic. Each instruction names its rounding, or the assembler would fuse it with others.

use oxcl_ir::*;

use super::code::{Class, Operand};
use super::function::Printer;

/// Whether a division or a square root need not be correctly rounded.
fn is_relaxed(node: &Node) -> bool {
    node.ty == Type::F32 && node.flags.intersects(Flags::RELAXED | Flags::APPROXIMATE)
}

impl Printer<'_> {
    /// The end of a mnemonic.
    fn suffix(&self, ty: Type) -> &'static str {
        match ty.scalar {
            Scalar::F16 => "f16",
            Scalar::F32 if self.options.flushes_subnormals => "ftz.f32",
            Scalar::F32 => "f32",
            _ => "f64",
        }
    }

    fn arithmetic(&mut self, name: &str, ty: Type, args: &[Value]) -> Operand {
        let (suffix, operands) = (self.suffix(ty), self.operands(args));
        self.code.compute(Class::of(ty), format_args!("{name}.{suffix}"), operands)
    }

    pub fn float_binary(&mut self, node: &Node, op: BinaryOp) -> Operand {
        let name = match op {
            BinaryOp::FAdd => "add.rn",
            BinaryOp::FSub => "sub.rn",
            BinaryOp::FMul => "mul.rn",
            _ if self.function.as_bits(node.args[0]) == Some(node.ty.float_to_bits(1.0)) => {
                let name = if is_relaxed(node) { "rcp.approx" } else { "rcp.rn" };
                return self.arithmetic(name, node.ty, &node.args[1..]);
            }
            _ if is_relaxed(node) && node.flags.contains(Flags::APPROXIMATE) => "div.approx",
            _ if is_relaxed(node) => "div.full",
            _ => "div.rn",
        };
        self.arithmetic(name, node.ty, &node.args)
    }

    pub fn float_compare(&mut self, node: &Node, predicate: Predicate) -> Operand {
        let relation = match predicate {
            Predicate::FEq => "eq",
            Predicate::FNe => "neu",
            Predicate::FLt => "lt",
            Predicate::FLe => "le",
            Predicate::FGt => "gt",
            Predicate::FGe => "ge",
            Predicate::Ordered => "num",
            _ => "nan",
        };
        let (suffix, operands) = (self.suffix(self.ty(node.args[0])), self.operands(&node.args));
        self.code.compute(Class::Predicate, format_args!("setp.{relation}.{suffix}"), operands)
    }

    pub fn float_intrinsic(&mut self, node: &Node, intrinsic: Intrinsic) -> Operand {
        let (ty, class, bits) = (node.ty, Class::of(node.ty), node.ty.bits());
        let rounding = match intrinsic {
            Intrinsic::Floor => "rmi",
            Intrinsic::Ceil => "rpi",
            Intrinsic::FTrunc => "rzi",
            Intrinsic::Rint => "rni",
            Intrinsic::FAbs if ty == Type::F16 => {
                let operands = [self.operand(node.args[0]), Operand::Integer(0x7fff)];
                return self.code.compute(class, "and.b16", operands);
            }
            Intrinsic::CopySign => {
                let operands = self.operands(&[node.args[1], node.args[0]]);
                return self.code.compute(class, format_args!("copysign.f{bits}"), operands);
            }
            _ => {
                let name = match intrinsic {
                    Intrinsic::FNeg => "neg",
                    Intrinsic::FAbs => "abs",
                    Intrinsic::Sqrt if is_relaxed(node) => "sqrt.approx",
                    Intrinsic::Sqrt => "sqrt.rn",
                    Intrinsic::FMin => "min",
                    Intrinsic::FMax => "max",
                    _ => "fma.rn",
                };
                return self.arithmetic(name, ty, &node.args);
            }
        };
        let (suffix, value) = (self.suffix(ty), self.register(node.args[0]));
        self.code.compute(class, format_args!("cvt.{rounding}.{suffix}.f{bits}"), [value])
    }
}
