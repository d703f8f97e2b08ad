//! Sizes such as `1920,1080`.

/// One to three sizes, none of them zero.
#[derive(Clone)]
pub struct Extent(pub Vec<usize>);

impl Extent {
    pub fn count(&self) -> usize {
        self.0.iter().fold(1, |count, size| size.saturating_mul(count))
    }

    pub fn padded(&self) -> [usize; 3] {
        std::array::from_fn(|axis| self.0.get(axis).copied().unwrap_or(1))
    }
}

pub fn parse(text: &str) -> Result<Extent, &'static str> {
    let sizes: Option<Vec<usize>> =
        text.split(',').map(|size| size.parse().ok().filter(|&size| size > 0)).collect();
    sizes
        .filter(|sizes| sizes.len() <= 3)
        .map(Extent)
        .ok_or("expected one to three positive sizes, such as 64,4")
}

impl std::fmt::Display for Extent {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.0.iter().map(usize::to_string).collect::<Vec<_>>().join(" x "))
    }
}
