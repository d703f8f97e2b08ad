//! Command buffers and their updates, on the CPU and on a GPU.

use std::ptr::{null, null_mut};

use crate::harness::*;

const STEP: &str =
    "kernel void k(global int *o, int n) { o[get_global_id(0)] = 2 * o[get_global_id(0)] + n; }";

struct Recorder<'a>(&'a Session, cl_command_buffer_khr);

impl<'a> Recorder<'a> {
    fn new(session: &'a Session, flags: u64) -> Self {
        let (properties, mut code) = ([CL_COMMAND_BUFFER_FLAGS_KHR, flags, 0], 1);
        let handle =
            ext!(clCreateCommandBufferKHR_t(1, &session.queue, properties.as_ptr(), &mut code));
        checked(code).map(|()| Self(session, handle)).unwrap()
    }

    fn launch(
        &self,
        kernel: &Kernel,
        items: usize,
        properties: &[u64],
    ) -> Result<cl_mutable_command_khr, cl_int> {
        let (mut command, list) = (null_mut(), properties.as_ptr());
        checked(ext!(clCommandNDRangeKernelKHR_t(
            self.1,
            null_mut(),
            list,
            kernel.handle,
            1,
            null(),
            &items,
            null(),
            0,
            null(),
            null_mut(),
            &mut command
        )))?;
        Ok(command)
    }

    /// Records a copy of the second element to the first, and returns its sync point.
    fn shift(&self, buffer: &Buffer<i32>, waits: &[u32]) -> Result<u32, cl_int> {
        let (mut point, start) = (0, if waits.is_empty() { null() } else { waits.as_ptr() });
        let (both, count) = (buffer.handle, waits.len() as u32);
        checked(ext!(clCommandCopyBufferKHR_t(
            self.1,
            null_mut(),
            null(),
            both,
            both,
            4,
            0,
            4,
            count,
            start,
            &mut point,
            null_mut()
        )))?;
        Ok(point)
    }

    fn finalize(&self) -> Result<(), cl_int> {
        checked(ext!(clFinalizeCommandBufferKHR_t(self.1)))
    }

    fn enqueue(&self) -> Result<(), cl_int> {
        checked(ext!(clEnqueueCommandBufferKHR_t(0, null_mut(), self.1, 0, null(), null_mut())))
    }

    fn update(&self, configs: &[cl_mutable_dispatch_config_khr]) -> Result<(), cl_int> {
        let kinds = vec![CL_STRUCTURE_TYPE_MUTABLE_DISPATCH_CONFIG_KHR; configs.len()];
        let mut pointers: Vec<_> = configs.iter().map(|it| std::ptr::from_ref(it).cast()).collect();
        checked(ext!(clUpdateMutableCommandsKHR_t(
            self.1,
            kinds.len() as u32,
            kinds.as_ptr(),
            pointers.as_mut_ptr()
        )))
    }

    fn state(&self) -> u32 {
        let name = CL_COMMAND_BUFFER_STATE_KHR;
        query(|size, value, needed| {
            ext!(clGetCommandBufferInfoKHR_t(self.1, name, size, value, needed))
        })
        .unwrap()[0]
    }
}

impl Drop for Recorder<'_> {
    fn drop(&mut self) {
        cl!(clFinish(self.0.queue));
        ext!(clReleaseCommandBufferKHR_t(self.1));
    }
}

fn argument(index: u32, value: &dyn Argument) -> cl_mutable_dispatch_arg_khr {
    let (arg_size, arg_value) = value.size_and_value();
    cl_mutable_dispatch_arg_khr { arg_index: index, arg_size, arg_value }
}

fn change(
    command: cl_mutable_command_khr,
    argument: Option<&cl_mutable_dispatch_arg_khr>,
) -> cl_mutable_dispatch_config_khr {
    cl_mutable_dispatch_config_khr {
        command,
        num_args: argument.is_some().into(),
        arg_list: argument.map_or(null(), std::ptr::from_ref),
        // SAFETY: the rest are numbers and pointers.
        ..unsafe { std::mem::zeroed() }
    }
}

