"""Sparse matrix times vector: gathers, and rows of 0 to 300 entries."""

import numpy as np
from scipy.sparse import csr_matrix

from workload import Argument, Case, In, Launch, Out, Read, Rng, expect, uniform

SIZES = {"small": (1000, 1), "cpu": (400_000, 3), "gpu": (2_000_000, 4)}


def make(rng: Rng, rows: int, repeats: int) -> Case:
    lengths = np.minimum(rng.lognormal(2.2, 0.9, rows), 300).astype(np.int32)
    row_start = np.append(0, np.cumsum(lengths)).astype(np.int32)
    entries = int(row_start[-1])
    diagonal = np.repeat(np.arange(rows, dtype=np.int32), lengths)
    columns = (diagonal + uniform(rng, entries, -20_000, 20_000, np.int32)) % rows
    values, x, y = uniform(rng, entries, 0, 1), uniform(rng, rows, 0, 1), Out(rows)

    def check(read: Read) -> None:
        expect(read(y), csr_matrix((values, columns, row_start), (rows, rows)) @ x, rtol=1e-5)

    args: list[Argument] = [rows, In(row_start), In(columns), In(values), In(x), y]
    return Case([Launch("spmv", (rows,), (128,), args)] * repeats, check)
