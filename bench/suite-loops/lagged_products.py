import numpy as np

from workload import Case, In, InOut, Launch, Read, Rng, expect, uniform

SIZES = {"small": (30, 64), "cpu": (512, 1024), "gpu": (256, 4096)}


def make(rng: Rng, samples: int, channels: int) -> Case:
    signal, products = uniform(rng, (samples, channels), -1, 1), InOut(np.zeros((channels, channels), np.float32))

    def check(read: Read) -> None:
        pairs = signal.T.astype(np.float64) @ signal
        expect(read(products), [np.pad(pairs.diagonal(lag), (0, lag)) for lag in range(channels)], atol=1e-5 * samples)

    return Case([Launch("lagged_products", (channels,), (64,), [samples, channels, In(signal), products])], check)
