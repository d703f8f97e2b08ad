#!/usr/bin/env python3
"""Times kernels that use sub-groups and half2 against their portable forms, on the first device."""

import statistics
import time
from pathlib import Path

import numpy as np
import pyopencl as cl

GROUP = 256
COLUMNS, ROWS = 1 << 20, 64


def main() -> None:
    context = cl.Context(cl.get_platforms()[0].get_devices()[:1])
    queue = cl.CommandQueue(context)
    source = Path(__file__).with_suffix(".cl").read_text()
    program = cl.Program(context, source).build("-cl-std=CL3.0")

    def measure(name: str, items: int, scalar: np.generic, data: np.ndarray, want: np.ndarray) -> float:
        """The median milliseconds of a launch, whose result must be right."""
        kernel, found = cl.Kernel(program, name), np.zeros_like(want)
        flags = cl.mem_flags.COPY_HOST_PTR
        buffers = [cl.Buffer(context, flags, hostbuf=array) for array in (data, found)]
        times = []
        for _ in range(21):
            start = time.perf_counter()
            kernel(queue, (items,), (GROUP,), scalar, *buffers)
            queue.finish()
            times.append((time.perf_counter() - start) * 1e3)
        cl.enqueue_copy(queue, found, buffers[1])
        np.testing.assert_allclose(found[::97], want[::97], rtol=16 * np.finfo(want.dtype).eps)
        return statistics.median(times)

    values = np.random.default_rng(1).random(ROWS * COLUMNS, np.float32) + np.float32(0.5)
    halves = (values / 3).astype(np.float16)
    sums = values.reshape(-1, GROUP).sum(axis=1)
    jobs = [
        ("sum", "sub_groups", (COLUMNS, np.int32(ROWS), values, sums)),
        ("decay", "half2", (halves.size // 8, np.int32(256), halves, halves / (1 - halves))),
    ]
    print(context.devices[0].name)
    for job, feature, arguments in jobs:
        portable, special = (measure(f"{job}_{form}", *arguments) for form in ("portable", feature))
        print(f"{job}: portable {portable:.3f} ms, {feature} {special:.3f} ms, {portable / special:.2f}x")


if __name__ == "__main__":
    main()
