"""Turns results into speed-ups and a Markdown table. The first platform is the subject."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import geometric_mean, median

from runner import Platform


@dataclass
class Summary:
    """Speed-ups over the best peer, on the rows that the subject and some peer got right."""

    speedups: dict[str, float]
    geomean: float | None
    failed: list[str]

    def meets(self, ratio: float) -> bool:
        return not self.failed and self.geomean is not None and self.geomean >= ratio


def milliseconds(platform: Platform, workload: str, metric: str) -> float | None:
    """The median over rounds; None if any round failed."""
    if platform.failure(workload):
        return None
    return median(result[metric] for result in platform.results[workload])


def summarise(platforms: Sequence[Platform], workloads: Sequence[str], metric: str) -> Summary:
    speedups = {}
    for name in workloads:
        subject, *peers = (milliseconds(platform, name, metric) for platform in platforms)
        best = min((time for time in peers if time is not None), default=None)
        if subject is not None and best is not None:
            speedups[name] = best / subject
    geomean = geometric_mean(speedups.values()) if speedups else None
    return Summary(speedups, geomean, [name for name in workloads if platforms[0].failure(name)])


def table(platforms: Sequence[Platform], workloads: Sequence[str], metric: str, summary: Summary) -> list[str]:
    def cell(platform: Platform, name: str) -> str:
        failure = platform.failure(name)
        return failure["failure"] if failure else f"{milliseconds(platform, name, metric):.3f}"

    rows = [[f"{metric}, ms", *(platform.name for platform in platforms), "speed-up"]]
    for name in workloads:
        if name in summary.speedups:
            speedup = f"{summary.speedups[name]:.2f}x"
        else:
            speedup = "FAILED" if name in summary.failed else "no peer"
        rows.append([name, *(cell(platform, name) for platform in platforms), speedup])
    first, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
    rows.insert(1, ["-" * first, *("-" * (width - 1) + ":" for width in widths)])
    return ["| " + " | ".join([row[0].ljust(first), *map(str.rjust, row[1:], widths)]) + " |" for row in rows]


def notes(platforms: Sequence[Platform], workloads: Sequence[str]) -> list[str]:
    """Each platform's device, and why its rows failed."""
    lines = []
    for platform in platforms:
        lines.append(f"- {platform.name}: {platform.device or 'no device'}")
        causes: dict[str, list[str]] = {}
        for name in workloads:
            if failure := platform.failure(name):
                causes.setdefault(" ".join(failure["detail"].split())[:400], []).append(name)
        lines += [f"  - {', '.join(names)}: {cause}" for cause, names in causes.items()]
    return lines


def verdict(workloads: Sequence[str], metric: str, summary: Summary) -> str:
    line = f"{metric}: no row to compare"
    if summary.geomean is not None:
        worst = min(summary.speedups, key=summary.speedups.__getitem__)
        line = (
            f"{metric}: geomean speed-up {summary.geomean:.3f}x over {len(summary.speedups)} of "
            f"{len(workloads)} rows; worst {worst} {summary.speedups[worst]:.3f}x"
        )
    return f"{line}; FAILED: {', '.join(summary.failed)}" if summary.failed else line
