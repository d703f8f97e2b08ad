//! What the GPU's back end expands or rearranges by itself. The CPU runs these too, so that CI checks what they expect.

use std::fmt::Write;

use crate::harness::*;

#[test]
fn division_by_constants_rounds_towards_zero() {
    let mut rng = fastrand::Rng::with_seed(1);
    let edges =
        (0..64).flat_map(|shift| [-1i64, 0, 1].map(|off| (1i64 << shift).wrapping_add(off)));
    let numbers: Vec<i64> =
        edges.flat_map(|it| [it, it.wrapping_neg()]).chain((0..128).map(|_| rng.i64(..))).collect();
    let divisors =
        [2, 3, 7, 10, 16, 127, 641, -3, -8, -128, 0x7fff_fffd, -0x8000_0000, 1 << 40 | 7, i64::MIN];
    for (name, bits, is_signed) in [
        ("char", 8, true),
        ("ushort", 16, false),
        ("int", 32, true),
        ("uint", 32, false),
        ("long", 64, true),
        ("ulong", 64, false),
    ] {
        let cut = |number: i64| match is_signed {
            true => i128::from(number << (64 - bits) >> (64 - bits)),
            false => i128::from(number as u64 & u64::MAX >> (64 - bits)),
        };
        let divisors: Vec<i64> = divisors.into_iter().filter(|&it| cut(it) != 0).collect();
        let mut source = format!(
            "kernel void k(global long *o, global const long *in) {{
                {name}2 x = in[get_global_id(0)]; o += get_global_id(0) * {};",
            2 * divisors.len()
        );
        for &divisor in &divisors {
            let divisor = format!("({name}2)(({name}){}UL)", divisor as u64);
            write!(source, "*o++ = (x / {divisor}).x; *o++ = (x % {divisor}).y;").unwrap();
        }
        let expected: Vec<i64> = (numbers.iter())
            .flat_map(|&x| divisors.iter().flat_map(move |&d| [cut(x) / cut(d), cut(x) % cut(d)]))
            .map(|result| result as i64)
            .collect();
        for session in Session::each() {
            let (out, kernel) = (
                session.buffer(&vec![0i64; expected.len()]),
                session.kernel(&format!("{source} }}"), "-w"),
            );
            kernel.run(&range(&[numbers.len()], &[]), &[&out, &session.buffer(&numbers)]).unwrap();
            assert!(out.read() == expected, "{name}");
        }
    }
}

#[test]
fn bytes_and_words_are_moved_to_their_places() {
    let source =
        "kernel void k(global ulong *o, global const uint *in, global const uchar *bytes) {
        uint a = in[0], b = in[1];
        ulong wide = upsample(a, b);
        o[0] = as_uint(as_uchar4(a).s3210);
        o[1] = a & 0xff00ff00 | rotate(b, 8u) & 0x00ff00ff;
        o[2] = bytes[5] | bytes[2] << 8 | (a >> 24) << 16 | 0x7f000000;
        o[3] = (uchar)(b >> 16);
        o[4] = rotate(wide, 8ul), o[5] = rotate(wide, 44ul), o[6] = rotate(wide, (ulong)bytes[0]);
        o[7] = __builtin_bswap64(wide);
        o[8] = as_ulong(vload8(0, bytes + 1));
    }";
    let wide = 0x1122_3344_aabb_ccdd_u64;
    for session in Session::each() {
        let (out, words) =
            (session.buffer(&[0u64; 9]), session.buffer(&[0x1122_3344_u32, 0xaabb_ccdd]));
        let bytes = session.buffer(&[64u8, 1, 2, 3, 4, 0xf5, 6, 7, 8]);
        session.kernel(source, "-w").run(&range(&[1], &[]), &[&out, &words, &bytes]).unwrap();
        let [by_8, by_44] = [8, 44].map(|count| wide.rotate_left(count));
        assert_eq!(
            out.read(),
            [
                0x4433_2211,
                0x11cc_33aa,
                0x7f11_02f5,
                0xbb,
                by_8,
                by_44,
                wide,
                wide.swap_bytes(),
                0x0807_06f5_0403_0201
            ]
        );
    }
}

#[test]
fn every_kind_of_value_crosses_a_real_call() {
    let source = "#pragma OPENCL EXTENSION cl_khr_fp16 : enable
        #define CALL __attribute__((noinline))
        CALL half4 scaled(half4 v, half by, bool negate) { return negate ? -v * by : v * by; }
        CALL bool is_less(char3 v, long2 w) { return v.z < w.y; }
        CALL long long wide(long long a, short b) { return a * b; }
        CALL int first(local int *l, int *mine) { return *l + mine[1]; }
        kernel void k(global int *o) {
            local int l[1];
            int z = o[0], mine[2] = {z, z + 5};
            l[0] = z + 100;
            half4 v = (half4)(1, 2, 3, 4);
            for (int i = z; i < 3; i++) v = scaled(v, 2, i == 1) + v;
            vstore4(convert_int4(v), 0, o);
            o[4] = is_less((char3)(z - 3), (long2)(z - 2)), o[5] = is_less((char3)(z + 3), (long2)(z - 2));
            o[6] = wide((long long)(z + 3) << 62, z - 4) >> 64;
            o[7] = first(l, mine);
        }";
    for session in Session::each() {
        let out = session.buffer(&[0i32; 8]);
        session.kernel(source, "").run(&range(&[1], &[1]), &[&out]).unwrap();
        assert_eq!(out.read(), [-9, -18, -27, -36, 1, 0, -3, 105]);
    }
}

