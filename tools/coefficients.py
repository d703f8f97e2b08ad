#!/usr/bin/env python3
"""Derive every polynomial and constant of the math builtins.

    pip install mpmath gmpy2
    tools/coefficients.py

rewrites the library's `math/coefficients.cl`. Each polynomial is a weighted minimax fit (Lawson's
iteration). Its coefficients are rounded one at a time, lowest first, and the rest are fitted again,
so that the higher terms absorb each rounding error.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import mpmath as mp
from mpmath import mpf

OUTPUT = Path(__file__).resolve().parent.parent / "crates/builtins/library/common/math/coefficients.cl"
SAMPLES = 128
LAWSON_STEPS = 12
# Range reductions round their quotient, so they overshoot their interval slightly.
MARGIN = 1.004

mp.mp.prec = 400
Real = Callable[[mpf], mpf]
V = TypeVar("V")


@dataclass(frozen=True)
class Format:
    """A binary floating-point format."""

    bits: int
    digits: int
    max_exponent: int
    suffix: str

    def pick(self, single: V, double: V) -> V:
        return single if self.bits == 32 else double

    def round(self, value: mpf) -> mpf:
        with mp.workprec(self.digits):
            return +value

    def literal(self, value: mpf) -> str:
        digits, exponent = float(self.round(value)).hex().split("p")
        return f"{digits.rstrip('0').rstrip('.')}p{exponent}{self.suffix}"

    def split(self, value: mpf, widths: list[int]) -> list[mpf]:
        """Parts that sum to `value`: one truncated to each width, then the rounded rest."""
        parts = []
        for width in widths:
            parts.append(mp.fadd(value, 0, prec=width, rounding="d"))
            value -= parts[-1]
        return [*parts, self.round(value)]


@dataclass(frozen=True)
class Polynomial:
    """The P for which `offset(x) + factor(x) * P(x)` has the least error relative to `exact(x)`."""

    name: str
    meaning: str
    terms: int
    interval: tuple[mpf, mpf]
    exact: Real
    offset: Real
    factor: Real

    def fit(self, form: Format) -> tuple[list[mpf], mpf]:
        """The rounded coefficients, lowest first, and the worst relative error."""
        low, high = self.interval
        angles = [mp.pi * (i + 0.5) / SAMPLES for i in range(SAMPLES)]
        points = [(low + high + (high - low) * mp.cos(angle)) / 2 for angle in angles]
        exact = [self.exact(x) for x in points]
        goal = [1 - self.offset(x) / y for x, y in zip(points, exact, strict=True)]
        scale = [self.factor(x) / y for x, y in zip(points, exact, strict=True)]
        basis = [[s * x**k for s, x in zip(scale, points, strict=True)] for k in range(self.terms)]

        def errors(coefficients: list[mpf]) -> list[mpf]:
            rows = zip(goal, *basis, strict=True)
            return [abs(wanted - mp.fdot(row, coefficients)) for wanted, *row in rows]

        weights = [mpf(1)] * SAMPLES
        for _ in range(LAWSON_STEPS):
            weighted = [[w * b for w, b in zip(weights, column, strict=True)] for column in basis]
            gram = mp.matrix([[mp.fdot(a, b) for b in basis] for a in weighted])
            moments = mp.matrix([mp.fdot(column, goal) for column in weighted])
            misses = errors(list(mp.lu_solve(gram, moments)))
            weights = [w * miss / max(misses) for w, miss in zip(weights, misses, strict=True)]

        rounded: list[mpf] = []
        for k in range(self.terms):
            rounded.append(form.round(mp.lu_solve(gram[k:, k:], moments[k:, 0])[0]))
            moments -= gram[:, k] * rounded[k]
        return rounded, max(errors(rounded))

    def body(self, form: Format) -> list[str]:
        coefficients, error = self.fit(form)
        first, *middle, last = [f"GEN({form.literal(c)})" for c in reversed(coefficients)]
        return [
            f"// Relative error: 2^{float(mp.log(error, 2)):.1f}",
            f"gentype p = {first};",
            *(f"p = mad(p, x, {c});" for c in middle),
            f"return mad(p, x, {last});",
        ]


SINGLE, DOUBLE = Format(32, 24, 127, "f"), Format(64, 53, 1023, "")


def zero(_: mpf) -> mpf:
    return mpf(0)


def one(_: mpf) -> mpf:
    return mpf(1)


def same(x: mpf) -> mpf:
    return x


def square(x: mpf) -> mpf:
    return x * x


def polynomials(form: Format) -> Iterator[Polynomial]:
    pick = form.pick

    def around_zero(radius: mpf) -> tuple[mpf, mpf]:
        return -radius * MARGIN, radius * MARGIN

    def odd(name: str, text: str, terms: int, radius: mpf, function: Real) -> Polynomial:
        def quotient(z: mpf) -> mpf:
            return function(mp.sqrt(z)) / mp.sqrt(z)

        interval = mpf(0), (radius * MARGIN) ** 2
        return Polynomial(name, f"{text} = x + x^3 P(x^2)", terms, interval, quotient, one, same)

    def even(name: str, text: str, terms: int, radius: mpf, function: Real) -> Polynomial:
        interval = mpf(0), (radius * MARGIN) ** 2
        meaning = f"{text} = 1 + x^2 P(x^2)"
        return Polynomial(name, meaning, terms, interval, lambda z: function(mp.sqrt(z)), one, same)

    def exponential(name: str, text: str, terms: int, base: mpf) -> Polynomial:
        interval = around_zero(mp.log(2, base) / 2)
        return Polynomial(name, f"{text} = 1 + x P(x)", terms, interval, lambda x: base**x, one, same)

    half_ln2 = mp.ln2 / 2
    yield exponential("exp_poly", "exp(x)", pick(5, 11), mp.e)
    yield exponential("exp2_poly", "exp2(x)", pick(5, 11), mpf(2))
    yield Polynomial(
        "expm1_poly", "expm1(x) = x + x^2 P(x)", pick(5, 10), around_zero(half_ln2), mp.expm1, same, square
    )
    yield odd("sinh_poly", "sinh(x)", pick(2, 5), half_ln2, mp.sinh)
    yield even("cosh_poly", "cosh(x)", pick(3, 5), half_ln2, mp.cosh)

    mantissas = mp.sqrt(0.5) - 1, mp.sqrt(2) - 1
    ratio = 3 - mp.sqrt(8)
    if form.bits == 32:
        yield Polynomial("log1p_poly", "log1p(x) = x + x^2 P(x)", 8, mantissas, mp.log1p, same, square)
        yield odd("atanh_poly", "atanh(x)", 4, ratio, mp.atanh)
    else:
        yield Polynomial(
            "log_ratio_poly",
            "2 atanh(x) = 2x + x^3 P(x^2)",
            7,
            (mpf(0), ratio**2),
            lambda z: 2 * mp.atanh(mp.sqrt(z)) / mp.sqrt(z),
            lambda _: mpf(2),
            same,
        )
        yield Polynomial(
            "atanh_tail_poly",
            "atanh(x) = x + x^3 / 3 + x^5 P(x^2)",
            7,
            (mpf(0), ratio**2),
            lambda z: mp.atanh(mp.sqrt(z)) / mp.sqrt(z),
            lambda z: 1 + z / 3,
            square,
        )
    yield Polynomial(
        "cbrt_poly", "cbrt(1 + x) = 1 + x P(x)", pick(4, 9), mantissas, lambda x: mp.cbrt(1 + x), one, same
    )

    yield odd("sin_wide_poly", "up to pi/2, sin(x)", pick(4, 8), mp.pi / 2, mp.sin)
    yield odd("sin_poly", "up to pi/4, sin(x)", pick(3, 6), mp.pi / 4 * MARGIN, mp.sin)
    yield even("cos_poly", "up to pi/4, cos(x)", pick(4, 7), mp.pi / 4 * MARGIN, mp.cos)
    yield odd("asin_poly", "up to 1/2, asin(x)", pick(5, 12), mpf(0.5), mp.asin)
    yield odd("atan_poly", "up to 1, atan(x)", pick(8, 19), mpf(1), mp.atan)

    yield Polynomial(
        "erf_poly",
        "up to 1, erf(x) = x + x P(x^2)",
        pick(6, 12),
        (mpf(0), mpf(1)),
        lambda z: mp.erf(mp.sqrt(z)) / mp.sqrt(z),
        one,
        one,
    )

    # To first order, an error in the exponent reaches erf multiplied by this slope.
    def slope(x: mpf) -> mpf:
        return mp.erfc(x + 1) * mp.ln2

    yield Polynomial(
        "erf_tail_poly",
        "erf(1 + x) = 1 - exp2(P(x))",
        pick(6, 17),
        (mpf(0), mpf(pick(3, 5))),
        lambda x: mp.erf(x + 1),
        lambda x: mp.erf(x + 1) - slope(x) * mp.log(mp.erfc(x + 1), 2),
        slope,
    )

    def scaled_erfc(q: mpf) -> mpf:
        x = 3 * (1 + q) / (1 - q)
        return (1 + 2 * x) * mp.erfc(x) * mp.exp(x * x)

    yield Polynomial(
        "erfc_poly",
        "from 1/2, erfc(x) = exp(-x^2) P((x - 3) / (x + 3)) / (1 + 2x)",
        pick(9, 21),
        (mpf(-5) / 7, 1 - 6 / mpf(pick(13.1, 30.3))),
        scaled_erfc,
        zero,
        one,
    )
    yield Polynomial(
        "gamma_poly",
        "1 / tgamma(1 + x) = 1 + x P(x)",
        pick(8, 15),
        around_zero(mpf(0.5)),
        lambda x: mp.rgamma(1 + x),
        one,
        same,
    )

    def stirling(z: mpf) -> mpf:
        x = 1 / mp.sqrt(z)
        return mp.exp(mp.loggamma(x) - (x - 0.5) * mp.log(x) + x) / mp.sqrt(2 * mp.pi)

    yield Polynomial(
        "stirling_poly",
        "from 11.5, tgamma(x) = sqrt(2 pi) x^(x - 1/2) exp(-x) (1 + P(1/x) / x)",
        pick(3, 8),
        (mpf(0), 1 / mpf(11.5)),
        lambda w: stirling(w * w),
        one,
        same,
    )


def constants(form: Format) -> dict[str, str]:
    values = {
        "PI": mp.pi,
        "INV_PI": 1 / mp.pi,
        "LN2": mp.ln2,
        "LN10": mp.ln10,
        "LOG2_E": 1 / mp.ln2,
        "LOG2_10": mp.log(10, 2),
        "LOG10_E": 1 / mp.ln10,
        "SQRT_HALF": mp.sqrt(0.5),
        "CBRT_2": mp.cbrt(2),
        "CBRT_HALF": mp.cbrt(0.5),
        "SQRT_2PI": mp.sqrt(2 * mp.pi),
        "LOG_SQRT_2PI": mp.log(2 * mp.pi) / 2,
        "THIRD": mpf(1) / 3,
    }
    for name in ("PI", "THIRD"):
        values[f"{name}_REST"] = values[name] - form.round(values[name])
    # A high part times any exponent is exact.
    for name, value in ("LN2", mp.ln2), ("LOG10_2", mp.log10(2)):
        high, low = form.split(value, [form.digits - form.pick(8, 11)])
        values |= {f"{name}_HI": high, f"{name}_LO": low}
    return {name: form.literal(value) for name, value in values.items()}


def conditional(condition: str, then: list[str], otherwise: list[str]) -> list[str]:
    return [f"#if {condition}", *then, "#else", *otherwise, "#endif"]


def function(comment: str, signature: str, body: list[str]) -> str:
    lines = "\n".join(line if line.startswith("#") else f"    {line}" for line in body)
    return f"// {comment}\nstatic gentype {signature} {{\n{lines}\n}}"


def trig_limit(form: Format, has_fma: bool) -> int:
    """The binary exponent of the largest argument that `minus_n_pi` reduces."""
    return form.pick(16, 40) if has_fma else form.pick(11, 23)


def pi_reduction(form: Format) -> list[str]:
    def steps(widths: list[int]) -> list[str]:
        return [f"x = mad(n, {form.literal(-part)}, x);" for part in form.split(mp.pi, widths)]

    # Without FMA, each part is narrow enough for its product with n to be exact.
    narrow = form.digits - trig_limit(form, has_fma=False)
    return conditional("HAS_FMA", steps([form.digits] * 2), steps([narrow] * 3))


def two_over_pi_table(form: Format) -> str:
    count = (form.max_exponent - form.digits) // form.bits + 5
    with mp.workprec(form.bits * (count + 1)):
        digits = int(mp.ldexp(2 / mp.pi, form.bits * (count - 1)))
    words = [(digits >> form.bits * k) % 2**form.bits for k in reversed(range(count))]
    rows = [" ".join(f"{word:#x}u," for word in words[k : k + 4]) for k in range(0, count, 4)]
    return (
        "// The bits of 2/pi, after one word for its whole part.\n"
        f"static constant {form.pick('uint', 'ulong')} two_over_pi_{form.bits}[] = {{\n    "
        + "\n    ".join(rows)
        + "\n};"
    )


def items() -> Iterator[str]:
    yield "// Written by tools/coefficients.py. Do not edit."
    doubles = constants(DOUBLE)
    yield "\n".join(
        f"#define {name} BY_PRECISION({single}, {doubles[name]})" for name, single in constants(SINGLE).items()
    )
    fused, unfused = (
        f"BY_PRECISION(0x1p{trig_limit(SINGLE, has_fma)}f, 0x1p{trig_limit(DOUBLE, has_fma)})"
        for has_fma in (True, False)
    )
    yield f"#define TRIG_LIMIT (HAS_FMA ? {fused} : {unfused})"
    yield function(
        "x - n pi, for x up to TRIG_LIMIT and n a multiple of 1/2",
        "minus_n_pi(gentype x, gentype n)",
        [*conditional("GEN_BITS == 32", pi_reduction(SINGLE), pi_reduction(DOUBLE)), "return x;"],
    )
    yield from map(two_over_pi_table, (SINGLE, DOUBLE))

    bodies: dict[tuple[str, str], list[list[str]]] = {}
    for form in SINGLE, DOUBLE:
        for each in polynomials(form):
            bodies.setdefault((each.name, each.meaning), []).append(each.body(form))
    for (name, meaning), versions in bodies.items():
        body = conditional("GEN_BITS == 32", *versions) if len(versions) == 2 else versions[0]
        yield function(meaning, f"{name}(gentype x)", body)


if __name__ == "__main__":
    OUTPUT.write_text("\n\n".join(items()) + "\n")
