//! Writes a case as OpenCL C.

mod builtins;
mod support;

use std::cell::RefCell;
use std::collections::{BTreeSet, HashSet};

use self::support::{Definition, pointer_to};
use super::ast::*;

pub const PRELUDE: &str = "#pragma OPENCL FP_CONTRACT OFF
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#pragma OPENCL EXTENSION cl_khr_int64_base_atomics : enable
#pragma OPENCL EXTENSION cl_khr_int64_extended_atomics : enable
struct table { uint v[8]; };
struct record { char c; long l; ushort h[2]; float f; uint2 v; };
uint float_bits(float x) { return x != x ? 0 : as_uint(x); }
";

/// A kernel with idle work-items ends in this many buffer arguments that it does not use.
pub const BALLASTS: usize = 4;

pub struct Source {
    pub text: String,
    /// The kernel's first arguments. A sampler follows if there is a picture, and then the scalar and the structs.
    pub arguments: Vec<Memory>,
    /// All that the text may define after the [`PRELUDE`].
    pub names: Vec<String>,
}

pub fn lowercase(name: impl std::fmt::Debug) -> String {
    format!("{name:?}").to_lowercase()
}

fn shape_name(shape: Shape) -> String {
    match shape {
        Shape::Scalar(ty) => lowercase(ty),
        Shape::Vector(ty, lanes) => format!("{}{lanes}", lowercase(ty)),
        Shape::Record => "struct record".into(),
    }
}

/// An operator, or the name of a builtin.
fn spelling(op: Binary) -> &'static str {
    use Binary::*;
    match op {
        Add | ExactAdd => "+",
        Sub | ExactSub => "-",
        Mul | ExactMul => "*",
        Div => "/",
        Rem => "%",
        And => "&",
        Or => "|",
        Xor => "^",
        Shl => "<<",
        Shr => ">>",
        Min => "min",
        Max => "max",
        Rotate => "rotate",
        MulHigh => "mul_hi",
        AddSat => "add_sat",
    }
}

fn apply(op: Binary, a: &str, b: &str) -> String {
    match spelling(op) {
        name if name.starts_with(char::is_alphabetic) => format!("{name}({a}, {b})"),
        operator => format!("({a} {operator} {b})"),
    }
}

fn literal(ty: Ty, value: i128) -> String {
    match ty {
        Ty::Float => format!("({:?}f)", as_float(value)),
        Ty::Double => format!("({:?})", as_float(value)),
        Ty::Int if value >= 0 => value.to_string(),
        Ty::UInt => format!("{value}u"),
        _ if ty.bits() < 32 => format!("({}){value}", lowercase(ty)),
        _ => format!("({}){:#x}ul", lowercase(ty), value as u64),
    }
}

fn parameter(memory: Memory) -> String {
    let (name, ty) = (lowercase(memory), lowercase(memory.ty()));
    match memory {
        Memory::Picture => format!("read_only image2d_t {name}"),
        Memory::Canvas => format!("write_only image2d_t {name}"),
        Memory::Linked => format!("global const ulong *{name}"),
        _ if memory.is_input() || memory == Memory::Echo => {
            format!("const {}{name}", pointer_to(memory.space(), &ty))
        }
        _ => pointer_to(memory.space(), &ty) + &name,
    }
}

fn words(text: &str) -> HashSet<&str> {
    text.split(|c: char| !c.is_alphanumeric() && c != '_').collect()
}

