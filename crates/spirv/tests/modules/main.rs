//! Reading and writing, short of running anything. `spirv-as` and `spirv-val` must be on the path.

mod builtins;
mod refusals;
mod tools;
mod written;
