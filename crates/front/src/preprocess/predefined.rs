//! The macros that every program starts with, each written out only when its name is met.

use std::f64::consts;

use oxcl_target::{Capability, Version};

use crate::arith::Arith;
use crate::dialect::Dialect;

/// What would follow `#define NAME`: a space and the body, or parameters and the body.
pub fn definition(name: &str, dialect: &Dialect) -> Option<String> {
    match name {
        "kernel_exec" | "__kernel_exec" => Some(
            "(X, type) __kernel __attribute__((work_group_size_hint(X, 1, 1), vec_type_hint(type)))"
                .into(),
        ),
        "ATOMIC_VAR_INIT" if dialect.is_at_least(200) => Some("(value) (value)".into()),
        _ if name.starts_with(|c: char| c.is_ascii_uppercase() || c == '_')
            || name.starts_with("cl_") =>
        {
            body(name, dialect).map(|body| format!(" {body}"))
        }
        _ => None,
    }
}

fn body(name: &str, dialect: &Dialect) -> Option<String> {
    let fixed = limit(name, dialect).or_else(|| flag(name, dialect)).map(String::from);
    fixed
        .or_else(|| math_constant(name, dialect))
        .or_else(|| image_constant(name.strip_prefix("CLK_")?).map(|code| format!("{code:#x}")))
        .or_else(|| environment(name, dialect).map(|number| number.to_string()))
        .or_else(|| gnu_macro(name.strip_prefix("__")?.strip_suffix("__")?, dialect))
        .or_else(|| dialect.target_macro(name).map(String::from))
}

fn environment(name: &str, dialect: &Dialect) -> Option<u32> {
    Some(match name {
        "__OPENCL_C_VERSION__" => dialect.version,
        "__OPENCL_VERSION__" => dialect.target.versions.last()?.number(),
        "__FAST_RELAXED_MATH__" if dialect.options.fast_relaxed_math => 1,
        "__FINITE_MATH_ONLY__" => dialect.is_finite_math().into(),
        "__OXCL__" | "__STDC__" | "__LITTLE_ENDIAN__" => 1,
        "__BYTE_ORDER__" | "__ORDER_LITTLE_ENDIAN__" => 1234,
        "__ORDER_BIG_ENDIAN__" => 4321,
        "__ATOMIC_RELAXED" | "__MEMORY_SCOPE_SYSTEM" => 0,
        "__ATOMIC_CONSUME" | "__MEMORY_SCOPE_DEVICE" => 1,
        "__ATOMIC_ACQUIRE" | "__MEMORY_SCOPE_WRKGRP" => 2,
        "__ATOMIC_RELEASE" | "__MEMORY_SCOPE_WVFRNT" => 3,
        "__ATOMIC_ACQ_REL" | "__MEMORY_SCOPE_SINGLE" => 4,
        "__ATOMIC_SEQ_CST" => 5,
        _ => match name.strip_prefix("CL_VERSION_") {
            Some(digits) => digits.replace('_', ".").parse::<Version>().ok()?.number(),
            None => name.parse().ok().filter(|&known| dialect.announces(known)).map(|_| 1)?,
        },
    })
}

/// GCC's descriptions of the types, such as `__UINT8_TYPE__`, without the outer underscores.
fn gnu_macro(name: &str, dialect: &Dialect) -> Option<String> {
    let integer = |name: &str| gnu_integer(name, u32::from(dialect.target.address_bits() / 8));
    if let Some(ty) = name.strip_prefix("SIZEOF_") {
        let arith = match ty {
            "FLOAT" => Arith::Float,
            "DOUBLE" => Arith::Double,
            _ => integer(ty.trim_end_matches("_T"))?,
        };
        return Some(arith.bytes().to_string());
    }
    if name.starts_with("FLT_") || name.starts_with("DBL_") || name == "CHAR_BIT" {
        return limit(name, dialect).map(String::from);
    }
    let (ty, property) = name.rsplit_once('_')?;
    let arith = integer(ty)?;
    let greatest = u64::MAX >> (64 - arith.bits() + u32::from(arith.is_signed()));
    Some(match (property, arith) {
        ("TYPE", _) if arith.is_signed() => arith.to_string(),
        ("TYPE", _) => format!("unsigned {}", Arith::integer(arith.bytes(), true)),
        ("WIDTH", _) => arith.bits().to_string(),
        ("MAX", Arith::UInt) => format!("{greatest}U"),
        ("MAX", Arith::Long) => format!("{greatest}L"),
        ("MAX", Arith::ULong) => format!("{greatest}UL"),
        ("MAX", _) => greatest.to_string(),
        _ => return None,
    })
}

