//! No kernel gets out of its arguments, and a right one gives what it would unchecked.
#![forbid(unsafe_code)]

use oxcl::{Buffer, Device, Local, Range, Result};

const OPTIONS: &str = "-cl-std=CL3.0 -w";
const MIDDLE: std::ops::Range<usize> = 1024..1088;

/// Runs `body` on 64 zeros in the middle of a larger buffer, and asserts that the rest stays as it was.
fn run(device: &Device, body: &str, n: i32) -> Result<Vec<i32>> {
    let source = format!(
        "constant int table[] = {{1, 2, 3, 4}};
        struct links {{ global int *to[2]; }};
        __attribute__((noinline)) void put(int *p, int i) {{ p[i] = 7; }}
        kernel void k(global int *restrict x, local int *shared, int n) {{ int id = get_global_id(0); {body} }}"
    );
    let whole = device.buffer(&[-1; 2048])?;
    let mut x: Buffer<i32> = whole.slice(MIDDLE)?;
    x.fill(0)?;
    let mut kernel = device.build(source, OPTIONS)?.kernel("k")?;
    let outcome = kernel.run(Range::grouped([64], [32]), &[&x, &Local::<i32>::new(32), &n]);
    let mut after = whole.read()?;
    let middle = after.drain(MIDDLE).collect();
    assert!(after.iter().all(|&it| it == -1), "{body}");
    outcome.map(|_| middle)
}

#[test]
fn every_way_out_is_an_error() -> Result<()> {
    let cases = [
        ("x[id + n] = 1;", 1, "write outside 'x', or at a misaligned address, at <source>:4:"),
        ("x[id + n] = 1;", -1, "write outside 'x'"),
        ("x[id] = x[(long)n << 20];", i32::MAX, "read outside 'x'"),
        (
            "if (id + n >= 0 && id < 64 - n) x[id + n] = 1; else x[n * 2] = 1;",
            i32::MAX,
            "outside 'x'",
        ),
        ("for (int i = 0; i < n; i++) x[i] += 1;", 100, "outside 'x'"),
        ("vstore4((int4)1, 15, x + n);", 1, "write outside 'x'"),
        ("*(global int *)((global char *)x + n) = 1;", 2, "misaligned"),
        ("atomic_add(x + n, 1);", 64, "write outside 'x'"),
        ("put(x, n);", 64, "write outside 'x'"),
        ("*(global int *)(ulong)n = 1;", 1, "write outside its memory"),
        ("*(global int *)((ulong)x + n) = 1;", 256, "write outside"),
        ("struct links l = {{x, x + 64}}; l.to[n][0] = 1;", 1, "write outside"),
        ("int a[4] = {0}; a[n] = 1; x[id] = a[id % 4];", 4, "write outside 'a'"),
        ("x[id] = table[n];", 4, "read outside 'table'"),
        (
            "shared[id] = 1; barrier(CLK_LOCAL_MEM_FENCE); x[id] = shared[0];",
            0,
            "write outside 'shared'",
        ),
        ("int own; put(id & 1 ? (int *)x : &own, n); x[id] = own;", 1, "write outside its memory"),
        (
            "struct big { int a[60]; }; ((global struct big *)x)[1] = ((global struct big *)x)[n];",
            0,
            "outside 'x'",
        ),
        (
            "event_t e = async_work_group_copy(shared, x, n, 0); wait_group_events(1, &e);",
            40,
            "outside 'shared'",
        ),
        ("if (n > 10) __builtin_unreachable(); x[n] = 1;", 70, "write outside 'x'"),
        ("x[(int)(n * 1e30f)] = 1;", 1, "write outside 'x'"),
    ];
    for device in Device::all()? {
        for (body, n, cause) in cases {
            let message = run(&device, body, n).expect_err(body).to_string();
            assert!(message.contains(cause), "{body}: {message}");
        }
    }
    Ok(())
}

