"""Adds the command and the driver to the wheel.

It builds them for this machine, unless `OXCL_WHEEL_TARGET` names a target that `tools/bundle/cross` has built.
"""

import os
import subprocess
import sysconfig
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

PLATFORMS = {
    "x86_64-unknown-linux-gnu": "manylinux_2_17_x86_64",
    "aarch64-unknown-linux-gnu": "manylinux_2_17_aarch64",
    "x86_64-pc-windows-gnullvm": "win_amd64",
}


class CargoHook(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        here, folder = Path(self.root, "tools/wheel"), Path(self.root, os.getenv("CARGO_TARGET_DIR", "target"))
        if target := os.getenv("OXCL_WHEEL_TARGET"):
            platform, built = PLATFORMS[target], folder / target / "release"
        else:
            platform, built = sysconfig.get_platform().replace("-", "_"), folder / "release"
            build = ["cargo", "build", "--release", "-p", "oxcl-bundle", "--lib", "--examples"]
            subprocess.run([*build, "--target-dir", str(folder)], cwd=self.root, check=True)
        if platform.startswith("win"):
            files = {
                built / "examples/launcher.exe": "oxcl/oxcl.exe",
                built / "oxcl_bundle.dll": "oxcl/oxcl_icd.dll",
                here / "register.py": "oxcl/register.py",
                # Python runs it as it starts.
                here / "oxcl.pth": "oxcl.pth",
            }
        else:
            files = {
                built / "examples/launcher": "oxcl/oxcl",
                built / "liboxcl_bundle.so": "oxcl/liboxcl_icd.so",
                # The ICD loader in PyOpenCL's wheel reads this folder.
                here / "oxcl.icd": "pyopencl/.libs/oxcl.icd",
            }
        build_data["pure_python"] = False
        build_data["tag"] = f"py3-none-{platform}"
        build_data["force_include"] |= {str(file): name for file, name in files.items()}
