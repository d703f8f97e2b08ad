"""Five-point stencil with clamped edges; the platform picks the local size."""

from itertools import pairwise

import numpy as np
from scipy.ndimage import laplace

from workload import Case, In, Launch, Out, Read, Rng, expect, sample, uniform

SIZES = {"small": (120, 50, 2), "cpu": (2400, 2000, 4), "gpu": (8000, 6000, 6)}


def make(rng: Rng, width: int, height: int, steps: int) -> Case:
    start = uniform(rng, (height, width), 0, 1)
    pair = Out(start.shape), Out(start.shape)
    outputs = [pair[step % 2] for step in range(steps)]
    grids: list[In | Out] = [In(start), *outputs]

    def check(read: Read) -> None:
        got = read(outputs[-1])
        for y in sample(rng, height, 50):
            top = max(y - steps, 0)  # A row depends only on those within `steps` of it.
            band = start[top : y + steps + 1].astype(np.float64)
            for _ in range(steps):
                band += 0.2 * laplace(band, mode="nearest")
            expect(got[y], band[y - top], atol=2e-6)

    launches = [Launch("stencil2d", (width, height), None, [width, height, 0.2, *step]) for step in pairwise(grids)]
    return Case(launches, check)
