//! Writes a case as OpenCL C.

use super::ast::*;

const PRELUDE: &str = "#pragma OPENCL FP_CONTRACT OFF
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
struct record { char c; long l; ushort h[2]; float f; uint2 v; };
uint float_bits(float x) { return x != x ? 0 : as_uint(x); }
";

fn lowercase(name: impl std::fmt::Debug) -> String {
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

pub fn source(case: &Case) -> String {
    let list = |memories: &[Memory], show: &dyn Fn(Memory) -> String| {
        memories.iter().map(|&memory| show(memory)).collect::<Vec<_>>().join(", ")
    };
    let parameter = |memory: Memory| {
        let space = if memory.is_local() {
            "local"
        } else if memory.is_input() {
            "global const"
        } else {
            "global"
        };
        format!("{space} {} *{}", lowercase(memory.ty()), lowercase(memory))
    };
    let (passed, declared) = Memory::ALL.split_at(Memory::Tile as usize);
    let mut text = format!(
        "{PRELUDE}#define KERNEL_PARAMS {}, uint argument\n#define PARAMS KERNEL_PARAMS, {}\n#define ARGS {}, argument, {}\n",
        list(passed, &parameter),
        list(declared, &parameter),
        list(passed, &lowercase),
        list(declared, &lowercase),
    );
    for (index, function) in case.functions.iter().enumerate() {
        let is_helper = index + 1 < case.functions.len();
        let own = &case.variables[function.variables.clone()];
        let mut printer = Printer {
            case,
            result: is_helper.then(|| &*own[3].name),
            text: String::new(),
            depth: 1,
        };
        printer.block(&function.body);
        if is_helper {
            if function.body.is_empty()
                && !case.functions.iter().any(|caller| calls(&caller.body, index))
            {
                continue;
            }
            printer.statement(&Stmt::Return);
            let attribute = if function.is_noinline { "__attribute__((noinline)) " } else { "" };
            text += &format!(
                "{attribute}uint helper{index}(PARAMS, uint {}, struct record {}, uint *{}) {{\n",
                own[0].name, own[1].name, own[2].name
            );
        } else {
            text += "kernel void test(KERNEL_PARAMS) {\n";
            text.extend(declared.iter().map(|&memory| {
                format!("  local uint {}[{}];\n", lowercase(memory), memory.length(&case.range))
            }));
        }
        let is_used = |name: &str| {
            printer.text.split(|c: char| !c.is_alphanumeric() && c != '_').any(|word| word == name)
        };
        for variable in
            own[if is_helper { 3 } else { 0 }..].iter().filter(|variable| is_used(&variable.name))
        {
            let length = variable.length.map_or(String::new(), |length| format!("[{length}]"));
            let zero = if variable.length.is_some() || variable.shape == Shape::Record {
                "{0}"
            } else {
                "0"
            };
            text +=
                &format!("  {} {}{length} = {zero};\n", shape_name(variable.shape), variable.name);
        }
        text += &(printer.text + "}\n");
    }
    text
}

fn calls(block: &Block, callee: usize) -> bool {
    block.iter().any(|statement| match statement {
        Stmt::Call { helper, .. } => *helper == callee,
        Stmt::If(_, then, otherwise) => calls(then, callee) || calls(otherwise, callee),
        Stmt::Loop { body, .. } => calls(body, callee),
        Stmt::Switch(_, cases) => cases.iter().any(|case| calls(case, callee)),
        _ => false,
    })
}

struct Printer<'a> {
    case: &'a Case,
    /// The variable that a helper returns.
    result: Option<&'a str>,
    text: String,
    depth: usize,
}

impl Printer<'_> {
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
            Stmt::VectorAccess { vector, first, is_store } => {
                let Variable { name, shape, .. } = &self.case.variables[*vector];
                match is_store {
                    true => format!("vstore{}({name}, 0, &{});", shape.parts(), self.expr(first)),
                    false => format!("{name} = vload{}(0, &{});", shape.parts(), self.expr(first)),
                }
            }
            Stmt::Atomic(op, place, value) => {
                format!("atomic_{}(&{}, {});", lowercase(op), self.expr(place), self.expr(value))
            }
            Stmt::If(condition, then, otherwise) => {
                self.nested(format!("if ({}) {{", self.expr(condition)), then);
                if !otherwise.is_empty() {
                    self.nested("} else {".into(), otherwise);
                }
                "}".into()
            }
            Stmt::Loop { counter, start, end, step, tests_last, body } => {
                let [counter, start, end] = [counter, start, end].map(|expr| self.expr(expr));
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
            Stmt::Barrier => "barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);".into(),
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
            Kind::Query(query, axis) => {
                let names = [
                    "global_id",
                    "local_id",
                    "group_id",
                    "global_size",
                    "local_size",
                    "num_groups",
                    "global_offset",
                ];
                format!("get_{}({axis})", names[query as usize])
            }
            Kind::Private(variable, part) => match self.case.variables[variable].shape {
                Shape::Scalar(_) => self.object(expr),
                Shape::Vector(..) => format!("{}.s{part}", self.object(expr)),
                Shape::Record => self.object(expr) + RECORD[part].0,
            },
            Kind::Memory(memory) => format!("{}[{}]", lowercase(memory), operand(0)),
            Kind::Pointed => format!("(*({} ? &{} : &{}))", operand(0), operand(1), operand(2)),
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
