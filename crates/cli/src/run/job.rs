//! One build of a kernel with its arguments, from the command line or from a capture.

use std::path::PathBuf;
use std::sync::Arc;

use oxcl_runtime::Kernel;
use oxcl_runtime::capture::manifest::{Argument, Image};

use super::array::Array;
use crate::extent::Extent;

pub struct Job {
    pub kernel: Arc<Kernel>,
    pub offset: [usize; 3],
    pub global: Extent,
    /// They name blocks by index.
    pub arguments: Vec<Argument>,
    pub blocks: Vec<Block>,
}

/// Memory, as it is before the launch.
pub struct Block {
    /// What messages call it.
    pub name: String,
    pub array: Array,
    pub form: Form,
    /// Whether it is read after the launch.
    pub is_result: bool,
    pub file: Option<PathBuf>,
}

impl Block {
    /// Passes the whole of it, if it is the block of this index.
    pub fn as_argument(&self, memory: usize) -> Argument {
        match self.form {
            Form::Buffer => {
                Argument::Buffer { memory, bytes: 0..self.array.bytes.len(), read_only: false }
            }
            Form::Image(_) => Argument::Image { memory },
            Form::Addressed(_) => Argument::Pointer { memory, offset: 0 },
        }
    }
}

pub enum Form {
    Buffer,
    Image(Image),
    /// Pointers to it, which had this address, may stand in any memory or value.
    Addressed(u64),
}
