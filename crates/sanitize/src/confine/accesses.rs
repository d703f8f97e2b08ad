//! Makes each access from the start of an object, once its offset is known to lie inside that.
//!
//! ```text
//! x = load p          x = if offset <= size(a) - 4 and offset % 4 == 0 { load a + offset }
//!               =>        else { store violations, 7; 0 }
//! ```
//!
//! A pointer that may come from several objects tries each. One from memory or from an integer tries all.

use oxcl_ir::BinaryOp::*;
use oxcl_ir::*;

use super::{Refusal, Violation};
use crate::origin::Origins;

/// Every device aligns buffers and local arguments to this at least.
const ARGUMENT_ALIGN: u32 = 16;
/// The most accesses that a kernel may have afterwards.
const MOST_ACCESSES: usize = 1 << 18;

#[derive(Clone, Copy)]
struct Object {
    start: Value,
    space: AddressSpace,
    /// An `i64`.
    size: Value,
    align: u32,
}

pub fn guard(
    function: &mut Function,
    origins: &Origins,
    globals: &PrimaryMap<GlobalId, Global>,
    layout: DataLayout,
) -> Result<Vec<Violation>, Refusal> {
    let objects = find_objects(function, origins, globals);
    let report = add_parameter(function, Type::ptr(AddressSpace::Global));
    let (mut violations, mut made, mut refusal) = (Vec::new(), 0, None);
    function.rewrite(|builder, inst| {
        let node = builder.function[inst].clone();
        let (claimed, writes) = match node.op {
            Op::Load { align } => (Some(align), false),
            Op::Store { align } => (Some(align), true),
            Op::Atomic(op, ..) => (None, op != AtomicOp::Load),
            _ => return Rewrite::Keep,
        };
        let (pointer, ty) = (node.args[0], node.ty);
        let bytes = layout.size_of(if ty.is_void() { builder.ty(node.args[1]) } else { ty });
        let traced: Option<Vec<usize>> = origins.candidates(pointer).into_iter().collect();
        let choices = match &traced {
            Some(indices) => by_origin(builder, origins, pointer, indices, &objects),
            None => by_address(builder, pointer, &objects, layout),
        };
        made += choices.len();
        if made > MOST_ACCESSES {
            refusal.get_or_insert((
                "too many accesses that may reach too many objects",
                node.location,
            ));
            return Rewrite::Keep;
        }
        let done = builder.function.add_block();
        for (object, offset, is_meant) in choices {
            let align = claimed.map_or(bytes as u32, |claimed| claimed.min(object.align));
            if align > object.align || writes && object.space == AddressSpace::Constant {
                continue;
            }
            let fits = fits(builder, object, offset, bytes, align);
            let allowed = builder.binary(And, is_meant, fits);
            let [access, otherwise] = [(); 2].map(|()| builder.function.add_block());
            builder.branch(allowed, access, otherwise);
            builder.block = access;
            let mut node = node.clone();
            if let Op::Load { align: claim } | Op::Store { align: claim } = &mut node.op {
                *claim = align;
            }
            let offset = builder.resize(offset, layout.pointer_int(object.space), false);
            node.args[0] = builder.ptr_add(object.start, offset);
            let result = builder.function.append(access, node);
            builder.jump(done, &[result][..usize::from(!ty.is_void())]);
            builder.block = otherwise;
        }
        let object =
            traced.filter(|it| it.len() == 1).map(|it| origins.objects[it[0]].name.clone());
        violations.push(Violation { writes, object, location: node.location });
        let number = builder.int(Type::I32, violations.len() as i64);
        builder.store(report, number, 4);
        let nothing = Vec::from_iter((!ty.is_void()).then(|| builder.zero(ty)));
        builder.jump(done, &nothing);
        builder.block = done;
        if ty.is_void() {
            Rewrite::Remove
        } else {
            Rewrite::Replace(builder.function.add_param(done, ty))
        }
    });
    refusal.map_or(Ok(violations), Err)
}

fn add_parameter(function: &mut Function, ty: Type) -> Value {
    function.params.push(Param::new(ty));
    function.add_param(function.entry(), ty)
}

/// Gives each pointer parameter one for its size.
fn find_objects(
    function: &mut Function,
    origins: &Origins,
    globals: &PrimaryMap<GlobalId, Global>,
) -> Vec<Object> {
    let fixed = |function: &mut Function, start, space, Extent { size, align }| Object {
        start,
        space,
        size: function.constant(Type::I64, Const::Bits(size)),
        align,
    };
    let mut objects = Vec::new();
    for (start, param) in function.arguments().to_vec().into_iter().zip(function.params.clone()) {
        let Some(space) = param.ty.space() else { continue };
        objects.push(match param.aggregate {
            Some(extent) => fixed(function, start, space, extent),
            None => Object {
                start,
                space,
                size: add_parameter(function, Type::I64),
                align: ARGUMENT_ALIGN,
            },
        });
    }
    for &start in &origins.starts {
        let (space, extent) = match function.as_const(start) {
            Some(&Const::Slot(slot)) => (AddressSpace::Private, function.slots[slot].extent),
            Some(&Const::Global(id)) => (globals[id].space, globals[id].extent),
            _ => continue,
        };
        objects.push(fixed(function, start, space, extent));
    }
    objects
}

/// An object, the offset in it, and whether the pointer came from it.
type Choice = (Object, Value, Value);

fn by_origin(
    builder: &mut Builder<'_>,
    origins: &Origins,
    pointer: Value,
    indices: &[usize],
    objects: &[Object],
) -> Vec<Choice> {
    let origin = origins.of(builder, pointer);
    let choice = |&index: &usize| {
        let object = *objects.iter().find(|object| object.start == origins.starts[index])?;
        let is_meant = match indices {
            [_] => builder.bool(true),
            _ => builder.compare_imm(Predicate::Eq, origin.object, index as i64 + 1),
        };
        Some((object, origin.offset, is_meant))
    };
    indices.iter().filter_map(choice).collect()
}

fn by_address(
    builder: &mut Builder<'_>,
    pointer: Value,
    objects: &[Object],
    layout: DataLayout,
) -> Vec<Choice> {
    let ty = builder.ty(pointer);
    let Some(space) = ty.space() else { return Vec::new() };
    let address = builder.cast(Cast::PtrToInt, pointer, layout.pointer_int(space));
    let choice = |&object: &Object| {
        let start = builder.cast(Cast::Space, object.start, ty);
        let start = builder.cast(Cast::PtrToInt, start, layout.pointer_int(space));
        let offset = builder.binary(Sub, address, start);
        (object, builder.resize(offset, Type::I64, false), builder.bool(true))
    };
    objects
        .iter()
        .filter(|it| [it.space, AddressSpace::Generic].contains(&space))
        .map(choice)
        .collect()
}

fn fits(builder: &mut Builder<'_>, object: Object, offset: Value, bytes: u64, align: u32) -> Value {
    // One more than the last offset at which the access fits, and 0 if there is none.
    let padded = builder.binary_imm(UMax, object.size, bytes as i64 - 1);
    let end = builder.binary_imm(Sub, padded, bytes as i64 - 1);
    let is_inside = builder.compare(Predicate::ULt, offset, end);
    let misalignment = builder.binary_imm(And, offset, i64::from(align) - 1);
    let is_aligned = builder.compare_imm(Predicate::Eq, misalignment, 0);
    builder.binary(And, is_inside, is_aligned)
}
