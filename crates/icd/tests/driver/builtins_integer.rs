//! The integer builtins and their extensions, against their definitions in unbounded arithmetic.

use crate::builtins_check::*;

type Definition = fn(Integer, [i128; 3]) -> i128;

fn bits(ty: Integer, value: i128) -> u128 {
    value.rem_euclid(1 << ty.bits) as u128
}

fn high_half(ty: Integer, a: i128, b: i128) -> i128 {
    a.wrapping_mul(b) >> ty.bits
}

const FUNCTIONS: &[(&str, Definition)] = &[
    ("abs(a)", |_, [a, ..]| a.abs()),
    ("abs_diff(a, b)", |_, [a, b, _]| (a - b).abs()),
    ("add_sat(a, b)", |ty, [a, b, _]| ty.saturate(a + b)),
    ("sub_sat(a, b)", |ty, [a, b, _]| ty.saturate(a - b)),
    ("hadd(a, b)", |_, [a, b, _]| (a + b) >> 1),
    ("rhadd(a, b)", |_, [a, b, _]| (a + b + 1) >> 1),
    ("clamp(a, min(b, c), max(b, c))", |_, [a, b, c]| a.clamp(b.min(c), b.max(c))),
    ("clz(a)", |ty, [a, ..]| (bits(ty, a).leading_zeros() + ty.bits - 128).into()),
    ("ctz(a)", |ty, [a, ..]| a.trailing_zeros().min(ty.bits).into()),
    ("popcount(a)", |ty, [a, ..]| bits(ty, a).count_ones().into()),
    ("bit_reverse(a)", |ty, [a, ..]| (bits(ty, a).reverse_bits() >> (128 - ty.bits)) as i128),
    ("mul_hi(a, b)", |ty, [a, b, _]| high_half(ty, a, b)),
    ("mad_hi(a, b, c)", |ty, [a, b, c]| high_half(ty, a, b) + c),
    ("mad_sat(a, b, c)", |ty, [a, b, c]| ty.saturate(a.saturating_mul(b).saturating_add(c))),
    ("bitselect(a, b, c)", |_, [a, b, c]| a & !c | b & c),
    ("select(a, b, c)", |_, [a, b, c]| if c != 0 { b } else { a }),
    ("rotate(a, b)", |ty, [a, b, _]| {
        let shifted = bits(ty, a) << b.rem_euclid(ty.bits.into());
        (shifted | shifted >> ty.bits) as i128
    }),
];

#[test]
fn integer_functions() {
    let inputs = mixed_inputs(1000);
    let mut checks = Checks::over(&inputs);
    for ty in INTEGERS {
        for (call, definition) in FUNCTIONS {
            let name = ty.name;
            checks.add(
                format!("({{ {name} a = A, b = B, c = C; ({name}){call}; }})"),
                move |input| ty.wrap(definition(ty, input.map(|value| ty.wrap(value)))) as u64,
            );
        }
    }
    checks.run();
}

#[test]
fn bit_fields_of_every_offset_and_length() {
    for ty in [INTEGERS[0], INTEGERS[3], INTEGERS[4], INTEGERS[7]] {
        let width = u64::from(ty.bits);
        let fields: Vec<_> = (0..=width)
            .flat_map(|offset| (0..=width - offset).map(move |count| [offset, count]))
            .collect();
        let inputs: Vec<_> = mixed_inputs(fields.len())
            .iter()
            .zip(fields)
            .map(|(&[a, ..], [b, c])| [a, b, c])
            .collect();
        let field = |[base, offset, count]: Input| i128::from(base) >> offset & ((1 << count) - 1);
        let (name, mut checks) = (ty.name, Checks::over(&inputs));
        checks.add(format!("bitfield_extract_unsigned(({name})A, B, C)"), move |input| {
            field(input) as u64
        });
        checks.add(
            format!("bitfield_extract_signed(({name}2)A, B, C).y"),
            move |input @ [.., count]| (field(input) - (field(input) << 1 & 1 << count)) as u64,
        );
        checks.add(
            format!("bitfield_insert(({name})A, ({name})~A, B, C)"),
            move |[base, offset, count]| {
                let mask = ((1 << count) - 1) << offset;
                ty.wrap(i128::from(base) & !mask | i128::from(!base) << offset & mask) as u64
            },
        );
        checks.run();
    }
}

/// The 32-bit word in `value`, cut into numbers of type `ty`.
fn parts(ty: Integer, value: u64) -> impl Iterator<Item = i128> {
    (0..32 / ty.bits).map(move |index| ty.wrap(value >> (index * ty.bits)))
}

#[test]
fn dot_products() {
    let [char, uchar, short, ushort, int, uint, ..] = INTEGERS;
    let inputs = mixed_inputs(500);
    let mut checks = Checks::over(&inputs);
    for (left, right, sum, packed) in [
        (uchar, uchar, uint, "uu_uint"),
        (char, char, int, "ss_int"),
        (uchar, char, int, "us_int"),
        (char, uchar, int, "su_int"),
        (short, short, int, ""),
        (ushort, ushort, uint, ""),
    ] {
        let dot = move |[a, b, _]: Input| {
            parts(left, a).zip(parts(right, b)).map(|(a, b)| a * b).sum::<i128>()
        };
        let total = move |input: Input| dot(input) + sum.wrap(input[2]);
        let (plain, saturated) =
            (move |input| dot(input) as u64, move |input| sum.saturate(total(input)) as u64);
        let lanes = 32 / left.bits;
        let vectors =
            format!("as_{}{lanes}((uint)A), as_{}{lanes}((uint)B)", left.name, right.name);
        let with_sum = format!("{vectors}, ({})C", sum.name);
        if left.name == right.name {
            checks.add(format!("arm_dot_acc({with_sum})"), move |input| {
                sum.wrap(total(input)) as u64
            });
        }
        if left.name == right.name && lanes == 4 {
            checks.add(format!("arm_dot({vectors})"), plain);
            checks.add(format!("arm_dot_acc_sat({with_sum})"), saturated);
        }
        if lanes == 4 {
            checks.add(format!("dot({vectors})"), plain);
            checks.add(format!("dot_4x8packed_{packed}(A, B)"), plain);
            checks.add(format!("dot_acc_sat({with_sum})"), saturated);
            checks.add(format!("dot_acc_sat_4x8packed_{packed}(A, B, C)"), saturated);
        }
    }
    checks.run();
}

