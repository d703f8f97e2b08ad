//! Struct arguments. They are read where the driver puts them, and copied to private memory for any other use.

use oxcl_analysis::alias::{Root, Roots};
use oxcl_ir::*;
use oxcl_passes::{Context, Pass, Tuning};

use super::at_start;

/// The objects that are written, or whose addresses are put to some other use than finding what to read.
pub fn more_than_read(function: &Function) -> EntitySet<Value> {
    let order = cfg::reverse_postorder(function);
    let (roots, mut found) = (Roots::new(function, &order, false), EntitySet::new());
    let mut note = |pointer: Value, becomes: Option<Value>| {
        if let root @ Root::Object(object) = roots.get(function, pointer)
            && becomes.is_none_or(|it| roots.get(function, it) != root)
        {
            found.insert(object);
        }
    };
    for block in order {
        for &inst in &function[block].insts {
            let node = &function[inst];
            match node.op {
                Op::Load { .. } if !node.has_effect() => {}
                Op::MemCopy { .. } => note(node.args[0], None),
                Op::PtrAdd | Op::Select => node.args.iter().for_each(|&arg| note(arg, Some(inst))),
                _ => node.args.iter().for_each(|&arg| note(arg, None)),
            }
        }
        let terminator = &function[block].terminator;
        terminator.operand().into_iter().for_each(|value| note(value, None));
        for edge in terminator.edges() {
            edge.args
                .iter()
                .zip(&function[edge.to].params)
                .for_each(|(&arg, &to)| note(arg, Some(to)));
        }
    }
    found
}

pub fn copy_arguments(kernel: &mut Function, context: Context) {
    if kernel.params.iter().all(|param| param.aggregate.is_none()) {
        return;
    }
    let wanted = more_than_read(kernel);
    let arguments = kernel.arguments().iter().zip(&kernel.params);
    let structs: Vec<(Value, Extent)> = arguments
        .filter_map(|(&argument, param)| Some((argument, param.aggregate?)))
        .filter(|it| wanted.contains(it.0))
        .collect();
    if structs.is_empty() {
        return;
    }
    // A copy changes when it is made.
    for inst in kernel.insts().collect::<Vec<_>>() {
        if kernel[inst].op.is_load()
            && matches!(
                kernel.ty(kernel[inst].args[0]).space(),
                Some(AddressSpace::Private | AddressSpace::Generic)
            )
        {
            kernel[inst].flags -= Flags::INVARIANT;
        }
    }
    for (argument, extent) in structs {
        let copy = kernel.add_slot("", extent);
        kernel.map_uses(|value| if value == argument { copy } else { value });
        at_start(kernel, |builder| {
            let bytes = builder.int(Type::I64, extent.size as i64);
            builder.inst(Op::MemCopy { align: extent.align }, Type::VOID, &[copy, argument, bytes])
        });
    }
    for pass in [Pass::ExpandCopies, Pass::Simplify, Pass::Promote] {
        pass.run(kernel, context, &Tuning::GPU);
    }
}
