//! Describes a function's variables to a debugger.

use std::ptr;

use oxcl_ir::debug::{self, Encoding, Field, Mark, SourceType};
use rustc_hash::FxHashMap;

use super::{Context, Lowering};
use crate::arith::Arith;
use crate::ast::Variable;
use crate::limits::with_stack;
use crate::token::Symbol;
use crate::types::{Kind, Record, Type};

impl<'a> Lowering<'_, '_, 'a> {
    /// Notes that the function has the variable, if variables are described.
    pub(super) fn mention(&mut self, variable: &'a Variable<'a>) {
        if self.context.session.dialect.options.describes_variables
            && variable.name != Symbol::EMPTY
        {
            let count = self.mentioned.len();
            self.mentioned.entry(ptr::from_ref(variable)).or_insert((count, variable));
        }
    }

    /// Starts the function with a mark for each variable that it mentioned.
    pub(super) fn describe_variables(&mut self, params: &[&'a Variable<'a>]) {
        params.iter().for_each(|param| self.mention(param));
        let mut variables: Vec<_> = self.mentioned.values().copied().collect();
        variables.sort_by_key(|&(order, _)| order);
        let (function, mut marks) = (self.builder.function.location, Vec::new());
        for (_, variable) in variables {
            let parameter = (1..).zip(params).find(|(_, param)| ptr::eq(**param, variable));
            let [start, end] = [variable.loc, variable.scope_end.get()].map(|loc| {
                let at = (loc.offset != 0).then(|| self.context.location(loc));
                at.filter(|at| at.file == function.file).map(|at| (at.line, at.column))
            });
            let mut types =
                Types { context: self.context, all: Vec::new(), records: <_>::default() };
            types.add(variable.ty.get());
            let description = debug::Variable {
                name: types.context.name(variable.name).into(),
                parameter: parameter.map(|(number, _)| number),
                scope: start
                    .filter(|_| variable.depth > 0 && parameter.is_none())
                    .map(|start| [start, end.unwrap_or((u32::MAX, 0))]),
                types: types.all,
            };
            let address = self.variable(variable).pointer;
            let mark = Mark::Variable(&description.to_text()).node(&[address], function);
            marks.push(self.builder.function.nodes.push(mark));
        }
        let entry = self.builder.function.entry();
        self.builder.function[entry].insts.splice(0..0, marks);
    }
}

struct Types<'c, 's, 'a> {
    context: &'c Context<'s, 'a>,
    all: Vec<SourceType>,
    records: FxHashMap<*const Record<'a>, usize>,
}

impl<'a> Types<'_, '_, 'a> {
    /// Gives its index, which is below those of its new parts.
    fn add(&mut self, ty: Type<'a>) -> usize {
        let index = self.all.len();
        if let (Kind::Record(record), Symbol::EMPTY) = (ty.kind, ty.alias) {
            let known = *self.records.entry(ptr::from_ref(record)).or_insert(index);
            if known != index {
                return known;
            }
        }
        self.all.push(SourceType::Pointer { to: None });
        self.all[index] = with_stack(|| self.describe(ty));
        index
    }

    fn describe(&mut self, ty: Type<'a>) -> SourceType {
        let (context, bytes) = (self.context, self.context.extent(ty).size);
        let name = ty.unqualified().spell(&context.session.symbols);
        match ty.kind {
            _ if ty.alias != Symbol::EMPTY => {
                SourceType::Alias { name, of: self.add(Type { alias: Symbol::EMPTY, ..ty }) }
            }
            Kind::Number(arith, 1) | Kind::Atomic(arith) => {
                let encoding = match arith {
                    Arith::Bool => Encoding::Boolean,
                    _ if arith.is_float() => Encoding::Float,
                    _ if arith.is_signed() => Encoding::Signed,
                    _ => Encoding::Unsigned,
                };
                SourceType::Number { name, bytes, encoding }
            }
            Kind::Number(arith, lanes) => {
                let of = self.add(Type::scalar(arith));
                self.all.push(SourceType::Array {
                    of,
                    length: lanes.into(),
                    bytes,
                    is_vector: true,
                });
                SourceType::Alias { name, of: self.all.len() - 1 }
            }
            Kind::Pointer(&to) => {
                let is_data = !matches!(to.kind, Kind::Void | Kind::Function(_));
                SourceType::Pointer { to: is_data.then(|| self.add(to)) }
            }
            Kind::Array(array) => {
                let of = self.add(ty.element().unwrap_or(Type::INT));
                SourceType::Array { of, length: array.length.unwrap_or(0), bytes, is_vector: false }
            }
            Kind::Record(record) => {
                let fields = record.body.get().map_or(&[][..], |body| body.fields);
                let fields = fields.iter().map(|field| Field {
                    name: context.name(field.name).into(),
                    ty: self.add(field.ty),
                    first_bit: 8 * field.offset + field.bits.map_or(0, |bits| bits.first.into()),
                    bits: field
                        .bits
                        .map_or(8 * context.extent(field.ty).size, |it| it.width.into()),
                    is_bit_field: field.bits.is_some(),
                });
                let (name, is_union) = (context.name(record.tag).into(), record.is_union);
                SourceType::Record { name, is_union, bytes, fields: fields.collect() }
            }
            _ => SourceType::Record { name, is_union: false, bytes, fields: Vec::new() },
        }
    }
}
