//! Places that are reached in roundabout ways, and the kernel's struct arguments.

use super::super::ast::Binary::*;
use super::super::ast::*;
use super::Generator;
use super::features::Feature::*;

impl Generator {
    /// Read-only ones count as uniform.
    pub(super) fn declare_struct_arguments(&mut self) {
        let first = self.variables.len();
        for (name, shape, length) in STRUCT_ARGUMENTS {
            self.variables.push(Variable { name: name.into(), shape, length, is_argument: true });
        }
        let is_written = self.one_in(4);
        let scope = if is_written { &mut self.scope.varying } else { &mut self.scope.settings };
        scope.extend(first..self.variables.len());
    }

    /// A scalar of a struct argument that is never written.
    pub(super) fn setting(&mut self, depth: u32, is_uniform: bool) -> Option<Expr> {
        let &[first, second, table] = &self.scope.settings[..] else { return None };
        let is_uniform = is_uniform || self.one_in(2);
        let place = self.part_of(first, 0);
        let Kind::Private(_, part) = place.kind else { return None };
        let other = Expr { kind: Kind::Private(second, part), ..place.clone() };
        Some(match self.rng.u32(..4) {
            0 => self.pick(&[place, other]),
            1 => {
                let index = self.expr(Ty::UInt, depth, is_uniform).below(8);
                Expr::new(Ty::UInt, Kind::Private(table, 0), [index])
            }
            _ => Expr::new(place.ty, Kind::Pointed, [self.condition(0, is_uniform), place, other]),
        })
    }

    /// The same place, at times by way of a pointer that is hard to follow.
    pub(super) fn disguise(&mut self, place: Expr) -> Expr {
        if !self.features.has(Pointers) || !self.has_address(&place) || !self.one_in(4) {
            return place;
        }
        let routes = [Route::Integer, Route::Integer, Route::Memory, Route::Call, Route::Generic];
        let may_be_generic = self.is_version_3 && place.space() != Space::Constant;
        let route = self.pick(&routes[..4 + usize::from(may_be_generic)]);
        Expr::new(place.ty, Kind::Via(route), [place])
    }

    /// The lanes of a vector have none.
    fn has_address(&self, place: &Expr) -> bool {
        match place.kind {
            Kind::Private(variable, part) => match self.variables[variable].shape {
                Shape::Scalar(_) => true,
                Shape::Vector(..) => false,
                Shape::Record => !RECORD[part].0.starts_with(".v"),
            },
            kind => matches!(kind, Kind::Memory(_)),
        }
    }

    fn addressed_place(&mut self) -> Expr {
        loop {
            let place = if self.one_in(3) { self.own_place() } else { self.private_place(1) };
            if self.has_address(&place) && !place.ty.is_float() {
                return place;
            }
        }
    }

    fn passed(&mut self) -> Passed {
        self.pick(&[Passed::Integer, Passed::Integer, Passed::Pointer])
    }

    pub(super) fn pointer_statement(&mut self, block: &mut Block) {
        let place = self.addressed_place();
        let value = self.expr(place.ty, 1, false);
        match self.rng.u32(..3) {
            0 => block.push(Stmt::Poke(self.passed(), place, value)),
            1 => {
                // The same call on both sides of a store.
                let peek = Expr::new(place.ty, Kind::Peek(self.passed()), [place.clone()]);
                let before = self.keep(peek.clone());
                block.extend([before, Stmt::Assign(place, value), self.keep(peek)]);
            }
            _ => {
                let is_mixed = self.is_version_3;
                let other = std::iter::repeat_with(|| self.addressed_place())
                    .take(20)
                    .find(|it| it.ty == place.ty && (is_mixed || it.space() == place.space()));
                let places = [self.condition(0, false), place.clone(), other.unwrap_or(place)];
                let chosen = Expr::new(value.ty, Kind::Pointed, places);
                block.push(Stmt::Assign(chosen.clone(), chosen.with(Add, value)));
            }
        }
    }
}
