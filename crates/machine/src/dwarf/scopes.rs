//! Functions, inlined calls, blocks and their variables.

use std::ops::Range;

use gimli::constants as dw;
use gimli::write::{self, AttributeValue, Expression, RangeList, UnitEntryId};
use oxcl_ir::Location;
use oxcl_ir::debug::{Frame, Mark, Variable};
use rustc_hash::FxHashMap;

use super::{Describer, code, name};
use crate::assembly::Text;
use crate::layout::Routine;

type Position = (u32, u16);
/// Tells the copies of inlined functions apart. The routine's own code has none.
type Call = Option<(Location, usize)>;

/// Its extent in the source, and its scope.
type Block = ([Position; 2], usize);

struct Scope {
    entry: UnitEntryId,
    parent: Option<usize>,
    ranges: Vec<Range<usize>>,
}

#[derive(Default)]
struct Tree {
    scopes: Vec<Scope>,
    /// Each with the offset of the cell that holds its address.
    variables: FxHashMap<Call, Vec<(Variable, i32)>>,
    /// The scope of each copy, and then those that its variables open, in the order of their starts.
    copies: FxHashMap<Call, (usize, Vec<Block>)>,
}

impl<'a> Describer<'a> {
    pub(super) fn routine(&mut self, routine: &Routine, text: &Text) {
        let module = self.module;
        let Some(own) = module.frame(module.functions[routine.id].location) else { return };
        let (mut tree, [start, _, end]) =
            (Tree::default(), routine.labels.map(|label| text.labels[label]));
        for (native, at, cell) in &routine.variables {
            if let (Some(Mark::Variable(description)), Some(frame)) =
                (Mark::of_native(native), module.frame(*at))
            {
                let known = tree.variables.entry(frame.call).or_default();
                let is_new = |new: &Variable| {
                    !known.iter().any(|it| (&it.0.name, it.0.scope) == (&new.name, new.scope))
                };
                let new = Variable::from_text(description).filter(is_new);
                known.extend(new.map(|variable| (variable, *cell)));
            }
        }
        let root = self.copy(&mut tree, own);
        self.set(tree.scopes[root].entry, dw::DW_AT_low_pc, AttributeValue::Address(code(start)));
        self.set(
            tree.scopes[root].entry,
            dw::DW_AT_high_pc,
            AttributeValue::Udata((end - start) as u64),
        );
        for (range, at) in
            text.located().skip_while(|it| it.0.start < start).take_while(|it| it.0.start < end)
        {
            let mut next = self.scope(&mut tree, at);
            while let Some(scope) = next.map(|index| &mut tree.scopes[index]) {
                match scope.ranges.last_mut() {
                    Some(last) if last.end == range.start => last.end = range.end,
                    _ => scope.ranges.push(range.clone()),
                }
                next = scope.parent;
            }
        }
        // They count from the start of the unit's code.
        for scope in
            tree.scopes.iter().filter(|scope| scope.parent.is_some() && !scope.ranges.is_empty())
        {
            let pairs = scope
                .ranges
                .iter()
                .map(|it| write::Range::OffsetPair { begin: it.start as u64, end: it.end as u64 });
            let list = self.dwarf.unit.ranges.add(RangeList(pairs.collect()));
            self.set(scope.entry, dw::DW_AT_ranges, AttributeValue::RangeListRef(list));
        }
    }

    pub(super) fn set(&mut self, entry: UnitEntryId, attribute: dw::DwAt, value: AttributeValue) {
        self.dwarf.unit.get_mut(entry).set(attribute, value);
    }

    /// The innermost.
    fn scope(&mut self, tree: &mut Tree, at: Location) -> Option<usize> {
        let frame = self.module.frame(at)?;
        let whole = self.copy(tree, frame);
        let [file, declared] =
            [at, frame.declared].map(|at| &self.module.files[usize::from(at.file)]);
        Some(
            block_at(&tree.copies[&frame.call].1, (at.line, at.column))
                .filter(|_| file == declared)
                .unwrap_or(whole),
        )
    }

