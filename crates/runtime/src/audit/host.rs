//! Sees the host write to memory that a waiting command will use, by comparing it with a copy.

use rangemap::RangeMap;

use super::Bytes;

/// The copies of all waiting commands together. Beyond this, memory is not watched.
const MOST_BYTES: u64 = 256 << 20;

#[derive(Default)]
pub(super) struct Snapshots {
    held: u64,
    /// Counts the events below.
    now: u64,
    /// When the host last had a way to order its writes before a command that was already waiting.
    excused: u64,
    /// When commands last wrote each byte, while there are snapshots.
    written: RangeMap<u64, u64>,
}

pub(super) struct Snapshot {
    start: u64,
    copy: Vec<u8>,
}

/// # Safety
///
/// The bytes are readable. Another thread may be writing them, which only blurs a comparison.
unsafe fn contents<'a>(bytes: &Bytes) -> &'a [u8] {
    // SAFETY: the caller's promise.
    unsafe {
        std::slice::from_raw_parts(bytes.start as *const u8, (bytes.end - bytes.start) as usize)
    }
}

impl Snapshots {
    pub fn now(&self) -> u64 {
        self.now
    }

    pub fn excuse_all(&mut self) {
        self.now += 1;
        self.excused = self.now;
    }

    pub fn is_excused(&self, since: u64) -> bool {
        self.excused > since
    }

    pub fn note_write(&mut self, bytes: Bytes) {
        if self.held > 0 {
            self.now += 1;
            self.written.insert(bytes, self.now);
        }
    }

    /// # Safety
    ///
    /// The bytes are readable for as long as the snapshot is compared.
    pub unsafe fn take(&mut self, bytes: &Bytes) -> Option<Snapshot> {
        self.held =
            Some(self.held + (bytes.end - bytes.start)).filter(|&held| held <= MOST_BYTES)?;
        // SAFETY: the caller's promise.
        Some(Snapshot { start: bytes.start, copy: unsafe { contents(bytes) }.to_vec() })
    }

    pub fn discard(&mut self, snapshot: &Snapshot) {
        self.held -= snapshot.copy.len() as u64;
        if self.held == 0 {
            self.written.clear();
        }
    }

    /// The parts of `bytes` that have changed with no command to account for it, in order.
    pub fn changes(&self, snapshot: &Snapshot, since: u64, bytes: &Bytes) -> Vec<Bytes> {
        let end = bytes.end.min(snapshot.start + snapshot.copy.len() as u64);
        let bytes = bytes.start.max(snapshot.start)..end;
        if bytes.is_empty() {
            return Vec::new();
        }
        // SAFETY: `take` was promised this.
        let new = unsafe { contents(&bytes) };
        let old = &snapshot.copy[(bytes.start - snapshot.start) as usize..][..new.len()];
        let mut unexplained = rangemap::RangeSet::from([bytes.clone()]);
        for (part, _) in self.written.overlapping(&bytes).filter(|&(_, &when)| when > since) {
            unexplained.remove(part.clone());
        }
        let mut changes = Vec::<Bytes>::new();
        for part in unexplained {
            let within = (part.start - bytes.start) as usize..(part.end - bytes.start) as usize;
            let (old, new) = (&old[within.clone()], &new[within]);
            let pairs = (old != new).then(|| old.iter().zip(new)).into_iter().flatten();
            for (address, _) in part.zip(pairs).filter(|(_, (old, new))| old != new) {
                match changes.last_mut() {
                    Some(last) if last.end == address => last.end += 1,
                    _ => changes.push(address..address + 1),
                }
            }
        }
        changes
    }
}
