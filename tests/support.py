"""Runs the debug build of the `oxcl` command. `cargo build --workspace` makes it."""

import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
OXCL = ROOT / "target/debug/oxcl"


def run(*command: object, status: int = 0) -> subprocess.CompletedProcess[str]:
    result = subprocess.run(list(map(str, command)), capture_output=True, text=True, timeout=600)
    assert result.returncode == status, result.stdout + result.stderr
    return result


def oxcl(*arguments: object, status: int = 0) -> subprocess.CompletedProcess[str]:
    return run(OXCL, *arguments, status=status)


def write(name: str, text: str) -> str:
    Path(name).write_text(text)
    return name
