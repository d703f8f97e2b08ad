//! What the allocator looks ahead to: where values are used, how many are live, and which should share a place.

use std::ops::Range;

use cranelift_entity::{EntityRef, EntitySet, SecondaryMap};

use crate::isa::Registers;
use crate::liveness::{LiveIn, live_out};
use crate::mir::{Class, Function, Physical, Reg, Role};
use crate::sets::DisjointSets;

/// Added to a distance for each loop that must end first.
pub const EXIT: u32 = 1 << 22;
pub const NEVER: u32 = u32::MAX;

/// A block has a position for its start, two for each instruction, and one for its edge's arguments.
pub type Position = u32;

#[derive(Clone, Copy, Default)]
pub struct Use {
    pub position: Position,
    pub frequency: f32,
}

pub struct Survey {
    /// Of each block, and then of the end.
    pub starts: Vec<Position>,
    /// Of all registers in turn, outside cold blocks and then everywhere.
    uses: [Vec<Use>; 2],
    first_uses: [Vec<u32>; 2],
    /// From the first to the last place where each is live.
    pub spans: SecondaryMap<Reg, Range<Position>>,
    /// For each loop and class, the most that are live at once outside its cold blocks.
    pub pressures: Vec<[usize; 3]>,
    /// For each class, the bytes of its widest value.
    pub widest: [u8; 3],
    /// For each loop.
    pub constants: Vec<Vec<Reg>>,
    /// Parameters and arguments that are never live together share a register if they can, and always a spill slot.
    webs: SecondaryMap<Reg, Option<Reg>>,
    /// The definition that overwrites a value.
    pub heirs: SecondaryMap<Reg, Option<Reg>>,
    /// For a web, the register that it should get.
    pub wishes: SecondaryMap<Reg, Option<Physical>>,
}

impl Survey {
    /// Also marks where values die.
    pub fn new<T>(function: &mut Function<T>, live_in: &LiveIn, registers: &Registers) -> Self {
        let mut starts = vec![0];
        function.blocks.iter().for_each(|block| {
            starts.push(starts[starts.len() - 1] + 2 * block.insts.len() as u32 + 2)
        });
        let [(hot, first_hot), (all, first)] =
            [false, true].map(|has_cold| list_uses(function, &starts, has_cold));
        let mut this = Self {
            starts,
            uses: [hot, all],
            first_uses: [first_hot, first],
            spans: SecondaryMap::with_default(Range { start: NEVER, end: 0 }),
            pressures: vec![[0; 3]; function.loops.len()],
            widest: Class::ALL.map(|class| {
                function
                    .regs
                    .values()
                    .filter(|it| it.class == class)
                    .map(|it| it.bytes)
                    .max()
                    .unwrap_or(0)
            }),
            constants: vec![Vec::new(); function.loops.len()],
            webs: SecondaryMap::new(),
            heirs: SecondaryMap::new(),
            wishes: SecondaryMap::new(),
        };
        let mut lives = Lives::default();
        for block in &function.blocks {
            let passed = block.edges.iter().flat_map(|edge| &edge.args);
            lives.joining.extend(block.params.iter().chain(passed).copied());
        }
        for block in (0..function.blocks.len()).rev() {
            let pressure = this.walk_back(function, live_in, block, registers, &mut lives);
            if let Some(id) =
                function.blocks[block].innermost.filter(|_| !function.blocks[block].is_cold)
            {
                this.raise_pressure(id, pressure);
            }
        }
        for (id, data) in function.loops.iter().enumerate() {
            this.constants[id].sort_unstable();
            this.constants[id].dedup();
            if let Some(parent) = data.parent {
                this.raise_pressure(parent, this.pressures[id]);
                let inner = this.constants[id].clone();
                this.constants[parent].extend(inner);
            }
        }
        this.weave(function, lives.ranges);
        this
    }

    /// One that is not has no place, not even on the stack.
    pub fn is_used(&self, param: Reg) -> bool {
        self.spans[param].len() > 1
    }

    fn raise_pressure(&mut self, id: usize, pressure: [usize; 3]) {
        self.pressures[id] =
            std::array::from_fn(|class| self.pressures[id][class].max(pressure[class]));
    }

