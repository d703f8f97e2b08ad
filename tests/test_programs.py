"""Real programs under `oxcl exec`: clinfo, the examples, the benchmarks and the ULP tool."""

import os
import shutil
import sys

import numpy as np
import pytest

from support import OXCL, ROOT, oxcl, run


def test_oxcl_is_the_only_platform() -> None:
    listing = oxcl("exec", "--", "clinfo", "-l").stdout
    assert [line for line in listing.splitlines() if line.startswith("Platform")] == ["Platform #0: oxcl"]
    # PyOpenCL brings a loader of its own.
    names = "import pyopencl; print(*(platform.name for platform in pyopencl.get_platforms()))"
    assert oxcl("exec", sys.executable, "-c", names).stdout == "oxcl\n"


def test_a_sycl_client_agrees_with_numpy(monkeypatch: pytest.MonkeyPatch) -> None:
    environment = ROOT / "target/sycl"
    monkeypatch.setenv("LD_LIBRARY_PATH", str(environment / "lib"))
    checked = oxcl("exec", environment / "bin/python", ROOT / "tests/sycl_arrays.py", "cpu").stdout
    assert len(checked.splitlines()) == 10


def test_exec_reports_the_identity_that_it_is_given() -> None:
    flags = ["--report-type", "gpu", "--report-name", "Ünï card", "--report-vendor", "Intel(R) Corporation"]
    query = (
        "import pyopencl as cl; [d] = cl.get_platforms()[0].get_devices(cl.device_type.GPU);"
        "print(d.platform.name, d.name, d.vendor, d.preferred_work_group_size_multiple, sep='|')"
    )
    answer = oxcl("exec", *flags, "--lockstep", "64", sys.executable, "-c", query).stdout
    assert answer == "oxcl|Ünï card|Intel(R) Corporation|64\n"


@pytest.mark.parametrize(
    ("flag", "value", "cause"),
    [
        ("--report-vendor", "NVIDIA Corporation", "inline PTX"),
        ("--report-name", "QUALCOMM Adreno(TM) 750", "Qualcomm's extensions"),
        ("--report-name", "two\nlines", "one line"),
        ("--report-type", "fpga", "`gpu` or `accelerator`"),
        ("--lockstep", "48", "32 or 64"),
    ],
)
def test_exec_refuses_an_identity_that_it_cannot_honour(flag: str, value: str, cause: str) -> None:
    assert cause in oxcl("exec", flag, value, "true", status=2).stderr


def test_exec_passes_on_the_status() -> None:
    oxcl("exec", "--", "sh", "-c", "exit 7", status=7)
    assert "no-such-program" in oxcl("exec", "no-such-program", status=127).stderr


def test_exec_says_where_it_looked_for_the_driver() -> None:
    log = run(shutil.copy(OXCL, os.getcwd()), "exec", "true", status=1).stderr
    assert f"{os.getcwd()}/liboxcl_icd.so" in log
    assert "cargo build --release" in log


def test_the_demo_checks_its_picture() -> None:
    report = oxcl("exec", sys.executable, ROOT / "examples/fractal.py", "picture.png").stdout
    assert " on oxcl, " in report
    assert "equal to NumPy's" in report


def test_two_mpi_ranks_agree_with_one_process() -> None:
    example = OXCL, "exec", sys.executable, ROOT / "examples/halo_exchange.py"
    as_root = ["--allow-run-as-root"] if os.geteuid() == 0 else []
    report = run("mpirun", *as_root, "--oversubscribe", "-n", "2", *example, "two.npy").stdout
    assert "rank 1: 150 rows" in report
    run(*example, "one.npy")
    assert np.array_equal(np.load("two.npy"), np.load("one.npy"))
    assert 0.45 < np.load("one.npy")[150, 128] < 0.55


@pytest.mark.parametrize("suite", ["suite", "suite-wide"])
def test_the_benchmarks_are_right(suite: str) -> None:
    driver, bench = OXCL.with_name("liboxcl_icd.so"), ROOT / "bench"
    options = "--size small --rounds 1 --require 0".split()
    run(sys.executable, bench / "compare.py", "--suite", bench / suite, *options, driver, driver)


# SSE4 is the level without FMA, for which the library has other code.
@pytest.mark.parametrize("level", [[], ["OXCL_CPU=sse4"]], ids=["host", "sse4"])
def test_math_is_within_its_limits(level: list[str]) -> None:
    run("cc", "-O1", "-Wall", "-Werror", *ROOT.glob("tools/ulp/*.c"), "-o", "ulp", "-lOpenCL", "-lm")
    assert "| `tgamma` |" in oxcl("exec", "env", *level, "./ulp", "8192").stdout
