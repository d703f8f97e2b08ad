//! Moves tables to the constant bank, whose words an instruction can take as operands, with no load.
//!
//! The bank gives a warp one address at a time, so this is only for tables that all work-items read in the same places.

use oxcl_analysis::Analyses;
use oxcl_analysis::alias::Root;
use oxcl_analysis::ranges::Ranges;
use oxcl_analysis::schedule::Schedule;
use oxcl_analysis::uniformity::{Shapes, View};
use oxcl_ir::*;
use oxcl_passes::{Choice, Chooser, Transformation};

/// The room for each argument.
pub const BANKED_BYTES: u64 = 8 << 10;
/// Less what the back end keeps there itself.
const BANK_BYTES: u64 = (64 << 10) - 128;

/// What is in the bank.
#[derive(Default)]
pub struct Bank {
    pub variables: Vec<GlobalId>,
    /// The arguments that those stand in for, which the device must copy there.
    pub arguments: Vec<(usize, GlobalId)>,
}

/// The module has no other kernel.
pub fn fill(
    module: &mut Module,
    kernel: FunctionId,
    facts: &LaunchFacts,
    chooser: &Chooser,
) -> Bank {
    let (tables, arguments) = candidates(module, kernel, facts);
    let useful = [(0, true), (1, !tables.is_empty()), (2, !arguments.is_empty())];
    let allowed: Vec<u32> = useful.into_iter().filter(|it| it.1).map(|it| it.0).collect();
    // Copying an argument delays each launch, so only timing can tell whether that pays.
    let chosen = chooser.choose(Choice::ConstantBank, (!tables.is_empty()).into(), &allowed);
    allowed
        .iter()
        .rev()
        .filter(|&&it| it != chosen)
        .for_each(|&it| chooser.suggest((Choice::ConstantBank, it)));

    let (mut bank, mut room) = (Bank::default(), BANK_BYTES);
    let mut takes = |Extent { size, align }| {
        let rest = room.checked_sub(size + u64::from(align.max(8)));
        rest.inspect(|&rest| room = rest)
            .inspect(|_| Transformation::ConstantBank.fired())
            .is_some()
    };
    bank.variables
        .extend(tables.into_iter().filter(|&id| chosen >= 1 && takes(module.globals[id].extent)));
    let extent = Extent { size: BANKED_BYTES, align: 128 };
    for index in arguments.into_iter().filter(|_| chosen == 2 && takes(extent)) {
        let function = &mut module.functions[kernel];
        let id = module.globals.push(Global {
            name: function.params[index].name.clone(),
            linkage: Linkage::Internal,
            space: AddressSpace::Constant,
            extent,
            initializer: Some(Initializer::default()),
        });
        let argument = function.arguments()[index];
        let copy = function.constant(function.ty(argument), Const::Global(id));
        function.map_uses(|value| if value == argument { copy } else { value });
        bank.variables.push(id);
        bank.arguments.push((index, id));
    }
    bank
}

/// The variables and the arguments that could go there.
fn candidates(
    module: &Module,
    kernel: FunctionId,
    facts: &LaunchFacts,
) -> (Vec<GlobalId>, Vec<usize>) {
    let variable = |function: &Function, value| match function.as_const(value) {
        Some(&Const::Global(id)) => Some(id),
        _ => None,
    };
    let is_constant =
        |function: &Function, value| function.ty(value).space() == Some(AddressSpace::Constant);
    let function = &module.functions[kernel];
    let has_table =
        function.uses().any(|it| is_constant(function, it) && variable(function, it).is_some());
    if !has_table && facts.grid.bankable.iter().next().is_none()
        || !cfg::Cfg::new(function).is_reducible()
    {
        return Default::default();
    }
    let mut function = function.clone();
    oxcl_passes::loops::close(&mut function, module.layout);
    let function = &function;
    let shapes =
        Shapes::new(function, &Schedule::new(function), &Ranges::new(function), View::Launch, &[]);
    let (analyses, mut unfit) =
        (Analyses::new(function, true), oxcl_ptx::legalize::more_than_read(function));
    let mut read = EntitySet::new();
    for node in function.insts().map(|inst| &function[inst]).filter(|node| node.op.is_load()) {
        if let Root::Object(object) = analyses.roots().get(function, node.args[0]) {
            read.insert(object);
            unfit.extend((!shapes[node.args[0]].is_uniform()).then_some(object));
        }
    }
    let fits = |&object: &Value| {
        is_constant(function, object) && read.contains(object) && !unfit.contains(object)
    };
    let mut shared = EntitySet::new();
    for (_, other) in module.functions.iter().filter(|it| it.0 != kernel) {
        shared.extend(other.uses().filter_map(|value| variable(other, value)));
    }
    let tables = read.iter().filter(fits).filter_map(|object| variable(function, object));
    let arguments = facts.grid.bankable.iter().filter(|&index| fits(&function.arguments()[index]));
    (tables.filter(|&id| !shared.contains(id)).collect(), arguments.collect())
}
