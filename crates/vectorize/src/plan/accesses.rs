//! How each load and store moves its lanes.

use oxcl_analysis::addresses::{Precision, Sum, accessed_type};
use oxcl_analysis::alias::Root;
use oxcl_ir::*;
use oxcl_passes::Choice;

use super::addresses::AddressForm;
use super::region::Planner;

/// The longest record, in elements, that is moved whole when only some of its fields are wanted.
const MAX_SPARSE_RECORD: i64 = 4;
const MAX_RECORD: i64 = 16;
pub const PIECE_BYTES: i64 = 16;
/// The vectors that all the lookups of a region may load, which bounds the time to compile it.
pub const TABLE_BUDGET: u64 = 700;
/// The most operations that are looked through for one address.
const FUEL: u32 = 48;
/// A flat index that is cut into lines of more tiles than this seldom breaks within one.
const LONG_LINE: u64 = 8;

/// A load or store of `count` neighbouring fields in each lane.
#[derive(Clone, Copy, Debug)]
pub struct Access {
    /// The type of a field as a vector holds it.
    pub element: Type,
    pub size: i64,
    pub count: u16,
    pub align: u32,
    pub flags: Flags,
    /// Whether a store should bypass the caches where it writes whole, aligned vectors.
    pub streams: bool,
    /// The stride to test an indexed access for at run time, and whether to allow two runs in a row of the tile.
    pub guess: Option<(i64, bool)>,
    /// These two take the place of a gather or scatter.
    pub table: Option<Table>,
    pub neighbours: Option<Neighbours>,
}

/// Memory that holds what every lane reads, and is short enough to be looked up in registers.
#[derive(Clone, Copy, Debug)]
pub struct Table {
    /// The variable that it is. Otherwise it is all that the index can reach, of which only what the lanes do read is
    /// known to exist.
    pub variable: Option<Value>,
    pub bytes: u64,
}

/// What lies side by side in memory, and so moves in pieces that are transposed in registers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Neighbours {
    /// The fields of a lane.
    Fields,
    /// The lanes of a column.
    Rows,
}

impl Access {
    /// The elements from one lane's record to the next, if whole vectors and shuffles can serve that.
    pub fn record_length(self, stride: i64) -> Option<u16> {
        let (length, count) = (stride / self.size, i64::from(self.count));
        let is_dense = length == count && length <= MAX_RECORD
            || count < length && length <= MAX_SPARSE_RECORD.max(2 * count).min(MAX_RECORD);
        (stride % self.size == 0 && is_dense).then_some(length as u16)
    }

    /// Whether lanes that far apart need no gather or scatter.
    pub fn is_regular(self, stride: i64) -> bool {
        stride == 0
            || stride.wrapping_abs() == self.size
            || self.record_length(stride.wrapping_abs()).is_some()
    }
}

