//! Each test runs IR through the interpreter, and as machine code at every level that can run here.

mod accesses;
mod harness;
mod lanes;
mod listings;
mod operations;
mod programs;
