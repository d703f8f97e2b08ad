#!/usr/bin/env python3
"""Compares the processor time of `oxcl exec --sanitize` with that of `oclgrind --data-races`.

    ./sanitizer.py path/to/oxcl [WORKLOAD...]

It runs the workloads of `suite` at the `small` size, checks their results, and fails on any finding.
"""

import json
import os
import runpy
import subprocess
import sys
import time
from pathlib import Path
from statistics import geometric_mean

import numpy as np
import pyopencl as cl

from staging import Staged

SUITE = Path(__file__).with_name("suite")


def work(platform: str, runs: int, names: list[str]) -> None:
    """Prints the seconds of each run of each workload."""
    [device] = cl.get_platforms()[0].get_devices()
    assert device.platform.name == platform, device.platform.name
    queue = cl.CommandQueue(cl.Context([device]))
    for name in names:
        module = runpy.run_path(str(SUITE / f"{name}.py"))
        staged = Staged(queue, module["make"](np.random.default_rng(1), *module["SIZES"]["small"]))
        program = cl.Program(queue.context, (SUITE / f"{name}.cl").read_text()).build()
        kernels = {kernel.function_name: kernel for kernel in program.all_kernels()}
        times = []
        for _ in range(runs):
            staged.reset()
            start = time.process_time()
            staged.run(kernels)
            times.append(time.process_time() - start)
        staged.check()
        print(json.dumps(times))


def measure(tool: list[str], platform: str, runs: int, names: list[str]) -> list[list[float]]:
    command = [*tool, sys.executable, __file__, "--work", platform, str(runs), *names]
    cold = os.environ | {"OXCL_CACHE": "0", "PYOPENCL_NO_CACHE": "1", "OPENBLAS_NUM_THREADS": "1"}
    output = subprocess.run(command, env=cold, stdout=subprocess.PIPE, check=True).stdout
    return [json.loads(line) for line in output.splitlines()]


def compare(oxcl: str, names: list[str]) -> None:
    ours = measure([oxcl, "exec", "--sanitize", "--"], "oxcl", 4, names)
    theirs = measure(["oclgrind", "--data-races"], "Oclgrind", 1, names)
    print(f"{'workload':16}{'Oclgrind ms':>12}{'first ms':>10}{'later ms':>10}{'times':>8}")
    ratios = []
    for name, (first, *later), [peer] in zip(names, ours, theirs, strict=True):
        ratios.append((peer / first, peer / min(later)))
        print(f"{name:16}{peer * 1e3:12.0f}{first * 1e3:10.1f}{min(later) * 1e3:10.2f}{ratios[-1][1]:8.0f}")
    first, at_hand = map(geometric_mean, zip(*ratios, strict=True))
    print(f"geometric mean: {at_hand:.0f} times as fast with the code at hand, and {first:.1f} on the first run")


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["--work", platform, runs, *names]:
            work(platform, int(runs), names)
        case [oxcl, *names]:
            compare(oxcl, names or sorted(path.stem for path in SUITE.glob("*.cl")))
        case _:
            sys.exit(__doc__)
