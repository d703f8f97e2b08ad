//! Asynchronous streams and memory that migrates, on mock devices.

mod mock;

use std::sync::Arc;

use opencl_sys::*;
use proptest::prelude::*;

use self::mock::{FAULT, Mock};
use crate::*;

const SIZE: usize = 32;

/// Two queues on one GPU, one on another and one on the CPU, and a buffer of zeros.
fn machine() -> (Vec<Arc<Queue>>, Arc<Memory>) {
    let source =
        DeviceSource::new(CL_DEVICE_TYPE_GPU, || Ok([false, false, true].map(Mock::boxed).into()));
    let devices =
        Platform::new(vec![source], Default::default()).devices(CL_DEVICE_TYPE_ALL).unwrap();
    let context = Context::new(&devices, PropertyList::default(), None).unwrap();
    let zeros = [0_u8; SIZE];
    let options = MemoryOptions {
        flags: CL_MEM_COPY_HOST_PTR,
        host_pointer: zeros.as_ptr() as u64,
        ..Default::default()
    };
    // SAFETY: the pointer covers the size.
    let buffer = unsafe { Memory::buffer(&context, options, SIZE) }.unwrap();
    ([0, 0, 1, 2].map(|index| Queue::new(&context, &devices[index], 0).unwrap()).into(), buffer)
}

fn after(event: &Option<Arc<Event>>, is_blocking: bool) -> Submission {
    Submission {
        wait_list: event.iter().cloned().collect(),
        wants_event: true,
        is_blocking,
        recorder: None,
    }
}

fn read(queue: &Arc<Queue>, buffer: &Arc<Memory>, last: &Option<Arc<Event>>) -> Result<[u8; SIZE]> {
    let mut bytes = [0; SIZE];
    // SAFETY: the read is over when the call returns.
    unsafe {
        queue.transfer_buffer(
            Direction::Read,
            buffer,
            0,
            SIZE,
            bytes.as_mut_ptr() as u64,
            after(last, true),
        )
    }?;
    Ok(bytes)
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(1), ..ProptestConfig::default() })]
    #[test]
    fn a_buffer_follows_a_chain_of_commands_between_devices(
        steps in prop::collection::vec((0..4_usize, 0..5, 0..SIZE / 4, 1..SIZE / 4, 1..FAULT), 1..24),
    ) {
        let ((queues, buffer), mut model, mut last) = (machine(), [0; SIZE], None);
        for (queue, kind, offset, size, value) in steps {
            let (queue, far) = (&queues[queue], SIZE / 2 + offset);
            match kind {
                0 => {
                    model[offset..][..size].fill(value);
                    last = queue.fill_buffer(&buffer, offset, size, &[value], after(&last, false)).unwrap();
                }
                1 => {
                    model.copy_within(offset..offset + size, far);
                    last = queue.copy_buffer((&buffer, offset), (&buffer, far), size, after(&last, false)).unwrap();
                }
                2 => {
                    model[far] ^= value;
                    let mapped = queue.map_buffer(&buffer, CL_MAP_WRITE, far, size, after(&last, true)).unwrap();
                    // SAFETY: the byte is mapped.
                    unsafe { *(mapped.address as *mut u8) ^= value };
                    last = queues[usize::from(value) % 4].unmap(&buffer, mapped.address, after(&None, false)).unwrap();
                }
                3 => last = queue.migrate(std::slice::from_ref(&buffer), u64::from(value % 2), after(&last, false)).unwrap(),
                _ => prop_assert_eq!(read(queue, &buffer, &last).unwrap(), model),
            }
        }
        prop_assert_eq!(read(&queues[3], &buffer, &last).unwrap(), model);
    }
}

#[test]
fn two_devices_write_the_halves_of_a_buffer_at_once() {
    let (queues, buffer) = machine();
    for (queue, offset, value) in [(0, 0, 1), (2, SIZE / 2, 2)] {
        let half = buffer.sub_buffer(0, offset, SIZE / 2).unwrap();
        queues[queue].fill_buffer(&half, 0, SIZE / 2, &[value], Submission::default()).unwrap();
    }
    queues.iter().for_each(|queue| queue.finish().unwrap());
    assert_eq!(
        read(&queues[3], &buffer, &None).unwrap()[..],
        [[1; SIZE / 2], [2; SIZE / 2]].concat()
    );
}

#[test]
fn a_failure_without_an_event_is_returned_by_the_next_wait() {
    let (queues, buffer) = machine();
    for queue in [&queues[0], &queues[3]] {
        queue.fill_buffer(&buffer, 0, 1, &[FAULT], Submission::default()).unwrap();
        assert_eq!(queue.finish().unwrap_err().code(), CL_OUT_OF_RESOURCES);
        queue.finish().unwrap();
    }
}

#[test]
fn a_command_in_flight_calls_back_although_nobody_waits() {
    let ((queues, buffer), (sender, statuses)) = (machine(), std::sync::mpsc::channel());
    let event = queues[0].fill_buffer(&buffer, 0, 1, &[1], after(&None, false)).unwrap().unwrap();
    event.add_callback(CL_COMPLETE, Box::new(move |status| sender.send(status).unwrap())).unwrap();
    assert_eq!(statuses.recv(), Ok(CL_COMPLETE));
}

#[test]
fn lost_bytes_stay_unreadable_on_every_device_until_they_are_written() {
    let (queues, buffer) = machine();
    for (failing, reading) in [(0, 2), (3, 0), (2, 3)] {
        let fill = |offset, size, value| {
            queues[failing]
                .fill_buffer(&buffer, offset, size, &[value], Submission::default())
                .unwrap();
            queues[failing].finish()
        };
        assert!(fill(4, 8, FAULT).is_err());
        fill(0, 10, 1).unwrap();
        for _ in 0..2 {
            let error = read(&queues[reading], &buffer, &None).unwrap_err();
            assert!(error.message().contains("a fault"), "{error}");
        }
        fill(10, 22, 1).unwrap();
        assert_eq!(read(&queues[reading], &buffer, &None).unwrap(), [1; SIZE]);
    }
}

#[test]
fn a_command_that_the_application_cancels_loses_nothing() {
    let (queues, buffer) = machine();
    let gate = Event::user(queues[0].context());
    let first =
        queues[0].fill_buffer(&buffer, 0, 1, &[1], after(&Some(gate.clone()), false)).unwrap();
    let second = queues[3].fill_buffer(&buffer, 1, 1, &[1], after(&first, false)).unwrap();
    gate.set_user_status(-1).unwrap();
    assert!(second.unwrap().wait().is_err());
    assert_eq!(read(&queues[3], &buffer, &None).unwrap(), [0; SIZE]);
}

#[test]
fn any_queue_copies_a_devices_own_allocation() {
    let (queues, _) = machine();
    let kind = UsmKind::Device(queues[0].device.clone());
    let address =
        queues[0].context().allocate_usm(kind, &PropertyList::default(), SIZE, 0).unwrap();
    for (value, (writer, reader)) in (1..).zip([(0, 3), (3, 0), (2, 1), (0, 2)]) {
        let (sent, mut found, kind) = ([value; SIZE], [0_u8; SIZE], CL_COMMAND_MEMCPY_INTEL);
        // SAFETY: both copies are over when their calls return.
        unsafe {
            queues[writer]
                .copy_pointers(kind, sent.as_ptr() as u64, address, SIZE, after(&None, true))
                .unwrap();
            queues[reader]
                .copy_pointers(kind, address, found.as_mut_ptr() as u64, SIZE, after(&None, true))
                .unwrap();
        }
        assert_eq!(found, sent);
    }
}
