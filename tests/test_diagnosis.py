"""`oxcl devices`, `doctor`, `exec --profile` and `exec --sanitize`."""

import json
import os
from pathlib import Path

import pytest

from support import OXCL, ROOT, oxcl, run, write

FILL = "kernel void fill(global int *out) {\n    out[get_global_id(0)] = 1;\n}"


@pytest.fixture
def vendors(monkeypatch: pytest.MonkeyPatch) -> None:
    """The test's folder is the loader's vendors folder."""
    monkeypatch.setenv("OCL_ICD_VENDORS", os.getcwd())
    monkeypatch.delenv("OCL_ICD_FILENAMES", raising=False)


def test_devices_are_the_same_directly_and_through_the_loader() -> None:
    [own] = json.loads(oxcl("devices", "--json").stdout)
    [installed] = json.loads(oxcl("exec", OXCL, "devices", "--all", "--json").stdout)
    assert own["platform"] == installed["platform"]
    assert own["devices"][-1].keys() == installed["devices"][-1].keys()
    assert f"CPU {own['devices'][-1]['CL_DEVICE_NAME']}" in oxcl("devices").stdout


def test_devices_reports_the_vendor_queries_that_are_advertised(vendors: None) -> None:
    run("cc", "-shared", "-fPIC", ROOT / "tests/mock_amd_icd.c", "-o", "mock.so")
    write("mock.icd", f"{os.getcwd()}/mock.so\n")
    [platform] = json.loads(oxcl("devices", "--all", "--json").stdout)
    amd, plain = platform["devices"]
    assert amd["CL_DEVICE_NAME"] == 'a "quoted" name'
    assert amd["CL_DEVICE_PROFILING_TIMER_OFFSET_AMD"] == 1 << 40
    assert amd["CL_DEVICE_GLOBAL_FREE_MEMORY_AMD"] == [4096, 1024]
    # The mock answers these with their own numbers, which the extension gives from 0x4040 on.
    names = """SIMD_PER_COMPUTE_UNIT SIMD_WIDTH SIMD_INSTRUCTION_WIDTH WAVEFRONT_WIDTH GLOBAL_MEM_CHANNELS
        GLOBAL_MEM_CHANNEL_BANKS GLOBAL_MEM_CHANNEL_BANK_WIDTH LOCAL_MEM_SIZE_PER_COMPUTE_UNIT LOCAL_MEM_BANKS"""
    assert [amd[f"CL_DEVICE_{name}_AMD"] for name in names.split()] == list(range(0x4040, 0x4049))
    assert not [name for name in plain if name.endswith("_AMD")]


def test_doctor_explains_a_broken_registration(vendors: None) -> None:
    write("oxcl.icd", "/nowhere/liboxcl_icd.so\n")
    report = oxcl("doctor", status=1).stdout
    assert "/nowhere/liboxcl_icd.so does not load" in report
    assert "does not see oxcl" in report
    write("oxcl.icd", f"{OXCL.with_name('liboxcl_icd.so')}\n")
    assert "libOpenCL.so.1 shows oxcl" in oxcl("doctor").stdout


def test_profile_counts_the_launches_of_every_process() -> None:
    twice = f'for _ in 1 2; do "$0" run {write("k.cl", FILL)} out:a.npy:64; done'
    table = oxcl("exec", "--profile", "--trace", "t.json", "sh", "-c", twice, OXCL).stderr
    [row] = [line.split() for line in table.splitlines() if line.endswith("kernel fill")]
    assert row[2] == "2"
    events = json.loads(Path("t.json").read_text())["traceEvents"]
    assert {event["cat"] for event in events if event["ph"] == "X"} == {"build", "kernel", "transfer"}


def test_sanitize_fails_only_a_program_with_a_finding() -> None:
    program = OXCL, "run", "-g", write("k.cl", FILL), "out:a.npy:64", "--global"
    assert oxcl("exec", "--sanitize", *program, "64").stderr == ""
    assert "k.cl:2" in oxcl("exec", "--sanitize", *program, "65", status=1).stderr
    oxcl("exec", "--sanitize", "--json", "found.json", *program, "65", status=1)
    assert len(json.loads(Path("found.json").read_text())) == 1


def test_findings_outlast_a_kill_and_a_report_that_cannot_be_written() -> None:
    script = f'"$0" run {write("k.cl", FILL)} out:a.npy:64 --global 65; kill $PPID; exec sleep 300'
    assert "out-of-bounds" in oxcl("exec", "--sanitize", "sh", "-c", script, OXCL, status=143).stderr
    unwritable = "--json", "nowhere/found.json", "--trace", "nowhere/trace.json"
    assert "out-of-bounds" in oxcl("exec", "--sanitize", *unwritable, "sh", "-c", script, OXCL, status=1).stderr
