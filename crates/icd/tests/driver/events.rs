//! The order of commands, callbacks, failures and waiting.

use std::ffi::c_void;
use std::ptr::{null, null_mut};
use std::sync::mpsc::{Receiver, Sender, channel};
use std::time::Duration;

use crate::harness::*;

/// Only bounds a test that would otherwise hang.
const PATIENCE: Duration = Duration::from_secs(60);

fn start_of<T>(list: &[T]) -> *const T {
    if list.is_empty() { null() } else { list.as_ptr() }
}

/// Enqueues a write of one value over the whole buffer.
fn fill(queue: cl_command_queue, buffer: &Buffer<i32>, value: i32, waits: &[cl_event]) -> cl_event {
    let (mut event, pattern) = (null_mut(), (&raw const value).cast());
    checked(cl!(clEnqueueFillBuffer(
        queue,
        buffer.handle,
        pattern,
        4,
        0,
        4,
        waits.len() as u32,
        start_of(waits),
        &mut event
    )))
    .unwrap();
    event
}

fn status(event: cl_event) -> cl_int {
    info!(clGetEventInfo(event, CL_EVENT_COMMAND_EXECUTION_STATUS)).unwrap()[0]
}

fn gate(session: &Session) -> cl_event {
    create!(clCreateUserEvent(session.context)).unwrap()
}

fn queue_with(session: &Session, flags: cl_command_queue_properties) -> cl_command_queue {
    create!(clCreateCommandQueue(session.context, session.device, flags)).unwrap()
}

fn on_status(event: cl_event, wanted: cl_int, callback: impl FnOnce(cl_int) + 'static) {
    type Callback = Box<dyn FnOnce(cl_int)>;
    unsafe extern "C" fn call(_: cl_event, status: cl_int, callback: *mut c_void) {
        // SAFETY: the box was leaked below, and the driver calls back once.
        (unsafe { Box::from_raw(callback.cast::<Callback>()) })(status);
    }
    let callback = Box::into_raw(Box::<Callback>::new(Box::new(callback)));
    checked(cl!(clSetEventCallback(event, wanted, Some(call), callback.cast()))).unwrap();
}

fn statuses(event: cl_event, wanted: &[cl_int]) -> Receiver<cl_int> {
    let (sender, receiver): (Sender<cl_int>, _) = channel();
    for (wanted, sender) in wanted.iter().zip(std::iter::repeat(sender)) {
        on_status(event, *wanted, move |status| sender.send(status).unwrap());
    }
    receiver
}

#[test]
fn callbacks_run_in_order_although_nobody_waits() {
    let session = Session::cpu();
    let (buffer, gate) = (session.buffer(&[0]), gate(&session));
    let seen = statuses(
        fill(session.queue, &buffer, 1, &[gate]),
        &[CL_COMPLETE, CL_RUNNING, CL_SUBMITTED],
    );
    assert!(seen.try_recv().is_err());
    cl!(clSetUserEventStatus(gate, CL_COMPLETE));
    assert_eq!(
        [(); 3].map(|()| seen.recv_timeout(PATIENCE).unwrap()),
        [CL_SUBMITTED, CL_RUNNING, CL_COMPLETE]
    );
}

#[test]
fn a_callback_may_open_a_gate_and_wait_for_its_own_queue() {
    let session = Session::cpu();
    let (buffer, first_gate, second_gate) = (session.buffer(&[0]), gate(&session), gate(&session));
    let (queue, (sender, finished)) = (session.queue, channel());
    let first = fill(queue, &buffer, 1, &[first_gate]);
    fill(queue, &buffer, 2, &[second_gate]);
    on_status(first, CL_COMPLETE, move |_| {
        cl!(clSetUserEventStatus(second_gate, CL_COMPLETE));
        sender.send(cl!(clFinish(queue))).unwrap();
    });
    cl!(clSetUserEventStatus(first_gate, CL_COMPLETE));
    assert_eq!(buffer.read(), [2]);
    assert_eq!(finished.recv_timeout(PATIENCE), Ok(CL_SUCCESS));
}

#[test]
fn a_callback_that_would_wait_for_its_own_command_gets_an_error() {
    let session = Session::cpu();
    let (buffer, gate) = (session.buffer(&[0]), gate(&session));
    let (queue, handle, (sender, codes)) = (session.queue, buffer.handle, channel());
    on_status(fill(queue, &buffer, 1, &[gate]), CL_RUNNING, move |_| {
        let write = cl!(clEnqueueWriteBuffer(
            queue,
            handle,
            CL_TRUE,
            0,
            4,
            [2_i32].as_ptr().cast(),
            0,
            null(),
            null_mut()
        ));
        sender.send([write, cl!(clFinish(queue))]).unwrap();
    });
    cl!(clSetUserEventStatus(gate, CL_COMPLETE));
    assert_eq!(
        (codes.recv_timeout(PATIENCE), buffer.read()),
        (Ok([CL_INVALID_OPERATION; 2]), vec![1])
    );
}

