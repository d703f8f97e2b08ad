//! How far a kernel's code may grow, which is what bounds the time to build it.

/// The instructions that inlining may add to a kernel. The other limits follow from that.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Budget(pub usize);

impl Default for Budget {
    fn default() -> Self {
        Self::USUAL
    }
}

impl Budget {
    pub const USUAL: Self = Self(100_000);
    /// Inlines every program whole, up to the limit of a function.
    pub const WHOLE: Self = Self(crate::INLINING_LIMIT);

    /// What inlining a program whole may add for each kernel. A short source never takes long to build.
    pub(crate) fn whole_growth(self, source: usize) -> usize {
        if self.0 >= Self::WHOLE.0 { self.0 } else { self.0.min(64 * source) }
    }

    /// A program that is not inlined whole may double, and each of its kernels gain this much.
    pub(crate) fn allowance(self) -> usize {
        self.0 / 12
    }

    /// The sizes up to which functions may be inlined in such a program, in falling order. By the last, a body costs no
    /// more than its call.
    pub(crate) fn thresholds(self) -> [usize; 6] {
        [0, 1, 2, 3, 4, 5].map(|halvings| (self.0.min(Self::USUAL.0) / 100) >> halvings)
    }

    /// The instructions of a part of a function that is split. One of up to four parts is left whole.
    pub(crate) fn part(self) -> usize {
        (self.0 / 20).max(40)
    }
}
