"""Kernels under a real gdb, their names for perf, and the report of a crash."""

import re
import signal
import sys
from pathlib import Path

import pytest

from support import OXCL, oxcl, run, write

HOST = """import os, sys, numpy as np, pyopencl as cl
context = cl.Context(cl.get_platforms()[0].get_devices(cl.device_type.CPU))
queue = cl.CommandQueue(context)
program = cl.Program(context, open("k.cl").read()).build(sys.argv[1])
x = cl.Buffer(context, cl.mem_flags.COPY_HOST_PTR, hostbuf=np.arange(64, dtype="f4"))
out, result = cl.Buffer(context, 0, 256), np.empty(64, "f4")
program.blur(queue, (64,), (16,), x, out, np.int64(sys.argv[2]))
cl.enqueue_copy(queue, result, out)
print("result", result[37], "process", os.getpid())
"""

# Only work-item 37 goes astray.
BLUR = """#pragma OPENCL EXTENSION __cl_clang_bitfields : enable
typedef struct Node { float4 v; int small : 3, rest : 9; struct Node *next; } Node; constant float weights[] = {1,2,1};
float fetch(global const float *x, long at) {
    float got = x[at];
    return got;
}
kernel void blur(global const float *x, global float *out, long leap) {
    local float tile[16];
    int i = get_global_id(0), l = get_local_id(0);
    Node node = {(float4)(i, 0, 2, 3), -2, 100};
    tile[l] = fetch(x, i + (i == 37) * leap);
    barrier(CLK_LOCAL_MEM_FENCE);
    float sum = 0;
    for (int i = 0; i < 3; i++)
        sum += weights[i] * tile[(l + i) % 16];
    out[i] = sum + node.v.y;
}"""
STEPPING = "-g -cl-opt-disable"
FAR = 2**28


def host(options: str, leap: int, source: str = BLUR) -> list[object]:
    write("k.cl", source)
    return [sys.executable, write("host.py", HOST), options, leap]


def gdb(program: list[object], *commands: str) -> str:
    script = [word for command in ("set breakpoint pending on", *commands) for word in ("-ex", command)]
    return oxcl("exec", "gdb", "-nx", "-batch", *script, "--args", *program).stdout


def test_gdb_stops_at_one_work_item_and_shows_its_variables() -> None:
    prints = ["i", "l", "node", "tile[6]", "weights", "work_item.group_id", "x[3]"]
    session = [
        "break source.cl:15 if work_item.global_id[0] == 37 && i == 2",
        "run",
        *(f"print {expression}" for expression in prints),
        "delete",
        "until 16",
        "print i",
        "set var sum = sum + 1000",
        "continue",
    ]
    # The second run loads the binary that PyOpenCL stored.
    for _ in range(2):
        log = gdb(host(STEPPING, 0), *session)
        assert "15\t        sum += weights[i]" in log
        assert re.findall(r"^\$\d+ = (.*)", log, re.MULTILINE) == [
            "2",
            "5",
            "{v = {37, 0, 2, 3}, small = -2, rest = 100, next = 0x0}",
            "38",
            "{1, 2, 1}",
            "{2, 0, 0}",
            "3",
            "37",
        ]
        assert "result 1152.0" in log


def test_gdb_steps_into_a_call() -> None:
    log = gdb(host(STEPPING, 0), "break blur", "run", "next", "next", "step", "next", "backtrace 2")
    assert re.findall(r"^(\d+)\t", log, re.MULTILINE) == ["9", "10", "11", "4", "5"]
    assert re.search(r"#0 .*fetch \(x=0x\w+, at=0\) at source.cl:5\n#1 .*blur \(.*leap=0\) at source.cl:11", log)


@pytest.mark.parametrize(("options", "inlining"), [("-g", ""), (STEPPING, "__attribute__((noinline))")])
def test_gdb_traces_a_crash_back_to_the_host(options: str, inlining: str) -> None:
    log = gdb(host(options, FAR, BLUR.replace("float fetch", f"{inlining} float fetch")), "run", "backtrace")
    assert "SIGSEGV" in log
    assert re.search(r"#0 .*fetch \(.*\) at source.cl:4\n#1 .*blur \(.*\) at source.cl:11\n#2 .*oxcl_cpu", log)


@pytest.mark.parametrize("options", ["", "-g", STEPPING])
def test_a_crash_names_kernel_line_group_and_argument(options: str) -> None:
    report = oxcl("exec", *host(options, FAR), status=-signal.SIGSEGV).stderr
    assert "segmentation fault in kernel `blur`" in report
    assert re.search(r"bytes past the end of the nearest argument, `(x|out)`, which has 256 bytes", report)
    assert "in work-group [2, 0, 0]" in report
    assert re.search(r"at <source>:4:\d+, in `fetch`\n +\| float got = x\[at\];\n +called from <source>:11:", report)
    assert "--sanitize" in report


def test_a_crash_is_reported_after_the_kernel_has_wrecked_the_heap() -> None:
    source = """kernel void k(global volatile long *out, long step) {
        for (long i = 0; step != 0; i += step)
            out[i] = -1;
    }"""
    for step, side in (1, "past the end"), (-1, "before the start"):
        report = oxcl("run", write("k.cl", source), "out:o.npy:1", step, status=-signal.SIGSEGV).stderr
        assert f"{side} of the nearest argument, `out`" in report
        assert "k.cl:3:" in report


def test_the_programs_own_handler_still_runs() -> None:
    python, *arguments = host("", FAR)
    report = oxcl("exec", python, "-X", "faulthandler", *arguments, status=-signal.SIGSEGV).stderr
    assert report.index("in kernel `blur`") < report.index("Fatal Python error")
    write("host.py", HOST + "import ctypes; ctypes.string_at(8)")
    assert oxcl("exec", python, "host.py", "", 0, status=-signal.SIGSEGV).stderr == ""


def test_the_driver_by_itself_reports_no_crash() -> None:
    driver = OXCL.with_name("liboxcl_icd.so")
    assert run("env", f"OCL_ICD_VENDORS={driver}", *host("", FAR), status=-signal.SIGSEGV).stderr == ""


def test_oxcl_run_reports_a_crash() -> None:
    source = write("k.cl", "kernel void k(global int *o) {\n *(global int *)(long)*o = 1;\n}")
    report = oxcl("run", source, "out:o.npy:1", status=-signal.SIGSEGV).stderr
    assert "through a null pointer" in report
    assert "k.cl:2:" in report


@pytest.mark.parametrize(("variable", "is_named"), [("OXCL_PERF=1", True), ("PERF_BUILDID_DIR=x", True), ("X=", False)])
def test_perf_is_given_the_kernels_name_on_request(variable: str, is_named: bool) -> None:
    process = oxcl("exec", "env", variable, *host("", 0)).stdout.split()[-1]
    names = Path(f"/tmp/perf-{process}.map")
    assert names.exists() == is_named
    if is_named:
        assert re.fullmatch(r"[0-9a-f]+ [0-9a-f]+ blur\n", names.read_text())
        names.unlink()