fn gnu_integer(name: &str, pointer_bytes: u32) -> Option<Arith> {
    let unsigned = name.strip_prefix('U');
    let bytes = match unsigned.unwrap_or(name) {
        "INT8" | "SCHAR" => 1,
        "INT16" | "SHRT" | "SHORT" => 2,
        "INT32" | "INT" => 4,
        "INT64" | "LONG" => 8,
        "INTPTR" | "PTRDIFF" | "SIZE" | "POINTER" => pointer_bytes,
        _ => return None,
    };
    Some(Arith::integer(bytes, unsigned.is_none() && name != "SIZE"))
}

fn limit(name: &str, dialect: &Dialect) -> Option<&'static str> {
    if (name.starts_with("DBL_") && !dialect.has(Capability::Fp64))
        || (name.starts_with("HALF_") && !dialect.has(Capability::Fp16))
    {
        return None;
    }
    Some(match name {
        "__STDC_VERSION__" => "199901L",
        // Fixed, so that a program builds the same every time and can be cached.
        "__DATE__" => "\"Jan  1 1970\"",
        "__TIME__" => "\"00:00:00\"",
        "__ROUNDING_MODE__" if dialect.version == 100 => "rte",
        "NULL" => "((void *)0)",
        "CHAR_BIT" => "8",
        "CHAR_MAX" | "SCHAR_MAX" => "127",
        "CHAR_MIN" | "SCHAR_MIN" => "(-127 - 1)",
        "UCHAR_MAX" => "255",
        "SHRT_MAX" => "32767",
        "SHRT_MIN" => "(-32767 - 1)",
        "USHRT_MAX" => "65535",
        "INT_MAX" | "FP_ILOGBNAN" => "2147483647",
        "INT_MIN" | "FP_ILOGB0" => "(-2147483647 - 1)",
        "UINT_MAX" => "0xffffffff",
        "LONG_MAX" => "0x7fffffffffffffffL",
        "LONG_MIN" => "(-0x7fffffffffffffffL - 1)",
        "ULONG_MAX" => "0xffffffffffffffffUL",
        "INFINITY" | "HUGE_VALF" => "(__builtin_inff())",
        "HUGE_VAL" => "(__builtin_inf())",
        "NAN" => "(__builtin_astype(0x7fffffff, float))",
        "FLT_RADIX" | "DBL_RADIX" | "HALF_RADIX" => "2",
        "FLT_DIG" => "6",
        "FLT_MANT_DIG" => "24",
        "FLT_MAX_10_EXP" => "+38",
        "FLT_MAX_EXP" => "+128",
        "FLT_MIN_10_EXP" => "-37",
        "FLT_MIN_EXP" => "-125",
        "FLT_MAX" | "MAXFLOAT" => "0x1.fffffep127f",
        "FLT_MIN" => "0x1.0p-126f",
        "FLT_EPSILON" => "0x1.0p-23f",
        "DBL_DIG" => "15",
        "DBL_MANT_DIG" => "53",
        "DBL_MAX_10_EXP" => "+308",
        "DBL_MAX_EXP" => "+1024",
        "DBL_MIN_10_EXP" => "-307",
        "DBL_MIN_EXP" => "-1021",
        "DBL_MAX" => "0x1.fffffffffffffp1023",
        "DBL_MIN" => "0x1.0p-1022",
        "DBL_EPSILON" => "0x1.0p-52",
        "HALF_DIG" => "3",
        "HALF_MANT_DIG" => "11",
        "HALF_MAX_10_EXP" => "+4",
        "HALF_MAX_EXP" => "+16",
        "HALF_MIN_10_EXP" => "-4",
        "HALF_MIN_EXP" => "-13",
        "HALF_MAX" => "0x1.ffcp15h",
        "HALF_MIN" => "0x1.0p-14h",
        "HALF_EPSILON" => "0x1.0p-10h",
        _ => return None,
    })
}