/// The first replay submits its commands one by one, and later ones what the device has prepared.
#[test]
fn each_replay_runs_the_commands_in_order_with_their_recorded_arguments() {
    for session in Session::each() {
        let (kernel, recorder) = (session.kernel(STEP, ""), Recorder::new(&session, 0));
        let (mut model, steps) = ([0_i32; 300], [(300, 1), (1, 2), (0, 9), (77, 3), (299, 4)]);
        let buffer = session.buffer(&model);
        for (items, n) in steps {
            kernel.set(&[&buffer, &n]).unwrap();
            recorder.launch(&kernel, items, &[0]).unwrap();
            if n == 2 {
                recorder.shift(&buffer, &[]).unwrap();
            }
        }
        recorder.finalize().unwrap();
        for round in 0..4 {
            let pattern = (&raw const round).cast();
            checked(cl!(clEnqueueWriteBuffer(
                session.queue,
                buffer.handle,
                CL_TRUE,
                4,
                4,
                pattern,
                0,
                null(),
                null_mut()
            )))
            .unwrap();
            model[1] = round;
            recorder.enqueue().unwrap();
            for (items, n) in steps {
                model[..items].iter_mut().for_each(|value| *value = 2 * *value + n);
                if n == 2 {
                    model[0] = model[1];
                }
            }
            assert_eq!(buffer.read(), model);
        }
    }
}

#[test]
fn replays_reach_images_local_memory_and_svm() {
    let source = "kernel void k(global int *o, read_only image2d_t image, local int *swap) {
        int me = get_local_id(0);
        swap[me] = read_imagei(image, (int2)(me, 0)).x + get_image_width(image);
        barrier(CLK_LOCAL_MEM_FENCE);
        o[get_global_id(0)] += swap[get_local_size(0) - 1 - me];
    }";
    for session in Session::each() {
        let (kernel, recorder) = (session.kernel(source, ""), Recorder::new(&session, 0));
        let format =
            cl_image_format { image_channel_order: CL_R, image_channel_data_type: CL_SIGNED_INT32 };
        let image =
            create!(clCreateImage2D(session.context, 0, &format, 8, 1, 0, null_mut())).unwrap();
        let (out, svm) = (session.buffer(&[0; 8]), cl!(clSVMAlloc(session.context, 0, 32, 0)));
        let (origin, region, color) =
            ([0_usize; 3].as_ptr(), [8_usize, 1, 1].as_ptr(), [2; 4].as_ptr().cast());
        let (buffer, none) = (recorder.1, null_mut());
        checked(ext!(clCommandFillImageKHR_t(
            buffer,
            none,
            null(),
            image,
            color,
            origin,
            region,
            0,
            null(),
            null_mut(),
            null_mut()
        )))
        .unwrap();
        checked(ext!(clCommandSVMMemFillKHR_t(
            buffer,
            none,
            null(),
            svm,
            color,
            4,
            32,
            0,
            null(),
            null_mut(),
            null_mut()
        )))
        .unwrap();
        kernel.set(&[&out, &Handle(image), &Local(32)]).unwrap();
        recorder.launch(&kernel, 8, &[0]).unwrap();
        checked(cl!(clSetKernelArgSVMPointer(kernel.handle, 0, svm))).unwrap();
        recorder.launch(&kernel, 8, &[0]).unwrap();
        let mut found = [0; 8];
        checked(ext!(clCommandSVMMemcpyKHR_t(
            buffer,
            none,
            null(),
            found.as_mut_ptr().cast(),
            svm,
            32,
            0,
            null(),
            null_mut(),
            null_mut()
        )))
        .unwrap();
        recorder.finalize().unwrap();
        (0..3).for_each(|_| recorder.enqueue().unwrap());
        assert_eq!(out.read(), [30; 8]);
        assert_eq!(found, [12; 8]);
    }
}

