import numpy as np

from workload import Case, In, Launch, Out, Read, Rng, expect, uniform

SIZES = {"small": (64, 20), "cpu": (1024, 512), "gpu": (8192, 256)}


def make(rng: Rng, points: int, axes: int) -> Case:
    coordinates, squares = uniform(rng, (points, axes), -1, 1), Out((points, points))

    def check(read: Read) -> None:
        products = coordinates.astype(np.float64) @ coordinates.T
        expect(read(squares), np.add.outer(products.diagonal(), products.diagonal()) - 2 * products, atol=1e-4 * axes)

    return Case([Launch("distances", (points, points), (16, 16), [points, axes, In(coordinates), squares])], check)
