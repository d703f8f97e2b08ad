//! The system's shared LLVM, which is loaded when a job first needs it.
//!
//! Its symbols stay out of the process's global scope, and carry LLVM's version, so a driver with another version
//! is not disturbed. A driver with the same version shares the library with us, and with it the options, the
//! registry of back ends and the handler of fatal errors.

use std::ffi::{c_char, c_int, c_uint, c_void};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use libloading::Library;
use oxcl_system::{LLVM_FOLDERS as FOLDERS, LLVM_LIBRARY as FILE, LLVM_PACKAGE};

const VERSION: c_uint = 22;

static CHOSEN: OnceLock<PathBuf> = OnceLock::new();

/// Names the library to load in place of the system's. Only the first call counts, and only before the first job.
pub fn choose_llvm(file: PathBuf) {
    _ = CHOSEN.set(file);
}

/// Whether the chosen library, or else the system's package, is there. It loads nothing.
pub fn llvm_is_installed() -> bool {
    let is_in = |folder| Path::new(folder).join(FILE).is_file();
    CHOSEN.get().map_or_else(|| FOLDERS.iter().any(is_in), |file| file.is_file())
}

/// Any of LLVM's objects.
pub type Ref = *mut c_void;
pub type Bool = c_int;
/// A string that LLVM hands over.
pub type Message = *mut c_char;
type Text = *const c_char;

macro_rules! functions {
    ($(fn $name:ident($($parameter:ty),*) $(-> $result:ty)?;)*) => {
        #[allow(non_snake_case, reason = "they have the names of LLVM's C interface")]
        pub struct Llvm {
            library: Library,
            $(pub $name: unsafe extern "C" fn($($parameter),*) $(-> $result)?,)*
        }

        impl Llvm {
            /// # Safety
            /// `library` is LLVM, of our version.
            unsafe fn bind(library: Library) -> Result<Self, libloading::Error> {
                Ok(Self {
                    // SAFETY: the types are those of that version's headers, and the library stays loaded.
                    $($name: unsafe { *library.get(stringify!($name).as_bytes())? },)*
                    library,
                })
            }
        }
    };
}

functions! {
    fn LLVMCloneModule(Ref) -> Ref;
    fn LLVMContextCreate() -> Ref;
    fn LLVMContextDispose(Ref);
    fn LLVMContextSetDiagnosticHandler(Ref, extern "C" fn(Ref, *mut c_void), *mut c_void);
    fn LLVMCopyStringRepOfTargetData(Ref) -> Message;
    fn LLVMCreateMemoryBufferWithMemoryRangeCopy(Text, usize, Text) -> Ref;
    fn LLVMCreatePassBuilderOptions() -> Ref;
    fn LLVMCreateTargetDataLayout(Ref) -> Ref;
    fn LLVMCreateTargetMachine(Ref, Text, Text, Text, c_uint, c_uint, c_uint) -> Ref;
    fn LLVMDisposeErrorMessage(Message);
    fn LLVMDisposeMemoryBuffer(Ref);
    fn LLVMDisposeMessage(Message);
    fn LLVMDisposeModule(Ref);
    fn LLVMDisposePassBuilderOptions(Ref);
    fn LLVMDisposeTargetData(Ref);
    fn LLVMDisposeTargetMachine(Ref);
    fn LLVMGetBufferSize(Ref) -> usize;
    fn LLVMGetBufferStart(Ref) -> Text;
    fn LLVMGetDiagInfoDescription(Ref) -> Message;
    fn LLVMGetDiagInfoSeverity(Ref) -> c_uint;
    fn LLVMGetErrorMessage(Ref) -> Message;
    fn LLVMGetFirstTarget() -> Ref;
    fn LLVMGetTargetFromTriple(Text, *mut Ref, *mut Message) -> Bool;
    fn LLVMGetTargetMachineTriple(Ref) -> Message;
    fn LLVMInstallFatalErrorHandler(extern "C" fn(Text));
    fn LLVMParseCommandLineOptions(c_int, *const Text, Text);
    fn LLVMParseIRInContext2(Ref, Ref, *mut Ref, *mut Message) -> Bool;
    fn LLVMPrintModuleToString(Ref) -> Message;
    fn LLVMResetFatalErrorHandler();
    fn LLVMRunPasses(Ref, Text, Ref, Ref) -> Ref;
    fn LLVMSetTargetMachineAsmVerbosity(Ref, Bool);
    fn LLVMTargetMachineEmitToMemoryBuffer(Ref, Ref, c_uint, *mut Message, *mut Ref) -> Bool;
    fn LLVMVerifyModule(Ref, c_uint, *mut Message) -> Bool;
}

