//! A launch that fails after it was enqueued, and the data that it should have written.

use std::ptr::{null, null_mut};

use crate::harness::*;
use crate::hosts::limit_address_space;

const INHERITED: Result<i32, cl_int> = Err(CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST);

/// A group of 32 keeps 128 MiB across the barrier.
const SOURCE: &str = "kernel void k(global int *o, global const int *n) {
    int a[1 << 20];
    for (int i = 0; i < *n; i++) a[i] = 7;
    barrier(CLK_LOCAL_MEM_FENCE);
    o[get_global_id(0)] = a[o[get_global_id(0)] & 1];
}
kernel void twice(global int *from, global int *to) { *to = 2 * *from; }";

fn first(session: &Session, buffer: &Buffer<i32>) -> Result<i32, cl_int> {
    let mut value = 0;
    let start = (&raw mut value).cast();
    checked(cl!(clEnqueueReadBuffer(
        session.queue,
        buffer.handle,
        CL_TRUE,
        0,
        4,
        start,
        0,
        null(),
        null_mut()
    )))?;
    Ok(value)
}

#[test]
fn nothing_reads_what_a_failed_launch_should_have_written() {
    in_child(&[("OXCL_DEVICES", "cpu")], || {
        let session = Session::cpu();
        let (queue, program) = (session.queue, session.build(SOURCE, "").unwrap());
        let [large, twice] = ["k", "twice"].map(|name| program.kernel(name));
        let [out, count, copy, doubled] = [0, 2, 0, 0].map(|value| session.buffer(&[value; 32]));
        let start = |kernel: &Kernel, size: usize| {
            checked(cl!(clEnqueueNDRangeKernel(
                queue,
                kernel.handle,
                1,
                null(),
                &size,
                &size,
                0,
                null(),
                null_mut()
            )))
        };
        large.run(&range(&[32], &[32]), &[&copy, &count]).unwrap();
        large.set(&[&out, &count]).unwrap();
        twice.run(&range(&[1], &[1]), &[&out, &doubled]).unwrap();

        limit_address_space(Some(64 << 20));
        start(&large, 32).unwrap();
        start(&twice, 1).unwrap();
        checked(cl!(clEnqueueCopyBuffer(
            queue,
            out.handle,
            copy.handle,
            0,
            0,
            8,
            0,
            null(),
            null_mut()
        )))
        .unwrap();
        // The first wait reports the failure, with a code that is no reason to try again.
        assert_eq!([first(&session, &count), first(&session, &count)], [INHERITED, Ok(2)]);
        for buffer in [&out, &out, &doubled, &copy] {
            assert_eq!(first(&session, buffer), INHERITED);
        }
        let mapped = create!(clEnqueueMapBuffer(
            queue,
            out.handle,
            CL_TRUE,
            CL_MAP_READ,
            0,
            4,
            0,
            null(),
            null_mut()
        ));
        assert_eq!(mapped.err(), INHERITED.err());
        limit_address_space(None);

        let five = [5].as_ptr().cast();
        checked(cl!(clEnqueueFillBuffer(queue, copy.handle, five, 4, 0, 4, 0, null(), null_mut())))
            .unwrap();
        assert_eq!(first(&session, &copy), Ok(5));
        start(&large, 32).unwrap();
        start(&twice, 1).unwrap();
        assert_eq!([first(&session, &out), first(&session, &doubled)], [Ok(7), Ok(14)]);
    });
}
