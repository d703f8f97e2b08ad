"""Launches of PyOpenCL programs are captured, and replayed by `oxcl run`."""

import json
import shutil
import signal
import sys
from pathlib import Path

import numpy as np
import pytest

from support import OXCL, ROOT, oxcl, write

PRELUDE = """import numpy as np, pyopencl as cl
context = cl.Context(cl.get_platforms()[0].get_devices(cl.device_type.CPU))
queue, flags = cl.CommandQueue(context), cl.mem_flags
def buffer(values, more=0):
    return cl.Buffer(context, flags.COPY_HOST_PTR | more, hostbuf=values)
"""

EVERY_KIND = '''
source = """typedef float real;
typedef struct { global int *far; long by; } Link;
kernel void k(global real *part, global const real *whole, global int *nothing, local real *copy, Link link,
              global int *inside, read_only image2d_t in, write_only image3d_t out, sampler_t sampler) {
    int i = get_global_id(0) - 2;
    copy[get_local_id(0)] = part[i];
    barrier(CLK_LOCAL_MEM_FENCE);
    part[i] = copy[3 - get_local_id(0)] * SCALE + (part == whole + 1024) + (nothing == 0);
    global int **next = (global int **)link.far;
    inside[i] = next[0][i] + link.by;
    if (i == 0) next[1] = inside;
    write_imagef(out, (int4)(i % 2, i / 2 % 2, i / 4, 0), read_imagef(in, sampler, (float2)(i * .3125f, .5f)));
}"""
whole = buffer(np.arange(2048, dtype="f4"))
first, second, third = (cl.fsvm_empty(context, 16, "i4") for _ in range(3))
first.view("u8")[:] = second.ctypes.data
second[:], third[:] = np.arange(16), 0
form = cl.ImageFormat(cl.channel_order.R, cl.channel_type.FLOAT)
texels = np.arange(8, dtype="f4")
shapes = (4, 2), (2, 2, 2)
picture, volume = (cl.create_image(context, flags.COPY_HOST_PTR, form, shape, hostbuf=texels) for shape in shapes)
sampler = cl.Sampler(context, True, cl.addressing_mode.MIRRORED_REPEAT, cl.filter_mode.LINEAR)
link = np.array([first.ctypes.data, 7], "u8")
cl.Program(context, source).build("-cl-std=CL3.0 -DSCALE=2").k(
    queue, (8,), (4,), whole[4096:4224], whole, None, cl.LocalMemory(16), link, cl.SVM(third[4:]), picture, volume,
    sampler, global_offset=(2,),
).wait()
assert list(third[4:12]) == list(range(7, 15))
'''

COUNTER = """
x = buffer(np.zeros(8, "i4"))
up = cl.Program(context, "kernel void up(global int *x, long at) { x[at] += 1; }").build().up
for at in PLACES:
    up(queue, (1,), None, x, np.int64(at))
queue.finish()
"""


@pytest.fixture(autouse=True)
def from_source(monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setenv("PYOPENCL_NO_CACHE", "1")


def capture(script: str, *flags: object, status: int = 0) -> str:
    program = write("host.py", PRELUDE + script)
    return oxcl("exec", "--capture", "my launch", *flags, sys.executable, program, status=status).stderr


def test_a_launch_of_pyopencls_arrays_replays_with_the_same_bits() -> None:
    script = """import pyopencl.array
z = cl.array.to_device(queue, np.arange(1000) * (1 + 2j))
cl.array.sum(z * z).get()"""
    assert "captured `reduce_kernel_stage1`" in capture(script, "--kernel", "reduce_kernel_stage1")
    assert "the same bits" in oxcl("run", "my launch").stdout
    assert "the same bits" in oxcl("exec", "--sanitize", OXCL, "run", "my launch").stdout


@pytest.mark.parametrize("is_stored", [False, True])
def test_every_kind_of_argument_replays(is_stored: bool) -> None:
    if is_stored:
        shutil.copytree(ROOT / "tests/capture-1", "my launch")
    else:
        capture(EVERY_KIND)
    manifest = json.loads(Path("my launch/launch.json").read_text())
    assert [memory["after"] is not None for memory in manifest["memories"]] == [True, True, False, True, True, False]
    assert "the same bits" in oxcl("run", "my launch").stdout
    rows = oxcl("run", "my launch", "-w", "--sweep", "SCALE=2,2.000001f,3", status=1).stdout.splitlines()[2:]
    for row, result in zip(rows, ["the same bits", "agrees: `part`", "WRONG: `part`"], strict=True):
        assert result in row


def test_linked_units_are_saved_with_their_headers() -> None:
    write("step.h", "#define STEP 5\nint next(int x);")
    capture("""
bodies = "int next(int x) { return x + STEP; }", "kernel void k(global int *x) { *x = next(*x); }"
sources = ['#include "step.h"\\n' + body for body in bodies]
program = cl.link_program(context, [cl.Program(context, source).compile("-I.") for source in sources])
program.k(queue, (1,), None, buffer(np.ones(1, "i4"))).wait()""")
    Path("step.h").unlink()
    assert np.fromfile("my launch/memory-0-after.bin", "i4").tolist() == [6]
    assert "the same bits" in oxcl("run", "my launch", "-cl-opt-disable").stdout


def test_the_launch_is_chosen_by_name_and_number() -> None:
    script = COUNTER.replace("PLACES", "0, 0, 1, 2")
    assert "4  up" in capture(script, "--kernel", "idle", status=1)
    capture(script, "--kernel", "up", "--launch", 3)
    assert np.fromfile("my launch/memory-0-before.bin", "i4")[:3].tolist() == [2, 0, 0]
    assert np.fromfile("my launch/memory-0-after.bin", "i4")[:3].tolist() == [2, 1, 0]
    assert "cannot create my launch" in capture(script, status=1)


def test_a_launch_that_crashes_replays_under_the_sanitizer() -> None:
    capture(COUNTER.replace("PLACES", "[2**28]"), status=128 + signal.SIGSEGV)
    assert "out-of-bounds" in oxcl("exec", "--sanitize", OXCL, "run", "my launch", status=1).stderr


def test_a_launch_that_cannot_be_saved_still_runs() -> None:
    script = """x = np.zeros(4, "i4")
cl.Program(context, "kernel void k(global int *x) { *x = 1; }").build().k(queue, (1,), None, cl.SVM(x)).wait()
open("ran", "w").write(str(x[0]))"""
    assert "OpenCL did not allocate" in capture(script, status=1)
    assert Path("ran").read_text() == "1"
    assert not Path("my launch").exists()


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ('"version": 1', '"version": 2', "version 2"),
        ('"memory": 0', '"memory": 9', "memory is missing"),
        ('"end": 4224', '"end": 99999', "do not fit"),
        ("memory-2-before", "memory-1-before", "do not fit an image"),
        ('"kernel"', '"colonel"', "damaged"),
    ],
)
def test_a_damaged_capture_is_refused(old: str, new: str, cause: str) -> None:
    manifest = Path(shutil.copytree(ROOT / "tests/capture-1", "copy"), "launch.json")
    manifest.write_text(manifest.read_text().replace(old, new))
    result = oxcl("run", "copy", status=1)
    assert cause in result.stdout + result.stderr
