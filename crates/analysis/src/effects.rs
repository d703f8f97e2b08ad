//! What instructions do to memory, and so what may move past them.
//!
//! Ordering is part of the answer. No access may rise above an instruction that acquires, or sink below one that
//! releases, whatever it aliases.

use oxcl_ir::*;
use rustc_hash::FxHashSet;

use crate::alias::{Place, Root, Roots};

/// Of one instruction.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Effects {
    /// The pointers through which it reads and writes.
    pub reads: Option<Value>,
    pub writes: Option<Value>,
    /// The work-items whose writes may be seen after it.
    pub acquires: Option<Scope>,
    /// The work-items that may see earlier writes after it.
    pub releases: Option<Scope>,
    /// Whether it may read and write anything.
    pub is_opaque: bool,
}

impl Effects {
    pub fn of(function: &Function, node: &Node) -> Self {
        let (none, pointer) = (Self::default(), node.args.first().copied());
        let ordered = |ordering: Ordering, scope: Scope| Self {
            acquires: (!matches!(ordering, Ordering::Relaxed | Ordering::Release)).then_some(scope),
            releases: (!matches!(ordering, Ordering::Relaxed | Ordering::Acquire)).then_some(scope),
            ..none
        };
        match node.op {
            Op::Store { .. } | Op::MaskedStore { .. } | Op::Scatter { .. } | Op::MemSet { .. } => {
                Self { writes: pointer, releases: raised_flag(function, node), ..none }
            }
            Op::MemCopy { .. } => Self { reads: Some(node.args[1]), writes: pointer, ..none },
            // Even a load counts as a write, since the loads after it must find what it found.
            Op::Atomic(_, ordering, scope) => {
                Self { reads: pointer, writes: pointer, ..ordered(ordering, scope) }
            }
            Op::Fence(ordering, scope, _) => ordered(ordering, scope),
            Op::Barrier { among, visible, .. } => ordered(Ordering::AcqRel, among.max(visible)),
            Op::Query(_) | Op::Prefetch => none,
            Op::Call(_) if node.flags.contains(Flags::INVARIANT) => none,
            _ if node.op.is_load() => Self { reads: pointer, ..none },
            _ if !node.has_effect() => none,
            _ => Self { is_opaque: true, ..ordered(Ordering::SeqCst, Scope::System) },
        }
    }

    /// Whether it holds back accesses that it does not alias.
    pub fn orders(self) -> bool {
        self.acquires.is_some() || self.releases.is_some()
    }
}

/// Programs from before atomics had orders announce their results by a volatile store.
fn raised_flag(function: &Function, store: &Node) -> Option<Scope> {
    match function.ty(store.args[0]).space().filter(|_| store.flags.contains(Flags::VOLATILE))? {
        AddressSpace::Private => None,
        AddressSpace::Local => Some(Scope::WorkGroup),
        _ => Some(Scope::Device),
    }
}

/// The effects of several instructions together.
#[derive(Default)]
pub struct Footprint {
    reads: FxHashSet<Place>,
    writes: FxHashSet<Place>,
    pub acquires: Option<Scope>,
    pub releases: Option<Scope>,
    is_opaque: bool,
}

impl Footprint {
    pub fn of(function: &Function, roots: &Roots, insts: impl Iterator<Item = Value>) -> Self {
        let mut this = Self::default();
        for effects in insts.map(|inst| Effects::of(function, &function[inst])) {
            this.reads.extend(effects.reads.map(|pointer| roots.place(function, pointer)));
            this.writes.extend(effects.writes.map(|pointer| roots.place(function, pointer)));
            this.acquires = this.acquires.max(effects.acquires);
            this.releases = this.releases.max(effects.releases);
            this.is_opaque |= effects.is_opaque;
        }
        this
    }

    pub fn may_read(&self, function: &Function, roots: &Roots, pointer: Value) -> bool {
        self.is_opaque || any_aliases(&self.reads, function, roots, pointer)
    }

    pub fn may_write(&self, function: &Function, roots: &Roots, pointer: Value) -> bool {
        function.ty(pointer).space() != Some(AddressSpace::Constant)
            && (self.is_opaque || any_aliases(&self.writes, function, roots, pointer))
    }

    /// Whether a load might find another value after the instructions than before them.
    pub fn may_change(&self, function: &Function, roots: &Roots, pointer: Value) -> bool {
        self.acquires.is_some() || self.may_write(function, roots, pointer)
    }

    /// Of a whole kernel: whether memory stays as it is while that runs. Its own work-items run this same code, but
    /// another kernel or the host could write anything before a wider acquire.
    pub fn never_changes(&self, function: &Function, roots: &Roots, pointer: Value) -> bool {
        function.ty(pointer).space() == Some(AddressSpace::Constant)
            || self.acquires <= Some(Scope::WorkGroup) && !self.may_write(function, roots, pointer)
    }

    /// Whether some access may reach a buffer by way of a pointer that came from memory or from an integer.
    pub fn has_untraced_access(&self) -> bool {
        let is_untraced = |place: &Place| {
            place.root == Root::Anywhere
                && !matches!(place.space, AddressSpace::Local | AddressSpace::Private)
        };
        self.is_opaque || self.reads.iter().chain(&self.writes).any(is_untraced)
    }
}

fn any_aliases(
    places: &FxHashSet<Place>,
    function: &Function,
    roots: &Roots,
    pointer: Value,
) -> bool {
    let place = roots.place(function, pointer);
    places.contains(&place) || places.iter().any(|&other| roots.may_alias(function, other, place))
}
