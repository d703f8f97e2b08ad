//! What a kind of CPU has, and what its operations cost, in cycles. Every plan is weighed by this table.

use oxcl_ir::*;
use oxcl_target::CpuLevel;

use crate::Core;

/// Of an operation on one machine vector.
#[derive(Clone, Copy, Debug)]
pub struct Cost {
    /// From one to the next, if they do not depend on each other.
    pub issue: f32,
    /// Until its result can be used.
    pub latency: f32,
}

const fn cost(issue: f32, latency: f32) -> Cost {
    Cost { issue, latency }
}

/// To take an index from a vector, load by it, and put the element into another.
const LANE_LOAD: f32 = 1.75;

#[derive(Clone, Copy, Debug)]
pub struct Costs {
    pub vector_bytes: u32,
    pub registers: u32,
    pub has_mask_registers: bool,
    pub has_masked_moves: bool,
    /// Whether a load or store takes no longer under a mask, even if it misses the cache or feeds the next load.
    pub has_free_masks: bool,
    /// The most vectors of a table that permutes look up sooner than a gather.
    pub table_vectors: u64,
    /// The work that a core looks ahead over. In a shorter loop it overlaps trips by itself.
    pub window: f32,
    /// How much of the sum of its issue times a loop takes, since different units work at once.
    pub issue_share: f32,

    pub simple: Cost,
    pub compare: Cost,
    pub float: Cost,
    pub multiply: Cost,
    pub multiply_high: Cost,
    pub divide: Cost,
    pub square_root: Cost,
    pub access: Cost,
    /// Of one field of records that are loaded whole and shuffled.
    pub record_field: f32,
    /// Of a scattered load with every lane on, and in the first cache. Many turn out regular, or become permutes.
    pub gather: Cost,
    /// Whether the instruction is quicker than a load for each lane.
    pub prefers_gather_instructions: bool,
    pub scatter: f32,
    /// One lane's share of those, under a mask and far apart.
    pub gather_lane: f32,
    pub scatter_lane: f32,
    /// What runs for one lane after another.
    pub serial: f32,
    /// A scalar load that may miss the caches. The lanes of a gather wait for theirs together.
    pub miss: f32,
    /// A scalar branch that is hard to predict.
    pub branch: f32,
    /// The wait for a mask, and the test whether any lane is on in it.
    pub guard: f32,
}

impl Costs {
    pub fn of(level: CpuLevel) -> Self {
        let common = Self {
            vector_bytes: level.vector_bytes(),
            registers: 16,
            has_mask_registers: false,
            has_masked_moves: false,
            has_free_masks: false,
            table_vectors: 0,
            window: 50.0,
            issue_share: 0.6,
            simple: cost(0.5, 1.0),
            compare: cost(0.5, 3.0),
            float: cost(0.5, 4.0),
            multiply: cost(0.5, 5.0),
            multiply_high: cost(4.0, 10.0),
            divide: cost(8.0, 16.0),
            square_root: cost(8.0, 16.0),
            access: cost(0.5, 6.0),
            record_field: 2.5,
            gather: cost(6.0, 24.0),
            prefers_gather_instructions: true,
            scatter: 12.0,
            gather_lane: 1.0,
            scatter_lane: 2.0,
            serial: 20.0,
            miss: 6.0,
            branch: 2.0,
            guard: 4.0,
        };
        match level {
            CpuLevel::Sse4 => common,
            CpuLevel::Neon => Self { registers: 32, ..common },
            CpuLevel::Avx2 => Self { has_masked_moves: true, table_vectors: 4, ..common },
            CpuLevel::Avx512 => Self {
                registers: 32,
                has_mask_registers: true,
                has_masked_moves: true,
                has_free_masks: true,
                table_vectors: 16,
                ..common
            },
        }
    }

    /// With the rows that `bench/costs.c` measured on such a core.
    pub fn on(self, core: Core) -> Self {
        let is_wide = self.vector_bytes == 64;
        let beats_loads = |gather: f32| gather <= LANE_LOAD * f32::from(self.lanes());
        match core {
            Core::Unknown => self,
            Core::Skylake => Self {
                multiply: cost(1.0, 10.0),
                divide: if is_wide { cost(10.0, 17.0) } else { cost(5.0, 11.0) },
                square_root: if is_wide { cost(12.0, 19.0) } else { cost(6.0, 12.0) },
                prefers_gather_instructions: beats_loads(25.0),
                ..self
            },
            Core::Zen3 => Self {
                multiply: cost(0.5, 3.0),
                divide: cost(3.5, 10.5),
                square_root: cost(5.0, 14.5),
                prefers_gather_instructions: beats_loads(10.0),
                ..self
            },
            Core::Zen5 => Self {
                has_free_masks: false,
                issue_share: 0.4,
                simple: cost(0.25, 2.0),
                multiply: cost(0.5, 3.0),
                divide: cost(2.5, 10.0),
                square_root: cost(4.5, 14.0),
                ..self
            },
        }
    }

    /// Of 32 bits, in one machine vector.
    pub fn lanes(&self) -> u16 {
        (self.vector_bytes / 4) as u16
    }

    /// An access counts as contiguous.
    pub fn vector(&self, node: &Node) -> Cost {
        match node.op {
            Op::Compare(_) => self.compare,
            Op::Binary(op) if op == BinaryOp::FDiv || op.is_division() => self.divide,
            Op::Intrinsic(Intrinsic::Sqrt) => self.square_root,
            Op::Intrinsic(Intrinsic::UMulHigh | Intrinsic::SMulHigh) => self.multiply_high,
            Op::Binary(BinaryOp::Mul) => self.multiply,
            Op::Load { .. } | Op::Store { .. } => self.access,
            Op::Binary(_) | Op::Intrinsic(_) if node.ty.is_float() => self.float,
            Op::PtrAdd
            | Op::Extract
            | Op::Build
            | Op::Splat
            | Op::Shuffle(_)
            | Op::Cast(Cast::Bitcast) => cost(0.0, 0.0),
            Op::Call(_) | Op::Atomic(..) | Op::Native(_) => cost(self.serial, 0.0),
            _ => self.simple,
        }
    }

    pub fn scalar_latency(&self, node: &Node) -> f32 {
        match node.op {
            _ if node.ty.is_float() || node.op.is_load() => self.vector(node).latency,
            Op::Binary(op) if op.is_division() => self.divide.latency,
            Op::Binary(BinaryOp::Mul)
            | Op::Intrinsic(Intrinsic::UMulHigh | Intrinsic::SMulHigh) => 3.0,
            Op::PtrAdd | Op::Cast(_) => 0.0,
            _ => 1.0,
        }
    }

    /// In scalar code, which waits for a part of each latency.
    pub fn scalar(&self, node: &Node) -> f32 {
        match node.op {
            Op::Param | Op::Cast(Cast::SExt | Cast::ZExt | Cast::Trunc) | Op::Compare(_) => 0.0,
            Op::Load { .. } | Op::Store { .. } => self.access.issue,
            _ => (self.vector(node).latency / 2.0).ceil() / 2.0,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_slow_gather_pays_only_for_sixteen_lanes() {
        let gathers = |level, core| Costs::of(level).on(core).prefers_gather_instructions;
        assert!(!gathers(CpuLevel::Avx2, Core::Skylake));
        assert!(gathers(CpuLevel::Avx512, Core::Skylake));
        assert!(gathers(CpuLevel::Avx2, Core::Zen3));
    }
}
