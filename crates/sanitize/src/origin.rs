//! Traces each pointer of a kernel to an object and an offset, which become values of their own.

use std::collections::BTreeSet;
use std::ops::Range;

use oxcl_ir::*;
use rustc_hash::FxHashMap;

use crate::emit::is_call;
use crate::prepare::VARIABLE_MARK;
use crate::{Memory, Object, Size};

/// The widest grain that an object can have.
pub const WIDEST_GRAIN: u32 = 16;

/// Where a pointer points, as two `i64` values.
#[derive(Clone, Copy)]
pub struct Origin {
    pub object: Value,
    pub offset: Value,
}

/// The indices of the objects that a pointer may come from. `None` is an unknown origin.
pub type Candidates = BTreeSet<Option<usize>>;

#[derive(Default)]
pub struct Origins {
    pub objects: Vec<Object>,
    /// For each object, a value that is its start.
    pub starts: Vec<Value>,
    /// The values that are the start of an object.
    roots: FxHashMap<Value, usize>,
    candidates: FxHashMap<Value, Candidates>,
    origins: FxHashMap<Value, Origin>,
}

fn is_pointer(function: &Function, value: Value) -> bool {
    function.ty(value).space().is_some() && !function.ty(value).is_vector()
}

/// The pointers that an instruction's result is derived from.
fn sources(node: &Node) -> Option<&[Value]> {
    match node.op {
        Op::PtrAdd | Op::Cast(Cast::Space) => Some(&node.args[..1]),
        Op::Select => Some(&node.args[1..]),
        _ => None,
    }
}

impl Origins {
    /// Adds the object and offset of every pointer to `function`.
    pub fn trace(
        function: &mut Function,
        globals: &PrimaryMap<GlobalId, Global>,
        variables: &[(String, Range<u64>)],
    ) -> Self {
        let mut this = Self::default();
        let order = cfg::prune(function);
        this.find_objects(function, globals, variables);
        this.find_candidates(function, &order);

        let mut merges = FxHashMap::<Block, Vec<usize>>::default();
        for &block in &order[1..] {
            for (index, param) in function[block].params.clone().into_iter().enumerate() {
                if is_pointer(function, param) {
                    let [object, offset] = [(); 2].map(|()| function.add_param(block, Type::I64));
                    this.origins.insert(param, Origin { object, offset });
                    merges.entry(block).or_default().push(index);
                }
            }
        }
        for block in order {
            let insts = std::mem::take(&mut function[block].insts);
            let mut terminator = std::mem::take(&mut function[block].terminator);
            let mut builder = Builder::new(function, block);
            for inst in insts {
                builder.function[block].insts.push(inst);
                if is_pointer(builder.function, inst) {
                    let origin = this.derive(&mut builder, inst);
                    this.origins.insert(inst, origin);
                }
            }
            for edge in terminator.edges_mut() {
                for &index in merges.get(&edge.to).into_iter().flatten() {
                    let Origin { object, offset } = this.of(&mut builder, edge.args[index]);
                    edge.args.extend([object, offset]);
                }
            }
            builder.terminate(terminator);
        }
        this
    }