impl Planner<'_> {
    pub fn access(
        &self,
        inst: Value,
        address: &AddressForm,
        table_budget: &mut u64,
    ) -> Option<Access> {
        let node = &self.source[inst];
        let (&(Op::Load { align } | Op::Store { align }), ty) =
            (&node.op, accessed_type(self.source, node)?)
        else {
            return None;
        };
        let (pointer, size) = (node.args[0], self.context.layout.size_of(ty.element()));
        let mut access = Access {
            element: if ty.bits() == 0 { Type::I64 } else { ty.element() },
            size: size as i64,
            count: ty.lanes,
            align: align.min(size as u32),
            flags: node.flags - Flags::STREAMING,
            streams: node.flags.contains(Flags::STREAMING),
            guess: None,
            table: None,
            neighbours: None,
        };
        if address.stride().is_none() {
            access.guess = self.guess(pointer, address, access);
            access.table = node
                .op
                .is_load()
                .then(|| self.table(pointer, address, access, table_budget))
                .flatten();
        }

        if access.table.is_none()
            && !address.stride().is_some_and(|stride| access.is_regular(stride))
        {
            access.neighbours = self
                .neighbours(pointer, access)
                .filter(|_| self.chooser.decide(Choice::Transpose, true));
        }
        Some(access)
    }

    fn guess(&self, pointer: Value, address: &AddressForm, access: Access) -> Option<(i64, bool)> {
        let scale =
            if let AddressForm::Exact { index: Some(term), .. } = address { term.scale } else { 1 };
        let is_quick = |stride: &i64| {
            (*stride == 0 || access.record_length(*stride).is_some()) && stride % scale == 0
        };
        let stride =
            (self.tiling.columns >= 4).then(|| self.likely_stride(pointer))?.filter(is_quick)?;
        let breaks = self.tiling.splits_vectors()
            && stride != 0
            && self.has_short_lines(pointer, &mut { FUEL });
        self.chooser.decide(Choice::RegularityTests, true).then_some((stride, breaks))
    }

    /// Whether a value comes from a flat index that is cut into lines which often end within a tile's row, as when a
    /// group copies a patch and its halo.
    fn has_short_lines(&self, value: Value, fuel: &mut u32) -> bool {
        let node = &self.source[value];
        if *fuel == 0 || self.shapes[value].linear().is_some() || !node.op.is_pure() {
            return false;
        }
        *fuel -= 1;
        let columns = u64::from(self.tiling.columns);
        let is_short = |line: u64| !line.is_multiple_of(columns) && line < LONG_LINE * columns;
        matches!(node.op, Op::Binary(op) if op.is_division())
            && self.source.as_bits(node.args[1]).is_some_and(is_short)
            || node.args.iter().any(|&arg| self.has_short_lines(arg, fuel))
    }

    fn table(
        &self,
        pointer: Value,
        address: &AddressForm,
        access: Access,
        budget: &mut u64,
    ) -> Option<Table> {
        let is_plain = access.size <= 4
            && i64::from(access.align) == access.size
            && !access.flags.contains(Flags::VOLATILE);
        // Only then is each register's worth of lanes worked on by itself.
        let has_whole_runs = self.tiling.splits_vectors()
            && self.tiling.lane_bits == 32
            && self.tiling.width() >= self.costs.lanes();
        if !is_plain || !has_whole_runs || matches!(address, AddressForm::Exact { rows: 2.., .. }) {
            return None;
        }
        let tables = [self.variable_of(pointer, access), self.reach_of(pointer, access)];
        let table = tables.into_iter().flatten().min_by_key(|table| table.bytes)?;
        let vectors =
            table.bytes.div_ceil(self.costs.vector_bytes.into()) * u64::from(access.count);
        // Fields are gathered two at a time.
        let pays =
            vectors <= (self.costs.table_vectors * u64::from(access.count.min(2))).min(*budget);
        (pays && self.chooser.guess(Choice::Tables, true)).then(|| {
            *budget -= vectors;
            table
        })
    }

    fn variable_of(&self, pointer: Value, access: Access) -> Option<Table> {
        let Root::Object(root) = self.roots.get(self.source, pointer) else { return None };
        let &Const::Global(id) = self.source.as_const(root)? else { return None };
        let Global { extent: Extent { size, align }, space, .. } = self.context.globals[id];
        // In a private variable each lane has its own elements, and they have just been stored one by one.
        (space != AddressSpace::Private && align >= access.align && size > 0)
            .then_some(Table { variable: Some(root), bytes: size })
    }

    fn reach_of(&self, pointer: Value, access: Access) -> Option<Table> {
        let term = self.single_index(&Sum::of(self.source, pointer, Precision::Exact))?;
        let (ty, range) = (self.source.ty(term.value), self.ranges.get(self.source, term.value));
        let last = match range.is_non_negative() {
            true => range.max as u64,
            false => (!term.is_signed).then(|| ty.truncate(u64::MAX))?,
        };
        let bytes = last * term.scale as u64 + access.size as u64 * u64::from(access.count);
        (term.scale % access.size == 0).then_some(Table { variable: None, bytes })
    }

    /// If there are enough to fill a piece.
    fn neighbours(&self, pointer: Value, access: Access) -> Option<Neighbours> {
        let fills = |count: u16| access.size >= 4 && i64::from(count) * access.size >= PIECE_BYTES;
        if self.tiling.is_packed
            || access.flags.contains(Flags::VOLATILE)
            || !fills(self.tiling.columns)
        {
            None
        } else if fills(access.count) {
            Some(Neighbours::Fields)
        } else {
            (access.count == 1
                && fills(self.tiling.rows)
                && self.row_stride(pointer) == Some(access.size))
            .then_some(Neighbours::Rows)
        }
    }
}
