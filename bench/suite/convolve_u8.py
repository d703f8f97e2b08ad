"""A 5 x 5 sharpening filter on uchar4 pixels, saturating at both ends."""

import numpy as np

from workload import Argument, Case, In, Launch, Out, Read, Rng, expect, sample_grid, uniform

SIZES = {"small": (90, 70), "cpu": (1280, 900), "gpu": (8000, 6000)}


def make(rng: Rng, width: int, height: int) -> Case:
    image = uniform(rng, (height, width, 4), 0, 256, np.uint8)
    image[..., 3] |= 0x80  # So that no pixel can look like poison.
    # Multiples of 1/256 keep every sum exact, so the rounding can be checked exactly.
    weights = (rng.integers(-8, 0, (5, 5)) / 256).astype(np.float32)
    weights[2, 2] += 1 - weights.sum()
    out = Out(image.shape, np.uint8)

    def check(read: Read) -> None:
        y, x = sample_grid(rng, (height, width))
        total = sum(
            weight * image[np.clip(y + j - 2, 0, height - 1), np.clip(x + i - 2, 0, width - 1)].astype(float)
            for (j, i), weight in np.ndenumerate(weights)
        )
        want = np.clip(np.rint(total), 0, 255)
        want[:, 3] = image[y, x, 3]
        expect(read(out)[y, x], want)

    args: list[Argument] = [width, height, In(weights), In(image), out]
    return Case([Launch("convolve_u8", (width, height), (16, 16), args)], check)
