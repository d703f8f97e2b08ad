//! Makes a kernel right that counts on its sub-groups running in lockstep, as warps do on older GPUs.
//!
//! ```text
//! store p, x        barrier among sub_group; store p, x; barrier among sub_group
//! y = load q   =>   y = load q
//! ```
//!
//! Such kernels pass values through local or volatile memory, so only those accesses get barriers.

use oxcl_ir::*;

const BARRIER: Op = Op::Barrier {
    among: Scope::SubGroup,
    visible: Scope::SubGroup,
    fenced: Fenced::LOCAL.union(Fenced::GLOBAL),
};

/// Needs builtins expanded, and is best after address spaces are inferred.
pub fn synchronize(function: &mut Function) {
    function.rewrite(|builder, inst| {
        let node = builder.function[inst].clone();
        let writes = matches!(node.op, Op::Store { .. } | Op::MemCopy { .. } | Op::MemSet { .. });
        let is_access = writes || node.op.is_load() || matches!(node.op, Op::Atomic(..));
        let space = node.args.first().filter(|_| is_access).and_then(|&it| builder.ty(it).space());
        let is_volatile = node.flags.contains(Flags::VOLATILE);
        let is_shared = match space {
            Some(AddressSpace::Local | AddressSpace::Generic) => is_volatile || !node.op.is_load(),
            Some(AddressSpace::Global) => is_volatile && !matches!(node.op, Op::Atomic(..)),
            _ => false,
        };
        if !is_shared {
            return Rewrite::Keep;
        }
        builder.inst(BARRIER, Type::VOID, &[]);
        let access = builder.flagged(node.op, node.ty, &node.args, node.flags);
        builder.inst(BARRIER, Type::VOID, &[]);
        if node.ty.is_void() { Rewrite::Remove } else { Rewrite::Replace(access) }
    });
}
