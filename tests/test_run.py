"""`oxcl run`, with NumPy and Pillow making and reading its files."""

from pathlib import Path

import numpy as np
import pytest
from PIL import ExifTags, Image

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
        ("1e40 x.npy inout:y.npy", "too large"),
        ("int:1 x.npy inout:y.npy", "not int"),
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


COPY = "kernel void k(global const T *in, global T *out) { out[get_global_id(0)] = in[get_global_id(0)]; }"
HALVE_IMAGE = """kernel void k(read_only image2d_t in, write_only image2d_t out) {
    int2 at = (int2)(get_global_id(0), get_global_id(1));
    write_imagef(out, at, read_imagef(in, at) * (float4)(0.5f, 0.5f, 0.5f, 1));
}"""


@pytest.mark.parametrize(
    ("name", "dtype", "scalar"),
    [("a.png", "u2", "ushort"), ("a.tif", "u2", "ushort"), ("a.TIFF", "f4", "float"), ("a.tif", "i4", "int")],
)
def test_a_deep_picture_keeps_every_bit_in_place(name: str, dtype: str, scalar: str) -> None:
    pixels = np.random.default_rng(2).integers(0, 65535, (5, 9)).astype(dtype)
    Image.fromarray(pixels).save(name)
    source = write("k.cl", "kernel void k(global T *x) { x[get_global_id(0)] += 1; }")
    before = Path(name).read_bytes()
    assert f"holds {scalar}" in oxcl("run", source, "-DT=uchar", f"inout:{name}", status=1).stderr
    assert Path(name).read_bytes() == before
    oxcl("run", source, f"-DT={scalar}", f"inout:{name}")
    assert np.array_equal(np.asarray(Image.open(name)), pixels + 1)


