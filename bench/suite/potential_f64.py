"""A pair potential in double precision, with sqrt, exp and sin."""

import numpy as np
from scipy.spatial.distance import cdist

from workload import Argument, Case, In, Launch, Out, Read, Rng, expect, sample, uniform

SIZES = {"small": (300, 20), "cpu": (30_000, 150), "gpu": (1_000_000, 250)}
CUTOFF = np.float64(9)


def make(rng: Rng, probes: int, atoms: int) -> Case:
    probe, atom = (uniform(rng, (n, 3), 0, 10, np.float64) for n in (probes, atoms))
    energy = Out(probes, np.float64)

    def check(read: Read) -> None:
        i = sample(rng, probes, 2000)
        r = np.sqrt(cdist(probe[i], atom, "sqeuclidean") + 0.5)
        terms = 4 * (r**-12 - r**-6) + np.exp(-0.4 * r) * np.sin(2.5 * r) / r
        expect(read(energy)[i], (terms * (r < CUTOFF)).sum(axis=1), rtol=1e-12, atol=1e-12)

    args: list[Argument] = [probes, atoms, CUTOFF, In(probe), In(atom), energy]
    return Case([Launch("potential_f64", (probes,), (128,), args)], check)
