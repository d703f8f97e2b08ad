//! Analyses of control flow: order, predecessors, dominators and loops.

use cranelift_entity::{EntitySet, PrimaryMap, SecondaryMap, entity_impl};
use smallvec::SmallVec;

use crate::{Block, BlockData, Function};

/// The reachable blocks, each before its successors unless the edge closes a cycle.
pub fn reverse_postorder(function: &Function) -> Vec<Block> {
    if !function.is_defined() {
        return Vec::new();
    }
    let mut order = Vec::with_capacity(function.blocks.len());
    let mut seen = EntitySet::with_capacity(function.blocks.len());
    let unvisited = |block: Block| (block, function[block].terminator.edges().iter());
    let mut stack = vec![unvisited(function.entry())];
    seen.insert(function.entry());
    while let Some((block, edges)) = stack.last_mut() {
        // Last edge first, so that the order follows the source.
        match edges.next_back() {
            Some(edge) if seen.insert(edge.to) => stack.push(unvisited(edge.to)),
            Some(_) => {}
            None => {
                order.push(*block);
                stack.pop();
            }
        }
    }
    order.reverse();
    order
}

/// Empties the unreachable blocks, and gives the others in reverse postorder.
pub fn prune(function: &mut Function) -> Vec<Block> {
    let order = reverse_postorder(function);
    if order.len() < function.blocks.len() {
        let mut reachable = EntitySet::new();
        reachable.extend(order.iter().copied());
        for (block, data) in function.blocks.iter_mut() {
            if !reachable.contains(block) {
                *data = BlockData::default();
            }
        }
    }
    order
}

/// The reachable part of a defined function's graph, with its dominator tree.
pub struct Cfg {
    /// Reverse postorder.
    pub order: Vec<Block>,
    info: SecondaryMap<Block, BlockInfo>,
}

#[derive(Clone, Default)]
struct BlockInfo {
    position: Option<u32>,
    predecessors: SmallVec<[Block; 2]>,
    dominator: Option<Block>,
    children: SmallVec<[Block; 2]>,
    /// The block's subtree, in a preorder numbering of the dominator tree.
    first: u32,
    size: u32,
}

impl Cfg {
    pub fn new(function: &Function) -> Self {
        let order = reverse_postorder(function);
        let mut info = SecondaryMap::<Block, BlockInfo>::with_capacity(function.blocks.len());
        for (position, &block) in order.iter().enumerate() {
            info[block].position = Some(position as u32);
            for edge in function[block].terminator.edges() {
                info[edge.to].predecessors.push(block);
            }
        }
        let mut cfg = Self { order, info };
        cfg.find_dominators();
        cfg.number_tree();
        cfg
    }

    /// Cooper, Harvey and Kennedy's iteration.
    fn find_dominators(&mut self) {
        let entry = self.order[0];
        let (mut changed, mut visit) = (true, 0);
        // The last visit that climbed through each block. No visit does so twice, however many edges meet.
        let mut climbed = SecondaryMap::<Block, u32>::new();
        while std::mem::take(&mut changed) {
            for index in 1..self.order.len() {
                let block = self.order[index];
                visit += 1;
                let known = self.predecessors(block).iter().copied();
                let known = known.filter(|&from| from == entry || self.dominator(from).is_some());
                let dominator = known.reduce(|mut common, mut from| {
                    while from != common && climbed[from] != visit {
                        let lower = if self.position(from) > self.position(common) {
                            &mut from
                        } else {
                            &mut common
                        };
                        climbed[*lower] = visit;
                        *lower = self.dominator(*lower).unwrap_or(entry);
                    }
                    common
                });
                changed |=
                    std::mem::replace(&mut self.info[block].dominator, dominator) != dominator;
            }
        }
    }

    fn number_tree(&mut self) {
        for &block in self.order.iter().rev() {
            self.info[block].size += 1;
            if let Some(parent) = self.info[block].dominator {
                self.info[parent].size += self.info[block].size;
            }
        }
        let mut taken = SecondaryMap::<Block, u32>::new();
        for &block in &self.order {
            if let Some(parent) = self.info[block].dominator {
                self.info[block].first = self.info[parent].first + 1 + taken[parent];
                taken[parent] += self.info[block].size;
                self.info[parent].children.push(block);
            }
        }
    }

