//! The queries of programs and kernels.

use std::sync::Arc;

use opencl_sys::*;
use oxcl_compiler::{Access, AddressSpace, Parameter, ParameterKind, Qualifiers};

use super::Gate::{Extension, Since};
use super::queries;
use crate::program::Origin;
use crate::{Build, Context, DeviceId, Kernel, KernelOnDevice, Object, Program, Result, ensure};

queries! {
    program: Program, |_, _| false;
    [Since(1, 0)]
    ProgramReferenceCount = CL_PROGRAM_REFERENCE_COUNT: u32 => program.reference_count(),
    ProgramContext = CL_PROGRAM_CONTEXT: Arc<Context> => program.context.clone(),
    ProgramNumDevices = CL_PROGRAM_NUM_DEVICES: u32 => program.devices.len() as u32,
    ProgramDevices = CL_PROGRAM_DEVICES: Vec<Arc<DeviceId>> => program.devices.clone(),
    ProgramSource = CL_PROGRAM_SOURCE: Vec<u8> => match &program.origin {
        Origin::Source(text) => text.iter().copied().chain([0]).collect(),
        _ => vec![0],
    },
    ProgramBinarySizes = CL_PROGRAM_BINARY_SIZES: Vec<usize> => program.binaries().iter().map(Vec::len).collect(),
    [Since(1, 2)]
    ProgramNumKernels = CL_PROGRAM_NUM_KERNELS: usize => program.kernel_names()?.len(),
    ProgramKernelNames = CL_PROGRAM_KERNEL_NAMES: String => program.kernel_names()?.join(";"),
    [Since(2, 1)]
    ProgramIl = CL_PROGRAM_IL: Vec<u8> => match &program.origin {
        Origin::Il { bytes, .. } => bytes.clone(),
        _ => Vec::new(),
    },
    [Since(2, 2)]
    ProgramHasConstructors = CL_PROGRAM_SCOPE_GLOBAL_CTORS_PRESENT: bool => program.executables().map(|_| false)?,
    ProgramHasDestructors = CL_PROGRAM_SCOPE_GLOBAL_DTORS_PRESENT: bool => program.executables().map(|_| false)?,
}

queries! {
    build: Build, |_, _| false;
    [Since(1, 0)]
    BuildStatus = CL_PROGRAM_BUILD_STATUS: i32 => build.status,
    BuildOptions = CL_PROGRAM_BUILD_OPTIONS: String => build.options.clone(),
    BuildLog = CL_PROGRAM_BUILD_LOG: String => build.log.clone(),
    [Since(1, 2)]
    BinaryType = CL_PROGRAM_BINARY_TYPE: u32 => build.binary.as_ref().map_or(CL_PROGRAM_BINARY_TYPE_NONE, |binary| binary.kind() as u32),
    [Since(2, 0)]
    GlobalVariableTotalSize = CL_PROGRAM_BUILD_GLOBAL_VARIABLE_TOTAL_SIZE: usize => build.binary.as_ref().and_then(|binary| binary.globals()).map_or(0, |block| block.extent.size as usize),
}

queries! {
    kernel: Kernel, |_, _| false;
    [Since(1, 0)]
    KernelFunctionName = CL_KERNEL_FUNCTION_NAME: String => kernel.summary().name.clone(),
    KernelNumArgs = CL_KERNEL_NUM_ARGS: u32 => kernel.summary().parameters.len() as u32,
    KernelReferenceCount = CL_KERNEL_REFERENCE_COUNT: u32 => kernel.reference_count(),
    KernelContext = CL_KERNEL_CONTEXT: Arc<Context> => kernel.program.context.clone(),
    KernelProgram = CL_KERNEL_PROGRAM: Arc<Program> => kernel.program.clone(),
    [Since(1, 2)]
    KernelAttributes = CL_KERNEL_ATTRIBUTES: String => match kernel.program.origin {
        Origin::Il { .. } => String::new(),
        _ => kernel.summary().attributes.clone(),
    },
}

queries! {
    kernel: KernelOnDevice, |_, name| name == "cl_intel_required_subgroup_size";
    [Since(1, 0)]
    KernelWorkGroupSize = CL_KERNEL_WORK_GROUP_SIZE: usize => kernel.loaded()?.limits.max_work_group_size,
    KernelCompileWorkGroupSize = CL_KERNEL_COMPILE_WORK_GROUP_SIZE: Vec<usize> => kernel.summary().required_size.unwrap_or_default().map(|side| side as usize).into(),
    KernelLocalMemSize = CL_KERNEL_LOCAL_MEM_SIZE: u64 => kernel.local_bytes()?,
    [Since(1, 1)]
    KernelPreferredWorkGroupSizeMultiple = CL_KERNEL_PREFERRED_WORK_GROUP_SIZE_MULTIPLE: usize => kernel.loaded()?.limits.preferred_work_group_multiple,
    KernelPrivateMemSize = CL_KERNEL_PRIVATE_MEM_SIZE: u64 => kernel.summary().private_bytes,
    [Extension("cl_intel_required_subgroup_size")]
    // Registers are allocated at a launch. Zero would promise that nothing spills, so this counts a word for that.
    KernelSpillMemSize = CL_KERNEL_SPILL_MEM_SIZE_INTEL: u64 => kernel.summary().private_bytes.max(8),
}

