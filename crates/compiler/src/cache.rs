//! The disk cache of machine code.
//!
//! An entry is one file: a checksum, then the payload. Whatever goes wrong with it (a kill in mid-write, a full
//! or read-only disk, corruption) reads as a miss. A writer locks the file while it compiles, so that processes
//! which need the same entry together compile it once.

use std::fs::{self, File, TryLockError};
use std::io::{self, Read, Seek, Write};
use std::path::{Path, PathBuf};
use std::thread;
use std::time::{Duration, Instant, SystemTime};

use blake3::{Hash, OUT_LEN};

const CAPACITY: u64 = 512 << 20;
/// Entries are spread over this many folders, which are trimmed one at a time.
const SHARDS: u8 = 16;
/// A shard is trimmed each time that about this fraction of its capacity has been written.
const TRIMS_PER_FILL: u64 = 32;
/// What a file is taken to occupy at the least.
const DISK_BLOCK: u64 = 4096;
/// How long to wait for another process's compilation, which may have been stopped.
const PATIENCE: Duration = Duration::from_secs(20);

#[derive(Debug)]
pub struct Cache {
    folder: PathBuf,
    capacity: u64,
}

impl Cache {
    pub fn new(folder: PathBuf) -> Self {
        Self { folder, capacity: CAPACITY }
    }

    /// A run that dumps must compile.
    pub(crate) fn in_use() -> Option<&'static Self> {
        let settings = crate::Settings::current();
        settings.cache.as_ref().filter(|_| settings.dump.is_none())
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// In bytes.
    pub fn capacity(&self) -> u64 {
        self.capacity
    }

    /// The entry for `key`, which `make` produces if it is missing or damaged.
    pub(crate) fn get_or_make<E>(
        &self,
        key: Hash,
        make: impl FnOnce() -> Result<Vec<u8>, E>,
    ) -> Result<Vec<u8>, E> {
        if let Some(payload) = self.get(key) {
            return Ok(payload);
        }
        let (shard, path) = self.place(key);
        let Ok(entry) = LockedEntry::open(&shard, &path) else { return make() };
        if let Some(payload) = read(&entry.0, key) {
            return Ok(payload);
        }
        let made = make();
        match made.as_ref().map(|payload| entry.write(key, payload)) {
            Ok(Ok(size)) if self.trim_is_due(key, size) => {
                drop(trim(&shard, self.shard_capacity()))
            }
            Ok(Ok(_)) => {}
            _ => drop(fs::remove_file(&path)),
        }
        made
    }

    pub(crate) fn get(&self, key: Hash) -> Option<Vec<u8>> {
        read(&File::open(self.place(key).1).ok()?, key)
    }

    /// Replaces the entry.
    pub(crate) fn put(&self, key: Hash, payload: &[u8]) {
        let (shard, path) = self.place(key);
        drop(LockedEntry::open(&shard, &path).and_then(|entry| entry.write(key, payload)));
    }

    /// The shard and the file of an entry.
    fn place(&self, key: Hash) -> (PathBuf, PathBuf) {
        let shard = self.folder.join(format!("{:x}", key.as_bytes()[0] % SHARDS));
        let path = shard.join(key.to_string());
        (shard, path)
    }

    fn shard_capacity(&self) -> u64 {
        self.capacity / u64::from(SHARDS)
    }

    /// Draws lots with the key, in proportion to the bytes written: processes then need no shared counter.
    fn trim_is_due(&self, key: Hash, size: u64) -> bool {
        let lot = key.as_bytes()[1..9].iter().fold(0, |lot, &byte| lot << 8 | u64::from(byte));
        lot % (self.shard_capacity() / TRIMS_PER_FILL) < size.max(DISK_BLOCK)
    }
}

fn checksum(key: Hash, payload: &[u8]) -> Hash {
    blake3::keyed_hash(key.as_bytes(), payload)
}

fn read(mut file: &File, key: Hash) -> Option<Vec<u8>> {
    let mut stored = [0; OUT_LEN];
    let mut payload = Vec::new();
    file.read_exact(&mut stored).ok()?;
    file.take(CAPACITY).read_to_end(&mut payload).ok()?;
    if checksum(key, &payload) != stored {
        return None;
    }
    // Trimming goes by this time. A read-only cache still serves its entries.
    drop(file.set_modified(SystemTime::now()));
    Some(payload)
}

struct LockedEntry(File);

