"""Draws part of the Mandelbrot set with PyOpenCL, times it, and checks it against NumPy.

oxcl exec -- python fractal.py [PICTURE.png]
"""

import shutil
import sys
import time

import numpy as np
import pyopencl as cl
from PIL import Image

WIDTH, HEIGHT, LIMIT = 1920, 1080, 500
LEFT, TOP, PITCH = np.array([-2.4, -1.0125, 3.6 / WIDTH], np.float32)
CHECKED_ROWS = np.arange(0, HEIGHT, 20)

# Without contraction, the kernel rounds exactly as NumPy does.
SOURCE = """
#pragma OPENCL FP_CONTRACT OFF
kernel void escape_time(float left, float top, float pitch, int limit, global int *counts) {
    int column = get_global_id(0), row = get_global_id(1);
    float2 c = (float2)(left + column * pitch, top + row * pitch), z = 0;
    int count = 0;
    for (; count < limit && z.x * z.x + z.y * z.y <= 4; count++)
        z = (float2)(z.x * z.x - z.y * z.y, 2 * z.x * z.y) + c;
    counts[row * get_global_size(0) + column] = count;
}
"""


def on_device() -> np.ndarray:
    context = cl.create_some_context(interactive=False)
    queue = cl.CommandQueue(context)
    counts = np.empty((HEIGHT, WIDTH), np.int32)
    buffer = cl.Buffer(context, cl.mem_flags.WRITE_ONLY, counts.nbytes)
    kernel = cl.Kernel(cl.Program(context, SOURCE).build(), "escape_time")
    for _ in range(2):  # The first launch also makes the machine code.
        start = time.perf_counter()
        kernel(queue, (WIDTH, HEIGHT), None, LEFT, TOP, PITCH, np.int32(LIMIT), buffer).wait()
    elapsed = time.perf_counter() - start
    cl.enqueue_copy(queue, counts, buffer)
    print(f"{WIDTH} x {HEIGHT} pixels in {elapsed * 1e3:.1f} ms on {queue.device.platform.name}, {queue.device.name}")
    return counts


def with_numpy(rows: np.ndarray) -> np.ndarray:
    cx, cy = np.meshgrid(LEFT + np.arange(WIDTH, dtype=np.float32) * PITCH, TOP + rows.astype(np.float32) * PITCH)
    x, y, counts = np.zeros_like(cx), np.zeros_like(cx), np.zeros(cx.shape, np.int32)
    for _ in range(LIMIT):
        inside = x * x + y * y <= 4
        counts += inside
        x, y = np.where(inside, x * x - y * y + cx, x), np.where(inside, 2 * x * y + cy, y)
    return counts


def colour(counts: np.ndarray) -> Image.Image:
    level = np.log1p(counts % LIMIT)[..., None] / np.log(LIMIT)
    return Image.fromarray((255 * np.minimum(1.6 * level, 1) ** [3.0, 1.8, 0.9]).astype(np.uint8))


def show(picture: Image.Image) -> None:
    """Prints the picture: in colour on a terminal, where a character is two pixels, and otherwise as text."""
    columns = min(shutil.get_terminal_size().columns, 100)
    pixels = np.asarray(picture.resize((columns, columns * HEIGHT // WIDTH // 2 * 2), Image.Resampling.BOX))
    for row in np.concatenate([pixels[::2], pixels[1::2]], axis=2).tolist():
        if sys.stdout.isatty():
            print(*("\x1b[38;2;{};{};{};48;2;{};{};{}m▀".format(*cell) for cell in row), "\x1b[0m", sep="")
        else:
            print("".join(" .:-=+*#%@"[sum(cell) * 10 // 1536] for cell in row))


def main() -> None:
    counts = on_device()
    picture = colour(counts)
    show(picture)
    if wrong := np.count_nonzero(counts[CHECKED_ROWS] != with_numpy(CHECKED_ROWS)):
        sys.exit(f"{wrong} pixels differ from NumPy's")
    print(f"The {CHECKED_ROWS.size} rows checked are equal to NumPy's.")
    if len(sys.argv) > 1:
        picture.save(sys.argv[1])
        print(f"Saved {sys.argv[1]}.")


if __name__ == "__main__":
    main()