fn math_constant(name: &str, dialect: &Dialect) -> Option<String> {
    let name = name.strip_prefix("M_")?;
    let (stem, suffix) = match (name.strip_suffix("_F"), name.strip_suffix("_H")) {
        (Some(stem), _) => (stem, "f"),
        (_, Some(stem)) if dialect.has(Capability::Fp16) => (stem, "h"),
        _ => (name, ""),
    };
    let value = match stem {
        "E" => consts::E,
        "LOG2E" => consts::LOG2_E,
        "LOG10E" => consts::LOG10_E,
        "LN2" => consts::LN_2,
        "LN10" => consts::LN_10,
        "PI" => consts::PI,
        "PI_2" => consts::FRAC_PI_2,
        "PI_4" => consts::FRAC_PI_4,
        "1_PI" => consts::FRAC_1_PI,
        "2_PI" => consts::FRAC_2_PI,
        "2_SQRTPI" => consts::FRAC_2_SQRT_PI,
        "SQRT2" => consts::SQRT_2,
        "SQRT1_2" => consts::FRAC_1_SQRT_2,
        _ => return None,
    };
    Some(format!("{value}{suffix}"))
}

fn flag(name: &str, dialect: &Dialect) -> Option<&'static str> {
    Some(match name {
        "CLK_LOCAL_MEM_FENCE" => "1",
        "CLK_GLOBAL_MEM_FENCE" => "2",
        _ if !dialect.is_at_least(200) => return None,
        "CLK_IMAGE_MEM_FENCE" => "4",
        "ATOMIC_FLAG_INIT" | "CLK_NULL_QUEUE" | "CLK_SUCCESS" => "0",
        "CLK_NULL_EVENT" => "((clk_event_t)0)",
        "CLK_NULL_RESERVE_ID" => "(__builtin_astype(~(size_t)0, reserve_id_t))",
        "CL_COMPLETE" | "CLK_ENQUEUE_FLAGS_NO_WAIT" => "0",
        "CL_RUNNING" | "CLK_ENQUEUE_FLAGS_WAIT_KERNEL" | "CLK_PROFILING_COMMAND_EXEC_TIME" => "1",
        "CL_SUBMITTED" | "CLK_ENQUEUE_FLAGS_WAIT_WORK_GROUP" => "2",
        "CL_QUEUED" => "3",
        "CLK_OUT_OF_RESOURCES" => "(-5)",
        "CLK_INVALID_ARG_SIZE" => "(-51)",
        "CLK_INVALID_EVENT_WAIT_LIST" => "(-57)",
        "CLK_EVENT_ALLOCATION_FAILURE" => "(-100)",
        "CLK_ENQUEUE_FAILURE" => "(-101)",
        "CLK_INVALID_QUEUE" => "(-102)",
        "CLK_INVALID_NDRANGE" => "(-160)",
        "CLK_DEVICE_QUEUE_FULL" => "(-161)",
        _ => return None,
    })
}

/// Sampler bits, and the API's codes for channel orders and types, which each run in sequence.
fn image_constant(name: &str) -> Option<usize> {
    const RUNS: [(usize, usize, &str); 5] = [
        (0, 1, "NORMALIZED_COORDS_FALSE NORMALIZED_COORDS_TRUE"),
        (
            0,
            2,
            "ADDRESS_NONE ADDRESS_CLAMP_TO_EDGE ADDRESS_CLAMP ADDRESS_REPEAT ADDRESS_MIRRORED_REPEAT",
        ),
        (0x10, 0x10, "FILTER_NEAREST FILTER_LINEAR"),
        (
            0x10b0,
            1,
            "R A RG RA RGB RGBA BGRA ARGB INTENSITY LUMINANCE Rx RGx RGBx DEPTH DEPTH_STENCIL \
             sRGB sRGBx sRGBA sBGRA ABGR",
        ),
        (
            0x10d0,
            1,
            "SNORM_INT8 SNORM_INT16 UNORM_INT8 UNORM_INT16 UNORM_SHORT_565 UNORM_SHORT_555 \
             UNORM_INT_101010 SIGNED_INT8 SIGNED_INT16 SIGNED_INT32 UNSIGNED_INT8 UNSIGNED_INT16 \
             UNSIGNED_INT32 HALF_FLOAT FLOAT UNORM_INT24 UNORM_INT_101010_2",
        ),
    ];
    RUNS.iter().find_map(|(first, step, names)| {
        Some(first + step * names.split(' ').position(|candidate| candidate == name)?)
    })
}
