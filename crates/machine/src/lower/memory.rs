//! Copies and fills.

use oxcl_ir::*;

use super::{Lowering, call};

/// Past this many accesses, the C library is as quick.
const MOST_MOVES: u64 = 16;

impl Lowering {
    pub(super) fn move_bytes(&mut self, out: &mut Builder, node: &Node) -> Value {
        let (target, source, length) = (node.args[0], node.args[1], node.args[2]);
        let is_copy = matches!(node.op, Op::MemCopy { .. });
        let register = u64::from(self.level.vector_bytes());
        let known = out.function.as_bits(length).filter(|&bytes| bytes <= MOST_MOVES * register);
        let Some(length) = known else {
            let length = out.resize(length, Type::I64, false);
            let name = if is_copy { "memcpy" } else { "memset" };
            return call(out, name, Type::VOID, &[target, source, length]);
        };
        let (flags, layout, mut done) = (node.flags & Flags::VOLATILE, DataLayout::default(), 0);
        while done < length {
            let size = register.min(1 << (length - done).ilog2());
            let value = if is_copy {
                let ty = if size <= 8 {
                    Type::int(8 * size as u32)
                } else {
                    Type::I8.with_lanes(size as u16)
                };
                let pointer = out.offset(layout, source, done as i64);
                out.flagged(Op::Load { align: 1 }, ty, &[pointer], flags)
            } else {
                out.splat(source, size as u16)
            };
            let pointer = out.offset(layout, target, done as i64);
            out.flagged(Op::Store { align: 1 }, Type::VOID, &[pointer, value], flags);
            done += size;
        }
        target
    }
}
