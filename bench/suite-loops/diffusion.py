import numpy as np

from workload import Case, In, Launch, Out, Read, Rng, expect, uniform

SIZES = {"small": (32, 3), "cpu": (256, 300), "gpu": (1024, 300)}


def make(rng: Rng, n: int, steps: int) -> Case:
    start, plates = uniform(rng, (n, n), 0, 1), [Out((n, n)), Out((n, n))]

    def check(read: Read) -> None:
        plate = start.astype(np.float64)
        for _ in range(steps):
            around = np.pad(plate, 1, "edge")
            plate = 0.2 * (plate + around[1:-1, :-2] + around[1:-1, 2:] + around[:-2, 1:-1] + around[2:, 1:-1])
        expect(read(plates[(steps - 1) % 2]), plate, rtol=1e-4)

    sources: list[In | Out] = [In(start), *(plates[step % 2] for step in range(steps - 1))]
    return Case([Launch("diffuse", (n, n), (16, 16), [n, it, plates[i % 2]]) for i, it in enumerate(sources)], check)
