//! The IR's instructions, but for builtins.

use oxcl_ir::{
    self as ir, AddressSpace, AtomicOp, BinaryOp, Cast, Extent, Fenced, Flags, Intrinsic, Node,
    Opaque, Ordering, Query, Scalar, Scope, Symbol, Type, Value,
};
use spirv::{
    BuiltIn, Capability, Decoration, FPFastMathMode, FPRoundingMode, MemoryAccess, Op,
    OpenclStd100Op,
};

use super::body::Body;
use crate::mapping::*;
use crate::{Id, Result, Version};

fn extended_op(op: &ir::Op) -> Option<OpenclStd100Op> {
    use OpenclStd100Op::*;
    Some(match *op {
        ir::Op::Binary(BinaryOp::SMin) => s_min,
        ir::Op::Binary(BinaryOp::SMax) => s_max,
        ir::Op::Binary(BinaryOp::UMin) => u_min,
        ir::Op::Binary(BinaryOp::UMax) => u_max,
        ir::Op::Intrinsic(intrinsic) => match intrinsic {
            Intrinsic::FAbs => fabs,
            Intrinsic::Sqrt => sqrt,
            Intrinsic::Floor => floor,
            Intrinsic::Ceil => ceil,
            Intrinsic::FTrunc => trunc,
            Intrinsic::Rint => rint,
            Intrinsic::Fma => fma,
            Intrinsic::MulAdd => mad,
            Intrinsic::FMin => fmin,
            Intrinsic::FMax => fmax,
            Intrinsic::CopySign => copysign,
            Intrinsic::Abs => s_abs,
            Intrinsic::Clz => clz,
            Intrinsic::Ctz => ctz,
            Intrinsic::Popcount => popcount,
            Intrinsic::FunnelLeft => rotate,
            Intrinsic::SMulHigh => s_mul_hi,
            Intrinsic::UMulHigh => u_mul_hi,
            Intrinsic::SAddSat => s_add_sat,
            Intrinsic::UAddSat => u_add_sat,
            Intrinsic::SSubSat => s_sub_sat,
            Intrinsic::USubSat => u_sub_sat,
            Intrinsic::FNeg | Intrinsic::ByteSwap | Intrinsic::BitReverse | Intrinsic::Scale => {
                return None;
            }
        },
        _ => return None,
    })
}

fn memory_operands(align: u32, flags: Flags) -> [u32; 2] {
    let mut mask = MemoryAccess::ALIGNED;
    mask.set(MemoryAccess::VOLATILE, flags.contains(Flags::VOLATILE));
    [mask.bits(), align]
}

impl Body<'_, '_> {
    /// Writes an instruction that has been legalized, and gives its result.
    pub fn instruction(&mut self, node: &Node) -> Result<Option<Id>> {
        let (function, ty) = (self.function, node.ty);
        match node.op {
            ir::Op::Builtin(ref signature) => return self.builtin(signature, node),
            ir::Op::Cast(cast) => return self.cast(cast, node).map(Some),
            ir::Op::Atomic(op, ordering, scope) => return self.atomic(op, ordering, scope, node),
            ir::Op::CallIndirect => bail!("SPIR-V has no function pointers"),
            ir::Op::Native(_) => bail!("SPIR-V has no `asm` statements"),
            _ => {}
        }
        let mut operands = self.values(&node.args)?;
        if let Some(op) = extended_op(&node.op) {
            // What is left of funnel shifts is rotations, whose first two operands are the same.
            return self
                .extended(op, ty, &operands[usize::from(op == OpenclStd100Op::rotate)..])
                .map(Some);
        }
        let lane = node
            .args
            .last()
            .and_then(|&index| function.as_bits(index))
            .filter(|&lane| lane < function.ty(node.args[0]).lanes.into());
        let op = match node.op {
            ir::Op::Binary(op) => {
                let id = self.emit(
                    if ty.is_bool() { LOGICAL.find(op)? } else { BINARY.find(op)? },
                    ty,
                    &operands,
                )?;
                self.assume(id, op, node.flags);
                return Ok(Some(id));
            }
            ir::Op::Compare(_) if function.ty(node.args[0]).is_bool() => Op::LogicalEqual,
            ir::Op::Compare(predicate) => COMPARISONS.find(predicate)?,
            ir::Op::Select => Op::Select,
            ir::Op::Intrinsic(Intrinsic::FNeg) => Op::FNegate,
            ir::Op::Intrinsic(Intrinsic::BitReverse) => {
                self.out().require(Capability::BitInstructions).map(|()| Op::BitReverse)?
            }
            ir::Op::PtrAdd => Op::PtrAccessChain,
            ir::Op::Splat | ir::Op::Build => {
                operands.resize(ty.lanes.into(), operands[0]);
                Op::CompositeConstruct
            }
            ir::Op::Extract | ir::Op::Insert if let Some(lane) = lane => {
                operands.pop();
                operands.reverse();
                operands.push(lane as u32);
                if node.op == ir::Op::Extract { Op::CompositeExtract } else { Op::CompositeInsert }
            }
            ir::Op::Extract => Op::VectorExtractDynamic,
            ir::Op::Insert => Op::VectorInsertDynamic,
            ir::Op::Shuffle(ref lanes) => {
                operands.extend(lanes.iter().copied().map(u32::from));
                Op::VectorShuffle
            }
            ir::Op::Load { align } => {
                operands = [
                    &[self.pointer_to(node.args[0], ty)?],
                    &memory_operands(align, node.flags)[..],
                ]
                .concat();
                Op::Load
            }
            ir::Op::Query(query) => return self.query(query, ty).map(Some),
            ir::Op::Call(callee) => {
                for (operand, param) in
                    operands.iter_mut().zip(&self.writer.module.functions[callee].params)
                {
                    if param.aggregate.is_some() {
                        let ty = self.out().parameter(param)?;
                        *operand = self.emit_as(Op::Bitcast, ty, &[*operand]);
                    }
                }
                operands.insert(0, self.writer.symbols[&Symbol::Function(callee)]);
                Op::FunctionCall
            }
            _ => return self.effect(node, operands).map(|()| None),
        };
        self.emit(op, ty, &operands).map(Some)
    }

