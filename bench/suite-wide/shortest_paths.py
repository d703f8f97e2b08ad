"""All-pairs shortest paths: a long chain of short launches, each depending on the last."""

import numpy as np

from workload import Case, In, Launch, Out, Read, Rng, expect, uniform

SIZES = {"small": (24,), "cpu": (320,), "gpu": (768,)}


def make(rng: Rng, n: int) -> Case:
    weights = uniform(rng, (n, n), 1, 1000, np.int32)
    np.fill_diagonal(weights, 0)
    distance = Out(weights.shape, np.int32)

    def check(read: Read) -> None:
        want = weights
        for pivot in range(n):
            want = np.minimum(want, want[:, pivot, None] + want[pivot])
        expect(read(distance), want)

    pivots = [Launch("relax", (n, n), (16, 16), [n, distance, pivot]) for pivot in range(n)]
    return Case([Launch("copy", (n * n,), (64,), [In(weights), distance]), *pivots], check)
