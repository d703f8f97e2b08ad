//! The size of sub-groups in kernels that require none.

use oxcl_ir::{FunctionId, Module};
use oxcl_target::Target;

use crate::{KernelSummary, Uses};

/// A program in which most kernels require one size was written for that size, and its other kernels tend to count on
/// it without saying so. They get it too.
pub(crate) fn share_required_size(kernels: &mut [KernelSummary], target: &Target) {
    let users = || kernels.iter().filter(|kernel| kernel.uses.contains(Uses::SUB_GROUPS));
    let is_most = |&&size: &&u32| {
        2 * users().filter(|it| it.required_sub_group_size == Some(size)).count() > users().count()
    };
    let size = target.sub_group_sizes().iter().find(is_most);
    let Some(&size) = size.filter(|_| !target.limits.has_lockstep) else { return };
    for kernel in kernels.iter_mut().filter(|kernel| kernel.uses.contains(Uses::SUB_GROUPS)) {
        kernel.sub_group_size = kernel.required_sub_group_size.unwrap_or(size);
    }
}

/// Tells later stages each size that is not the machine's own.
pub(crate) fn record_sizes(
    module: &mut Module,
    functions: &[FunctionId],
    kernels: &[KernelSummary],
    target: &Target,
) {
    for (&id, &KernelSummary { sub_group_size: size, .. }) in functions.iter().zip(kernels) {
        if let Some(kernel) = &mut module.functions[id].kernel
            && (target.limits.has_lockstep || size != target.limits.sub_group_size)
        {
            kernel.required_sub_group_size = Some(size);
        }
    }
}
