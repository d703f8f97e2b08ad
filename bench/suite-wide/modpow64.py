"""64-bit modular exponentiation in Montgomery form."""

import numpy as np

from workload import Case, In, Launch, Out, Read, Rng, expect, sample, uniform

SIZES = {"small": (1_009,), "cpu": (200_003,), "gpu": (32_000_011,)}


def make(rng: Rng, n: int) -> Case:
    moduli = uniform(rng, n, 1 << 56, 1 << 63, np.uint64) | np.uint64(1)
    residues = Out(n, np.uint64)

    def check(read: Read) -> None:
        i = sample(rng, n, 2000)
        expect(read(residues)[i], np.array([pow(2, m - 1, m) for m in moduli[i].tolist()], np.uint64))

    return Case([Launch("fermat", (n,), (128,), [n, In(moduli), residues])], check)
