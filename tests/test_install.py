"""`oxcl install`, `uninstall` and `cache`."""

import json
import os
import shutil
import sys
from pathlib import Path

import pyopencl
import pytest

from support import OXCL, ROOT, oxcl, run, write

DRIVER = f"{OXCL.with_name('liboxcl_icd.so').resolve()}\n"


@pytest.fixture(autouse=True)
def no_environment(monkeypatch: pytest.MonkeyPatch) -> None:
    for variable in "VIRTUAL_ENV", "CONDA_PREFIX", "OCL_ICD_VENDORS", "OCL_ICD_FILENAMES":
        monkeypatch.delenv(variable, raising=False)


def test_install_leaves_other_drivers_visible(monkeypatch: pytest.MonkeyPatch) -> None:
    def platforms() -> list[str]:
        return [it["platform"].get("CL_PLATFORM_NAME") for it in json.loads(oxcl("devices", "--all", "--json").stdout)]

    run("cc", "-shared", "-fPIC", ROOT / "tests/mock_amd_icd.c", "-o", "mock.so")
    write("mock.icd", f"{os.getcwd()}/mock.so\n")
    monkeypatch.setenv("OCL_ICD_VENDORS", os.getcwd())
    [other] = platforms()
    for _ in range(2):
        oxcl("install", "--vendors", ".")
        assert sorted(platforms(), key=lambda name: name == "oxcl") == [other, "oxcl"]
    for _ in range(2):
        oxcl("uninstall", "--vendors", ".")
        assert platforms() == [other]


def test_pyopencl_finds_a_driver_installed_in_its_environment(monkeypatch: pytest.MonkeyPatch) -> None:
    def names(*prefix: object) -> list[str]:
        script = "import pyopencl; print(*(it.name for it in pyopencl.get_platforms()), sep='\\n')"
        return run(*prefix, sys.executable, "-c", script).stdout.splitlines()

    packages = Path("my env/lib/python3/site-packages").absolute()
    shutil.copytree(Path(pyopencl.__file__).parent, packages / "pyopencl")
    monkeypatch.setenv("PYTHONPATH", str(packages))
    monkeypatch.setenv("VIRTUAL_ENV", "my env")
    oxcl("install", "--env")
    assert "oxcl" in names()
    assert names(OXCL, "exec", "--") == ["oxcl"]
    oxcl("uninstall", "--env")
    assert not list(packages.rglob("oxcl.icd"))


def test_install_in_a_conda_environment() -> None:
    Path("conda/conda-meta").mkdir(parents=True)
    oxcl("install", "--env", "conda")
    assert Path("conda/etc/OpenCL/vendors/oxcl.icd").read_text() == DRIVER


def test_install_names_what_stops_it() -> None:
    assert "no Python or conda environment is active" in oxcl("install", "--env", status=1).stderr
    assert "no ICD loader of its own" in oxcl("install", "--env", ".", status=1).stderr
    assert "cannot read nowhere" in oxcl("install", "--env", "nowhere", status=1).stderr


def test_the_wheels_own_registration_is_left_to_pip() -> None:
    wheels = (ROOT / "tools/wheel/oxcl.icd").read_text()
    write("oxcl.icd", wheels)
    oxcl("install", "--vendors", ".")
    assert "pip uninstall" in oxcl("uninstall", "--vendors", ".", status=1).stderr
    assert Path("oxcl.icd").read_text() == wheels


def test_cache_is_shown_and_cleared() -> None:
    def files() -> str:
        return dict(line.split(maxsplit=1) for line in oxcl("cache").stdout.splitlines())["files"]

    assert files() == "0"
    oxcl("run", write("k.cl", "kernel void k(global int *o) { *o = 1; }"), "out:o.npy:1")
    assert files() == "1"
    Path("cache/oxcl/link").symlink_to(Path.cwd())
    assert "removed 2 files" in oxcl("cache", "clear").stdout
    assert files() == "0"
    assert Path("k.cl").exists()


def test_a_package_has_the_command_in_its_driver() -> None:
    command = Path("bin/oxcl")
    run("install", "-D", OXCL.with_name("examples") / "launcher", command)
    assert "liboxcl_icd.so" in run(command, "--version", status=1).stderr
    run("install", "-D", OXCL.with_name("liboxcl_bundle.so"), "lib/oxcl/liboxcl_icd.so")
    assert "unknown type name" in run(command, "check", write("k.cl", "flaot x;"), status=1).stderr
    run(command, "exec", "--profile", "sh", "-c", "exit 7", status=7)
    script = "import pyopencl.array as a, pyopencl as cl; q = cl.CommandQueue(cl.create_some_context(False))\n"
    script += "print(q.device.platform.name, a.arange(q, 3, dtype='int32'))"
    assert run(command, "exec", sys.executable, "-c", script).stdout == "oxcl [0 1 2]\n"
    [platform] = json.loads(run(command, "exec", command, "devices", "--all", "--json").stdout)
    assert platform["platform"]["CL_PLATFORM_NAME"] == "oxcl"
