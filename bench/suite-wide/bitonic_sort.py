"""Bitonic sort: short strides in local memory, long ones a launch each."""

import numpy as np

from workload import Case, In, Launch, Out, Rng, expect, uniform

SIZES = {"small": (12,), "cpu": (19,), "gpu": (24,)}


def make(rng: Rng, log_n: int) -> Case:
    keys = uniform(rng, 1 << log_n, 0, 1 << 30, np.uint32)
    out, pairs = Out(keys.size, np.uint32), (keys.size // 2,)
    launches = [Launch("sort_tiles", pairs, (256,), [In(keys), out, 2, 512])]
    for level in range(10, log_n + 1):
        for step in range(level - 1, 8, -1):
            launches.append(Launch("merge_step", pairs, (256,), [out, 1 << level, 1 << step]))
        launches.append(Launch("sort_tiles", pairs, (256,), [out, out, 1 << level, 1 << level]))
    return Case(launches, lambda read: expect(read(out), np.sort(keys)))
