"""What a workload file is written with.

NAME.py defines SIZES, which maps "small", "cpu" and "gpu" to a tuple of numbers, and
`make(rng, *size) -> Case`. NAME.cl holds the kernels. Local sizes must not depend on the size.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

Rng = np.random.Generator

# Long inputs repeat after this many values. It is prime, so a wrong stride still shows.
PERIOD = 1_000_003


@dataclass(eq=False)
class In:
    """Only read by the kernels. With `image`, (height, width, 4) bytes as an RGBA UNORM_INT8 image."""

    data: np.ndarray
    image: bool = False


@dataclass(eq=False)
class InOut:
    """Updated in place. It is restored before a checked run, but not between timed ones."""

    data: np.ndarray


@dataclass(eq=False)
class Out:
    """Poisoned before a checked run; reading it back fails if any poison is left."""

    shape: int | tuple[int, ...]
    dtype: DTypeLike = np.float32
    image: bool = False


@dataclass
class Local:
    """A __local pointer argument."""

    nbytes: int


Memory = In | InOut | Out
Argument = Memory | Local | np.generic | int | float  # Python numbers pass as int and float.
Read = Callable[[InOut | Out], np.ndarray]


@dataclass
class Launch:
    """One NDRange. The global size is rounded up to a multiple of the local size."""

    kernel: str
    global_size: tuple[int, ...]
    local_size: tuple[int, ...] | None
    args: Sequence[Argument]

    def __post_init__(self) -> None:
        if self.local_size:
            pairs = zip(self.global_size, self.local_size, strict=True)
            self.global_size = tuple(-(-total // local) * local for total, local in pairs)


@dataclass
class Case:
    """One run is all the launches in order. `check` raises WrongResult."""

    launches: Sequence[Launch]
    check: Callable[[Read], None]


class WrongResult(Exception):
    """The device's output differs from the reference."""


def uniform(
    rng: Rng, shape: int | tuple[int, ...], low: float, high: float, dtype: DTypeLike = np.float32
) -> np.ndarray:
    """Random values in [low, high), integer or real as `dtype` is; cheap at any size."""
    count = min(int(np.prod(shape)), PERIOD)
    if np.issubdtype(dtype, np.integer):
        return np.resize(rng.integers(int(low), int(high), count, dtype=dtype), shape)
    return np.resize(rng.uniform(low, high, count).astype(dtype), shape)


def sample(rng: Rng, n: int, count: int = 20_000) -> np.ndarray:
    """About `count` indices below n, with both ends among them; all of them if n is no larger."""
    if n <= count:
        return np.arange(n)
    ends = np.arange(count // 16 + 1)
    return np.unique(np.concatenate([ends, n - 1 - ends, rng.integers(0, n, count)]))


def sample_grid(rng: Rng, shape: tuple[int, ...], count: int = 20_000) -> tuple[np.ndarray, ...]:
    """`sample` over a grid: one index array per axis."""
    return np.unravel_index(sample(rng, int(np.prod(shape)), count), shape)


def expect(got: np.ndarray, want: ArrayLike, rtol: float = 0, atol: ArrayLike = 0, outliers: float = 0) -> None:
    """Exact by default. `outliers` is the share that may differ, where rounding flips a branch."""
    want = np.asarray(want)
    if got.shape != want.shape:
        raise ValueError(f"output of shape {got.shape}, reference of shape {want.shape}")
    if rtol or np.any(atol):
        bad = ~(np.abs(got.astype(np.float64) - want) <= atol + rtol * np.abs(want))
    else:
        bad = got != want
    if bad.sum() > outliers * bad.size:
        raise WrongResult(f"{bad.sum()} of {bad.size} values differ, first {got[bad][0]} for {want[bad][0]}")
