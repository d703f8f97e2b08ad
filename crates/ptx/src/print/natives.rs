//! Instructions that the IR names by their mnemonics, and inline assembly.

use oxcl_ir::debug::Mark;
use oxcl_ir::*;

use super::code::{Class, Operand};
use super::function::{Lanes, Printer};
use crate::Unsupported;
use crate::legalize::{ASYNC_COPY, MULTIPLY_ADD, ONE};

impl Printer<'_> {
    pub fn native(&mut self, node: &Node, native: &Native) -> Result<Lanes, Unsupported> {
        let symbol = match &native.code {
            NativeCode::Assembly { template, constraints } => {
                return self.assembly(node, &native.outputs, template, constraints);
            }
            NativeCode::Symbol(_) if Mark::of(&node.op).is_some() => return Ok(Lanes::new()),
            NativeCode::Symbol(symbol) => symbol.as_str(),
        };
        let mut operands = self.operands(&node.args);
        let mnemonic = match symbol.strip_prefix("ptx.") {
            None if symbol == WORK_GROUP_ALL => {
                operands.insert(0, Operand::Integer(0));
                "bar.red.and.pred"
            }
            None => return Err(Unsupported(format!("the function '{symbol}'"))),
            Some(ASYNC_COPY) => {
                (operands[0], operands[1]) =
                    (self.address(node.args[0]).1, self.address(node.args[1]).1);
                "cp.async.ca.shared.global"
            }
            Some(ONE) => {
                operands.push(Operand::name(ONE).at(0));
                "ld.const.u32"
            }
            Some(MULTIPLY_ADD) => {
                operands = node.args.iter().map(|&arg| self.term(arg)).collect();
                MULTIPLY_ADD
            }
            Some(register) if register.starts_with('%') => {
                operands.push(Operand::name(register));
                "mov.u32"
            }
            Some(mnemonic) => {
                // These take no constants.
                if mnemonic.ends_with("f16x2") || mnemonic.starts_with("cvt.") {
                    operands = node.args.iter().map(|&arg| self.register(arg)).collect();
                }
                mnemonic
            }
        };
        let results: Lanes =
            native.outputs.iter().map(|&ty| self.code.register(Class::of(ty))).collect();
        let result = (!results.is_empty()).then(|| Operand::vector(&results));
        self.code.effect(mnemonic, result.into_iter().chain(operands));
        Ok(results)
    }

    fn assembly(
        &mut self,
        node: &Node,
        outputs: &[Type],
        template: &str,
        constraints: &str,
    ) -> Result<Lanes, Unsupported> {
        let mut constraints = constraints.split(',').map(|it| it.trim_start_matches(['=', '&']));
        let mut operands = Vec::new();
        for constraint in constraints.by_ref().take(outputs.len()) {
            operands.push(self.code.register(class_for(constraint)?));
        }
        for (&arg, constraint) in node.args.iter().zip(constraints) {
            let tied =
                constraint.parse().ok().and_then(|output: usize| operands.get(output).cloned());
            let constant = self.function.as_signed(arg).filter(|_| constraint.contains(['n', 'i']));
            let operand = match (tied, constant) {
                (Some(output @ Operand::Register(class, _)), _) => {
                    let input = self.assembly_input(arg, class);
                    self.code.assign(output.clone(), input);
                    output
                }
                (_, Some(_)) if self.ty(arg).is_float() => self.operand(arg),
                (_, Some(number)) => Operand::Integer(number),
                _ => self.assembly_input(arg, class_for(constraint)?),
            };
            operands.push(operand);
        }
        self.unique_names += 1;
        let text = substitute(template, &operands, self.unique_names).ok_or_else(|| {
            Unsupported(format!("the operands of the inline assembly '{template}'"))
        })?;
        self.code.text(format_args!("\t{text}"), operands.iter().cloned());
        Ok(operands
            .into_iter()
            .zip(outputs)
            .map(|(output, &ty)| self.reclass(output, Class::of(ty)))
            .collect())
    }

    fn assembly_input(&mut self, value: Value, class: Class) -> Operand {
        let operand =
            if self.ty(value).is_int() { self.extended(value, false) } else { self.operand(value) };
        let register = self.code.in_register(Class::of(self.ty(value)), operand);
        self.reclass(register, class)
    }
}

/// By the first letter of a constraint that asks for a register.
fn class_for(constraint: &str) -> Result<Class, Unsupported> {
    let class = constraint.chars().find_map(|letter| match letter {
        'b' => Some(Class::Predicate),
        'c' | 'h' => Some(Class::Half),
        'r' | 'f' => Some(Class::Word),
        'l' | 'd' | 'N' => Some(Class::Double),
        _ => None,
    });
    class.ok_or_else(|| {
        Unsupported(format!("the constraint '{constraint}' for this operand of inline assembly"))
    })
}

/// Replaces `$0` and `${0}` by operands, `${:uid}` by a number and `$$` by `$`.
fn substitute(mut template: &str, operands: &[Operand], unique: u32) -> Option<String> {
    let mut text = String::new();
    while let Some((before, after)) = template.split_once('$') {
        let digits = after.bytes().take_while(u8::is_ascii_digit).count();
        let name;
        (name, template) = match after.strip_prefix('{') {
            Some(braced) => braced.split_once('}')?,
            None => after.split_at_checked(digits.max(1))?,
        };
        text += before;
        text += &match name {
            "$" => "$".into(),
            ":uid" => unique.to_string(),
            index => operands.get(index.parse::<usize>().ok()?)?.to_string(),
        };
    }
    Some(text + template)
}