#[test]
fn an_update_changes_later_replays_and_is_all_or_nothing() {
    for session in Session::each() {
        let (kernel, recorder) =
            (session.kernel(STEP, ""), Recorder::new(&session, CL_COMMAND_BUFFER_MUTABLE_KHR));
        let buffer = session.buffer(&[0; 3]);
        kernel.set(&[&buffer]).unwrap();
        let only_arguments =
            [CL_MUTABLE_DISPATCH_UPDATABLE_FIELDS_KHR, CL_MUTABLE_DISPATCH_ARGUMENTS_KHR, 0];
        let [first, second] =
            [&only_arguments[..], &[0]].map(|it| recorder.launch(&kernel, 1, it).unwrap());
        recorder.finalize().unwrap();
        assert_eq!(
            (recorder.state(), recorder.enqueue()),
            (CL_COMMAND_BUFFER_STATE_FINALIZED_KHR, Err(CL_INVALID_OPERATION))
        );
        let [zero, one] = [&0, &1].map(|value| argument(1, value));
        recorder.update(&[change(first, Some(&zero)), change(second, Some(&one))]).unwrap();
        assert_eq!(recorder.state(), CL_COMMAND_BUFFER_STATE_EXECUTABLE_KHR);

        let gate = create!(clCreateUserEvent(session.context)).unwrap();
        checked(cl!(clEnqueueBarrierWithWaitList(session.queue, 1, &gate, null_mut()))).unwrap();
        (0..2).for_each(|_| recorder.enqueue().unwrap());
        let moved = |command| cl_mutable_dispatch_config_khr {
            global_work_offset: &1,
            global_work_size: &2,
            ..change(command, None)
        };
        assert_eq!(
            recorder.update(&[change(first, Some(&one)), moved(first)]),
            Err(CL_INVALID_OPERATION)
        );
        assert_eq!(
            recorder
                .update(&[change(first, Some(&one)), change(second, Some(&argument(1, &0_u64)))]),
            Err(CL_INVALID_ARG_SIZE)
        );
        recorder.update(&[moved(second)]).unwrap();
        (0..3).for_each(|_| recorder.enqueue().unwrap());
        checked(cl!(clSetUserEventStatus(gate, CL_COMPLETE))).unwrap();
        assert_eq!(buffer.read(), [5 * 8, 7, 7]);

        let ask = |name| {
            query::<usize>(|size, value, needed| {
                ext!(clGetMutableCommandInfoKHR_t(second, name, size, value, needed))
            })
        };
        assert_eq!(ask(CL_MUTABLE_DISPATCH_GLOBAL_WORK_SIZE_KHR), Ok(vec![2]));
        assert_eq!(ask(CL_MUTABLE_DISPATCH_KERNEL_KHR), Ok(vec![kernel.handle as usize]));
        assert_eq!(ask(CL_MUTABLE_COMMAND_COMMAND_BUFFER_KHR), Ok(vec![recorder.1 as usize]));
    }
}

#[test]
fn a_kernel_prints_in_every_replay() {
    let output = in_child(&[], || {
        let session = Session::each().last().unwrap();
        let (kernel, recorder) =
            (session.kernel(r#"kernel void k() { printf("@"); }"#, ""), Recorder::new(&session, 0));
        (0..2).for_each(|_| _ = recorder.launch(&kernel, 2, &[0]).unwrap());
        recorder.finalize().unwrap();
        (0..3).for_each(|_| recorder.enqueue().unwrap());
    });
    assert_eq!(output.unwrap().stdout.iter().filter(|byte| **byte == b'@').count(), 12);
}

#[test]
fn bad_commands_get_the_extensions_codes() {
    let session = Session::cpu();
    let (kernel, buffer) = (session.kernel(STEP, ""), session.buffer(&[0; 2]));
    let [fixed, mutable] =
        [0, CL_COMMAND_BUFFER_MUTABLE_KHR].map(|flags| Recorder::new(&session, flags));
    assert_eq!(fixed.launch(&kernel, 1, &[0]), Err(CL_INVALID_KERNEL_ARGS));
    kernel.set(&[&buffer, &0]).unwrap();
    assert_eq!(fixed.launch(&kernel, 1, &[7, 0, 0]), Err(CL_INVALID_VALUE));
    assert_eq!(
        fixed.launch(&kernel, 1, &[CL_MUTABLE_DISPATCH_ASSERTS_KHR, 1, 0]),
        Err(CL_INVALID_VALUE)
    );
    let point = fixed.shift(&buffer, &[]).unwrap();
    assert_eq!(fixed.shift(&buffer, &[point + 1]), Err(CL_INVALID_SYNC_POINT_WAIT_LIST_KHR));
    assert!(fixed.shift(&buffer, &[point]).is_ok());
    assert_eq!(fixed.shift(&session.buffer(&[0]), &[]), Err(CL_INVALID_VALUE));
    let changes = [change(fixed.launch(&kernel, 1, &[0]).unwrap(), None)];
    assert_eq!([fixed.enqueue(), mutable.update(&changes)], [Err(CL_INVALID_OPERATION); 2]);
    assert_eq!([fixed.finalize(), mutable.finalize()], [Ok(()); 2]);
    assert_eq!(
        [fixed.finalize(), fixed.update(&changes), fixed.shift(&buffer, &[]).map(drop)],
        [Err(CL_INVALID_OPERATION); 3]
    );
    assert_eq!(mutable.update(&changes), Err(CL_INVALID_MUTABLE_COMMAND_KHR));
    let mut elsewhere = Session::cpu();
    assert_eq!(
        ext!(clEnqueueCommandBufferKHR_t(1, &mut elsewhere.queue, fixed.1, 0, null(), null_mut())),
        CL_INVALID_CONTEXT
    );
    assert_eq!(ext!(clFinalizeCommandBufferKHR_t(session.queue)), CL_INVALID_COMMAND_BUFFER_KHR);
}
