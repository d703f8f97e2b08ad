//! Stand-ins for the crates that have not landed.
#![allow(dead_code)]
use oxcl_ir::*;
use oxcl_target::*;
pub mod oxcl_spirv {
    use super::*;
    pub fn read(_: &[u8], _: &Target) -> Result<Module, String> {
        Err("no reader".into())
    }
}
pub mod oxcl_passes {
    use super::*;
    pub struct GlobalBlock {
        pub extent: Extent,
        pub bytes: Vec<u8>,
        pub pointers: Vec<(u64, u64)>,
    }
    pub struct Facts {
        pub queries: Vec<(Query, u64)>,
        pub arguments: Vec<(usize, u64)>,
        pub descriptors: Vec<(usize, Vec<u8>)>,
        pub disjoint: Vec<usize>,
    }
    pub struct Tuning;
    impl Tuning {
        pub const QUICK: Self = Self;
        pub const CPU: Self = Self;
        pub const GPU: Self = Self;
    }
    pub fn keep_only(_: &mut Module, r: &[FunctionId]) -> Vec<FunctionId> {
        r.to_vec()
    }
    pub fn extract(m: &Module, r: FunctionId) -> (Module, FunctionId) {
        (m.clone(), r)
    }
    pub fn lower_indirect_calls(_: &mut Module) {}
    pub fn find_recursion(_: &Module) -> Option<Vec<FunctionId>> {
        None
    }
    pub fn optimize(_: &mut Module, _: &Tuning) -> Result<(), String> {
        Ok(())
    }
    pub fn specialize(_: &mut Function, _: &Facts) {}
    pub fn lower_globals(_: &mut Module) -> GlobalBlock {
        GlobalBlock { extent: Extent { size: 0, align: 1 }, bytes: vec![], pointers: vec![] }
    }
}
pub mod oxcl_vectorize {
    use super::*;
    pub struct Options {
        pub level: CpuLevel,
        pub local_size: Option<[u32; 3]>,
        pub narrow: bool,
    }
    pub struct Note {
        pub location: Location,
        pub text: String,
    }
    pub struct Report {
        pub width: u32,
        pub scratch_bytes: u64,
        pub scalar_because: Option<String>,
        pub notes: Vec<Note>,
    }
    pub fn work_group_function(
        _: &mut Module,
        _: FunctionId,
        _: &Options,
    ) -> Result<Report, String> {
        Err("no vectorizer".into())
    }
    pub fn sub_group_size(level: CpuLevel) -> u32 {
        level.lanes()
    }
}
