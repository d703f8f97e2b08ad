//! Writes calls of builtins, and places that are reached through pointers.

use super::super::ast::*;
use super::support::{self, Definition, pointer_to};
use super::{Printer, lowercase};

impl Printer<'_> {
    /// Adds a function to the program, and gives its name.
    fn define(&self, (name, definition): Definition) -> String {
        self.support.borrow_mut().insert((name.clone(), definition));
        name
    }

    pub(super) fn query(&self, query: Query, axis: &str) -> String {
        match query {
            Query::GlobalIdFromGroups => {
                let is_uniform = self.case.launches.iter().all(|launch| launch.range.is_uniform());
                let size = if is_uniform { Query::LocalSize } else { Query::EnqueuedLocalSize };
                format!("(get_group_id({axis}) * get_{size}({axis}) + get_local_id({axis}))")
            }
            _ if (query as usize) < Query::GlobalIdFromGroups as usize => {
                format!("get_{query}({axis})")
            }
            _ => format!("(ulong)get_{query}()"),
        }
    }

    pub(super) fn atomic(&self, Atomic { op, order, place, value, result }: &Atomic) -> String {
        let (mut pointer, mut operands) =
            (format!("&{}", self.expr(place)), vec![self.expr(value)]);
        let name = match (op, order) {
            (AtomicOp::Ticket(op), _) => {
                operands.push("bins".into());
                self.define(support::ticket(*op))
            }
            (AtomicOp::CompareExchange(expected), _) => {
                operands.insert(0, self.expr(expected));
                "atomic_cmpxchg".into()
            }
            (AtomicOp::Fetch(op), None) => format!("atomic_{}", lowercase(op)),
            (_, None) => "atomic_xchg".into(),
            (_, Some((order, scope))) => {
                let ty = format!("atomic_{}", lowercase(place.ty));
                pointer = format!("({}){pointer}", pointer_to(place.space(), &ty));
                operands.retain(|_| !matches!(op, AtomicOp::Load));
                operands.push(format!("memory_order_{order}, memory_scope_{scope}"));
                match op {
                    AtomicOp::Fetch(op) => format!("atomic_fetch_{}_explicit", lowercase(op)),
                    _ => format!("atomic_{}_explicit", lowercase(op)),
                }
            }
        };
        let result = result.as_ref().map_or(String::new(), |result| self.expr(result) + " = ");
        format!("{result}{name}({pointer}, {});", operands.join(", "))
    }

    pub(super) fn collective(&self, call: &Collective) -> String {
        let among = match (call.is_of_group, &call.when) {
            (true, _) => "work_group",
            (false, None) => "sub_group",
            (false, Some(_)) => "sub_group_non_uniform",
        };
        let value = self.expr(&call.value);
        let text = match &call.op {
            CollectiveOp::Reduce(op) => format!("{among}_reduce_{}({value})", lowercase(op)),
            CollectiveOp::InclusiveScan(op) => {
                format!("{among}_scan_inclusive_{}({value})", lowercase(op))
            }
            CollectiveOp::ExclusiveSum => format!("{among}_scan_exclusive_add({value})"),
            CollectiveOp::Any => format!("{among}_any({value}) != 0"),
            CollectiveOp::Ballot => format!("sub_group_ballot({value}).x"),
            CollectiveOp::Shuffle(lane) => {
                format!("sub_group_shuffle({value}, {})", self.expr(lane))
            }
        };
        let guard =
            call.when.as_ref().map_or(String::new(), |when| format!("if ({}) ", self.expr(when)));
        format!("{guard}{} = {text};", self.expr(&call.result))
    }

    pub(super) fn paint(&self, index: &Expr, value: &Expr) -> String {
        let (index, width) = (self.expr(index), Memory::CANVAS_WIDTH);
        let colour = format!("(uint4)({}) >> (uint4)(0, 8, 16, 24)", self.expr(value));
        format!("write_imageui(canvas, (int2)({index} % {width}, {index} / {width}), {colour});")
    }

    /// The cast gives even a helper's generic parameter its named address space.
    fn address(&self, place: &Expr) -> String {
        format!("({})&{}", pointer_to(place.space(), &lowercase(place.ty)), self.expr(place))
    }

    pub(super) fn pointed(&self, condition: &str, places: &[Expr]) -> String {
        let part = |place: &Expr| match place.kind {
            Kind::Private(variable, part)
                if self.case.variables[variable].shape == Shape::Record =>
            {
                Some(part)
            }
            _ => None,
        };
        let (a, b) = (&places[0], &places[1]);
        if let Some(shared) = part(a).filter(|_| part(a) == part(b)) {
            let [a, b] = [a, b].map(|place| self.object(place));
            return format!("(*({condition} ? &{a} : &{b})){}", RECORD[shared].0);
        }
        let space = if a.space() == b.space() { a.space() } else { Space::Generic };
        let pointer = pointer_to(space, &lowercase(a.ty));
        format!("(*({condition} ? ({pointer})&{} : ({pointer})&{}))", self.expr(a), self.expr(b))
    }

    pub(super) fn via(&self, route: Route, place: &Expr) -> String {
        let space = if route == Route::Generic { Space::Generic } else { place.space() };
        let address = self.address(place);
        let routed = match route {
            // No square has that bit.
            Route::Integer => format!("((uintptr_t){address} + (argument * argument & 2))"),
            Route::Memory => {
                format!("{}({address}, get_global_id(0))", self.define(support::hold(space)))
            }
            Route::Call | Route::Generic => {
                format!("{}({address})", self.define(support::identity(space)))
            }
        };
        format!("(*({}){routed})", pointer_to(space, &lowercase(place.ty)))
    }

    pub(super) fn access(&self, passed: Passed, place: &Expr, bits: Option<&Expr>) -> String {
        let name = self.define(support::access(place.space(), place.ty, passed, bits.is_some()));
        let cast = if passed == Passed::Integer { "(uintptr_t)" } else { "" };
        let bits = bits.map_or(String::new(), |bits| format!(", {}", self.expr(bits)));
        format!("{name}({cast}{}{bits})", self.address(place))
    }
}
