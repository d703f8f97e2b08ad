"""Builds the command and the driver, and lays them out in the wheel."""

import subprocess
import sysconfig
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

DRIVER = "liboxcl_icd.so"


class CargoHook(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        target = Path(self.root) / "target"
        subprocess.run(["cargo", "build", "--release", "--target-dir", target], cwd=self.root, check=True)
        built = target / "release"
        # PyOpenCL's own loader reads this folder, which is PREFIX/lib/pythonX.Y/site-packages/pyopencl/.libs.
        registration = built / "oxcl.icd"
        registration.write_text(f"$ORIGIN/../../../../oxcl/{DRIVER}\n")

        build_data["pure_python"] = False
        build_data["tag"] = f"py3-none-{sysconfig.get_platform().replace('-', '_')}"
        build_data["shared_scripts"] = {str(built / "oxcl"): "oxcl"}
        build_data["shared_data"] = {str(built / DRIVER): f"lib/oxcl/{DRIVER}"}
        build_data["force_include"] = {str(registration): "pyopencl/.libs/oxcl.icd"}
