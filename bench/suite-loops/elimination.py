import numpy as np

from workload import Case, In, Launch, Out, Read, Rng, expect, uniform

SIZES = {"small": (32,), "cpu": (512,), "gpu": (1024,)}


def make(rng: Rng, n: int) -> Case:
    start, matrix = uniform(rng, (n, n), -1, 1) + n * np.eye(n, dtype=np.float32), Out((n, n))

    def check(read: Read) -> None:
        found = read(matrix).astype(np.float64)
        expect(np.tril(found / found.diagonal()) @ np.triu(found), start, atol=1e-4 * n)

    steps = [Launch("eliminate", (n, n), (16, 16), [n, pivot, matrix]) for pivot in range(n - 1)]
    return Case([Launch("copy", (n * n,), (256,), [In(start), matrix]), *steps], check)