// The values that we need of its enumerations.
pub const ASSEMBLY_FILE: c_uint = 0;
pub const OBJECT_FILE: c_uint = 1;
pub const CODE_GEN_LEVEL_DEFAULT: c_uint = 2;
pub const CODE_MODEL_DEFAULT: c_uint = 0;
pub const RELOC_PIC: c_uint = 2;
pub const RETURN_STATUS_ACTION: c_uint = 2;
pub const SEVERITY_ERROR: c_uint = 0;

impl Llvm {
    /// The error says what to install.
    pub fn get() -> Result<&'static Self, String> {
        static LLVM: OnceLock<Result<Llvm, String>> = OnceLock::new();
        let loaded = LLVM.get_or_init(|| {
            let installed =
                FOLDERS.iter().map(|it| Path::new(it).join(FILE)).find(|it| it.is_file());
            Self::load(&CHOSEN.get().cloned().or(installed).unwrap_or(FILE.into()))
        });
        loaded.as_ref().map_err(Clone::clone)
    }

    fn load(file: &Path) -> Result<Self, String> {
        if is_shadowed() {
            return Err(format!(
                "this code needs LLVM {VERSION}, which cannot run beside the other LLVM in this process"
            ));
        }
        let llvm = Self::open(file).map_err(|cause| {
            format!(
                "this target needs LLVM {VERSION} ({cause}). Install {LLVM_PACKAGE}, or set OXCL_LLVM to the path of {FILE}"
            )
        })?;
        // The scheduler's time is quadratic in the memory accesses that it tracks at once, 1,000 by default.
        let options = [c"oxcl".as_ptr(), c"-dag-maps-huge-region=128".as_ptr()];
        // SAFETY: the strings are static. With no back end registered, nobody else compiles with this library.
        unsafe {
            if (llvm.LLVMGetFirstTarget)().is_null() {
                (llvm.LLVMParseCommandLineOptions)(2, options.as_ptr(), c"".as_ptr());
            }
        }
        Ok(llvm)
    }

    fn open(file: &Path) -> Result<Self, Box<dyn std::error::Error>> {
        // SAFETY: the system or the user vouches for the file, and its version is checked before any other use.
        unsafe {
            let library = oxcl_system::libraries::load(file)?;
            match major_version(&library)? {
                VERSION => Ok(Self::bind(library)?),
                major => Err(format!("{} is version {major}", file.display()).into()),
            }
        }
    }

    /// Calls what this build of LLVM has of a back end's initialisers.
    ///
    /// # Safety
    /// No other thread of ours registers a back end.
    pub unsafe fn register(&self, back_end: &str) {
        for part in ["TargetInfo", "Target", "TargetMC", "AsmPrinter", "AsmParser"] {
            let name = format!("LLVMInitialize{back_end}{part}");
            // SAFETY: all of them have this type, and may run again after another driver has run them.
            unsafe {
                if let Ok(step) = self.library.get::<unsafe extern "C" fn()>(name.as_bytes()) {
                    step();
                }
            }
        }
    }
}

fn major_version(library: &Library) -> Result<c_uint, libloading::Error> {
    type GetVersion = unsafe extern "C" fn(*mut c_uint, *mut c_uint, *mut c_uint);
    let (mut major, mut minor, mut patch) = (0, 0, 0);
    // SAFETY: every LLVM that has the function gives it this type.
    unsafe { library.get::<GetVersion>(b"LLVMGetVersion")?(&mut major, &mut minor, &mut patch) };
    Ok(major)
}

/// Whether another version's code would stand in for parts of ours, as clang's does once PoCL has loaded it.
fn is_shadowed() -> bool {
    // The second is `llvm::DisableABIBreakingChecks`, which even a copy with no C interface has.
    const MARKS: [&[u8]; 2] = [b"LLVMContextCreate", b"_ZN4llvm24DisableABIBreakingChecksE"];
    oxcl_system::libraries::global().is_some_and(|global| {
        // SAFETY: the symbols are not used.
        MARKS.iter().any(|mark| unsafe { global.get::<Ref>(mark) }.is_ok())
            && major_version(&global).ok() != Some(VERSION)
    })
}
