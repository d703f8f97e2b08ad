//! What outlives a process: program binaries and the disk cache.

use std::fs;
use std::path::{Path, PathBuf};
use std::ptr::{null, null_mut};

use crate::harness::*;

/// These files are never made again. A change that fails this test breaks the binaries that users have stored.
#[test]
fn binaries_of_format_version_1_load_and_run() {
    let session = Session::cpu();
    for (name, binary_type) in [
        ("object", CL_PROGRAM_BINARY_TYPE_COMPILED_OBJECT),
        ("library", CL_PROGRAM_BINARY_TYPE_LIBRARY),
        ("executable", CL_PROGRAM_BINARY_TYPE_EXECUTABLE),
    ] {
        let bytes =
            fs::read(format!("{}/tests/binaries/v1-{name}.bin", env!("CARGO_MANIFEST_DIR")))
                .unwrap();
        let (context, device) = (session.context, session.device);
        let loaded = create!(clCreateProgramWithBinary(
            context,
            1,
            &device,
            &bytes.len(),
            &mut bytes.as_ptr(),
            null_mut()
        ));
        let mut program = session.program(loaded.unwrap());
        assert_eq!(
            info!(clGetProgramBuildInfo(program.handle, device, CL_PROGRAM_BINARY_TYPE)),
            Ok(vec![binary_type])
        );
        if binary_type == CL_PROGRAM_BINARY_TYPE_EXECUTABLE {
            program.build("").unwrap();
        } else {
            let linked = create!(clLinkProgram(
                context,
                0,
                null(),
                null(),
                1,
                &program.handle,
                None,
                null_mut()
            ));
            program = session.program(linked.unwrap());
        }
        let out = session.buffer(&[0i32; 4]);
        program.kernel("k").run(&range(&[4], &[4]), &[&out, &6i32]).unwrap();
        assert_eq!(out.read(), [1067, 160, 65, 52], "{name}");
    }
}

fn entries(home: &Path) -> Vec<PathBuf> {
    let children = |folder: PathBuf| {
        fs::read_dir(folder).into_iter().flatten().map(|entry| entry.unwrap().path())
    };
    children(home.join("oxcl")).flat_map(children).collect()
}

#[test]
fn the_cache_is_shared_between_processes_and_sees_edited_headers() {
    let folder = tempfile::tempdir().unwrap();
    let (home, header) = (folder.path(), folder.path().join("value.h"));
    // The number of entries after a new process has run a kernel whose header defines `value`.
    let entries_after = |value: i32, switch| {
        fs::write(&header, format!("#define VALUE {value}")).unwrap();
        let child =
            in_child(&[("XDG_CACHE_HOME", home.to_str().unwrap()), ("OXCL_CACHE", switch)], || {
                let options = format!("-I \"{}\"", std::env::var("XDG_CACHE_HOME").unwrap());
                let source = "#include \"value.h\"\nkernel void k(global int *o) { *o = VALUE; }";
                assert_eq!(run(source, &options, range(&[1], &[1]), &[0]), [value]);
            });
        child.map(|_| entries(home).len())
    };
    let mut counts = vec![
        entries_after(1, "0"),
        entries_after(1, "1"),
        entries_after(1, "1"),
        entries_after(2, "1"),
    ];
    for entry in entries(home) {
        fs::write(entry, "damaged").unwrap();
    }
    counts.push(entries_after(2, "1"));
    assert_eq!(counts, [0, 1, 1, 2, 2].map(Some));
}
