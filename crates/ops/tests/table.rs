//! The table as a whole, and the gates of a sample of it.

use std::collections::HashSet;

use oxcl_ops::{Environment, Signature, lookup, names};

#[test]
fn every_overload_is_distinct_found_exactly_and_survives_text() {
    let env = Environment::everything(64);
    for builtin in names().filter_map(lookup) {
        let mut seen = HashSet::new();
        for overload in builtin.overloads(&env) {
            let signature = &overload.signature;
            assert!(seen.insert(signature.params.clone()), "{signature} is ambiguous");
            assert_eq!(signature.to_string().parse().as_ref(), Ok(signature));
            let expected = Some(&overload).filter(|overload| env.allows(overload.gate));
            assert_eq!(builtin.exact(&signature.params, &env).as_ref(), expected);
        }
        assert!(!seen.is_empty(), "{} has no overload", builtin.name());
    }
}

/// What `signature` lacks under `version` with only `present`.
fn missing(signature: &str, version: u16, present: &[&str]) -> String {
    let signature: Signature = signature.parse().unwrap();
    let env = Environment::new(version, 64, |name| present.contains(&name));
    let mut overloads = lookup(&signature.name).unwrap().overloads(&env);
    let overload = overloads
        .find(|overload| overload.signature == signature)
        .expect("the overload is in the table");
    env.missing(overload.gate).to_string()
}

#[test]
fn gates_name_what_is_missing() {
    const GENERIC: &str =
        "OpenCL C 2.0, or OpenCL C 3.0 or later with __opencl_c_generic_address_space";
    for (signature, version, present, expected) in [
        ("sin(float4) -> float4", 100, &[][..], ""),
        ("sin(half) -> half", 120, &[], "cl_khr_fp16"),
        ("isless(double, double) -> int", 120, &[], "cl_khr_fp64"),
        ("isless(half2, half2) -> short2", 120, &["cl_khr_fp16"], ""),
        ("convert_half4_rtz(double4) -> half4", 120, &[], "cl_khr_fp16 and cl_khr_fp64"),
        ("vload_half4(ulong, global const half*) -> float4", 100, &[], ""),
        ("prefetch(global const half*, ulong) -> void", 120, &[], "cl_khr_fp16"),
        ("popcount(int) -> int", 110, &[], "OpenCL C 1.2 or later"),
        ("fract(float, generic float*) -> float", 200, &[], ""),
        ("fract(float, generic float*) -> float", 300, &[], GENERIC),
        (
            "fract(float, generic float*) -> float",
            120,
            &["__opencl_c_generic_address_space"],
            GENERIC,
        ),
        (
            "atom_min(local volatile int*, int) -> int",
            120,
            &[],
            "cl_khr_local_int32_extended_atomics",
        ),
        ("atom_add(global volatile long*, long) -> long", 120, &[], "cl_khr_int64_base_atomics"),
        ("atomic_inc(generic volatile int*) -> int", 200, &[], "C++ for OpenCL"),
        ("atomic_load_explicit(local volatile atomic_int*, int, int) -> int", 300, &[], ""),
        (
            "bit_reverse(uint) -> uint",
            300,
            &[],
            "cl_khr_extended_bit_ops, or OpenCL C 3.1 or later",
        ),
        ("bit_reverse(uint) -> uint", 310, &[], ""),
        (
            "write_imagef(write_only image3d_t, int4, float4) -> void",
            120,
            &[],
            "cl_khr_3d_image_writes",
        ),
        ("read_imagef(read_only image2d_array_depth_t, int4) -> float", 200, &[], ""),
    ] {
        assert_eq!(missing(signature, version, present), expected, "{signature} under {version}");
    }
}

#[test]
fn a_wholly_gated_name_is_invisible() {
    let env = Environment::new(120, 32, |_| false);
    let builtin = lookup("amd_bfe").unwrap();
    assert!(!builtin.is_visible(&env));
    assert_eq!(builtin.missing(&env).to_string(), "cl_amd_media_ops2");
    assert!(lookup("sin").unwrap().is_visible(&env));
    assert!(lookup("convert_float_sat").is_none());
}

#[test]
fn malformed_signatures_are_refused() {
    for text in [
        "",
        "f",
        "f(",
        "(int) -> int",
        "f(int5) -> int",
        "f(int*) -> int",
        "f(int) -> atomic_int",
        "f() -> é",
    ] {
        assert!(text.parse::<Signature>().is_err(), "{text}");
    }
}
