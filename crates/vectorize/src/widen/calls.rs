//! Calls that are made once for all lanes, and the widened copies of their callees.
//!
//! A copy takes a pointer to a frame, and then the arguments that are linear, as their values in the first lane. The
//! mask and the other arguments lie in the frame as vectors, and the result comes back there.

use oxcl_analysis::uniformity::Shape;
use oxcl_ir::*;
use rustc_hash::FxHashMap;

use super::{Job, Lanes, Widener};

const FRAME: Type = Type::ptr(AddressSpace::Private);
/// After this many copies of a callee, calls share one that assumes nothing. That keeps the code linear in the source.
const SPECIAL_COPIES: usize = 2;

/// What one copy of a callee assumes.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Signature {
    pub callee: FunctionId,
    pub arguments: Vec<Shape>,
    is_masked: bool,
}

/// The copies that calls have asked for. They will follow the module's functions, in this order.
pub struct Wanted {
    pub signatures: Vec<Signature>,
    first: usize,
    ids: FxHashMap<Signature, FunctionId>,
    counts: SecondaryMap<FunctionId, usize>,
}

impl Wanted {
    pub fn new(module: &Module) -> Self {
        Self {
            signatures: Vec::new(),
            first: module.functions.len(),
            ids: FxHashMap::default(),
            counts: SecondaryMap::new(),
        }
    }

    /// May weaken the signature.
    fn copy_for(&mut self, signature: &mut Signature) -> FunctionId {
        if !self.ids.contains_key(signature) && self.counts[signature.callee] >= SPECIAL_COPIES {
            signature.arguments.fill(Shape::Varying);
            signature.is_masked = true;
        }
        *self.ids.entry(signature.clone()).or_insert_with(|| {
            self.counts[signature.callee] += 1;
            self.signatures.push(signature.clone());
            FunctionId::new(self.first + self.signatures.len() - 1)
        })
    }
}

/// The copy of `job.source`, which has been planned for the signature's shapes.
pub fn callee(job: Job, signature: &Signature, wanted: &mut Wanted) -> Function {
    let source = job.source;
    let linear = source
        .params
        .iter()
        .zip(&signature.arguments)
        .filter(|(_, shape)| shape.linear().is_some());
    let params =
        [FRAME].into_iter().chain(linear.map(|(param, _)| param.ty)).map(Param::new).collect();
    let mut function =
        Function::new(format!("{}_wide", source.name), Linkage::Internal, params, Type::VOID);
    (function.inlining, function.location) = (Inlining::Never, source.location);
    function.slots.clone_from(&source.slots);
    let entry = function.define();
    let (frame, mut scalars) =
        (function.arguments()[0], function.arguments().to_vec().into_iter().skip(1));
    let out = &mut Builder::new(&mut function, entry);
    let everyone = out.int(Type::BOOL.with_lanes(job.tiling.width()), 1);
    let (mut widener, offset) = (Widener::new(out, job, wanted, everyone), &mut 0);
    widener.callers_frame = Some(frame);
    if signature.is_masked {
        widener.mask = widener.reload(frame, offset, Type::BOOL);
    }
    for (&param, shape) in source.arguments().iter().zip(&signature.arguments) {
        widener.lanes[param] = Some(match shape.linear() {
            Some((stride, _)) => Lanes::Linear(scalars.next().into_iter().collect(), stride),
            None => widener.receive(frame, offset, source.ty(param)),
        });
    }
    widener.run();
    out.ret(None);
    function
}

impl Widener<'_, '_> {
    pub(super) fn call(&mut self, callee: FunctionId, node: &Node) -> Lanes {
        oxcl_passes::Transformation::WidenedCall.fired();
        let shape = |&arg: &Value| match self.shapes[arg].linear() {
            Some((stride, false)) => Shape::Linear { stride, by_row: false },
            _ => Shape::Varying,
        };
        let mut signature = Signature {
            callee,
            arguments: node.args.iter().map(shape).collect(),
            is_masked: !self.is_full(self.mask),
        };
        let copy = self.wanted.copy_for(&mut signature);
        let frame = *self
            .frame
            .get_or_insert_with(|| self.out.function.add_slot("", Extent { size: 0, align: 64 }));
        let (mut args, mut sent, mut received) = (Values::from_slice(&[frame]), 0, 0);
        if signature.is_masked {
            self.spill(frame, &mut sent, self.mask);
        }
        for (&arg, shape) in node.args.iter().zip(&signature.arguments) {
            match shape.linear() {
                Some(_) => args.push(self.first(arg, 0)),
                None => self.send(frame, &mut sent, arg),
            }
        }
        self.out.inst(Op::Call(copy), Type::VOID, &args);
        let result = if node.ty.is_void() {
            Lanes::Fields(Vec::new())
        } else {
            self.receive(frame, &mut received, node.ty)
        };
        if let Some(&Const::Slot(slot)) = self.out.function.as_const(frame) {
            let size = &mut self.out.function.slots[slot].extent.size;
            *size = sent.max(received).max(*size);
        }
        result
    }

    pub(super) fn hand_back(&mut self, result: Value) {
        self.send(self.callers_frame.expect("only a callee has a result"), &mut 0, result);
    }

    fn send(&mut self, frame: Value, offset: &mut u64, value: Value) {
        for field in self.fields(value) {
            let vector = self.spread(&field);
            self.spill(frame, offset, vector);
        }
    }

    fn receive(&mut self, frame: Value, offset: &mut u64, ty: Type) -> Lanes {
        let mut fields: Vec<_> = (0..ty.lanes)
            .map(|_| Lanes::Varying(self.reload(frame, offset, ty.element())))
            .collect();
        if ty.is_vector() { Lanes::Fields(fields) } else { fields.remove(0) }
    }

    fn spill(&mut self, frame: Value, offset: &mut u64, vector: Value) {
        let pointer = self.place(frame, offset, self.out.ty(vector));
        self.out.spill(pointer, vector);
    }

    fn reload(&mut self, frame: Value, offset: &mut u64, scalar: Type) -> Value {
        let pointer = self.place(frame, offset, self.wide(scalar));
        self.out.reload(self.wide(scalar), pointer)
    }

    fn place(&mut self, frame: Value, offset: &mut u64, ty: Type) -> Value {
        let start = std::mem::replace(offset, *offset + self.job.layout.size_of(ty.in_memory()));
        self.out.offset(self.job.layout, frame, start as i64)
    }
}
