"""A seven-point stencil over a 3D range, in 8 x 8 x 4 groups."""

import numpy as np

from workload import Case, In, Launch, Out, Read, Rng, expect, sample_grid, uniform

SIZES = {"small": (21, 1), "cpu": (125, 6), "gpu": (509, 4)}


def make(rng: Rng, n: int, repeats: int) -> Case:
    field = uniform(rng, (n, n + 1, n + 2), 0, 1)
    out, extent = Out(field.shape), field.shape[::-1]

    def check(read: Read) -> None:
        at = np.array(sample_grid(rng, field.shape))
        last = np.array(field.shape)[:, None] - 1
        steps = np.vstack([np.eye(3, dtype=int), -np.eye(3, dtype=int)])
        around = sum(field[tuple(np.clip(at + step[:, None], 0, last))] for step in steps)
        inside = ((at > 0) & (at < last)).all(axis=0)
        here = field[tuple(at)]
        expect(read(out)[tuple(at)], np.where(inside, 0.4 * here + 0.1 * around, here), atol=1e-6)

    return Case([Launch("diffuse", extent, (8, 8, 4), [*extent, In(field), out])] * repeats, check)
