//! Errors: the specification's code, and a sentence that names the cause.

use std::fmt;

use opencl_sys::cl_int;

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A refused call or a failed command. Make one with [`error!`](crate::error!).
#[derive(Clone, Debug)]
pub struct Error(Box<Details>);

#[derive(Clone, Debug)]
struct Details {
    code: cl_int,
    name: &'static str,
    message: String,
}

impl Error {
    #[cold]
    pub fn new(code: cl_int, name: &'static str, message: fmt::Arguments<'_>) -> Self {
        Self(Box::new(Details { code, name, message: message.to_string() }))
    }

    /// The negative OpenCL error code.
    pub fn code(&self) -> cl_int {
        self.0.code
    }

    /// The code's name, such as `CL_INVALID_VALUE`.
    pub fn name(&self) -> &'static str {
        self.0.name
    }

    pub fn message(&self) -> &str {
        &self.0.message
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.name(), self.message())
    }
}

impl std::error::Error for Error {}

/// An [`Error`] from the name of a code and a format string.
#[macro_export]
macro_rules! error {
    ($code:ident, $($message:tt)+) => {
        $crate::Error::new($crate::cl::$code, stringify!($code), format_args!($($message)+))
    };
}

/// Returns an [`Error`].
#[macro_export]
macro_rules! bail {
    ($($error:tt)+) => {
        return Err($crate::error!($($error)+))
    };
}

/// Returns an [`Error`] unless the condition holds.
#[macro_export]
macro_rules! ensure {
    ($condition:expr, $($error:tt)+) => {
        if !$condition {
            $crate::bail!($($error)+);
        }
    };
}

/// Runs `work`, and turns a panic in it into an error.
pub fn without_panic<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    std::panic::catch_unwind(std::panic::AssertUnwindSafe(work)).unwrap_or_else(|panic| {
        let message = panic.downcast_ref::<String>().map(String::as_str);
        let message = message.or(panic.downcast_ref::<&str>().copied()).unwrap_or("a panic");
        Err(error!(CL_OUT_OF_RESOURCES, "internal error in oxcl: {message}"))
    })
}
