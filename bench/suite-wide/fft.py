"""A batch of 1024-point complex transforms."""

import numpy as np

from workload import Case, In, Launch, Out, Read, Rng, expect, sample, uniform

SIZES = {"small": (9,), "cpu": (2_003,), "gpu": (131_071,)}


def make(rng: Rng, batch: int) -> Case:
    signals = uniform(rng, (batch, 1024, 2), -1, 1)
    out = Out(signals.shape)

    def check(read: Read) -> None:
        rows = sample(rng, batch, 200)
        want = np.fft.fft(signals[rows].astype(np.float64) @ np.array([1, 1j]))
        expect(read(out)[rows], np.stack([want.real, want.imag], axis=-1), atol=2e-4)

    return Case([Launch("fft", (batch * 256,), (256,), [In(signals), out])], check)
