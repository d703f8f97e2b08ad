//! One module in one LLVM context, behind a safe interface.

use std::cell::RefCell;
use std::ffi::{CStr, CString, c_void};
use std::ptr::{self, null_mut};

use super::library::{self, Bool, Llvm, Message, Ref};
use super::machine::TargetMachine;
use super::{Format, Listings};

pub struct Session<'m> {
    context: Ref,
    machine: &'m TargetMachine,
    module: Ref,
    /// Boxed because the context's diagnostic handler points at it.
    errors: Box<RefCell<Vec<String>>>,
}

impl<'m> Session<'m> {
    /// Parses and verifies `text`.
    pub fn new(machine: &'m TargetMachine, text: &str) -> Result<Self, String> {
        let llvm = machine.llvm;
        // SAFETY: the session owns each object from its creation, and `errors` outlives the context. The parser
        // gets a copy of the text, which it does not keep.
        unsafe {
            let mut session = Self {
                context: (llvm.LLVMContextCreate)(),
                machine,
                module: null_mut(),
                errors: Box::default(),
            };
            let errors = ptr::from_ref(&*session.errors).cast_mut().cast();
            (llvm.LLVMContextSetDiagnosticHandler)(session.context, collect_error, errors);

            let layout = (llvm.LLVMCreateTargetDataLayout)(machine.raw);
            let triple = llvm.take_message((llvm.LLVMGetTargetMachineTriple)(machine.raw));
            let layout_text = llvm.take_message((llvm.LLVMCopyStringRepOfTargetData)(layout));
            (llvm.LLVMDisposeTargetData)(layout);
            let text = format!(
                "target datalayout = \"{layout_text}\" target triple = \"{triple}\"\n{text}"
            );

            let buffer = (llvm.LLVMCreateMemoryBufferWithMemoryRangeCopy)(
                text.as_ptr().cast(),
                text.len(),
                c"oxcl".as_ptr(),
            );
            let mut message = null_mut();
            let failed = (llvm.LLVMParseIRInContext2)(
                session.context,
                buffer,
                &mut session.module,
                &mut message,
            );
            (llvm.LLVMDisposeMemoryBuffer)(buffer);
            llvm.check(failed, message)?;

            let action = library::RETURN_STATUS_ACTION;
            llvm.check((llvm.LLVMVerifyModule)(session.module, action, &mut message), message)?;
            Ok(session)
        }
    }

    pub fn optimize(&self, passes: &str) -> Result<(), String> {
        if passes.is_empty() {
            return Ok(());
        }
        let passes = c_string(passes)?;
        let llvm = self.machine.llvm;
        // SAFETY: the module and machine are live, and the options and any error are freed here.
        unsafe {
            let options = (llvm.LLVMCreatePassBuilderOptions)();
            let error =
                (llvm.LLVMRunPasses)(self.module, passes.as_ptr(), self.machine.raw, options);
            (llvm.LLVMDisposePassBuilderOptions)(options);
            if !error.is_null() {
                let message = (llvm.LLVMGetErrorMessage)(error);
                self.errors
                    .borrow_mut()
                    .push(CStr::from_ptr(message).to_string_lossy().into_owned());
                (llvm.LLVMDisposeErrorMessage)(message);
            }
        }
        self.reported_errors()
    }

    pub fn listings(&self) -> Result<Listings, String> {
        let llvm = self.machine.llvm;
        // SAFETY: the module is live. Emitting changes a module, so the assembly comes from a copy, freed here.
        unsafe {
            let llvm_ir = llvm.take_message((llvm.LLVMPrintModuleToString)(self.module));
            let copy = (llvm.LLVMCloneModule)(self.module);
            let assembly = self.emit_module(copy, Format::Assembly);
            (llvm.LLVMDisposeModule)(copy);
            Ok(Listings { llvm_ir, assembly: String::from_utf8_lossy(&assembly?).into_owned() })
        }
    }

    pub fn emit(&self, format: Format) -> Result<Vec<u8>, String> {
        // SAFETY: the module is this session's own.
        unsafe { self.emit_module(self.module, format) }
    }

    /// # Safety
    /// `module` is live and belongs to this session's context.
    unsafe fn emit_module(&self, module: Ref, format: Format) -> Result<Vec<u8>, String> {
        let kind = match format {
            Format::Object => library::OBJECT_FILE,
            Format::Assembly => library::ASSEMBLY_FILE,
        };
        let (mut message, mut buffer) = (null_mut(), null_mut());
        let llvm = self.machine.llvm;
        // SAFETY: on success LLVM hands over a buffer, which is copied and then freed.
        let bytes = unsafe {
            (llvm.LLVMSetTargetMachineAsmVerbosity)(
                self.machine.raw,
                (format == Format::Assembly).into(),
            );
            llvm.check(
                (llvm.LLVMTargetMachineEmitToMemoryBuffer)(
                    self.machine.raw,
                    module,
                    kind,
                    &mut message,
                    &mut buffer,
                ),
                message,
            )?;
            let bytes = std::slice::from_raw_parts(
                (llvm.LLVMGetBufferStart)(buffer).cast(),
                (llvm.LLVMGetBufferSize)(buffer),
            )
            .to_vec();
            (llvm.LLVMDisposeMemoryBuffer)(buffer);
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
        let llvm = self.machine.llvm;
        // SAFETY: the session owns the context, which frees its modules.
        unsafe {
            (llvm.LLVMContextDispose)(self.context);
        }
    }
}

/// Without a handler, LLVM prints warnings and exits on an error.
extern "C" fn collect_error(info: Ref, errors: *mut c_void) {
    let Ok(llvm) = Llvm::get() else { return };
    // SAFETY: `errors` is the session's list, which outlives its context, and `info` lives for the call.
    unsafe {
        if (llvm.LLVMGetDiagInfoSeverity)(info) == library::SEVERITY_ERROR {
            let message = llvm.take_message((llvm.LLVMGetDiagInfoDescription)(info));
            (*errors.cast::<RefCell<Vec<String>>>())
                .borrow_mut()
                .push(message.trim_end().to_owned());
        }
    }
}

pub fn c_string(text: &str) -> Result<CString, String> {
    CString::new(text).map_err(|error| error.to_string())
}

impl Llvm {
    /// # Safety
    /// `message` is null, or a string that LLVM handed over.
    pub unsafe fn check(&self, failed: Bool, message: Message) -> Result<(), String> {
        // SAFETY: the caller's promise.
        let message = unsafe { self.take_message(message) };
        if failed == 0 { Ok(()) } else { Err(message) }
    }

    /// # Safety
    /// `message` is null, or a string that LLVM handed over. It is freed.
    unsafe fn take_message(&self, message: Message) -> String {
        if message.is_null() {
            return String::new();
        }
        // SAFETY: the caller's promise.
        unsafe {
            let text = CStr::from_ptr(message).to_string_lossy().into_owned();
            (self.LLVMDisposeMessage)(message);
            text
        }
    }
}
