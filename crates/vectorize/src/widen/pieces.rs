//! Moves neighbouring elements of each lane as one piece of 16 bytes, and transposes the pieces in registers.
//!
//! That takes one load or store where gathers or scatters would take one for each element.

use oxcl_ir::*;

use super::indexed::Places;
use super::{Widener, permute};
use crate::plan::{Access, Neighbours, PIECE_BYTES};

impl Widener<'_, '_> {
    /// Stores the fields if there are any, and otherwise loads them. Every lane's place is valid.
    pub(super) fn move_pieces(
        &mut self,
        neighbours: Neighbours,
        Places { starts, indices, scale }: Places,
        access: Access,
        stored: Option<&[Value]>,
    ) -> Values {
        let (columns, rows) = (self.columns(), self.job.tiling.rows);
        let pointer = |lane: u16| {
            let index = self.out.extract(indices, lane);
            let index = self.out.resize(index, Type::I64, true);
            let bytes = self.out.binary_imm(BinaryOp::Mul, index, scale.into());
            self.out.ptr_add(starts[usize::from(lane / columns) % starts.len()], bytes)
        };
        let count = if neighbours == Neighbours::Rows { columns } else { columns * rows };
        let pointers: Vec<Value> = (0..count).map(pointer).collect();
        if neighbours == Neighbours::Fields {
            oxcl_passes::Transformation::TransposedFields.fired();
            return self.transpose(&pointers, access, stored);
        }
        oxcl_passes::Transformation::TransposedRows.fired();
        let stored: Option<Values> = stored.map(|stored| {
            (0..rows).map(|row| permute::part(self.out, stored[0], row, columns)).collect()
        });
        let loaded = self.transpose(&pointers, Access { count: rows, ..access }, stored.as_deref());
        stored.is_none().then(|| permute::concat(self.out, &loaded)).into_iter().collect()
    }

    /// Moves the fields behind each pointer, as vectors with a lane for each pointer.
    fn transpose(
        &mut self,
        pointers: &[Value],
        access: Access,
        stored: Option<&[Value]>,
    ) -> Values {
        let per_piece = (PIECE_BYTES / access.size) as u16;
        let lanes = pointers.len().min(self.job.costs.vector_bytes as usize / access.size as usize);
        let mut loaded = vec![Values::new(); access.count.into()];
        for (register, pointers) in (0..).zip(pointers.chunks(lanes)) {
            for wanted in (0..access.count).step_by(per_piece.into()) {
                // The last piece may overlap the one before it.
                let first = wanted.min(access.count - per_piece);
                let place = |out: &mut Builder, vector: u16, piece: u16| {
                    out.offset(
                        self.job.layout,
                        pointers[usize::from(piece * per_piece + vector)],
                        i64::from(first) * access.size,
                    )
                };
                let pieces = 0..lanes as u16 / per_piece;
                let Some(stored) = stored else {
                    let load = |out: &mut Builder, vector: u16, piece: u16| {
                        let pointer = place(out, vector, piece);
                        out.flagged(
                            Op::Load { align: access.align },
                            access.element.with_lanes(per_piece),
                            &[pointer],
                            access.flags,
                        )
                    };
                    let vectors: Values = (0..per_piece)
                        .map(|vector| {
                            let parts: Values =
                                pieces.clone().map(|piece| load(self.out, vector, piece)).collect();
                            permute::concat(self.out, &parts)
                        })
                        .collect();
                    let fields = (first..).zip(permute::transpose_blocks(self.out, &vectors));
                    fields
                        .filter(|&(field, _)| field >= wanted)
                        .for_each(|(field, vector)| loaded[usize::from(field)].push(vector));
                    continue;
                };
                let fields = stored[first.into()..][..per_piece.into()].iter();
                let fields: Values = fields
                    .map(|&field| permute::part(self.out, field, register, lanes as u16))
                    .collect();
                let vectors = permute::transpose_blocks(self.out, &fields);
                for (piece, vector) in
                    pieces.flat_map(|piece| (0..per_piece).map(move |vector| (piece, vector)))
                {
                    let args = [
                        place(self.out, vector, piece),
                        permute::part(self.out, vectors[usize::from(vector)], piece, per_piece),
                    ];
                    self.out.flagged(
                        Op::Store { align: access.align },
                        Type::VOID,
                        &args,
                        access.flags,
                    );
                }
            }
        }
        loaded
            .iter()
            .filter(|_| stored.is_none())
            .map(|parts| permute::concat(self.out, parts))
            .collect()
    }
}
