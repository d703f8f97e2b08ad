//! Random queries, atomics, images, and functions of groups.

use super::super::ast::Binary::*;
use super::super::ast::*;
use super::Generator;
use super::features::Feature::*;

impl Generator {
    pub(super) fn query(&mut self, is_uniform: bool) -> Expr {
        use Query::*;
        // Each with whether it is uniform, whether a blind kernel may ask, and whether this one can.
        let (is_new, has_sub_groups) = (self.is_version_3, self.features.has(SubGroups));
        let queries = [
            (GlobalId, false, true, true),
            (GlobalSize, true, true, true),
            (GlobalOffset, true, true, true),
            (WorkDim, true, true, true),
            (LocalId, false, false, true),
            (GroupId, true, false, true),
            (LocalSize, true, false, true),
            (LocalSize, true, false, true),
            (NumGroups, true, false, true),
            (EnqueuedLocalSize, true, false, is_new),
            (GlobalLinearId, false, true, is_new),
            (LocalLinearId, false, false, is_new),
            (SubGroupId, false, false, has_sub_groups),
            (SubGroupLocalId, false, false, has_sub_groups),
            (SubGroupSize, false, false, has_sub_groups),
            (NumSubGroups, true, false, has_sub_groups),
        ];
        let is_blind = self.features.is_blind();
        let allowed: Vec<_> = queries
            .into_iter()
            .filter(|it| (it.1 || !is_uniform) && (it.2 || !is_blind) && it.3)
            .collect();
        let axis = match self.rng.u32(..8) {
            0 if self.features.has(Queries) => self.expr(Ty::UInt, 0, is_uniform).below(4),
            1 => Expr::constant(Ty::UInt, 2),
            _ => Expr::constant(Ty::UInt, self.rng.usize(..self.dimensions) as i128),
        };
        Expr::new(Ty::ULong, Kind::Query(self.pick(&allowed).0), [axis])
    }

    /// An atomic on memory that all work-items share, whose outcome does not depend on their order.
    pub(super) fn shared_atomic(&mut self) -> Stmt {
        let (kind, is_uniform) = (self.rng.usize(..ATOMICS.len()), self.one_in(2));
        let index = self.expr(Ty::UInt, 1, is_uniform).below(4).by(Add, 4 * kind);
        let (op, memory) = match self.features.has(Atomics) && self.one_in(2) {
            true => (AtomicOp::Ticket(ATOMICS[kind]), Memory::Tickets),
            false => (AtomicOp::Fetch(ATOMICS[kind]), Memory::Counters),
        };
        let is_uniform = self.one_in(3);
        let (value, order) = (self.expr(Ty::UInt, 1, is_uniform), self.order(&op, "device"));
        Stmt::Atomic(Atomic { op, order, place: index.at(memory), value, result: None })
    }

    pub(super) fn count_in_bin(&mut self) -> Stmt {
        let place = self.expr(Ty::UInt, 1, false).below(16).at(Memory::Bins);
        let (op, value) = (AtomicOp::Fetch(self.pick(&[Add, Sub])), self.expr(Ty::UInt, 0, false));
        Stmt::Atomic(Atomic { op, order: None, place, value, result: None })
    }

    pub(super) fn atomic_statement(&mut self, block: &mut Block) {
        match self.rng.u32(..8) {
            0..3 => return block.push(self.shared_atomic()),
            3 => return block.push(Stmt::Fence),
            _ => {}
        }
        let place = std::iter::repeat_with(|| self.own_element())
            .find(|place| matches!(place.ty, Ty::UInt | Ty::ULong))
            .unwrap();
        let (ty, scope) = (place.ty, self.pick(&["work_group", "device"]));
        let op = match self.rng.u32(..8) {
            0 => AtomicOp::Load,
            1 => AtomicOp::Store,
            2 => AtomicOp::Exchange,
            3 if ty == Ty::UInt => {
                let other = self.expr(ty, 0, false);
                AtomicOp::CompareExchange(self.condition(0, false).choose(place.clone(), other))
            }
            _ => AtomicOp::Fetch(self.pick(&[Add, Sub, And, Or, Xor, Min, Max])),
        };
        // OpenCL C 1.2 has no loads and stores, and spells wide atomics differently.
        let needs_order = ty == Ty::ULong || matches!(op, AtomicOp::Load | AtomicOp::Store);
        let order = self.order(&op, scope).or(needs_order.then_some(("relaxed", scope)));
        let (old, value) = (self.scalar("old", ty), self.expr(ty, 1, false));
        let result = (!matches!(op, AtomicOp::Store)).then(|| self.read(old));
        block.push(Stmt::Atomic(Atomic { op, order, place, value, result }));
        block.push(self.keep(self.read(old)));
    }

    pub(super) fn order(&mut self, op: &AtomicOp, scope: &'static str) -> Option<Order> {
        let orders: &[&str] = match op {
            AtomicOp::Load => &["relaxed", "acquire", "seq_cst"],
            AtomicOp::Store => &["relaxed", "release", "seq_cst"],
            AtomicOp::CompareExchange(_) | AtomicOp::Ticket(_) => return None,
            _ => &["relaxed", "acquire", "release", "release", "acq_rel", "seq_cst"],
        };
        (self.features.has(Atomics) && !self.one_in(4)).then(|| (self.pick(orders), scope))
    }

    pub(super) fn pixel(&mut self, depth: u32, is_uniform: bool) -> Expr {
        let is_sampled = !self.one_in(3);
        let at = [0, 1].map(|axis| {
            let size = Memory::PICTURE_SIZE[axis];
            let index = match is_uniform || self.one_in(3) {
                true => self.expr(Ty::UInt, depth, is_uniform).below(size + 8),
                false => self.read(self.scope.ids[2 + axis]),
            };
            match is_sampled {
                true => index.to(Ty::Int).by(ExactSub, self.rng.usize(..4)),
                false => index.below(size).to(Ty::Int),
            }
        });
        Expr::new(Ty::UInt, Kind::Pixel { channel: self.rng.usize(..4), is_sampled }, at)
    }

    /// Only where the whole group is together.
    pub(super) fn collective(&mut self, is_of_group: bool, block: &mut Block) {
        let op = self.pick(&[Add, Min, Max]);
        let ty =
            self.pick(&[Ty::UInt, Ty::ULong, Ty::Int, Ty::Long][..if op == Add { 2 } else { 4 }]);
        let (op, ty) = match self.rng.u32(..if is_of_group { 5 } else { 9 }) {
            0 | 1 => (CollectiveOp::Reduce(op), ty),
            2 => (CollectiveOp::InclusiveScan(op), ty),
            3 => (CollectiveOp::ExclusiveSum, Ty::UInt),
            4 => (CollectiveOp::Any, Ty::Int),
            5 => (CollectiveOp::Ballot, Ty::Int),
            _ => {
                let is_uniform = self.one_in(3);
                let source = self.expr(Ty::UInt, 1, is_uniform);
                (CollectiveOp::Shuffle(source.with(Rem, Expr::query(Query::SubGroupSize, 0))), ty)
            }
        };
        let is_vote = matches!(op, CollectiveOp::Any | CollectiveOp::Ballot);
        let value = if is_vote { self.condition(1, false) } else { self.expr(ty, 1, false) };
        let may_branch = !is_of_group && !matches!(op, CollectiveOp::Shuffle(_));
        let when = (may_branch && self.one_in(3)).then(|| self.condition(1, false));
        let result = self.scalar("all", ty);
        let call = Collective { is_of_group, op, when, value, result: self.read(result) };
        block.extend([Stmt::Collective(call), self.keep(self.read(result))]);
    }
}
