"""Option prices: exp, log, sqrt and division at full precision."""

import numpy as np
from scipy.special import ndtr

from workload import Argument, Case, In, Launch, Out, Read, Rng, expect, sample, uniform

SIZES = {"small": (10_007, 1), "cpu": (4_000_037, 1), "gpu": (32_000_011, 4)}
RATE, VOLATILITY = 0.03, 0.35


def make(rng: Rng, n: int, repeats: int) -> Case:
    inputs = uniform(rng, n, 20, 100), uniform(rng, n, 20, 100), uniform(rng, n, 0.25, 5)
    call, put = Out(n), Out(n)

    def check(read: Read) -> None:
        i = sample(rng, n)
        s, k, t = (values[i].astype(np.float64) for values in inputs)
        spread, discounted = VOLATILITY * np.sqrt(t), k * np.exp(-RATE * t)
        d1 = np.log(s / discounted) / spread + spread / 2
        want = s * ndtr(d1) - discounted * ndtr(d1 - spread)
        expect(read(call)[i], want, atol=2e-4)
        expect(read(put)[i], want - s + discounted, atol=2e-4)

    args: list[Argument] = [n, RATE, VOLATILITY, *map(In, inputs), call, put]
    return Case([Launch("black_scholes", (n,), (128,), args)] * repeats, check)
