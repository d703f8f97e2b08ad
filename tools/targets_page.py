#!/usr/bin/env python3
"""Prints docs/targets.md: oxcl targets --json | tools/targets_page.py > docs/targets.md"""

import json
import sys
from typing import Any

Target = dict[str, Any]

INTRODUCTION = """# Targets and what they support

`tools/targets_page.py` writes this page from the table that gates the compiler. The CPU device is a `cpu` target and
an NVIDIA device is an `nvidia` one; a device also lists the [API's extensions](api.md). `oxcl targets NAME` adds one
target's limits and macros.
"""


def capabilities(target: Target) -> list[str]:
    versions = [f"OpenCL C {version}" for version in target["versions"]]
    return versions + [f"`{name}`" for name in target["extensions"] + target["features"]]


def cell(capability: str, family: list[Target]) -> str:
    having = [target["name"] for target in family if capability in capabilities(target)]
    lacking = [target["name"] for target in family if target["name"] not in having]
    if not having or not lacking:
        return "yes" if having else ""
    if having == [target["name"] for target in family[len(lacking) :]]:
        return f"from {having[0]}"
    return ", ".join(having) if len(having) <= len(lacking) else f"not {', '.join(lacking)}"


def row(*cells: str) -> None:
    print(f"| {' | '.join(cells)} |")


def main() -> None:
    targets = json.load(sys.stdin)
    families: dict[str, list[Target]] = {}
    for target in targets:
        families.setdefault(target["family"], []).append(target)

    print(INTRODUCTION)
    row("Family", "Targets")
    row("---", "---")
    for name, family in families.items():
        row(name, " ".join(target["name"] for target in family))
    print()
    row("", *families)
    row("---", *("---" for _ in families))
    for capability in sorted({each for target in targets for each in capabilities(target)}):
        row(capability, *(cell(capability, family) for family in families.values()))


if __name__ == "__main__":
    main()
