"""Draws the speed-ups in compare.py's --json files as an SVG bar chart: chart.py FILE... > chart.svg"""

import json
import math
import sys
from html import escape
from pathlib import Path

ROW, LEFT, DOUBLING, TOP = 18, 190, 110, 34
TICKS = 1, 2, 4, 8, 16, 32


def x_of(speedup: float) -> float:
    return LEFT + DOUBLING * math.log2(speedup)


def main() -> None:
    rows: list[tuple[str, float]] = []
    for name in sys.argv[1:]:
        rows += json.loads(Path(name).read_text())["run"]["speedups"].items()
    rows.sort(key=lambda row: -row[1])
    width, height = x_of(TICKS[-1]) + 50, TOP + ROW * len(rows) + 8
    print(f'<svg xmlns="http://www.w3.org/2000/svg" width="{width:.0f}" height="{height}" font-family="sans-serif"')
    print('     font-size="12"><rect width="100%" height="100%" fill="white"/>')
    print('<text x="8" y="14" font-weight="bold">Kernel speed-up over the better peer</text>')
    for tick in TICKS:
        print(f'<path d="M{x_of(tick):.0f} {TOP}V{height}" stroke="#ccc"/>')
        print(f'<text x="{x_of(tick):.0f}" y="{TOP - 4}" text-anchor="middle">{tick}x</text>')
    for index, (name, speedup) in enumerate(rows):
        y, (start, end) = TOP + ROW * index, sorted([x_of(1), x_of(speedup)])
        colour = "#2b7bba" if speedup >= 1 else "#d9622b"
        print(f'<text x="8" y="{y + 13}">{escape(name)}</text>')
        print(f'<rect x="{start:.0f}" y="{y + 3}" width="{end - start:.0f}" height="12" fill="{colour}"/>')
        print(f'<text x="{end + 4:.0f}" y="{y + 13}">{speedup:.2f}</text>')
    print("</svg>")


if __name__ == "__main__":
    main()
