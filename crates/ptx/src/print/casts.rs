//! Conversions. Those that change no bits of a register take no instruction.

use oxcl_ir::*;

use super::code::{Class, Operand};
use super::function::Printer;
use super::integers::sign;

impl Printer<'_> {
    /// A register's low bits in another class, or its bits and then zeros. A `bool` is 0 or 1.
    pub fn reclass(&mut self, register: Operand, to: Class) -> Operand {
        let bits = |class: Class| &class.name()[1..];
        match register {
            Operand::Register(Class::Predicate, _) if to != Class::Predicate => {
                let operands = [Operand::Integer(1), Operand::Integer(0), register];
                self.code.compute(to, format_args!("selp.{}", to.name()), operands)
            }
            Operand::Register(from, _) if from != to && to == Class::Predicate => {
                self.code.compute(
                    to,
                    format_args!("setp.ne.{}", from.name()),
                    [register, Operand::Integer(0)],
                )
            }
            Operand::Register(from, _) if from != to => {
                self.code.compute(to, format_args!("cvt.u{}.u{}", bits(to), bits(from)), [register])
            }
            _ => register,
        }
    }

    pub fn cast(&mut self, node: &Node, cast: Cast) -> Operand {
        let (value, to, class) = (node.args[0], node.ty, Class::of(node.ty));
        let from = self.ty(value);
        let (name, source) = match cast {
            Cast::Trunc => return self.low_word(value),
            Cast::Bitcast | Cast::PtrToInt | Cast::IntToPtr => {
                let register = self.register(value);
                return self.reclass(register, class);
            }
            Cast::Space => return self.change_space(node),
            Cast::ZExt | Cast::SExt if from.is_bool() => {
                let one = Operand::Integer(if cast == Cast::SExt { -1 } else { 1 });
                let operands = [one, Operand::Integer(0), self.operand(value)];
                return self.code.compute(class, format_args!("selp.{}", class.name()), operands);
            }
            Cast::ZExt | Cast::SExt => {
                let (word, sign) =
                    (self.extended(value, cast == Cast::SExt), sign(cast == Cast::SExt));
                if class == Class::Word {
                    return word;
                }
                (format!("{sign}64.{sign}32"), word)
            }
            Cast::SiToFp | Cast::UiToFp => {
                let (is_signed, bits) = (cast == Cast::SiToFp, from.bits().max(32));
                (
                    format!("rn.f{}.{}{bits}", to.bits(), sign(is_signed)),
                    self.extended(value, is_signed),
                )
            }
            Cast::FpTrunc => (format!("rn.f{}.f{}", to.bits(), from.bits()), self.operand(value)),
            Cast::FpExt => (format!("f{}.f{}", to.bits(), from.bits()), self.operand(value)),
            Cast::FpToSiSat | Cast::FpToUiSat => {
                let sign = sign(cast == Cast::FpToSiSat);
                (format!("rzi.{sign}{}.f{}", to.bits(), from.bits()), self.operand(value))
            }
            // Programs expect a narrow integer to wrap.
            Cast::FpToSi | Cast::FpToUi => {
                let sign = sign(cast == Cast::FpToSi || to.bits() < 32);
                (format!("rzi.{sign}{}.f{}", to.bits().max(32), from.bits()), self.operand(value))
            }
        };
        let source = self.code.in_register(Class::of(from), source);
        self.code.compute(class, format_args!("cvt.{name}"), [source])
    }

    /// Only a local address differs from its generic one, and PTX's conversion does not keep null.
    fn change_space(&mut self, node: &Node) -> Operand {
        let pointer = self.register(node.args[0]);
        let is_local = |ty: Type| ty.space() == Some(AddressSpace::Local);
        let name = match [self.ty(node.args[0]), node.ty].map(is_local) {
            [true, false] => "cvta.shared.u64",
            [false, true] => "cvta.to.shared.u64",
            _ => return pointer,
        };
        let converted = self.code.compute(Class::Double, name, [pointer.clone()]);
        let is_null =
            self.code.compute(Class::Predicate, "setp.eq.b64", [pointer, Operand::Integer(0)]);
        self.code.compute(Class::Double, "selp.b64", [Operand::Integer(0), converted, is_null])
    }

    pub fn is_in_space(&mut self, node: &Node, space: AddressSpace) -> Operand {
        let name = match space {
            AddressSpace::Private => "isspacep.local",
            AddressSpace::Local => "isspacep.shared",
            _ => "isspacep.global",
        };
        let pointer = self.register(node.args[0]);
        self.code.compute(Class::Predicate, name, [pointer])
    }
}
