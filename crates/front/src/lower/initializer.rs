//! The initial values of private variables.

use oxcl_ir::{self as ir, AddressSpace, Op};

use super::Lowering;
use super::place::Place;
use crate::ast::{ExprKind, ExprRef, Part, Variable};
use crate::constant::Evaluator;
use crate::types::Type;

/// An initializer with more constant parts than this is copied from constant memory.
const MOST_STORED_CONSTANTS: usize = 64;
/// In bytes. Constant memory is scarce on some targets.
const LARGEST_TABLE: u64 = 16 << 10;

impl<'a> Lowering<'_, '_, 'a> {
    /// Carries out the declaration of a private variable.
    pub(super) fn declare(&mut self, variable: &'a Variable<'a>) {
        if !variable.is_private() {
            return;
        }
        let (place, ty) = (self.variable(variable), variable.ty.get());
        self.locate(variable.loc);
        match variable.initializer.get() {
            Some(initializer) => self.initialize(&place, variable, initializer.parts),
            // This ends the life of what an earlier pass through a loop left in the variable.
            None if !ty.is_aggregate() && !ty.is_volatile() => {
                let undefined = self.builder.undef(place.ty);
                self.store(&place, undefined);
            }
            None => {}
        }
    }

    fn initialize(&mut self, place: &Place, variable: &'a Variable<'a>, parts: &[Part<'a>]) {
        let ty = variable.ty.get();
        let mut covered = 0;
        for part in parts.iter().filter(|part| part.bits.is_none()) {
            covered +=
                if part.offset == covered { self.context.extent(part.value.ty).size } else { 0 };
        }
        let size = self.context.extent(ty).size;
        if parts.len() > MOST_STORED_CONSTANTS
            && let Some(table) = self.table(variable)
        {
            let table = self.variable(table);
            return self.copy(place, &table, ty);
        }
        if covered < size && ty.is_aggregate() {
            let args = [place.pointer, self.builder.int(ir::Type::I8, 0), self.byte_count(ty)];
            self.builder.flagged(
                Op::MemSet { align: place.align },
                ir::Type::VOID,
                &args,
                place.flags,
            );
        } else if covered < size {
            let zero = self.builder.zero(place.ty);
            self.store(place, zero);
        }
        self.fill(place, parts);
    }

    /// A variable in constant memory that holds what a private one starts with, if that is constant.
    fn table(&mut self, variable: &'a Variable<'a>) -> Option<&'a Variable<'a>> {
        let (arena, ty) = (self.context.session.arena, variable.ty.get());
        let is_small = self.context.extent(ty).size <= LARGEST_TABLE;
        let initializer = variable.initializer.get().filter(|_| is_small)?;
        *self.tables.entry(std::ptr::from_ref(variable)).or_insert_with(|| {
            let image = Evaluator { arena, layout: self.layout }.image(initializer).ok()?;
            let ty = ty.unqualified().in_space(AddressSpace::Constant);
            let table = arena.alloc(Variable::new(variable.name, variable.loc, ty, 0));
            table.image.set(Some(image));
            Some(table)
        })
    }

    /// The place to read `expr` from. An element of a private `const` array comes from one table
    /// that all work-items share, and the private copy goes away unless its address is used.
    pub(super) fn place_to_read(&mut self, expr: ExprRef<'a>) -> Place {
        let mut whole = expr.whole();
        while let ExprKind::Deref(pointer) = whole.kind
            && let ExprKind::Offset(base, ..) = pointer.kind
            && let ExprKind::AddressOf(array) = base.kind
        {
            whole = array.whole();
            if let ExprKind::Variable(variable) = whole.kind
                && variable.is_private()
                && whole.ty.is_const()
                && !whole.ty.is_volatile()
            {
                self.stand_in = self.table(variable);
            }
        }
        self.place(expr)
    }

    pub(super) fn fill(&mut self, place: &Place, parts: &[Part<'a>]) {
        for &Part { offset, bits, value } in parts {
            let target = self.inside(place, offset, Type::of(value.ty.kind), bits);
            self.evaluate_into(&target, value);
        }
    }
}
