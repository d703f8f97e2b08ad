"""Binary searches of 64-bit keys, with the local size left to the platform."""

import numpy as np

from workload import Case, In, Launch, Out, Read, Rng, expect, sample, uniform

SIZES = {"small": (1_009, 4_096), "cpu": (100_003, 1_000_000), "gpu": (1_000_003, 64_000_000)}


def make(rng: Rng, count: int, n: int) -> Case:
    keys = np.sort(uniform(rng, count, -1 << 50, 1 << 50, np.int64))
    queries, found = uniform(rng, n, -1 << 50, 1 << 50, np.int64), Out(n, np.int32)

    def check(read: Read) -> None:
        i = sample(rng, n)
        expect(read(found)[i], np.searchsorted(keys, queries[i]))

    return Case([Launch("lower_bound", (n,), None, [count, In(keys), n, In(queries), found])], check)
