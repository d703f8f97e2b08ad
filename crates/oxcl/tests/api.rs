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

/// Users may count on these, so no change inside may take them away.
const _: () = {
    const fn is_shareable<T: Send + Sync + 'static>() {}
    is_shareable::<(Device, oxcl::Program, oxcl::Kernel, oxcl::Error)>();
    is_shareable::<(oxcl::Buffer<f32>, oxcl::Image, oxcl::Sampler)>();
};
