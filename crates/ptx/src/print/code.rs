//! A function's lines of PTX, and their operands.
//!
//! An instruction whose result no later line uses is left out of the text. So an operation can take in its operands'
//! operands, or offer its result in two forms, without asking who else needs what.

use std::fmt::{self, Display, Write};

use oxcl_ir::{Scalar, Type};
use smallvec::SmallVec;

use super::coalesce::coalesce;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Class {
    Predicate,
    Half,
    Word,
    Double,
}

/// The prefix of each class's names, and its type.
const CLASSES: [(&str, &str); 4] = [("%p", "pred"), ("%rs", "b16"), ("%r", "b32"), ("%rd", "b64")];

impl Class {
    /// Of a lane.
    pub fn of(ty: Type) -> Self {
        match ty.scalar {
            Scalar::Bool => Self::Predicate,
            Scalar::F16 => Self::Half,
            Scalar::I8 | Scalar::I16 | Scalar::I32 | Scalar::F32 => Self::Word,
            _ => Self::Double,
        }
    }

    pub fn name(self) -> &'static str {
        CLASSES[self as usize].1
    }
}

pub type Register = (Class, u32);

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Operand {
    Register(Class, u32),
    Integer(i64),
    /// By their bits, these two.
    Float(u32),
    Double(u64),
    Name(Box<str>),
    Address(Box<Operand>, i32),
    Vector(Box<[Operand]>),
}

impl Operand {
    pub fn name(name: impl Display) -> Self {
        Self::Name(name.to_string().into())
    }

    pub fn at(self, offset: i32) -> Self {
        Self::Address(self.into(), offset)
    }

    /// Gives a lone operand itself.
    pub fn vector(lanes: &[Self]) -> Self {
        if let [only] = lanes { only.clone() } else { Self::Vector(lanes.into()) }
    }

    fn add_registers(&self, list: &mut SmallVec<[Register; 8]>) {
        match self {
            &Self::Register(class, number) => list.push((class, number)),
            Self::Address(base, _) => base.add_registers(list),
            Self::Vector(lanes) => lanes.iter().for_each(|lane| lane.add_registers(list)),
            _ => {}
        }
    }

    pub fn rename(&mut self, new: &impl Fn(Register) -> Register) {
        match self {
            Self::Register(class, number) => *number = new((*class, *number)).1,
            Self::Address(base, _) => base.rename(new),
            Self::Vector(lanes) => lanes.iter_mut().for_each(|lane| lane.rename(new)),
            _ => {}
        }
    }
}

impl Display for Operand {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Register(class, number) => write!(out, "{}{number}", CLASSES[*class as usize].0),
            Self::Integer(number) => write!(out, "{number}"),
            Self::Float(bits) => write!(out, "0f{bits:08X}"),
            Self::Double(bits) => write!(out, "0d{bits:016X}"),
            Self::Name(name) => out.write_str(name),
            Self::Address(base, 0) => write!(out, "[{base}]"),
            Self::Address(base, offset) => write!(out, "[{base}+{offset}]"),
            Self::Vector(lanes) => write!(out, "{{{}}}", oxcl_ir::text::List(&lanes[..])),
        }
    }
}

pub struct Line {
    /// A mnemonic, or else the whole line.
    pub text: String,
    pub operands: SmallVec<[Operand; 4]>,
    pub kind: Kind,
    pub loop_depth: u32,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    /// It only sets its first operand, which nothing else sets.
    Computation,
    /// A computation that only moves.
    Copy,
    /// A move to a register that others may set too.
    Assignment,
    Effect,
    /// The next line does not follow. A label is the last operand, here and in a label or a branch.
    Jump,
    /// A whole line, like the two that follow.
    Text,
    Label,
    Branch,
}

impl Line {
    pub fn registers(&self) -> impl Iterator<Item = Register> + use<> {
        let mut list = SmallVec::new();
        self.operands.iter().for_each(|operand| operand.add_registers(&mut list));
        list.into_iter()
    }

    /// The target and the source of a move between registers.
    pub fn copied(&self) -> Option<[Register; 2]> {
        let mut registers =
            matches!(self.kind, Kind::Copy | Kind::Assignment).then(|| self.registers())?;
        Some([registers.next()?, registers.next()?])
    }
}

