"""Runs workers on a platform, and survives their crashes and hangs."""

import json
import os
import select
import signal
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

HERE = Path(__file__).resolve().parent
START_TIMEOUT_S = 60

ENVIRONMENT = {
    "PYOPENCL_NO_CACHE": "1",
    "POCL_KERNEL_CACHE": "0",
    "CUDA_CACHE_DISABLE": "1",
    "OXCL_CACHE": "0",
    # Idle BLAS threads spin, and would take cores from a CPU device.
    "OPENBLAS_NUM_THREADS": "1",
    "PYTHONDONTWRITEBYTECODE": "1",
}

# Times in milliseconds, or "failure" and "detail".
Result = dict[str, Any]


@dataclass
class Platform:
    """A name or library for `on`, and its results: one per workload and round, up to a failure."""

    name: str
    device: str | None = None
    results: dict[str, list[Result]] = field(default_factory=dict)

    def failure(self, workload: str) -> Result | None:
        return next((r for r in self.results.get(workload, []) if "failure" in r), None)


class Worker:
    """One worker process. Results have a pipe of their own, since platforms print things."""

    def __init__(self, platform: str, arguments: Sequence[str]) -> None:
        reading, writing = os.pipe()
        self.channel = os.fdopen(reading, "rb", buffering=0)
        self.log = tempfile.TemporaryFile()
        command = [sys.executable, str(HERE / "worker.py"), str(writing), *arguments]
        self.process = subprocess.Popen(
            ["bash", str(HERE / "on"), platform, *command],
            env=os.environ | ENVIRONMENT,
            stdin=subprocess.DEVNULL,
            stdout=self.log,
            stderr=self.log,
            pass_fds=[writing],
        )
        os.close(writing)

    def receive(self, timeout_s: float) -> Result:
        if not select.select([self.channel], [], [], timeout_s)[0]:
            self.process.kill()
            return {"failure": "time-out", "detail": f"no result in {timeout_s:g} s"}
        line = self.channel.readline()
        if line.endswith(b"\n"):
            return json.loads(line)
        status = self._end()
        cause = signal.strsignal(-status) if status < 0 else f"exit status {status}"
        self.log.seek(0)
        last_lines = self.log.read().decode(errors="replace").splitlines()[-3:]
        return {"failure": "crash", "detail": "\n".join([str(cause), *last_lines])}

    def close(self) -> None:
        self._end()
        self.channel.close()
        self.log.close()

    def _end(self) -> int:
        try:
            return self.process.wait(5)
        except subprocess.TimeoutExpired:
            self.process.kill()
            return self.process.wait()


def run_round(platform: Platform, suite: Path, size: str, workloads: Sequence[str], timeout_s: float) -> None:
    """Adds a result for each workload that has not failed yet, with a new worker after a failure."""
    pending = [name for name in workloads if not platform.failure(name)]
    while pending:
        worker = Worker(platform.name, [str(suite), size, *pending])
        try:
            greeting = worker.receive(START_TIMEOUT_S)
            if "failure" in greeting:
                for name in pending:
                    platform.results.setdefault(name, []).append(greeting | {"failure": "did not start"})
                return
            platform.device = greeting["device"]
            while pending:
                result = worker.receive(timeout_s)
                platform.results.setdefault(pending.pop(0), []).append(result)
                if "failure" in result:
                    break
        finally:
            worker.close()