/// It names only the memory that the kernel uses, and [`Memory::Planes`], which others may point into.
pub fn source(case: &Case) -> Source {
    let support = RefCell::default();
    let mut functions = String::new();
    let (kernel, helpers) = case.functions.split_last().unwrap();
    let body = Printer::body(case, kernel, None, &support);
    for (index, helper) in helpers.iter().enumerate().rev() {
        let name = format!("helper{index}");
        if body.contains(&name) || functions.contains(&name) {
            let own = |index: usize| &*case.variables[helper.variables.start + index].name;
            let attribute = if helper.is_noinline { "__attribute__((noinline)) " } else { "" };
            functions = format!(
                "{attribute}uint {name}(PARAMS, uint {}, struct record {}, uint *{}) {{\n{}}}\n{functions}",
                own(0),
                own(1),
                own(2),
                Printer::body(case, helper, Some(own(3)), &support)
            );
        }
    }
    let names = &words(&body) | &words(&functions);
    let is_used =
        |memory: &Memory| *memory == Memory::Planes || names.contains(&*lowercase(memory));
    let (arguments, mut declared): (Vec<_>, Vec<_>) =
        Memory::ALL.iter().copied().filter(is_used).partition(|memory| memory.is_argument());

    let mut text = String::from(PRELUDE);
    let mut defined = vec!["test".into(), lowercase(Memory::Lookup)];
    defined.extend((0..helpers.len()).map(|index| format!("helper{index}")));
    for (name, definition) in support.take() {
        text += &(definition + "\n");
        defined.push(name);
    }
    if declared.extract_if(.., |memory| *memory == Memory::Lookup).count() > 0 {
        let bytes = case.initial_bytes(Memory::Lookup);
        let entries = bytes.chunks(4).map(|entry| literal(Ty::UInt, Ty::UInt.decode(entry)));
        let entries: Vec<_> = entries.take(Memory::LOOKUP_LENGTH).collect();
        text += &format!("constant uint lookup[] = {{{}}};\n", entries.join(", "));
    }
    let mut shared: Vec<String> = arguments.iter().copied().map(parameter).collect();
    shared.extend(arguments.contains(&Memory::Picture).then(|| "sampler_t sampler".into()));
    shared.push("uint argument".into());
    if !functions.is_empty() {
        let all: Vec<_> =
            shared.iter().cloned().chain(declared.iter().copied().map(parameter)).collect();
        let names: Vec<_> = all.iter().filter_map(|it| it.rsplit([' ', '*']).next()).collect();
        text += &format!(
            "#define PARAMS {}\n#define ARGS {}\n{functions}",
            all.join(", "),
            names.join(", ")
        );
    }
    text += &kernel_opening(case, shared, &declared);
    Source { text: text + &body + "}\n", arguments, names: defined }
}

fn kernel_opening(case: &Case, mut parameters: Vec<String>, locals: &[Memory]) -> String {
    let Range { dimensions, global, idle, .. } = case.launches[0].range;
    if case.variables.iter().any(|variable| variable.is_argument) {
        parameters.push("struct record first, struct record second, struct table table".into());
    }
    parameters
        .extend((0..BALLASTS).filter(|_| idle > 0).map(|n| format!("global uint *ballast{n}")));
    let mut text = format!("kernel void test({}) {{\n", parameters.join(", "));
    for &memory in locals {
        text += &format!("  local uint {}[{}];\n", lowercase(memory), memory.length(&case.room));
    }
    if idle > 0 {
        let (last, end) = (dimensions - 1, global[dimensions - 1]);
        text +=
            &format!("  if (get_global_id({last}) - get_global_offset({last}) >= {end}) return;\n");
    }
    text
}

struct Printer<'a> {
    case: &'a Case,
    /// The variable that a helper returns.
    result: Option<&'a str>,
    /// The definitions of the small functions that the text calls.
    support: &'a RefCell<BTreeSet<Definition>>,
    text: String,
    depth: usize,
}

impl<'a> Printer<'a> {
    /// A function's declarations and statements. A helper has a `result`.
    fn body(
        case: &'a Case,
        function: &Function,
        result: Option<&'a str>,
        support: &'a RefCell<BTreeSet<Definition>>,
    ) -> String {
        let mut printer = Self { case, result, support, text: String::new(), depth: 1 };
        printer.block(&function.body);
        printer.statement(&Stmt::Return);
        let statements = std::mem::take(&mut printer.text);
        let (names, own) = (words(&statements), &case.variables[function.variables.clone()]);
        for variable in &own[if result.is_some() { 3 } else { 0 }..] {
            let Variable { name, shape, length, is_argument } = variable;
            let zero = if length.is_some() || *shape == Shape::Record { "{0}" } else { "0" };
            let length = length.map_or(String::new(), |length| format!("[{length}]"));
            if !is_argument && names.contains(&**name) {
                printer.line(format!("{} {name}{length} = {zero};", shape_name(*shape)));
            }
        }
        printer.text + &statements
    }