#[derive(Default)]
pub struct Code {
    lines: Vec<Line>,
    /// Of the registers of each class.
    counts: [u32; 4],
    /// Of the lines that come next.
    pub loop_depth: u32,
}

impl Code {
    pub fn register(&mut self, class: Class) -> Operand {
        self.counts[class as usize] += 1;
        Operand::Register(class, self.counts[class as usize] - 1)
    }

    /// An instruction that only gives a result.
    pub fn compute(
        &mut self,
        class: Class,
        mnemonic: impl Display,
        operands: impl IntoIterator<Item = Operand>,
    ) -> Operand {
        let result = self.register(class);
        self.push(Kind::Computation, mnemonic, [result.clone()].into_iter().chain(operands));
        result
    }

    pub fn effect(&mut self, mnemonic: impl Display, operands: impl IntoIterator<Item = Operand>) {
        self.push(Kind::Effect, mnemonic, operands);
    }

    /// A line as it stands, which names the `used`.
    pub fn text(&mut self, text: impl Display, used: impl IntoIterator<Item = Operand>) {
        self.push(Kind::Text, text, used);
    }

    fn push(
        &mut self,
        kind: Kind,
        text: impl Display,
        operands: impl IntoIterator<Item = Operand>,
    ) {
        self.lines.push(Line {
            text: text.to_string(),
            operands: operands.into_iter().collect(),
            kind,
            loop_depth: self.loop_depth,
        });
    }

    pub fn assign(&mut self, register: Operand, value: Operand) {
        if let Operand::Register(class, _) = register {
            self.push(Kind::Assignment, format_args!("mov.{}", class.name()), [register, value]);
        }
    }

    pub fn copy(&mut self, class: Class, value: Operand) -> Operand {
        let result = self.register(class);
        self.push(Kind::Copy, format_args!("mov.{}", class.name()), [result.clone(), value]);
        result
    }

    pub fn label(&mut self, label: &str, comment: &str) {
        self.push(Kind::Label, format_args!("{label}:{comment}"), [Operand::name(label)]);
    }

    pub fn jump(&mut self, label: &str) {
        self.push(Kind::Jump, "bra.uni", [Operand::name(label)]);
    }

    pub fn jump_if(&mut self, condition: Operand, is_true: bool, label: &str) {
        let text = format!("\t@{}{condition} bra {label};", if is_true { "" } else { "!" });
        self.push(Kind::Branch, text, [condition, Operand::name(label)]);
    }

    pub fn leave(&mut self) {
        self.push(Kind::Jump, "ret", []);
    }

    /// For the instructions that take no constant.
    pub fn in_register(&mut self, class: Class, operand: Operand) -> Operand {
        match operand {
            Operand::Register(..) => operand,
            _ => self.copy(class, operand),
        }
    }

    /// Writes the declarations of the registers, and the lines that are needed.
    pub fn finish(self, out: &mut String) {
        for ((prefix, ty), count) in CLASSES.into_iter().zip(self.counts).filter(|it| it.1 > 0) {
            _ = writeln!(out, "\t.reg .{ty} {prefix}<{count}>;");
        }
        let mut used = self.counts.map(|count| vec![false; count as usize]);
        let is_needed = |line: &Line| {
            let is_used = |(class, number): Register| used[class as usize][number as usize];
            let is_needed = !matches!(line.kind, Kind::Computation | Kind::Copy)
                || line.registers().next().is_some_and(is_used);
            for (class, number) in line.registers().filter(|_| is_needed) {
                used[class as usize][number as usize] = true;
            }
            is_needed
        };
        let mut lines: Vec<Line> = self.lines.into_iter().rev().filter(is_needed).collect();
        lines.reverse();
        coalesce(&mut lines);
        for Line { text, operands, kind, .. } in lines {
            _ = match kind {
                Kind::Text | Kind::Label | Kind::Branch => writeln!(out, "{text}"),
                _ if operands.is_empty() => writeln!(out, "\t{text};"),
                _ => writeln!(out, "\t{text} {};", oxcl_ir::text::List(&operands[..])),
            };
        }
    }
}
