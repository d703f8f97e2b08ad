//! Builds what is known at launch into a kernel.

use oxcl_ir::*;

use crate::simplify::constant::from_bytes;

/// Call it on a kernel whose calls are inlined or given their context. Optimise afterwards, and then [`drop_bounds`].
/// Gives the part of the [`Fit`] that it relied on.
pub fn specialize(function: &mut Function, facts: &LaunchFacts) -> Fit {
    // First, since all other facts are about the groups that run.
    if facts.merges_groups {
        see_groups_of_one(function);
    }
    if let (Some(kernel), Some(size)) = (&mut function.kernel, facts.local_size()) {
        kernel.required_size = Some(size);
    }
    for index in facts.disjoint.iter() {
        function.params[index].qualifiers |= Qualifiers::RESTRICT;
    }
    let params = function.arguments().to_vec();
    let mut used = Fit::default();
    let is_param = |index: u16, value: Value| params[usize::from(index)] == value;
    function.rewrite(|builder, inst| {
        let Node { ref op, ref args, ty, .. } = builder.function[inst];
        let constant = match *op {
            Op::Query(query) => match greatest_answer(query, facts) {
                Some(most) => {
                    let args = [builder.query(query, ty), builder.int(ty, most as i64)];
                    return Rewrite::Replace(builder.flagged(
                        Op::Binary(BinaryOp::UMin),
                        ty,
                        &args,
                        Flags::BOUND,
                    ));
                }
                None => answer(query, facts).map(Const::Bits),
            },
            Op::Compare(predicate) => {
                [(predicate, [args[0], args[1]]), (predicate.swapped(), [args[1], args[0]])]
                    .into_iter()
                    .find_map(|(predicate, operands)| {
                        let (truth, axis, index) =
                            as_range_test(builder.function, predicate, operands, &params)?;
                        facts.fit.above_ids[axis].contains(index).then(|| {
                            crate::Transformation::GuardRemoval.fired();
                            used.above_ids[axis].insert(index);
                            Const::Bits(truth.into())
                        })
                    })
            }
            Op::Cast(Cast::Bitcast) if ty.is_int() => facts
                .samplers
                .iter()
                .find(|it| is_param(it.0, args[0]))
                .map(|it| Const::Bits(it.1.into())),
            Op::Load { .. } => {
                descriptor_field(builder.function, args[0]).and_then(|(handle, offset)| {
                    let bytes = facts
                        .images
                        .iter()
                        .find(|it| is_param(it.0, handle))?
                        .1
                        .map(u32::to_le_bytes);
                    let end = offset.checked_add((ty.bits() / 8 * u32::from(ty.lanes)) as usize)?;
                    from_bytes(ty, bytes.as_flattened().get(offset..end)?)
                })
            }
            _ => None,
        };
        constant.map_or(Rewrite::Keep, |constant| {
            Rewrite::Replace(builder.function.constant(ty, constant))
        })
    });
    let mut constants = SecondaryMap::<Value, Option<Value>>::new();
    for &(index, bits) in &facts.values.integers {
        let param = params[usize::from(index)];
        crate::Transformation::ValueSpecialization.fired();
        constants[param] = Some(function.constant(function.ty(param), Const::Bits(bits)));
    }
    function.map_uses(|value| constants[value].unwrap_or(value));
    used
}

/// Of a comparison of a global id with an argument: what it gives if the id is less, the dimension and the argument.
fn as_range_test(
    function: &Function,
    predicate: Predicate,
    operands: [Value; 2],
    params: &[Value],
) -> Option<(bool, usize, usize)> {
    use Predicate::*;
    // Neither has more than 31 bits.
    let [id, bound] = operands.map(|mut value| {
        while matches!(function[value].op, Op::Cast(Cast::Trunc | Cast::SExt | Cast::ZExt))
            && function.ty(value).bits() >= 32
        {
            value = function[value].args[0];
        }
        value
    });
    let Op::Query(Query::GlobalId(axis)) = function[id].op else { return None };
    Some((
        matches!(predicate, SLt | ULt | SLe | ULe | Ne),
        axis.into(),
        params.iter().position(|&param| param == bound)?,
    ))
}

/// Removes the instructions that only stated a bound.
pub fn drop_bounds(function: &mut Function) {
    function.rewrite(|builder, inst| match &builder.function[inst] {
        node if node.flags.contains(Flags::BOUND) => Rewrite::Replace(node.args[0]),
        _ => Rewrite::Keep,
    });
}

fn answer(query: Query, facts: &LaunchFacts) -> Option<u64> {
    let along = |size: Option<[u32; 3]>| Some(u64::from(size?[usize::from(query.dimension()?)]));
    match query {
        Query::LocalSize(_) | Query::EnqueuedLocalSize(_) => along(facts.local_size()),
        Query::GlobalSize(_) => along(facts.values.global_size),
        Query::NumGroups(_) => {
            Some(along(facts.values.global_size)?.div_ceil(along(facts.local_size())?))
        }
        Query::GlobalOffset(_) => facts.has_no_offset.then_some(0),
        _ => None,
    }
}

fn greatest_answer(query: Query, facts: &LaunchFacts) -> Option<u64> {
    let count = match query {
        Query::GlobalId(dimension) if facts.has_no_offset => Query::GlobalSize(dimension),
        Query::GroupId(dimension) => Query::NumGroups(dimension),
        _ => return None,
    };
    answer(count, facts)?.checked_sub(1)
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
