import numpy as np

from workload import Case, In, Launch, Out, Read, Rng, expect, uniform

SIZES = {"small": (64, 50, 3), "cpu": (1024, 1000, 40), "gpu": (16384, 1000, 20)}


def make(rng: Rng, rows: int, n: int, steps: int) -> Case:
    start, tables = uniform(rng, (rows, n), 0, 1), [Out((rows, n)), Out((rows, n))]

    def check(read: Read) -> None:
        table = start.astype(np.float64)
        for _ in range(steps):
            around = np.pad(table, ((1, 1), (0, 0)), "edge")
            table = 0.25 * (around[:-2] + around[2:]) + 0.5 * table
        expect(read(tables[(steps - 1) % 2]), table, rtol=1e-4)

    sources: list[In | Out] = [In(start), *(tables[step % 2] for step in range(steps - 1))]
    return Case([Launch("smooth", (rows,), None, [n, it, tables[i % 2]]) for i, it in enumerate(sources)], check)
