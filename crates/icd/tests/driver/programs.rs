//! The states of programs: building, linking and binaries.

use std::ptr::{null, null_mut};

use crate::harness::*;

fn answer(program: &Program, session: &Session) -> i32 {
    let buffer = session.buffer(&[0]);
    program.kernel("k").run(&range(&[1], &[]), &[&buffer]).unwrap();
    buffer.read()[0]
}

fn binary(program: &Program) -> Vec<u8> {
    let mut bytes =
        vec![0_u8; info!(clGetProgramInfo(program.handle, CL_PROGRAM_BINARY_SIZES)).unwrap()[0]];
    let mut start = bytes.as_mut_ptr();
    checked(cl!(clGetProgramInfo(
        program.handle,
        CL_PROGRAM_BINARIES,
        8,
        (&raw mut start).cast(),
        null_mut()
    )))
    .unwrap();
    bytes
}

fn load<'a>(session: &'a Session, bytes: &[u8]) -> Result<Program<'a>, cl_int> {
    let (mut start, context) = (bytes.as_ptr(), session.context);
    create!(clCreateProgramWithBinary(
        context,
        1,
        &session.device,
        &bytes.len(),
        &mut start,
        null_mut()
    ))
    .map(|handle| session.program(handle))
}

#[test]
fn a_program_is_rebuilt_only_without_kernels() {
    let session = Session::cpu();
    let program = session.source("kernel void k(global int *out) { *out = N; }");
    assert_eq!(
        create!(clCreateKernel(program.handle, c"k".as_ptr())),
        Err(CL_INVALID_PROGRAM_EXECUTABLE)
    );
    assert_eq!(program.build("-no-such-option"), Err(CL_INVALID_BUILD_OPTIONS));
    assert_eq!(program.build(""), Err(CL_BUILD_PROGRAM_FAILURE));
    assert!(program.log().contains("'N'"), "{}", program.log());
    program.build("-DN=1").unwrap();
    assert_eq!((program.log(), answer(&program, &session)), (String::new(), 1));
    let kernel = program.kernel("k");
    assert_eq!(program.build("-DN=2"), Err(CL_INVALID_OPERATION));
    drop(kernel);
    program.build("-DN=2").unwrap();
    assert_eq!(answer(&program, &session), 2);
}

#[test]
fn objects_survive_as_binaries_and_link() {
    let session = Session::cpu();
    let header = session.source("int twice(int);");
    let compiled = |source| {
        let (program, mut name) = (session.source(source), c"twice.h".as_ptr());
        checked(cl!(clCompileProgram(
            program.handle,
            0,
            null(),
            null(),
            1,
            &header.handle,
            &mut name,
            None,
            null_mut()
        )))
        .unwrap();
        load(&session, &binary(&program)).unwrap()
    };
    let user =
        compiled("#include \"twice.h\"\nkernel void k(global int *out) { *out = twice(21); }");
    let library = compiled("int twice(int n) { return 2 * n; }");
    let link = |inputs: &[cl_program]| {
        let mut code = 1;
        let handle = cl!(clLinkProgram(
            session.context,
            0,
            null(),
            null(),
            inputs.len() as u32,
            inputs.as_ptr(),
            None,
            null_mut(),
            &mut code
        ));
        (code, session.program(handle))
    };
    let (code, unresolved) = link(&[user.handle]);
    assert_eq!((code, unresolved.log().contains("twice")), (CL_LINK_PROGRAM_FAILURE, true));
    let bytes = binary(&link(&[user.handle, library.handle]).1);
    let reloaded = load(&session, &bytes).unwrap();
    reloaded.build("").unwrap();
    assert_eq!(answer(&reloaded, &session), 42);
    assert_eq!(load(&session, &bytes[..bytes.len() - 1]).err(), Some(CL_INVALID_BINARY));
}

#[test]
fn the_reported_language_version_builds_but_is_not_the_default() {
    let session = Session::cpu();
    assert_eq!(
        text(info!(clGetDeviceInfo(session.device, CL_DEVICE_OPENCL_C_VERSION))),
        "OpenCL C 2.0 oxcl"
    );
    let source = "kernel void k(global int *out) { *out = __OPENCL_C_VERSION__; }";
    let version = |options| answer(&session.build(source, options).unwrap(), &session);
    assert_eq!([version(""), version("-cl-std=CL2.0")], [120, 200]);
}
