use std::fmt;

/// A result whose error is this crate's.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A refused call, a failed build or a failed launch. It prints its cause, and then any build log.
#[derive(Clone, Debug)]
pub struct Error {
    cause: oxcl_runtime::Error,
    log: Option<String>,
}

impl Error {
    pub(crate) fn with_log(cause: oxcl_runtime::Error, log: String) -> Self {
        Self { cause, log: Some(log).filter(|log| !log.is_empty()) }
    }

    /// OpenCL's error code, which is negative.
    pub fn code(&self) -> i32 {
        self.cause.code()
    }

    /// The compiler's diagnostics, if a build failed.
    pub fn build_log(&self) -> Option<&str> {
        self.log.as_deref()
    }
}

#[doc(hidden)]
impl From<oxcl_runtime::Error> for Error {
    fn from(cause: oxcl_runtime::Error) -> Self {
        Self { cause, log: None }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.cause.message())?;
        self.log.iter().try_for_each(|log| write!(f, "\n{}", log.trim_end()))
    }
}

impl std::error::Error for Error {}
