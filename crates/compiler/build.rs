//! Derives the build id from the sources of every crate that shapes machine code.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::Path;
use std::{fs, io};

const CRATES: &[&str] = &[
    "abi",
    "analysis",
    "builtins",
    "codegen",
    "compiler",
    "front",
    "ir",
    "machine",
    "ops",
    "passes",
    "ptx",
    "sanitize",
    "spirv",
    "target",
    "vectorize",
];

fn hash_tree(path: &Path, hasher: &mut impl Hasher) -> io::Result<()> {
    path.file_name().hash(hasher);
    if path.is_file() {
        fs::read(path)?.hash(hasher);
        return Ok(());
    }
    let mut children =
        fs::read_dir(path)?.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>()?;
    children.sort();
    children.iter().try_for_each(|child| hash_tree(child, hasher))
}

fn main() -> io::Result<()> {
    let mut hasher = DefaultHasher::new();
    let folders = CRATES
        .iter()
        .flat_map(|name| ["src", "library"].map(|part| Path::new("..").join(name).join(part)));
    for folder in folders.filter(|folder| folder.exists()) {
        println!("cargo::rerun-if-changed={}", folder.display());
        hash_tree(&folder, &mut hasher)?;
    }
    println!("cargo::rustc-env=OXCL_BUILD_ID={:016x}", hasher.finish());
    Ok(())
}
