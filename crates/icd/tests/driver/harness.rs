//! Safe helpers for tests. Anything else is reached through [`cl!`] and [`create!`].

use std::ffi::{CString, c_void};
use std::marker::PhantomData;
use std::path::PathBuf;
use std::process::{Command, Output};
use std::ptr::{null, null_mut};
use std::sync::LazyLock;

use bytemuck::Pod;
use opencl_sys::cl_icd::cl_icd_dispatch;
pub use opencl_sys::*;

/// Calls an entry point: `cl!(clFinish(queue))`. The test vouches for the arguments.
macro_rules! cl {
    ($function:ident($($argument:expr),* $(,)?)) => {{
        let function = $crate::harness::dispatch().$function.unwrap();
        let function = $crate::harness::loaders(stringify!($function)).unwrap_or(function);
        // SAFETY: the test passes arguments that the entry point can take or refuse.
        unsafe { function($($argument),*) }
    }};
}

/// Calls an entry point whose last parameter is `errcode_ret`, which is left out.
macro_rules! create {
    ($function:ident($($argument:expr),* $(,)?)) => {{
        let mut code = 1;
        let object = $crate::harness::cl!($function($($argument,)* &mut code));
        $crate::harness::checked(code).map(|()| object)
    }};
}

/// The answer to an info query, as a list: `info!(clGetDeviceInfo(device, CL_DEVICE_TYPE))`.
macro_rules! info {
    ($function:ident($($argument:expr),* $(,)?)) => {
        $crate::harness::query(|size, value, needed| {
            $crate::harness::cl!($function($($argument,)* size, value, needed))
        })
    };
}

/// Calls an extension's function, named by its type: `ext!(clMemFreeINTEL_t(context, pointer))`.
macro_rules! ext {
    ($type:ident($($argument:expr),* $(,)?)) => {{
        let address = $crate::harness::extension_function(stringify!($type));
        // SAFETY: the function has this type, and the test passes arguments that it can take or refuse.
        unsafe { std::mem::transmute::<*mut std::ffi::c_void, $type>(address).unwrap()($($argument),*) }
    }};
}

pub(crate) use {cl, create, ext, info};

pub fn extension_function(type_name: &str) -> *mut c_void {
    let name = CString::new(type_name.strip_suffix("_t").unwrap()).unwrap();
    cl!(clGetExtensionFunctionAddressForPlatform(platform(), name.as_ptr()))
}

/// Cargo leaves the library beside the test executable.
pub fn library_path() -> PathBuf {
    std::env::current_exe().unwrap().with_file_name(oxcl_system::icd::DRIVER)
}

/// The function of this name in the ICD loader that `OXCL_TEST_LOADER` names, if it is set. A loader exports
/// no extension.
pub fn loaders<F: Copy>(name: &str) -> Option<F> {
    static LOADER: LazyLock<Option<libloading::Library>> = LazyLock::new(|| {
        // SAFETY: whoever runs the tests vouches for the library.
        std::env::var_os("OXCL_TEST_LOADER")
            .map(|it| unsafe { libloading::Library::new(it) }.unwrap())
    });
    // SAFETY: the caller asks for the type of the dispatch table's entry.
    unsafe { LOADER.as_ref()?.get(name.as_bytes()) }.ok().as_deref().copied()
}

/// This executable, under the emulator that `OXCL_TEST_RUNNER` names if it is set.
pub fn own_command() -> Command {
    let mut words = std::env::var_os("OXCL_TEST_RUNNER")
        .into_iter()
        .chain([std::env::current_exe().unwrap().into()]);
    let mut command = Command::new(words.next().unwrap());
    // Loaders add these drivers to the ones that a test asks for.
    command.args(words).env_remove("OCL_ICD_FILENAMES");
    command
}

/// Ends this process after so long, unless this is called again.
pub fn die_after(seconds: u32) {
    #[cfg(unix)]
    // SAFETY: the call has no preconditions.
    unsafe {
        libc::alarm(seconds)
    };
    #[cfg(windows)]
    {
        static LAST: std::sync::Mutex<Option<std::sync::mpsc::Sender<()>>> =
            std::sync::Mutex::new(None);
        let (reprieve, wait) = std::sync::mpsc::channel();
        *LAST.lock().unwrap() = Some(reprieve);
        std::thread::spawn(move || {
            let outcome = wait.recv_timeout(std::time::Duration::from_secs(seconds.into()));
            if outcome == Err(std::sync::mpsc::RecvTimeoutError::Timeout) {
                std::process::abort();
            }
        });
    }
}

