//! The spellings and rules that the printer and the parser share.

use std::fmt;
use std::str::FromStr;

use crate::*;

const SCALARS: [(&str, Scalar); 15] = [
    ("i32", Scalar::I32),
    ("f32", Scalar::F32),
    ("i64", Scalar::I64),
    ("bool", Scalar::Bool),
    ("i8", Scalar::I8),
    ("i16", Scalar::I16),
    ("i128", Scalar::I128),
    ("f16", Scalar::F16),
    ("f64", Scalar::F64),
    ("void", Scalar::Void),
    ("sampler", Scalar::Opaque(Opaque::Sampler)),
    ("event", Scalar::Opaque(Opaque::Event)),
    ("reserve_id", Scalar::Opaque(Opaque::ReserveId)),
    ("queue", Scalar::Opaque(Opaque::Queue)),
    ("clk_event", Scalar::Opaque(Opaque::ClkEvent)),
];

/// The operations that are spelt as one word with no immediates, and have no enum of names.
pub const PLAIN_OPS: [(&str, Op); 21] = [
    ("ptradd", Op::PtrAdd),
    ("select", Op::Select),
    ("extract", Op::Extract),
    ("insert", Op::Insert),
    ("splat", Op::Splat),
    ("build", Op::Build),
    ("mask_to_bits", Op::MaskToBits),
    ("prefetch", Op::Prefetch),
    ("yield", Op::Yield),
    ("call_indirect", Op::CallIndirect),
    ("sub_group_ballot", Op::SubGroup(SubGroupOp::Ballot)),
    ("sub_group_shuffle", Op::SubGroup(SubGroupOp::Shuffle)),
    ("work_dim", Op::Query(Query::WorkDim)),
    ("max_sub_group_size", Op::Query(Query::MaxSubGroupSize)),
    ("sub_group_id", Op::Query(Query::SubGroupId)),
    ("sub_group_local_id", Op::Query(Query::SubGroupLocalId)),
    ("clock", Op::Query(Query::Clock)),
    ("printf_buffer", Op::Query(Query::PrintfBuffer)),
    ("globals", Op::Query(Query::Globals)),
    ("device_queue", Op::Query(Query::DeviceQueue)),
    ("param", Op::Param),
];

pub type DimensionQuery = fn(u8) -> Query;

pub const DIMENSION_QUERIES: [(&str, DimensionQuery); 8] = [
    ("global_id", Query::GlobalId),
    ("local_id", Query::LocalId),
    ("group_id", Query::GroupId),
    ("global_size", Query::GlobalSize),
    ("local_size", Query::LocalSize),
    ("enqueued_local_size", Query::EnqueuedLocalSize),
    ("num_groups", Query::NumGroups),
    ("global_offset", Query::GlobalOffset),
];

pub fn name_of<T: PartialEq>(table: &[(&'static str, T)], item: &T) -> &'static str {
    table.iter().find(|(_, other)| other == item).map_or("?", |&(name, _)| name)
}

pub fn named<T: Clone>(table: &[(&str, T)], name: &str) -> Option<T> {
    table.iter().find(|&&(other, _)| other == name).map(|(_, item)| item.clone())
}

impl fmt::Display for Type {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self.scalar {
            Scalar::Ptr(space) => write!(out, "{space}*")?,
            Scalar::Opaque(Opaque::Image(kind, access)) => write!(out, "{kind}.{access}")?,
            Scalar::Opaque(Opaque::Pipe(access)) => write!(out, "pipe.{access}")?,
            scalar => out.write_str(name_of(&SCALARS, &scalar))?,
        }
        if self.lanes == 1 { Ok(()) } else { write!(out, "x{}", self.lanes) }
    }
}

impl FromStr for Type {
    type Err = strum::ParseError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let vector =
            text.rsplit_once('x').and_then(|(name, lanes)| Some((name, lanes.parse().ok()?)));
        let (name, lanes) = vector.unwrap_or((text, 1));
        let scalar = if let Some(space) = name.strip_suffix('*') {
            Scalar::Ptr(space.parse()?)
        } else {
            match name.split_once('.') {
                Some(("pipe", access)) => Scalar::Opaque(Opaque::Pipe(access.parse()?)),
                Some((kind, access)) => {
                    Scalar::Opaque(Opaque::Image(kind.parse()?, access.parse()?))
                }
                None => named(&SCALARS, name).ok_or(strum::ParseError::VariantNotFound)?,
            }
        };
        Ok(Self { scalar, lanes })
    }
}

/// The type of a constant that follows the operands `before` and is written without one.
pub fn implied_type(function: &Function, op: &Op, result: Type, before: &[Value]) -> Option<Type> {
    match (op, before) {
        (Op::Select, []) => Some(Type::BOOL),
        (Op::Binary(_) | Op::Intrinsic(_) | Op::Select, _) | (Op::Insert, []) => Some(result),
        (Op::Splat | Op::Build, _) | (Op::Insert, [_]) => Some(result.element()),
        (Op::Extract, [_]) | (Op::Insert, [_, _]) => Some(Type::I32),
        (Op::PtrAdd, [_]) | (Op::MemCopy { .. } | Op::MemSet { .. }, [_, _]) => Some(Type::I64),
        (Op::Compare(_) | Op::Shuffle(_), &[first]) => {
            function.nodes.get(first).map(|node| node.ty)
        }
        _ => None,
    }
}

pub fn is_word_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'.' | b'*' | b'-' | b'+')
}