def test_an_output_image_is_as_deep_as_the_input() -> None:
    pixels = np.arange(0, 90, 2, dtype=np.uint16).reshape(5, 9)
    Image.fromarray(pixels).save("in.png")
    oxcl("run", write("k.cl", HALVE_IMAGE), "in.png", "out:half.png")
    oxcl("run", write("copy.cl", COPY), "-DT=ushort4", "half.png", "out:o.npy")
    assert np.array_equal(np.load("o.npy"), np.dstack([pixels // 2] * 3 + [np.full((5, 9), 65535)]))
    assert "JPEG cannot hold ushort" in oxcl("run", "k.cl", "in.png", "out:o.jpg", status=1).stderr


def test_a_photograph_is_read_upright_and_written_as_jpeg() -> None:
    pixels = np.zeros((16, 32, 3), np.uint8) + np.arange(32, dtype=np.uint8)[:, None] * 4
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    Image.fromarray(pixels).save("in.jpg", quality=95, exif=exif)
    oxcl("run", write("k.cl", COPY), "-DT=uchar4", "in.jpg", "out:out.jpeg")
    assert abs(np.asarray(Image.open("out.jpeg")).astype(int) - np.rot90(pixels, -1)).max() <= 3
    assert "loses detail" in oxcl("run", "k.cl", "-DT=uchar4", "in.jpg", "inout:in.jpg", status=1).stderr


@pytest.mark.parametrize("orientation", range(1, 9))
def test_a_tiff_is_read_upright(orientation: int) -> None:
    pixels = np.arange(6, dtype=np.uint8).reshape(2, 3)
    Image.fromarray(pixels).save("in.tif", compression="tiff_lzw", tiffinfo={ExifTags.Base.Orientation: orientation})
    oxcl("run", write("k.cl", COPY), "-DT=uchar", "in.tif", "out:o.npy")
    assert np.array_equal(np.load("o.npy"), np.asarray(Image.open("in.tif")))


def test_other_ways_to_save_a_grey_picture() -> None:
    grey = np.arange(12, dtype="u1").reshape(3, 4)
    picture = Image.fromarray(grey)
    write("k.cl", "#define T uchar\n" + COPY)
    picture.save("big.tif", big_tiff=True)
    picture.convert("RGB").save("rgb.png")
    for name in "big.tif", "rgb.png":
        oxcl("run", "k.cl", name, "out:o.npy")
        assert np.array_equal(np.load("o.npy"), grey)
    picture.save("stack.tif", description="ImageJ=1.54\nimages=5\n")
    assert "several pages" in oxcl("run", "k.cl", "stack.tif", "out:o.npy", status=1).stderr


def test_what_would_be_dropped_is_refused() -> None:
    frames = [Image.new("L", (4, 4), shade) for shade in (1, 2)]
    for name in "pages.tif", "moving.png":
        frames[0].save(name, save_all=True, append_images=frames[1:])
    Image.new("LA", (4, 4), (9, 100)).save("glass.png")
    Image.effect_noise((64, 64), 50).save("cut.jpg")
    Path("cut.jpg").write_bytes(Path("cut.jpg").read_bytes()[:-500])
    write("k.cl", COPY)
    for arguments, cause in [
        ("-DT=uchar cut.jpg out:o.npy", "cut short"),
        ("-DT=uchar pages.tif out:o.npy", "several pages"),
        ("-DT=uchar moving.png out:o.npy", "animated"),
        ("-DT=uchar glass.png out:o.npy", "transparent"),
        ("-DT=uchar4 glass.png out:o.jpg", "transparent"),
        ("-DT=float --global 2,2 out:o.npy out:o.png", "PNG cannot hold float"),
        ("-DT=float --global 2 out:o.npy out:./o.npy", "two outputs"),
    ]:
        assert cause in oxcl("run", "k.cl", *arguments.split(), status=1).stderr
    assert not list(Path().glob("o.*"))


def test_booleans_stay_booleans_while_they_can() -> None:
    mask = np.arange(9) % 3 == 0
    np.save("m.npy", mask)
    source = write("k.cl", "kernel void k(global uchar *m, uchar by) { m[get_global_id(0)] ^= by; }")
    oxcl("run", source, "inout:m.npy", "1")
    assert np.load("m.npy").dtype == bool
    assert "uint8" in oxcl("run", source, "inout:m.npy", "7").stderr
    assert np.array_equal(np.load("m.npy"), ~mask ^ np.uint8(7))


@pytest.mark.parametrize(("dtype", "vector"), [(">c8", "float2"), ("<c16", "double2")])
def test_complex_numbers_are_vectors_of_two(dtype: str, vector: str) -> None:
    z = (np.arange(12) + 1j * np.arange(12, 24)).reshape(3, 4)
    np.save("z.npy", z.astype(dtype))
    source = "kernel void k(global T *out, global T *z) { int i = get_global_id(0); out[i] = (T)(-z[i].y, z[i].x); }"
    oxcl("run", write("k.cl", source), f"-DT={vector}", "out:o.npy", "z.npy")
    assert np.array_equal(np.load("o.npy"), z * 1j)


@pytest.mark.filterwarnings("ignore:Stored array in format 3.0")
def test_records_are_structs() -> None:
    source = """typedef struct { uchar kind; float at[2]; short count; } Particle;
    kernel void k(global const Particle *in, global Particle *out) {
        Particle p = in[get_global_id(0)];
        p.at[1] += p.kind * p.count;
        out[get_global_id(0)] = p;
    }"""
    fields = [("kind", "u1"), ("at", ">f4", 2), ("λ", "i2")]
    particles = np.array([(i, (i, 0.5), 300) for i in range(5)], np.dtype(fields, align=True))
    np.save("in.npy", particles)
    oxcl("run", write("k.cl", source), "in.npy", "out:o.npy")
    out = np.load("o.npy")
    assert out["at"].tolist() == [[i, 0.5 + 300 * i] for i in range(5)]
    assert out["λ"].tolist() == [300] * 5
    np.save("packed.npy", particles.astype(fields))
    assert "11 bytes, but Particle has 16" in oxcl("run", "k.cl", "packed.npy", "out:o.npy", status=1).stderr


def test_a_sweep_times_each_variant_from_the_same_inputs() -> None:
    source = """kernel void k(global float *x) {
        for (int step = 0; step < STEPS; step++) x[get_global_id(0)] += 1.f / STEPS;
    }"""
    np.save("x.npy", np.arange(64, dtype=np.float32) / 64)
    sweep = "inout:x.npy --sweep STEPS=1,3 --local 8 --local auto --local 100000"
    rows = oxcl("run", write("k.cl", source), *sweep.split()).stdout.splitlines()[1:7]
    assert [row.split()[0:3:2] for row in rows] == [[f"-DSTEPS={n}", m] for n in "13" for m in ("8", "auto", "100000")]
    for row, result in zip(rows, ["reference", "same bits", "not run", "agrees", "agrees", "not run"], strict=True):
        assert result in row
    assert np.array_equal(np.load("x.npy"), np.arange(64) / 64 + 1)


@pytest.mark.parametrize("scalar", ["int", "float"])
def test_a_sweep_whose_variants_disagree_writes_nothing(scalar: str) -> None:
    source = write("k.cl", "kernel void k(global T *o) { o[get_global_id(0)] = get_local_id(0); }")
    sweep = f"-DT={scalar} out:o.npy:8 --local 8 --local 4"
    assert "at item 4" in oxcl("run", source, *sweep.split(), status=1).stdout
    assert not Path("o.npy").exists()
