"""Row-wise softmax: strided loops around two group reductions."""

import numpy as np

from workload import Case, In, Launch, Out, Read, Rng, expect, sample, uniform

SIZES = {"small": (11, 1_000), "cpu": (4_001, 1_000), "gpu": (128_021, 2_000)}


def make(rng: Rng, rows: int, columns: int) -> Case:
    logits = uniform(rng, (rows, columns), -8, 8)
    out = Out(logits.shape)

    def check(read: Read) -> None:
        i = sample(rng, rows, 200)
        weights = np.exp(logits[i].astype(np.float64))
        expect(read(out)[i], weights / weights.sum(1, keepdims=True), rtol=1e-5)

    return Case([Launch("softmax", (rows * 128,), (128,), [columns, In(logits), out])], check)
