//! The rules of `cl_mem_flags`.

use opencl_sys::*;

use crate::{Result, ensure};

pub(super) const KERNEL_ACCESS: cl_mem_flags =
    CL_MEM_READ_WRITE | CL_MEM_WRITE_ONLY | CL_MEM_READ_ONLY;
const HOST_ACCESS: cl_mem_flags =
    CL_MEM_HOST_WRITE_ONLY | CL_MEM_HOST_READ_ONLY | CL_MEM_HOST_NO_ACCESS;
const HOST_POINTER: cl_mem_flags =
    CL_MEM_USE_HOST_PTR | CL_MEM_ALLOC_HOST_PTR | CL_MEM_COPY_HOST_PTR;
pub(super) const ALL: cl_mem_flags = KERNEL_ACCESS | HOST_ACCESS | HOST_POINTER;

/// Checks that the flags are among those `allowed`, and do not contradict each other.
pub(super) fn check(flags: cl_mem_flags, allowed: cl_mem_flags) -> Result<()> {
    ensure!(
        flags & !allowed == 0,
        CL_INVALID_VALUE,
        "the flags {:#x} are not allowed here",
        flags & !allowed
    );
    let exclusive = [
        KERNEL_ACCESS,
        HOST_ACCESS,
        CL_MEM_USE_HOST_PTR | CL_MEM_ALLOC_HOST_PTR,
        CL_MEM_USE_HOST_PTR | CL_MEM_COPY_HOST_PTR,
    ];
    for group in exclusive {
        ensure!(
            (flags & group).count_ones() <= 1,
            CL_INVALID_VALUE,
            "the flags {:#x} exclude each other",
            flags & group
        );
    }
    Ok(())
}

pub(super) fn check_host_pointer(flags: cl_mem_flags, host_pointer: u64) -> Result<()> {
    let is_needed = flags & (CL_MEM_USE_HOST_PTR | CL_MEM_COPY_HOST_PTR) != 0;
    ensure!(
        is_needed == (host_pointer != 0),
        CL_INVALID_HOST_PTR,
        "a host pointer goes with CL_MEM_USE_HOST_PTR or CL_MEM_COPY_HOST_PTR, and only with them"
    );
    Ok(())
}

/// The flags of an object that views another's memory. It may allow less than its parent.
pub(super) fn inherit(flags: cl_mem_flags, parent: cl_mem_flags) -> Result<cl_mem_flags> {
    check(flags, KERNEL_ACCESS | HOST_ACCESS)?;
    let narrow = |group, widest, narrowest| {
        let (own, inherited) = (flags & group, parent & group);
        let is_narrower =
            [0, inherited, narrowest].contains(&own) || [0, widest].contains(&inherited);
        ensure!(
            is_narrower,
            CL_INVALID_VALUE,
            "the flag {own:#x} allows what the parent's {inherited:#x} forbids"
        );
        Ok(if own == 0 { inherited } else { own })
    };
    Ok(narrow(KERNEL_ACCESS, CL_MEM_READ_WRITE, 0)?
        | narrow(HOST_ACCESS, 0, CL_MEM_HOST_NO_ACCESS)?
        | (parent & HOST_POINTER))
}
