//! Builds what is known at launch into a kernel.

use oxcl_ir::*;

use crate::simplify::constant::from_bytes;

/// Parameters are named by their index.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Facts {
    pub queries: Vec<(Query, u64)>,
    /// The bits of scalar and sampler arguments.
    pub arguments: Vec<(usize, u64)>,
    /// The first bytes of what a handle points to.
    pub descriptors: Vec<(usize, Vec<u8>)>,
    /// The pointers through which the kernel reaches memory that no other parameter reaches.
    pub disjoint: Vec<usize>,
    /// Whether the application's groups have one work-item, and each group that runs is many of those.
    pub merges_groups: bool,
}

/// Call it on a kernel whose calls are inlined, and optimise afterwards.
pub fn specialize(function: &mut Function, facts: &Facts) {
    // First, since all other facts are about the groups that run.
    if facts.merges_groups {
        see_groups_of_one(function);
    }
    let known = |query| facts.queries.iter().find(|fact| fact.0 == query).map(|fact| fact.1);
    if let (Some(kernel), [Some(x), Some(y), Some(z)]) =
        (&mut function.kernel, [0, 1, 2].map(|dimension| known(Query::LocalSize(dimension))))
    {
        kernel.required_size = Some([x, y, z].map(|size| size as u32));
    }
    for &index in &facts.disjoint {
        function.params[index].qualifiers |= Qualifiers::RESTRICT;
    }
    let params = function.arguments().to_vec();
    let argument =
        |value| facts.arguments.iter().find(|fact| params[fact.0] == value).map(|fact| fact.1);
    function.rewrite(|builder, inst| {
        let Node { op, args, ty, .. } = &builder.function[inst];
        let constant = match *op {
            Op::Query(query) => known(query).map(Const::Bits),
            Op::Cast(Cast::Bitcast) if ty.is_int() => argument(args[0]).map(Const::Bits),
            Op::Load { .. } => {
                descriptor_field(builder.function, args[0]).and_then(|(handle, offset)| {
                    let bytes = &facts.descriptors.iter().find(|fact| params[fact.0] == handle)?.1;
                    let end = offset.checked_add((ty.bits() / 8 * u32::from(ty.lanes)) as usize)?;
                    from_bytes(*ty, bytes.get(offset..end)?)
                })
            }
            _ => None,
        };
        let ty = *ty;
        constant.map_or(Rewrite::Keep, |constant| {
            Rewrite::Replace(builder.function.constant(ty, constant))
        })
    });
    for &(index, bits) in &facts.arguments {
        let ty = function.ty(params[index]);
        if ty.bits() != 0 {
            let constant = function.constant(ty, Const::Bits(bits));
            function.map_uses(|value| if value == params[index] { constant } else { value });
        }
    }
}

fn see_groups_of_one(function: &mut Function) {
    crate::Transformation::MergedGroups.fired();
    function.rewrite(|builder, inst| {
        let Node { op: Op::Query(query), ty, .. } = builder.function[inst] else {
            return Rewrite::Keep;
        };
        Rewrite::Replace(match query {
            Query::LocalId(_) => builder.int(ty, 0),
            Query::LocalSize(_) | Query::EnqueuedLocalSize(_) => builder.int(ty, 1),
            Query::NumGroups(dimension) => builder.query(Query::GlobalSize(dimension), ty),
            Query::GroupId(dimension) => {
                let [id, offset] = [Query::GlobalId(dimension), Query::GlobalOffset(dimension)]
                    .map(|query| builder.query(query, ty));
                builder.binary(BinaryOp::Sub, id, offset)
            }
            _ => return Rewrite::Keep,
        })
    });
}

/// The value that `pointer` was cast from, and its constant distance from there.
fn descriptor_field(function: &Function, mut pointer: Value) -> Option<(Value, usize)> {
    let mut offset = 0usize;
    loop {
        let node = &function[pointer];
        match node.op {
            Op::PtrAdd => {
                offset = offset.checked_add_signed(function.as_signed(node.args[1])? as isize)?
            }
            Op::Cast(Cast::IntToPtr | Cast::Bitcast | Cast::Space) => {}
            _ => return Some((pointer, offset)),
        }
        pointer = node.args[0];
    }
}