    fn line(&mut self, line: impl AsRef<str>) {
        self.text += &format!("{}{}\n", "  ".repeat(self.depth), line.as_ref());
    }

    fn block(&mut self, block: &Block) {
        block.iter().for_each(|statement| self.statement(statement));
    }

    fn nested(&mut self, opening: String, block: &Block) {
        self.line(opening);
        self.depth += 1;
        self.block(block);
        self.depth -= 1;
    }

    fn statement(&mut self, statement: &Stmt) {
        let line = match statement {
            Stmt::Assign(place, value) => format!("{} = {};", self.expr(place), self.expr(value)),
            Stmt::CopyRecord(to, from) => format!("{} = {};", self.object(to), self.object(from)),
            Stmt::Lanewise { vector, swizzle, ops, scalar } => {
                let Variable { name, shape, .. } = &self.case.variables[*vector];
                let swizzled =
                    format!("{name}.s{}", swizzle.iter().map(usize::to_string).collect::<String>());
                let splat = format!("({})({})", shape_name(*shape), self.expr(scalar));
                format!("{name} = {};", apply(ops[1], &apply(ops[0], &swizzled, &splat), name))
            }
            Stmt::VectorAccess { vector, first, is_store, is_cast } => {
                let Variable { name, shape, .. } = &self.case.variables[*vector];
                let (lanes, first) = (shape.parts(), self.expr(first));
                let whole = format!("*(global {} *)&{first}", shape_name(*shape));
                match (is_store, is_cast) {
                    (true, true) => format!("{whole} = {name};"),
                    (false, true) => format!("{name} = {whole};"),
                    (true, false) => format!("vstore{lanes}({name}, 0, &{first});"),
                    (false, false) => format!("{name} = vload{lanes}(0, &{first});"),
                }
            }
            Stmt::Poke(passed, place, bits) => self.access(*passed, place, Some(bits)) + ";",
            Stmt::Paint(index, value) => self.paint(index, value),
            Stmt::Atomic(atomic) => self.atomic(atomic),
            Stmt::Fence => "mem_fence(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);".into(),
            Stmt::Collective(call) => self.collective(call),
            Stmt::If(condition, then, otherwise) => {
                self.nested(format!("if ({}) {{", self.expr(condition)), then);
                if !otherwise.is_empty() {
                    self.nested("} else {".into(), otherwise);
                }
                "}".into()
            }
            Stmt::Loop { counter, start, end, step, tests_last, body } => {
                let [counter, start, end, step] =
                    [counter, start, end, step].map(|expr| self.expr(expr));
                if *tests_last {
                    self.nested(format!("{counter} = {start}; do {{"), body);
                    format!("}} while ({counter} += {step}, {counter} < {end});")
                } else {
                    self.nested(
                        format!(
                            "for ({counter} = {start}; {counter} < {end}; {counter} += {step}) {{"
                        ),
                        body,
                    );
                    "}".into()
                }
            }
            Stmt::Switch(on, cases) => {
                self.line(format!("switch ({}) {{", self.expr(on)));
                for (value, case) in cases.iter().enumerate() {
                    self.nested(
                        if value + 1 == cases.len() {
                            "default:;".into()
                        } else {
                            format!("case {value}:;")
                        },
                        case,
                    );
                }
                "}".into()
            }
            Stmt::Break => "break;".into(),
            Stmt::Continue => "continue;".into(),
            Stmt::Return => {
                self.result.map_or("return;".into(), |result| format!("return {result};"))
            }
            Stmt::Label(label) => format!("label{label}:;"),
            Stmt::Goto(label) => format!("goto label{label};"),
            // Under a small budget, all these calls share one body.
            Stmt::Barrier => {
                let definition =
                    "void meet(void) { barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE); }";
                self.support.borrow_mut().insert(("meet".into(), definition.into()));
                "meet();".into()
            }
            Stmt::Call { helper, result, value, record, pointed } => {
                let call = format!(
                    "helper{helper}(ARGS, {}, {}, &{})",
                    self.expr(value),
                    self.object(record),
                    self.expr(pointed)
                );
                format!("{{ uint returned = {call}; {} = returned; }}", self.expr(result))
            }
        };
        self.line(line);
    }

