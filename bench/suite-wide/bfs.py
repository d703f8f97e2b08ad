"""Breadth-first search of a random graph with uneven degrees, a launch per level."""

import numpy as np

from workload import Case, In, Launch, Out, Rng, expect

SIZES = {"small": (5_003,), "cpu": (1_000_003,), "gpu": (8_000_009,)}


def make(rng: Rng, n: int) -> Case:
    degrees = rng.geometric(1 / 6, n)
    offsets = np.concatenate([[0], np.cumsum(degrees)]).astype(np.int32)
    edges = rng.integers(0, n, offsets[-1], dtype=np.int32)
    want = np.full(n, -1, np.int32)
    want[0] = 0
    depth, graph = Out(n, np.int32), [In(offsets), In(edges)]
    launches = [Launch("start", (n,), (256,), [n, depth])]
    level = 0
    while (frontier := want == level).any():
        reached = edges[np.repeat(frontier, degrees)]
        want[reached[want[reached] < 0]] = level + 1
        launches.append(Launch("expand", (n,), (256,), [n, *graph, depth, level]))
        level += 1
    return Case(launches, lambda read: expect(read(depth), want))
