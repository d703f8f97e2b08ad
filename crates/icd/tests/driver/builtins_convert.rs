//! Conversions in every rounding mode, against a software implementation of IEEE 754.

use rustc_apfloat::ieee::{Double, Half, Single};
use rustc_apfloat::{Float, FloatConvert, Round};

use crate::builtins_check::*;

const MODES: [(&str, Round); 4] = [
    ("rte", Round::NearestTiesToEven),
    ("rtz", Round::TowardZero),
    ("rtp", Round::TowardPositive),
    ("rtn", Round::TowardNegative),
];

/// The name of a float type, and of the unsigned integer of its size.
fn names<F: Float>() -> (&'static str, &'static str) {
    match F::BITS {
        16 => ("half", "ushort"),
        32 => ("float", "uint"),
        _ => ("double", "ulong"),
    }
}

fn integers_to<F: Float>(checks: &mut Checks) {
    let (float, bits) = names::<F>();
    for ty in &INTEGERS[2..] {
        for (suffix, mode) in MODES {
            checks.add(
                format!("as_{bits}(convert_{float}_{suffix}(({})A))", ty.name),
                move |[a, ..]| F::from_i128_r(ty.wrap(a), mode).value.to_bits() as u64,
            );
        }
    }
}

#[test]
fn integers_to_floats() {
    let inputs = mixed_inputs(1000);
    let mut checks = Checks::over(&inputs);
    integers_to::<Half>(&mut checks);
    integers_to::<Single>(&mut checks);
    integers_to::<Double>(&mut checks);
    checks.run();
}

#[test]
fn integers_saturate() {
    let inputs = mixed_inputs(300);
    let mut checks = Checks::over(&inputs);
    for (from, to) in INTEGERS.into_iter().flat_map(|from| INTEGERS.map(|to| (from, to))) {
        checks.add(format!("convert_{}_sat(({})A)", to.name, from.name), move |[a, ..]| {
            to.saturate(from.wrap(a)) as u64
        });
    }
    checks.run();
}

/// In `A`, the bits of floats at and around the powers of two, the limits and the ties of narrower types.
fn floats<F: Float>() -> Vec<Input> {
    let exponents =
        (-26..=17).chain([-151, -150, -149, -127, -126, 31, 32, 63, 64, 127, 128, 5000]);
    let significands = [
        0,
        1,
        2,
        3,
        (1 << 11) - 1,
        (1 << 11) + 1,
        (1 << 11) + 3,
        (1 << 12) - 1,
        (1 << 24) + 1,
        (1 << 25) - 1,
    ];
    let magnitudes = exponents.flat_map(|exponent| {
        significands.map(|digits: u128| {
            F::from_u128(digits).value.scalbn(exponent - digits.max(1).ilog2() as i32)
        })
    });
    let around = magnitudes
        .flat_map(|x| [x.next_down().value, x, x.next_up().value])
        .chain([F::NAN, F::INFINITY]);
    around.flat_map(|x| [x, -x]).map(|x| [x.to_bits() as u64, 0, 0]).collect()
}

fn saturate_from<F: Float>() {
    let ((float, bits), inputs) = (names::<F>(), floats::<F>());
    let mut checks = Checks::over(&inputs);
    for (ty, (suffix, mode)) in INTEGERS.into_iter().flat_map(|ty| MODES.map(|mode| (ty, mode))) {
        checks.add(
            format!("convert_{}_sat_{suffix}(as_{float}(({bits})A))", ty.name),
            move |[a, ..]| {
                ty.saturate(F::from_bits(a.into()).to_i128_r(128, mode, &mut false).value) as u64
            },
        );
    }
    checks.add(format!("convert_long_sat(round(as_{float}(({bits})A)))"), |[a, ..]| {
        F::from_bits(a.into()).to_i128_r(64, Round::NearestTiesToAway, &mut false).value as u64
    });
    checks.run();
}

#[test]
fn floats_saturate() {
    saturate_from::<Half>();
    saturate_from::<Single>();
    saturate_from::<Double>();
}

fn narrow<From: FloatConvert<To>, To: Float>() {
    let ((from, from_bits), (to, to_bits), inputs) =
        (names::<From>(), names::<To>(), floats::<From>());
    let mut checks = Checks::over(&inputs);
    for (suffix, mode) in MODES {
        let reference = move |[a, ..]: Input| {
            let result = From::from_bits(a.into()).convert_r(mode, &mut false).value;
            if result.is_nan() { u64::MAX } else { result.to_bits() as u64 }
        };
        let x = format!("as_{from}(({from_bits})A)");
        let bits_of_y = format!("isnan(y) ? ~0ul : as_{to_bits}(y)");
        checks.add(format!("({{ {to} y = convert_{to}_{suffix}({x}); {bits_of_y}; }})"), reference);
        if to == "half" {
            let store = format!(
                "half stored[8] __attribute__((aligned(8))) = {{0}}; vstorea_half3_{suffix}(({from}3){x}, 1, stored)"
            );
            checks.add(
                format!("({{ {store}; half y = vload_half2(3, stored).x; {bits_of_y}; }})"),
                reference,
            );
        }
    }
    checks.run();
}

#[test]
fn floats_narrow() {
    narrow::<Single, Half>();
    narrow::<Double, Half>();
    narrow::<Double, Single>();
}