    /// The variable or array element that holds a private place.
    fn object(&self, place: &Expr) -> String {
        let Kind::Private(variable, _) = place.kind else { panic!("{place:?} is not private") };
        match (&self.case.variables[variable].name, place.operands.first()) {
            (name, Some(index)) => format!("{name}[{}]", self.expr(index)),
            (name, None) if name.starts_with("pointed") => format!("(*{name})"),
            (name, None) => name.clone(),
        }
    }

    /// The text has exactly the expression's type, so that it picks the right overload.
    fn expr(&self, expr: &Expr) -> String {
        let operands: Vec<String> =
            expr.operands.iter().map(|operand| self.expr(operand)).collect();
        let operand = |index: usize| operands[index].as_str();
        let ty = lowercase(expr.ty);
        let narrowed =
            |text: String| if expr.ty.bits() < 32 { format!("({ty}){text}") } else { text };
        match expr.kind {
            Kind::Const(value) => literal(expr.ty, value),
            Kind::Argument => "argument".into(),
            Kind::Query(query) => self.query(query, operand(0)),
            Kind::Pixel { channel, is_sampled } => {
                let sampler = if is_sampled { "sampler, " } else { "" };
                format!(
                    "read_imageui(picture, {sampler}(int2)({})).s{channel}",
                    operands.join(", ")
                )
            }
            Kind::Private(variable, part) => match self.case.variables[variable].shape {
                Shape::Scalar(_) => self.object(expr),
                Shape::Vector(..) => format!("{}.s{part}", self.object(expr)),
                Shape::Record => self.object(expr) + RECORD[part].0,
            },
            Kind::Memory(Memory::Linked) => format!("((global uint *)*linked)[{}]", operand(0)),
            Kind::Memory(memory) => format!("{}[{}]", lowercase(memory), operand(0)),
            Kind::Pointed => self.pointed(operand(0), &expr.operands[1..]),
            Kind::Via(route) => self.via(route, &expr.operands[0]),
            Kind::Peek(passed) => self.access(passed, &expr.operands[0], None),
            Kind::Convert if expr.operands[0].ty.is_float() && !expr.ty.is_float() => {
                format!("convert_{ty}_sat({})", operand(0))
            }
            Kind::Convert => format!("({ty}){}", operand(0)),
            Kind::FloatBits => format!("float_bits({})", operand(0)),
            Kind::Unary(Unary::Not) => narrowed(format!("(~{})", operand(0))),
            Kind::Unary(Unary::Negate) => format!("(-{})", operand(0)),
            Kind::Unary(op) => format!("{}({})", lowercase(op), operand(0)),
            // Signed overflow is undefined, and narrow operands are promoted to `int`.
            Kind::Binary(op @ (Binary::Add | Binary::Sub | Binary::Mul | Binary::Shl))
                if expr.ty.is_signed() || expr.ty.bits() < 32 =>
            {
                let unsigned = if expr.ty.bits() == 64 { "ulong" } else { "uint" };
                format!("({ty}){}", apply(op, &format!("({unsigned}){}", operand(0)), operand(1)))
            }
            Kind::Binary(op) => narrowed(apply(op, operand(0), operand(1))),
            Kind::Fma => format!("fma({})", operands.join(", ")),
            Kind::Test(test) => format!(
                "({} {} {})",
                operand(0),
                ["==", "!=", "<", "<=", ">", ">=", "&&", "||"][test as usize],
                operand(1)
            ),
            Kind::Choose => narrowed(format!("({} ? {} : {})", operand(0), operand(1), operand(2))),
        }
    }
}