#[test]
fn a_failed_event_fails_its_dependents_and_no_others() {
    let session = Session::cpu();
    let (buffer, gate) = (session.buffer(&[0]), gate(&session));
    let dependent = fill(session.queue, &buffer, 1, &[gate]);
    let elsewhere = fill(queue_with(&session, 0), &buffer, 2, &[dependent]);
    let seen = statuses(elsewhere, &[CL_COMPLETE]);
    cl!(clSetUserEventStatus(gate, -5));
    assert_eq!(cl!(clWaitForEvents(1, &elsewhere)), CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST);
    assert!(status(dependent) < 0 && seen.recv_timeout(PATIENCE).unwrap() < 0);
    assert_eq!(buffer.read(), [0]);
    assert_eq!(cl!(clSetUserEventStatus(gate, CL_COMPLETE)), CL_INVALID_OPERATION);
}

#[test]
fn an_out_of_order_queue_passes_a_blocked_command_but_not_a_barrier() {
    let session = Session::cpu();
    let (buffer, gate) = (session.buffer(&[0]), gate(&session));
    let queue = queue_with(&session, CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE);
    let held = fill(queue, &buffer, 1, &[gate]);
    checked(cl!(clWaitForEvents(1, &fill(queue, &buffer, 2, &[])))).unwrap();
    cl!(clEnqueueBarrier(queue));
    let behind = fill(queue, &buffer, 3, &[]);
    assert_eq!((status(held), status(behind), buffer.read()), (CL_QUEUED, CL_QUEUED, vec![2]));
    cl!(clSetUserEventStatus(gate, CL_COMPLETE));
    cl!(clFinish(queue));
    assert_eq!(buffer.read(), [3]);
}

#[test]
fn an_out_of_order_queue_runs_exactly_the_commands_whose_gates_are_open() {
    let session = Session::cpu();
    let (buffer, mut random) = (session.buffer(&[0]), fastrand::Rng::with_seed(1));
    let queue = queue_with(&session, CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE);
    let gates = [(); 8].map(|()| gate(&session));
    // Each event, with the index of the last gate that it depends on.
    let mut events: Vec<_> = gates.into_iter().zip(0..).collect();
    for _ in 0..200 {
        let [(first, first_gate), (second, second_gate)] =
            [(); 2].map(|()| events[random.usize(..events.len())]);
        let count = random.usize(1..=2);
        let last_gate = [first_gate, second_gate][..count].iter().copied().max().unwrap();
        events.push((fill(queue, &buffer, 1, &[first, second][..count]), last_gate));
    }
    for (gate, opened) in gates.into_iter().zip(0..) {
        cl!(clSetUserEventStatus(gate, CL_COMPLETE));
        // It is the newest command, so all others that can run have by its end.
        checked(cl!(clWaitForEvents(1, &fill(queue, &buffer, 1, &[])))).unwrap();
        assert!(
            events
                .iter()
                .all(|&(event, last_gate)| (status(event) == CL_COMPLETE) == (last_gate <= opened))
        );
    }
}

#[test]
fn a_released_queue_finishes_its_commands() {
    let session = Session::cpu();
    let (buffer, gate, queue) = (session.buffer(&[0]), gate(&session), queue_with(&session, 0));
    let event = fill(queue, &buffer, 7, &[gate]);
    let seen = statuses(event, &[CL_COMPLETE]);
    cl!(clReleaseEvent(event));
    cl!(clReleaseCommandQueue(queue));
    cl!(clSetUserEventStatus(gate, CL_COMPLETE));
    assert_eq!((seen.recv_timeout(PATIENCE), buffer.read()), (Ok(CL_COMPLETE), vec![7]));
}

