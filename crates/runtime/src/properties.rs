//! Lists of names and values, as the `WithProperties` calls take them.

/// A list as the application gave it, with its terminating 0. Empty if it gave none.
#[derive(Clone, Debug, Default)]
pub struct PropertyList(pub Vec<u64>);

impl PropertyList {
    pub(crate) fn pairs(&self) -> impl Iterator<Item = (u64, u64)> {
        self.0.chunks_exact(2).map(|pair| (pair[0], pair[1]))
    }

    pub(crate) fn get(&self, name: impl Into<u64>) -> Option<u64> {
        let name = name.into();
        self.pairs().find(|pair| pair.0 == name).map(|pair| pair.1)
    }

    /// A 32-bit value. One that is larger becomes a value that nothing accepts.
    pub(crate) fn word(&self, name: u32, default: u32) -> u32 {
        self.get(name).map_or(default, |value| value.try_into().unwrap_or(u32::MAX))
    }

    /// The first name that is not known, or that is given twice.
    pub(crate) fn stray_name(&self, known: &[u64]) -> Option<u64> {
        let names = || self.pairs().map(|pair| pair.0);
        names()
            .find(|name| !known.contains(name) || names().filter(|other| other == name).count() > 1)
    }
}
