//! Cuts accesses into parts, which together touch exactly the same bytes.

use oxcl_ir::*;

use super::Legalizer;
use crate::lane_bits;

impl Legalizer<'_> {
    fn offset(&mut self, pointer: Value, part: Type, lanes: u16) -> Value {
        let bytes = self.int(Type::I64, u64::from(lanes) * u64::from(part.bits() / 8));
        if lanes == 0 {
            pointer
        } else {
            self.shared(Op::Binary(BinaryOp::Add), Type::I64, &[pointer, bytes])
        }
    }

    pub(super) fn access(&mut self, node: &Node) -> Values {
        let ty = node.args.get(1).map_or(node.ty, |&value| self.source.ty(value));
        let (pointer, part) = (self.scalar(node.args[0]), self.part(ty, 0));
        let stored = node.args.get(1).map(|&value| self.own_parts(value));
        let mut loaded = Values::new();
        for (index, start) in (0..ty.lanes).step_by(part.lanes.into()).enumerate() {
            // The last part may go in pieces, each a power of two.
            let (length, mut done, mut whole) = (part.lanes.min(ty.lanes - start), 0, None);
            while done < length {
                let piece = part.with_lanes(1 << (length - done).ilog2());
                let place = self.offset(pointer, part, start + done);
                if let Some(stored) = &stored {
                    let value = match piece.lanes {
                        1 => self.extract(stored[index], done),
                        lanes => self.slice(stored[index], done, lanes),
                    };
                    self.emit(node.op.clone(), Type::VOID, &[place, value], node.flags);
                } else {
                    let value = self.emit(node.op.clone(), piece, &[place], node.flags);
                    whole = Some(self.append(whole, done, value, part));
                }
                done += piece.lanes;
            }
            loaded.extend(whole);
        }
        loaded
    }

    /// Adds a piece after the lanes that are `done`.
    fn append(&mut self, earlier: Option<Value>, done: u16, piece: Value, part: Type) -> Value {
        match (earlier, self.ty(piece).lanes) {
            (None, 1) => self.shared(Op::Splat, part, &[piece]),
            (Some(earlier), 1) => self.insert(earlier, piece, done),
            (_, lanes) => {
                let old = (0..done).map(|lane| earlier.map(|earlier| (earlier, lane)));
                let sources: Vec<_> =
                    old.chain((0..lanes).map(|lane| Some((piece, lane)))).collect();
                self.draw(&sources, part)
            }
        }
    }

    /// A masked load or store, a gather or a scatter.
    pub(super) fn masked_access(&mut self, node: &Node) -> Values {
        let (source, last) = (self.source, node.args.len() - 1);
        let ty = if node.ty.is_void() { source.ty(node.args[last - 1]) } else { node.ty };
        let types: Vec<_> =
            node.args[1..].iter().map(|&arg| self.part(source.ty(arg), lane_bits(ty))).collect();
        let lanes = types.iter().map(|ty| ty.lanes).fold(u16::MAX, u16::min);
        let operands = node.args[1..].iter().zip(types);
        let operands: Vec<_> =
            operands.map(|(&arg, ty)| self.parts_as(arg, ty.with_lanes(lanes))).collect();
        let (base, part) = (self.scalar(node.args[0]), self.part(ty, 0));
        let is_indexed = matches!(node.op, Op::Gather { .. } | Op::Scatter { .. });
        let mut results = Values::new();
        for (index, start) in (0..ty.lanes).step_by(lanes.into()).enumerate() {
            let pointer = if is_indexed { base } else { self.offset(base, part, start) };
            let mut args: Values =
                [pointer].into_iter().chain(operands.iter().map(|parts| parts[index])).collect();
            if start + lanes > ty.lanes {
                let mask = self.ty(args[last]);
                let real = (start..start + lanes)
                    .map(|lane| if lane < ty.lanes { mask.truncate(u64::MAX) } else { 0 });
                let real = self.out.function.constant(mask, Const::Lanes(real.collect()));
                args[last] = self.shared(Op::Binary(BinaryOp::And), mask, &[args[last], real]);
            }
            let result = if node.ty.is_void() { node.ty } else { part.with_lanes(lanes) };
            results.push(self.emit(node.op.clone(), result, &args, node.flags));
        }
        if node.ty.is_void() { Values::new() } else { self.regroup(results, part.lanes, ty.lanes) }
    }
}
