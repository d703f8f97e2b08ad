"""Casts a ray and a shadow ray per pixel at spheres: float3 geometry and divergent branches."""

import numpy as np

from workload import Case, In, Launch, Out, Read, Rng, expect, sample_grid, uniform

SIZES = {"small": (75,), "cpu": (701,), "gpu": (8_001,)}
LIGHT = np.array([0.6, 0, -0.8])


def make(rng: Rng, size: int) -> Case:
    spheres = uniform(rng, (48, 8), 0, 1)
    spheres[:, :4] = spheres[:, :4] * [8, 8, 4, 0.6] + [-4, -4, 7, 0.2]
    centre, radius, color = spheres[:, :3].astype(np.float64), spheres[:, 3], spheres[:, 4:]
    image = Out((size, size, 4))

    def distances(origin: np.ndarray, direction: np.ndarray) -> np.ndarray:
        offset = centre - origin[..., None, :]
        along = (offset * direction[..., None, :]).sum(-1)
        inside = radius**2 - (offset**2).sum(-1) + along**2
        t = along - np.sqrt(np.abs(inside))
        return np.where((inside >= 0) & (t > 1e-2), t, np.inf)

    def check(read: Read) -> None:
        y, x = sample_grid(rng, (size, size), 5000)
        direction = np.stack([(x + 0.5) / size - 0.5, (y + 0.5) / size - 0.5, np.ones(x.size)], axis=1)
        direction /= np.linalg.norm(direction, axis=1, keepdims=True)
        t = distances(np.zeros(3), direction)
        hit, seen = t.argmin(1), np.isfinite(t.min(1, keepdims=True))
        point = np.where(seen, t.min(1, keepdims=True), 0) * direction
        lit = seen & np.isinf(distances(point, LIGHT).min(1, keepdims=True))
        facing = lit * np.maximum((point - centre[hit]) @ LIGHT / radius[hit], 0)[:, None]
        expect(read(image)[y, x], seen * (color[hit] * (0.1 + facing) + facing**20), atol=1e-2, outliers=2e-3)

    return Case([Launch("render", (size, size), (16, 8), [size, In(spheres), len(spheres), image])], check)
