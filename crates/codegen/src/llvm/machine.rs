//! LLVM's target machines. Each builds tables on its first use, which is much of a small kernel's time.

use std::ptr::null_mut;

use parking_lot::Mutex;

use super::Machine;
use super::library::{CODE_GEN_LEVEL_DEFAULT, CODE_MODEL_DEFAULT, Llvm, RELOC_PIC, Ref};
use super::session::c_string;

const MOST_IDLE: usize = 4;

/// The most recently used comes last. Nobody waits for this lock, which a forked child may find taken for good.
static IDLE: Mutex<Vec<TargetMachine>> = Mutex::new(Vec::new());

pub struct TargetMachine {
    description: Machine,
    pub llvm: &'static Llvm,
    pub raw: Ref,
}

// SAFETY: a target machine belongs to no thread or context, and this type has one owner at a time.
unsafe impl Send for TargetMachine {}

impl TargetMachine {
    /// An idle one, or else a new one.
    pub fn take(llvm: &'static Llvm, description: &Machine) -> Result<Self, String> {
        let idle = IDLE.try_lock().and_then(|mut idle| {
            let at = idle.iter().rposition(|machine| machine.description == *description)?;
            Some(idle.remove(at))
        });
        idle.map_or_else(|| Self::new(llvm, description), Ok)
    }

    fn new(llvm: &'static Llvm, machine: &Machine) -> Result<Self, String> {
        initialize(llvm, machine.triple);
        let (triple, cpu, features) =
            (c_string(machine.triple)?, c_string(&machine.cpu)?, c_string(&machine.features)?);
        let (mut target, mut message) = (null_mut(), null_mut());
        // SAFETY: the strings outlive the calls, and `target` is used only once it has been found.
        let raw = unsafe {
            let failed = (llvm.LLVMGetTargetFromTriple)(triple.as_ptr(), &mut target, &mut message);
            llvm.check(failed, message)?;
            (llvm.LLVMCreateTargetMachine)(
                target,
                triple.as_ptr(),
                cpu.as_ptr(),
                features.as_ptr(),
                CODE_GEN_LEVEL_DEFAULT,
                RELOC_PIC,
                CODE_MODEL_DEFAULT,
            )
        };
        Ok(Self { description: machine.clone(), llvm, raw })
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
        unsafe { (self.llvm.LLVMDisposeTargetMachine)(self.raw) }
    }
}

/// Registers only the back end that `triple` needs, since each costs start-up time.
fn initialize(llvm: &Llvm, triple: &str) {
    static REGISTERED: Mutex<Vec<&str>> = Mutex::new(Vec::new());
    let back_end = match triple.split('-').next() {
        Some("x86_64") => "X86",
        Some("aarch64") => "AArch64",
        Some("amdgcn" | "r600") => "AMDGPU",
        _ => return,
    };
    let mut registered = REGISTERED.lock();
    if !registered.contains(&back_end) {
        // SAFETY: the lock keeps two threads from changing LLVM's registry together.
        unsafe { llvm.register(back_end) };
        registered.push(back_end);
    }
}