pub fn platform() -> cl_platform_id {
    type GetPlatforms = unsafe extern "C" fn(cl_uint, *mut cl_platform_id, *mut cl_uint) -> cl_int;
    static PLATFORM: LazyLock<usize> = LazyLock::new(|| {
        let mut platform = null_mut();
        // SAFETY: the library is ours, the symbol has this type, and it is never unloaded.
        unsafe {
            let library = Box::leak(Box::new(libloading::Library::new(library_path()).unwrap()));
            let get = library.get::<GetPlatforms>(b"clIcdGetPlatformIDsKHR").unwrap();
            assert_eq!(get(1, &mut platform, null_mut()), CL_SUCCESS);
            if let Some(get) = loaders::<GetPlatforms>("clGetPlatformIDs") {
                let mut first = null_mut();
                assert_eq!((get(1, &mut first, null_mut()), first), (CL_SUCCESS, platform));
            }
        }
        platform as usize
    });
    *PLATFORM as cl_platform_id
}

pub fn dispatch() -> &'static cl_icd_dispatch {
    // SAFETY: every handle starts with a pointer to the static dispatch table.
    unsafe { *platform().cast() }
}

pub fn checked(code: cl_int) -> Result<(), cl_int> {
    if code == CL_SUCCESS { Ok(()) } else { Err(code) }
}

pub fn query<T: Pod>(
    ask: impl Fn(usize, *mut c_void, *mut usize) -> cl_int,
) -> Result<Vec<T>, cl_int> {
    let mut size = 0;
    checked(ask(0, null_mut(), &mut size))?;
    let mut values = vec![T::zeroed(); size / size_of::<T>()];
    checked(ask(size, values.as_mut_ptr().cast(), null_mut()))?;
    Ok(values)
}

/// The answer to a string query.
pub fn text(answer: Result<Vec<u8>, cl_int>) -> String {
    String::from_utf8_lossy(answer.unwrap().strip_suffix(&[0]).unwrap()).into_owned()
}

/// A context of one device, and an in-order queue on it.
pub struct Session {
    pub device: cl_device_id,
    pub context: cl_context,
    pub queue: cl_command_queue,
}

// SAFETY: handles may be used from any thread.
unsafe impl Sync for Session {}

impl Session {
    pub fn cpu() -> Self {
        Self::of_type(CL_DEVICE_TYPE_CPU).unwrap()
    }

    /// `None`, after saying that the test is skipped, on a machine without a GPU.
    pub fn gpu() -> Option<Self> {
        Self::of_type(CL_DEVICE_TYPE_GPU).inspect_err(|_| eprintln!("skipped: no GPU")).ok()
    }

    /// The CPU, and a GPU if there is one.
    pub fn each() -> impl Iterator<Item = Self> {
        [Self::cpu()].into_iter().chain(Self::gpu())
    }

    fn of_type(kind: cl_device_type) -> Result<Self, cl_int> {
        let mut device = null_mut();
        checked(cl!(clGetDeviceIDs(platform(), kind, 1, &mut device, null_mut())))?;
        Ok(Self::on(device))
    }

    pub fn on(device: cl_device_id) -> Self {
        let context = create!(clCreateContext(null(), 1, &device, None, null_mut())).unwrap();
        let queue = create!(clCreateCommandQueue(context, device, 0)).unwrap();
        Self { device, context, queue }
    }

    /// A queue on each device, all in one context.
    pub fn sharing(devices: [cl_device_id; 2]) -> [Self; 2] {
        let context =
            create!(clCreateContext(null(), 2, devices.as_ptr(), None, null_mut())).unwrap();
        checked(cl!(clRetainContext(context))).unwrap();
        devices.map(|device| Self {
            device,
            context,
            queue: create!(clCreateCommandQueue(context, device, 0)).unwrap(),
        })
    }