#[test]
fn right_kernels_give_their_results() -> Result<()> {
    type Expected = fn(i32) -> i32;
    let cases: [(&str, Expected); 9] = [
        ("x[id] = table[id % n] + (id << n) / n;", |id| id % 3 + 1 + (id << 3) / 3),
        ("int a[8]; for (int i = 0; i < 8; i++) a[i] = i * id; x[id] = a[(id + n) % 8];", |id| {
            (id + 3) % 8 * id
        }),
        ("struct links l = {{x, x + 32}}; l.to[id / 32][id % 32] = id;", |id| id),
        ("int own = 1; put(id & 1 ? (int *)x + id : &own, 0); x[id] += own;", |id| 7 + id % 2),
        ("x[id] = work_group_scan_inclusive_add(n);", |id| 3 * (id % 32 + 1)),
        ("x[id] = sub_group_broadcast(id, 0) + get_sub_group_local_id();", |id| id),
        ("float c; x[id] = round(100 * (sincos((float)id, &c) * sin((float)id) + c * c));", |_| {
            100
        }),
        ("int never, a[4]; x[id] = (never & 0) + a[id % 4] + id / (n - 3);", |id| id),
        (
            "int own = get_local_id(0);
            shared[own] = own;
            for (int step = get_local_size(0) / 2; step > 0; step /= 2) {
                barrier(CLK_LOCAL_MEM_FENCE);
                if (own < step) shared[own] += shared[own + step];
            }
            barrier(CLK_LOCAL_MEM_FENCE);
            x[id] = table[shared[0] % n] + shared[0];",
            |_| 496 + 2,
        ),
    ];
    for device in Device::all()? {
        for (body, expected) in cases {
            assert_eq!(run(&device, body, 3)?, Vec::from_iter((0..64).map(expected)), "{body}");
        }
    }
    Ok(())
}

#[test]
fn what_cannot_be_checked_is_refused() -> Result<()> {
    let cases = [
        ("if (id < n) barrier(CLK_LOCAL_MEM_FENCE);", "only part of a group"),
        ("if (id >= n) return; barrier(CLK_LOCAL_MEM_FENCE);", "only part of a group"),
        ("while (x[0]++ < n) barrier(CLK_LOCAL_MEM_FENCE);", "only part of a group"),
        (
            "int c = 0; while (c < id) c += n; if (c > 9) barrier(CLK_LOCAL_MEM_FENCE);",
            "only part of a group",
        ),
        ("static global int count; x[id] = count++;", "program-scope variable"),
        (r#"printf("%s", (constant char *)"text" + n);"#, "no literal string"),
    ];
    let device = Device::cpu()?;
    for (body, cause) in cases {
        let message = run(&device, body, 1).expect_err(body).to_string();
        assert!(
            message.contains("cannot be checked") && message.contains(cause),
            "{body}: {message}"
        );
    }
    run(&device, r#"if (id > n) printf("%s %d", "text", id);"#, 99)?;

    let mut copy = device
        .build("kernel void k(constant int *a, global int *b) { *b = *a; }", "")?
        .kernel("k")?;
    let x = device.buffer(&[1])?;
    assert!(
        copy.run([1], &[&x, &x]).unwrap_err().to_string().contains("both a constant and a global")
    );
    Ok(())
}

#[test]
fn events_and_command_buffers_tell_of_a_violation() -> Result<()> {
    let device = Device::cpu()?;
    let mut step =
        device.build("kernel void k(global int *x) { x[++*x] = 9; }", "")?.kernel("k")?;
    let x = device.zeros::<i32>(3)?;
    step.start([1], &[&x])?.wait()?;
    let mut recording = device.record()?;
    recording.run(&mut step, [1], &[&x])?;
    let commands = recording.finish()?;
    commands.enqueue()?.wait()?;
    assert!(commands.enqueue()?.wait().is_err() && step.start([1], &[&x])?.wait().is_err());
    assert_eq!(x.read()?, [4, 9, 9]);
    Ok(())
}
