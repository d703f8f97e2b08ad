"""A particle system stored as an array of structs."""

import numpy as np

from workload import Case, In, Launch, Out, Read, Rng, expect, sample, uniform

SIZES = {"small": (3_001, 1), "cpu": (200_003, 10), "gpu": (16_000_057, 5)}
DT = 0.05


def make(rng: Rng, n: int, repeats: int) -> Case:
    particles = uniform(rng, (n, 8), -1, 1)
    particles[:, 6] += 2
    out = Out(particles.shape)

    def check(read: Read) -> None:
        i = sample(rng, n)
        position, velocity, mass, age = np.split(particles[i].astype(np.float64), [3, 6, 7], axis=1)
        velocity = velocity * (1 - DT * np.linalg.norm(velocity, axis=1, keepdims=True) / mass)
        velocity[:, 1] -= 9.8 * DT
        position = position + velocity * DT
        outside = np.abs(position) > 1
        position = np.where(outside, np.copysign(2, position) - position, position)
        want = np.hstack([position, np.where(outside, -0.8 * velocity, velocity), mass, age + DT])
        expect(read(out)[i], want, atol=1e-5, outliers=1e-4)

    return Case([Launch("advance", (n,), (128,), [n, In(particles), out, DT])] * repeats, check)
