"""The sanitizer's findings across commands. Those within one launch are tested with the driver."""

import json
import sys
from pathlib import Path

import command_bugs
from support import oxcl, write


def test_each_planted_bug_is_found() -> None:
    oxcl("exec", "--sanitize", "--json", "found.json", sys.executable, command_bugs.__file__, status=1)
    found = {(finding["kernel"], finding["kind"]) for finding in json.loads(Path("found.json").read_text())}
    assert found == {(name, kind) for name, (kind, _) in command_bugs.CASES.items()}


def test_the_corrected_twins_are_silent() -> None:
    assert oxcl("exec", "--sanitize", sys.executable, command_bugs.__file__, "fixed").stderr == ""


def test_the_hosts_own_use_of_released_memory_is_found() -> None:
    script = """import contextlib, ctypes, numpy as np, pyopencl as cl
context = cl.Context(cl.get_platforms()[0].get_devices())
queue, buffer, allocation = cl.CommandQueue(context), cl.Buffer(context, 0, 4), cl.SVMAllocation(context, 4, 0, 1)
alias, handle = np.ctypeslib.as_array((ctypes.c_int * 1).from_address(allocation.svm_ptr)), buffer.int_ptr
allocation.release(), buffer.release()
others = [cl.Buffer(context, 0, 4) for _ in range(9)]
cl.enqueue_copy(queue, cl.SVM(alias), np.ones(1, "i4"))
with contextlib.suppress(cl.LogicError):
    cl.Buffer.from_int_ptr(handle)"""
    report = oxcl("exec", "--sanitize", sys.executable, write("host.py", script), status=1).stderr
    assert report.count("use of memory after its release") == 2
    assert "write by the copy command on queue 1" in report
    assert "released memory object" in report


def test_commands_own_writes_are_not_blamed_on_the_host() -> None:
    script = """import numpy as np, pyopencl as cl, time
context = cl.Context(cl.get_platforms()[0].get_devices())
queue, host, small = cl.CommandQueue(context), np.zeros(1 << 23, "i4"), np.zeros(64, "i4")
buffer = cl.Buffer(context, 0, host.nbytes)
# The write is enqueued at various points of the read that fills its source.
for turn in range(1, 16):
    cl.enqueue_fill_buffer(queue, buffer, np.int32(turn), 0, host.nbytes).wait()
    read = cl.enqueue_copy(queue, host, buffer, is_blocking=False)
    queue.flush()
    time.sleep(turn / 4000)
    cl.enqueue_copy(queue, buffer, host[-64:], is_blocking=False).wait()
# A kernel writes the application's own memory.
cl.Program(context, "kernel void k(global int *x) { *x = 7; }").build().k(queue, (1,), None, cl.SVM(small))
cl.enqueue_copy(queue, buffer, small, is_blocking=False).wait()
print(host[-1], small[0])"""
    result = oxcl("exec", "--sanitize", sys.executable, write("host.py", script))
    assert (result.stdout, result.stderr) == ("15 7\n", "")


def test_a_line_is_quoted_although_the_application_has_cached_its_program() -> None:
    script = """import pyopencl as cl
context = cl.Context(cl.get_platforms()[0].get_devices())
program = cl.Program(context, "kernel void k(global char *x) { x[1] = 7; }").build()
program.k(cl.CommandQueue(context), (1,), None, cl.Buffer(context, 0, 1)).wait()"""
    oxcl("exec", sys.executable, write("host.py", script))
    for _ in "built", "loaded":
        assert "x[1] = 7;" in oxcl("exec", "--sanitize", sys.executable, "host.py", status=1).stderr
