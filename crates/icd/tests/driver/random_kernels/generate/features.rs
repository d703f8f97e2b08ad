//! What one seed turns up. A kernel with a few features finds more than one with a little of each.

use fastrand::Rng;
use strum::VariantArray;

#[derive(Clone, Copy, Debug, PartialEq, Eq, VariantArray)]
pub enum Feature {
    // The launches.
    NonUniform,
    NoLocalSize,
    Offsets,
    Idle,
    NewArguments,
    NewShapes,
    Overlap,
    Misaligned,
    PageEnds,
    // The kernel as a whole.
    /// It never asks about its group, which leaves the device free to choose others.
    Blind,
    Gotos,
    Helpers,
    Aggregates,
    SmallIntegers,
    WideIntegers,
    Floats,
    // Its statements and values.
    Barriers,
    /// Long groups, of which a moving stretch works between barriers.
    Wavefronts,
    SubGroups,
    GroupFunctions,
    OwnLocal,
    Queries,
    Structs,
    Pointers,
    Atomics,
    Histogram,
    Images,
    LoneStores,
    Fields,
    Stencil,
    Transposes,
    Tables,
    Walks,
    Searches,
    GridStride,
    Accumulators,
    Edges,
    Columns,
    LongRows,
    // Kernels of their own.
    ByteStream,
    VectorStream,
}

use Feature::*;

const NEED_GROUPS: [Feature; 6] =
    [Barriers, Wavefronts, SubGroups, GroupFunctions, OwnLocal, Queries];

/// The second of each pair is often what makes the first interesting.
const PARTNERS: [(Feature, Feature); 12] = [
    (LongRows, Blind),
    (Edges, Blind),
    (Edges, NewArguments),
    (Columns, Blind),
    (Histogram, Idle),
    (Idle, Blind),
    (LoneStores, SmallIntegers),
    (NewArguments, Structs),
    (Overlap, Walks),
    (Overlap, Misaligned),
    (Pointers, Aggregates),
    (NonUniform, Barriers),
];

pub struct Features(Vec<Feature>);

impl Features {
    /// Seeds take turns in which feature leads, so that a short run of them has them all.
    pub fn new(seed: u64, rng: &mut Rng) -> Self {
        let all = Feature::VARIANTS;
        let leaders =
            [all, &[ByteStream, VectorStream, VectorStream, Walks, Edges, Columns, Accumulators]]
                .concat();
        let mut features = vec![leaders[seed as usize % leaders.len()]];
        // The features that cost a second build, or leave out the rest, are only ever the leading one.
        let is_cheap =
            |feature: &Feature| !matches!(feature, NewShapes | ByteStream | VectorStream);
        features.extend((0..rng.u32(..6)).map(|_| all[rng.usize(..all.len())]).filter(is_cheap));
        for (feature, partner) in PARTNERS {
            features.extend((features.contains(&feature) && rng.u32(..3) > 0).then_some(partner));
        }
        features.extend([Blind, Aggregates, Helpers].into_iter().filter(|_| rng.u32(..4) == 0));
        let mut kept = Vec::new();
        for feature in features {
            if !kept.iter().any(|&other| clashes(feature, other) || clashes(other, feature)) {
                kept.push(feature);
            }
        }
        Self(kept)
    }

    pub fn has(&self, feature: Feature) -> bool {
        self.0.contains(&feature)
    }

    pub fn any(&self, rng: &mut Rng) -> Feature {
        self.0[rng.usize(..self.0.len())]
    }

    pub fn is_blind(&self) -> bool {
        self.has(Blind) || self.has(NoLocalSize)
    }
}

fn clashes(feature: Feature, other: Feature) -> bool {
    match feature {
        Blind | NoLocalSize if NEED_GROUPS.contains(&other) => true,
        Idle => matches!(other, NonUniform | NewShapes),
        Misaligned => other == PageEnds,
        _ => feature == other,
    }
}
