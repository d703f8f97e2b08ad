//! Puts a check before every access, barrier and integer division of a kernel.

use std::mem::offset_of;
use std::ops::Range;

use oxcl_ir::*;
use rustc_hash::FxHashSet;

use crate::emit::{call, is_call, only_if};
use crate::origin::{Origins, WIDEST_GRAIN};
use crate::prepare::{DIVISION_MARK, VARIABLE_MARK};
use crate::taint::{self, ANSWER_MARK, BRANCH_MARK, CARRY_MARK};
use crate::{
    ACCESS_SYMBOL, Access, Action, Bounds, CLEAN, Checks, EVENT_SYMBOL, Memory, Site, Synchronizes,
};

/// The second step, once builtins are expanded and calls inlined. `disjoint` lists the arguments whose
/// memory no other argument reaches, and `variables` where each program-scope variable lies in their block.
pub fn instrument(
    module: &mut Module,
    kernel: FunctionId,
    variables: &[(String, Range<u64>)],
    disjoint: &[usize],
) -> Checks {
    let declined = module.functions.iter().filter(|(_, it)| it.inlining == Inlining::Declined);
    let declined: FxHashSet<_> = declined.map(|(id, _)| id).collect();
    let function = &mut module.functions[kernel];
    taint::mark(function);
    let origins = Origins::trace(function, &module.globals, variables);
    let pointer = Type::ptr(AddressSpace::Global);
    function.params.push(Param::new(pointer));
    let checker = function.add_param(function.entry(), pointer);
    let mut written = FxHashSet::default();
    for inst in function.insts() {
        for touch in touches(&function[inst]).into_iter().filter(|touch| touch.access.writes) {
            let is_private = function.ty(touch.pointer).space() == Some(AddressSpace::Private);
            written.extend(origins.candidates(touch.pointer).into_iter().filter(|_| !is_private));
        }
    }
    let checks = Checks {
        objects: origins.objects.clone(),
        files: module.files.clone(),
        stray_grain: WIDEST_GRAIN,
        ..Checks::default()
    };
    let (layout, carried, answer) = (module.layout, None, None);
    let mut pass =
        Pass { layout, origins, checks, checker, written, disjoint, declined, carried, answer };
    function.rewrite(|builder, inst| pass.rewrite(builder, inst));
    pass.checks
}

struct Pass<'a> {
    layout: DataLayout,
    origins: Origins,
    checks: Checks,
    checker: Value,
    /// The objects that the kernel may write.
    written: FxHashSet<Option<usize>>,
    disjoint: &'a [usize],
    /// The functions that were too large to inline.
    declined: FxHashSet<FunctionId>,
    /// The taint of the next access's operands.
    carried: Option<Value>,
    /// The checker's answer to the last access.
    answer: Option<Value>,
}

/// One access that an instruction makes.
struct Touch {
    pointer: Value,
    access: Access,
}

fn synchronizes(ordering: Ordering) -> Synchronizes {
    Synchronizes {
        acquires: !matches!(ordering, Ordering::Relaxed | Ordering::Release),
        releases: !matches!(ordering, Ordering::Relaxed | Ordering::Acquire),
    }
}

/// Whether it is an access that gets a check.
pub fn is_access(node: &Node) -> bool {
    !node.flags.contains(Flags::INVARIANT) && !touches(node).is_empty()
}

fn touches(node: &Node) -> Vec<Touch> {
    let plain = |operand: usize, writes: bool, align| Touch {
        pointer: node.args[operand],
        access: Access { reads: !writes, writes, modifies: false, atomic: None, align },
    };
    match node.op {
        Op::Load { align } => vec![plain(0, false, align)],
        Op::Store { align } | Op::MemSet { align } => vec![plain(0, true, align)],
        Op::MemCopy { align } => vec![plain(1, false, align), plain(0, true, align)],
        Op::Atomic(op, ordering, _) => {
            let (reads, writes) = (op != AtomicOp::Store, op != AtomicOp::Load);
            // An atomic is aligned to its size, which `Pass::guard` knows.
            let access = Access {
                reads,
                writes,
                modifies: reads && writes && op != AtomicOp::Exchange,
                atomic: Some(synchronizes(ordering)),
                align: 0,
            };
            vec![Touch { pointer: node.args[0], access }]
        }
        _ => Vec::new(),
    }
}

