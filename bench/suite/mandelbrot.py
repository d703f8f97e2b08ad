"""A loop whose trip count differs between work-items."""

import numpy as np

from workload import Case, Launch, Out, Read, Rng, expect, sample_grid

SIZES = {"small": (90, 70, 64), "cpu": (1000, 800, 256), "gpu": (6000, 4800, 512)}


def make(rng: Rng, width: int, height: int, limit: int) -> Case:
    left, top, pitch = np.array([-2.1, -1.15, 2.9 / width], np.float32)
    counts = Out((height, width), np.int32)

    def check(read: Read) -> None:
        y, x = sample_grid(rng, (height, width), 8000)
        c = (left + x * pitch) + 1j * (top + y * pitch)
        z, want = np.zeros_like(c), np.zeros(c.size, int)
        for _ in range(limit):
            inside = np.abs(z) <= 2
            z[inside] = z[inside] ** 2 + c[inside]
            want += inside
        # Orbits near the boundary are chaotic, so rounding changes a few counts.
        expect(read(counts)[y, x], want, outliers=0.01)

    args = [width, height, left, top, pitch, limit, counts]
    return Case([Launch("mandelbrot", (width, height), (16, 16), args)], check)
