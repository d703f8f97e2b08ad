//! Transfers of pageable memory, through pinned chunks.
//!
//! One core copies at a fraction of the bus's rate, so a large transfer takes several threads. Each fills or
//! empties one chunk while the GPU moves another.

use std::sync::LazyLock;

use oxcl_runtime::Result;
use oxcl_runtime::device::{Rows, Side, Transfer};
use parking_lot::Mutex;

use crate::Gpu;
use crate::cuda::{Current, Handle};
use crate::event::Event;
use crate::memory::Pinned;
use crate::stream::copy;

const CHUNK: usize = 1 << 20;
/// Less than this does not repay starting a thread.
const BYTES_PER_THREAD: usize = 2 << 20;

static THREADS: LazyLock<usize> =
    LazyLock::new(|| std::thread::available_parallelism().map_or(1, usize::from).min(8));

/// The pairs of chunks that no transfer is using.
#[derive(Default)]
pub struct Pool(Mutex<Vec<Pinned>>);

/// Copies between the host and the device, after what `stream` holds, and returns when that is done.
///
/// # Safety
///
/// Both boxes are valid.
pub unsafe fn transfer(gpu: &Gpu, stream: Handle, transfer: &Transfer) -> Result<()> {
    let threads = (transfer.extent.iter().product::<usize>() / BYTES_PER_THREAD).clamp(1, *THREADS);
    let pieces = Mutex::new(pieces(*transfer));
    let work = || {
        let spare = gpu.staging.0.lock().pop();
        let chunks = spare.map_or_else(|| Pinned::new(gpu.context, 2 * CHUNK), Ok)?;
        let lane = Lane { gpu, current: gpu.context.enter()?, stream, chunks: chunks.address };
        // SAFETY: the pieces are parts of the caller's boxes.
        unsafe { lane.run(std::iter::from_fn(|| pieces.lock().next())) }?;
        gpu.staging.0.lock().push(chunks);
        Ok(())
    };
    std::thread::scope(|scope| {
        let start = |_| {
            std::thread::Builder::new().name("oxcl-transfer".into()).spawn_scoped(scope, work).ok()
        };
        let helpers: Vec<_> = (1..threads).filter_map(start).collect();
        let own = work();
        helpers
            .into_iter()
            .map(|helper| helper.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
            .fold(own, Result::and)
    })
}

/// Cuts a transfer into boxes that fit a chunk: whole slices, whole rows or parts of a row.
fn pieces(whole: Transfer) -> impl Iterator<Item = Transfer> {
    let mut room = CHUNK;
    let steps = whole.extent.map(|length| {
        let step = length.min(room).max(1);
        room = if step == length { room / length } else { 0 };
        step
    });
    let starts = move |axis: usize| (0..whole.extent[axis]).step_by(steps[axis]);
    let corners =
        starts(2).flat_map(move |z| starts(1).flat_map(move |y| starts(0).map(move |x| [x, y, z])));
    corners.map(move |corner| {
        let extent = [0, 1, 2].map(|axis| steps[axis].min(whole.extent[axis] - corner[axis]));
        whole.part(corner, extent)
    })
}

/// One thread's share of a transfer.
struct Lane<'a> {
    gpu: &'a Gpu,
    current: Current,
    stream: Handle,
    chunks: u64,
}

/// A chunk that the GPU is working on, and the copy out of it that is due then.
type InFlight = Option<(Event, Option<Transfer>)>;

impl Lane<'_> {
    /// # Safety
    ///
    /// The pieces' boxes are valid.
    unsafe fn run(&self, pieces: impl Iterator<Item = Transfer>) -> Result<()> {
        let mut in_flight: [InFlight; 2] = [None, None];
        // SAFETY: the caller vouches for the piece, which fits the chunk, and nothing else uses that meanwhile.
        unsafe {
            for (piece, turn) in pieces.zip([0, 1].into_iter().cycle()) {
                self.complete(in_flight[turn].take())?;
                let [width, height, _] = piece.extent;
                let chunk = Rows {
                    side: Side::Host,
                    address: self.chunks + (turn * CHUNK) as u64,
                    row_pitch: width,
                    slice_pitch: width * height,
                };
                let (inward, outward) =
                    (Transfer { to: chunk, ..piece }, Transfer { from: chunk, ..piece });
                let is_upload = piece.from.side == Side::Host;
                if is_upload {
                    inward.run_on_host();
                }
                copy(&self.current, self.stream, if is_upload { &outward } else { &inward })?;
                in_flight[turn] = Some((
                    self.gpu.events.record(&self.current, self.stream, false)?,
                    (!is_upload).then_some(outward),
                ));
            }
            in_flight.into_iter().try_for_each(|chunk| self.complete(chunk))
        }
    }

    /// # Safety
    ///
    /// The boxes of the copy that is due are valid.
    unsafe fn complete(&self, chunk: InFlight) -> Result<()> {
        let Some((event, due)) = chunk else { return Ok(()) };
        event.wait(&self.current)?;
        if let Some(due) = due {
            // SAFETY: the caller's promise.
            unsafe { due.run_on_host() };
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pieces_fit_a_chunk_and_cover_the_box_in_order() {
        for extent in
            [[1, 1, 1], [3 * CHUNK + 5, 2, 1], [4000, 700, 3], [100, 30, 1000], [CHUNK, 2, 2]]
        {
            let rows = Rows {
                side: Side::Host,
                address: 0,
                row_pitch: extent[0],
                slice_pitch: extent[0] * extent[1],
            };
            let end = pieces(Transfer { from: rows, to: rows, extent }).fold(0, |start, piece| {
                let bytes: usize = piece.extent.iter().product();
                assert!(
                    bytes <= CHUNK && piece.from.address == start as u64 && piece.to == piece.from
                );
                start + bytes
            });
            assert_eq!(end, extent.iter().product::<usize>());
        }
    }
}
