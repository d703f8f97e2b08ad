//! One module in one LLVM context, behind a safe interface.

use std::cell::RefCell;
use std::ffi::{CStr, CString, c_char, c_void};
use std::ptr::{self, null_mut};

use llvm_sys::analysis::{LLVMVerifierFailureAction, LLVMVerifyModule};
use llvm_sys::core::*;
use llvm_sys::error::{LLVMDisposeErrorMessage, LLVMGetErrorMessage};
use llvm_sys::ir_reader::LLVMParseIRInContext2;
use llvm_sys::prelude::*;
use llvm_sys::target::*;
use llvm_sys::target_machine::*;
use llvm_sys::transforms::pass_builder::*;

use super::machine::TargetMachine;
use super::{Format, Listings};

pub struct Session<'m> {
    context: LLVMContextRef,
    machine: &'m TargetMachine,
    module: LLVMModuleRef,
    /// Boxed because the context's diagnostic handler points at it.
    errors: Box<RefCell<Vec<String>>>,
}

impl<'m> Session<'m> {
    /// Parses and verifies `text`.
    pub fn new(machine: &'m TargetMachine, text: &str) -> Result<Self, String> {
        // SAFETY: the session owns each object from its creation, and `errors` outlives the context. The parser
        // gets a copy of the text, which it does not keep.
        unsafe {
            let mut session = Self {
                context: LLVMContextCreate(),
                machine,
                module: null_mut(),
                errors: Box::default(),
            };
            let errors = ptr::from_ref(&*session.errors).cast_mut().cast();
            LLVMContextSetDiagnosticHandler(session.context, Some(collect_error), errors);

            let layout = LLVMCreateTargetDataLayout(machine.raw);
            let triple = take_message(LLVMGetTargetMachineTriple(machine.raw));
            let layout_text = take_message(LLVMCopyStringRepOfTargetData(layout));
            LLVMDisposeTargetData(layout);
            let text = format!(
                "target datalayout = \"{layout_text}\" target triple = \"{triple}\"\n{text}"
            );

            let buffer = LLVMCreateMemoryBufferWithMemoryRangeCopy(
                text.as_ptr().cast(),
                text.len(),
                c"oxcl".as_ptr(),
            );
            let mut message = null_mut();
            let failed =
                LLVMParseIRInContext2(session.context, buffer, &mut session.module, &mut message);
            LLVMDisposeMemoryBuffer(buffer);
            check(failed, message)?;

            let action = LLVMVerifierFailureAction::LLVMReturnStatusAction;
            check(LLVMVerifyModule(session.module, action, &mut message), message)?;
            Ok(session)
        }
    }

    pub fn optimize(&self, passes: &str) -> Result<(), String> {
        if passes.is_empty() {
            return Ok(());
        }
        let passes = c_string(passes)?;
        // SAFETY: the module and machine are live, and the options and any error are freed here.
        unsafe {
            let options = LLVMCreatePassBuilderOptions();
            let error = LLVMRunPasses(self.module, passes.as_ptr(), self.machine.raw, options);
            LLVMDisposePassBuilderOptions(options);
            if !error.is_null() {
                let message = LLVMGetErrorMessage(error);
                self.errors
                    .borrow_mut()
                    .push(CStr::from_ptr(message).to_string_lossy().into_owned());
                LLVMDisposeErrorMessage(message);
            }
        }
        self.reported_errors()
    }

    pub fn listings(&self) -> Result<Listings, String> {
        // SAFETY: the module is live. Emitting changes a module, so the assembly comes from a copy, freed here.
        unsafe {
            let llvm_ir = take_message(LLVMPrintModuleToString(self.module));
            let copy = LLVMCloneModule(self.module);
            let assembly = self.emit_module(copy, Format::Assembly);
            LLVMDisposeModule(copy);
            Ok(Listings { llvm_ir, assembly: String::from_utf8_lossy(&assembly?).into_owned() })
        }
    }

    pub fn emit(&self, format: Format) -> Result<Vec<u8>, String> {
        // SAFETY: the module is this session's own.
        unsafe { self.emit_module(self.module, format) }
    }

    /// # Safety
    /// `module` is live and belongs to this session's context.
    unsafe fn emit_module(&self, module: LLVMModuleRef, format: Format) -> Result<Vec<u8>, String> {
        let kind = match format {
            Format::Object => LLVMCodeGenFileType::LLVMObjectFile,
            Format::Assembly => LLVMCodeGenFileType::LLVMAssemblyFile,
        };
        let (mut message, mut buffer) = (null_mut(), null_mut());
        // SAFETY: on success LLVM hands over a buffer, which is copied and then freed.
        let bytes = unsafe {
            LLVMSetTargetMachineAsmVerbosity(self.machine.raw, (format == Format::Assembly).into());
            check(
                LLVMTargetMachineEmitToMemoryBuffer(
                    self.machine.raw,
                    module,
                    kind,
                    &mut message,
                    &mut buffer,
                ),
                message,
            )?;
            let bytes = std::slice::from_raw_parts(
                LLVMGetBufferStart(buffer).cast(),
                LLVMGetBufferSize(buffer),
            )
            .to_vec();
            LLVMDisposeMemoryBuffer(buffer);
            bytes
        };
        self.reported_errors().map(|()| bytes)
    }

    fn reported_errors(&self) -> Result<(), String> {
        let mut errors = self.errors.take();
        errors.dedup();
        if errors.is_empty() { Ok(()) } else { Err(errors.join("\n")) }
    }
}

impl Drop for Session<'_> {
    fn drop(&mut self) {
        // SAFETY: the session owns the context, which frees its modules.
        unsafe {
            LLVMContextDispose(self.context);
        }
    }
}

/// Without a handler, LLVM prints warnings and exits on an error.
extern "C" fn collect_error(info: LLVMDiagnosticInfoRef, errors: *mut c_void) {
    // SAFETY: `errors` is the session's list, which outlives its context, and `info` lives for the call.
    unsafe {
        if LLVMGetDiagInfoSeverity(info) == llvm_sys::LLVMDiagnosticSeverity::LLVMDSError {
            let message = take_message(LLVMGetDiagInfoDescription(info));
            (*errors.cast::<RefCell<Vec<String>>>())
                .borrow_mut()
                .push(message.trim_end().to_owned());
        }
    }
}

pub fn c_string(text: &str) -> Result<CString, String> {
    CString::new(text).map_err(|error| error.to_string())
}

/// # Safety
/// `message` is null, or a string that LLVM handed over.
pub unsafe fn check(failed: LLVMBool, message: *mut c_char) -> Result<(), String> {
    // SAFETY: the caller's promise.
    let message = unsafe { take_message(message) };
    if failed == 0 { Ok(()) } else { Err(message) }
}

/// # Safety
/// `message` is null, or a string that LLVM handed over. It is freed.
unsafe fn take_message(message: *mut c_char) -> String {
    if message.is_null() {
        return String::new();
    }
    // SAFETY: the caller's promise.
    unsafe {
        let text = CStr::from_ptr(message).to_string_lossy().into_owned();
        LLVMDisposeMessage(message);
        text
    }
}
