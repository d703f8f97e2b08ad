use std::marker::PhantomData;

use oxcl_runtime::KernelArgument;

use crate::buffer::Lock;

/// A type that a kernel can take, or find in a buffer.
///
/// Scalars are Rust's own and [`f16`](crate::f16). A vector such as `float4` is `[f32; 4]`, and so is `float3`.
/// For a struct, derive [`bytemuck::Pod`] and write `impl oxcl::Element for Particle {}`.
pub trait Element: bytemuck::Pod {
    /// OpenCL's name of the scalar in each lane. A struct has none.
    const SCALAR: Option<&str> = None;
}

macro_rules! scalars {
    ($($rust:ty = $name:literal),*) => {$(
        impl Element for $rust {
            const SCALAR: Option<&str> = Some($name);
        }
    )*};
}

scalars!(i8 = "char", u8 = "uchar", i16 = "short", u16 = "ushort", i32 = "int", u32 = "uint");
scalars!(i64 = "long", u64 = "ulong", half::f16 = "half", f32 = "float", f64 = "double");

impl<T: Element, const N: usize> Element for [T; N]
where
    Self: bytemuck::Pod,
{
    const SCALAR: Option<&str> = T::SCALAR;
}

/// Something to pass to a kernel: an [`Element`], a `Vec` of them that makes up one value, a
/// [`Buffer`](crate::Buffer), an [`Image`](crate::Image), a [`Sampler`](crate::Sampler) or [`Local`] memory.
pub trait Argument {
    #[doc(hidden)]
    fn bind(&self) -> Bound<'_>;
}

/// Nothing outside the crate can name or make this, which seals [`Argument`].
#[expect(missing_debug_implementations, reason = "no user sees one")]
pub struct Bound<'a> {
    pub(crate) value: KernelArgument<'a>,
    pub(crate) scalar: Option<&'static str>,
    pub(crate) lock: Option<&'a Lock>,
}

impl<'a> Bound<'a> {
    pub(crate) fn new(value: KernelArgument<'a>, scalar: Option<&'static str>) -> Self {
        Self { value, scalar, lock: None }
    }
}

pub(crate) fn bind_all<'a>(arguments: &[&'a dyn Argument]) -> Vec<Bound<'a>> {
    arguments.iter().map(|argument| argument.bind()).collect()
}

impl<T: Element> Argument for T {
    fn bind(&self) -> Bound<'_> {
        Bound::new(KernelArgument::Bytes(bytemuck::bytes_of(self)), T::SCALAR)
    }
}

impl<T: Element> Argument for Vec<T> {
    fn bind(&self) -> Bound<'_> {
        Bound::new(KernelArgument::Bytes(bytemuck::cast_slice(self)), T::SCALAR)
    }
}

/// The argument for a `local T *`.
#[derive(Clone, Copy, Debug)]
pub struct Local<T>(usize, PhantomData<T>);

impl<T: Element> Local<T> {
    /// Room for `len` elements in each work-group.
    pub fn new(len: usize) -> Self {
        Self(len, PhantomData)
    }
}

impl<T: Element> Argument for Local<T> {
    fn bind(&self) -> Bound<'_> {
        Bound::new(KernelArgument::Local(self.0.saturating_mul(size_of::<T>())), T::SCALAR)
    }
}
