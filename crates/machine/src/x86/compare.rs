//! Conditions in the flags, and the branches, moves and sets that read them.

use crate::x86::instructions::*;
use oxcl_ir::{self as ir, BinaryOp, Node, Predicate, Type, Value};

use super::{Condition, Form, Op, Selector};
use crate::mir::{Arg, Class, Effect, Operand, Reg, Role, args};
use crate::select::word;

/// An instruction that sets the flags, and what they say if the condition holds.
#[derive(Clone, Copy)]
pub struct Comparison {
    pub id: InstId,
    pub(super) condition: Condition,
    pub args: [Arg; 2],
}

impl Comparison {
    pub(super) fn new(id: InstId, condition: Condition, args: [Arg; 2]) -> Self {
        Self { id, condition, args }
    }
}

impl Selector<'_, '_> {
    fn test(&mut self, truth: Value) -> Comparison {
        self.foldable(truth).and_then(|node| self.comparison(node)).unwrap_or_else(|| {
            Comparison::new(Cmp, Condition::EQUAL.negated(), args![self.source(truth, 4), 0])
        })
    }

    fn comparison(&mut self, node: &Node) -> Option<Comparison> {
        match node.op {
            ir::Op::Compare(Predicate::FEq | Predicate::FNe) => None,
            ir::Op::Compare(predicate) if predicate.is_float() => {
                Some(self.float_comparison(predicate, node))
            }
            ir::Op::Compare(predicate) => {
                Some(self.integer_comparison(predicate, node.args[0], node.args[1]))
            }
            ir::Op::Reduce(op) => Some(self.mask_test(node.args[0], op == BinaryOp::And)),
            ir::Op::Binary(BinaryOp::Xor) if self.function.as_bits(node.args[1]) == Some(1) => {
                let opposite = self.test(node.args[0]);
                Some(Comparison { condition: opposite.condition.negated(), ..opposite })
            }
            _ => None,
        }
    }

    fn integer_comparison(&mut self, predicate: Predicate, a: Value, b: Value) -> Comparison {
        use Predicate::*;
        if self.immediate(a).is_some() && self.immediate(b).is_none() {
            return self.integer_comparison(predicate.swapped(), b, a);
        }
        let condition = match predicate {
            SLt | SGe => Condition::LESS,
            SGt | SLe => Condition::GREATER,
            ULt | UGe => Condition::BELOW,
            UGt | ULe => Condition::ABOVE,
            _ => Condition::EQUAL,
        };
        let (condition, bytes) = (
            condition.negated_if(matches!(predicate, Ne | SGe | SLe | UGe | ULe)),
            word(self.ty(a)),
        );
        if let Some(&[value, bits]) =
            self.own(a, ir::Op::Binary(BinaryOp::And)).filter(|_| self.immediate(b) == Some(0))
        {
            let bits = self
                .immediate(bits)
                .map_or_else(|| Operand::read(self.reg(bits), bytes).into(), Arg::Immediate);
            return Comparison::new(Test, condition, args![self.source(value, bytes), bits]);
        }
        Comparison::new(
            Cmp,
            condition,
            args![self.source(a, bytes), self.source_or_immediate(b, bytes)],
        )
    }

    /// NaN sets the flags of all of "below", "equal" and "parity".
    fn float_comparison(&mut self, predicate: Predicate, node: &Node) -> Comparison {
        use Predicate::*;
        let (is_swapped, ty) = (matches!(predicate, FLt | FLe), self.ty(node.args[0]));
        let condition = match predicate {
            FLt | FGt => Condition::ABOVE,
            FLe | FGe => Condition::BELOW.negated(),
            FEq | FNe => Condition::EQUAL.negated_if(predicate == FNe),
            _ => Condition::PARITY.negated_if(predicate == Ordered),
        };
        let [a, b] = [is_swapped, !is_swapped].map(|side| self.reg(node.args[usize::from(side)]));
        let (id, bytes) = if ty == Type::F32 { (Vucomiss, 4) } else { (Vucomisd, 8) };
        Comparison::new(
            id,
            condition,
            args![Operand::read(a, bytes), Operand::read(b, bytes).with(Role::MEMORY)],
        )
    }

    fn materialize(&mut self, Comparison { id, condition, args: [a, b] }: Comparison) -> Reg {
        let result = self.fresh(Class::Integer, 8);
        self.push(
            Op { id, form: Form::Set(condition) },
            Effect::Pure,
            &args![Operand::def(result, 4).with(Role::EARLY), a, b],
        );
        self.significant_bits[result] = 1;
        result
    }

    pub(super) fn set(&mut self, node: &Node) -> Reg {
        if let Some(comparison) = self.comparison(node) {
            return self.materialize(comparison);
        }
        let is_equal = node.op == ir::Op::Compare(Predicate::FEq);
        let predicates = if is_equal {
            [Predicate::FEq, Predicate::Ordered]
        } else {
            [Predicate::FNe, Predicate::Unordered]
        };
        let [a, b] = predicates.map(|predicate| {
            let comparison = self.float_comparison(predicate, node);
            self.materialize(comparison)
        });
        self.two_address(if is_equal { And } else { Or }, 4, a, Operand::read(b, 4))
    }

    pub(super) fn choose(&mut self, node: &Node) -> Reg {
        let bytes = word(node.ty);
        let [yes, no] = [1, 2].map(|side| self.source(node.args[side], bytes).with(Role::REUSED));
        let Comparison { id, condition, args: [a, b] } = self.test(node.args[0]);
        self.integer(Op { id, form: Form::Choose(condition) }, bytes, &args![a, b, yes, no])
    }

    pub(super) fn branch(&mut self, truth: Value) {
        let Comparison { id, condition, args } = self.test(truth);
        self.push(Op { id, form: Form::Branch(condition) }, Effect::Ordered, &args);
    }

    pub(super) fn jump_table(&mut self, index: Reg) {
        let [table, target] =
            [(); 2].map(|()| Operand::def(self.fresh(Class::Integer, 8), 8).with(Role::EARLY));
        self.push(
            Op { id: Jmp, form: Form::Table },
            Effect::Ordered,
            &args![table, target, Operand::read(index, 8)],
        );
    }
}
