"""Tree reduction in local memory, in passes down to one value."""

import numpy as np

from workload import Case, In, Launch, Local, Out, Read, Rng, expect, uniform

SIZES = {"small": (10_007, 1), "cpu": (6_000_011, 1), "gpu": (64_000_031, 4)}


def make(rng: Rng, n: int, repeats: int) -> Case:
    values = uniform(rng, n, 0, 1)
    launches, sums = [], []
    source: In | Out = In(values)
    while n > 1:
        groups = -(-n // 512)
        sums.append(Out(groups))
        launches.append(Launch("reduce", (groups * 256,), (256,), [n, source, sums[-1], Local(4 * 256)]))
        n, source = groups, sums[-1]

    def check(read: Read) -> None:
        want = np.add.reduceat(values, np.arange(0, values.size, 512))
        expect(read(sums[0]), want, rtol=1e-5)
        expect(read(sums[-1]), [want.sum(dtype=np.float64)], rtol=1e-5)

    return Case(launches * repeats, check)
