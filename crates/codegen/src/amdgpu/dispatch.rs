//! Where a work-item stands, from its registers and the hidden arguments of code object version 5.
//!
//! LLVM knows these loads, and folds them for a kernel with a required size or uniform groups.

use oxcl_ir::Query;
use oxcl_target::AmdTarget;

use super::{CONSTANT, wave};
use crate::{Body, Error, Ty, Val};

/// A hidden argument: its offset and type. Those for the other axes follow it.
struct Hidden(u64, Ty);

/// The groups that are whole.
const BLOCK_COUNT: Hidden = Hidden(0, Ty::I32);
const GROUP_SIZE: Hidden = Hidden(12, Ty::I16);
/// The size of the last group if it is not whole, or else 0.
const REMAINDER: Hidden = Hidden(18, Ty::I16);
const GLOBAL_OFFSET: Hidden = Hidden(40, Ty::I64);
const GRID_DIMS: Hidden = Hidden(64, Ty::I16);

pub fn query(body: &mut Body, target: AmdTarget, query: Query) -> Result<Val, Error> {
    let size = match query {
        Query::LocalId(axis) => register(body, "workitem", axis),
        Query::GroupId(axis) => register(body, "workgroup", axis),
        Query::LocalSize(axis) => local_size(body, axis),
        Query::EnqueuedLocalSize(axis) => hidden(body, GROUP_SIZE, axis),
        Query::GlobalOffset(axis) => hidden(body, GLOBAL_OFFSET, axis),
        Query::NumGroups(axis) => {
            let [whole, remainder] =
                [BLOCK_COUNT, REMAINDER].map(|argument| hidden(body, argument, axis));
            let is_ragged = body.compare_imm("icmp ne", remainder, 0);
            let partial = body.resize(is_ragged, 32, false);
            body.binary("add", whole, partial)
        }
        Query::GlobalSize(axis) => {
            let [count, size, remainder] =
                [BLOCK_COUNT, GROUP_SIZE, REMAINDER].map(|argument| hidden(body, argument, axis));
            multiply_add(body, count, size, remainder)
        }
        Query::GlobalId(axis) => {
            let [group, item] = ["workgroup", "workitem"].map(|name| register(body, name, axis));
            let [size, offset] =
                [GROUP_SIZE, GLOBAL_OFFSET].map(|argument| hidden(body, argument, axis));
            let id = multiply_add(body, group, size, item);
            let id = body.resize(id, 64, false);
            body.binary("add", id, offset)
        }
        Query::WorkDim => {
            let dimensions = hidden(body, GRID_DIMS, 0);
            return Ok(body.resize(dimensions, 32, false));
        }
        Query::MaxSubGroupSize => return Ok(Ty::I32.constant(target.wavefront.into())),
        Query::SubGroupLocalId => return Ok(wave::own_lane(body)),
        Query::SubGroupId => return Ok(sub_group_id(body, target)),
        // The steady counter, which all compute units share, came with the third generation of GCN.
        Query::Clock if target.chip.generation >= 8 => {
            body.call("llvm.readsteadycounter", Ty::I64, &[])
        }
        Query::Clock => body.call("llvm.readcyclecounter", Ty::I64, &[]),
        Query::PrintfBuffer | Query::Globals | Query::DeviceQueue => {
            return Err(Error::Unsupported(format!("{query:?}")));
        }
    };
    Ok(body.resize(size, 64, false))
}

pub fn axis_name(axis: u8) -> char {
    char::from(b'x' + axis)
}

fn register(body: &mut Body, name: &str, axis: u8) -> Val {
    body.call(&format!("llvm.amdgcn.{name}.id.{}", axis_name(axis)), Ty::I32, &[])
}

fn hidden(body: &mut Body, Hidden(offset, ty): Hidden, axis: u8) -> Val {
    let bytes = ty.bits() / 8;
    let arguments = body.call("llvm.amdgcn.implicitarg.ptr", Ty::ptr(CONSTANT), &[]);
    let pointer =
        body.index(arguments, Ty::I64.constant(offset + u64::from(axis) * u64::from(bytes)), 1);
    body.load(ty, pointer, bytes)
}

/// In 32 bits, which hold any grid that a dispatch packet can describe.
fn multiply_add(body: &mut Body, a: Val, b: Val, c: Val) -> Val {
    let [a, b, c] = [a, b, c].map(|value| body.resize(value, 32, false));
    let product = body.binary("mul nuw", a, b);
    body.binary("add nuw", product, c)
}

fn local_size(body: &mut Body, axis: u8) -> Val {
    let group = register(body, "workgroup", axis);
    let [count, size, remainder] =
        [BLOCK_COUNT, GROUP_SIZE, REMAINDER].map(|argument| hidden(body, argument, axis));
    let is_whole = body.compare("icmp ult", group, count);
    body.select(is_whole, size, remainder)
}

fn sub_group_id(body: &mut Body, target: AmdTarget) -> Val {
    let mut linear = register(body, "workitem", 2);
    for axis in [1, 0] {
        let (size, item) = (local_size(body, axis), register(body, "workitem", axis));
        linear = multiply_add(body, linear, size, item);
    }
    body.binary_imm("lshr", linear, target.wavefront.ilog2().into())
}