impl Pass<'_> {
    fn rewrite(&mut self, builder: &mut Builder<'_>, inst: Value) -> Rewrite {
        let node = builder.function[inst].clone();
        match node.op {
            _ if is_call(&node, VARIABLE_MARK) => return Rewrite::Replace(node.args[0]),
            _ if is_call(&node, DIVISION_MARK) => {
                return Rewrite::Replace(self.event(builder, Action::DivideByZero));
            }
            _ if is_call(&node, ANSWER_MARK) => {
                return Rewrite::Replace(self.answer.take().expect("the mark follows an access"));
            }
            _ if is_call(&node, CARRY_MARK) => {
                self.carried = Some(node.args[0]);
                return Rewrite::Remove;
            }
            _ if is_call(&node, BRANCH_MARK) => {
                let is_tainted = builder.compare_imm(Predicate::UGt, node.args[0], CLEAN.into());
                only_if(builder, is_tainted, |builder| {
                    self.tainted_event(builder, Action::Branch, node.args[0]);
                });
                return Rewrite::Remove;
            }
            Op::Call(callee) if self.declined.contains(&callee) => {
                self.event(builder, Action::UncheckedCall);
            }
            Op::Fence(ordering, ..) => {
                _ = self.event(builder, Action::Fence(synchronizes(ordering)))
            }
            Op::Barrier { fenced, .. } if node.op.is_work_group_barrier() => {
                self.barrier(builder, node, fenced);
                return Rewrite::Remove;
            }
            Op::Barrier { .. } => _ = self.event(builder, Action::SubGroupBarrier),
            _ if is_access(&node) => return self.guard(builder, node),
            _ => {}
        }
        Rewrite::Keep
    }

    /// The arguments that every call of the checker starts with.
    fn site(&mut self, builder: &mut Builder<'_>, action: Action) -> [Value; 3] {
        let Location { file, line, column } = builder.location;
        let site = builder.int(Type::I32, self.checks.sites.len() as i64);
        self.checks.sites.push(Site { action, file, line, column });
        let mut item = builder.query(Query::LocalId(2), Type::I64);
        for axis in [1, 0] {
            let [size, id] = [Query::LocalSize(axis), Query::LocalId(axis)]
                .map(|it| builder.query(it, Type::I64));
            let rows = builder.binary(BinaryOp::Mul, item, size);
            item = builder.binary(BinaryOp::Add, rows, id);
        }
        [self.checker, site, builder.cast(Cast::Trunc, item, Type::I32)]
    }

    fn event(&mut self, builder: &mut Builder<'_>, action: Action) -> Value {
        let clean = builder.int(Type::I32, CLEAN.into());
        self.tainted_event(builder, action, clean)
    }

    fn tainted_event(&mut self, builder: &mut Builder<'_>, action: Action, taint: Value) -> Value {
        let args = [&self.site(builder, action)[..], &[taint]].concat();
        call(builder, EVENT_SYMBOL, Type::I32, &args)
    }

    /// A group that has come apart stops, since it might otherwise never end.
    fn barrier(&mut self, builder: &mut Builder<'_>, barrier: Node, fenced: Fenced) {
        self.event(builder, Action::Arrive);
        builder.function.append(builder.block, barrier);
        let (local, global) = (fenced.contains(Fenced::LOCAL), fenced.intersects(!Fenced::LOCAL));
        let is_whole = self.event(builder, Action::Leave { local, global });
        let is_whole = builder.compare_imm(Predicate::Ne, is_whole, 0);
        let [next, stop] = [(); 2].map(|()| builder.function.add_block());
        builder.function[stop].terminator = Terminator::Return(None);
        builder.branch(is_whole, next, stop);
        builder.block = next;
    }

    /// Makes an instruction happen only if its accesses pass. A load that fails gives zero.
    fn guard(&mut self, builder: &mut Builder<'_>, node: Node) -> Rewrite {
        let mut allowed = None;
        let mut taint = self.carried.take().unwrap_or(builder.int(Type::I32, CLEAN.into()));
        for mut touch in touches(&node) {
            let bytes = match node.op {
                Op::MemCopy { .. } | Op::MemSet { .. } => {
                    builder.resize(node.args[2], Type::I64, false)
                }
                _ => {
                    let ty = if node.ty.is_void() { builder.ty(node.args[1]) } else { node.ty };
                    let size = self.layout.size_of(ty);
                    if touch.access.atomic.is_some() {
                        touch.access.align = size as u32;
                    }
                    builder.int(Type::I64, size as i64)
                }
            };
            // A copy's write takes its taint from the read before it.
            taint = self.check(builder, &node, touch, bytes, taint);
            self.answer = Some(taint);
            let passes = builder.compare_imm(Predicate::Ne, taint, 0);
            allowed =
                Some(allowed.map_or(passes, |first| builder.binary(BinaryOp::And, first, passes)));
        }
        let Some(allowed) = allowed else { return Rewrite::Keep };
        let ty = node.ty;
        // An access that can race now follows a call, which keeps it in its place.
        let node = Node { flags: node.flags - Flags::VOLATILE, ..node };
        let perform = |builder: &mut Builder<'_>| builder.function.append(builder.block, node);
        if ty.is_void() {
            only_if(builder, allowed, |builder| _ = perform(builder));
            return Rewrite::Remove;
        }
        let result =
            builder.if_else(allowed, |b| [perform(b)][..].into(), |b| [b.zero(ty)][..].into());
        Rewrite::Replace(result[0])
    }

    /// Gives the checker's answer.
    fn check(
        &mut self,
        builder: &mut Builder<'_>,
        node: &Node,
        touch: Touch,
        bytes: Value,
        taint: Value,
    ) -> Value {
        let Touch { pointer, access } = touch;
        let candidates = self.origins.candidates(pointer);
        let space = builder.ty(pointer).space();
        let size_align =
            builder.function.as_bits(bytes).map_or(1, |size| 1 << size.trailing_zeros().min(8));
        for &candidate in &candidates {
            let grain = match candidate {
                Some(index) => &mut self.checks.objects[index].grain,
                None if space == Some(AddressSpace::Private) => continue,
                None => &mut self.checks.stray_grain,
            };
            *grain = access.align.min(size_align).min(*grain);
        }
        self.checks.has_stray_local_writes |= access.writes
            && candidates.contains(&None)
            && matches!(space, Some(AddressSpace::Local | AddressSpace::Generic));

        let origin = self.origins.of(builder, pointer);
        let is_quiet = access.atomic.is_none() && candidates.iter().all(|&it| self.cannot_race(it));
        let fits = match is_quiet {
            true => {
                let fits = self.fits(builder, origin.object, origin.offset, bytes, access);
                let is_clean = builder.compare_imm(Predicate::ULe, taint, CLEAN.into());
                builder.binary(BinaryOp::And, fits, is_clean)
            }
            false => builder.bool(false),
        };
        let ask = |builder: &mut Builder<'_>| {
            let digest = self.digest(builder, node);
            let site = self.site(builder, Action::Access(access));
            let args = [&site[..], &[origin.object, origin.offset, bytes, digest, taint]].concat();
            [call(builder, ACCESS_SYMBOL, Type::I32, &args)][..].into()
        };
        builder.if_else(fits, |builder| [builder.int(Type::I32, CLEAN.into())][..].into(), ask)[0]
    }

    fn cannot_race(&self, candidate: Option<usize>) -> bool {
        let Some(object) = candidate.map(|index| &self.checks.objects[index]) else { return false };
        let is_unwritten = !self.written.contains(&candidate) && !self.written.contains(&None);
        match (object.memory, object.size) {
            (Memory::Local, _) => !object.is_users_local(),
            (Memory::Private, _) => true,
            (_, crate::Size::Argument(index)) => is_unwritten && self.disjoint.contains(&index),
            _ => is_unwritten,
        }
    }

    /// Whether an access is aligned and within its object's [`Bounds`].
    fn fits(
        &self,
        builder: &mut Builder<'_>,
        object: Value,
        offset: Value,
        bytes: Value,
        access: Access,
    ) -> Value {
        let load = |builder: &mut Builder<'_>, ty, pointer| {
            builder.flagged(Op::Load { align: 8 }, ty, &[pointer], Flags::INVARIANT)
        };
        let table = load(builder, builder.ty(self.checker), self.checker);
        let end_of_row = builder.binary_imm(BinaryOp::Mul, object, size_of::<Bounds>() as i64);
        let end_of_row = builder.ptr_add(table, end_of_row);
        let limit =
            if access.writes { offset_of!(Bounds, writable) } else { offset_of!(Bounds, readable) };
        let [limit, address] = [limit, offset_of!(Bounds, address)].map(|field| {
            let field =
                builder.offset(self.layout, end_of_row, field as i64 - size_of::<Bounds>() as i64);
            load(builder, Type::I64, field)
        });
        let room = builder.binary(BinaryOp::Sub, limit, bytes);
        let address = builder.binary(BinaryOp::Add, address, offset);
        let misalignment = builder.binary_imm(BinaryOp::And, address, i64::from(access.align) - 1);
        let has_room = builder.compare(Predicate::ULe, bytes, limit);
        let is_inside = builder.compare(Predicate::ULe, offset, room);
        let is_aligned = builder.compare_imm(Predicate::Eq, misalignment, 0);
        let is_inside = builder.binary(BinaryOp::And, has_room, is_inside);
        builder.binary(BinaryOp::And, is_inside, is_aligned)
    }

    /// An `i32` that is equal for stores of equal values, and never 0; or 0 for all but a store.
    fn digest(&self, builder: &mut Builder<'_>, node: &Node) -> Value {
        let mut digest = builder.int(Type::I64, 0);
        if !matches!(node.op, Op::Store { .. }) {
            return builder.int(Type::I32, 0);
        }
        let ty = builder.ty(node.args[1]);
        for lane in 0..ty.lanes {
            let lane = builder.extract(node.args[1], lane);
            let cast = if ty.space().is_some() { Cast::PtrToInt } else { Cast::Bitcast };
            let bits =
                builder.cast(cast, lane, Type::int(8 * self.layout.size_of(ty.element()) as u32));
            let bits = builder.resize(bits, Type::I64, false);
            let mixed = builder.binary(BinaryOp::Xor, digest, bits);
            digest = builder.binary_imm(BinaryOp::Mul, mixed, 0x2545_f491_4f6c_dd1d);
        }
        let upper = builder.binary_imm(BinaryOp::LShr, digest, 32);
        let upper = builder.cast(Cast::Trunc, upper, Type::I32);
        builder.binary_imm(BinaryOp::Or, upper, 1)
    }
}
