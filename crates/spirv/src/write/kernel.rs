//! Entry points, with their execution modes and argument information.

use std::collections::BTreeSet;

use oxcl_ir::{Function, FunctionId, Kernel, Qualifiers, Symbol, Type};
use spirv::{Capability, ExecutionMode, ExecutionModel, Op};

use super::output::{Code, Section, string};
use super::{Writer, reachable};
use crate::mapping::{ARGUMENT_QUALIFIERS, ARGUMENT_TYPES, HINT_ELEMENTS};
use crate::{Id, Result, Version};

impl Writer<'_> {
    pub(super) fn entry_point(&mut self, kernel: FunctionId, is_called: bool) -> Result {
        let function = &self.module.functions[kernel];
        let mut id = self.symbols[&Symbol::Function(kernel)];
        if is_called {
            id = self.wrapper(function, id)?;
        }
        let operands = [
            &[ExecutionModel::Kernel as u32, id],
            &string(&function.name)[..],
            &self.interface(kernel),
        ]
        .concat();
        self.out.emit(Section::EntryPoints, Op::EntryPoint, &operands);
        self.argument_information(function);
        function.kernel.as_ref().map_or(Ok(()), |kernel| self.modes(id, kernel))
    }

    /// SPIR-V has no calls of entry points.
    fn wrapper(&mut self, function: &Function, callee: Id) -> Result<Id> {
        let (id, mut code) = (self.out.id(), Code::default());
        let params = self.out.function_header(&mut code, id, function)?;
        code.emit(Op::Label, &[self.out.id()]);
        code.emit(
            Op::FunctionCall,
            &[&[self.out.ty(Type::VOID)?, self.out.id(), callee], &params[..]].concat(),
        );
        code.emit(Op::Return, &[]);
        code.emit(Op::FunctionEnd, &[]);
        self.out.append_function(code);
        Ok(id)
    }

    /// The variables that a kernel reaches, through calls and initializers. Before SPIR-V 1.4, only the inputs.
    fn interface(&self, kernel: FunctionId) -> Vec<Id> {
        let lists_all = self.out.version >= Version(4);
        let mut variables = BTreeSet::new();
        for symbol in reachable(self.module, vec![Symbol::Function(kernel)]) {
            match symbol {
                Symbol::Global(_) => variables.extend(lists_all.then(|| self.symbols[&symbol])),
                Symbol::Function(function) => {
                    let added = &self.added[&function];
                    variables.extend(
                        added.inputs.iter().chain(added.zeros.iter().filter(|_| lists_all)),
                    );
                }
            }
        }
        variables.into_iter().collect()
    }

    fn modes(&mut self, id: Id, kernel: &Kernel) -> Result {
        if kernel.required_sub_group_size.or(kernel.required_sub_groups).is_some() {
            self.out.require(Capability::SubgroupDispatch)?;
        }
        let modes = [
            // What may be contracted already is.
            (ExecutionMode::ContractionOff, Some(Vec::new())),
            (ExecutionMode::LocalSize, kernel.required_size.map(Vec::from)),
            (ExecutionMode::LocalSizeHint, kernel.size_hint.map(Vec::from)),
            (
                ExecutionMode::VecTypeHint,
                kernel.vector_hint.as_deref().and_then(vector_hint).map(|hint| vec![hint]),
            ),
            (ExecutionMode::SubgroupSize, kernel.required_sub_group_size.map(|size| vec![size])),
            (
                ExecutionMode::SubgroupsPerWorkgroup,
                kernel.required_sub_groups.map(|count| vec![count]),
            ),
        ];
        for (mode, operands) in modes {
            if let Some(operands) = operands {
                self.out.emit(
                    Section::Modes,
                    Op::ExecutionMode,
                    &[&[id, mode as u32], &operands[..]].concat(),
                );
            }
        }
        Ok(())
    }

    fn argument_information(&mut self, kernel: &Function) {
        let spelt = |qualifiers: Qualifiers| {
            qualifiers
                .iter_names()
                .map(|(name, _)| name.to_lowercase())
                .collect::<Vec<_>>()
                .join(" ")
        };
        let types: String =
            kernel.params.iter().map(|param| format!("{},", param.type_name)).collect();
        let qualifiers: String =
            kernel.params.iter().map(|param| spelt(param.qualifiers) + ",").collect();
        for (prefix, entries) in [(ARGUMENT_TYPES, types), (ARGUMENT_QUALIFIERS, qualifiers)] {
            if entries.len() > kernel.params.len() {
                self.out.declare(
                    Op::String,
                    None,
                    &string(&format!("{prefix}{}.{entries}", kernel.name)),
                );
            }
        }
    }
}

fn vector_hint(name: &str) -> Option<u32> {
    let ty: oxcl_ops::Type = name.parse().ok()?;
    let element =
        ty.element().map(|element| if element.is_float() { element } else { element.signed() })?;
    let lanes = if ty.lanes() > 1 { ty.lanes().into() } else { 0u32 };
    Some(lanes << 16 | HINT_ELEMENTS.iter().position(|&known| known == element)? as u32)
}
