import numpy as np

from workload import Case, In, Launch, Out, Read, Rng, expect, uniform

SIZES = {"small": (128,), "cpu": (1024,), "gpu": (4096,)}


def make(rng: Rng, n: int) -> Case:
    a, b = uniform(rng, (2, n, n), -1, 1)
    c = Out((n, n))

    def check(read: Read) -> None:
        expect(read(c), a.astype(np.float64) @ b, atol=1e-5 * n)

    return Case([Launch("sgemm_naive", (n, n), (16, 16), [n, In(a), In(b), c])], check)