impl LockedEntry {
    fn open(shard: &Path, path: &Path) -> io::Result<Self> {
        // Entries are run as code, so the folder is the user's alone.
        oxcl_system::create_private_folder(shard)?;
        let file =
            File::options().read(true).write(true).create(true).truncate(false).open(path)?;
        let start = Instant::now();
        // A file system without locks, or a holder that never finishes, costs a second compilation.
        while matches!(file.try_lock(), Err(TryLockError::WouldBlock)) && start.elapsed() < PATIENCE
        {
            thread::sleep(Duration::from_millis(2));
        }
        Ok(Self(file))
    }

    fn write(&self, key: Hash, payload: &[u8]) -> io::Result<u64> {
        let bytes = [checksum(key, payload).as_bytes(), payload].concat();
        let mut file = &self.0;
        file.rewind()?;
        file.write_all(&bytes)?;
        file.set_len(bytes.len() as u64)?;
        Ok(bytes.len() as u64)
    }
}

impl Drop for LockedEntry {
    fn drop(&mut self) {
        // Closing is not enough: a child forked meanwhile shares the lock.
        drop(self.0.unlock());
    }
}

/// Removes the entries used longest ago, until the rest fit.
fn trim(shard: &Path, capacity: u64) -> io::Result<()> {
    let describe = |entry: io::Result<fs::DirEntry>| {
        let entry = entry.ok()?;
        let metadata = entry.metadata().ok()?;
        Some((metadata.modified().ok()?, metadata.len().max(DISK_BLOCK), entry.path()))
    };
    let mut entries: Vec<_> = fs::read_dir(shard)?.filter_map(describe).collect();
    entries.sort_unstable();
    let mut total = 0;
    for (_, size, path) in entries.into_iter().rev() {
        total += size;
        if total > capacity {
            drop(fs::remove_file(path));
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicU32, Ordering};

    use super::*;

    fn cache_in(folder: &Path) -> Cache {
        Cache { folder: folder.join("with space"), capacity: 1 << 20 }
    }

    fn get(cache: &Cache, key: &[u8], fresh: &[u8]) -> Vec<u8> {
        cache.get_or_make::<()>(blake3::hash(key), || Ok(fresh.to_vec())).unwrap()
    }

    fn files(cache: &Cache) -> Vec<PathBuf> {
        let children =
            |folder: &Path| fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
        children(cache.folder()).flat_map(|shard| children(&shard)).collect()
    }

    #[test]
    fn damaged_entries_are_made_again() {
        let folder = tempfile::tempdir().unwrap();
        let cache = cache_in(folder.path());
        assert_eq!(get(&cache, b"key", b"first"), b"first");
        assert_eq!(get(&cache, b"key", b"second"), b"first");
        let path = &files(&cache)[0];
        let good = fs::read(path).unwrap();
        for damaged in
            [&good[..0], &good[..good.len() - 1], &[&good[..], b"tail"].concat(), &[7; 100]]
        {
            fs::write(path, damaged).unwrap();
            assert_eq!(get(&cache, b"key", b"new"), b"new");
            assert_eq!(get(&cache, b"key", b"newer"), b"new");
        }
    }

    #[test]
    fn a_folder_that_cannot_be_made_costs_only_a_recompile() {
        let file = tempfile::NamedTempFile::new().unwrap();
        assert_eq!(get(&cache_in(file.path()), b"key", b"fresh"), b"fresh");
    }

    #[test]
    fn a_failure_leaves_no_entry() {
        let folder = tempfile::tempdir().unwrap();
        let cache = cache_in(folder.path());
        assert_eq!(cache.get_or_make(blake3::hash(b"key"), || Err("no")), Err("no"));
        assert!(files(&cache).is_empty());
    }

    #[test]
    fn size_is_bounded() {
        let folder = tempfile::tempdir().unwrap();
        let cache = cache_in(folder.path());
        for key in 0..600u32 {
            get(&cache, &key.to_le_bytes(), &[0; 10_000]);
        }
        let total: u64 = files(&cache).iter().map(|path| path.metadata().unwrap().len()).sum();
        assert!((cache.capacity / 2..=cache.capacity).contains(&total), "{total}");
    }

    #[test]
    fn simultaneous_users_compile_once() {
        let folder = tempfile::tempdir().unwrap();
        let (cache, compilations) = (cache_in(folder.path()), AtomicU32::new(0));
        let slow = || {
            compilations.fetch_add(1, Ordering::Relaxed);
            thread::sleep(Duration::from_millis(30));
            Ok::<_, ()>(vec![1])
        };
        thread::scope(|scope| {
            for _ in 0..4 {
                scope.spawn(|| {
                    assert_eq!(cache.get_or_make(blake3::hash(b"key"), slow), Ok(vec![1]))
                });
            }
        });
        assert_eq!(compilations.into_inner(), 1);
    }
}
