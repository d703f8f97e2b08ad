//! Variables, functions and kernels, as the rest of the program sees them.

use std::collections::HashMap;

use oxcl_ir::{
    self as ir, AddressSpace, Function, FunctionId, Global, Inlining, Kernel, Linkage, Param,
    Qualifiers,
};
use rustc_hash::FxHashMap;
use spirv::{ExecutionMode, ExecutionModel, FunctionControl, LinkageType, Op, StorageClass};

use super::constants::Constant;
use super::types::Type;
use super::unsupported::survivable;
use super::{Inst, Item, Reader};
use crate::mapping::{ARGUMENT_QUALIFIERS, ARGUMENT_TYPES, HINT_ELEMENTS, INPUTS};
use crate::{Id, Result};

impl Reader<'_> {
    /// A symbol's name and linkage, and whether another module defines it.
    fn linkage(&self, id: Id) -> Result<(String, Linkage, bool)> {
        let decorations = self.decorations(id);
        let Some((name, kind)) = &decorations.linkage else {
            return Ok((decorations.name(), Linkage::Internal, false));
        };
        self.spend(name.len() as u64)?;
        let linkage = if matches!(kind, LinkageType::Export | LinkageType::Import) {
            Linkage::External
        } else {
            Linkage::Weak
        };
        Ok((name.to_string(), linkage, *kind == LinkageType::Import))
    }

    pub(super) fn declare_variable(&mut self, inst: &mut Inst) -> Result {
        let [ty, id] = inst.words()?;
        let class = inst.named(StorageClass::from_u32)?;
        // Early producers put built-in variables in constant memory.
        if let Some(built_in) = self.decorations(id).built_in {
            let Some(&(input, _)) = INPUTS.iter().find(|pair| pair.1 == built_in) else {
                unsupported!("built-in {built_in:?} is not supported")
            };
            return self.define(id, Item::Input(input));
        }
        ensure!(class != StorageClass::Input, "an input variable must be a built-in");
        let (space, pointee) = self.pointee(ty)?;
        let is_shared =
            matches!(space, AddressSpace::Global | AddressSpace::Constant | AddressSpace::Local);
        ensure!(is_shared, "a variable outside functions cannot have storage class {class:?}");
        let mut extent = self.extent(pointee)?;
        extent.align = self.alignment(id, extent.align)?;
        let (name, linkage, is_imported) = self.linkage(id)?;
        let initializer = (!is_imported).then(ir::Initializer::default);
        let global = self.module.globals.push(Global { name, linkage, space, extent, initializer });
        self.define(id, Item::Constant(ty, Constant::Address(global, 0)))
    }

    /// Comes after every declaration, since an initializer may point to a later variable.
    pub(super) fn initialize_variable(&mut self, inst: &mut Inst) -> Result {
        let [ty, id, _class] = inst.words()?;
        let (Some(value), Ok((_, &Constant::Address(global, _)))) =
            (inst.optional(), self.constant(id))
        else {
            return Ok(());
        };
        let (space, pointee) = self.pointee(ty)?;
        let initializer = self.initializer(pointee, &self.constant_of(value, pointee)?)?;
        if space == AddressSpace::Local {
            let is_blank = initializer.bytes.is_empty() && initializer.pointers.is_empty();
            ensure!(is_blank, "a Workgroup variable cannot have an initializer");
        }
        self.module.globals[global].initializer = Some(initializer);
        Ok(())
    }

    pub(super) fn declare_function(
        &mut self,
        inst: &mut Inst,
        body: &[Inst],
    ) -> Result<FunctionId> {
        let [_result, id, control, ty] = inst.words()?;
        let Type::Function { result, params: types } = self.ty(ty)? else {
            bail!("%{ty} is not a function type")
        };
        let mut params = Vec::new();
        let result = if self.is_aggregate(*result) {
            params.push(Param { qualifiers: Qualifiers::RESULT, ..self.parameter(*result, 0)? });
            ir::Type::VOID
        } else {
            self.value_type(*result)?
        };
        let declared: Vec<_> =
            body.iter().filter(|inst| inst.op == Op::FunctionParameter).collect();
        ensure!(
            declared.len() == types.len(),
            "its type has {} parameters, and it has {}",
            types.len(),
            declared.len()
        );
        for (&&(mut inst), &ty) in declared.iter().zip(types.iter()) {
            let [own, id] = inst.words()?;
            ensure!(self.is_alike(own, ty), "parameter %{id} does not have the type %{ty}");
            params.push(self.parameter(own, id)?);
        }
        let (name, linkage, _) = self.linkage(id)?;
        let has_body = body.iter().any(|inst| inst.op == Op::Label);
        ensure!(
            has_body || linkage != Linkage::Internal,
            "function %{id} has no body, and is not imported"
        );
        let mut function = Function::new(name, linkage, params, result);
        // `Inline` is a hint, and `DontInline` stands on every function of an unoptimised module.
        if FunctionControl::from_bits_retain(control).contains(FunctionControl::INLINE) {
            function.inlining = Inlining::Always;
        }
        let function = self.module.functions.push(function);
        self.imports.extend((!has_body).then_some(function));
        self.define(id, Item::Function(ty, function))?;
        Ok(function)
    }

    fn parameter(&self, ty: Id, id: Id) -> Result<Param> {
        let decorations = self.decorations(id);
        let mut qualifiers = decorations.qualifiers.unwrap_or(Qualifiers::empty());
        let private = ir::Type::ptr(AddressSpace::Private);
        let (ty, held) = match self.pointee(ty) {
            Ok((AddressSpace::Private, to))
                if decorations.is_by_value || qualifiers.contains(Qualifiers::RESULT) =>
            {
                (private, Some(to))
            }
            _ if self.is_aggregate(ty) => (private, Some(ty)),
            _ => (self.value_type(ty)?, None),
        };
        let mut aggregate = held.map(|held| self.extent(held)).transpose()?;
        match &mut aggregate {
            Some(extent) => {
                extent.align = self.alignment(id, extent.align)?;
                qualifiers &= Qualifiers::RESULT;
            }
            None => qualifiers -= Qualifiers::RESULT,
        }
        Ok(Param { name: decorations.name(), aggregate, qualifiers, ..Param::new(ty) })
    }

    /// A function and its type.
    pub(super) fn function(&self, id: Id) -> Result<(Id, FunctionId)> {
        match self.item(id)? {
            Some(&Item::Function(ty, function)) => Ok((ty, function)),
            _ => bail!("%{id} is not a function"),
        }
    }

    pub(super) fn make_kernels(&mut self, insts: &[Inst]) -> Result {
        let mut modes = FxHashMap::<Id, Kernel>::default();
        for inst in
            insts.iter().filter(|inst| matches!(inst.op, Op::ExecutionMode | Op::ExecutionModeId))
        {
            let id = inst.reading(Inst::word)?;
            let read = |inst: &mut Inst| {
                inst.word().and_then(|_| self.execution_mode(modes.entry(id).or_default(), inst))
            };
            if let Err(error) = inst.reading(read) {
                self.items.insert(id, Item::Unsupported(survivable(error)?));
            }
        }
        let mut kernels = HashMap::new();
        for inst in insts.iter().filter(|inst| inst.op == Op::EntryPoint) {
            inst.reading(|inst| {
                let model = inst.named(ExecutionModel::from_u32)?;
                ensure!(
                    model == ExecutionModel::Kernel,
                    "{model:?} is a shader's execution model, and OpenCL runs only kernels"
                );
                let (id, name) = (inst.word()?, inst.string()?);
                let kernel = Kernel {
                    uniform_groups: self.options.uniform_groups,
                    ..modes.get(&id).cloned().unwrap_or_default()
                };
                let function =
                    self.function(id).map(|it| it.1).or_else(|error| self.stand_in(error))?;
                if let Some(function) = self.make_kernel(function, &name, kernel)? {
                    ensure!(kernels.insert(name, function).is_none(), "two kernels have its name");
                }
                Ok(())
            })?;
        }
        // The Khronos translator exports the function that a kernel wraps under the kernel's name.
        for function in self.module.functions.values_mut() {
            if function.kernel.is_none()
                && function.is_defined()
                && kernels.contains_key(&function.name)
            {
                function.linkage = Linkage::Internal;
            }
        }
        self.describe_arguments(&kernels);
        Ok(())
    }

    fn make_kernel(
        &mut self,
        mut id: FunctionId,
        name: &str,
        kernel: Kernel,
    ) -> Result<Option<FunctionId>> {
        let function = &self.module.functions[id];
        ensure!(function.is_defined(), "kernel `{name}` has no body");
        // The function of an enqueued block is listed as an entry point, but no host can call it.
        if function
            .params
            .first()
            .is_some_and(|param| param.ty.space() == Some(AddressSpace::Generic))
        {
            return Ok(None);
        }
        for (index, param) in function.params.iter().enumerate() {
            let is_passable = match param.ty.scalar {
                ir::Scalar::Ptr(AddressSpace::Private) => {
                    param.aggregate.is_some() && param.qualifiers.is_empty()
                }
                ir::Scalar::Opaque(
                    ir::Opaque::Event | ir::Opaque::ClkEvent | ir::Opaque::ReserveId,
                ) => false,
                scalar => {
                    !matches!(scalar, ir::Scalar::Bool | ir::Scalar::Ptr(AddressSpace::Generic))
                }
            };
            ensure!(
                is_passable,
                "parameter {index} of kernel `{name}` has type {}, which a host cannot pass",
                param.ty
            );
        }
        if function.linkage != Linkage::Internal
            && (function.name != name || function.kernel.is_some())
        {
            self.spend((function.nodes.len() * size_of::<ir::Node>()) as u64)?;
            id = self.module.functions.push(function.clone());
        }
        let function = &mut self.module.functions[id];
        if function.linkage == Linkage::Internal {
            function.linkage = Linkage::External;
        }
        (function.name, function.kernel) = (name.into(), Some(kernel));
        Ok(Some(id))
    }

    fn execution_mode(&self, kernel: &mut Kernel, inst: &mut Inst) -> Result {
        let mode = inst.named(ExecutionMode::from_u32)?;
        let mut number = || match inst.op {
            Op::ExecutionModeId => self.integer(inst.word()?).map(|bits| bits as u32),
            _ => inst.word(),
        };
        match mode {
            ExecutionMode::LocalSize | ExecutionMode::LocalSizeId => {
                kernel.required_size = Some([number()?, number()?, number()?])
            }
            ExecutionMode::LocalSizeHint | ExecutionMode::LocalSizeHintId => {
                kernel.size_hint = Some([number()?, number()?, number()?])
            }
            ExecutionMode::SubgroupSize => kernel.required_sub_group_size = Some(number()?),
            ExecutionMode::SubgroupsPerWorkgroup | ExecutionMode::SubgroupsPerWorkgroupId => {
                kernel.required_sub_groups = Some(number()?)
            }
            ExecutionMode::VecTypeHint => {
                let hint = number()?;
                let spelt = |&element| {
                    oxcl_ops::Type::Number(element, ((hint >> 16) as u8).max(1)).to_string()
                };
                kernel.vector_hint = HINT_ELEMENTS.get(usize::from(hint as u16)).map(spelt);
            }
            // The reader contracts nothing in any case.
            ExecutionMode::ContractionOff => {}
            _ => unsupported!("execution mode {mode:?} is not supported"),
        }
        Ok(())
    }

    fn describe_arguments(&mut self, kernels: &HashMap<String, FunctionId>) {
        for item in self.items.values() {
            let Item::String(text) = item else { continue };
            let (types, qualifiers) =
                (text.strip_prefix(ARGUMENT_TYPES), text.strip_prefix(ARGUMENT_QUALIFIERS));
            let Some((name, entries)) = types.or(qualifiers).and_then(|rest| rest.split_once('.'))
            else {
                continue;
            };
            let Some(&kernel) = kernels.get(name) else { continue };
            let params = &mut self.module.functions[kernel].params;
            if entries.matches(',').count() != params.len() {
                continue;
            }
            for (param, entry) in params.iter_mut().zip(entries.split(',')) {
                if types.is_some() {
                    param.type_name = entry.into();
                } else if param.aggregate.is_none() {
                    let named = entry
                        .split(' ')
                        .filter_map(|word| Qualifiers::from_name(&word.to_uppercase()));
                    param.qualifiers = named.collect::<Qualifiers>() - Qualifiers::RESULT;
                }
            }
        }
    }
}
