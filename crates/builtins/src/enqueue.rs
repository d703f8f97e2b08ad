//! Device-side enqueue, which the device carries out as `oxcl_abi::enqueue` lays down.

use std::mem::offset_of;
use std::sync::Arc;

use oxcl_abi::enqueue::{Range, SYMBOL_PREFIX, block_name};
use oxcl_ir::*;
use oxcl_ops::{self as ops, Element, Pointee};

use crate::call::{Call, Lowered};

/// The place of the block among the parameters of `enqueue_kernel`.
const BLOCK: usize = 6;

/// Appends a kernel for each block that a builtin takes, and gives the builtin the block's number and
/// captures in its place. It is for a whole linked program.
pub fn outline_enqueued_blocks(module: &mut Module) {
    let mut blocks = Vec::<(FunctionId, Extent)>::new();
    for function in module.functions.values_mut() {
        for inst in function.insts().collect::<Vec<_>>() {
            let Some((position, block)) = block_of(function, inst) else { continue };
            let known = blocks.iter().position(|&other| other == block);
            let number = known.unwrap_or_else(|| {
                blocks.push(block);
                blocks.len() - 1
            });
            let number = function.constant(Type::I32, Const::Bits(number as u64));
            let Node { op: Op::Builtin(signature), args, .. } = &mut function[inst] else {
                continue;
            };
            let captures = ops::Type::pointer(Pointee::Void, AddressSpace::Generic);
            Arc::make_mut(signature)
                .params
                .splice(position..=position, [ops::Type::scalar(Element::UInt), captures]);
            args[position] = number;
            args.drain(position + 2..position + 4);
        }
    }
    let mut kernels = module.functions.values().filter_map(|function| function.kernel.as_ref());
    let uniform_groups = kernels.all(|kernel| kernel.uniform_groups);
    for (number, (invoke, captures)) in blocks.into_iter().enumerate() {
        let mut kernel = wrap(block_name(number), invoke, &module.functions[invoke], captures);
        kernel.kernel = Some(Kernel { uniform_groups, ..Kernel::default() });
        module.functions.push(kernel);
    }
}

/// Where a builtin takes a block, with the block's function and the extent of its captures.
fn block_of(function: &Function, inst: Value) -> Option<(usize, (FunctionId, Extent))> {
    let Node { op: Op::Builtin(signature), args, .. } = &function[inst] else { return None };
    let position = signature.params.iter().position(|&param| param == ops::Type::Block)?;
    let &[invoke, _, size, align] = args.get(position..)?.first_chunk()?;
    let &Const::Function(invoke) = function.as_const(invoke)? else { return None };
    let align = (function.as_bits(align)? as u32).max(1);
    Some((position, (invoke, Extent { size: function.as_bits(size)?, align })))
}

fn wrap(name: String, invoke: FunctionId, callee: &Function, captures: Extent) -> Function {
    let by_value =
        Param { aggregate: Some(captures), ..Param::new(Type::ptr(AddressSpace::Private)) };
    let params = [by_value].into_iter().chain(callee.params.iter().skip(1).cloned()).collect();
    let mut kernel = Function::new(name, Linkage::External, params, Type::VOID);
    kernel.location = callee.location;
    let entry = kernel.define();
    let mut args = kernel.arguments().to_vec();
    let mut builder = Builder::new(&mut kernel, entry);
    args[0] = builder.cast(Cast::Space, args[0], Type::ptr(AddressSpace::Generic));
    builder.inst(Op::Call(invoke), callee.result, &args[..callee.params.len()]);
    builder.ret(None);
    kernel
}

pub(crate) fn lower(call: &mut Call) -> Option<Lowered> {
    if !call.is_for_cpu() || call.signature.params.contains(&ops::Type::Block) {
        return None;
    }
    let args = match call.name() {
        "ndrange_1D" => return Some(make_range(call, 1)),
        "ndrange_2D" => return Some(make_range(call, 2)),
        "ndrange_3D" => return Some(make_range(call, 3)),
        "enqueue_kernel" => {
            let (fixed, sizes) = call.args.split_at_checked(BLOCK + 2)?;
            [fixed, &[array_of(call, sizes)]].concat()
        }
        "get_default_queue"
        | "enqueue_marker"
        | "capture_event_profiling_info"
        | "create_user_event"
        | "set_user_event_status"
        | "retain_event"
        | "release_event"
        | "is_valid_event" => call.args.to_vec(),
        name if name.starts_with("get_kernel_") => call.args.to_vec(),
        _ => return None,
    };
    Some(call_device(call, &args))
}

/// The address of these integers as `u64`s.
fn array_of(call: &mut Call, values: &[Value]) -> Value {
    let layout = call.layout();
    let array = call
        .function
        .add_slot("local sizes", Extent { size: 8 * values.len().max(1) as u64, align: 8 });
    for (index, &value) in (0..).zip(values) {
        let (element, value) =
            (call.offset(layout, array, 8 * index), call.resize(value, Type::I64, false));
        call.store(element, value, 8);
    }
    array
}

fn call_device(call: &mut Call, args: &[Value]) -> Value {
    let mut operands = vec![call.query(Query::DeviceQueue, Type::ptr(AddressSpace::Global))];
    for &arg in args {
        let is_handle = matches!(call.ty(arg).scalar, Scalar::Opaque(_));
        operands.push(if is_handle { call.cast(Cast::Bitcast, arg, Type::I64) } else { arg });
    }
    let ty = call.result_type();
    let returned = match ty.scalar {
        Scalar::Opaque(_) => Type::I64,
        Scalar::Bool => Type::I32,
        _ => ty,
    };
    let native = Native {
        code: NativeCode::Symbol(format!("{SYMBOL_PREFIX}{}", call.name())),
        outputs: Vec::from_iter((!returned.is_void()).then_some(returned)),
        is_pure: false,
        is_convergent: false,
    };
    let result = call.inst(Op::Native(Arc::new(native)), returned, &operands);
    if ty.is_bool() {
        call.compare_imm(Predicate::Ne, result, 0)
    } else {
        call.cast(Cast::Bitcast, result, ty)
    }
}

fn make_range(call: &mut Call, dimensions: usize) -> Lowered {
    let layout = call.layout();
    let (range, given) = (call.args[0], &call.args[1..]);
    let (offset, sizes) =
        if given.len() == 3 { (Some(given[0]), &given[1..]) } else { (None, given) };
    let fields = [
        (offset_of!(Range, offset), offset),
        (offset_of!(Range, global), sizes.first().copied()),
        (offset_of!(Range, local), sizes.get(1).copied()),
    ];
    for (field, source) in fields {
        for axis in 0..3 {
            let value = match source.filter(|_| axis < dimensions) {
                None => call.int(Type::I64, 0),
                Some(size) if dimensions == 1 => call.resize(size, Type::I64, false),
                Some(array) => {
                    let element = call.offset(layout, array, 8 * axis as i64);
                    call.load(Type::I64, element, 8)
                }
            };
            let target = call.offset(layout, range, (field + 8 * axis) as i64);
            call.store(target, value, 8);
        }
    }
    let dimensions = call.int(Type::I32, dimensions as i64);
    call.store(range, dimensions, 8)
}