    fn copy(&mut self, tree: &mut Tree, frame: &'a Frame) -> usize {
        if let Some(&(known, _)) = tree.copies.get(&frame.call) {
            return known;
        }
        let parent = frame.call.and_then(|(at, _)| self.scope(tree, at));
        let entry = match (parent, frame.call) {
            (Some(parent), Some((at, _))) => {
                let (origin, file) = (self.origin(frame), self.file(at));
                let entry =
                    self.dwarf.unit.add(tree.scopes[parent].entry, dw::DW_TAG_inlined_subroutine);
                self.set(entry, dw::DW_AT_abstract_origin, AttributeValue::UnitRef(origin));
                self.set(entry, dw::DW_AT_call_file, AttributeValue::FileIndex(Some(file)));
                self.set(entry, dw::DW_AT_call_line, AttributeValue::Udata(at.line.into()));
                self.set(entry, dw::DW_AT_call_column, AttributeValue::Udata(at.column.into()));
                entry
            }
            _ => self.subprogram(frame),
        };
        let (whole, mut blocks) = (tree.scopes.len(), Vec::new());
        tree.scopes.push(Scope { entry, parent, ranges: Vec::new() });
        let mut variables = tree.variables.remove(&frame.call).unwrap_or_default();
        variables.sort_by_key(|(variable, _)| {
            (variable.scope.map(|[start, _]| start), variable.parameter)
        });
        for (variable, cell) in variables {
            let mut owner = entry;
            if let Some(extent) = variable.scope {
                let parent = block_at(&blocks, extent[0]).unwrap_or(whole);
                owner = self.dwarf.unit.add(tree.scopes[parent].entry, dw::DW_TAG_lexical_block);
                blocks.push((extent, tree.scopes.len()));
                tree.scopes.push(Scope { entry: owner, parent: Some(parent), ranges: Vec::new() });
            }
            self.variable(owner, variable, cell);
        }
        tree.copies.insert(frame.call, (whole, blocks));
        whole
    }

    fn subprogram(&mut self, frame: &Frame) -> UnitEntryId {
        let (root, file) = (self.dwarf.unit.root(), self.file(frame.declared));
        let entry = self.dwarf.unit.add(root, dw::DW_TAG_subprogram);
        self.set(entry, dw::DW_AT_name, AttributeValue::String(name(&frame.function)));
        self.set(entry, dw::DW_AT_decl_file, AttributeValue::FileIndex(Some(file)));
        self.set(entry, dw::DW_AT_decl_line, AttributeValue::Udata(frame.declared.line.into()));
        self.set(entry, dw::DW_AT_external, AttributeValue::Flag(true));
        entry
    }

    fn origin(&mut self, frame: &'a Frame) -> UnitEntryId {
        let key = (&*frame.function, frame.declared);
        self.origins.get(&key).copied().unwrap_or_else(|| {
            let entry = self.subprogram(frame);
            self.set(entry, dw::DW_AT_inline, AttributeValue::Inline(dw::DW_INL_inlined));
            *self.origins.entry(key).or_insert(entry)
        })
    }

    fn variable(&mut self, owner: UnitEntryId, variable: Variable, cell: i32) {
        let tag = if variable.parameter.is_some() {
            dw::DW_TAG_formal_parameter
        } else {
            dw::DW_TAG_variable
        };
        let (entry, mut place) = (self.dwarf.unit.add(owner, tag), Expression::new());
        place.op_breg(self.stack_pointer, cell.into());
        place.op_deref();
        self.set(entry, dw::DW_AT_name, AttributeValue::String(name(&variable.name)));
        self.set(entry, dw::DW_AT_location, AttributeValue::Exprloc(place));
        if let Some(ty) = self.first_of(variable.types) {
            self.set(entry, dw::DW_AT_type, AttributeValue::UnitRef(ty));
        }
    }
}

fn block_at(blocks: &[Block], position: Position) -> Option<usize> {
    blocks.iter().rfind(|([start, end], _)| (*start..*end).contains(&position)).map(|block| block.1)
}