    /// The instructions with no result.
    fn effect(&mut self, node: &Node, mut operands: Vec<Id>) -> Result {
        let op = match node.op {
            ir::Op::Store { align } => {
                operands[0] = self.pointer_to(node.args[0], self.function.ty(node.args[1]))?;
                operands.extend(memory_operands(align, node.flags));
                Op::Store
            }
            ir::Op::MemCopy { align } | ir::Op::MemSet { align } => {
                if let (ir::Op::MemSet { .. }, Some(size)) =
                    (&node.op, self.function.as_bits(node.args[2]))
                {
                    let zeros = self.out().zeros(Extent { size, align })?;
                    self.added.zeros.push(zeros);
                    operands[1] = self.address(zeros, Type::ptr(AddressSpace::Constant))?;
                }
                operands.extend(memory_operands(align, node.flags));
                Op::CopyMemorySized
            }
            ir::Op::Fence(ordering, scope, fenced) => {
                operands = self.synchronization(scope, ordering, fenced)?.into();
                Op::MemoryBarrier
            }
            ir::Op::Barrier { among, visible, fenced } => {
                operands.push(self.out().uint(SCOPES.find(among)?)?);
                operands.extend(self.synchronization(visible, Ordering::SeqCst, fenced)?);
                Op::ControlBarrier
            }
            ref op => bail!("the operation {op:?} has no SPIR-V form"),
        };
        self.code.emit(op, &operands);
        Ok(())
    }

    pub fn extended(&mut self, op: OpenclStd100Op, ty: Type, operands: &[u32]) -> Result<Id> {
        let set = self.out().opencl_std();
        self.emit(Op::ExtInst, ty, &[&[set, op as u32], operands].concat())
    }

    pub fn pointer_to(&mut self, pointer: Value, pointee: Type) -> Result<Id> {
        let (id, space) = (self.value(pointer)?, self.function.ty(pointer).space());
        let Some(space) = space.filter(|_| pointee != Type::I8) else { return Ok(id) };
        let ty = self.out().pointer_to(space, pointee)?;
        Ok(self.emit_as(Op::Bitcast, ty, &[id]))
    }

    /// Decorates a result with what its flags let a consumer assume.
    fn assume(&mut self, id: Id, op: BinaryOp, flags: Flags) {
        let out = self.out();
        let mode: FPFastMathMode =
            FAST_MATH.0.iter().filter(|pair| flags.contains(pair.0)).map(|pair| pair.1).collect();
        if op.is_float() && !mode.is_empty() {
            out.decorate(id, Decoration::FPFastMathMode, &[mode.bits()]);
        }
        // Earlier versions would need an extension for a mere hint.
        if out.version >= Version(4)
            && matches!(op, BinaryOp::Add | BinaryOp::Sub | BinaryOp::Mul | BinaryOp::Shl)
        {
            for (flag, decoration) in
                [(Flags::NSW, Decoration::NoSignedWrap), (Flags::NUW, Decoration::NoUnsignedWrap)]
            {
                if flags.contains(flag) {
                    out.decorate(id, decoration, &[]);
                }
            }
        }
    }

    fn cast(&mut self, cast: Cast, node: &Node) -> Result<Id> {
        let (source, from, to) = (node.args[0], self.function.ty(node.args[0]), node.ty);
        if [from, to].iter().any(|ty| matches!(ty.scalar, Scalar::Opaque(_))) {
            return self.cast_handle(source, to);
        }
        let op = match cast {
            Cast::Space if to.space() == Some(AddressSpace::Generic) => Op::PtrCastToGeneric,
            Cast::Space => Op::GenericCastToPtr,
            _ => CASTS.find(cast)?,
        };
        self.convert(op, node, matches!(cast, Cast::FpToSiSat | Cast::FpToUiSat), None)
    }

