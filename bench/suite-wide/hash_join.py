"""Builds a hash table with atomics, then looks up keys of which half are in it."""

import numpy as np

from workload import Case, In, Launch, Out, Rng, expect, uniform

SIZES = {"small": (12, 10_007), "cpu": (18, 2_000_003), "gpu": (24, 64_000_031)}


def make(rng: Rng, log_slots: int, queries: int) -> Case:
    slots = 1 << log_slots
    n = slots * 2 // 5
    universe = (rng.permutation(2 * n) * 97).astype(np.uint32)
    picks = uniform(rng, queries, 0, 2 * n, np.int32)
    table, rows, mask = Out((slots, 2), np.uint32), Out(queries, np.int32), np.uint32(slots - 1)
    launches = [
        Launch("clear", (slots,), (256,), [table]),
        Launch("insert", (n,), (256,), [n, In(universe[:n]), table, mask]),
        Launch("probe", (queries,), (256,), [queries, In(universe[picks]), table, mask, rows]),
    ]
    return Case(launches, lambda read: expect(read(rows), np.where(picks < n, picks, -1)))