#[test]
fn a_chain_that_threads_pass_between_queues_runs_in_order() {
    const THREADS: usize = 4;
    const LINKS: usize = 300;
    let session = Session::cpu();
    let kernel = session.kernel("kernel void k(global uint *n) { *n = *n * 3 + 1; }", "");
    let buffer = session.buffer(&[0_u32]);
    kernel.set(&[&buffer]).unwrap();
    let queues = [0, 0, CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE]
        .map(|flags| queue_with(&session, flags) as usize);
    let (gate, kernel) = (gate(&session), kernel.handle as usize);
    cl!(clSetUserEventStatus(gate, CL_COMPLETE));
    let last = std::sync::Mutex::new(gate as usize);
    let extend = |link: usize| {
        let (queue, mut event, mut last) =
            (queues[link % 3] as cl_command_queue, null_mut(), last.lock().unwrap());
        checked(cl!(clEnqueueTask(
            queue,
            kernel as cl_kernel,
            1,
            &(*last as cl_event),
            &mut event
        )))
        .unwrap();
        *last = event as usize;
        drop(last);
        match link % 7 {
            0 => checked(cl!(clWaitForEvents(1, &event))).unwrap(),
            1 => checked(cl!(clFinish(queue))).unwrap(),
            _ => (),
        }
    };
    std::thread::scope(|scope| {
        (0..THREADS).for_each(|_| _ = scope.spawn(|| (0..LINKS).for_each(extend)))
    });
    checked(cl!(clWaitForEvents(1, &(last.into_inner().unwrap() as cl_event)))).unwrap();
    assert_eq!(
        buffer.read(),
        [(0..THREADS * LINKS).fold(0_u32, |n, _| n.wrapping_mul(3).wrapping_add(1))]
    );
}

/// Long enough for a GPU to batch its launches, and with enough behind a long one to exhaust what it times them by.
#[test]
fn timed_commands_of_a_queue_follow_each_other() {
    let source = "kernel void k(global uint *o, uint trips) {
        for (uint i = 0; i < trips; i++) o[1] = (o[1] ^ o[1] >> 7) * 1664525 + i;
        o[2]++;
    }";
    for session in Session::each() {
        let [session, other] = Session::sharing([session.device; 2]);
        let queue = queue_with(&session, CL_QUEUE_PROFILING_ENABLE);
        let (buffer, kernel) = (session.buffer(&[0; 3]), session.kernel(source, ""));
        let launch = |trips: u32| {
            let mut event = null_mut();
            kernel.set(&[&buffer, &trips]).unwrap();
            checked(cl!(clEnqueueTask(queue, kernel.handle, 0, null(), &mut event))).unwrap();
            event
        };
        let mut events = Vec::new();
        for step in 0..12_000 {
            events.push(launch(if step == 2000 { 3_000_000 } else { 0 }));
            if step % 97 == 0 && step < 1000 {
                events.push(fill(queue, &buffer, 1, &[]));
            }
            if step < 200 {
                checked(cl!(clWaitForEvents(1, events.last().unwrap()))).unwrap();
            }
        }
        let from_other = fill(other.queue, &buffer, 7, &events[events.len() - 1..]);
        checked(cl!(clWaitForEvents(1, &from_other))).unwrap();
        let found = buffer.read();
        assert_eq!((found[0], found[2]), (7, 12_000));
        checked(cl!(clFinish(queue))).unwrap();
        let time = |&event: &cl_event, name| -> u64 {
            info!(clGetEventProfilingInfo(event, name)).unwrap()[0]
        };
        let span = |event| {
            [CL_PROFILING_COMMAND_START, CL_PROFILING_COMMAND_END].map(|it| time(event, it))
        };
        let spans: Vec<_> = events.iter().map(span).collect();
        assert!(spans.as_flattened().is_sorted());
        assert!(
            events
                .iter()
                .zip(&spans)
                .all(|(event, span)| time(event, CL_PROFILING_COMMAND_SUBMIT) <= span[0])
        );
        assert!(spans.iter().filter(|span| span[0] < span[1]).count() > spans.len() / 2);
    }
}

#[test]
fn profiling_times_ascend_on_the_host_clock() {
    let session = Session::cpu();
    let buffer = session.buffer(&[0]);
    let now = || {
        let mut time = 0;
        checked(cl!(clGetHostTimer(session.device, &mut time))).map(|()| time).unwrap()
    };
    let mut times = vec![now()];
    let event = fill(queue_with(&session, CL_QUEUE_PROFILING_ENABLE), &buffer, 1, &[]);
    cl!(clWaitForEvents(1, &event));
    for name in CL_PROFILING_COMMAND_QUEUED..=CL_PROFILING_COMMAND_COMPLETE {
        times.push(info!(clGetEventProfilingInfo(event, name)).unwrap()[0]);
    }
    times.push(now());
    assert!(times.is_sorted(), "{times:?}");
    let unprofiled = info!(clGetEventProfilingInfo(
        fill(session.queue, &buffer, 1, &[]),
        CL_PROFILING_COMMAND_END
    ));
    assert_eq!(unprofiled, Err::<Vec<u64>, _>(CL_PROFILING_INFO_NOT_AVAILABLE));
}
