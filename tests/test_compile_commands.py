"""`oxcl check`, `build`, `targets`, `builtins` and `completions`."""

import json
from pathlib import Path

import pytest

from support import OXCL, ROOT, oxcl, run, write

SCALE = "kernel void scale(global float *x, global const int *at) { x[get_global_id(0)] *= x[at[get_global_id(0)]]; }"
DOUBLE = "kernel void k(global double *x) { *x = sqrt(*x); }"


def test_check_is_silent_on_a_good_file() -> None:
    result = oxcl("check", write("a b.cl", SCALE))
    assert result.stdout + result.stderr == ""


def test_check_goes_on_past_bad_files() -> None:
    log = oxcl("check", "missing.cl", write("bad.cl", "\nint f(void) { return y; }"), status=1).stderr
    assert "cannot read missing.cl" in log
    assert "bad.cl:2:22: error:" in log
    assert "\x1b" not in log


def test_check_says_which_targets_reject() -> None:
    result = oxcl("check", write("d.cl", DOUBLE), "--target", "gfx1100", "--target", "cedar", status=1)
    assert result.stdout == "d.cl: accepted by gfx1100\nd.cl: rejected by cedar\n"
    assert "cl_khr_fp64" in result.stderr


def test_check_finds_what_a_build_would() -> None:
    def check(text: str, *options: str, status: int) -> str:
        source = write("k.cl", text + "\nkernel void k(global int *o) { *o = f(*o); }")
        return oxcl("check", source, *options, status=status).stderr

    assert "f calls f" in check("int f(int n) { return n ? f(n - 1) : 0; }", status=1)
    assert "private memory" in check("int f(int n) { int big[1 << 26]; return big[n]; }", status=1)
    assert "warning: undefined function 'f', used at k.cl:2" in check("int f(int);", status=0)
    assert "error: undefined function 'f'" in check("int f(int);", "-Werror", status=1)


def test_check_reports_json() -> None:
    [record] = json.loads(oxcl("check", "--json", write('"q".cl', "#error a \\ b"), status=1).stdout)
    assert (record["file"], record["accepted"]) == ('"q".cl', False)
    assert record["diagnostics"][0]["location"]["line"] == 1


def test_compiler_options_keep_their_order() -> None:
    source = write("o.cl", "#if !defined A || defined B || __OPENCL_C_VERSION__ != 300\n#error\n#endif\n")
    oxcl("check", "-UA", "-D", "A", "-DB=1", source, "-UB", "-cl-std=CL3.0", "-w")
    oxcl("check", "-DA", source, status=1)
    assert "-cl-fast" in oxcl("check", "-cl-fast", source, status=2).stderr


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ("--emit preprocessed", b"get_global_id"),
        ("--emit ir", b"scale"),
        ("--emit llvm-ir", b"define "),
        ("--emit asm --target x86-64-v3", b"vmulps"),
        ("--target aarch64", b"\x7fELF"),
        ("--target sm_90", b".entry scale"),
        ("--target gfx1100", b"amdhsa.kernels"),
        ("--target spirv64 --emit spirv", b"OpEntryPoint Kernel"),
    ],
)
def test_build_emits_each_stage(arguments: str, expected: bytes) -> None:
    oxcl("build", write("k.cl", SCALE), "-o", "out", *arguments.split())
    assert expected in Path("out").read_bytes()


def test_build_reads_the_spirv_that_it_writes() -> None:
    oxcl("build", write("k.cl", SCALE), "--target", "spirv64", "--spirv-version", "1.3", "-o", "k.spv")
    assert Path("k.spv").read_bytes()[4:8] == b"\0\3\1\0"
    run("spirv-val", "k.spv")
    assert ".entry scale" in oxcl("build", "k.spv", "--target", "sm_90").stdout


def test_build_links_files_and_keeps_the_old_output_on_failure() -> None:
    caller = write("caller.cl", "int helper(void); kernel void k(global int *x) { *x = helper(); }")
    write("out", "old")
    assert "helper" in oxcl("build", caller, "-o", "out", status=1).stderr
    assert Path("out").read_text() == "old"
    oxcl("build", caller, write("helper.cl", "int helper(void) { return 1234; }"), "--target", "sm_90", "-o", "out")
    assert "1234" in Path("out").read_text()


def test_build_explains_and_counts() -> None:
    explanation = oxcl("build", write("k.cl", SCALE), "--target", "x86-64-v3", "--explain").stdout
    assert "work-items at once" in explanation
    assert "k.cl:1:" in explanation
    assert "registers" in oxcl("build", "k.cl", "--target", "gfx1100", "--stats").stdout.lower()


def test_targets() -> None:
    targets = {target["name"]: target for target in json.loads(oxcl("targets", "--json").stdout)}
    assert targets["gfx1100"]["attributes"]["wavefront_width"] == 32
    assert "cl_khr_fp64" not in targets["cedar"]["extensions"]
    assert "cl_khr_fp64" in oxcl("targets", "sm_90").stdout
    assert "unknown target 'z80'" in oxcl("targets", "z80", status=2).stderr


def test_builtins_tells_apart_what_a_target_lacks() -> None:
    present, absent = oxcl("builtins", "sin", "--target", "cedar").stdout.split("Not on cedar")
    assert "float4" in present and "double" not in present
    assert "needs cl_khr_fp64" in absent
    assert "no builtin 'sine'" in oxcl("builtins", "sine", status=1).stderr


def test_completions_are_valid_bash() -> None:
    script = oxcl("completions", "bash").stdout
    assert "--target" in script
    run("bash", "-n", write("completions", script))


def test_the_targets_page_is_current() -> None:
    page = run("sh", "-c", '"$0" targets --json | "$1"', OXCL, ROOT / "tools/targets_page.py").stdout
    assert page == (ROOT / "docs/targets.md").read_text(), "regenerate it as tools/targets_page.py says"


def test_check_gives_the_warnings_that_a_build_must_ask_for() -> None:
    source = write("k.cl", "kernel void k(global int *o) { int spare; *o = 1; }")
    assert "[-Wunused-variable]" in oxcl("check", source).stderr
    assert json.loads(oxcl("check", source, "--json").stdout)[0]["diagnostics"][0]["warning"] == "unused-variable"
    assert oxcl("check", source, "-Werror", "-Wno-unused-variable").stderr == ""
    assert oxcl("build", source, "-Werror", "-o", "k.o").stderr == ""
    assert "[-Werror,-Wunused-variable]" in oxcl("build", source, "-Wall", "-Werror", status=1).stderr
