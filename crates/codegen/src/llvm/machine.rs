//! LLVM's target machines. Each builds tables on its first use, which is much of a small kernel's time.

use std::ptr::null_mut;
use std::sync::Once;

use llvm_sys::target::*;
use llvm_sys::target_machine::*;
use parking_lot::Mutex;

use super::Machine;
use super::session::{c_string, check};

const MOST_IDLE: usize = 4;

/// The most recently used comes last. Nobody waits for this lock, which a forked child may find taken for good.
static IDLE: Mutex<Vec<TargetMachine>> = Mutex::new(Vec::new());

pub struct TargetMachine {
    description: Machine,
    pub raw: LLVMTargetMachineRef,
}

// SAFETY: a target machine belongs to no thread or context, and this type has one owner at a time.
unsafe impl Send for TargetMachine {}

impl TargetMachine {
    /// An idle one, or else a new one.
    pub fn take(description: &Machine) -> Result<Self, String> {
        let idle = IDLE.try_lock().and_then(|mut idle| {
            let at = idle.iter().rposition(|machine| machine.description == *description)?;
            Some(idle.remove(at))
        });
        idle.map_or_else(
            || Ok(Self { raw: create_machine(description)?, description: description.clone() }),
            Ok,
        )
    }

    pub fn put_back(self) {
        let Some(mut idle) = IDLE.try_lock() else { return };
        if idle.len() == MOST_IDLE {
            idle.remove(0);
        }
        idle.push(self);
    }
}

impl Drop for TargetMachine {
    fn drop(&mut self) {
        // SAFETY: this is its only owner.
        unsafe { LLVMDisposeTargetMachine(self.raw) }
    }
}

fn create_machine(machine: &Machine) -> Result<LLVMTargetMachineRef, String> {
    initialize(machine.triple);
    let (triple, cpu, features) =
        (c_string(machine.triple)?, c_string(&machine.cpu)?, c_string(&machine.features)?);
    let level = LLVMCodeGenOptLevel::LLVMCodeGenLevelDefault;
    let (mut target, mut message) = (null_mut(), null_mut());
    // SAFETY: the strings outlive the calls, and `target` is used only once it has been found.
    unsafe {
        check(LLVMGetTargetFromTriple(triple.as_ptr(), &mut target, &mut message), message)?;
        let (relocation, model) =
            (LLVMRelocMode::LLVMRelocPIC, LLVMCodeModel::LLVMCodeModelDefault);
        Ok(LLVMCreateTargetMachine(
            target,
            triple.as_ptr(),
            cpu.as_ptr(),
            features.as_ptr(),
            level,
            relocation,
            model,
        ))
    }
}

/// Registers only the back end that `triple` needs, since each costs start-up time.
fn initialize(triple: &str) {
    macro_rules! once {
        ($($step:ident),*) => {{
            static ONCE: Once = Once::new();
            ONCE.call_once(|| {
                let _registry = REGISTRY.lock();
                // SAFETY: each step runs once, and the lock keeps two from changing LLVM's registry together.
                unsafe { $($step();)* }
            })
        }};
    }
    static REGISTRY: Mutex<()> = Mutex::new(());
    once!(set_options);
    match triple.split('-').next() {
        Some("x86_64") => once!(
            LLVMInitializeX86TargetInfo,
            LLVMInitializeX86Target,
            LLVMInitializeX86TargetMC,
            LLVMInitializeX86AsmPrinter,
            LLVMInitializeX86AsmParser
        ),
        Some("aarch64") => once!(
            LLVMInitializeAArch64TargetInfo,
            LLVMInitializeAArch64Target,
            LLVMInitializeAArch64TargetMC,
            LLVMInitializeAArch64AsmPrinter,
            LLVMInitializeAArch64AsmParser
        ),
        Some("nvptx64") => once!(
            LLVMInitializeNVPTXTargetInfo,
            LLVMInitializeNVPTXTarget,
            LLVMInitializeNVPTXTargetMC,
            LLVMInitializeNVPTXAsmPrinter
        ),
        Some("amdgcn" | "r600") => once!(
            LLVMInitializeAMDGPUTargetInfo,
            LLVMInitializeAMDGPUTarget,
            LLVMInitializeAMDGPUTargetMC,
            LLVMInitializeAMDGPUAsmPrinter,
            LLVMInitializeAMDGPUAsmParser
        ),
        _ => {}
    }
}

/// # Safety
/// No other thread is in LLVM.
unsafe fn set_options() {
    // The scheduler's time is quadratic in the memory accesses that it tracks at once, 1,000 by default.
    let options = [c"oxcl".as_ptr(), c"-dag-maps-huge-region=128".as_ptr()];
    // SAFETY: the strings are static, and the caller promises the rest.
    unsafe { llvm_sys::support::LLVMParseCommandLineOptions(2, options.as_ptr(), c"".as_ptr()) };
}
