//! Prepares a CPU kernel for a debugger.

use std::fs;
use std::path::Path;
use std::time::Duration;

use oxcl_ir::debug::{Encoding, Field, Mark, SourceType, Variable};
use oxcl_ir::{
    Builder, Const, DataLayout, Extent, Function, FunctionId, Location, Module, Query, Rewrite,
    Type,
};
use rustc_hash::FxHashSet;

use crate::{Header, Program, Settings};

/// A copy of a source is made again whenever a kernel needs it.
const LIFE_OF_COPIES: Duration = Duration::from_secs(7 * 24 * 60 * 60);

type Question = fn(u8) -> Query;

/// The fields of the variable `work_item`.
const IDS: [(&str, Question); 5] = [
    ("global_id", Query::GlobalId),
    ("local_id", Query::LocalId),
    ("group_id", Query::GroupId),
    ("global_size", Query::GlobalSize),
    ("local_size", Query::LocalSize),
];

impl Program {
    /// Writes each source that is in memory only to a file that a debugger can list. Gives names and paths.
    pub(crate) fn copy_sources(&self) -> Vec<(String, String)> {
        let Some(cache) = &Settings::current().cache else { return Vec::new() };
        let copies = cache.folder().join("sources");
        let copy = |Header { name, text }: &Header| {
            let folder = copies.join(&blake3::hash(text).to_hex()[..16]);
            let file = if name.starts_with('<') { "source.cl" } else { name };
            let path = folder.join(Path::new(file).file_name()?);
            if fs::read(&path).ok().as_deref() != Some(text) {
                remove_old(&copies);
                oxcl_system::create_private_folder(&folder).ok()?;
                fs::write(&path, text).ok()?;
            }
            Some((name.clone(), path.to_str()?.to_owned()))
        };
        let in_memory = self.sources().iter().filter(|source| !Path::new(&source.name).is_file());
        in_memory.filter_map(copy).collect()
    }
}

fn remove_old(copies: &Path) {
    for folder in fs::read_dir(copies).into_iter().flatten().flatten() {
        let age = folder.metadata().ok().and_then(|it| it.modified().ok()?.elapsed().ok());
        if age.is_some_and(|age| age > LIFE_OF_COPIES) {
            _ = fs::remove_dir_all(folder.path());
        }
    }
}

/// Lets variables move into registers again.
pub(crate) fn remove_marks(module: &mut Module) {
    for function in module.functions.values_mut().filter(|function| function.is_defined()) {
        function.rewrite(|builder, inst| match Mark::of(&builder.function[inst].op) {
            Some(_) => Rewrite::Remove,
            None => Rewrite::Keep,
        });
    }
}

/// Marks the start of each line. What sets up the parameters gets no line, so that a debugger stops after it.
pub(crate) fn mark_lines(module: &mut Module) {
    for function in module.functions.values_mut().filter(|function| function.is_defined()) {
        let (header, mut last) = (function.location, None);
        function.rewrite(|builder, inst| {
            let at = builder.location;
            let line = Some((builder.block, at.file, at.line));
            if at == header && Mark::of(&builder.function[inst].op).is_none() {
                builder.function[inst].location = Location::default();
            } else if at != header && at.is_known() && std::mem::replace(&mut last, line) != line {
                builder.function.append(builder.block, Mark::Line.node(&[], at));
            }
            Rewrite::Keep
        });
    }
}

/// Once calls are inlined, gives every frame of the kernel the variable `work_item`, and keeps private variables
/// right across barriers.
pub(crate) fn follow_work_items(module: &mut Module, kernel: FunctionId) {
    let function = &mut module.functions[kernel];
    add_ids(function, module.layout);
    // After a barrier each work-item takes its turn again, and its variables lie elsewhere than the last one's.
    let private = function.insts().map(|inst| &function[inst]).filter(|node| {
        matches!(Mark::of(&node.op), Some(Mark::Variable(_)))
            && matches!(node.args[..], [address] if matches!(function.as_const(address), Some(Const::Slot(_))))
    });
    let private: Vec<_> = private.cloned().collect();
    function.rewrite(|builder, inst| {
        let node = builder.function[inst].clone();
        if !node.op.is_work_group_barrier() {
            return Rewrite::Keep;
        }
        for node in [node].iter().chain(&private) {
            builder.function.append(builder.block, node.clone());
        }
        Rewrite::Remove
    });
}

fn add_ids(function: &mut Function, layout: DataLayout) {
    const TRIPLE: u64 = 24;
    let bytes = TRIPLE * IDS.len() as u64;
    let field = |(index, (name, _)): (u64, (&str, _))| Field {
        name: name.into(),
        ty: 1,
        first_bit: 8 * TRIPLE * index,
        bits: 8 * TRIPLE,
        is_bit_field: false,
    };
    let fields = (0..).zip(IDS).map(field).collect();
    let types = vec![
        SourceType::Record { name: "work_item".into(), is_union: false, bytes, fields },
        SourceType::Array { of: 2, length: 3, bytes: TRIPLE, is_vector: false },
        SourceType::Number { name: "size_t".into(), bytes: 8, encoding: Encoding::Unsigned },
    ];
    let variable = Variable { name: "work_item".into(), parameter: None, scope: None, types };
    let (description, entry) = (variable.to_text(), function.entry());

    let mut seen = FxHashSet::default();
    let places = function.insts().map(|inst| function[inst].location);
    let frames: Vec<_> = places.filter(|at| at.is_known() && seen.insert(at.file)).collect();
    let slot = function.add_slot("work_item", Extent { size: bytes, align: 8 });
    let body = std::mem::take(&mut function[entry].insts);
    let builder = &mut Builder::new(function, entry);
    for (index, query) in (0..).zip(IDS.iter().flat_map(|(_, query)| [0, 1, 2].map(query))) {
        let (place, id) =
            (builder.offset(layout, slot, 8 * index), builder.query(query, Type::I64));
        builder.store(place, id, 8);
    }
    for frame in frames {
        function.append(entry, Mark::Variable(&description).node(&[slot], frame));
    }
    function[entry].insts.extend(body);
}