fn byte(value: u64, index: u64) -> u64 {
    value >> (8 * index) & 0xff
}

fn sum_of_differences(a: u64, b: u64, skips_zeros: bool) -> u64 {
    (0..4)
        .filter(|&at| !skips_zeros || byte(b, at) != 0)
        .map(|at| byte(a, at).abs_diff(byte(b, at)))
        .sum()
}

fn sliding_differences([a, b, sums]: Input, skips_zeros: bool) -> u64 {
    let sum = |at: u64| {
        (sums >> (16 * at)).wrapping_add(sum_of_differences(a >> (8 * at), b, skips_zeros)) & 0xffff
    };
    (0..4).map(|at| sum(at) << (16 * at)).sum()
}

/// `value` is the word, extended as its type asks.
fn amd_field(value: i128, offset: u64, width: u64, is_signed: bool) -> u64 {
    let (offset, width) = (offset % 32, width % 32);
    let field = value >> offset & ((1 << width) - 1);
    (if is_signed { field - (field << 1 & 1 << width) } else { field }) as u64
}

fn sorted<T: Ord>(mut values: [T; 3]) -> [T; 3] {
    values.sort();
    values
}

#[test]
fn amd_media_operations() {
    type OfWords = fn(Input) -> u64;
    let of_words: &[(&str, OfWords)] = &[
        ("amd_pack((float4)(a % 1000 + 0.75f, b % 256, c % 256, 7))", |[a, b, c]| {
            (a % 1000 % 256) | (b % 256) << 8 | (c % 256) << 16 | 7 << 24
        }),
        ("amd_unpack0(a)", |[a, ..]| byte(a, 0)),
        ("amd_unpack1(a)", |[a, ..]| byte(a, 1)),
        ("amd_unpack2(a)", |[a, ..]| byte(a, 2)),
        ("amd_unpack3((uint2)(b, a)).y", |[a, ..]| byte(a, 3)),
        ("amd_bitalign(a, b, c)", |[a, b, c]| (a << 32 | b) >> (c % 32)),
        ("amd_bytealign(a, b, c)", |[a, b, c]| (a << 32 | b) >> (c % 4 * 8)),
        ("amd_lerp(a, b, c)", |[a, b, c]| {
            (0..4).map(|at| ((byte(a, at) + byte(b, at) + byte(c, at) % 2) / 2) << (8 * at)).sum()
        }),
        ("amd_sad(a, b, c)", |[a, b, c]| c + sum_of_differences(a, b, false)),
        ("amd_msad(a, b, c)", |[a, b, c]| c + sum_of_differences(a, b, true)),
        ("amd_sadhi(a, b, c)", |[a, b, c]| c + (sum_of_differences(a, b, false) << 16)),
        ("amd_sad4((uint4)(a, b, c, a), (uint4)(b, c, a, 0), c)", |[a, b, c]| {
            c + [(a, b), (b, c), (c, a), (a, 0)]
                .map(|(a, b)| sum_of_differences(a, b, false))
                .iter()
                .sum::<u64>()
        }),
        ("amd_sadw(a, b, c)", |[a, b, c]| {
            c + (a >> 16).abs_diff(b >> 16) + (a & 0xffff).abs_diff(b & 0xffff)
        }),
        ("amd_sadd(a, b, c)", |[a, b, c]| c + a.abs_diff(b)),
        ("amd_bfm(a, b)", |[a, b, _]| ((1 << (a % 32)) - 1) << (b % 32)),
        ("amd_bfe(a, b, c)", |[a, b, c]| amd_field(a.into(), b, c, false)),
        ("amd_bfe((int)a, b, c)", |[a, b, c]| amd_field((a as i32).into(), b, c, true)),
    ];
    let inputs = mixed_inputs(500);
    let mut checks = Checks::over(&inputs);
    for (call, definition) in of_words {
        checks.add(format!("({{ uint a = A, b = B, c = C; (uint){call}; }})"), |input| {
            definition(input.map(|value| value & 0xffff_ffff)) & 0xffff_ffff
        });
    }
    checks.add("amd_qsad(A, (uint)B, C)", |input| sliding_differences(input, false));
    checks.add("amd_mqsad(A, (uint)B, C)", |input| sliding_differences(input, true));
    for (rank, name) in ["amd_min3", "amd_median3", "amd_max3"].into_iter().enumerate() {
        for (cast, ty) in
            [("(int)", INTEGERS[4]), ("(uint)", INTEGERS[5]), ("(float)(short)", INTEGERS[2])]
        {
            checks.add(format!("(long){name}({cast}A, {cast}B, {cast}C)"), move |input| {
                sorted(input.map(|value| ty.wrap(value)))[rank] as u64
            });
        }
    }
    checks.run();
}
