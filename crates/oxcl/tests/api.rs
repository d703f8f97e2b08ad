use oxcl::{Device, Filter, Local, Range, Result};

#[test]
fn wrong_arguments_name_the_parameter() -> Result<()> {
    let device = Device::cpu()?;
    let mut kernel =
        device.build("kernel void k(float2 scale, global int *out) {}", "")?.kernel("k")?;
    let (scale, ints, floats) = ([1.0f32; 2], device.buffer(&[0i32])?, device.buffer(&[0f32])?);
    let foreign = Device::cpu()?.buffer(&[0i32])?;
    let cases: [(&[&dyn oxcl::Argument], &str); 7] = [
        (&[&scale], "'out'"),
        (&[&scale, &ints, &ints], "takes 2 arguments"),
        (&[&1.0f32, &ints], "'scale'"),
        (&[&[1i32; 2], &ints], "takes float, not int"),
        (&[&scale, &floats], "takes int, not float"),
        (&[&scale, &Local::<i32>::new(1)], "'out'"),
        (&[&scale, &foreign], "another context"),
    ];
    for (arguments, cause) in cases {
        // SAFETY: the kernel does nothing.
        let message = unsafe { kernel.launch([1], arguments) }.unwrap_err().to_string();
        assert!(message.contains(cause), "{message}");
    }
    Ok(())
}

#[test]
fn groups_share_local_memory() -> Result<()> {
    let source = "kernel void reverse(global int *x, local int *copy) {
        copy[get_local_id(0)] = x[get_global_id(0)];
        barrier(CLK_LOCAL_MEM_FENCE);
        x[get_global_id(0)] = copy[get_local_size(0) - 1 - get_local_id(0)];
    }";
    let device = Device::cpu()?;
    let mut kernel = device.build(source, "")?.kernel("reverse")?;
    let mut values = device.buffer(&[1, 2, 3, 0, 0, 0])?;
    values.write(3, &[4, 5, 6])?;
    assert!(values.write(4, &[4, 5, 6]).is_err());
    // SAFETY: there is an element for each work-item, in both memories.
    unsafe { kernel.launch(Range::grouped([6], [3]), &[&values, &Local::<i32>::new(3)]) }?;
    assert_eq!(values.read()?, [3, 2, 1, 6, 5, 4]);
    Ok(())
}

#[test]
fn a_linear_sampler_blends_pixels() -> Result<()> {
    let source =
        "kernel void blend(read_only image2d_t in, sampler_t sampler, write_only image2d_t out) {
        write_imagef(out, (int2)0, read_imagef(in, sampler, (float2)(1.0f, 0.5f)));
    }";
    let device = Device::cpu()?;
    let mut kernel = device.build(source, "")?.kernel("blend")?;
    let (pair, out) =
        (device.image(2, &[[0, 10, 20, 255], [100, 30, 20, 255]])?, device.image(1, &[[0; 4]])?);
    // SAFETY: the one pixel written is inside the image.
    unsafe { kernel.launch([1], &[&pair, &device.sampler(Filter::Linear)?, &out]) }?;
    assert_eq!(out.read()?, [[50, 20, 20, 255]]);
    Ok(())
}

#[test]
fn a_failed_build_carries_its_log() -> Result<()> {
    let error = Device::cpu()?.build("kernel void k(void) { missing = 1; }", "").unwrap_err();
    assert_eq!(error.code(), -11);
    assert!(error.build_log().is_some_and(|log| log.contains("'missing'")));
    Ok(())
}

#[test]
fn no_command_reaches_mapped_memory() -> Result<()> {
    let device = Device::cpu()?;
    let mut kernel = device.build("kernel void k(global int *x) {}", "")?.kernel("k")?;
    let (mut whole, mut other) = (device.shared(&[1, 2])?, device.zeros::<i32>(1)?);
    let mut part = whole.slice(0..1)?;
    let mut recording = device.record()?;
    recording.fill(&part, 5)?;
    let commands = recording.finish()?;
    let mapping = whole.map()?;
    let refusals = [
        part.read().err(),
        part.write(0, &[5]).err(),
        part.fill(5).err(),
        part.copy_from(&other).err(),
        other.copy_from(&part).err(),
        part.map().err(),
        commands.enqueue().err(),
        // SAFETY: the kernel does nothing.
        unsafe { kernel.enqueue([1], &[&part]) }.err(),
    ];
    assert!(
        refusals.iter().all(|it| it.as_ref().is_some_and(|it| it.to_string().contains("mapped")))
    );
    assert_eq!((&*mapping, mapping.as_ptr() as u64), (&[1, 2][..], part.address()?));
    drop(mapping);
    drop(whole);
    commands.enqueue()?;
    assert_eq!(part.read()?, [5]);
    Ok(())
}

#[test]
fn wrong_sizes_and_strangers_are_refused() -> Result<()> {
    let device = Device::cpu()?;
    let (mut four, foreign) = (device.zeros::<i32>(4)?, Device::cpu()?.zeros::<i32>(4)?);
    let refusals = [
        (device.zeros::<i32>(usize::MAX).err(), "a buffer has"),
        (device.shared::<i32>(&[]).err(), "an allocation has"),
        (four.slice(0..5).err(), "do not fit"),
        (four.slice(1..2).err(), "not a multiple"),
        (four.address().err(), "only shared"),
        (four.copy_from(&device.zeros(3)?).err(), "3 elements to 4"),
        (device.record()?.fill(&foreign, 0).err(), "another context"),
        (device.image_of([usize::MAX, 2], &[0u8]).err(), "do not make"),
        (device.image(1, &[[0; 4]])?.write(&[]).err(), "do not make"),
    ];
    for (refusal, cause) in refusals {
        assert!(
            refusal.as_ref().is_some_and(|it| it.to_string().contains(cause)),
            "{cause}: {refusal:?}"
        );
    }
    Ok(())
}

#[test]
fn a_specialization_constant_takes_its_value() -> Result<()> {
    // The constant 1234567 becomes an `OpSpecConstant` with the id 7.
    let module = oxcl::spirv("kernel void k(global int *x) { *x = 1234567; }", "")?;
    let mut words: Vec<u32> = module.chunks(4).map(bytemuck::pod_read_unaligned).collect();
    let at = words.iter().position(|&word| word == 1234567).unwrap() - 3;
    words[at] = 4 << 16 | 50;
    let decoration = [4 << 16 | 71, words[at + 2], 1, 7];
    let mut starts = std::iter::successors(Some(5), |&at| Some(at + (words[at] >> 16) as usize));
    let first_type = starts.find(|&at| (19..=33).contains(&(words[at] & 0xffff))).unwrap();
    words.splice(first_type..first_type, decoration);

    let device = Device::cpu()?;
    let (program, x) = (
        device.specialize(bytemuck::cast_slice(&words), "", &[(7, &-3)])?,
        device.zeros::<i32>(1)?,
    );
    // SAFETY: the buffer has the one element that the kernel writes.
    unsafe { program.kernel("k")?.launch([1], &[&x]) }?;
    assert_eq!(x.read()?, [-3]);
    Ok(())
}

/// Users may count on these, so no change inside may take them away.
const _: () = {
    const fn is_shareable<T: Send + Sync + 'static>() {}
    is_shareable::<(Device, oxcl::Program, oxcl::Kernel, oxcl::Error)>();
    is_shareable::<(oxcl::Buffer<f32>, oxcl::Image, oxcl::Sampler)>();
    is_shareable::<(oxcl::Event, oxcl::Object, oxcl::Recording, oxcl::Commands)>();
};