    pub fn is_reachable(&self, block: Block) -> bool {
        self.info[block].position.is_some()
    }

    /// A reachable block's index in [`Cfg::order`].
    pub fn position(&self, block: Block) -> u32 {
        self.info[block].position.unwrap_or(u32::MAX)
    }

    /// One entry for each edge.
    pub fn predecessors(&self, block: Block) -> &[Block] {
        &self.info[block].predecessors
    }

    /// The immediate dominator, which the entry lacks.
    pub fn dominator(&self, block: Block) -> Option<Block> {
        self.info[block].dominator
    }

    /// The blocks that this one immediately dominates, in reverse postorder.
    pub fn children(&self, block: Block) -> &[Block] {
        &self.info[block].children
    }

    /// Whether every path to `b` passes `a`. A block dominates itself.
    pub fn dominates(&self, a: Block, b: Block) -> bool {
        self.info[b].first.wrapping_sub(self.info[a].first) < self.info[a].size
    }

    pub fn common_dominator(&self, mut a: Block, mut b: Block) -> Block {
        while a != b {
            let later = if self.position(a) > self.position(b) { &mut a } else { &mut b };
            *later =
                self.dominator(*later).expect("only the entry, which is first, has no dominator");
        }
        a
    }

    /// The dominator tree in preorder.
    pub fn preorder(&self) -> Vec<Block> {
        let mut order = self.order.clone();
        for &block in &self.order {
            order[self.info[block].first as usize] = block;
        }
        order
    }

    /// Whether every cycle has one way in.
    pub fn is_reducible(&self) -> bool {
        self.order.iter().all(|&to| {
            self.predecessors(to)
                .iter()
                .all(|&from| self.position(from) < self.position(to) || self.dominates(to, from))
        })
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Loop(u32);
entity_impl!(Loop, "loop");

pub struct LoopData {
    pub header: Block,
    pub parent: Option<Loop>,
    /// In reverse postorder, those of inner loops included.
    pub blocks: Vec<Block>,
}

/// The natural loops, numbered so that inner ones come before those around them.
pub struct Loops {
    pub loops: PrimaryMap<Loop, LoopData>,
    innermost: SecondaryMap<Block, Option<Loop>>,
}

impl Loops {
    pub fn new(cfg: &Cfg) -> Self {
        let mut this = Self { loops: PrimaryMap::new(), innermost: SecondaryMap::new() };
        for &header in cfg.order.iter().rev() {
            let latches = cfg
                .predecessors(header)
                .iter()
                .copied()
                .filter(|&from| cfg.dominates(header, from));
            let mut work: Vec<Block> = latches.collect();
            if work.is_empty() {
                continue;
            }
            let id = this.loops.push(LoopData { header, parent: None, blocks: Vec::new() });
            this.innermost[header] = Some(id);
            while let Some(block) = work.pop() {
                match this.around(block).last() {
                    None => {
                        this.innermost[block] = Some(id);
                        work.extend(cfg.predecessors(block));
                    }
                    Some(inner) if inner != id => {
                        this.loops[inner].parent = Some(id);
                        work.extend(cfg.predecessors(this.loops[inner].header));
                    }
                    Some(_) => {}
                }
            }
        }
        for &block in &cfg.order {
            let mut next = this.innermost[block];
            while let Some(id) = next {
                this.loops[id].blocks.push(block);
                next = this.loops[id].parent;
            }
        }
        this
    }

    pub fn innermost(&self, block: Block) -> Option<Loop> {
        self.innermost[block]
    }

    /// The loops that hold `block`, from the inside out.
    pub fn around(&self, block: Block) -> impl Iterator<Item = Loop> + use<'_> {
        std::iter::successors(self.innermost[block], |&id| self.loops[id].parent)
    }

    pub fn contains(&self, id: Loop, block: Block) -> bool {
        self.around(block).any(|other| other == id)
    }

    /// The loop whose header is `block`.
    pub fn headed_by(&self, block: Block) -> Option<Loop> {
        self.innermost[block].filter(|&id| self.loops[id].header == block)
    }
}

impl std::ops::Index<Loop> for Loops {
    type Output = LoopData;
    fn index(&self, id: Loop) -> &LoopData {
        &self.loops[id]
    }
}
