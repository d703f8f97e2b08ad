//! `fork`, at rest and in the middle of the driver's work.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::ptr::{null, null_mut};
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::SeqCst};
use std::time::Duration;

use crate::harness::*;

const INCREMENT: &str = "kernel void k(global int *n) { n[get_global_id(0)] += 1; }";
const ITEMS: usize = 1 << 16;

fn start_afresh() {
    assert_eq!(run(INCREMENT, "", range(&[ITEMS], &[]), &[1; ITEMS]), [2; ITEMS]);
}

/// Runs `body` in a forked child, which then leaves through `exit`. Tells whether all went well.
fn succeeds_when_forked(body: impl FnOnce()) -> bool {
    /// Only ends a child that would otherwise hang.
    const PATIENCE_SECONDS: u32 = 120;
    // SAFETY: the child only uses the driver and the allocator, and the status is a valid output.
    unsafe {
        let (child, mut status) = (libc::fork(), -1);
        if child == 0 {
            libc::alarm(PATIENCE_SECONDS);
            libc::exit(catch_unwind(AssertUnwindSafe(body)).is_err().into());
        }
        libc::waitpid(child, &mut status, 0);
        status == 0
    }
}

fn thread_count() -> usize {
    std::fs::read_dir("/proc/self/task").unwrap().count()
}

#[test]
fn both_processes_go_on_with_threads_of_their_own() {
    in_child(&[("OXCL_THREADS", "8")], || {
        let session = Session::cpu();
        let (kernel, buffer) = (session.kernel(INCREMENT, ""), session.buffer(&vec![0; 8 * ITEMS]));
        let round = |expected| {
            kernel.run(&range(&[8 * ITEMS], &[]), &[&buffer]).unwrap();
            assert_eq!(buffer.read(), vec![expected; 8 * ITEMS]);
            start_afresh();
            assert!(thread_count() >= 8);
        };
        round(1);
        assert!(succeeds_when_forked(|| round(2)));
        round(2);
    });
}

#[test]
fn the_running_command_fails_in_the_child_and_later_ones_run() {
    let source = "kernel void k(volatile global uint *turn) { *turn = 1; while (*turn != 2) {} }";
    in_child(&[], || {
        let (session, turn) = (Session::cpu(), AtomicU32::new(0));
        let (kernel, buffer) = (session.kernel(source, ""), session.buffer(&[0]));
        let other_queue =
            create!(clCreateCommandQueue(session.context, session.device, 0)).unwrap();
        let (mut running, mut filled, mut elsewhere) = (null_mut(), null_mut(), null_mut());
        cl!(clSetKernelArgSVMPointer(kernel.handle, 0, turn.as_ptr().cast()));
        checked(cl!(clEnqueueTask(session.queue, kernel.handle, 0, null(), &mut running))).unwrap();
        cl!(clEnqueueFillBuffer(
            session.queue,
            buffer.handle,
            [7_i32].as_ptr().cast(),
            4,
            0,
            4,
            0,
            null(),
            &mut filled
        ));
        cl!(clEnqueueMarkerWithWaitList(other_queue, 1, &filled, &mut elsewhere));
        while turn.load(SeqCst) != 1 {
            std::thread::sleep(Duration::from_millis(1));
        }
        let outcome = || {
            assert_eq!(cl!(clWaitForEvents(1, &elsewhere)), CL_SUCCESS);
            let status =
                info!(clGetEventInfo(running, CL_EVENT_COMMAND_EXECUTION_STATUS)).unwrap()[0];
            [status, cl!(clFinish(session.queue)), buffer.read()[0]]
        };
        let child_is_right = succeeds_when_forked(|| {
            assert_eq!(outcome(), [CL_OUT_OF_RESOURCES, CL_OUT_OF_RESOURCES, 7])
        });
        turn.store(2, SeqCst);
        assert_eq!((child_is_right, outcome()), (true, [CL_COMPLETE, CL_SUCCESS, 7]));
    });
}

#[test]
fn a_child_finds_no_lock_taken_while_other_threads_build_and_launch() {
    in_child(&[("OXCL_CACHE", "0")], || {
        let (session, is_over) = (Session::cpu(), AtomicBool::new(false));
        let (kernel, buffer) = (session.kernel(INCREMENT, ""), session.buffer(&[0]));
        kernel.set(&[&buffer]).unwrap();
        let (session, kernel) = (&session, kernel.handle as usize);
        let launch = || {
            for _ in 0..20 {
                checked(cl!(clEnqueueTask(
                    session.queue,
                    kernel as cl_kernel,
                    0,
                    null(),
                    null_mut()
                )))
                .unwrap();
            }
            cl!(clFinish(session.queue))
        };
        let all_succeed = std::thread::scope(|scope| {
            scope.spawn(|| std::iter::repeat_with(start_afresh).find(|()| is_over.load(SeqCst)));
            scope.spawn(|| std::iter::repeat_with(launch).find(|_| is_over.load(SeqCst)));
            let in_the_child = || {
                assert!([CL_SUCCESS, CL_OUT_OF_RESOURCES].contains(&launch()));
                assert_eq!(launch(), CL_SUCCESS);
                start_afresh();
            };
            let all_succeed = (0..10).all(|_| succeeds_when_forked(in_the_child));
            is_over.store(true, SeqCst);
            all_succeed
        });
        assert!(all_succeed);
    });
}