    fn find_objects(
        &mut self,
        function: &Function,
        globals: &PrimaryMap<GlobalId, Global>,
        variables: &[(String, Range<u64>)],
    ) {
        let memory = |space| match space {
            AddressSpace::Private => Memory::Private,
            AddressSpace::Local => Memory::Local,
            AddressSpace::Constant => Memory::Constant,
            AddressSpace::Global | AddressSpace::Generic => Memory::Global,
        };
        let mut by_node = FxHashMap::default();
        for value in function.uses() {
            let node = &function[value];
            let Some(space) = node.ty.space().filter(|_| !self.roots.contains_key(&value)) else {
                continue;
            };
            let argument = function.arguments().iter().position(|&argument| argument == value);
            let (name, size) = match (&node.op, argument) {
                (_, Some(index)) => {
                    let param = &function.params[index];
                    let by_value = param.aggregate.map(|extent| Size::Bytes(extent.size));
                    let name = Some(param.name.clone()).filter(|name| !name.is_empty());
                    (
                        name.unwrap_or(format!("argument {index}")),
                        by_value.unwrap_or(Size::Argument(index)),
                    )
                }
                (&Op::Const(Const::Slot(slot)), _) => (
                    function.slots[slot].name.clone(),
                    Size::Bytes(function.slots[slot].extent.size),
                ),
                (&Op::Const(Const::Global(id)), _) => {
                    (globals[id].name.clone(), Size::Bytes(globals[id].extent.size))
                }
                _ if is_call(node, VARIABLE_MARK) => {
                    let offset = function.as_bits(node.args[1]);
                    let variable = variables.iter().rfind(|(_, bytes)| Some(bytes.start) == offset);
                    let Some((name, bytes)) = variable else { continue };
                    (
                        name.clone(),
                        Size::Variable { offset: bytes.start, bytes: bytes.end - bytes.start },
                    )
                }
                _ => continue,
            };
            let index = *by_node.entry((node.op.clone(), argument, size)).or_insert_with(|| {
                self.starts.push(value);
                self.objects.push(Object {
                    name,
                    memory: memory(space),
                    size,
                    grain: WIDEST_GRAIN,
                });
                self.objects.len() - 1
            });
            self.roots.insert(value, index);
        }
    }

    fn find_candidates(&mut self, function: &Function, order: &[Block]) {
        let mut flows = Vec::new();
        for block in order.iter().map(|&block| &function[block]) {
            for &inst in &block.insts {
                flows.extend(
                    sources(&function[inst]).into_iter().flatten().map(|&from| (from, inst)),
                );
            }
            for edge in block.terminator.edges() {
                flows.extend(
                    edge.args.iter().copied().zip(function[edge.to].params.iter().copied()),
                );
            }
        }
        flows.retain(|&(_, to)| is_pointer(function, to));
        self.candidates = flows.iter().map(|&(_, to)| (to, Candidates::new())).collect();
        let mut changed = true;
        while std::mem::take(&mut changed) {
            for &(from, to) in &flows {
                for candidate in self.candidates(from) {
                    changed |= self.candidates.entry(to).or_default().insert(candidate);
                }
            }
        }
    }

    pub fn candidates(&self, pointer: Value) -> Candidates {
        let derived = self.candidates.get(&pointer).cloned();
        derived.unwrap_or_else(|| [self.roots.get(&pointer).copied()].into())
    }

    /// The origin of a pointer that is available where the builder stands.
    pub fn of(&self, builder: &mut Builder<'_>, pointer: Value) -> Origin {
        self.origins.get(&pointer).copied().unwrap_or_else(|| {
            let object = match self.roots.get(&pointer) {
                Some(&index) => builder.int(Type::I64, index as i64 + 1),
                None => builder.cast(Cast::PtrToInt, pointer, Type::I64),
            };
            Origin { object, offset: builder.int(Type::I64, 0) }
        })
    }

    fn derive(&self, builder: &mut Builder<'_>, inst: Value) -> Origin {
        let Node { op, args, .. } = builder.function[inst].clone();
        match op {
            Op::Cast(Cast::Space) => self.of(builder, args[0]),
            Op::PtrAdd => {
                let Origin { object, offset } = self.of(builder, args[0]);
                Origin { object, offset: builder.binary(BinaryOp::Add, offset, args[1]) }
            }
            Op::Select => {
                let [first, second] = [1, 2].map(|index| self.of(builder, args[index]));
                Origin {
                    object: builder.select(args[0], first.object, second.object),
                    offset: builder.select(args[0], first.offset, second.offset),
                }
            }
            _ => self.of(builder, inst),
        }
    }
}