/// A kernel on a device, with the sizes that the application gives for a sub-group query.
pub struct SubGroups {
    pub kernel: KernelOnDevice,
    pub input: Vec<usize>,
    /// How many dimensions an answer that is a local size should have.
    pub dimensions: usize,
}

impl SubGroups {
    fn local_size(&self) -> Result<[usize; 3]> {
        ensure!(
            (1..=3).contains(&self.input.len()),
            CL_INVALID_VALUE,
            "the input is not a local size"
        );
        Ok(std::array::from_fn(|axis| self.input.get(axis).copied().unwrap_or(1)))
    }

    fn count(&self) -> Result<usize> {
        ensure!(self.input.len() == 1, CL_INVALID_VALUE, "the input is not a number of sub-groups");
        Ok(self.input[0])
    }
}

queries! {
    it: SubGroups, |_, name| name == "cl_intel_required_subgroup_size";
    [Since(2, 1)]
    MaxSubGroupSizeForNdRange = CL_KERNEL_MAX_SUB_GROUP_SIZE_FOR_NDRANGE: usize => it.kernel.sub_group_size(it.local_size()?)?,
    SubGroupCountForNdRange = CL_KERNEL_SUB_GROUP_COUNT_FOR_NDRANGE: usize => it.kernel.sub_group_count(it.local_size()?)?,
    LocalSizeForSubGroupCount = CL_KERNEL_LOCAL_SIZE_FOR_SUB_GROUP_COUNT: Vec<usize> => it.kernel.local_size_for_sub_groups(it.count()?)?[..it.dimensions.clamp(1, 3)].into(),
    KernelMaxNumSubGroups = CL_KERNEL_MAX_NUM_SUB_GROUPS: usize => it.kernel.max_sub_group_count()?,
    KernelCompileNumSubGroups = CL_KERNEL_COMPILE_NUM_SUB_GROUPS: usize => it.kernel.summary().required_sub_groups.unwrap_or(0) as usize,
    [Extension("cl_intel_required_subgroup_size")]
    KernelCompileSubGroupSize = CL_KERNEL_COMPILE_SUB_GROUP_SIZE_INTEL: usize => it.kernel.summary().required_sub_group_size.unwrap_or(0) as usize,
}

queries! {
    parameter: Parameter, |_, _| false;
    [Since(1, 2)]
    ArgAddressQualifier = CL_KERNEL_ARG_ADDRESS_QUALIFIER: u32 => match parameter.kind {
        ParameterKind::Pointer(AddressSpace::Local) => CL_KERNEL_ARG_ADDRESS_LOCAL,
        ParameterKind::Pointer(AddressSpace::Constant) => CL_KERNEL_ARG_ADDRESS_CONSTANT,
        ParameterKind::Pointer(_) | ParameterKind::Image(..) => CL_KERNEL_ARG_ADDRESS_GLOBAL,
        _ => CL_KERNEL_ARG_ADDRESS_PRIVATE,
    },
    ArgAccessQualifier = CL_KERNEL_ARG_ACCESS_QUALIFIER: u32 => match parameter.kind {
        ParameterKind::Image(_, access) | ParameterKind::Pipe(access) => match access {
            Access::ReadOnly => CL_KERNEL_ARG_ACCESS_READ_ONLY,
            Access::WriteOnly => CL_KERNEL_ARG_ACCESS_WRITE_ONLY,
            Access::ReadWrite => CL_KERNEL_ARG_ACCESS_READ_WRITE,
        },
        _ => CL_KERNEL_ARG_ACCESS_NONE,
    },
    ArgTypeName = CL_KERNEL_ARG_TYPE_NAME: String => known(&parameter.type_name)?,
    ArgTypeQualifier = CL_KERNEL_ARG_TYPE_QUALIFIER: u64 => type_qualifier(parameter).into(),
    ArgName = CL_KERNEL_ARG_NAME: String => known(&parameter.name)?,
}

fn known(name: &str) -> Result<String> {
    ensure!(!name.is_empty(), CL_KERNEL_ARG_INFO_NOT_AVAILABLE, "the program does not name it");
    Ok(name.into())
}

fn type_qualifier(parameter: &Parameter) -> cl_kernel_arg_type_qualifier {
    let space = match parameter.kind {
        ParameterKind::Pointer(space) => space,
        ParameterKind::Pipe(_) => return CL_KERNEL_ARG_TYPE_PIPE,
        _ => return CL_KERNEL_ARG_TYPE_NONE,
    };
    let implied =
        if space == AddressSpace::Constant { Qualifiers::CONST } else { Qualifiers::empty() };
    let bits = [
        (Qualifiers::CONST, CL_KERNEL_ARG_TYPE_CONST),
        (Qualifiers::RESTRICT, CL_KERNEL_ARG_TYPE_RESTRICT),
        (Qualifiers::VOLATILE, CL_KERNEL_ARG_TYPE_VOLATILE),
    ];
    bits.iter()
        .filter(|(qualifier, _)| (parameter.qualifiers | implied).contains(*qualifier))
        .map(|(_, bit)| bit)
        .sum()
}
