"""Builds the command and the driver, and adds them to the wheel."""

import subprocess
import sysconfig
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class CargoHook(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        target = Path(self.root) / "target"
        build = ["cargo", "build", "--release", "-p", "oxcl-bundle", "--target-dir", str(target)]
        subprocess.run(build, cwd=self.root, check=True)
        build_data["pure_python"] = False
        build_data["tag"] = f"py3-none-{sysconfig.get_platform().replace('-', '_')}"
        files = [target / "bundle" / name for name in ("oxcl", "liboxcl_icd.so")]
        subprocess.run(["tools/bundle/stage", target / "release", *files], cwd=self.root, check=True)
        build_data["force_include"] |= {str(file): f"oxcl/{file.name}" for file in files}