    fn walk_back<T>(
        &mut self,
        function: &mut Function<T>,
        live_in: &LiveIn,
        block: usize,
        registers: &Registers,
        lives: &mut Lives,
    ) -> [usize; 3] {
        let (start, end, mut counts) = (self.starts[block], self.starts[block + 1], [0; 3]);
        for reg in live_out(function, live_in, block) {
            counts[function.regs[reg].class as usize] += usize::from(lives.begin(reg, end));
        }
        let (mut most, Function { blocks, regs, .. }) = (counts, function);
        let data = &mut blocks[block];
        let mut constants =
            data.innermost.filter(|_| !data.is_cold).map(|id| &mut self.constants[id]);
        for (index, inst) in data.insts.iter_mut().enumerate().rev() {
            let (position, mut during, mut heir) = (start + 1 + 2 * index as u32, counts, None);
            inst.visit(|operand| {
                if operand.is_def() {
                    let class = regs[operand.reg].class as usize;
                    heir = heir.or(Some(operand.reg));
                    if lives.begin(operand.reg, position + 2) {
                        (operand.role, during[class]) =
                            (operand.role | Role::DIES, during[class] + 1);
                    } else {
                        counts[class] -= 1;
                    }
                    lives.end(operand.reg, position + 1, &mut self.spans);
                }
            });
            inst.visit(|operand| {
                if operand.is_def() {
                } else if regs[operand.reg].constant.is_some() {
                    constants.iter_mut().for_each(|list| list.push(operand.reg));
                } else {
                    counts[regs[operand.reg].class as usize] +=
                        usize::from(lives.begin(operand.reg, position + 1));
                    if lives.ends[operand.reg] == position + 1 {
                        operand.role |= Role::DIES;
                        if operand.role.contains(Role::FIXED) {
                            self.wishes[operand.reg] = Some(operand.physical);
                        } else if operand.role.contains(Role::REUSED) {
                            self.heirs[operand.reg] = heir;
                        }
                    }
                }
            });
            for class in Class::ALL {
                let lost = if inst.clobbers == 0 {
                    0
                } else {
                    registers.of(class).filter(|it| inst.clobbers & it.bit() != 0).count()
                };
                most[class as usize] = most[class as usize]
                    .max(during[class as usize] + lost)
                    .max(counts[class as usize]);
            }
        }
        for &reg in data.params.iter().chain(&live_in[block]) {
            lives.begin(reg, start + 1);
            lives.end(reg, start, &mut self.spans);
        }
        most
    }

    /// Joins the most frequent edges' arguments to their parameters first.
    fn weave<T>(
        &mut self,
        function: &Function<T>,
        mut ranges: SecondaryMap<Reg, Vec<Range<Position>>>,
    ) {
        ranges.values_mut().for_each(|ranges| ranges.reverse());
        let mut jumps: Vec<_> =
            function.blocks.iter().filter(|block| block.edges.len() == 1).collect();
        jumps.sort_by(|a, b| b.frequency.total_cmp(&a.frequency));
        let pairs = jumps.iter().flat_map(|block| {
            function.blocks[block.edges[0].to].params.iter().zip(&block.edges[0].args)
        });
        let mut sets = DisjointSets::default();
        for (&param, &arg) in pairs.clone().filter(|pair| !function.is_constant(*pair.1)) {
            let mut webs = [param, arg].map(|reg| sets.find(reg));
            webs.sort_by_key(|&web| ranges[web].len());
            let [small, large] = webs;
            let place = |among: &[Range<Position>], range: &Range<Position>| {
                among.partition_point(|it| it.end <= range.start)
            };
            let overlaps = |range: &Range<Position>| {
                ranges[large]
                    .get(place(&ranges[large], range))
                    .is_some_and(|it| it.start < range.end)
            };
            if small != large && !ranges[small].iter().any(overlaps) {
                for range in std::mem::take(&mut ranges[small]) {
                    let at = place(&ranges[large], &range);
                    ranges[large].insert(at, range);
                }
                sets.join(large, small);
            }
        }
        for reg in pairs.flat_map(|(&param, &arg)| [param, arg]) {
            self.webs[reg] = Some(sets.find(reg));
        }
    }

