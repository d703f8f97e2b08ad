"""`oxcl run`, with NumPy and Pillow making and reading its files."""

from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from support import oxcl, write

SAXPY = """kernel void saxpy(float a, global const float *x, global float *y) {
    y[get_global_id(0)] += a * x[get_global_id(0)];
}"""


def test_updates_an_array_in_place() -> None:
    x = np.arange(1000, dtype=np.float32)
    np.save("x.npy", x.astype(">f4"))
    np.save("y.npy", np.ones_like(x))
    assert " ms" in oxcl("run", write("k.cl", SAXPY), "-2", "x.npy", "inout:y.npy").stdout
    assert np.array_equal(np.load("y.npy"), 1 - 2 * x)


def test_a_kernel_of_one_axis_covers_a_whole_grid() -> None:
    grid = np.arange(24, dtype=np.float32).reshape(4, 6)
    np.save("x.npy", grid)
    oxcl("run", write("k.cl", SAXPY), "2", "x.npy", "out:y.npy")
    assert np.array_equal(np.load("y.npy"), 2 * grid)


def test_an_array_may_be_shorter_than_the_range() -> None:
    source = "kernel void k(global const int *x, global int *sum) { atomic_add(sum, x[get_global_id(0)]); }"
    np.save("x.npy", np.arange(100, dtype=np.int32))
    np.save("sum.npy", np.array([50], np.int32))
    oxcl("run", write("k.cl", source), "x.npy", "inout:sum.npy")
    assert np.load("sum.npy").tolist() == [5000]


def test_shapes_vectors_and_local_memory() -> None:
    source = """typedef short small;
    kernel void other(void) {}
    kernel void k(global const long *in, small by, int2 add, local long *copy, global long2 *out) {
        int i = get_global_id(1) * get_global_size(0) + get_global_id(0);
        copy[get_local_id(0)] = in[i];
        out[i] = copy[get_local_id(0)] * by + convert_long2(add);
    }"""
    grid = np.arange(24).reshape(4, 6)
    np.save("in.npy", np.asfortranarray(grid))
    oxcl(
        "run", write("k.cl", source), "--kernel", "k", "--local", "3,1", *"in.npy short:3 5,7 local:3 out:o.npy".split()
    )
    assert np.array_equal(np.load("o.npy"), grid[..., None] * 3 + [5, 7])


@pytest.mark.parametrize(
    "source",
    [
        """kernel void k(read_only image2d_t in, write_only image2d_t out) {
            int2 at = (int2)(get_global_id(0), get_global_id(1));
            write_imagef(out, at, read_imagef(in, at).zyxw);
        }""",
        """kernel void k(global const uchar4 *in, global uchar4 *out) {
            int i = get_global_id(1) * get_global_size(0) + get_global_id(0);
            out[i] = in[i].zyxw;
        }""",
    ],
    ids=["images", "buffers"],
)
def test_pictures(source: str) -> None:
    pixels = np.random.default_rng(1).integers(0, 256, (5, 9, 3), np.uint8)
    Image.fromarray(pixels).save("in.png")
    oxcl("run", write("k.cl", source), "in.png", "out:out.png")
    assert np.array_equal(np.asarray(Image.open("out.png")), np.dstack([pixels[..., ::-1], np.full((5, 9), 255)]))


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("1 x.npy", "float* y"),
        ("1 x.npy inout:y.npy 2", "3 arguments"),
        ("one x.npy inout:y.npy", "float a"),
        ("1,2 x.npy inout:y.npy", "float a"),
        ("1 doubles.npy inout:y.npy", "float* x"),
        ("1 cut.npy inout:y.npy", "float* x"),
        ("1 short.npy inout:y.npy --global 8", "'float* x': its array is too short"),
        ("1 x.npy out:y.npy:3", "'float* y': its array is too short"),
        ("1 3 inout:y.npy", "float* x"),
        ("1 x.npy out:y.npy:99999999999,99999999999", "float* y"),
        ("1 x.npy inout:y.npy --local 100000", "100000"),
        ("1 x.npy inout:y.npy --kernel missing", "saxpy"),
    ],
)
def test_a_refusal_names_its_cause_and_writes_nothing(arguments: str, cause: str) -> None:
    for name, dtype in ("x", "f4"), ("y", "f4"), ("doubles", "f8"):
        np.save(name, np.ones(8, dtype))
    np.save("short.npy", np.ones(7, "f4"))
    before = Path("y.npy").read_bytes()
    Path("cut.npy").write_bytes(before[:-4])
    assert cause in oxcl("run", write("k.cl", SAXPY), *arguments.split(), status=1).stderr
    assert Path("y.npy").read_bytes() == before


def test_one_unwritable_output_keeps_the_others() -> None:
    source = write("k.cl", "kernel void k(global int *a, global int *b) { *a = *b = 1; }")
    oxcl("run", source, "--global", "1", "out:" + write("a.npy", "old"), "out:nowhere/b.npy", status=1)
    assert Path("a.npy").read_text() == "old"