    pub fn convert(
        &mut self,
        op: Op,
        node: &Node,
        saturates: bool,
        rounding: Option<FPRoundingMode>,
    ) -> Result<Id> {
        let source = self.value(node.args[0])?;
        let id = self.emit(op, node.ty, &[source])?;
        if saturates {
            self.out().decorate(id, Decoration::SaturatedConversion, &[]);
        }
        if let Some(mode) = rounding {
            self.out().decorate(id, Decoration::FPRoundingMode, &[mode as u32]);
        }
        Ok(id)
    }

    /// SPIR-V gives handles no bits, so all but constants go through memory.
    fn cast_handle(&mut self, source: Value, to: Type) -> Result<Id> {
        let (ty, bits) = (self.out().ty(to)?, self.function.as_bits(source));
        if to == Type::opaque(Opaque::Sampler) {
            let Some(operands) = bits.and_then(|bits| sampler::operands(bits as u32)) else {
                bail!("SPIR-V can make a sampler only of a valid constant")
            };
            self.out().require(Capability::LiteralSampler)?;
            return Ok(self.out().declare(Op::ConstantSampler, Some(ty), &operands));
        }
        if bits == Some(0) {
            return Ok(self.out().declare(Op::ConstantNull, Some(ty), &[]));
        }
        let (from, extent) = (self.function.ty(source), self.out().layout.extent_of(to));
        let (slot, value) = (self.slot("", extent)?, self.value(source)?);
        let mut view = |ty| {
            self.out()
                .pointer_to(AddressSpace::Private, ty)
                .map(|ty| self.emit_as(Op::Bitcast, ty, &[slot]))
        };
        let (written, read) = (view(from)?, view(to)?);
        self.code.emit(Op::Store, &[written, value]);
        Ok(self.emit_as(Op::Load, ty, &[read]))
    }

    /// The ids of a scope and of memory semantics.
    fn synchronization(
        &mut self,
        scope: Scope,
        ordering: Ordering,
        fenced: Fenced,
    ) -> Result<[Id; 2]> {
        let classes = FENCED.0.iter().filter(|pair| fenced.contains(pair.0)).map(|pair| pair.1);
        let semantics = classes.fold(ORDERINGS.find(ordering)?, |all, class| all | class);
        Ok([self.out().uint(SCOPES.find(scope)?)?, self.out().uint(semantics.bits())?])
    }

    fn atomic(
        &mut self,
        op: AtomicOp,
        ordering: Ordering,
        scope: Scope,
        node: &Node,
    ) -> Result<Option<Id>> {
        use Capability::*;
        let ty = node.args.get(1).map_or(node.ty, |&value| self.function.ty(value));
        let by_width =
            |capabilities: [Capability; 3]| Some(capabilities[(ty.bits() / 32) as usize]);
        let capability = match op {
            AtomicOp::FAdd => {
                by_width([AtomicFloat16AddEXT, AtomicFloat32AddEXT, AtomicFloat64AddEXT])
            }
            AtomicOp::FMin | AtomicOp::FMax => {
                by_width([AtomicFloat16MinMaxEXT, AtomicFloat32MinMaxEXT, AtomicFloat64MinMaxEXT])
            }
            _ => (ty.bits() == 64).then_some(Int64Atomics),
        };
        capability.map_or(Ok(()), |capability| self.out().require(capability))?;
        let fenced = match self.function.ty(node.args[0]).space() {
            _ if ordering == Ordering::Relaxed => Fenced::empty(),
            Some(AddressSpace::Global) => Fenced::GLOBAL,
            Some(AddressSpace::Local) => Fenced::LOCAL,
            _ => Fenced::GLOBAL | Fenced::LOCAL,
        };
        let mut operands = vec![self.pointer_to(node.args[0], ty)?];
        operands.extend(self.synchronization(scope, ordering, fenced)?);
        if op == AtomicOp::CompareExchange {
            let on_failure = match ordering {
                Ordering::Release => Ordering::Relaxed,
                Ordering::AcqRel => Ordering::Acquire,
                same => same,
            };
            operands.push(self.synchronization(scope, on_failure, fenced)?[1]);
        }
        operands.extend(self.values(&node.args[1..])?.into_iter().rev());
        if op == AtomicOp::Store {
            self.code.emit(Op::AtomicStore, &operands);
            return Ok(None);
        }
        self.emit(ATOMICS.find(op)?, ty, &operands).map(Some)
    }

    fn query(&mut self, query: Query, ty: Type) -> Result<Id> {
        for &(input, built_in) in INPUTS {
            match input {
                Input::Query(known) if known == query => return self.input(built_in, ty),
                Input::Dimensions(along)
                    if let Some(dimension) =
                        (0..3).find(|&dimension| along(dimension) == query) =>
                {
                    let all = self.input(built_in, ty.with_lanes(3))?;
                    return self.emit(Op::CompositeExtract, ty, &[all, dimension.into()]);
                }
                _ => {}
            }
        }
        bail!("the query {query:?} has no SPIR-V form")
    }

    pub fn input(&mut self, built_in: BuiltIn, ty: Type) -> Result<Id> {
        if ty.lanes == 4 {
            self.out().require(Capability::GroupNonUniformBallot)?;
        }
        let variable = self.out().input(built_in, ty)?;
        self.added.inputs.push(variable);
        self.emit(Op::Load, ty, &[variable])
    }
}