    /// A program that is not yet built.
    pub fn source(&self, source: impl AsRef<[u8]>) -> Program<'_> {
        let (mut start, length) = (source.as_ref().as_ptr().cast(), source.as_ref().len());
        self.program(
            create!(clCreateProgramWithSource(self.context, 1, &mut start, &length)).unwrap(),
        )
    }

    /// Takes over a reference to a program.
    pub fn program(&self, handle: cl_program) -> Program<'_> {
        Program { session: self, handle }
    }

    /// The error is the build log.
    pub fn build(&self, source: impl AsRef<[u8]>, options: &str) -> Result<Program<'_>, String> {
        let program = self.source(source);
        program.build(options).map_err(|code| format!("error {code}\n{}", program.log()))?;
        Ok(program)
    }

    /// Builds the source, which must succeed, and returns its kernel `k`.
    #[track_caller]
    pub fn kernel(&self, source: &str, options: &str) -> Kernel<'_> {
        self.build(source, options).unwrap_or_else(|log| panic!("{log}")).kernel("k")
    }

    pub fn buffer<T: Pod>(&self, values: &[T]) -> Buffer<'_, T> {
        let (size, start) = (size_of_val(values), values.as_ptr().cast_mut().cast());
        let handle = create!(clCreateBuffer(self.context, CL_MEM_COPY_HOST_PTR, size, start));
        Buffer {
            session: self,
            handle: handle.unwrap(),
            length: values.len(),
            element: PhantomData,
        }
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        cl!(clReleaseCommandQueue(self.queue));
        cl!(clReleaseContext(self.context));
    }
}

/// Runs the kernel `k`, whose one parameter is a buffer of these values, on the CPU.
#[track_caller]
pub fn run<T: Pod>(source: &str, options: &str, range: NdRange, values: &[T]) -> Vec<T> {
    let session = Session::cpu();
    let buffer = session.buffer(values);
    session.kernel(source, options).run(&range, &[&buffer]).unwrap();
    buffer.read()
}

pub struct Program<'a> {
    session: &'a Session,
    pub handle: cl_program,
}

impl<'a> Program<'a> {
    pub fn build(&self, options: &str) -> Result<(), cl_int> {
        let options = CString::new(options).unwrap();
        checked(cl!(clBuildProgram(self.handle, 0, null(), options.as_ptr(), None, null_mut())))
    }

    pub fn log(&self) -> String {
        text(info!(clGetProgramBuildInfo(self.handle, self.session.device, CL_PROGRAM_BUILD_LOG)))
    }

    pub fn kernel(&self, name: &str) -> Kernel<'a> {
        let name = CString::new(name).unwrap();
        let handle = create!(clCreateKernel(self.handle, name.as_ptr())).unwrap();
        Kernel { session: self.session, handle }
    }
}

impl Drop for Program<'_> {
    fn drop(&mut self) {
        cl!(clReleaseProgram(self.handle));
    }
}

pub struct Kernel<'a> {
    session: &'a Session,
    pub handle: cl_kernel,
}

impl Kernel<'_> {
    pub fn set(&self, arguments: &[&dyn Argument]) -> Result<(), cl_int> {
        arguments.iter().zip(0..).try_for_each(|(argument, index)| {
            let (size, value) = argument.size_and_value();
            checked(cl!(clSetKernelArg(self.handle, index, size, value)))
        })
    }

    /// Sets the arguments, launches the kernel and waits for it.
    pub fn run(&self, range: &NdRange, arguments: &[&dyn Argument]) -> Result<(), cl_int> {
        self.set(arguments)?;
        let pointer = |sizes: &[usize]| if sizes.is_empty() { null() } else { sizes.as_ptr() };
        let [offset, global, local] =
            [&range.offset, &range.global, &range.local].map(|sizes| pointer(sizes));
        let (queue, dimensions) = (self.session.queue, range.global.len() as u32);
        checked(cl!(clEnqueueNDRangeKernel(
            queue,
            self.handle,
            dimensions,
            offset,
            global,
            local,
            0,
            null(),
            null_mut()
        )))?;
        checked(cl!(clFinish(queue)))
    }
}

impl Drop for Kernel<'_> {
    fn drop(&mut self) {
        cl!(clReleaseKernel(self.handle));
    }
}

