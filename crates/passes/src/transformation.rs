//! Names the transformations that only some kernels get, so that tests can tell which ones they reach.

use strum::{Display, EnumIter, EnumString};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Display, EnumIter, EnumString)]
pub enum Transformation {
    // For every target.
    PureCall,
    BudgetedInlining,
    BodySharing,
    ContextPassing,
    ValueSpecialization,
    GuardRemoval,
    PromotionInPieces,
    SpaceInference,
    CopyExpansion,
    IfConversion,
    ConditionMerging,
    StoreMerging,
    EqualityPropagation,
    RemainderByPowerOfTwo,
    LoadForwarding,
    LoadHoisting,
    Unrolling,
    RuntimeUnrolling,
    IrreducibleLoopDispatch,

    // For CPUs.
    ReductionPrivatization,
    ScalarPromotion,
    LoopStoreForwarding,
    LoopVectorization,
    StrengthReduction,
    CounterScaling,
    CounterWidening,
    Sinking,
    NarrowLanes,
    ArrayToSelects,
    LaneTestJoining,
    Prefetching,
    LoopBlocking,
    GroupBranch,
    InteriorCopy,
    IdleTileSkipping,
    IdleCopy,
    StreamingStore,
    MergedGroups,
    ArgumentCopy,
    ArrayInterleaving,
    LoopFission,
    AccessCombining,
    LanesAlongOtherDimension,
    TileOfRows,
    WholeVectors,
    RegisterSplitting,
    UnmaskedCopy,
    LoopByLane,
    LastLanesByLane,
    RecordShuffles,
    RegularityTest,
    TwoRuns,
    TransposedFields,
    FilledIdleLanes,
    TransposedRows,
    TableInRegisters,
    PairedFields,
    AtomicCombining,
    SubGroupShuffle,
    WidenedCall,
    FunctionSplitting,

    // For NVIDIA's GPUs. `is_for_gpus` counts on these being last.
    Coarsening,
    TwoDimensionalCoarsening,
    CoarsenedLoop,
    DivergentRegion,
    SwappedAxes,
    ReversibleBlocks,
    LoadBatching,
    LoadsAheadOfStores,
    Realignment,
    AddressSharing,
    RangeUnrolling,
    PartialUnrolling,
    LoopRotation,
    AddressReuse,
    NarrowAddress,
    AccessJoining,
    AsynchronousCopy,
    ConstantBank,
    MultipliedSums,
}

impl Transformation {
    /// Logs that it was applied, which `OXCL_LOG=trace` shows.
    pub fn fired(self) {
        tracing::trace!("applied {self}");
    }

    pub fn is_for_gpus(self) -> bool {
        self >= Self::Coarsening
    }
}
