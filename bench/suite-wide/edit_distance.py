"""Edit distances of words of uneven length: bytes, shorts and a private array."""

import numpy as np

from workload import Case, In, Launch, Out, Read, Rng, expect, sample, uniform

SIZES = {"small": (1_009,), "cpu": (100_003,), "gpu": (8_000_009,)}


def make(rng: Rng, n: int) -> Case:
    words, lengths = uniform(rng, (n, 32), 0, 4, np.uint8), uniform(rng, n, 12, 33, np.int32)
    pattern = uniform(rng, 27, 0, 4, np.uint8)
    distances = Out(n, np.int32)

    def check(read: Read) -> None:
        w = sample(rng, n, 2000)
        table = np.zeros((33, pattern.size + 1, w.size), np.int32)
        table += np.add.outer(np.arange(33), np.arange(pattern.size + 1))[..., None]
        for i, j in np.ndindex(32, pattern.size):
            replace = table[i, j] + (words[w, i] != pattern[j])
            table[i + 1, j + 1] = np.minimum(np.minimum(table[i, j + 1], table[i + 1, j]) + 1, replace)
        expect(read(distances)[w], table[lengths[w], -1, np.arange(w.size)])

    arguments = [In(words), In(lengths), In(pattern)]
    return Case([Launch("edit_distance", (n,), (64,), [n, *arguments, pattern.size, distances])], check)
