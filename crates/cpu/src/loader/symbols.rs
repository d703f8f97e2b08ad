//! All that kernel code may call: the device's own functions, and those that LLVM emits where the
//! CPU lacks an instruction.

use std::ffi::c_void;

use half::f16;

/// A `half` travels in the low bits of a floating-point register, as those of a `float` would.
#[repr(transparent)]
struct Half(f32);

impl From<f32> for Half {
    fn from(value: f32) -> Self {
        Self(f32::from_bits(f16::from_f32(value).to_bits().into()))
    }
}

impl From<Half> for f32 {
    fn from(half: Half) -> Self {
        f16::from_bits(half.0.to_bits() as u16).into()
    }
}

/// Rounds to odd, after which rounding to `half` is as if done in one step.
fn narrow_to_odd(value: f64) -> f32 {
    let nearest = value as f32;
    if f64::from(nearest) == value || value.is_nan() {
        return nearest;
    }
    f32::from_bits((nearest.to_bits() - u32::from(f64::from(nearest).abs() > value.abs())) | 1)
}

macro_rules! table {
    ($wanted:ident: $($name:literal ($($parameter:ident: $type:ty),*) -> $result:ty = $body:expr;)*) => {
        match $wanted {
            $($name => {
                oxcl_abi::for_kernels!(fn function($($parameter: $type),*) -> $result { $body });
                function as *const ()
            })*
            _ => crate::sanitize::find($wanted)?,
        }
    };
}

pub fn find(name: &str) -> Option<usize> {
    if let Some(builtin) = name.strip_prefix(oxcl_abi::enqueue::SYMBOL_PREFIX) {
        return crate::enqueue::calls::find(builtin).map(<*const ()>::expose_provenance);
    }
    let function = table! { name:
        // SAFETY: the kernel answers for its pointers. The two blocks of a copy may be the same.
        "memcpy" (to: *mut c_void, from: *const c_void, size: usize) -> *mut c_void = unsafe { libc::memmove(to, from, size) };
        // SAFETY: as above.
        "memmove" (to: *mut c_void, from: *const c_void, size: usize) -> *mut c_void = unsafe { libc::memmove(to, from, size) };
        // SAFETY: as above.
        "memset" (to: *mut c_void, byte: i32, size: usize) -> *mut c_void = unsafe { libc::memset(to, byte, size) };
        "fmaf" (a: f32, b: f32, c: f32) -> f32 = a.mul_add(b, c);
        "fma" (a: f64, b: f64, c: f64) -> f64 = a.mul_add(b, c);
        "fmodf" (a: f32, b: f32) -> f32 = a % b;
        "fmod" (a: f64, b: f64) -> f64 = a % b;
        "fminf" (a: f32, b: f32) -> f32 = a.min(b);
        "fmin" (a: f64, b: f64) -> f64 = a.min(b);
        "fmaxf" (a: f32, b: f32) -> f32 = a.max(b);
        "fmax" (a: f64, b: f64) -> f64 = a.max(b);
        "roundf" (a: f32) -> f32 = a.round();
        "round" (a: f64) -> f64 = a.round();
        "__extendhfsf2" (a: Half) -> f32 = a.into();
        "__extendhfdf2" (a: Half) -> f64 = f32::from(a).into();
        "__truncsfhf2" (a: f32) -> Half = a.into();
        "__truncdfhf2" (a: f64) -> Half = narrow_to_odd(a).into();
        "__divti3" (a: i128, b: i128) -> i128 = a.checked_div(b).unwrap_or(a);
        "__modti3" (a: i128, b: i128) -> i128 = a.checked_rem(b).unwrap_or(0);
        "__udivti3" (a: u128, b: u128) -> u128 = a.checked_div(b).unwrap_or(a);
        "__umodti3" (a: u128, b: u128) -> u128 = a.checked_rem(b).unwrap_or(0);
        "__floattisf" (a: i128) -> f32 = a as f32;
        "__floattidf" (a: i128) -> f64 = a as f64;
        "__floatuntisf" (a: u128) -> f32 = a as f32;
        "__floatuntidf" (a: u128) -> f64 = a as f64;
        "__fixsfti" (a: f32) -> i128 = a as i128;
        "__fixdfti" (a: f64) -> i128 = a as i128;
        "__fixunssfti" (a: f32) -> u128 = a as u128;
        "__fixunsdfti" (a: f64) -> u128 = a as u128;
    };
    Some(function.expose_provenance())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_double_is_rounded_to_half_once() {
        let half_bits = |value| Half::from(narrow_to_odd(value)).0.to_bits();
        let tie = 1.0 + 2_f64.powi(-11);
        assert_eq!([tie, tie.next_up(), -tie.next_up()].map(half_bits), [0x3c00, 0x3c01, 0xbc01]);
        assert_eq!([1e300, 1e-300, 65520_f64.next_down()].map(half_bits), [0x7c00, 0, 0x7bff]);
    }
}