#[test]
fn unrolled_loops_stop_at_the_ends_of_their_counters() {
    let source = "kernel void k(global uint *o, int top, uint bottom, ulong wide) {
        uint a = 0, b = 0, c = 0, d = 0;
        for (int i = top - 13; i < top; i++) a += i;
        for (uint i = bottom + 11; i > bottom; i--) b += i;
        for (uint i = 0; i < bottom + 2; i++) c = c * 3 + 1;
        for (int i = 0; i < wide; i += 3) d ^= i;
        for (int i = get_local_id(0); i < 10; i += get_local_size(0)) o[4 + i] = i * i;
        o[0] = a, o[1] = b, o[2] = c, o[3] = d;
    }";
    let top = (1..=13).fold(0u32, |sum, back| sum.wrapping_add(i32::MAX as u32 - back));
    let mixed = (0..100).step_by(3).fold(0, |bits, i| bits ^ i);
    let expected: Vec<u32> =
        [top, 66, 4, mixed].into_iter().chain((0..10).map(|i| i * i)).chain([0; 2]).collect();
    for session in Session::each() {
        let out = session.buffer(&[0u32; 16]);
        session
            .kernel(source, "")
            .run(&range(&[4], &[4]), &[&out, &i32::MAX, &0u32, &100u64])
            .unwrap();
        assert_eq!(out.read(), expected);
    }
}

#[test]
fn the_constant_bank_has_each_launchs_own_table() {
    const ITEMS: usize = 1 << 20;
    let source = "constant int fixed[3] = {100, 200, 300};
        kernel void k(global int *o, constant int *taps, int count) {
            for (int i = 0; i < count; i++) o[get_global_id(0)] += taps[i] * fixed[i % 3];
        }";
    for session in Session::each() {
        let sessions = Session::sharing([session.device; 2]);
        let kernel = sessions[0].kernel(source, "-cl-oxcl-plan=constant-bank=2");
        let out = sessions[0].buffer(&vec![0i32; ITEMS]);
        for round in 0..6 {
            let taps = sessions[0].buffer(&[round; 40]);
            kernel.set(&[&out, &taps, &39]).unwrap();
            let (queue, null) = (sessions[usize::from(round == 3)].queue, std::ptr::null());
            let status = cl!(clEnqueueNDRangeKernel(
                queue,
                kernel.handle,
                1,
                null,
                &ITEMS,
                null,
                0,
                null.cast(),
                std::ptr::null_mut()
            ));
            assert_eq!((status, cl!(clFinish(queue))), (CL_SUCCESS, CL_SUCCESS));
        }
        assert!(out.read() == vec![15 * 13 * 600; ITEMS]);
    }
}

#[test]
fn asynchronous_copies_arrive_in_time_and_in_order() {
    let source = "kernel void k(global int *o, global const int *in, int n) {
        local int tile[256], last[64];
        int me = get_local_id(0);
        for (int i = me; i < n; i += 64) tile[i] = in[i];
        for (int i = 0; i < n; i += 64) last[me] = in[i + me + 256];
        int own = tile[me];
        barrier(CLK_LOCAL_MEM_FENCE);
        o[me] = own + tile[255 - me] + last[63 - me];
    }";
    let input: Vec<i32> = (0..512).map(|i| i * i).collect();
    let expected: Vec<i32> =
        (0..64).map(|me| input[me] + input[255 - me] + input[511 - me]).collect();
    for session in Session::each() {
        let (out, kernel) =
            (session.buffer(&[0i32; 64]), session.kernel(source, "-cl-oxcl-plan=async-copies=1"));
        kernel.run(&range(&[64], &[64]), &[&out, &session.buffer(&input), &256]).unwrap();
        assert_eq!(out.read(), expected);
    }
}

#[test]
fn minus_one_saturates_to_an_unsigned_zero() {
    for conversion in ["uchar_sat", "ushort_sat", "uint_sat", "ulong_sat", "ushort_sat_rte"] {
        let source = format!(
            "kernel void k(global long *o) {{ *o = convert_{conversion}(*o > 3 ? -1.0f : 0.0f); }}"
        );
        for session in Session::each() {
            let out = session.buffer(&[4i64]);
            session.kernel(&source, "").run(&range(&[1], &[]), &[&out]).unwrap();
            assert_eq!(out.read(), [0], "{conversion}");
        }
    }
}

#[test]
fn an_atomic_sum_keeps_its_subnormals() {
    let source = "kernel void k(global atomic_float *sums, global const float *addends) {
        for (int i = 0; i < 4; i++)
            atomic_fetch_add_explicit(sums + i, addends[i], memory_order_relaxed);
    }";
    let least = f32::from_bits(1);
    for session in Session::each() {
        let sums = session.buffer(&[0.0, least, 64.0 * f32::MIN_POSITIVE, least]);
        let addends = session.buffer(&[least, 0.0, -f32::MIN_POSITIVE / 2.0, 1.0]);
        session.kernel(source, "").run(&range(&[64], &[]), &[&sums, &addends]).unwrap();
        assert_eq!(sums.read(), [f32::from_bits(64), least, 32.0 * f32::MIN_POSITIVE, 64.0]);
    }
}

#[test]
fn a_half_takes_the_sign_of_a_nan() {
    let source = "#pragma OPENCL EXTENSION cl_khr_fp16 : enable
        kernel void k(global half *h) { h[0] = copysign(h[0], h[1]); }";
    for session in Session::each() {
        let halves = session.buffer(&[0x0001u16, 0xffff]);
        session.kernel(source, "").run(&range(&[1], &[]), &[&halves]).unwrap();
        assert_eq!(halves.read(), [0x8001, 0xffff]);
    }
}