/// An empty `local` or `offset` is passed as null.
#[derive(Clone, Debug, Default)]
pub struct NdRange {
    pub global: Vec<usize>,
    pub local: Vec<usize>,
    pub offset: Vec<usize>,
}

pub fn range(global: &[usize], local: &[usize]) -> NdRange {
    NdRange { global: global.into(), local: local.into(), offset: Vec::new() }
}

pub struct Buffer<'a, T> {
    session: &'a Session,
    pub handle: cl_mem,
    length: usize,
    element: PhantomData<T>,
}

impl<T: Pod> Buffer<'_, T> {
    pub fn read(&self) -> Vec<T> {
        let mut values = vec![T::zeroed(); self.length];
        let (size, start) = (size_of_val(&values[..]), values.as_mut_ptr().cast());
        let queue = self.session.queue;
        checked(cl!(clEnqueueReadBuffer(
            queue,
            self.handle,
            CL_TRUE,
            0,
            size,
            start,
            0,
            null(),
            null_mut()
        )))
        .unwrap();
        values
    }
}

impl<T> Drop for Buffer<'_, T> {
    fn drop(&mut self) {
        cl!(clReleaseMemObject(self.handle));
    }
}

/// A kernel argument: plain data, a [`Buffer`], [`Local`] memory or a [`Handle`].
pub trait Argument {
    fn size_and_value(&self) -> (usize, *const c_void);
}

/// So many bytes of local memory.
pub struct Local(pub usize);

/// An image, a pipe, a sampler or a queue.
pub struct Handle(pub *mut c_void);

impl<T: Pod> Argument for T {
    fn size_and_value(&self) -> (usize, *const c_void) {
        (size_of::<T>(), std::ptr::from_ref(self).cast())
    }
}

impl<T> Argument for Buffer<'_, T> {
    fn size_and_value(&self) -> (usize, *const c_void) {
        (size_of::<cl_mem>(), (&raw const self.handle).cast())
    }
}

impl Argument for Handle {
    fn size_and_value(&self) -> (usize, *const c_void) {
        (size_of::<cl_mem>(), (&raw const self.0).cast())
    }
}

impl Argument for Local {
    fn size_and_value(&self) -> (usize, *const c_void) {
        (self.0, null())
    }
}

/// Runs `body` in a new process with these environment variables, and fails if it does.
///
/// The child runs the current test again from its start, so the test's other calls to this
/// function return `None` there.
#[track_caller]
pub fn in_child(variables: &[(&str, &str)], body: impl FnOnce()) -> Option<Output> {
    const WANTED_CALL: &str = "OXCL_TEST_CHILD";
    thread_local!(static CALLS: std::cell::Cell<u32> = const { std::cell::Cell::new(0) });
    let call = CALLS.replace(CALLS.get() + 1).to_string();
    if let Ok(wanted) = std::env::var(WANTED_CALL) {
        if wanted == call {
            body();
            std::process::exit(0);
        }
        return None;
    }
    let output = own_command()
        .args([
            "--exact",
            "--nocapture",
            "--include-ignored",
            std::thread::current().name().unwrap(),
        ])
        .envs(variables.iter().copied())
        .env(WANTED_CALL, call)
        .output()
        .unwrap();
    assert!(
        output.status.success(),
        "with {variables:?}, {}:\n{}",
        output.status,
        String::from_utf8_lossy(&output.stderr)
    );
    Some(output)
}

/// Runs `body` on the CPU at each of its levels, and on the GPU if there is one. Gives the driver's log.
#[track_caller]
pub fn on_every_device(body: impl Fn(&Session)) -> String {
    let mut log = String::new();
    for (index, level) in oxcl_target::CpuLevel::available().enumerate() {
        let variables =
            [("OXCL_CPU", &*level.to_string()), ("OXCL_LOG", "1"), ("OXCL_THREADS", "2")];
        let output = in_child(&variables, || {
            die_after(300);
            body(&Session::cpu());
            (index == 0).then(Session::gpu).flatten().inspect(&body);
        });
        log.extend(output.map(|output| String::from_utf8_lossy(&output.stderr).into_owned()));
    }
    log
}