    pub fn web(&self, reg: Reg) -> Reg {
        self.webs[reg].unwrap_or(reg)
    }

    /// From a position on. Code that is not cold takes no account of that which is.
    pub fn uses_from(&self, reg: Reg, position: Position, is_cold: bool) -> &[Use] {
        let (uses, first) =
            (&self.uses[usize::from(is_cold)], &self.first_uses[usize::from(is_cold)]);
        let own = &uses[first[reg.index()] as usize..first[reg.index() + 1] as usize];
        &own[own.partition_point(|it| it.position < position)..]
    }

    pub fn span_of(&self, blocks: &Range<usize>) -> Range<Position> {
        self.starts[blocks.start]..self.starts[blocks.end]
    }

    /// To the next use, which may be in the next trip of a loop.
    pub fn distance<T>(
        &self,
        function: &Function<T>,
        reg: Reg,
        block: usize,
        position: Position,
    ) -> u32 {
        let first_from = |from| {
            self.uses_from(reg, from, function.blocks[block].is_cold).first().map(|it| it.position)
        };
        let (next, mut exits) = (first_from(position), 0);
        for span in function.around(block).map(|data| self.span_of(&data.blocks)) {
            if next.is_some_and(|next| next < span.end) {
                break;
            }
            let is_invariant = function.is_constant(reg) || self.spans[reg].start < span.start;
            if let Some(first) =
                first_from(span.start).filter(|&first| is_invariant && first < span.end)
            {
                return exits + (span.end - position) + (first - span.start);
            }
            exits = (exits + EXIT).min(64 * EXIT);
        }
        next.map_or(NEVER, |next| exits + (next - position))
    }
}

/// The ranges in which registers are live, as they are found from the end.
#[derive(Default)]
struct Lives {
    /// Of the open range, or 0.
    ends: SecondaryMap<Reg, Position>,
    /// The parameters and arguments, whose ranges are kept.
    joining: EntitySet<Reg>,
    ranges: SecondaryMap<Reg, Vec<Range<Position>>>,
}

impl Lives {
    /// Says whether it was dead.
    fn begin(&mut self, reg: Reg, end: Position) -> bool {
        let was_dead = self.ends[reg] == 0;
        if was_dead {
            self.ends[reg] = end;
        }
        was_dead
    }

    fn end(&mut self, reg: Reg, start: Position, spans: &mut SecondaryMap<Reg, Range<Position>>) {
        let end = std::mem::take(&mut self.ends[reg]);
        spans[reg] = start..end.max(spans[reg].end);
        if self.joining.contains(reg) {
            match self.ranges[reg].last_mut() {
                Some(later) if later.start == end => later.start = start,
                _ => self.ranges[reg].push(start..end),
            }
        }
    }
}

/// Sorted by register and position, with the index at which those of each register start.
fn list_uses<T>(
    function: &Function<T>,
    starts: &[Position],
    has_cold: bool,
) -> (Vec<Use>, Vec<u32>) {
    let mut found = Vec::new();
    for (block, &start) in function.blocks.iter().zip(starts).filter(|it| has_cold || !it.0.is_cold)
    {
        let at = |index: usize| Use {
            position: start + 1 + 2 * index as u32,
            frequency: block.frequency,
        };
        for (index, inst) in block.insts.iter().enumerate() {
            found.extend(inst.uses().map(|reg| (reg, at(index))));
        }
        found.extend(
            block.edges.iter().flat_map(|edge| &edge.args).map(|&reg| (reg, at(block.insts.len()))),
        );
    }
    let mut first = vec![0; function.regs.len() + 1];
    found.iter().for_each(|(reg, _)| first[reg.index()] += 1);
    (1..first.len()).for_each(|index| first[index] += first[index - 1]);
    let mut uses = vec![Use::default(); found.len()];
    for (reg, at) in found.into_iter().rev() {
        first[reg.index()] -= 1;
        uses[first[reg.index()] as usize] = at;
    }
    (uses, first)
}
