//! Choosing among overloads, by the rules that clang takes from C++.

use oxcl_ir::Opaque;
use smallvec::SmallVec;

use super::Checker;
use super::convert::{encloses, is_null};
use crate::arith::Arith;
use crate::ast::ExprRef;
use crate::session::Reported;
use crate::source::Loc;
use crate::token::Symbol;
use crate::types::{Kind, Type};

/// How well an argument suits a parameter, best first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Rank {
    Exact,
    AddsQualifiers,
    WidensSpace,
    Promotion,
    Conversion,
    ToVector,
    DropsQualifiers,
    /// A pointer to another type, which C allows with a warning.
    OtherPointee,
    Variadic,
}

pub(super) type Ranks = SmallVec<[Rank; 8]>;

/// Whether `a` is as good for every argument and better for one, or alone in needing no warning.
pub(super) fn is_better(a: &Ranks, b: &Ranks) -> bool {
    match [a, b].map(|ranks| ranks.contains(&Rank::OtherPointee)) {
        [false, true] => true,
        [true, false] => false,
        _ => a != b && a.iter().zip(b).all(|(a, b)| a <= b),
    }
}

/// The candidate that is better than all others.
pub(super) fn best<T>(candidates: &[(T, Ranks)]) -> Option<&(T, Ranks)> {
    let keep_better = |best, next| if is_better(ranks(next), ranks(best)) { next } else { best };
    fn ranks<T>(candidate: &(T, Ranks)) -> &Ranks {
        &candidate.1
    }
    let best = candidates.iter().reduce(keep_better)?;
    let beats =
        |other: &(T, Ranks)| std::ptr::eq(best, other) || is_better(ranks(best), ranks(other));
    candidates.iter().all(beats).then_some(best)
}

pub(super) fn rank(arg: ExprRef, param: Type) -> Option<Rank> {
    Some(match (arg.ty.kind, param.kind) {
        (Kind::Number(from, 1), Kind::Number(to, 1)) if from != to => {
            let is_promotion = from.promoted() == to || (from, to) == (Arith::Float, Arith::Double);
            if is_promotion { Rank::Promotion } else { Rank::Conversion }
        }
        (Kind::Number(_, 1), Kind::Number(_, 2..)) => Rank::ToVector,
        (Kind::Pointer(&from), Kind::Pointer(&to))
            if encloses(to.address_space(), from.address_space()) =>
        {
            match from.matches(to) {
                false if !from.is_void() && !to.is_void() => Rank::OtherPointee,
                _ if !to.qualifiers.contains(from.qualifiers) => Rank::DropsQualifiers,
                false => Rank::Conversion,
                true if from.space != to.space => Rank::WidensSpace,
                true if from.qualifiers != to.qualifiers => Rank::AddsQualifiers,
                true => Rank::Exact,
            }
        }
        (_, Kind::Pointer(_) | Kind::Opaque(Opaque::Event | Opaque::Queue | Opaque::ClkEvent))
            if is_null(arg) =>
        {
            Rank::Conversion
        }
        (Kind::Pointer(_), Kind::Number(Arith::Bool, 1)) => Rank::Conversion,
        (Kind::Number(Arith::Int | Arith::UInt, 1), Kind::Opaque(Opaque::Sampler))
            if arg.as_scalar().is_some() =>
        {
            Rank::Conversion
        }
        _ if arg.ty.matches(param) => Rank::Exact,
        _ => return None,
    })
}

impl Checker<'_, '_> {
    pub(super) const MOST_CANDIDATES: usize = 5;

    pub(super) fn rank_call(
        &self,
        params: &[Type],
        is_variadic: bool,
        args: &[ExprRef],
    ) -> Option<Ranks> {
        let extra =
            args.len().checked_sub(params.len()).filter(|&extra| extra == 0 || is_variadic)?;
        let fixed = args.iter().zip(params).map(|(arg, &param)| rank(arg, param));
        fixed.chain(std::iter::repeat_n(Some(Rank::Variadic), extra)).collect()
    }

    pub(super) fn unresolved(
        &mut self,
        name: Symbol,
        args: &[ExprRef],
        none_fits: bool,
        loc: Loc,
    ) -> Reported {
        let call = self.spell_call(name, args);
        match none_fits {
            true => self.error(loc, format!("no overload fits the call '{call}'")),
            false => self.error(loc, format!("the call '{call}' is ambiguous")),
        }
    }

    pub(super) fn spell_call(&self, name: Symbol, args: &[ExprRef]) -> String {
        let types =
            args.iter().take(16).map(|arg| arg.ty.unqualified().spell(&self.session.symbols));
        format!("{}({})", self.name(name), types.collect::<Vec<_>>().join(", "))
    }
}
