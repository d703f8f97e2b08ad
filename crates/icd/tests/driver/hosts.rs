//! Processes that are not the plain one: limited, hardened, pinned, or with several contexts.

use std::ptr::{null, null_mut};

use crate::harness::*;

#[cfg(unix)]
fn build_and_run() {
    assert_eq!(run("kernel void k(global int *o) { *o += 2; }", "", range(&[1], &[]), &[5]), [7]);
}

/// Lets the process map only so many more bytes.
#[cfg(unix)]
pub fn limit_address_space(spare: Option<u64>) {
    let sizes = std::fs::read_to_string("/proc/self/statm").unwrap();
    let pages: u64 = sizes.split(' ').next().unwrap().parse().unwrap();
    // SAFETY: the limit is valid, and `sysconf` has no preconditions.
    unsafe {
        let used = pages * libc::sysconf(libc::_SC_PAGESIZE) as u64;
        let rlim_cur = spare.map_or(libc::RLIM_INFINITY, |spare| used + spare);
        assert_eq!(
            libc::setrlimit(
                libc::RLIMIT_AS,
                &libc::rlimit { rlim_cur, rlim_max: libc::RLIM_INFINITY }
            ),
            0
        );
    }
}

#[test]
#[cfg(unix)]
fn a_kernel_builds_and_prints_in_little_address_space() {
    in_child(&[("OXCL_CACHE", "0"), ("OXCL_DEVICES", "cpu"), ("MALLOC_ARENA_MAX", "1")], || {
        platform();
        limit_address_space(Some(200 << 20));
        let source = r#"kernel void k(global int *o) { *o = printf("\n"); }"#;
        assert_eq!(run(source, "", range(&[1], &[]), &[5]), [0]);
    });
}

/// The filter refuses what systemd's `MemoryDenyWriteExecute` refuses of `mprotect`.
#[test]
#[cfg(unix)]
fn code_runs_where_written_memory_may_not_become_executable() {
    use libc::{BPF_ABS, BPF_JEQ, BPF_JMP, BPF_JSET, BPF_LD, BPF_RET, seccomp_data};
    in_child(&[("OXCL_DEVICES", "cpu")], || {
        platform();
        let step = |code: u32, k: u32, jf| libc::sock_filter { code: code as u16, jt: 0, jf, k };
        let mut steps = [
            step(BPF_LD | BPF_ABS, 0, 0),
            step(BPF_JMP | BPF_JEQ, libc::SYS_mprotect as u32, 3),
            step(BPF_LD | BPF_ABS, std::mem::offset_of!(seccomp_data, args) as u32 + 16, 0),
            step(BPF_JMP | BPF_JSET, libc::PROT_EXEC as u32, 1),
            step(BPF_RET, libc::SECCOMP_RET_ERRNO | libc::EPERM as u32, 0),
            step(BPF_RET, libc::SECCOMP_RET_ALLOW, 0),
        ];
        let filter = libc::sock_fprog { len: steps.len() as u16, filter: steps.as_mut_ptr() };
        // SAFETY: the filter is valid for the call, and binds only this child.
        unsafe {
            assert_eq!(libc::prctl(libc::PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), 0);
            assert_eq!(libc::prctl(libc::PR_SET_SECCOMP, libc::SECCOMP_MODE_FILTER, &filter), 0);
        }
        build_and_run();
    });
}

#[test]
#[cfg(unix)]
fn a_first_call_from_a_pinned_thread_finds_every_core() {
    let units = || info!(clGetDeviceInfo(Session::cpu().device, CL_DEVICE_MAX_COMPUTE_UNITS));
    let pinned = move || {
        // SAFETY: all zeros is the empty set, and the calls stay inside it.
        unsafe {
            let mut set = std::mem::zeroed();
            libc::CPU_SET(libc::sched_getcpu() as usize, &mut set);
            assert_eq!(libc::sched_setaffinity(0, size_of_val(&set), &set), 0);
        }
        units()
    };
    in_child(&[("OXCL_THREADS", "")], || {
        let all = std::thread::available_parallelism().unwrap().get() as u32;
        assert_eq!(std::thread::spawn(pinned).join().unwrap(), Ok(vec![all]));
    });
}

#[test]
fn the_cpus_uuid_does_not_depend_on_the_instruction_set() {
    let print = || {
        let uuid: Vec<u8> = info!(clGetDeviceInfo(Session::cpu().device, CL_DEVICE_UUID)).unwrap();
        eprint!("{uuid:?}");
    };
    let [best, least] =
        ["", "sse4"].map(|level| Some(in_child(&[("OXCL_CPU", level)], print)?.stderr));
    assert!(best.is_none() || best == least && best.unwrap().starts_with(b"["));
}

/// The bytes of a new buffer, which is then filled and freed.
fn recycle(session: &Session, size: usize) -> Vec<u8> {
    let buffer = create!(clCreateBuffer(session.context, 0, size, null_mut())).unwrap();
    let (queue, mut bytes) = (session.queue, vec![1_u8; size]);
    let (start, pattern) = (bytes.as_mut_ptr().cast(), [0xab_u8].as_ptr().cast());
    checked(cl!(clEnqueueReadBuffer(
        queue,
        buffer,
        CL_TRUE,
        0,
        size,
        start,
        0,
        null(),
        null_mut()
    )))
    .unwrap();
    checked(cl!(clEnqueueFillBuffer(queue, buffer, pattern, 1, 0, size, 0, null(), null_mut())))
        .unwrap();
    checked(cl!(clFinish(queue))).unwrap();
    checked(cl!(clReleaseMemObject(buffer))).unwrap();
    bytes
}

#[test]
fn small_buffers_start_as_zeros_and_none_shows_another_contexts_data() {
    for session in Session::each() {
        for size in [100, 100, 70_000, 70_000, 1 << 20, 1 << 20] {
            assert!(recycle(&session, size) == vec![0; size], "{size} bytes");
        }
        for _ in 0..3 {
            assert!(!recycle(&Session::on(session.device), 3 << 20).contains(&0xab));
        }
    }
}

/// Each call takes 16 KiB of the buffer, and all of them together more than it has.
#[test]
fn printf_output_is_whole_or_said_to_be_cut() {
    const CALLS: usize = 17_000;
    let source = format!(
        r#"kernel void k(int n) {{ for (int i = 0; i < n; i++) printf("%.1s", "@{}"); }}"#,
        "-".repeat(16 << 10)
    );
    let print = |groups: usize, each: usize| {
        Session::cpu().kernel(&source, "").run(&range(&[groups], &[1]), &[&(each as i32)]).unwrap();
    };
    let outcome = |output: std::process::Output| {
        let was_cut = String::from_utf8_lossy(&output.stderr).contains("kernel 'k' was cut");
        (output.stdout.iter().filter(|byte| **byte == b'@').count() == CALLS, was_cut)
    };
    let spread = in_child(&[], || print(CALLS / 10, 10));
    let at_once = in_child(&[], || print(1, CALLS));
    assert_eq!(spread.map(outcome).unwrap(), (true, false));
    assert_eq!(at_once.map(outcome).unwrap(), (false, true));
}
